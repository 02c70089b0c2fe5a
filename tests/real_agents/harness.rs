//! Ralph, a project, a real agent and its scripted model, together in isolation.

use std::thread::sleep;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use ralph_model::Event;
use ralph_model::status::RunStatus;
use serde::Deserialize;

use crate::agents::Agent;
use crate::isolation::isolate;
use crate::model::{Model, Move, Turn};
use crate::support::{Output, Project};

/// Some agents take half a minute a turn on a busy machine, and a limit may take over a minute to
/// reset.
const TIMEOUT: Duration = Duration::from_mins(4);

pub struct Harness {
    pub project: Project,
    pub model: Model,
    /// Whether Ralph is started as an ordinary user, rather than as root.
    pub is_ordinary_user: bool,
}

#[derive(Debug, Deserialize)]
pub struct JournalEntry {
    pub at: Timestamp,
    #[serde(flatten)]
    pub event: Event,
}

/// Runs `test` with `agent`, whose model follows `script`. It must be the whole of the calling
/// test.
pub fn with(agent: Agent, script: fn(&Turn) -> Vec<Move>, test: impl FnOnce(&mut Harness)) {
    isolate(agent, |mut project| {
        let model = Model::serve(script);
        agent.configure(&mut project, &model.url);
        test(&mut Harness {
            project,
            model,
            is_ordinary_user: false,
        });
    });
}

impl Harness {
    /// Commits everything and follows `ralph ARGS`.
    pub fn ralph(&self, args: &[&str]) -> Output {
        self.project.commit("Set the project up");
        self.follow(args)
    }

    /// Runs `ralph ARGS` for as long as real agents may take. Its output joins the test's.
    pub fn follow(&self, args: &[&str]) -> Output {
        let mut command = self.project.ralph_command(args);
        if self.is_ordinary_user {
            assert!(self.project.link_tool("unshare"));
            command = self.project.command("unshare");
            command.args([
                "--map-user=1000",
                "--map-group=1000",
                env!("CARGO_BIN_EXE_ralph"),
            ]);
            command.args(args);
        }
        let mut ralph = self.project.spawn(&mut command);
        let deadline = Instant::now() + TIMEOUT;
        while !ralph.has_ended() && Instant::now() < deadline {
            sleep(Duration::from_millis(100));
        }
        let output = ralph.wait();
        eprintln!("{output}");
        output
    }

    pub fn status(&self) -> RunStatus {
        RunStatus::deserialize(self.project.newest()).unwrap()
    }

    pub fn journal(&self) -> Vec<JournalEntry> {
        self.project.ok(&["events", "--json"]).json()
    }
}
