//! Runs the gates before any work: in the checkout, and in the first fresh worktree.

use anyhow::{Result, bail};
use ralph_config::detect::Detected;
use ralph_integrity::{GateVerdict, TestChanges, judge_gate};
use ralph_model::failure::{Failure, FailureOwner};
use ralph_model::test_results::TestSummary;
use ralph_model::turn::Step;
use ralph_model::verify::{CommandFailure, GateRun};
use ralph_model::{Event, Oid, Settings, text};

use super::results::ResultsStore;
use super::runner::Measurement;
use super::{GateRunner, fresh_clone, hidden, new_gates, snapshot_after_gates, tree_since};
use crate::decide::Trial;
use crate::failure::{SetupError, unless_cancelled};
use crate::jobs::command::last_line;
use crate::jobs::context::{LaneHandle, PassesOn, Runner, notice, notices};

/// Measures the baseline. If the events do not include its result, it is still due, and is measured again.
pub async fn measure(
    lane: &LaneHandle,
    runner: &Runner,
    before_any_turn: bool,
) -> Result<Vec<Event>> {
    let settings = &lane.run.settings;
    let before = lane
        .with_workdir(|_, workdir| Ok(workdir.checkout.snapshot()?))
        .await?;
    // Stories that are built in worktrees never see the checkout's leftovers.
    let leftovers = if settings.parallel > 1 {
        Default::default()
    } else {
        fresh_clone::watch(lane, &settings.gates).await?
    };
    let gate_runner = GateRunner::new(runner, Step::Baseline, None);
    let mut measured = gate_runner.measure_all().await?;
    if measured.run.failure.is_some() && before_any_turn && passes_off_the_fleet(runner).await? {
        let runner = runner.passing_on(PassesOn::These);
        measured = GateRunner::new(&runner, Step::Baseline, None)
            .measure_all()
            .await?;
    }
    let gates = record(lane, measured, before.clone(), before_any_turn).await?;
    if let Some(failure) = gates.failure.as_ref().filter(|_| before_any_turn)
        && let Some(events) = leave_out_linter(lane, failure).await?
    {
        return Ok(events);
    }
    let (tree, changes) = tree_since(lane, before).await?;
    if let Some(failure) = gates.failure.clone() {
        let retired =
            lane.with_workdir(move |lane, workdir| new_gates::retire(lane, workdir, &failure));
        if let Some(events) = retired.await? {
            return Ok(events);
        }
    } else if let Some(gate) = fresh_clone::check(lane, gate_runner, leftovers).await? {
        return allow_environment_files(lane, runner, &gate).await;
    }
    let mut events = Vec::new();
    if before_any_turn && settings.gates.iter().any(|gate| gate.hidden) {
        let runner = runner.clone();
        events = notices(
            lane.blocking(move |_| Ok(hidden::warnings(&runner)))
                .await?,
        );
    }
    if let Some(failure) = &gates.failure
        && before_any_turn
        && settings.sandbox.is_some()
    {
        events.push(notice(&format!(
            "gate `{}` ran in the sandbox; if it passes by hand, `ralph sandbox -- COMMAND` shows the difference",
            failure.name
        )));
    }
    if !changes.is_empty() {
        let written: Vec<_> = changes.into_iter().map(|change| change.path).collect();
        let files = text::first_few(&written);
        events.push(notice(&format!(
            "the gates wrote to {files}; unless git ignores that, it is committed with the work"
        )));
    }
    let is_replay = lane.run.origin.finish().is_some();
    events.push(Event::BaselineRan {
        gates,
        tree,
        is_replay,
    });
    Ok(events)
}

/// Whether the gates, which have failed on a worker, pass on this machine. The worker then lacks something.
async fn passes_off_the_fleet(runner: &Runner) -> Result<bool> {
    let run = &runner.run;
    if run.settings.fleet.is_none() {
        return Ok(false);
    }
    let here = runner
        .here()
        .logging_to(run.home.parcels(&run.id).join("baseline.log"));
    match GateRunner::new(&here, Step::Baseline, None).run().await {
        // This machine need not be able to run them.
        Err(error) if error.is::<SetupError>() => Ok(false),
        gates => Ok(gates?.failure.is_none()),
    }
}

/// Stores the results on `tree` as those that work is compared with. Returns the gates' outcome, with a failure that
/// stops stories in preference to one that does not.
async fn record(
    lane: &LaneHandle,
    measured: Measurement,
    tree: Oid,
    before_any_turn: bool,
) -> Result<GateRun> {
    lane.with_workdir(move |lane, workdir| {
        let Measurement {
            mut run,
            results,
            failures,
        } = measured;
        let (store, gates) = (ResultsStore::of(&lane.run), &lane.run.settings.gates);
        let base = workdir.checkout.repo().tree_of(lane.base()?)?;
        // Unfinished work may have bent the tests. What a run is started on is the user's.
        if before_any_turn || tree == base {
            // A planned run has had turns by now, though none that wrote code.
            let at_start = before_any_turn || store.known()?.latest.is_none();
            // No red test may come onto the base that a run is finished on.
            let excuses_red = at_start && lane.run.origin.finish().is_none();
            store.save_checkpoint(&base, &results, excuses_red)?;
        }
        let red_at_start = store.known()?.red_at_start;
        let marked = failures.into_iter().map(|(mut failure, _)| {
            let mut own = gates
                .iter()
                .filter(|gate| gate.name == failure.name && gate.command == failure.command);
            failure.was_red_before = own.any(|gate| {
                let verdict = results
                    .of(gate)
                    .map(|it| judge_gate(gate, Some(it), &red_at_start, it));
                verdict == Some(GateVerdict::RedAsBefore)
            });
            failure
        });
        run.failure = marked.min_by_key(|failure| failure.was_red_before);
        let report = results.report(gates);
        let summary = TestChanges::between(&report, &report).summary(&report);
        run.tests = (summary != TestSummary::default()).then(|| Box::new(summary));
        Ok(run)
    })
    .await
}

/// Returns the events that take the gate of `failure` out of the run, if it is a linter that was only inferred from
/// a settings file.
async fn leave_out_linter(
    lane: &LaneHandle,
    failure: &CommandFailure,
) -> Result<Option<Vec<Event>>> {
    let settings = &lane.run.settings;
    let failed = settings.gates.iter().find(|it| it.name == failure.name);
    let Some(gate) = failed.filter(|_| settings.gates_detected).cloned() else {
        return Ok(None);
    };
    let is_inferred =
        lane.blocking(move |lane| Ok(Detected::in_project(&lane.dir).is_inferred_linter(&gate)));
    if !is_inferred.await? {
        return Ok(None);
    }
    let mut settings = Box::new(Settings::clone(settings));
    settings.leave_out(&failure.name);
    let left_out = notice(&format!(
        "the detected gate `{}` {} before any work, so this run goes without it; to require it, list it under \
         `gates:` in ralph.yml",
        failure.command, failure.how
    ));
    Ok(Some(vec![left_out, Event::RunConfigured { settings }]))
}

/// Lets a `gate` that fails in a fresh clone have files such as `.env`, which nobody should commit. Fails if there
/// are no more of those.
async fn allow_environment_files(
    lane: &LaneHandle,
    runner: &Runner,
    gate: &CommandFailure,
) -> Result<Vec<Event>> {
    let files = lane.with_workdir(|lane, workdir| {
        Ok(workdir
            .checkout
            .record_environment_files(&lane.run.settings.copy)?)
    });
    let files = files.await?;
    if files.is_empty() {
        let remedy = fresh_clone::REMEDY;
        let output = last_line(runner).await?;
        bail!(SetupError(format!(
            "before any work, gate {gate}; {remedy}. It ended: {output}"
        )));
    }
    let files = text::first_few(&files);
    Ok(vec![notice(&format!(
        "the gates may use the untracked {files}; a fresh clone has to bring its own"
    ))])
}

/// Fails if a gate that passes in the checkout, `main`, cannot in the fresh worktree of `lane`. Returns false if the
/// trial proves nothing, as when the job was cancelled.
pub async fn try_in_worktree(
    lane: &LaneHandle,
    main: &LaneHandle,
    runner: &Runner,
    trial: Trial,
) -> Result<bool> {
    let gates = GateRunner::new(runner, Step::Baseline, None);
    let first = unless_cancelled(gates.run().await)?;
    lane.with_workdir(|_, workdir| snapshot_after_gates(workdir))
        .await?;
    if first.is_none_or(|gates| gates.failure.is_none()) {
        return Ok(!runner.is_cancelled());
    }
    if trial == Trial::BesideBaseline {
        return Ok(false);
    }
    let main_runner = runner.in_lane(main);
    let in_checkout = GateRunner::new(&main_runner, Step::Baseline, None)
        .run()
        .await?;
    // Once more, since a flaky gate should not end the run.
    let Some(gate) = gates.run().await?.failure else {
        return Ok(!runner.is_cancelled());
    };
    let failure = Failure::Baseline {
        symptom: None,
        passes_in_checkout: in_checkout.failure.is_none(),
    };
    if failure.owner() == FailureOwner::Work {
        return Ok(true);
    }
    let output = last_line(runner).await?;
    bail!(SetupError(format!(
        "gate {gate} in a fresh worktree, but passes in the checkout; name the untracked files that it needs under \
         `copy` in ralph.yml, install its dependencies with `setup`, or use `parallel: 1`. It ended: {output}"
    )))
}
