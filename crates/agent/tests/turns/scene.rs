//! A shell script as an agent, in a folder of its own.

use std::fs;
use std::time::Duration;

use ralph_agent::{Ending, Pulse, Report, Turn};
use ralph_model::Env;
use ralph_model::policy::Policy;
use ralph_model::settings::{AgentSpec, Protocol};
use ralph_process::{Leash, Owner};
use tempfile::TempDir;
use tokio::sync::watch;

pub struct Scene {
    pub turn: Turn,
    pub owner: Owner,
    pub leash: Leash,
    pub pulse: watch::Sender<Pulse>,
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
        let turn = Turn {
            agent: AgentSpec {
                command,
                ..AgentSpec::named("scripted", protocol)
            },
            prompt: "Work.".to_owned(),
            dir: dir.to_owned(),
            env: Env::from_iter([("PATH", "/usr/bin:/bin"), ("HOME", dir.to_str().unwrap())]),
            mask: Default::default(),
            policy: Policy::agent(dir, Duration::from_mins(2)),
            stall: Duration::MAX,
            log: dir.join("log"),
        };
        let owner = Owner::new(dir, "test");
        Self {
            turn,
            owner,
            leash: Leash::default(),
            pulse: watch::Sender::default(),
            folder,
        }
    }

    pub async fn run(&self) -> Report {
        ralph_agent::run(&self.turn, &self.owner, &self.leash, &self.pulse).await
    }

    /// Waits for the agent's first output.
    pub async fn output(&self) {
        self.pulse
            .subscribe()
            .wait_for(|pulse| pulse.last_output.is_some())
            .await
            .unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.path().join(name)).unwrap()).into_owned()
    }

    /// Checks the process whose id the script wrote to `pid`.
    pub fn assert_gone(&self) {
        assert!(!ralph_process::is_alive(
            self.read("pid").trim().parse().unwrap()
        ));
    }
}

pub fn finished(message: &str) -> Ending {
    Ending::Finished {
        message: message.to_owned(),
    }
}
