//! Through the public interface, on real files.

mod agents;
mod backlog;
mod dialects;
mod files;
mod fleet;
mod gates;
mod hats;
mod mistakes;
mod notify;
mod properties;
mod specialists;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use ralph_model::settings::{AgentSpec, Gate, Limits, PromptVia, Protocol, RunInput, RunOptions};
use ralph_model::{Env, Member, Settings};

use super::*;

const USER_FILE: &str = "../home/.config/ralph/config.yml";

/// A project, beside a home and a `PATH` of its own.
struct Project {
    root: PathBuf,
    env: Env,
    _scratch: tempfile::TempDir,
}

impl Project {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let path = |name| scratch.path().join(name).to_str().unwrap().to_owned();
        let env = [("HOME", path("home")), ("PATH", path("bin"))]
            .into_iter()
            .collect();
        let root = scratch.path().join("a project");
        fs::create_dir(&root).unwrap();
        Self {
            root,
            env,
            _scratch: scratch,
        }
    }

    fn with(yml: impl AsRef<[u8]>) -> Self {
        Self::new().file("ralph.yml", yml)
    }

    fn file(self, path: &str, bytes: impl AsRef<[u8]>) -> Self {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
        self
    }

    fn program(self, path: &str) -> Self {
        let project = self.file(path, "#!/bin/sh\n");
        fs::set_permissions(project.root.join(path), fs::Permissions::from_mode(0o755)).unwrap();
        project
    }

    fn starter(&self) -> Starter {
        Starter::new(
            &detect::Detected::in_project(&self.root),
            &self.root,
            &self.env,
        )
    }

    fn config(&self) -> Config {
        Config::load(&self.root, &self.env).unwrap()
    }

    fn resolve(&self, options: &RunOptions, kind: RunKind) -> Result<Resolved, Error> {
        Config::load(&self.root, &self.env)?.settings(&self.root, options, kind, &self.env)
    }

    fn plain(&self) -> Result<Resolved, Error> {
        self.resolve(&RunOptions::default(), RunKind::Loop)
    }

    fn flagged(&self, options: RunOptions) -> Settings {
        self.resolve(&options, RunKind::Loop).unwrap().settings
    }

    fn settings(&self) -> Settings {
        self.plain().unwrap().settings
    }

    fn warnings(&self) -> Vec<String> {
        self.plain().unwrap().warnings
    }

    fn error(&self) -> String {
        self.plain().unwrap_err().to_string()
    }
}

const FULL: &str = "\
agent:
  name: claude
  model: opus
  args: [--bare]
fallback: [opencode]
gates:
  - {name: test, command: cargo test, on_fail: 失敗, timeout: 90s, retries: 2}
  - cargo clippy
review: false
promise: DONE
limits:
  attempts: 1
  turns: 2
  turn: 1h30m
  iterations: 3
  run: 2 days
  idle_turns: 4
  tokens: 1.5M
  cost_usd: $2.50
  quota: 80%
  memory: 1.5 GB
  processes: 500
committee:
  patrol: {min: 1h, max: 3h}
  stall: 500ms
  ballot: 1m
  members:
    alpha: rules
    beta: {agent: opencode}
";
