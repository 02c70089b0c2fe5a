//! Temporal's own development server on 127.0.0.1.

use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use tempfile::TempDir;

use super::{conda, free_port, until};

/// Dropping it kills the server.
pub struct Temporal {
    /// Such as `127.0.0.1:23456`.
    pub address: String,
    port: u16,
    program: PathBuf,
    server: Mutex<Option<Child>>,
    folder: TempDir,
}

impl Temporal {
    pub fn start() -> Self {
        let port = free_port();
        let temporal = Self {
            address: format!("127.0.0.1:{port}"),
            port,
            program: conda::installed("temporal"),
            server: Mutex::default(),
            folder: TempDir::with_prefix("ralph-temporal-").expect("a temporary folder"),
        };
        temporal.restart();
        temporal
    }

    /// Starts a server that has been killed, with what it had stored.
    pub fn restart(&self) {
        let mut server = self.server.lock().expect("the server");
        until("Temporal to start", || {
            // It picks its other ports itself, and exits if one is taken meanwhile.
            if server
                .as_mut()
                .is_none_or(|it| it.try_wait().expect("a child").is_some())
            {
                *server = Some(self.spawn());
            }
            TcpStream::connect(&self.address).is_ok()
                && self
                    .cli(&["operator", "namespace", "describe", "-n", "default"])
                    .is_some()
        });
    }

    pub fn kill(&self) {
        if let Some(mut server) = self.server.lock().ok().and_then(|mut it| it.take()) {
            server.kill().ok();
            server.wait().ok();
        }
    }

    /// Runs `temporal ARGS` against it, and returns its output if it succeeds.
    pub fn cli(&self, args: &[&str]) -> Option<String> {
        let output = self
            .command()
            .args(args)
            .args(["--address", &self.address])
            .output();
        let output = output.ok().filter(|it| it.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// The folder with all that it has stored.
    pub fn folder(&self) -> &std::path::Path {
        self.folder.path()
    }

    fn spawn(&self) -> Child {
        let mut command = self.command();
        command.args([
            "server",
            "start-dev",
            "--ip",
            "127.0.0.1",
            "--headless",
            "--db-filename",
            "temporal.db",
        ]);
        // No test cuts the power, so it need not wait for the disk.
        for pragma in ["journal_mode=WAL", "synchronous=OFF"] {
            command.args(["--sqlite-pragma", pragma]);
        }
        command.args(["--port", &self.port.to_string()]);
        command.args([
            "--dynamic-config-value",
            "frontend.enableServerVersionCheck=false",
        ]);
        command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("Temporal")
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command
            .current_dir(&self.folder)
            .env_clear()
            .stdin(Stdio::null());
        command
            .env("HOME", self.folder.path())
            .env("TEMPORAL_VERSION_CHECK_DISABLED", "1");
        command
    }
}

impl Drop for Temporal {
    fn drop(&mut self) {
        self.kill();
    }
}
