//! Removes what agents, gates and members wrote, and what they were asked.

use std::path::PathBuf;
use std::time::SystemTime;
use std::{fs, io};

use ralph_model::status::RunStatus;

use super::{Freed, Sweep, SweepReport};

/// A file of output. The order is by age, the oldest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Log {
    written: SystemTime,
    path: PathBuf,
    bytes: u64,
}

impl Sweep<'_> {
    /// Removes the output of `runs` that the policy has no room for.
    pub fn output(&self, runs: &[RunStatus]) -> SweepReport {
        let mut runs = Vec::from_iter(runs);
        runs.sort_by_key(|run| (run.state.has_ended(), std::cmp::Reverse(run.updated)));
        let mut report = SweepReport::default();
        let mut room = self.policy.total_bytes;
        for run in runs {
            let allowed = match run.state.has_ended() {
                true if self.ended_before(run, self.policy.output_age) => None,
                true => Some(self.policy.run_bytes.min(room)).filter(|bytes| *bytes > 0),
                false => Some(self.policy.run_bytes),
            };
            let logs = self.finished_logs(run);
            let mut held: u64 = logs.iter().map(|log| log.bytes).sum();
            // Older runs get nothing of what is left over from a file that did not fit.
            room = room.saturating_sub(held.min(allowed.unwrap_or(0)));
            let mut freed = Freed {
                run: run.id.clone(),
                files: 0,
                bytes: 0,
            };
            for log in logs {
                if allowed.is_some_and(|allowed| held <= allowed) {
                    break;
                }
                held -= log.bytes;
                let removed = if self.dry_run {
                    Ok(())
                } else {
                    fs::remove_file(&log.path)
                };
                match removed {
                    Ok(()) => {
                        freed.files += 1;
                        freed.bytes += log.bytes;
                    }
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    Err(error) => report
                        .errors
                        .push(format!("cannot remove {}: {error}", log.path.display())),
                }
            }
            report.output.extend((freed.files > 0).then_some(freed));
        }
        report
    }

    /// Returns the run's files of output that no step is writing, oldest first.
    fn finished_logs(&self, run: &RunStatus) -> Vec<Log> {
        let steps = run.active.iter().filter_map(|active| active.log);
        let in_use = Vec::from_iter(steps.flat_map(|step| {
            [
                self.home.step_log(&run.id, step),
                self.home.step_prompt(&run.id, step),
            ]
        }));
        let folders = [
            self.home.logs(&run.id),
            self.home.member_logs(&run.id),
            self.home.hidden_logs(&run.id),
        ];
        let entries = folders
            .into_iter()
            .flat_map(fs::read_dir)
            .flatten()
            .flatten();
        let logs = entries.filter_map(|entry| {
            let file = entry.metadata().ok().filter(fs::Metadata::is_file)?;
            Some(Log {
                written: file.modified().ok()?,
                path: entry.path(),
                bytes: file.len(),
            })
        });
        let mut logs = Vec::from_iter(logs.filter(|log| !in_use.contains(&log.path)));
        logs.sort_unstable();
        logs
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use jiff::Timestamp;
    use ralph_ipc::Home;
    use ralph_model::StepId;
    use serde_json::json;

    use super::super::{DAY, RetentionPolicy};
    use super::*;

    /// Makes a run that was last updated `days` ago, with the logs of steps 1 to 4, of 100 bytes each.
    fn run(home: &Home, id: &str, state: &str, days: u32, active: Option<u64>) -> RunStatus {
        let at = Timestamp::now() - days * DAY;
        fs::create_dir_all(home.logs(&id.into())).unwrap();
        for step in 1..=4 {
            let file = fs::File::create(home.step_log(&id.into(), StepId(step))).unwrap();
            file.set_len(100).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(step))
                .unwrap();
        }
        let active =
            active.map(|log| json!({"title": "", "step": "implement", "since": at, "log": log}));
        let status = json!({
            "id": id, "project": "/p", "branch": "b", "title": "", "state": state, "reason": "",
            "active": Vec::from_iter(active), "stories": {"total": 0, "done": 0, "blocked": 0}, "blocked": [],
            "verified": true, "turns": 0, "usage": ralph_model::turn::Usage::default(),
            "started": at, "updated": at, "worked_ms": 0, "seq": 1,
            "in_worktree": false, "questions": [], "to_approve": [], "gates_to_approve": [],
        });
        serde_json::from_value(status).unwrap()
    }

    fn left_by(policy: RetentionPolicy, runs: &[(&str, &str, u32, Option<u64>)]) -> Vec<Vec<u64>> {
        let dir = tempfile::tempdir().unwrap();
        let home = Home::at(dir.path());
        let runs = Vec::from_iter(
            runs.iter()
                .map(|&(id, state, days, active)| run(&home, id, state, days, active)),
        );
        Sweep {
            home: &home,
            policy,
            now: Timestamp::now(),
            dry_run: false,
        }
        .output(&runs);
        let left = |run: &RunStatus| {
            (1..=4)
                .filter(|step| home.step_log(&run.id, StepId(*step)).exists())
                .collect()
        };
        runs.iter().map(left).collect()
    }

    #[test]
    fn age_counts_only_from_a_runs_end() {
        let runs = [
            ("old", "done", 31, None),
            ("recent", "done", 29, None),
            ("live", "paused", 400, None),
        ];
        assert_eq!(
            left_by(RetentionPolicy::default(), &runs),
            [vec![], vec![1, 2, 3, 4], vec![1, 2, 3, 4]]
        );
    }

    #[test]
    fn a_long_run_loses_its_oldest_output_but_not_what_is_being_written() {
        let policy = RetentionPolicy {
            run_bytes: 150,
            ..RetentionPolicy::default()
        };
        assert_eq!(
            left_by(policy, &[("live", "running", 0, Some(1))]),
            [[1, 4]]
        );
    }

    #[test]
    fn the_total_is_made_up_for_by_the_oldest_ended_runs() {
        let policy = RetentionPolicy {
            total_bytes: 650,
            ..RetentionPolicy::default()
        };
        let runs = [
            ("oldest", "done", 2, None),
            ("newer", "done", 1, None),
            ("live", "paused", 9, None),
        ];
        assert_eq!(
            left_by(policy, &runs),
            [vec![], vec![3, 4], vec![1, 2, 3, 4]]
        );
    }
}
