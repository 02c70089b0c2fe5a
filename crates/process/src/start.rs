//! The one function that starts programs, [`start`], and its modes.
//!
//! Every mode but [`replace`] uses `posix_spawn`, which copies no memory and lets no forked twin hold the daemon's
//! locks.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ffi::{CString, OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawn};
use nix::sys::signal::SigSet;

use crate::outcome::SpawnError;
use crate::owner::Mark;
use crate::process::Process;
use crate::program::{Program, find_program};
use crate::shim_socket;

/// The first argument that makes the binary a shim.
pub const SHIM_ARG: &str = "__shim";
/// The running binary. The path still works when an upgrade has replaced the file.
pub(crate) const THIS_BINARY: &str = "/proc/self/exe";

/// Applies the policy of `program`, and starts it with `mark` in its environment. It blocks.
///
/// Only this function can make the [`Permitted`] that a mode needs. The caller enforces the deadline.
pub(crate) fn start<T>(
    program: &Program,
    mark: Option<&Mark>,
    mode: impl FnOnce(&Permitted) -> io::Result<T>,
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
    mode(&Permitted { program, file, env })
        .map_err(|cause| SpawnError::starting(&program.name(), &cause))
}

/// A program with its policy applied.
pub(crate) struct Permitted<'a> {
    program: &'a Program,
    file: PathBuf,
    env: BTreeMap<&'a OsStr, &'a OsStr>,
}

impl Permitted<'_> {
    #[expect(clippy::disallowed_methods, reason = "all programs start here")]
    fn command(&self) -> Command {
        let mut command = Command::new(&self.file);
        command
            .args(self.program.argv.iter().skip(1))
            .current_dir(&self.program.dir)
            .env_clear()
            .envs(&self.env);
        command
    }
}

/// Starts the program with no shim, as the leader of a process group, and with three pipes.
pub(crate) fn light(permitted: &Permitted) -> io::Result<Child> {
    permitted
        .command()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0)
        .spawn()
}

/// Starts the program as a daemon that outlives this process, with its errors in `log`.
pub(crate) fn detached(permitted: &Permitted, log: File) -> io::Result<tokio::process::Child> {
    tokio::process::Command::from(permitted.command())
        .arg0("ralph")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(log)
        .spawn()
}

/// Starts the program in place of this process.
pub(crate) fn replace(permitted: &Permitted) -> io::Result<Infallible> {
    Err(permitted.command().exec())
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
    pub shim: Process,
    pub control: UnixStream,
    pub pipes: Pipes,
}

/// Starts the program under a shim: this binary, as `ralph __shim DIR FILE ARGV...`, with the program's environment
/// and pipes.
pub(crate) fn contained(
    Permitted { program, file, env }: &Permitted,
    input: Input,
) -> io::Result<Launched> {
    let lead = [
        "ralph".as_ref(),
        SHIM_ARG.as_ref(),
        program.dir.as_os_str(),
        file.as_os_str(),
    ];
    let argv = lead
        .into_iter()
        .chain(program.argv.iter().map(OsString::as_os_str));

    let (their_stdin, stdin): (OwnedFd, _) = match input {
        Input::Pipe => io::pipe().map(|(reader, writer)| (reader.into(), Some(writer.into())))?,
        Input::Null => (File::open("/dev/null")?.into(), None),
    };
    let (stdout, their_stdout) = io::pipe()?;
    let (stderr, their_stderr) = if program.merge_stderr {
        (None, their_stdout.try_clone()?)
    } else {
        io::pipe().map(|(reader, writer)| (Some(reader.into()), writer))?
    };
    let (control, their_control) = UnixStream::pair()?;
    let descriptors = [
        (their_stdin.as_raw_fd(), 0),
        (their_stdout.as_raw_fd(), 1),
        (their_stderr.as_raw_fd(), 2),
        (their_control.as_raw_fd(), shim_socket::DESCRIPTOR),
    ];

    let no_proc = || io::Error::other("/proc cannot be read; is it mounted?");
    let pid = match in_new_session(THIS_BINARY.as_ref(), argv, env, &descriptors) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Err(no_proc()),
        started => started?,
    };
    Ok(Launched {
        shim: Process::find(pid.cast_unsigned()).ok_or_else(no_proc)?,
        control,
        pipes: Pipes {
            stdin,
            stdout: stdout.into(),
            stderr,
        },
    })
}

/// Starts `file` with no signal blocked or ignored, in a session of its own, where its `kill 0` reaches
/// nobody else and no terminal reaches it. Returns its pid.
#[expect(clippy::disallowed_methods, reason = "the shim starts its child here")]
pub(crate) fn in_new_session(
    file: &Path,
    argv: impl IntoIterator<Item = impl AsRef<OsStr>>,
    env: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    descriptors: &[(i32, i32)],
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
    for &(from, to) in descriptors {
        actions.add_dup2(from, to)?;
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
