//! Saved states of runs, from which the fold goes on. The journal can always make them again.

use ralph_model::RunId;
use ralph_store::{Error, Store, Table};
use serde::{Deserialize, Serialize};

use crate::run::Run;

/// Raise this when `Run` or its fold changes: an older snapshot may still parse, and mean something else.
const VERSION: u32 = 6;

#[derive(Serialize, Deserialize)]
struct Snapshot {
    version: u32,
    run: Run,
}

pub struct Snapshots(Table<Snapshot>);

impl Snapshots {
    pub fn of(store: &Store) -> Self {
        Self(store.table("snapshots"))
    }

    /// Returns the run's snapshot, unless it is of another version or cannot be read.
    pub fn get(&self, id: &RunId) -> Option<Run> {
        match self.0.get(id.as_str()) {
            Ok(Some(Snapshot {
                version: VERSION,
                run,
            })) => return Some(run),
            Ok(_) | Err(Error::Undecodable { .. }) => {}
            Err(error) => tracing::warn!("folding run {id} from its first record: {error}"),
        }
        None
    }

    /// Whether the run has a snapshot, of whatever version.
    pub fn has(&self, id: &RunId) -> Result<bool, Error> {
        let keys = self.0.keys(id.as_str())?;
        Ok(keys.iter().any(|key| key == id.as_str()))
    }

    pub fn put(&self, run: &Run) -> Result<(), Error> {
        let snapshot = Snapshot {
            version: VERSION,
            run: run.clone(),
        };
        self.0.put(run.id.as_str(), &snapshot)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::fs;

    use ralph_model::{Event, Record, text};
    use serde_json::{Value, json};

    use super::*;

    /// Returns the state of its run after each record of the released fixture.
    fn states() -> Vec<Run> {
        let export = fs::read_to_string("../../tests/fixtures/format-1-live/export.jsonl").unwrap();
        let lines = export
            .lines()
            .map(|line| line.parse::<Value>().unwrap()["record"].take());
        let mut runs = BTreeMap::new();
        let fold = |line| {
            let record: Record = serde_json::from_value(line).unwrap();
            match &record.event {
                Event::RunCreated(launch) => {
                    _ = runs.insert(record.run.clone(), Run::new(&record, launch))
                }
                _ => runs.get_mut(&record.run).unwrap().apply(&record),
            }
            runs[&record.run].clone()
        };
        lines.filter(Value::is_object).map(fold).collect()
    }

    #[test]
    fn the_shape_and_the_fold_change_only_with_the_version() {
        let states = states();
        let json = serde_json::to_vec(&states).unwrap();
        assert!(
            serde_json::from_slice::<Vec<Run>>(&json).unwrap() == states,
            "a snapshot loses something"
        );
        assert_eq!(
            format!("{VERSION}:{:016x}", text::digest(&json)),
            "6:7955a58f99e28277",
            "snapshots have changed: raise VERSION, and then expect the new value here"
        );
    }

    #[test]
    fn a_snapshot_of_another_version_or_of_none_is_not_used() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::open(dir.path()).unwrap();
        let snapshots = Snapshots::of(&store);
        let run = states().remove(0);
        assert!(!snapshots.has(&run.id).unwrap());
        snapshots.put(&run).unwrap();
        assert_eq!(snapshots.get(&run.id).as_ref(), Some(&run));

        for other in [json!({"version": VERSION + 1, "run": run}), json!(run)] {
            store
                .table("snapshots")
                .put(run.id.as_str(), &other)
                .unwrap();
            assert_eq!(snapshots.get(&run.id), None);
            assert!(snapshots.has(&run.id).unwrap());
        }
    }
}
