//! Makes a checkpoint of exactly the tree that was verified.

mod git_hooks;
mod message;
mod refusal;
mod stage;

use anyhow::{Result, bail};
use ralph_integrity::WasRed;
use ralph_model::turn::Step;
use ralph_model::{Event, Oid, StepId};

use self::git_hooks::{GitCommit, Outcome};
use self::stage::{Staged, changed_files, changed_since};
use super::command::last_line;
use super::context::{LaneHandle, RecordedPlan, Runner, Workdir, notices};
use super::gates::{GateRunner, expected, new_gates, test_audit};
use crate::decide::{Assignment, CommitContext};
use crate::failpoint;
use crate::failure::{SetupError, unless_cancelled};
use crate::guarded_files::GuardedFiles;

struct Checkpoint {
    commit: Oid,
    tree: Oid,
}

/// Commits the work in `lane`, and brings `main`, the run's own lane, to that commit.
pub async fn commit(
    lane: &LaneHandle,
    main: LaneHandle,
    runner: &Runner,
    plan: RecordedPlan,
    work: Assignment,
    commit_context: CommitContext,
) -> Result<Vec<Event>> {
    let step = runner.step.id;
    let deferred = |files| Event::CommitDeferred {
        lane: lane.id,
        files,
    };
    let refused = |failure| Event::CommitRefused {
        lane: lane.id,
        failure,
    };
    let assigned = work.clone();
    let rechecked = lane.with_workdir(move |lane, workdir| recheck(lane, workdir, step, &assigned));
    let (mut events, files) = rechecked.await?;
    if !files.is_empty() {
        events.push(deferred(files));
        return Ok(events);
    }
    let mut staged = {
        let main = main.clone();
        let step = runner.step.clone();
        let work = work.clone();
        let summary = commit_context.summary.clone();
        lane.with_workdir(move |lane, workdir| {
            stage::stage(lane, workdir, &main, &plan, &step, &work, &summary)
        })
        .await?
    };
    failpoint::pass("staged");
    let git = GitCommit {
        lane,
        runner,
        work: &work,
        context: &commit_context,
    };
    let outcome = make(&git, &mut staged).await?;
    failpoint::pass("committed");

    let tree = staged.tree.clone();
    let committed = matches!(outcome, Outcome::Committed);
    let inspected =
        lane.with_workdir(move |lane, workdir| after_hooks(lane, workdir, &tree, committed));
    let (made, files) = inspected.await?;
    if let Some(made) = made
        && (files.is_empty() || (commit_context.deferred && passes_as_changed(&git).await?))
    {
        let accepted = lane.with_workdir(move |lane, workdir| {
            accept(lane, workdir, &main, step, &work, staged, made)
        });
        events.extend(accepted.await?);
        return Ok(events);
    }
    lane.with_workdir(|lane, workdir| {
        workdir.checkout.uncommit(lane.base()?)?;
        workdir.guarded.write()
    })
    .await?;
    let event = match outcome {
        _ if runner.is_cancelled() => return Ok(events),
        Outcome::GitHung(how) => bail!(SetupError(format!(
            "`git commit` {how}; fix the signer, filter or post-commit hook that it waits for, then resume"
        ))),
        Outcome::GitFailed => {
            let output = last_line(runner).await?;
            bail!(SetupError(format!(
                "git cannot commit, and no agent can fix that. It said: {output}"
            )));
        }
        Outcome::MessageRefused(hook, failure) => {
            refusal::require_work_broke_message(&git, &staged, &hook, &failure).await?;
            refused(failure)
        }
        // A hook that fixes files and then fails expects to be run again.
        Outcome::FilesRefused(failure) if files.is_empty() || commit_context.deferred => {
            refusal::require_work_broke_files(&git, &staged, &failure).await?;
            refused(failure)
        }
        _ => deferred(files),
    };
    // If the job was cancelled while the hook was tried without the work, that try proves nothing.
    events.extend((!runner.is_cancelled()).then_some(event));
    Ok(events)
}

/// Puts git in order once more. Also returns the files in which the tree is no longer the verified one.
fn recheck(
    lane: &LaneHandle,
    workdir: &mut Workdir,
    step: StepId,
    work: &Assignment,
) -> Result<(Vec<Event>, Vec<String>)> {
    let run = &lane.run;
    let base = lane.base()?;
    let mut events = workdir.restore_git_setup(lane)?;
    if !workdir.checkout.is_unchanged_since_repair(base, &work.tree) {
        let name = run.rescue_name(work.subject.name(), &format!("git-{step}"));
        events.extend(notices(workdir.checkout.repair(base, &name)?.notes));
    } else if !run.settings.review && run.settings.judges.is_empty() {
        // Nothing has run since the files were last looked at.
        return Ok((events, Vec::new()));
    }
    Ok((events, changed_since(lane, workdir, &work.tree)?))
}

/// Commits, and tries once more for each of the two things that Ralph can change to suit a hook: the layout of its
/// own files, and quoting the agent in the message.
async fn make(git: &GitCommit<'_>, staged: &mut Staged) -> Result<Outcome> {
    let lane = git.lane;
    let tree = staged.tree.clone();
    let mut outcome = git.commit(staged).await?;
    if matches!(outcome, Outcome::FilesRefused(_)) {
        let guarded = staged.guarded.clone();
        let restaged =
            lane.with_workdir(move |lane, workdir| stage::restage(lane, workdir, &guarded, &tree));
        if let Some(formatted) = restaged.await? {
            (staged.guarded, staged.tree) = formatted;
            outcome = git.commit(staged).await?;
        }
    }
    if matches!(outcome, Outcome::MessageRefused(..)) {
        let bare = message::of(&lane.run, &git.work.subject, "")?;
        if bare != staged.message {
            staged.message = bare;
            // What `pre-commit` has formatted was staged only for that try.
            let guarded = staged.guarded.clone();
            lane.with_workdir(move |lane, workdir| {
                workdir.checkout.snapshot()?;
                stage::stage_with(lane, workdir, &guarded.as_formatted().unwrap_or(guarded))
            })
            .await?;
            outcome = git.commit(staged).await?;
        }
    }
    Ok(outcome)
}

/// Returns the commit, if one was made, and the files that hooks have changed in it or beside it.
fn after_hooks(
    lane: &LaneHandle,
    workdir: &mut Workdir,
    staged: &Oid,
    committed: bool,
) -> Result<(Option<Checkpoint>, Vec<String>)> {
    let mut made = None;
    let mut files = Vec::new();
    if committed {
        let (commit, tree) = workdir.checkout.finish_commit()?;
        files = changed_files(lane, workdir.checkout.repo(), staged, &tree)?;
        made = Some(Checkpoint { commit, tree });
    }
    if files.is_empty() && workdir.checkout.has_hooks() {
        files = changed_since(lane, workdir, staged)?;
    }
    Ok((made, files))
}

/// Checks the files as the hooks have left them. Some hooks change a file whenever they run, such as a version stamp.
async fn passes_as_changed(git: &GitCommit<'_>) -> Result<bool> {
    let verified = git.work.tree.clone();
    let evidence = git.lane.with_workdir(move |lane, workdir| {
        let tree = workdir.checkout.snapshot()?;
        let (repo, gates) = (workdir.checkout.repo(), &lane.run.settings.gates);
        let evidence = test_audit::inspect(repo, gates, WasRed::default(), &verified, &tree)?;
        Ok((evidence, expected::stored(lane, repo)?.0))
    });
    let (evidence, expected) = evidence.await?;
    if !evidence.is_empty() {
        return Ok(false);
    }
    let gates = GateRunner::new(git.runner, Step::Gates, Some(git.work)).expecting(&expected);
    let gates = unless_cancelled(gates.run().await)?;
    Ok(gates.is_some_and(|gates| gates.failure.is_none()))
}

fn accept(
    lane: &LaneHandle,
    workdir: &mut Workdir,
    main: &LaneHandle,
    step: StepId,
    work: &Assignment,
    staged: Staged,
    Checkpoint { commit, tree }: Checkpoint,
) -> Result<Vec<Event>> {
    let mut guarded = staged.guarded;
    if workdir.checkout.has_hooks() {
        guarded = guarded.as_formatted().unwrap_or(guarded);
    }
    expected::pass_on(lane, &work.tree, &tree)?;
    let mut events = staged.replanned;
    if !lane.is_checkout() {
        let advance = |workdir: &mut _| fast_forward(main, workdir, step, &commit, guarded.clone());
        events.extend(main.lock_workdir(advance)?);
    }
    workdir.set_base(lane, commit.clone(), guarded)?;
    events.extend(new_gates::adopt(lane));
    events.push(Event::WorkAccepted {
        lane: lane.id,
        story: work.subject.story_id().cloned(),
        commit,
        tree,
        empty: staged.empty,
    });
    Ok(events)
}

/// Brings the branch and the checkout to a commit that was made on their tip, in another lane.
fn fast_forward(
    main: &LaneHandle,
    workdir: &mut Workdir,
    step: StepId,
    commit: &Oid,
    guarded: GuardedFiles,
) -> Result<Vec<Event>> {
    let since = main.run.last_active().until();
    if !workdir.newer_guarded_files(main, since).is_empty() {
        bail!(ralph_git::Error::ChangedByOthers);
    }
    let name = main.run.rescue_name("checkout", &step.to_string());
    let notes = workdir
        .checkout
        .fast_forward(main.base()?, commit, since, &name)?;
    workdir.set_base(main, commit.clone(), guarded.rooted_at(&main.dir))?;
    workdir.guarded.write()?;
    Ok(notices(notes))
}
