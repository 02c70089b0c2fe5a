//! The table of results, and the description of the machine.

use std::time::Duration;
use std::{fmt, fs, thread};

use procfs::{CpuInfo, Current, LoadAverage, Meminfo};

use crate::support::Project;

pub const HEADER: &str = "| Name | Measure | Result | Target | Met |\n|---|---|---|---|---|";

pub struct Row {
    pub measure: String,
    pub result: String,
    pub target: &'static str,
    pub is_met: bool,
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            measure,
            result,
            target,
            is_met,
        } = self;
        write!(
            f,
            "{measure} | {result} | {target} | {}",
            if *is_met { "yes" } else { "**no**" }
        )
    }
}

pub fn machine() -> String {
    let p = Project::new();
    let cpu = CpuInfo::current().expect("/proc/cpuinfo");
    let mounts = procfs::mounts().expect("/proc/mounts").into_iter();
    let disk = mounts
        .filter(|mount| p.root().starts_with(&mount.fs_file))
        .max_by_key(|it| it.fs_file.len());
    format!(
        "{} cores of {}, {} GiB, {}, Linux {}, {}. Load average at the start: {:.1}.",
        thread::available_parallelism().expect("a number of cores"),
        cpu.model_name(0).unwrap_or("an unnamed processor"),
        Meminfo::current()
            .expect("/proc/meminfo")
            .mem_total
            .div_ceil(1 << 30),
        disk.expect("a file system").fs_vfstype,
        fs::read_to_string("/proc/sys/kernel/osrelease")
            .expect("a kernel")
            .split(['-', '\n'])
            .next()
            .unwrap_or(""),
        p.git(&["--version"]).replace(" version", ""),
        LoadAverage::current().expect("/proc/loadavg").one,
    )
}

pub fn millis(time: Duration) -> String {
    let millis = time.as_secs_f64() * 1e3;
    format!("{millis:.*} ms", usize::from(millis < 100.0))
}

pub fn mebibytes(bytes: u64) -> String {
    format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
}

/// Formats a count with commas, as in `50,000`.
pub fn number(count: usize) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", number(count / 1000), count % 1000),
    }
}
