//! Separates the agent's changes from those that other programs make in its folder, such as a server to its
//! log.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

/// Who could have changed a tree's files, at one moment.
#[derive(Clone, Debug, Default)]
pub struct Writers {
    /// The files that the agent's processes have open for writing.
    pub agent: BTreeSet<PathBuf>,
    /// The files that any other process has open for writing.
    pub others: BTreeSet<PathBuf>,
    /// How many bytes the agent's processes have written anywhere, if that is known.
    pub agent_bytes: Option<u64>,
}

impl Writers {
    /// Finds who writes in `folder`. `agent` lists the agent's processes. Blocks.
    pub fn of(folder: &Path, agent: &[u32]) -> Self {
        let mut writers = Self {
            agent_bytes: ralph_process::bytes_written(agent.iter().copied()),
            ..Self::default()
        };
        for (file, pid) in ralph_process::writers(folder) {
            if agent.contains(&pid) {
                writers.agent.insert(file)
            } else {
                writers.others.insert(file)
            };
        }
        writers
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FileVersion {
    pub changed: Timestamp,
    pub bytes: u64,
}

/// The files of a tree that may be another program's, as last seen.
#[derive(Default)]
pub struct OtherLogs {
    files: BTreeMap<PathBuf, FileVersion>,
    agent_bytes: Option<u64>,
    /// The least growth that the agent's writing did not explain. It may have written just after it was measured.
    unexplained: Option<(u64, Timestamp)>,
}

impl OtherLogs {
    /// Returns whether `file` may be another program's: it is named as a log, or is untracked and another
    /// process has had it open.
    pub fn covers(&self, file: &Path, is_tracked: bool, writers: &Writers) -> bool {
        is_named_as_a_log(file)
            || (!is_tracked && (writers.others.contains(file) || self.files.contains_key(file)))
    }

    /// Takes the files as they are now, and returns the time of the latest change that may be the agent's.
    pub fn update(
        &mut self,
        files: BTreeMap<PathBuf, FileVersion>,
        writers: &Writers,
    ) -> Option<Timestamp> {
        let totals = writers.agent_bytes.zip(self.agent_bytes);
        let written = totals.and_then(|(now, then)| now.checked_sub(then));
        let could_be_written = |growth: u64| written.is_none_or(|bytes| bytes >= growth.max(1));
        let mut latest = self
            .unexplained
            .filter(|(growth, _)| could_be_written(*growth))
            .map(|(_, changed)| changed);
        let mut unexplained = Vec::new();
        for (file, now) in &files {
            if self.files.get(file) == Some(now) {
                continue;
            }
            let before = self.files.get(file).map_or(0, |before| before.bytes);
            let growth = now.bytes.checked_sub(before).unwrap_or(now.bytes);
            match (writers.agent.contains(file), writers.others.contains(file)) {
                (false, true) => {}
                // A log that is opened anew for each line is never seen open.
                (false, false) if !could_be_written(growth) => {
                    unexplained.push((growth, now.changed))
                }
                _ => latest = latest.max(Some(now.changed)),
            }
        }
        *self = Self {
            files,
            agent_bytes: writers.agent_bytes,
            unexplained: unexplained.into_iter().min(),
        };
        latest
    }
}

/// Matches names such as `server.log`, `server.log.1`, `server.log.2025-01-31` and `nohup.out`.
fn is_named_as_a_log(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || ".-_".contains(c));
    let endings = [".log", "_log", ".out", ".err"];
    endings.iter().any(|end| name.ends_with(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a log that has grown by 100 bytes counts as the agent's work.
    fn counts(agent_holds: bool, other_holds: bool, agent_wrote: Option<u64>) -> bool {
        let file = PathBuf::from("/p/server.log");
        let held = |is_held: bool| BTreeSet::from_iter(is_held.then(|| file.clone()));
        let mut logs = OtherLogs::default();
        let [_, second] = [0, 1].map(|n| {
            let version = FileVersion {
                changed: Timestamp::UNIX_EPOCH,
                bytes: 100 * n,
            };
            let agent_bytes = agent_wrote.map(|bytes| 7 + bytes * n);
            let writers = Writers {
                agent: held(agent_holds),
                others: held(other_holds),
                agent_bytes,
            };
            logs.update([(file.clone(), version)].into(), &writers)
        });
        second.is_some()
    }

    #[test]
    fn a_log_is_work_unless_the_agent_cannot_have_written_it() {
        assert!(counts(true, false, Some(0)) && counts(true, true, Some(0)));
        assert!(counts(false, false, Some(100)) && counts(false, false, None));
        assert!(!counts(false, true, Some(5000)) && !counts(false, true, None));
        assert!(!counts(false, false, Some(99)));
    }

    #[test]
    fn source_files_are_not_taken_for_logs() {
        let is_log = |name| is_named_as_a_log(Path::new(name));
        assert!(
            [
                "a.log",
                "a.log.1",
                "a.log.2025-01-31",
                "access_log",
                "nohup.out"
            ]
            .into_iter()
            .all(is_log)
        );
        assert!(
            ![
                "log.rs",
                "a.log.ts",
                "logs/parser.py",
                "changelog",
                "layout"
            ]
            .into_iter()
            .any(is_log)
        );
    }
}
