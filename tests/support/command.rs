//! Running `ralph`.

use std::ffi::OsStr;
use std::fmt;
use std::fs::{self, File};
use std::process::{Child, Command, Stdio};

use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use super::wait::poll;
use super::{Call, Project, assert_has};

pub const DONE: i32 = 0;
pub const ERROR: i32 = 1;
pub const USAGE: i32 = 2;
pub const BLOCKED: i32 = 3;
pub const LIMIT: i32 = 4;
pub const STOPPED: i32 = 5;
pub const NEEDS_YOU: i32 = 6;

/// A command that has been started. Its output goes to files, so that nothing waits for a pipe.
pub struct Running<'p> {
    project: &'p Project,
    line: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

pub struct Output {
    line: String,
    /// The exit code, or `None` if a signal ended the command.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    /// Builds a command that runs in the checkout, with the project's environment and no other.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.dir)
            .env_clear()
            .envs(&self.env)
            .stdin(Stdio::null());
        command
    }

    pub fn ralph_command(&self, args: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_ralph"));
        command.args(args);
        command
    }

    pub fn spawn(&self, command: &mut Command) -> Running<'_> {
        let [stdout, stderr] =
            [(); 2].map(|()| NamedTempFile::new_in(self.root()).expect("a file"));
        let open = |file: &NamedTempFile| File::options().append(true).open(file).expect("a file");
        let child = command
            .stdout(open(&stdout))
            .stderr(open(&stderr))
            .spawn()
            .expect("a program");
        let line = command
            .get_args()
            .map(OsStr::to_string_lossy)
            .collect::<Vec<_>>()
            .join(" ");
        Running {
            project: self,
            line,
            child,
            stdout,
            stderr,
        }
    }

    /// Runs `ralph ARGS` to its end.
    #[track_caller]
    pub fn ralph(&self, args: &[&str]) -> Output {
        self.spawn(&mut self.ralph_command(args)).wait()
    }

    /// Runs `ralph ARGS`, which must succeed.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> Output {
        let output = self.ralph(args);
        output.exits(DONE);
        output
    }

    /// Commits everything, and runs `ralph run ARGS` to its end.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Output {
        self.commit("Set the project up");
        self.ralph(&[&["run"], args].concat())
    }

    /// Commits everything, and starts a run in the background.
    #[track_caller]
    pub fn start(&self) -> &Self {
        self.run(&["--detach"]).exits(DONE);
        self
    }

    /// Starts a run, and returns the first call of a script that reaches `linger`.
    #[track_caller]
    pub fn start_lingering(&self) -> Call {
        self.start().lingering()
    }

    /// Ends every `linger`, now and later, and waits for the run.
    #[track_caller]
    pub fn finish(&self) -> Output {
        self.note("released").ralph(&["wait"])
    }
}

impl Running<'_> {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Returns what the command has printed so far.
    pub fn stdout(&self) -> String {
        text_of(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        text_of(&self.stderr)
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().expect("a child").is_some()
    }

    #[track_caller]
    pub fn wait(mut self) -> Output {
        let status = poll(|| self.child.try_wait().expect("a child"));
        let line = self.line.clone();
        let stdout = self.stdout();
        let stderr = self.stderr();
        let output = Output {
            line,
            code: status.and_then(|status| status.code()),
            stdout,
            stderr,
        };
        assert!(status.is_some(), "this did not end:\n{output}");
        if !self.line.contains("--json") {
            self.project
                .transcript
                .lock()
                .expect("a transcript")
                .push(output.to_string());
        }
        output
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

fn text_of(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).expect("a command's output")).into_owned()
}

impl Output {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert!(
            self.code == Some(code),
            "this should have exited with {code}:\n{self}"
        );
        self
    }

    /// Asserts that the command printed each of `parts`, on either stream.
    #[track_caller]
    pub fn says(&self, parts: &[&str]) -> &Self {
        assert_has(&self.text(), parts);
        self
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn json<T: DeserializeOwned>(&self) -> T {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("{error}:\n{self}"),
        }
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let code = self
            .code
            .map_or_else(|| "none".to_owned(), |code| code.to_string());
        write!(
            f,
            "$ ralph {:.200}\n{}[exit code {code}]",
            self.line,
            self.text()
        )
    }
}
