//! Enforcing a [`Sandbox`] with bubblewrap.
//!
//! ```text
//! daemon ── bwrap ──┤ shim ── program ── whatever that starts
//! ```
//!
//! The shim is the first process of the sandbox's own process namespace. So nothing inside can kill or stop it, and
//! nothing inside outlives it.

mod arguments;
mod diagnosis;
mod installations;
mod links;
mod survey;

use std::ffi::OsString;
use std::os::fd::RawFd;
use std::path::{Path, PathBuf};

use ralph_model::Env;
use ralph_model::policy::{bin_folder, search_path};
use ralph_model::sandbox::{INNER_HOME, Sandbox};

pub use self::arguments::Arguments;
pub use self::diagnosis::unavailable;
pub use self::links::real_path;
pub use self::survey::survey;
use crate::outcome::SpawnError;

/// Returns the command that starts `shim` in `sandbox`, as its first process, for it to run `program`. The
/// files that bubblewrap reads get the descriptors from `first_descriptor` on. Blocking.
pub fn shim_arguments(
    sandbox: &Sandbox,
    env: &Env,
    dir: &Path,
    shim: &Path,
    program: &Path,
    first_descriptor: RawFd,
) -> Result<Arguments, SpawnError> {
    survey::create_caches(env, dir);
    let mut sandbox = sandbox.clone();
    sandbox.programs.push(program.to_owned());
    let mut arguments = arguments(&sandbox, env, dir, Some(first_descriptor))?;
    let binary = bin_folder(INNER_HOME.as_ref()).join("ralph");
    arguments.mount_program(shim, &binary)?;
    if let Some(store) = survey::pnpm_store(env, dir) {
        for name in ["npm_config_store_dir", "pnpm_config_store_dir"] {
            arguments.push(["--setenv".as_ref(), name.as_ref(), store.as_path()]);
        }
    }
    arguments.push(sandbox.hosts.map(|_| "--unshare-net"));
    // Bubblewrap sets `PWD`, which some agents trust over their real folder.
    arguments.push(["--as-pid-1", "--chdir"]);
    arguments.push([dir, "--".as_ref(), &binary]);
    Ok(arguments)
}

/// Returns the words that confine the command after them, for a program that another one starts, such as a filter of
/// git's. It has no shim and no network, and sees none of the sandbox's throwaway files. Blocking.
pub fn confining_words(
    sandbox: &Sandbox,
    env: &Env,
    dir: &Path,
) -> Result<Vec<OsString>, SpawnError> {
    let mut arguments = arguments(sandbox, env, dir, None)?;
    arguments.push(["--unshare-net", "--die-with-parent", "--new-session"]);
    for name in sandbox.withheld(env) {
        arguments.push(["--unsetenv", name]);
    }
    arguments.push(["--"]);
    Ok(arguments.words)
}

/// Returns a command that does nothing in `sandbox`. Blocking.
pub fn idle_command(sandbox: &Sandbox, env: &Env, dir: &Path) -> Result<Vec<OsString>, SpawnError> {
    let mut arguments = arguments(sandbox, env, dir, None)?;
    arguments.push(sandbox.hosts.as_ref().map(|_| "--unshare-net"));
    arguments.push(["--", "/bin/sh", "-c", ":"]);
    Ok(arguments.words)
}

/// Returns the TCP ports that are open on this machine, which a sandbox with a list of hosts does not reach. Blocking.
pub fn listening_ports() -> Vec<u16> {
    let sockets = [procfs::net::tcp(), procfs::net::tcp6()];
    let sockets = sockets.into_iter().flatten().flatten();
    let listening = sockets.filter(|it| it.state == procfs::net::TcpState::Listen);
    listening.map(|it| it.local_address.port()).collect()
}

fn arguments(
    sandbox: &Sandbox,
    env: &Env,
    dir: &Path,
    first_descriptor: Option<RawFd>,
) -> Result<Arguments, SpawnError> {
    let mut arguments = Arguments::new(find_bwrap(env, dir)?.into(), first_descriptor);
    arguments.mount_all(&survey(sandbox, env, dir))?;
    Ok(arguments)
}

/// Returns the `bwrap` on the `PATH`, skipping any that a program confined to `dir` could have put there.
fn find_bwrap(env: &Env, dir: &Path) -> Result<PathBuf, SpawnError> {
    let found = which::which_in_global("bwrap", Some(search_path(env)));
    let mut found = found.into_iter().flatten();
    let bwrap = found.find(|file| file.is_absolute() && !file.starts_with(dir));
    bwrap.ok_or_else(diagnosis::not_installed)
}
