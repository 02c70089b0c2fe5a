//! Checks an agent's claim: by the gates, and by what no checkpoint may hold.

use anyhow::Result;
use ralph_git::Checkout;
use ralph_integrity::judge_gate;
use ralph_model::settings::Gate;
use ralph_model::test_results::TestSummary;
use ralph_model::train::GatedTree;
use ralph_model::turn::Step;
use ralph_model::verify::{CommandFailure, GateRun};
use ralph_model::{Event, StepId, text};

use super::results::{ResultsStore, TreeResults};
use super::runner::{Expected, GateRunner, Measurement, passes};
use super::{claim_results, expected, fresh_clone, new_gates, test_audit, tree_since};
use crate::decide::Assignment;
use crate::jobs::context::{LaneHandle, RecordedPlan, Runner};

/// What came of the gates on a claim.
struct Outcome {
    gated: GatedTree,
    touches_tests: bool,
}

impl Outcome {
    fn event(self, lane: &LaneHandle) -> Event {
        Event::GatesRan {
            lane: lane.id,
            gates: self.gated.gates,
            tree: self.gated.tree,
            touches_tests: self.touches_tests,
        }
    }
}

/// Returns the result of the gates on `work`.
pub async fn verify(
    lane: &LaneHandle,
    runner: &Runner,
    work: Assignment,
    plan: &RecordedPlan,
) -> Result<Vec<Event>> {
    let expected = expected::load(lane, runner, &work);
    let outcome = run(lane, runner, work.clone(), plan, expected).await?;
    Ok(vec![outcome.event(lane)])
}

/// The same on a guess of the merge train. The gates of the work ahead may still be running, so the tests are held
/// against the latest results for now, and against the right ones by [`carry_over`].
pub async fn on_guess(
    lane: &LaneHandle,
    runner: &Runner,
    work: Assignment,
    plan: &RecordedPlan,
) -> Result<GatedTree> {
    let expected =
        lane.with_workdir(|lane, workdir| expected::nearest(lane, workdir.checkout.repo()));
    Ok(run(lane, runner, work, plan, expected).await?.gated)
}

/// Returns the result of the gates on `work`, from their `known` run on the same files and the results of its real
/// base. Returns `None` if that takes another run. Work that `is_checked` is past its audit.
pub async fn carry_over(
    lane: &LaneHandle,
    step: StepId,
    work: Assignment,
    plan: &RecordedPlan,
    GatedTree { tree, gates }: GatedTree,
    is_checked: bool,
) -> Result<Option<Event>> {
    let stored = lane.with_workdir(move |lane, workdir| {
        let results = ResultsStore::of(&lane.run).load(&tree)?;
        Ok((results, expected::stored(lane, workdir.checkout.repo())?))
    });
    let (Some(results), (expected, true)) = stored.await? else {
        return Ok(None);
    };
    let holds = |gate| {
        results.of(gate).is_some_and(|now| {
            let before = expected.before.of(gate);
            let verdict = judge_gate(gate, before, &expected.known.red_at_start, now);
            passes(&verdict, now, Some(&work))
                && (is_checked || !has_lost_tests(gate, &expected, &results))
        })
    };
    if gates.failure.is_none() && !lane.run.settings.gates.iter().all(holds) {
        return Ok(None);
    }
    let outcome = conclude(lane, step, work, plan, &expected, gates, results).await?;
    Ok(Some(outcome.event(lane)))
}

/// Runs the gates. `expected` is awaited only if they are to run.
async fn run(
    lane: &LaneHandle,
    runner: &Runner,
    mut work: Assignment,
    plan: &RecordedPlan,
    expected: impl Future<Output = Result<Expected>>,
) -> Result<Outcome> {
    let step = runner.step.id;
    let tree = work.tree.clone();
    let refused = lane.with_workdir(move |lane, workdir| {
        let mut marked = Vec::new();
        if lane.run.origin.finish().is_some() {
            marked = workdir
                .checkout
                .repo()
                .files_with_new_markers(lane.base()?, &tree)?;
        }
        let refusal = refusal_before_gates(&mut workdir.checkout, step)?;
        Ok(refusal.or_else(|| CONFLICT_MARKERS.failure_for(&marked, step)))
    });
    if let failure @ Some(_) = refused.await? {
        let gates = GateRun {
            failure,
            ..GateRun::default()
        };
        let tree = work.tree;
        return Ok(Outcome {
            gated: GatedTree { tree, gates },
            touches_tests: false,
        });
    }
    let mut expected = expected.await?;
    let leftovers = fresh_clone::watch(lane, &lane.run.settings.gates).await?;
    let mut measured = measure(lane, runner, &work, &mut expected).await?;
    let gate_runner = GateRunner::new(runner, Step::Gates, Some(&work)).expecting(&expected);
    let mut of_new_gates = TreeResults::NONE;
    if measured.run.failure.is_none() {
        of_new_gates = new_gates::try_out(lane, runner, &work).await?;
    }
    let (mut tree, changes) = tree_since(lane, work.tree.clone()).await?;
    // A gate that formats or generates files leaves another tree than the gates before it saw.
    if !changes.is_empty() && measured.run.failure.is_none() {
        measured = gate_runner.measure().await?;
        (tree, _) = tree_since(lane, tree).await?;
    }
    let Measurement {
        run: mut gates,
        mut results,
        ..
    } = measured;
    if gates.failure.is_none() {
        let withheld = lane.with_workdir(|_, workdir| Ok(workdir.checkout.withheld()));
        gates.failure = WITHHELD_FILES.failure_for(&withheld.await?, step);
    }
    if gates.failure.is_none() {
        gates.failure = fresh_clone::check(lane, gate_runner, leftovers).await?;
    }
    work.tree = tree;
    results.extend(of_new_gates);
    let mut outcome = conclude(lane, step, work, plan, &expected, gates, results).await?;
    if let Some(failure) = &mut outcome.gated.gates.failure {
        let undone = lane.with_workdir(|_, workdir| Ok(workdir.checkout.undone_package_edits()?));
        blame_package_edits(failure, &undone.await?);
    }
    Ok(outcome)
}

/// Stores the `results` of the gates on `work`, and holds its tests against those `expected`.
async fn conclude(
    lane: &LaneHandle,
    step: StepId,
    work: Assignment,
    plan: &RecordedPlan,
    expected: &Expected,
    mut gates: GateRun,
    results: TreeResults,
) -> Result<Outcome> {
    let results = claim_results::save(lane, &work, results).await?;

    let story = work.subject.serves().and_then(|id| plan.story(id));
    let (mut summary, own) =
        claim_results::summarise(lane, &work, story.cloned(), expected, &results).await?;
    gates.failure = gates
        .failure
        .or_else(|| claim_results::unfixed(lane, &results, own, step));
    let mut touches_tests = false;
    if gates.failure.is_none() {
        let (comparisons, pruned) = test_audit::compare(lane, &work, expected, &results).await?;
        touches_tests =
            pruned.is_some() || comparisons.iter().any(test_audit::Comparison::needs_audit);
        summary.remarks = comparisons
            .first()
            .map(|it| it.source.remarks())
            .unwrap_or_default();
    }
    gates.tests = (summary != TestSummary::default()).then(|| Box::new(summary));
    let tree = work.tree;
    Ok(Outcome {
        gated: GatedTree { tree, gates },
        touches_tests,
    })
}

fn has_lost_tests(gate: &Gate, expected: &Expected, results: &TreeResults) -> bool {
    let both = expected.before.of(gate).zip(results.of(gate));
    both.is_some_and(|(before, now)| {
        now.succeeded && now.report.counts().ran() < before.report.counts().ran()
    })
}

/// Runs the gates. If tests have vanished, it makes sure that they do not vanish without the work too.
async fn measure(
    lane: &LaneHandle,
    runner: &Runner,
    work: &Assignment,
    expected: &mut Expected,
) -> Result<Measurement> {
    let gate_runner = GateRunner::new(runner, Step::Gates, Some(work));
    let measured = gate_runner.expecting(expected).measure().await?;
    let gates = lane.run.settings.gates.iter();
    let losers = Vec::from_iter(gates.filter(|it| has_lost_tests(it, expected, &measured.results)));
    // A person may change a hidden gate's tests at any time.
    let is_any_hidden = losers.iter().any(|gate| gate.hidden);
    if losers.is_empty() || !is_any_hidden && test_audit::changes_checks(lane, work).await? {
        return Ok(measured);
    }
    let before = expected.before.clone();
    expected::measure_again(lane, runner, work, expected).await?;
    if measured.run.failure.is_none() || expected.before == before {
        return Ok(measured);
    }
    gate_runner.expecting(expected).measure().await
}

/// Tells the agent why a gate that passed during its turn may fail now.
fn blame_package_edits(failure: &mut CommandFailure, undone: &[String]) {
    const HINT: &str = "Installed packages are in no commit, so edits to them are undone. Work around the package in the \
                        project's own files, change its version, or add a tracked patch that installing applies.";
    if !undone.is_empty() {
        failure.how += &format!(
            " without the edits to the ignored {}",
            text::first_few(undone)
        );
        failure.hint = Some(
            failure
                .hint
                .take()
                .map_or(HINT.to_owned(), |own| format!("{HINT}\n{own}")),
        );
    }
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
        let how = format!("{} {}", self.how, text::first_few(files));
        (!files.is_empty()).then(|| CommandFailure {
            hint: Some(self.hint.to_owned()),
            ..CommandFailure::new(self.name, self.command, how, log)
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

const CONFLICT_MARKERS: Objection = Objection {
    name: "conflicts",
    command: "git diff --check",
    how: "shows conflict markers in",
    hint: "Between each `<<<<<<<` and its `>>>>>>>`, write what does the work of both sides, and remove the markers.",
};

const SUBMODULE_EDITS: Objection = Objection {
    name: "submodules",
    command: "git submodule foreach --recursive git status",
    how: "shows uncommitted changes to",
    hint: "A commit of this project cannot hold what is uncommitted inside a submodule. Undo those \
           changes, or, if the work calls for them, commit them inside the submodule.",
};
