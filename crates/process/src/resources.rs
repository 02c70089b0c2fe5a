//! Holding a tree to its [`ResourceLimits`], by samples that its shim takes.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;
use std::{env, fs};

use nix::sys::statfs::{TMPFS_MAGIC, statfs};
use nix::sys::statvfs::FsFlags;
use procfs::process::Stat;
use ralph_model::settings::ResourceLimits;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::outcome::Exit;
use crate::process::{Process, is_live};

pub const SAMPLE_INTERVAL: Duration = Duration::from_millis(200);

/// Returns the limit that the tree under `shim` has gone beyond, if any.
pub fn exceeded(limits: ResourceLimits, shim: Process, is_confined: bool) -> Option<Exit> {
    let mut tree = shim.descendants();
    tree.retain(is_live);
    let processes = limits.processes.filter(|&most| tree.len() > most as usize);
    // The resident sizes count a shared page once for each process, but are far quicker to read.
    let is_beyond = |&most: &u64| {
        let files = if is_confined { temporary_files() } else { 0 };
        let total = |of: fn(&Stat) -> u64| files + tree.iter().map(of).sum::<u64>();
        total(resident) > most && total(share) > most
    };
    let memory = || limits.memory.filter(is_beyond).map(Exit::OutOfMemory);
    processes.map(Exit::TooManyProcesses).or_else(memory)
}

/// Returns the size of what has been written to the sandbox's empty folders, which are in memory.
fn temporary_files() -> u64 {
    let used = |folder: OsString| {
        let device = fs::metadata(&folder).ok()?.dev();
        let disk = statfs(folder.as_os_str()).ok()?;
        let is_own =
            disk.filesystem_type() == TMPFS_MAGIC && !disk.flags().contains(FsFlags::ST_RDONLY);
        let bytes = (disk.blocks() - disk.blocks_free()) * u64::try_from(disk.block_size()).ok()?;
        is_own.then_some((device, bytes))
    };
    let folders = ["/tmp", "/var/tmp", "/run"].map(OsString::from).into_iter();
    let folders = folders.chain(env::var_os("HOME"));
    BTreeMap::from_iter(folders.filter_map(used)).values().sum()
}

fn resident(stat: &Stat) -> u64 {
    stat.rss * procfs::page_size()
}

/// Returns a process's share of the memory that no file backs.
fn share(stat: &Stat) -> u64 {
    let rollup = fs::read_to_string(format!("/proc/{}/smaps_rollup", stat.pid));
    let rollup = rollup.unwrap_or_default();
    let kilobytes = |name| {
        let line = rollup.lines().find_map(|line| line.strip_prefix(name))?;
        line.split_whitespace().next()?.parse::<u64>().ok()
    };
    let own = kilobytes("Pss_Anon:").zip(kilobytes("Pss_Shmem:"));
    own.map_or_else(|| resident(stat), |(anon, shared)| (anon + shared) << 10)
}

/// Has the kernel stop a fork bomb, which could outrun the samples. Call it only inside a sandbox: elsewhere the
/// kernel counts all of the user's processes. It counts threads too, so there is room for those.
pub fn cap_tasks(limits: ResourceLimits) -> rustix::io::Result<()> {
    let Some(processes) = limits.processes else {
        return Ok(());
    };
    let present = getrlimit(Resource::Nproc).current.unwrap_or(u64::MAX);
    let most = Some(present.min(u64::from(processes) * 4 + 1024));
    let limit = Rlimit {
        current: most,
        maximum: most,
    };
    setrlimit(Resource::Nproc, limit)
}
