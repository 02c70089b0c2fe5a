//! The fold of a run's records into what its tests did.

use std::collections::{BTreeMap, BTreeSet};

use ralph_model::test_results::{TestNames, TestSummary};
use ralph_model::{Event, LaneId, Record};

/// The most flaky tests that are remembered.
const MAX_FLAKY: usize = 200;

#[derive(Default)]
pub struct TestHistory {
    /// The tests that are red on the branch.
    pub still_red: TestNames,
    pub flaky: BTreeSet<String>,
    /// Those of each lane's latest claim.
    claims: BTreeMap<LaneId, Option<Box<TestSummary>>>,
}

impl TestHistory {
    pub fn apply(&mut self, record: &Record) {
        let red =
            |tests: Option<&TestSummary>| tests.map(|it| it.still_red.clone()).unwrap_or_default();
        let tests = match &record.event {
            Event::BaselineRan { gates, .. } => {
                self.still_red = red(gates.tests.as_deref());
                &gates.tests
            }
            Event::GatesRan { lane, gates, .. } => {
                self.claims.insert(*lane, gates.tests.clone());
                &gates.tests
            }
            Event::WorkAccepted { lane, .. } if let Some(tests) = self.claims.get(lane) => {
                return self.still_red = red(tests.as_deref());
            }
            _ => return,
        };
        let room = MAX_FLAKY.saturating_sub(self.flaky.len());
        self.flaky.extend(
            tests
                .iter()
                .flat_map(|it| &it.flaky.first)
                .take(room)
                .cloned(),
        );
    }

    /// Returns what the tests did on the claim that `lane` has just had accepted.
    pub fn take_claim(&mut self, lane: LaneId) -> Option<Box<TestSummary>> {
        self.claims.remove(&lane).flatten()
    }
}
