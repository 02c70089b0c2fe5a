//! The results of a run's tests, kept by tree outside the journal. All of this blocks.
//!
//! They are not synced. What a power cut has torn is measured again.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};
use ralph_files::atomic::AtomicFile;
use ralph_files::json;
use ralph_model::settings::Gate;
use ralph_model::test_results::{GateResults, TestReport, TestStatus};
use ralph_model::{Oid, text};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::jobs::context::RunFacts;
use crate::lock;

/// How many trees' results are kept, and how many more for each slot, whose work may wait in the merge train.
const KEPT: usize = 56;
const KEPT_PER_SLOT: usize = 8;
const KNOWN: &str = "known";

/// What came of the gates on one tree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TreeResults(BTreeMap<String, GateResults>);

/// Results are comparable only while the gate stays the same.
fn key(gate: &Gate) -> String {
    let definition = serde_json::json!([gate.command, gate.report]).to_string();
    format!("{:016x}", text::digest(definition.as_bytes()))
}

impl TreeResults {
    pub const NONE: Self = Self(BTreeMap::new());

    pub fn of(&self, gate: &Gate) -> Option<&GateResults> {
        self.0.get(&key(gate))
    }

    pub fn insert(&mut self, gate: &Gate, results: GateResults) {
        self.0.insert(key(gate), results);
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn has_tests(&self) -> bool {
        self.0.values().any(|it| !it.report.is_empty())
    }

    /// Returns the tests of `gates` as one report, without those of hidden gates.
    pub fn report<'a>(&self, gates: impl IntoIterator<Item = &'a Gate>) -> TestReport {
        let mut all = TestReport::default();
        let shown = gates.into_iter().filter(|gate| !gate.hidden);
        shown
            .filter_map(|gate| self.of(gate))
            .for_each(|it| all.merge(&it.report));
        all
    }

    /// Returns the reports of this tree and of `later`, over the gates that have run on both.
    pub fn paired_with(&self, later: &Self, gates: &[Gate]) -> (TestReport, TestReport) {
        let both = || {
            gates
                .iter()
                .filter(|gate| self.of(gate).is_some() && later.of(gate).is_some())
        };
        (self.report(both()), later.report(both()))
    }

    fn with_status(&self, wanted: fn(TestStatus) -> bool) -> impl Iterator<Item = String> {
        let tests = self.0.values().flat_map(|it| &it.report.tests);
        tests
            .filter(move |(_, status)| wanted(**status))
            .map(|(name, _)| name.clone())
    }

    /// Marks the tests as flaky that pass here, and have failed in an `earlier` run on the same tree.
    pub fn note_flaky(&mut self, earlier: &Self) {
        for (key, results) in &mut self.0 {
            for name in earlier
                .0
                .get(key)
                .into_iter()
                .flat_map(|it| it.report.red())
            {
                if let Some(status @ TestStatus::Passed) = results.report.tests.get_mut(name) {
                    *status = TestStatus::Flaky;
                }
            }
        }
    }
}

/// What a run has learnt of its tests.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct KnownTests {
    pub red_at_start: BTreeSet<String>,
    pub flaky: BTreeSet<String>,
    /// The gates that fail only if their runners are asked for results.
    #[serde(default)]
    unasked: BTreeSet<String>,
    /// The tree of the latest checkpoint that has results.
    pub latest: Option<Oid>,
}

impl KnownTests {
    pub fn fails_if_asked(&self, gate: &Gate) -> bool {
        self.unasked.contains(&key(gate))
    }
}

pub struct ResultsStore {
    folder: PathBuf,
    kept: usize,
}

impl ResultsStore {
    pub fn of(run: &RunFacts) -> Self {
        let folder = run.home.test_results(&run.id);
        let kept = KEPT + KEPT_PER_SLOT * run.settings.parallel;
        Self { folder, kept }
    }

    pub fn load(&self, tree: &Oid) -> Result<Option<TreeResults>> {
        read(&self.file(tree.as_str()))
    }

    pub fn known(&self) -> Result<KnownTests> {
        Ok(read(&self.file(KNOWN))?.unwrap_or_default())
    }

    pub fn save(&self, tree: &Oid, results: &TreeResults) -> Result<()> {
        write(&self.file(tree.as_str()), results)?;
        let flaky = Vec::from_iter(results.with_status(|it| it == TestStatus::Flaky));
        if !flaky.is_empty() {
            self.update(|known| known.flaky.extend(flaky))?;
        }
        Ok(())
    }

    /// Saves the results that later work is compared with. Those `at_start` say which tests were red before the run.
    pub fn save_checkpoint(&self, tree: &Oid, results: &TreeResults, at_start: bool) -> Result<()> {
        self.save(tree, results)?;
        self.update(|known| {
            known.latest = Some(tree.clone());
            if at_start {
                known.red_at_start = results.with_status(TestStatus::is_red).collect();
            }
        })?;
        self.prune()
    }

    /// Remembers that `gate` fails only if its runners are asked for results.
    pub fn stop_asking(&self, gate: &Gate) -> Result<()> {
        self.update(|known| known.unasked.extend([key(gate)]))
    }

    fn update(&self, change: impl FnOnce(&mut KnownTests)) -> Result<()> {
        static WRITING: Mutex<()> = Mutex::new(());
        let _writing = lock(&WRITING);
        let mut known = self.known()?;
        change(&mut known);
        write(&self.file(KNOWN), &known)
    }

    fn prune(&self) -> Result<()> {
        let files = Vec::from_iter(fs::read_dir(&self.folder)?.flatten());
        if files.len() > 2 * self.kept {
            let dated = files
                .iter()
                .filter_map(|it| Some((it.metadata().ok()?.modified().ok()?, it.path())));
            for (_, file) in BTreeSet::from_iter(dated).iter().rev().skip(self.kept) {
                crate::jobs::ignore_missing(fs::remove_file, file)?;
            }
        }
        Ok(())
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.json"))
    }
}

fn read<T: DeserializeOwned>(file: &Path) -> Result<Option<T>> {
    match json::load(file) {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::NotFound | ErrorKind::InvalidData | ErrorKind::UnexpectedEof
            ) =>
        {
            Ok(None)
        }
        other => other
            .map(Some)
            .with_context(|| format!("cannot read {}", file.display())),
    }
}

fn write(file: &Path, value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_vec(value)?;
    let made = file.parent().map_or(Ok(()), fs::create_dir_all);
    let written = made.and_then(|()| {
        AtomicFile::at(file)
            .with_mode(0o600)
            .without_sync()
            .write(json)
    });
    written.with_context(|| format!("cannot write {}", file.display()))
}
