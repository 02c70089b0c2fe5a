//! The committee's store. Every call blocks.
//!
//! Log entries are written before runs, and runs before the cursor, and a crash keeps a prefix of all
//! writes. So everything before the cursor is stored, and reading later records again does no harm.

mod restore;

use std::collections::BTreeMap;

use jiff::Timestamp;
use ralph_ipc::{DaemonKind, Home};
use ralph_model::status::PatrolEntry;
use ralph_model::vote::{VoteEntry, VoteFilter, VoteOutcome};
use ralph_model::{Record, RunId};
use ralph_store::{Error, Store, Table};

pub use self::restore::Restore;
use crate::decide::PendingWrites;
use crate::decide::supervised_run::SupervisedRun;
use crate::decide::vote_log::{self, LogEntry};

const CURSOR: &str = "cursor";
const LOST_VOTE: &str = "the committee was restarted as the vote opened";
const UNCONFIRMED: &str = "the committee was restarted before it had the result of this";

#[derive(Clone)]
pub struct CommitteeStore {
    store: Store,
    marks: Table<u64>,
    /// The runs that are loaded at start. A run here is newer than its copy in `closed`.
    live: Table<SupervisedRun>,
    closed: Table<SupervisedRun>,
    votes: Table<VoteEntry>,
    patrols: Table<PatrolEntry>,
}

impl CommitteeStore {
    pub fn open(home: &Home) -> Result<Self, Error> {
        Store::open(&home.store(DaemonKind::Committee)).map(Self::new)
    }

    fn new(store: Store) -> Self {
        Self {
            marks: store.table("marks"),
            live: store.table("live"),
            closed: store.table("closed"),
            votes: store.table("votes"),
            patrols: store.table("patrols"),
            store,
        }
    }

    /// Leaves a digest, so that the next [`Archive::check`] need not open the store.
    pub fn close(&self) {
        self.store.leave_digest(&()).ok();
    }

    fn cursor(&self) -> Result<u64, Error> {
        Ok(self.marks.get(CURSOR)?.unwrap_or(0))
    }

    /// Returns the cursor and the live runs. An open vote that a crash parted from its run is withdrawn.
    /// An action that was never confirmed gets a note, until the journal shows its result.
    pub fn recover(&self, now: Timestamp) -> Result<(u64, Vec<SupervisedRun>), Error> {
        let runs = self.live.values("")?;
        for mut entry in self.votes.values("")? {
            match entry.outcome {
                _ if runs.iter().any(|run| run.active_vote(&entry.id).is_some()) => continue,
                VoteOutcome::Open => vote_log::withdraw(&mut entry, LOST_VOTE, now),
                VoteOutcome::Passed | VoteOutcome::Override
                    if !entry.applied && entry.note.is_none() =>
                {
                    entry.note = Some(UNCONFIRMED.to_owned());
                }
                _ => continue,
            }
            self.votes.put(entry.id.as_str(), &entry)?;
        }
        Ok((self.cursor()?, runs))
    }

    pub fn closed_run(&self, run: &RunId) -> Result<Option<SupervisedRun>, Error> {
        self.closed.get(run.as_str())
    }

    /// Returns once `changes` are on disk. After a failure they may be written again.
    pub fn write(&self, changes: &PendingWrites) -> Result<(), Error> {
        for log_entry in &changes.log_entries {
            self.write_entry(log_entry)?;
        }
        for supervised in &changes.runs {
            let run = supervised.view.run.as_str();
            if supervised.is_closed() {
                self.closed.put(run, supervised)?;
                self.live.remove(run)?;
            } else {
                self.live.put(run, supervised)?;
            }
        }
        self.marks.put(CURSOR, &changes.cursor)?;
        self.store.sync()
    }

    fn write_entry(&self, log_entry: &LogEntry) -> Result<(), Error> {
        match log_entry {
            LogEntry::Vote(entry) => self.votes.put(entry.id.as_str(), entry),
            LogEntry::Order(record) => {
                let Some(id) = vote_log::entry_id(record) else {
                    return Ok(());
                };
                let folded = vote_log::fold(self.votes.get(id.as_str())?, record);
                folded.map_or(Ok(()), |entry| self.votes.put(id.as_str(), &entry))
            }
            LogEntry::Patrol(entry) => {
                let micros = entry.at.as_microsecond();
                let key = format!("{}/{micros:020}/{}", entry.run, entry.member);
                self.patrols.put(&key, entry)
            }
        }
    }

    /// Returns the vote log, oldest first, as it will be once `unread` has been folded in.
    pub fn votes(&self, filter: &VoteFilter, unread: &[Record]) -> Result<Vec<VoteEntry>, Error> {
        let stored = self.votes.values("")?.into_iter();
        let mut entries = BTreeMap::from_iter(stored.map(|entry| (entry.id.clone(), entry)));
        for record in unread {
            if let Some(id) = vote_log::entry_id(record) {
                let folded = vote_log::fold(entries.remove(id), record);
                entries.extend(folded.map(|entry| (id.clone(), entry)));
            }
        }
        let mut votes = Vec::from_iter(entries.into_values());
        votes.retain(|entry| filter.admits(entry));
        votes.sort_by_key(|entry| entry.at);
        Ok(votes)
    }

    /// Returns the run's patrols, oldest first.
    pub fn patrols(&self, run: &RunId) -> Result<Vec<PatrolEntry>, Error> {
        self.patrols.values(&format!("{run}/"))
    }
}

/// The store, for reading while the committee is down. The committee cannot start until this is dropped.
pub struct Archive {
    store: CommitteeStore,
    cursor: u64,
}

impl Archive {
    /// Returns `None` if no committee has ever run in `home`.
    pub fn open(home: &Home) -> anyhow::Result<Option<Self>> {
        let Some(store) = Store::open_existing(&home.store(DaemonKind::Committee))? else {
            return Ok(None);
        };
        let store = CommitteeStore::new(store);
        let cursor = store.cursor()?;
        Ok(Some(Self { store, cursor }))
    }

    /// Fails if the store would be refused. With a valid digest, it opens nothing.
    pub fn check(home: &Home) -> anyhow::Result<()> {
        ralph_store::read_digest(&home.store(DaemonKind::Committee))
            .map_or_else(|| Self::open(home).map(drop), Ok)
    }

    /// Returns the last of the executor's records that the vote log reflects.
    pub fn cursor(&self) -> u64 {
        self.cursor
    }

    /// Returns the vote log, oldest first, with the `unread` records after the cursor folded in.
    pub fn votes(&self, filter: &VoteFilter, unread: &[Record]) -> anyhow::Result<Vec<VoteEntry>> {
        Ok(self.store.votes(filter, unread)?)
    }

    /// Returns the run's patrols, oldest first.
    pub fn patrols(&self, run: &RunId) -> anyhow::Result<Vec<PatrolEntry>> {
        Ok(self.store.patrols(run)?)
    }
}

impl Drop for Archive {
    fn drop(&mut self) {
        self.store.close();
    }
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};

    use assert_json_diff::assert_json_include;
    use flate2::read::GzDecoder;
    use ralph_model::Event;
    use ralph_model::power::{Authority, Effect, Order, Power};
    use ralph_model::vote::Proposal;
    use serde::Serialize;
    use serde::de::DeserializeOwned;
    use serde_json::Value;

    use super::*;
    use crate::decide::ballot_count::ActiveVote;

    fn record(seq: u64, event: Event) -> Record {
        Record {
            seq,
            at: Timestamp::UNIX_EPOCH,
            run: "r-1".into(),
            worked_ms: 0,
            event,
        }
    }

    fn proposal() -> Proposal {
        Proposal {
            id: "v-1".into(),
            run: "r-1".into(),
            attempt: None,
            power: Power::Stop,
            reason: String::new(),
            subject: None,
        }
    }

    fn written(log_entries: Vec<LogEntry>) -> (tempfile::TempDir, CommitteeStore) {
        let dir = tempfile::tempdir().unwrap();
        let store = CommitteeStore::open(&Home::at(dir.path())).unwrap();
        store
            .write(&PendingWrites {
                log_entries,
                runs: Vec::new(),
                cursor: 1,
            })
            .unwrap();
        (dir, store)
    }

    #[test]
    fn the_archive_completes_an_override_from_unread_records_without_writing() {
        let id = "v-1".into();
        let by = Authority::Operator { user: "ann".into() };
        let reason = "lunch".to_owned();
        let ordered = record(
            1,
            Event::OrderAccepted(Order {
                id,
                power: Power::Stop,
                attempt: None,
                by,
                reason,
                subject: None,
                response: None,
            }),
        );
        let effect = Effect {
            done: "stopped".into(),
            undo: None,
        };
        let obeyed = record(
            2,
            Event::OrderObeyed {
                order: "v-1".into(),
                effect,
            },
        );
        let (dir, store) = written(vec![LogEntry::Order(Box::new(ordered.clone()))]);
        drop(store);

        let archive = Archive::open(&Home::at(dir.path())).unwrap().unwrap();
        let read = |unread: &[Record]| {
            let votes = archive.votes(&VoteFilter::default(), unread).unwrap();
            Vec::from_iter(
                votes
                    .into_iter()
                    .map(|entry| (entry.outcome, entry.proposer, entry.applied)),
            )
        };
        assert_eq!(
            read(&[obeyed, ordered]),
            [(VoteOutcome::Override, "ann".to_owned(), true)]
        );
        assert_eq!(archive.cursor(), 1);
        assert_eq!(
            read(&[]),
            vec![(VoteOutcome::Override, "ann".to_owned(), false)]
        );
    }

    #[test]
    fn every_value_that_the_first_release_stored_opens_whole() {
        fn assert_whole<V: Serialize + DeserializeOwned>(store: &Store, name: &'static str) {
            let stored = store.table::<Value>(name).values("").unwrap();
            assert!(!stored.is_empty(), "{name}");
            assert_json_include!(actual: store.table::<V>(name).values("").unwrap(), expected: stored);
        }
        let dir = tempfile::tempdir().unwrap();
        let fixture = File::open("../../tests/fixtures/format-1-live/state.tar.gz").unwrap();
        tar::Archive::new(GzDecoder::new(fixture))
            .unpack(&dir)
            .unwrap();
        let store = CommitteeStore::open(&Home::at(dir.path().join("state"))).unwrap();

        assert_whole::<SupervisedRun>(&store.store, "live");
        assert_whole::<SupervisedRun>(&store.store, "closed");
        assert_whole::<VoteEntry>(&store.store, "votes");
        assert_whole::<PatrolEntry>(&store.store, "patrols");
        let (cursor, runs) = store.recover(Timestamp::UNIX_EPOCH).unwrap();
        assert_eq!((cursor, runs.len()), (782, 8));
    }

    /// The migration keeps a restart that has been decided, so this shape must still be read.
    #[test]
    fn the_first_releases_open_votes_decode_whole() {
        let votes =
            fs::read_to_string("../../tests/fixtures/format-1-live/open-votes.jsonl").unwrap();
        assert_eq!(votes.lines().count(), 3);
        for json in votes.lines() {
            let vote: ActiveVote = serde_json::from_str(json).unwrap();
            assert_json_include!(actual: vote, expected: json.parse::<Value>().unwrap());
        }
    }

    #[test]
    fn a_vote_that_lost_its_run_does_not_stay_open() {
        let entry = vote_log::entry(&proposal(), Timestamp::UNIX_EPOCH, "ann", "operator");
        let (_dir, store) = written(vec![LogEntry::Vote(Box::new(entry))]);
        store.recover(Timestamp::UNIX_EPOCH).unwrap();
        assert_eq!(
            store.votes(&VoteFilter::default(), &[]).unwrap()[0].outcome,
            VoteOutcome::Withdrawn
        );
    }

    #[test]
    fn a_power_that_was_never_confirmed_says_so_until_it_is() {
        let entry = vote_log::overridden(&proposal(), Timestamp::UNIX_EPOCH, "ann");
        let (_dir, store) = written(vec![LogEntry::Vote(Box::new(entry))]);
        store.recover(Timestamp::UNIX_EPOCH).unwrap();
        let note = |unread: &[Record]| {
            store
                .votes(&VoteFilter::default(), unread)
                .unwrap()
                .remove(0)
                .note
        };
        assert!(note(&[]).unwrap().contains("restarted before it had"));
        let effect = Effect {
            done: "stopped".into(),
            undo: None,
        };
        assert_eq!(
            note(&[record(
                2,
                Event::OrderObeyed {
                    order: "v-1".into(),
                    effect
                }
            )]),
            None
        );
    }
}
