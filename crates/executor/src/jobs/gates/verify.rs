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
        let refused =
            lane.with_workdir(move |_, workdir| Ok(withheld_files(&workdir.checkout, step)));
        gates.failure = refused.await?;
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
    Ok(undone_edits(checkout, step)
        .or_else(|| withheld_files(checkout, step))
        .or_else(|| submodule_edits(&in_submodules, step)))
}

/// Refuses a claim that an agent made in the belief that its edits to the user's untracked files would stand.
fn undone_edits(checkout: &Checkout, step: StepId) -> Option<CommandFailure> {
    const HINT: &str = "Untracked files that you did not make are their owner's. No commit gets them, and your \
                        changes to them have been undone. Do the job without changing them, and claim again. If it \
                        cannot be done that way, give up and say so: a person can commit the file.";
    let undone = checkout.undone_edits();
    (!undone.is_empty()).then(|| CommandFailure {
        name: "untracked files".to_owned(),
        command: "git status".to_owned(),
        how: format!(
            "showed changes to the owner's untracked {}",
            text::first_few(&undone)
        ),
        hint: Some(HINT.to_owned()),
        log: step,
        symptom: None,
    })
}

/// Refuses a claim whose last snapshot has left out a secret, a private key, a huge file or a cache.
fn withheld_files(checkout: &Checkout, step: StepId) -> Option<CommandFailure> {
    const HINT: &str = "No commit may hold a secret from the environment, a private key, a huge file or a folder of \
                        installed or generated files. Code should read secrets from the environment, and tests should \
                        make their keys and data when they run. For each file named, take the secret out, delete the \
                        file, or, if it is new and no commit needs it, add it to .gitignore. If one has to be \
                        committed, give up and say so: a person can list it under `allow_files` in ralph.yml.";
    let withheld = checkout.withheld();
    (!withheld.is_empty()).then(|| CommandFailure {
        name: "checkpoint".to_owned(),
        command: "git commit".to_owned(),
        how: format!("would include {}", text::first_few(&withheld)),
        hint: Some(HINT.to_owned()),
        log: step,
        symptom: None,
    })
}

fn submodule_edits(files: &[String], step: StepId) -> Option<CommandFailure> {
    const HINT: &str = "A commit of this project cannot hold what is uncommitted inside a submodule. Undo those \
                        changes, or, if the work calls for them, commit them inside the submodule.";
    (!files.is_empty()).then(|| CommandFailure {
        name: "submodules".to_owned(),
        command: "git submodule foreach --recursive git status".to_owned(),
        how: format!("shows uncommitted changes to {}", text::first_few(files)),
        hint: Some(HINT.to_owned()),
        log: step,
        symptom: None,
    })
}
