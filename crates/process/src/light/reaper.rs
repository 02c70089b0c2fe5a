//! A shell that ends this process's light programs when it dies, by SIGKILL too.
//!
//! It is sent the list of their process groups at each change, and acts on the last when its input ends. It is
//! no copy of this binary, so that whoever kills every `ralph` leaves it to do its job.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::process::Child;
use std::sync::{Mutex, MutexGuard, PoisonError};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use ralph_model::Env;
use ralph_model::policy::Policy;

use crate::program::Program;
use crate::start;

const SCRIPT: &str = r#"trap '' HUP INT TERM; exec >/dev/null 2>&1
while read -r line; do groups=$line; done
[ -n "$groups" ] || exit 0
kill -s TERM -- $groups; kill -s CONT -- $groups; sleep 1; kill -s KILL -- $groups"#;

struct Reaper {
    shell: Option<Child>,
    groups: BTreeSet<u32>,
}

fn reaper() -> MutexGuard<'static, Reaper> {
    static REAPER: Mutex<Reaper> = Mutex::new(Reaper {
        shell: None,
        groups: BTreeSet::new(),
    });
    REAPER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts the shell if need be. Call it before starting a program, so that [`add`] takes no time.
pub(super) fn start() -> io::Result<()> {
    let mut reaper = reaper();
    if reaper.shell.is_none() {
        reaper.send()
    } else {
        Ok(())
    }
}

/// Ends the shell, which would stay a zombie if this process became another program.
pub(crate) fn stop() {
    if let Some(mut shell) = reaper().shell.take() {
        // Waiting closes its input first.
        shell.wait().ok();
    }
}

pub(super) fn add(group: u32) -> io::Result<()> {
    let mut reaper = reaper();
    reaper.groups.insert(group);
    reaper.send()
}

pub(super) fn remove(group: u32) {
    let mut reaper = reaper();
    reaper.groups.remove(&group);
    // If this fails, there is no shell to hold the old list.
    reaper.send().ok();
}

impl Reaper {
    /// Replaces a shell that has been killed, or that has been stopped for so long that its pipe is full.
    fn send(&mut self) -> io::Result<()> {
        let line: String = self
            .groups
            .iter()
            .map(|group| format!("-{group} "))
            .chain(["\n".into()])
            .collect();
        let send_to = |shell: &Child| {
            shell
                .stdin
                .as_ref()
                .ok_or(io::ErrorKind::BrokenPipe)?
                .write_all(line.as_bytes())
        };
        if let Some(mut broken) = self.shell.take_if(|shell| send_to(shell).is_err()) {
            broken.kill().and_then(|()| broken.wait())?;
        }
        match self.shell {
            Some(_) => Ok(()),
            None => send_to(self.shell.insert(spawn()?)),
        }
    }
}

fn spawn() -> io::Result<Child> {
    let program = Program::shell(SCRIPT, "/", Policy::daemon(), &Env::default());
    let shell = start::start(&program, None, start::light)?;
    if let Some(pipe) = &shell.stdin {
        fcntl(pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    }
    Ok(shell)
}
