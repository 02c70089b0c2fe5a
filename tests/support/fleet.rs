//! A server, an exchange and workers for a project. They need a build with the feature `fleet`.

use std::path::PathBuf;

use serde_json::json;

use super::{Project, Running, Temporal, until};

pub struct Fleet<'p> {
    pub server: Temporal,
    pub exchange: PathBuf,
    project: &'p Project,
}

impl Project {
    /// Starts a server, makes an exchange, and sets `fleet` in `ralph.yml`. There is no worker yet.
    pub fn fleet(&self) -> Fleet<'_> {
        let server = Temporal::start();
        let exchange = self.root().join("exchange.git");
        self.git(&[
            "init",
            "--quiet",
            "--bare",
            "--template=",
            &exchange.to_string_lossy(),
        ]);
        self.set(
            "fleet",
            json!({"temporal": server.address, "exchange": exchange, "lost_after": "8s"}),
        );
        Fleet {
            server,
            exchange,
            project: self,
        }
    }
}

impl<'p> Fleet<'p> {
    /// Starts a worker with one slot. Its scripts have its `name` in `$WORKER`. Dropping it kills it.
    pub fn worker(&self, name: &str) -> Running<'p> {
        self.worker_with(name, &[], &[])
    }

    /// The same, with more arguments and variables.
    pub fn worker_with(
        &self,
        name: &str,
        args: &[&str],
        variables: &[(&str, &str)],
    ) -> Running<'p> {
        let p = self.project;
        let mut command = p.ralph_command(&["worker", "--temporal", &self.server.address]);
        command.args(args).current_dir(p.root());
        command
            .env("WORKER", name)
            .env("RALPH_HOME", self.state_of(name));
        p.spawn(command.envs(variables.iter().copied()))
    }

    /// Returns the `RALPH_HOME` of the worker `name`.
    pub fn state_of(&self, name: &str) -> PathBuf {
        self.project.root().join(format!("worker-{name}"))
    }

    /// Waits until `ralph status` lists so many workers.
    #[track_caller]
    pub fn await_workers(&self, count: usize) {
        until(&format!("{count} workers"), || {
            self.project.status()["fleet"]["workers"]
                .as_array()
                .is_some_and(|it| it.len() == count)
        });
    }
}
