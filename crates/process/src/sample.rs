//! What a tree is doing just now.

use std::time::Duration;

use procfs::process::Stat;

use crate::process::{self, Process};
use crate::shim;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sample {
    /// The live processes, parents first, without the shim.
    pub processes: Vec<ProcessInfo>,
    /// The CPU time that the tree has used so far, ended processes included.
    pub cpu: Duration,
    pub rss_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProcessInfo {
    pub pid: u32,
    pub name: String,
    /// As in `ps`: `R` running, `S` asleep, `D` waiting for a device, `T` stopped.
    pub state: char,
}

/// Measures the tree under `shim`, or gives `None` if that is no live shim. It blocks.
pub fn sample(shim: u32) -> Option<Sample> {
    let is_shim =
        |stat: &Stat| process::is_live(stat) && stat.comm.as_bytes() == shim::NAME.to_bytes();
    let shim = process::stat(shim).filter(is_shim)?;
    // Parents are read before their children, so one that is reaped meanwhile never counts twice.
    let tree = Process::of(&shim).descendants();
    let reaped = |stat: &Stat| (stat.cutime + stat.cstime).unsigned_abs();
    let ticks = reaped(&shim)
        + tree
            .iter()
            .map(|stat| stat.utime + stat.stime + reaped(stat))
            .sum::<u64>();
    Some(Sample {
        cpu: process::cpu_time(ticks),
        rss_bytes: tree.iter().map(|stat| stat.rss).sum::<u64>() * procfs::page_size(),
        processes: (tree.into_iter().filter(process::is_live))
            .map(|stat| ProcessInfo {
                pid: stat.pid.cast_unsigned(),
                name: stat.comm,
                state: stat.state,
            })
            .collect(),
    })
}
