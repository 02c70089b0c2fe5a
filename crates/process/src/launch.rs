//! Starting a shim, and a program under it. Both use `posix_spawn`, which copies no memory and lets no
//! forked twin hold the daemon's locks.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::Path;

use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawn};
use nix::sys::signal::SigSet;

use crate::owner::Mark;
use crate::process::Process;
use crate::{Program, SHIM_ARG, SpawnError, control};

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

/// Starts this binary as `ralph __shim DIR FILE ARGV...`, with the program's environment and pipes.
pub(crate) fn shim(mark: &Mark, program: &Program, input: Input) -> Result<Launched, SpawnError> {
    // This still works when the file has been replaced.
    let binary = Path::new("/proc/self/exe");
    let file = program.locate()?;
    let lead = [
        "ralph".as_ref(),
        SHIM_ARG.as_ref(),
        program.dir.as_os_str(),
        file.as_os_str(),
    ];
    let argv = lead
        .into_iter()
        .chain(program.argv.iter().map(OsString::as_os_str));
    let mut env: BTreeMap<_, _> = program
        .env
        .iter()
        .map(|(name, value)| (name, value))
        .collect();
    env.insert(&mark.name, &mark.value);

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
        (their_control.as_raw_fd(), control::DESCRIPTOR),
    ];

    let pid =
        in_new_session(binary, argv, env, &descriptors).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => SpawnError::NotFound {
                program: binary.display().to_string(),
            },
            _ => SpawnError::starting(&program.name(), &cause),
        })?;
    let shim = Process::find(pid.cast_unsigned()).ok_or_else(|| {
        io::Error::other(format!("cannot read /proc/{pid}/stat; is /proc mounted?"))
    })?;
    Ok(Launched {
        shim,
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
