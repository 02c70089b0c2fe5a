//! The shim: one thread that starts a program, sleeps until something happens, and ends the tree.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::time::{Duration, Instant, SystemTime};
use std::{env, process};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{dup2_stderr, dup2_stdin, dup2_stdout};
use ralph_model::policy::HEARTBEAT_VARIABLE;
use rustix::process::{WaitOptions, wait};

use crate::process::Process;
use crate::shim_socket::{self, ShimMessage};
use crate::start::SHIM_ARG;
use crate::{Exit, oom_score, signals, start};

/// What `ps` calls a shim.
pub(crate) const NAME: &std::ffi::CStr = c"ralph-shim";

const HEARTBEAT_MS: u16 = 1_000;

/// How soon to look again for children that were forked while their parents were being killed.
const KILL_INTERVAL: Duration = Duration::from_millis(10);

/// Runs a shim to its end. Call it first thing in `main` if the first argument is [`SHIM_ARG`].
///
/// It succeeds only if nothing of the tree is left.
pub fn shim_main() -> ExitCode {
    let Ok(control) = shim_socket::inherit() else {
        eprintln!("ralph: `{SHIM_ARG}` is for Ralph's own use; see `ralph --help`");
        return ExitCode::from(2);
    };
    let (signals, program) = match start() {
        Ok(started) => started,
        Err(cause) => {
            let errno = cause.raw_os_error().unwrap_or(nix::libc::EINVAL);
            send(&control, ShimMessage::Failed { errno });
            return ExitCode::SUCCESS;
        }
    };
    send(&control, ShimMessage::Started { pid: program });
    let mut shim = Shim {
        control,
        signals,
        program: Some(program),
    };
    let ended = release_pipes()
        .and_then(|()| shim.watch())
        .and_then(|()| shim.end());
    heartbeat();
    match ended {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

fn start() -> io::Result<(SignalFd, i32)> {
    let mut args = env::args_os().skip(2);
    let (dir, file) = args
        .next()
        .zip(args.next())
        .ok_or(io::ErrorKind::InvalidInput)?;

    SigSet::all().thread_block()?;
    let handled = [
        Signal::SIGCHLD,
        Signal::SIGTERM,
        Signal::SIGINT,
        Signal::SIGHUP,
        Signal::SIGQUIT,
    ];
    let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
    let signals = SignalFd::with_flags(&SigSet::from_iter(handled), flags)?;
    prctl::set_name(NAME)?;
    prctl::set_child_subreaper(true)?;
    // Only to wake a stopped shim, so it does no harm that the end of a mere thread sends it too.
    prctl::set_pdeathsig(Signal::SIGCONT)?;

    env::set_current_dir(dir)?;
    let program = oom_score::with_raised_score(|| {
        start::in_new_session(file.as_ref(), args, env::vars_os(), &[])
    })?;
    Ok((signals, program))
}

/// Leaves the pipes to the program, so that they close when it closes them.
fn release_pipes() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    dup2_stdin(&null)?;
    dup2_stdout(&null)?;
    dup2_stderr(&null)?;
    env::set_current_dir("/")
}

/// Touches the heartbeat file, if there is one, and returns how soon to do it again.
fn heartbeat() -> PollTimeout {
    let Some(file) = env::var_os(HEARTBEAT_VARIABLE) else {
        return PollTimeout::NONE;
    };
    // A beat that is missed makes a run pause after a crash, and does no other harm.
    File::open(file)
        .and_then(|file| file.set_modified(SystemTime::now()))
        .ok();
    HEARTBEAT_MS.into()
}

fn send(mut control: &UnixStream, message: ShimMessage) {
    // This fails only if the daemon has died, which the shim sees for itself.
    let line = format!("{}\n", serde_json::json!(message));
    control.write_all(line.as_bytes()).ok();
}

struct Shim {
    control: UnixStream,
    signals: SignalFd,
    /// Its pid, until it has exited.
    program: Option<i32>,
}

impl Shim {
    /// Returns when it is time to end the tree.
    fn watch(&mut self) -> io::Result<()> {
        while self.program.is_some() {
            let mut ready = [self.control.as_fd(), self.signals.as_fd()]
                .map(|fd| PollFd::new(fd, PollFlags::POLLIN));
            poll(&mut ready, heartbeat())?;
            if ready[0].any() == Some(true) || self.was_signalled_to_end()? {
                break;
            }
            self.reap();
        }
        Ok(())
    }

    fn end(&mut self) -> io::Result<()> {
        if self.reap() {
            return Ok(());
        }
        let this = Process::find(process::id()).ok_or(io::ErrorKind::NotFound)?;
        let deadline = Instant::now() + signals::GRACE;
        signals::terminate(|| this.live_descendants());
        if self.reap_until(deadline)? {
            return Ok(());
        }
        while Instant::now() < deadline + signals::KILL_TIMEOUT {
            signals::signal(
                &signals::freeze(|| this.live_descendants()),
                rustix::process::Signal::KILL,
            );
            if self.reap_until(Instant::now() + KILL_INTERVAL)? {
                return Ok(());
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }

    /// Whether the tree was gone by `deadline`.
    fn reap_until(&mut self, deadline: Instant) -> io::Result<bool> {
        while !self.reap() {
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                return Ok(false);
            };
            let timeout =
                PollTimeout::try_from(left + Duration::from_millis(1)).map_err(io::Error::other)?;
            poll(
                &mut [PollFd::new(self.signals.as_fd(), PollFlags::POLLIN)],
                timeout,
            )?;
            self.was_signalled_to_end()?;
        }
        Ok(true)
    }

    /// Collects the children that have ended, and says whether none is left. Orphans come to the shim,
    /// so no child means no descendant.
    fn reap(&mut self) -> bool {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) => {
                    let program = self.program.take_if(|program| *program == pid.as_raw_pid());
                    if let Some(exit) = program.and(Exit::of(status)) {
                        send(&self.control, ShimMessage::Exited(exit));
                    }
                }
                Ok(None) => return false,
                Err(errno) => return errno == rustix::io::Errno::CHILD,
            }
        }
    }

    /// Takes the pending signals.
    fn was_signalled_to_end(&self) -> io::Result<bool> {
        let mut end = false;
        while let Some(signal) = self.signals.read_signal()? {
            end |= signal.ssi_signo != Signal::SIGCHLD as u32;
        }
        Ok(end)
    }
}
