//! The one function that starts programs, [`start`], and its modes.
//!
//! Every mode but [`replace`] uses `posix_spawn`, which copies no memory and lets no forked twin hold the daemon's
//! locks.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ffi::{CString, OsStr, OsString};
use std::fs::File;
use std::io::{self, PipeReader};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawn};
use nix::sys::signal::SigSet;
use ralph_model::settings::ResourceLimits;
use rustix::io::fcntl_dupfd_cloexec;

use crate::outcome::SpawnError;
use crate::owner::Mark;
use crate::process::Process;
use crate::program::{Program, find_program};
use crate::proxy::Network;
use crate::sandbox;
use crate::shim_socket::{DESCRIPTORS, ShimOptions};

/// The first argument that makes the binary a shim.
pub const SHIM_ARG: &str = "__shim";
/// The running binary. The path still works when an upgrade has replaced the file.
pub(crate) const THIS_BINARY: &str = "/proc/self/exe";

/// Applies the policy of `program`, and starts it with `mark` in its environment. It blocks.
///
/// Only this function can make the [`Permitted`] that a mode needs. The caller enforces the deadline.
pub(crate) fn start<T, E: Into<SpawnError>>(
    program: &Program,
    mark: Option<&Mark>,
    mode: impl FnOnce(&Permitted) -> Result<T, E>,
) -> Result<T, SpawnError> {
    if !program.dir.is_dir() {
        return Err(SpawnError::NoFolder {
            dir: program.dir.clone(),
        });
    }
    let env = program.policy.environment(&program.given);
    let name = program.argv.first();
    let Some(file) = name.and_then(|name| find_program(name, &env, &program.dir)) else {
        return Err(SpawnError::NotFound {
            program: program.name(),
        });
    };
    let mut env: BTreeMap<&OsStr, &OsStr> = env
        .iter()
        .map(|(name, value)| (name.as_ref(), value.as_ref()))
        .collect();
    env.extend(program.vars.iter().map(|(name, value)| (&**name, &**value)));
    if let Some(mark) = mark {
        env.insert(mark.name.as_ref(), mark.value.as_ref());
    }
    mode(&Permitted { program, file, env }).map_err(|error| match error.into() {
        SpawnError::Io(cause) => SpawnError::starting(&program.name(), &cause),
        other => other,
    })
}

/// A program with its policy applied.
pub(crate) struct Permitted<'a> {
    program: &'a Program,
    file: PathBuf,
    env: BTreeMap<&'a OsStr, &'a OsStr>,
}

impl Permitted<'_> {
    /// Returns the program as it runs with no shim, which fails if its policy needs one.
    #[expect(clippy::disallowed_methods, reason = "all programs start here")]
    fn command(&self) -> io::Result<Command> {
        let policy = &self.program.policy;
        if policy.sandbox.is_some() || policy.resources != ResourceLimits::default() {
            return Err(io::Error::other("its sandbox and limits need a shim"));
        }
        let mut command = Command::new(&self.file);
        command
            .args(self.program.argv.iter().skip(1))
            .current_dir(&self.program.dir)
            .env_clear()
            .envs(&self.env);
        Ok(command)
    }
}

/// Starts the program with no shim, as the leader of a process group, and with three pipes.
pub(crate) fn light(permitted: &Permitted) -> io::Result<Child> {
    permitted
        .command()?
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0)
        .spawn()
}

/// Starts the program as a daemon that outlives this process, with its errors in `log`.
pub(crate) fn detached(permitted: &Permitted, log: File) -> io::Result<tokio::process::Child> {
    tokio::process::Command::from(permitted.command()?)
        .arg0("ralph")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(log)
        .spawn()
}

/// Starts the program in place of this process.
pub(crate) fn replace(permitted: &Permitted) -> io::Result<Infallible> {
    Err(permitted.command()?.exec())
}

#[derive(Clone, Copy)]
pub(crate) enum Input {
    Pipe,
    /// Not an empty pipe: some tools read a pipe in place of the files they would look at.
    Null,
}

/// The daemon's ends of a program's pipes.
pub(crate) struct Pipes {
    pub stdin: Option<OwnedFd>,
    pub stdout: OwnedFd,
    pub stderr: Option<OwnedFd>,
}

pub(crate) struct Launched {
    /// The shim, or the bubblewrap whose child it is.
    pub child: Process,
    pub control: UnixStream,
    pub pipes: Pipes,
    /// What bubblewrap says if it cannot start.
    pub errors: PipeReader,
    /// The way out of a sandbox that has a list of hosts.
    pub network: Option<Network>,
}

/// Starts the program under a shim: this binary, as `ralph __shim OPTIONS DIR FILE ARGV...`, with the program's
/// environment and pipes, and inside its sandbox.
pub(crate) fn contained(
    Permitted { program, file, env }: &Permitted,
    input: Input,
) -> Result<Launched, SpawnError> {
    let Program {
        dir, policy, given, ..
    } = program;
    let (pipes, [stdin, stdout, stderr]) = pipes(input, program.merge_stderr)?;
    let (control, their_control) = UnixStream::pair()?;
    let (errors, their_errors) = io::pipe()?;
    let inherited = [their_control.into(), stdin, stdout, stderr];
    let mut descriptors = vec![(null()?, 0), (null()?, 1), (their_errors.into(), 2)];
    descriptors.extend(inherited.into_iter().zip(DESCRIPTORS));

    let (launcher, mut argv) = match &policy.sandbox {
        Some(sandbox) => {
            let first = DESCRIPTORS[3] + 1;
            let shim = THIS_BINARY.as_ref();
            let arguments = sandbox::shim_arguments(sandbox, given, dir, shim, file, first)?;
            descriptors.extend(arguments.files);
            (arguments.words[0].clone(), arguments.words)
        }
        None => (THIS_BINARY.into(), vec!["ralph".into()]),
    };
    let hosts = policy.sandbox.as_ref().and_then(|it| it.hosts.as_ref());
    let network = hosts.map(|hosts| Network::new(hosts, given, program.refused_hosts.clone()));
    let options = serde_json::json!(ShimOptions {
        resources: policy.resources,
        is_confined: policy.sandbox.is_some(),
        listen: network.iter().flat_map(Network::addresses).collect(),
    });
    argv.extend([SHIM_ARG.into(), options.to_string().into()]);
    argv.extend([dir, file].map(OsString::from));
    argv.extend(program.argv.iter().cloned());

    let proxies = Vec::from_iter(network.iter().flat_map(Network::variables));
    let mut env = env.clone();
    for (name, value) in &proxies {
        env.insert(name.as_ref(), value.as_ref());
    }
    let no_proc = || io::Error::other("/proc cannot be read; is it mounted?");
    let pid = match in_new_session(launcher.as_ref(), argv, env, descriptors) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Err(no_proc().into()),
        started => started?,
    };
    Ok(Launched {
        child: Process::find(pid.cast_unsigned()).ok_or_else(no_proc)?,
        control,
        pipes,
        errors,
        network,
    })
}

/// Returns the daemon's ends, and the program's stdin, stdout and stderr.
fn pipes(input: Input, merge_stderr: bool) -> io::Result<(Pipes, [OwnedFd; 3])> {
    let (their_stdin, stdin) = match input {
        Input::Pipe => io::pipe().map(|(reader, writer)| (reader.into(), Some(writer.into())))?,
        Input::Null => (null()?, None),
    };
    let (stdout, their_stdout) = io::pipe()?;
    let (stderr, their_stderr) = if merge_stderr {
        (None, their_stdout.try_clone()?)
    } else {
        io::pipe().map(|(reader, writer)| (Some(reader.into()), writer))?
    };
    let ours = Pipes {
        stdin,
        stdout: stdout.into(),
        stderr,
    };
    Ok((
        ours,
        [their_stdin, their_stdout.into(), their_stderr.into()],
    ))
}

fn null() -> io::Result<OwnedFd> {
    let mut options = File::options();
    Ok(options.read(true).write(true).open("/dev/null")?.into())
}

/// Starts `file` with no signal blocked or ignored, in a session of its own, where its `kill 0` reaches
/// nobody else and no terminal reaches it. Each of `descriptors` gets the number beside it. Returns its pid.
#[expect(clippy::disallowed_methods, reason = "the shim starts its child here")]
pub(crate) fn in_new_session(
    file: &Path,
    argv: impl IntoIterator<Item = impl AsRef<OsStr>>,
    env: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    descriptors: Vec<(OwnedFd, RawFd)>,
) -> io::Result<i32> {
    let argv = argv
        .into_iter()
        .map(|arg| CString::new(arg.as_ref().as_bytes()));
    let argv: Vec<_> = argv.collect::<Result<_, _>>()?;
    let env = env.into_iter().map(|(name, value)| {
        CString::new([name.as_ref().as_bytes(), b"=", value.as_ref().as_bytes()].concat())
    });
    let env: Vec<_> = env.collect::<Result<_, _>>()?;

    let mut actions = PosixSpawnFileActions::init()?;
    // Out of the way first, since one's number here may be another's there.
    let above = descriptors.iter().map(|(_, to)| to + 1).max().unwrap_or(0);
    let mut sources = Vec::new();
    for (from, to) in descriptors {
        let from = fcntl_dupfd_cloexec(from, above)?;
        actions.add_dup2(from.as_raw_fd(), to)?;
        sources.push(from);
    }
    let mut attributes = PosixSpawnAttr::init()?;
    attributes.set_sigmask(&SigSet::empty())?;
    attributes.set_sigdefault(&SigSet::all())?;
    attributes.set_flags(
        PosixSpawnFlags::from_bits_retain(nix::libc::POSIX_SPAWN_SETSID.into())
            | PosixSpawnFlags::POSIX_SPAWN_SETSIGMASK
            | PosixSpawnFlags::POSIX_SPAWN_SETSIGDEF,
    )?;
    Ok(posix_spawn(file, &actions, &attributes, &argv, &env)?.as_raw())
}
