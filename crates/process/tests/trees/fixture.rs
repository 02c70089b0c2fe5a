//! A folder, an owner and a job control for one test.

use std::path::Path;
use std::process::{Child, Command, ExitCode};
use std::time::Duration;
use std::{env, fs};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use ralph_model::Env;
use ralph_model::policy::Policy;
use ralph_process::{Finish, JobControl, Log, ProcessTree, Program, TreeOwner, is_alive, run};
use tempfile::TempDir;

pub const DAEMON_ARG: &str = "__daemon";

/// Shell that leaves processes a process group would miss, notes their pids and its own, and says `ready`.
pub const SCATTER: &str = r#"
    sleep 600 & echo $! >> pids
    setsid sleep 600 & echo $! >> pids
    (setsid sleep 600 & echo $! >> pids)
    (env -i sleep 600 & echo $! >> pids)
    echo $$ >> pids
    echo $PPID > ready
"#;

pub struct Fixture {
    home: TempDir,
    pub owner: TreeOwner,
    pub job_control: JobControl,
}

impl Fixture {
    pub fn new() -> Self {
        let home = tempfile::Builder::new()
            .prefix("a home ")
            .tempdir()
            .unwrap();
        Self {
            owner: TreeOwner::new(home.path(), "executor"),
            job_control: JobControl::default(),
            home,
        }
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub async fn spawn(&self, script: &str) -> ProcessTree {
        ProcessTree::spawn(&self.owner, &shell(script, self.home()), &self.job_control)
            .await
            .unwrap()
    }

    /// How it finished, and its log.
    pub async fn run(&self, script: &str, timeout: Duration) -> (Finish, String) {
        let path = self.home().join("logs/run.log");
        let mut log = Log::open(&path, &Default::default()).await.unwrap();
        let mut program = shell(script, self.home());
        program.policy = Policy::tool(timeout);
        let finish = run(&self.owner, &program, &self.job_control, &mut log).await;
        log.close().await;
        (finish.unwrap(), fs::read_to_string(path).unwrap())
    }

    /// Another process that runs `script` in a tree.
    #[expect(
        clippy::disallowed_methods,
        reason = "the tests kill it as an outsider would"
    )]
    pub fn daemon(&self, name: &str, script: &str) -> Daemon {
        let mut command = Command::new(env::current_exe().unwrap());
        Daemon(
            command
                .arg(DAEMON_ARG)
                .arg(self.home())
                .args([name, script])
                .spawn()
                .unwrap(),
        )
    }

    /// Waits for a script to write a number to a file.
    pub async fn number(&self, file: &str) -> u32 {
        let read = || {
            fs::read_to_string(self.home().join(file))
                .ok()?
                .strip_suffix('\n')?
                .parse()
                .ok()
        };
        until(|| read().is_some()).await;
        read().unwrap()
    }

    /// The pids that scripts have noted.
    pub fn pids(&self) -> Vec<u32> {
        let pids = fs::read_to_string(self.home().join("pids")).unwrap();
        pids.lines().map(|pid| pid.parse().unwrap()).collect()
    }

    pub fn survivors(&self) -> Vec<Pid> {
        self.pids()
            .into_iter()
            .filter(|&pid| is_alive(pid))
            .map(|pid| Pid::from_raw(pid.cast_signed()))
            .collect()
    }
}

pub struct Daemon(pub Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

pub async fn serve(home: &Path, name: &str, script: &str) -> ExitCode {
    let program = Program::shell(
        script,
        home,
        Policy::daemon(),
        &ralph_process::current_env(),
    );
    let mut tree = ProcessTree::spawn(
        &TreeOwner::new(home, name),
        &program,
        &JobControl::default(),
    )
    .await
    .unwrap();
    tree.exited().await;
    if tree.end().await.success() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

pub fn shell(script: &str, dir: &Path) -> Program {
    let env = Env::from_iter([("PATH", env::var("PATH").unwrap())]);
    Program::shell(script, dir, Policy::tool(Duration::MAX), &env)
}

pub async fn until(mut condition: impl FnMut() -> bool) {
    while !condition() {
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

pub fn signal(pid: u32, signal: Signal) {
    kill(Pid::from_raw(pid.cast_signed()), signal).unwrap();
}

pub fn state(pid: u32) -> Option<char> {
    procfs::process::Process::new(pid.cast_signed())
        .and_then(|process| process.stat())
        .ok()
        .map(|stat| stat.state)
}
