//! A shell script as an agent, in a folder of its own.

use std::fs;
use std::path::Path;
use std::time::Duration;

use ralph_model::Env;
use ralph_model::policy::Policy;
use ralph_model::settings::{AgentSpec, Protocol};
use ralph_model::step::{StepAction, StepEnding, StepReading, StepResult, StepSpec, TurnSpec};
use ralph_process::{JobControl, TreeOwner};
use tempfile::TempDir;
use tokio::sync::watch;

pub const SECRET: &str = "made-up-0123";

pub struct Scene {
    pub turn: TurnSpec,
    pub env: Env,
    pub limit: Duration,
    pub owner: TreeOwner,
    pub job_control: JobControl,
    readings: watch::Sender<StepReading>,
    folder: TempDir,
}

impl Scene {
    pub fn new(protocol: Protocol, script: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let dir = folder.path();
        // What the scripts keep for the tests is not the agent's work.
        fs::create_dir(dir.join(".git")).unwrap();
        fs::write(dir.join(".gitignore"), "*\n").unwrap();
        let command = ["/bin/sh", "-c", script, "agent"]
            .map(str::to_owned)
            .to_vec();
        Self {
            turn: TurnSpec {
                agent: AgentSpec {
                    command,
                    ..AgentSpec::named("scripted", protocol)
                },
                prompt: "Work.".to_owned(),
                reply: None,
                stall: Duration::MAX,
            },
            env: Env::from_iter([("PATH", "/usr/bin:/bin"), ("HOME", dir.to_str().unwrap())]),
            limit: Duration::from_mins(2),
            owner: TreeOwner::new(dir, "test"),
            job_control: JobControl::default(),
            readings: watch::Sender::default(),
            folder,
        }
    }

    pub fn dir(&self) -> &Path {
        self.folder.path()
    }

    pub async fn run(&self) -> StepResult {
        self.run_action(StepAction::Turn(self.turn.clone())).await
    }

    /// Runs a step as another machine would: its spec and its result go through JSON.
    pub async fn run_action(&self, action: StepAction) -> StepResult {
        let spec = StepSpec {
            action,
            workspace: self.dir().to_owned(),
            policy: Policy::agent(self.dir(), self.limit),
            log: self.dir().join("log"),
        };
        let mut env = self.env.clone();
        let json = serde_json::to_string(&spec.without_secrets(&mut env)).unwrap();
        assert!(!json.contains(SECRET), "{json}");
        let spec = serde_json::from_str(&json).unwrap();
        let result =
            ralph_agent::run_step(&spec, &env, &self.owner, &self.job_control, &self.readings);
        let json = serde_json::to_string(&result.await.unwrap()).unwrap();
        assert!(!json.contains(SECRET), "{json}");
        serde_json::from_str(&json).unwrap()
    }

    /// Waits for the agent's first output.
    pub async fn output(&self) {
        self.readings
            .subscribe()
            .wait_for(|reading| reading.last_output.is_some())
            .await
            .unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.dir().join(name)).unwrap()).into_owned()
    }

    /// Checks the process whose id the script wrote to `pid`.
    pub fn assert_gone(&self) {
        assert!(!ralph_process::is_alive(
            self.read("pid").trim().parse().unwrap()
        ));
    }
}

pub fn finished(message: &str) -> StepEnding {
    StepEnding::Finished {
        message: message.to_owned(),
    }
}
