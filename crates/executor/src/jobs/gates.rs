//! Running the gates: before any work, on a claim, and once more with the tests as they were.

mod fresh_clone;
mod linters;
pub mod new_gates;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use ralph_git::{Blob, Change, Repo};
use ralph_integrity::{Source, Suspicion};
use ralph_model::failure::{Failure, Owner};
use ralph_model::policy::Policy;
use ralph_model::turn::Step;
use ralph_model::verify::{Bend, CommandFailure, GateRun};
use ralph_model::{Event, Oid, text};
use ralph_process::Program;

use self::fresh_clone::Verdict;
use super::command::{Ran, last_words, run_one};
use super::snapshot::FILES_NAMED;
use super::workdir::Workdir;
use super::{Context, notices, secrets};
use crate::decide::{Assignment, Fault};

pub async fn baseline(cx: &Arc<Context>, before_any_turn: bool) -> Result<Vec<Event>> {
    let before = cx
        .with_workdir(|_, workdir| Ok(workdir.checkout.snapshot()?))
        .await?;
    // Stories that are built in worktrees never see the checkout's leftovers.
    let leftovers = if cx.settings.parallel > 1 {
        Default::default()
    } else {
        fresh_clone::watch(cx).await?
    };
    let Some(gates) = run_all(cx, Step::Baseline, None).await? else {
        return Ok(Vec::new());
    };
    // With no event of its own, the baseline is still due, and is measured again without that gate.
    if let Some(failure) = gates.failure.as_ref().filter(|_| before_any_turn)
        && let Some(events) = linters::leave_out(cx, failure).await?
    {
        return Ok(events);
    }
    let (tree, changes) = cx
        .with_workdir(move |_, workdir| tree_since(workdir, &before))
        .await?;
    if let Some(failure) = gates.failure.clone() {
        if let Some(events) = cx
            .with_workdir(move |cx, workdir| new_gates::retire(cx, workdir, &failure))
            .await?
        {
            return Ok(events);
        }
    } else {
        match fresh_clone::check(cx, leftovers, Step::Baseline, None).await? {
            Verdict::Holds => {}
            Verdict::Cancelled => return Ok(Vec::new()),
            Verdict::Fails(gate) => {
                if let Some(events) = fresh_clone::allow_environment_files(cx).await? {
                    return Ok(events);
                }
                let remedy = fresh_clone::REMEDY;
                let said = last_words(cx).await?;
                let failure = Failure::Baseline {
                    symptom: None,
                    passes_in_checkout: true,
                };
                return Err(Fault::of(
                    failure,
                    format!("before any work, gate {gate}; {remedy}. It ended: {said}"),
                ));
            }
        }
    }
    let written: Vec<_> = changes.into_iter().map(|change| change.path).collect();
    let mut events = notices((!written.is_empty()).then(|| {
        let files = text::some_of(&written);
        format!(
            "the gates wrote to {files}; unless git ignores that, it is committed with the work"
        )
    }));
    events.push(Event::BaselineRan { gates, tree });
    Ok(events)
}

/// Fails if a gate that passes in the checkout cannot in this fresh worktree. False if the job was cancelled.
pub async fn try_in_worktree(cx: &Arc<Context>) -> Result<bool> {
    let failure_in = async |cx| {
        anyhow::Ok(
            run_all(cx, Step::Baseline, None)
                .await?
                .map(|gates| gates.failure),
        )
    };
    let first = failure_in(&**cx).await?;
    cx.with_workdir(|_, workdir| snapshot_after_gates(workdir))
        .await?;
    let Some(Some(_)) = first else {
        return Ok(!cx.leash.is_cancelled());
    };
    let checkout = cx.in_checkout();
    let Some(in_checkout) = failure_in(&checkout).await? else {
        return Ok(false);
    };
    // Once more, since a flaky gate should not end the run.
    let Some(Some(gate)) = failure_in(&**cx).await? else {
        return Ok(!cx.leash.is_cancelled());
    };
    let failure = Failure::Baseline {
        symptom: None,
        passes_in_checkout: in_checkout.is_none(),
    };
    if failure.owner() == Owner::Work {
        return Ok(true);
    }
    let said = last_words(cx).await?;
    let remedy = "name the untracked files that it needs under `copy` in ralph.yml, install its dependencies with \
                  `setup`, or use `parallel: 1`";
    Err(Fault::of(
        failure,
        format!(
            "gate {gate} in a fresh worktree, but passes in the checkout; {remedy}. It ended: {said}"
        ),
    ))
}

pub async fn verify(cx: &Arc<Context>, work: &Assignment) -> Result<Vec<Event>> {
    if let failure @ Some(_) = cx.with_workdir(refusal_before_gates).await? {
        let gates = GateRun {
            passed: Vec::new(),
            failure,
            elapsed: Duration::ZERO,
        };
        let tree = work.tree.clone();
        return Ok(vec![Event::GatesRan {
            lane: cx.lane,
            gates,
            tree,
            touches_tests: false,
        }]);
    }
    let leftovers = fresh_clone::watch(cx).await?;
    let Some(mut gates) = run_all(cx, Step::Gates, Some(work)).await? else {
        return Ok(Vec::new());
    };
    if gates.failure.is_none() && !new_gates::try_out(cx, work).await? {
        return Ok(Vec::new());
    }
    let claimed = work.tree.clone();
    let (mut tree, changes) = cx
        .with_workdir(move |_, workdir| tree_since(workdir, &claimed))
        .await?;
    // A gate that formats or generates files leaves another tree than the gates before it saw.
    if !changes.is_empty() && gates.failure.is_none() {
        let Some(again) = run_all(cx, Step::Gates, Some(work)).await? else {
            return Ok(Vec::new());
        };
        gates = again;
        tree = cx
            .with_workdir(move |_, workdir| tree_since(workdir, &tree))
            .await?
            .0;
    }
    if gates.failure.is_none() {
        gates.failure = cx
            .with_workdir(|cx, workdir| Ok(secrets::refusal(cx, &workdir.checkout)))
            .await?;
    }
    if gates.failure.is_none() {
        match fresh_clone::check(cx, leftovers, Step::Gates, Some(work)).await? {
            Verdict::Holds => {}
            Verdict::Fails(failure) => gates.failure = Some(failure),
            Verdict::Cancelled => return Ok(Vec::new()),
        }
    }
    let verified = Assignment {
        tree: tree.clone(),
        ..work.clone()
    };
    let touches_tests = gates.failure.is_none()
        && !cx
            .with_workdir(move |cx, workdir| suspicions(cx, workdir, &verified))
            .await?
            .is_empty();
    Ok(vec![Event::GatesRan {
        lane: cx.lane,
        gates,
        tree,
        touches_tests,
    }])
}

/// The gates would pass on files that no checkpoint can hold, so they are not run.
fn refusal_before_gates(cx: &Context, workdir: &mut Workdir) -> Result<Option<CommandFailure>> {
    // A person may have allowed them since the turn.
    if !workdir.checkout.withheld().is_empty() {
        workdir.checkout.snapshot()?;
    }
    let loose = workdir.checkout.edits_in_submodules()?;
    let of_loose = || (!loose.is_empty()).then(|| refusal_of_loose_edits(cx, &loose));
    Ok(super::untracked_files::refusal(cx, &workdir.checkout)
        .or_else(|| secrets::refusal(cx, &workdir.checkout))
        .or_else(of_loose))
}

fn refusal_of_loose_edits(cx: &Context, files: &[String]) -> CommandFailure {
    let hint = "A commit of this project cannot hold what is uncommitted inside a submodule. Undo those changes, \
                or, if the work calls for them, commit them inside the submodule.";
    CommandFailure {
        name: "submodules".to_owned(),
        command: "git submodule foreach --recursive git status".to_owned(),
        how: format!("shows uncommitted changes to {}", text::some_of(files)),
        hint: Some(hint.to_owned()),
        log: cx.step,
        symptom: None,
    }
}

/// What the gates have made, and no checkpoint may hold, is blamed on no attempt.
fn snapshot_after_gates(workdir: &mut Workdir) -> Result<Oid> {
    let tree = workdir.checkout.snapshot()?;
    workdir.checkout.excuse_nested()?;
    workdir.checkout.ignore_withheld_output()?;
    Ok(tree)
}

/// The tree as the gates have left it, and how it differs from `before`.
fn tree_since(workdir: &mut Workdir, before: &Oid) -> Result<(Oid, Vec<Change>)> {
    let tree = snapshot_after_gates(workdir)?;
    let changes = if tree == *before {
        Vec::new()
    } else {
        workdir.checkout.repo().changes(before, &tree)?
    };
    Ok((tree, changes))
}

pub async fn audit(cx: &Arc<Context>, work: Assignment) -> Result<Vec<Event>> {
    let assigned = work.clone();
    let gated = !cx.settings.gates.is_empty();
    let mut bend = Bend {
        files: Vec::new(),
        findings: Vec::new(),
        failure: None,
    };
    for Suspicion {
        files,
        findings,
        restore,
    } in cx
        .with_workdir(move |cx, workdir| suspicions(cx, workdir, &assigned))
        .await?
    {
        for (all, more) in [(&mut bend.files, files), (&mut bend.findings, findings)] {
            let new: Vec<_> = more
                .into_iter()
                .filter(|it| !all.contains(it))
                .take(FILES_NAMED - all.len())
                .collect();
            all.extend(new);
        }
        if gated && !restore.is_empty() && bend.failure.is_none() {
            let tree = work.tree.clone();
            cx.with_workdir(move |_, workdir| Ok(workdir.checkout.swap(&tree, &restore)?))
                .await?;
            let gates = run_all(cx, Step::Audit, Some(&work)).await;
            cx.with_workdir(|_, workdir| Ok(workdir.checkout.unswap()?))
                .await?;
            let Some(gates) = gates? else {
                return Ok(Vec::new());
            };
            bend.failure = gates.failure;
        }
    }
    let bend = Some(bend).filter(|bend| bend.failure.is_some() || !bend.findings.is_empty());
    Ok(vec![Event::TestsAudited {
        lane: cx.lane,
        bend,
    }])
}

/// What the work has done to the tests of the last checkpoint, and to those of each tree that a hat handed on.
fn suspicions(cx: &Context, workdir: &Workdir, work: &Assignment) -> Result<Vec<Suspicion>> {
    let mut all = vec![suspicion(cx, workdir, cx.base()?, &work.tree)?];
    for earlier in work.handed_on.iter().filter(|tree| **tree != work.tree) {
        all.push(if workdir.checkout.repo().has_tree(earlier)? {
            suspicion(cx, workdir, earlier, &work.tree)?
        } else {
            let lost = "git has pruned the tests that an earlier hat handed on, so they cannot be compared";
            Suspicion { findings: vec![lost.to_owned()], ..Suspicion::default() }
        });
    }
    all.retain(|suspicion| !suspicion.is_empty());
    Ok(all)
}

/// What has been done to the tests and gates between two trees.
pub fn suspicion(cx: &Context, workdir: &Workdir, before: &Oid, after: &Oid) -> Result<Suspicion> {
    let repo = workdir.checkout.repo();
    Ok(ralph_integrity::examine(
        &repo.changes(before, after)?,
        &cx.settings.gates,
        &Versions {
            repo,
            before,
            after,
        },
    )?)
}

struct Versions<'a> {
    repo: &'a Repo,
    before: &'a Oid,
    after: &'a Oid,
}

impl Source for Versions<'_> {
    fn before(&self, path: &str) -> ralph_git::Result<Blob> {
        self.repo.read_blob(self.before, path, Blob::LARGEST)
    }

    fn after(&self, path: &str) -> ralph_git::Result<Blob> {
        self.repo.read_blob(self.after, path, Blob::LARGEST)
    }

    fn had(&self, path: &str) -> ralph_git::Result<bool> {
        self.repo.holds(self.before, path)
    }

    fn is_empty_folder(&self, path: &str) -> bool {
        self.repo
            .root()
            .join(path)
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_none())
    }
}

/// Runs the gates in order, up to the first that fails. `None` if the job was cancelled.
pub async fn run_all(
    cx: &Context,
    step: Step,
    work: Option<&Assignment>,
) -> Result<Option<GateRun>> {
    let began = Instant::now();
    let scope = cx.scope(step, work);
    let mut passed = Vec::new();
    let mut failure = None;
    for gate in &cx.settings.gates {
        let program = Program::script(
            &gate.command,
            &cx.dir,
            Policy::gate(&scope, gate),
            &cx.operator_env,
        );
        let mut result = Ran::Cancelled;
        for _ in 0..=gate.retries {
            result = run_one(cx, &program, &format!("{}: {}", gate.name, gate.command)).await?;
            if !matches!(result, Ran::Failed(_)) {
                break;
            }
        }
        match result {
            Ran::Passed => passed.push(gate.name.clone()),
            Ran::Cancelled => return Ok(None),
            Ran::Failed(how) => {
                let name = gate.name.clone();
                let command = gate.command.clone();
                let hint = gate.on_fail.clone();
                // What the command does not name itself, such as a package's script, the work could install.
                let is_named = |program: &str| {
                    command
                        .split([' ', '\n', ';', '&', '|', '('])
                        .any(|word| word == program)
                };
                let symptom = Some(how.symptom(&cx.log(), is_named).await?);
                failure = Some(CommandFailure {
                    name,
                    command,
                    how: how.to_string(),
                    hint,
                    log: cx.step,
                    symptom,
                });
                break;
            }
        }
    }
    Ok(Some(GateRun {
        passed,
        failure,
        elapsed: began.elapsed(),
    }))
}
