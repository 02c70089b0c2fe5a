//! The shim: one thread that starts a program, sleeps until something happens, and ends the tree.

use std::fs::File;
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::time::{Duration, Instant, SystemTime};
use std::{env, io, process};

use landlock::{Ruleset, RulesetAttr, Scope};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use ralph_model::policy::HEARTBEAT_VARIABLE;
use ralph_model::settings::ResourceLimits;
use rustix::process::{WaitOptions, wait};

use crate::process::Process;
use crate::shim_socket::{self, ShimMessage, ShimOptions, send};
use crate::start::SHIM_ARG;
use crate::{Exit, oom_score, resources, signals, start};

/// What `ps` calls a shim.
pub(crate) const NAME: &std::ffi::CStr = c"ralph-shim";

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);

/// How soon to look again for children that were forked while their parents were being killed.
const KILL_INTERVAL: Duration = Duration::from_millis(10);

/// Runs a shim to its end. Call it first thing in `main` if the first argument is [`SHIM_ARG`].
///
/// It succeeds only if nothing of the tree is left.
pub fn shim_main() -> ExitCode {
    let Ok((control, pipes)) = shim_socket::inherit() else {
        eprintln!("ralph: `{SHIM_ARG}` is for Ralph's own use; see `ralph --help`");
        return ExitCode::from(2);
    };
    let mut shim = match Shim::start(&control, pipes) {
        Ok(shim) => shim,
        Err(cause) => {
            let errno = cause.raw_os_error().unwrap_or(nix::libc::EINVAL);
            send(&control, ShimMessage::Failed { errno }, &[]);
            return ExitCode::SUCCESS;
        }
    };
    let ended = shim.watch().and_then(|grace| shim.end(grace));
    heartbeat();
    match ended {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

fn take_signals() -> io::Result<SignalFd> {
    SigSet::all().thread_block()?;
    let handled = [
        Signal::SIGCHLD,
        Signal::SIGTERM,
        Signal::SIGINT,
        Signal::SIGHUP,
        Signal::SIGQUIT,
    ];
    let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
    Ok(SignalFd::with_flags(&SigSet::from_iter(handled), flags)?)
}

/// Keeps the sandbox from the abstract sockets outside it, such as an X server's, which no mount can hide. A kernel
/// before 6.12 cannot, which is no error.
fn shut_abstract_sockets() -> Result<(), landlock::RulesetError> {
    let rules = Ruleset::default().scope(Scope::AbstractUnixSocket)?;
    rules.create()?.restrict_self().map(drop)
}

/// Touches the heartbeat file, if there is one, and returns how soon to do it again.
fn heartbeat() -> Option<Duration> {
    let file = env::var_os(HEARTBEAT_VARIABLE)?;
    // A beat that is missed makes a run pause after a crash, and does no other harm.
    File::open(file)
        .and_then(|file| file.set_modified(SystemTime::now()))
        .ok();
    Some(HEARTBEAT_INTERVAL)
}

struct Shim<'a> {
    this: Process,
    control: &'a UnixStream,
    signals: SignalFd,
    limits: ResourceLimits,
    is_confined: bool,
    /// Its pid, until it has exited.
    program: Option<i32>,
}

impl<'a> Shim<'a> {
    /// Starts the program, and leaves the `pipes` to it, so that they close when it closes them.
    fn start(control: &'a UnixStream, pipes: [OwnedFd; 3]) -> io::Result<Self> {
        let mut args = env::args_os().skip(2);
        let mut next = || args.next().ok_or(io::ErrorKind::InvalidInput);
        let (options, dir, file) = (next()?, next()?, next()?);
        let options: ShimOptions = serde_json::from_slice(options.as_encoded_bytes())?;

        let this = Process::find(process::id()).ok_or(io::ErrorKind::NotFound)?;
        let signals = take_signals()?;
        prctl::set_name(NAME)?;
        prctl::set_child_subreaper(true)?;
        // Only to wake a stopped shim, so it does no harm that the end of a mere thread sends it too.
        prctl::set_pdeathsig(Signal::SIGCONT)?;
        if options.is_confined {
            shut_abstract_sockets().map_err(io::Error::other)?;
            resources::cap_tasks(options.resources)?;
        }
        let listeners = options.listen.iter().map(TcpListener::bind);
        let listeners = listeners.collect::<io::Result<Vec<_>>>()?;

        env::set_current_dir(dir)?;
        let pipes = pipes.into_iter().zip(0..).collect();
        let pid = oom_score::with_raised_score(|| {
            start::in_new_session(file.as_ref(), args, env::vars_os(), pipes)
        })?;
        // The program is running, so nothing may fail from here on.
        env::set_current_dir("/").ok();
        if options.is_confined {
            // Keeps debuggers in the sandbox off the shim.
            prctl::set_dumpable(false).ok();
        }
        let sockets = Vec::from_iter(listeners.iter().map(AsFd::as_fd));
        send(control, ShimMessage::Started { pid }, &sockets);
        Ok(Self {
            this,
            control,
            signals,
            limits: options.resources,
            is_confined: options.is_confined,
            program: Some(pid),
        })
    }

    /// Returns when it is time to end the tree, with how long that may take between TERM and KILL.
    fn watch(&mut self) -> io::Result<Duration> {
        let has_limits = self.limits != ResourceLimits::default();
        let mut sampled = Instant::now();
        while self.program.is_some() {
            let sampling = has_limits.then_some(resources::SAMPLE_INTERVAL);
            let timeout = sampling.into_iter().chain(heartbeat()).min();
            let timeout = timeout.and_then(|it| PollTimeout::try_from(it).ok());
            let mut ready = [self.control.as_fd(), self.signals.as_fd()]
                .map(|fd| PollFd::new(fd, PollFlags::POLLIN));
            poll(&mut ready, timeout.unwrap_or(PollTimeout::NONE))?;
            if ready[0].any() == Some(true) || self.was_signalled_to_end()? {
                break;
            }
            if sampling.is_some_and(|interval| sampled.elapsed() >= interval) {
                sampled = Instant::now();
                if let Some(exit) = resources::exceeded(self.limits, self.this, self.is_confined) {
                    self.program = None;
                    send(self.control, ShimMessage::Exited(exit), &[]);
                    // It would go on growing.
                    return Ok(Duration::ZERO);
                }
            }
            self.reap();
        }
        Ok(signals::GRACE)
    }

    fn end(&mut self, grace: Duration) -> io::Result<()> {
        if self.reap() {
            return Ok(());
        }
        let this = self.this;
        let deadline = Instant::now() + grace;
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
                        send(self.control, ShimMessage::Exited(exit), &[]);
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
