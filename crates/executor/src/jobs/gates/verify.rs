//! Checks an agent's claim: by the gates, and by what no checkpoint may hold.

use std::time::Duration;

use anyhow::Result;
use ralph_git::Checkout;
use ralph_model::turn::Step;
use ralph_model::verify::{CommandFailure, GateRun};
use ralph_model::{Event, StepId, text};

use super::{GateRunner, fresh_clone, new_gates, test_audit, tree_since};
use crate::decide::Assignment;
use crate::jobs::context::{LaneHandle, Runner};

/// Returns the result of the gates on `work`.
pub async fn verify(
    lane: &LaneHandle,
    runner: &Runner,
    mut work: Assignment,
) -> Result<Vec<Event>> {
    let step = runner.step.id;
    let refused =
        lane.with_workdir(move |_, workdir| refusal_before_gates(&mut workdir.checkout, step));
    if let failure @ Some(_) = refused.await? {
        let gates = GateRun {
            passed: Vec::new(),
            failure,
            elapsed: Duration::ZERO,
        };
        return Ok(vec![Event::GatesRan {
            lane: lane.id,
            gates,
            tree: work.tree,
            touches_tests: false,
        }]);
    }
    let gate_runner = GateRunner::new(runner, Step::Gates, Some(&work));
    let leftovers = fresh_clone::watch(lane, gate_runner.gates).await?;
    let mut gates = gate_runner.run().await?;
    if gates.failure.is_none() {
        new_gates::try_out(lane, runner, &work).await?;
    }
    let (mut tree, changes) = tree_since(lane, work.tree.clone()).await?;
    // A gate that formats or generates files leaves another tree than the gates before it saw.
    if !changes.is_empty() && gates.failure.is_none() {
        gates = gate_runner.run().await?;
        (tree, _) = tree_since(lane, tree).await?;
    }
    if gates.failure.is_none() {
        let withheld = lane.with_workdir(|_, workdir| Ok(workdir.checkout.withheld()));
        gates.failure = WITHHELD_FILES.failure_for(&withheld.await?, step);
    }
    if gates.failure.is_none() {
        gates.failure = fresh_clone::check(lane, gate_runner, leftovers).await?;
    }
    work.tree = tree.clone();
    let touches_tests =
        gates.failure.is_none() && !test_audit::gather_evidence(lane, work).await?.is_empty();
    Ok(vec![Event::GatesRan {
        lane: lane.id,
        gates,
        tree,
        touches_tests,
    }])
}

/// Refuses a claim on which the gates would pass only thanks to files that no checkpoint can hold.
fn refusal_before_gates(checkout: &mut Checkout, step: StepId) -> Result<Option<CommandFailure>> {
    // The user may have allowed the files since the turn.
    if !checkout.withheld().is_empty() {
        checkout.snapshot()?;
    }
    let in_submodules = checkout.edits_in_submodules()?;
    Ok(UNDONE_EDITS
        .failure_for(&checkout.undone_edits(), step)
        .or_else(|| WITHHELD_FILES.failure_for(&checkout.withheld(), step))
        .or_else(|| SUBMODULE_EDITS.failure_for(&in_submodules, step)))
}

/// A reason to refuse a claim because of certain files. The agent is shown it as a command that has failed.
struct Objection {
    name: &'static str,
    command: &'static str,
    /// The words before the names of the files.
    how: &'static str,
    hint: &'static str,
}

impl Objection {
    /// Returns the failure that names `files`, if there are any.
    fn failure_for(&self, files: &[String], log: StepId) -> Option<CommandFailure> {
        (!files.is_empty()).then(|| CommandFailure {
            name: self.name.to_owned(),
            command: self.command.to_owned(),
            how: format!("{} {}", self.how, text::first_few(files)),
            hint: Some(self.hint.to_owned()),
            log,
            symptom: None,
        })
    }
}

/// The agent made its claim in the belief that its edits to the user's untracked files would stand.
const UNDONE_EDITS: Objection = Objection {
    name: "untracked files",
    command: "git status",
    how: "showed changes to the owner's untracked",
    hint: "Untracked files that you did not make are their owner's. No commit gets them, and your \
           changes to them have been undone. Do the job without changing them, and claim again. If it \
           cannot be done that way, give up and say so: a person can commit the file.",
};

/// The last snapshot has left out a secret, a private key, a huge file or a cache.
const WITHHELD_FILES: Objection = Objection {
    name: "checkpoint",
    command: "git commit",
    how: "would include",
    hint: "No commit may hold a secret from the environment, a private key, a huge file or a folder of \
           installed or generated files. Code should read secrets from the environment, and tests should \
           make their keys and data when they run. For each file named, take the secret out, delete the \
           file, or, if it is new and no commit needs it, add it to .gitignore. If one has to be \
           committed, give up and say so: a person can list it under `allow_files` in ralph.yml.",
};

const SUBMODULE_EDITS: Objection = Objection {
    name: "submodules",
    command: "git submodule foreach --recursive git status",
    how: "shows uncommitted changes to",
    hint: "A commit of this project cannot hold what is uncommitted inside a submodule. Undo those \
           changes, or, if the work calls for them, commit them inside the submodule.",
};
