//! Making a checkpoint of exactly the tree that was verified.

mod git_hooks;
mod message;

use std::sync::Arc;

use anyhow::Result;
use ralph_files::state_files;
use ralph_model::failure::{Failure, Owner};
use ralph_model::turn::Step;
use ralph_model::verify::CommandFailure;
use ralph_model::work::Subject;
use ralph_model::{Event, LaneId, Oid, text};
use ralph_tasks::progress;
use ralph_tasks::progress::Entry;

use self::git_hooks::Outcome;
use super::gates::{self, new_gates};
use super::snapshot::{FILES_NAMED, plan_change};
use super::workdir::Workdir;
use super::{Context, command, handover, memory, notices, outside_changes};
use crate::decide::{Assignment, Fault, Landing};
use crate::failpoint;
use crate::guarded_files::GuardedFiles;

pub const STORY_TRAILER: &str = "Ralph-Story";
pub const RUN_TRAILER: &str = "Ralph-Run";

/// A commit that is ready to be made.
struct Staged {
    message: String,
    /// Whether hooks or signing call for `git commit`.
    needs_git_commit: bool,
    guarded: GuardedFiles,
    /// What a lane's agents added to the plan.
    replanned: Option<Event>,
    tree: Oid,
    empty: bool,
}

struct Checkpoint {
    commit: Oid,
    tree: Oid,
}

pub async fn commit(cx: &Arc<Context>, work: Assignment, landing: Landing) -> Result<Vec<Event>> {
    let assigned = work.clone();
    let (mut events, files) = cx
        .with_workdir(move |cx, workdir| recheck(cx, workdir, &assigned))
        .await?;
    if !files.is_empty() {
        events.push(Event::CommitDeferred {
            lane: cx.lane,
            files,
        });
        return Ok(events);
    }
    let assigned = work.clone();
    let summary = landing.summary.clone();
    let mut staged = cx
        .with_workdir(move |cx, workdir| stage(cx, workdir, &assigned, &summary))
        .await?;
    failpoint::pass("staged");
    let outcome = make(cx, &work, &mut staged).await?;
    failpoint::pass("committed");

    let tree = staged.tree.clone();
    let committed = matches!(outcome, Outcome::Committed);
    let (commit, files) = cx
        .with_workdir(move |cx, workdir| look_after_hooks(cx, workdir, &tree, committed))
        .await?;
    if let Some(commit) = commit
        && (files.is_empty() || (landing.deferred && holds_up(cx, &work).await?))
    {
        events.extend(
            cx.with_workdir(move |cx, workdir| accept(cx, workdir, &work, staged, commit))
                .await?,
        );
        return Ok(events);
    }
    cx.with_workdir(|cx, workdir| {
        workdir.checkout.uncommit(cx.base()?)?;
        workdir.guarded.write()
    })
    .await?;
    let event = match outcome {
        _ if cx.leash.is_cancelled() => return Ok(events),
        Outcome::GitHung(how) => {
            return Err(Fault::of_tooling(format!(
                "`git commit` {how}; fix the signer, filter or post-commit hook that it waits for, then resume"
            )));
        }
        Outcome::GitFailed => {
            let said = command::last_words(cx).await?;
            return Err(Fault::of_tooling(format!(
                "git cannot commit, and no agent can fix that. It said: {said}"
            )));
        }
        Outcome::MessageRefused(hook, failure) => {
            require_work_broke_hook(cx, &work, &landing, staged, &hook, &failure).await?;
            Event::CommitRefused {
                lane: cx.lane,
                failure,
            }
        }
        // A hook that fixes files and then fails expects to be run again.
        Outcome::FilesRefused(failure) if files.is_empty() || landing.deferred => {
            require_works_fault(cx, &work, &landing, staged, &failure).await?;
            Event::CommitRefused {
                lane: cx.lane,
                failure,
            }
        }
        _ => Event::CommitDeferred {
            lane: cx.lane,
            files,
        },
    };
    // A rehearsal that was cut short has shown nothing.
    events.extend((!cx.leash.is_cancelled()).then_some(event));
    Ok(events)
}

/// Commits, and tries once more for each of the two things that Ralph can give way on: the layout of its own
/// files, and quoting the agent in the message.
async fn make(cx: &Arc<Context>, work: &Assignment, staged: &mut Staged) -> Result<Outcome> {
    if !staged.needs_git_commit {
        let tree = staged.tree.clone();
        let message = staged.message.clone();
        cx.with_workdir(move |_, workdir| Ok(workdir.checkout.commit_staged(&tree, &message)?))
            .await?;
        return Ok(Outcome::Committed);
    }
    let mut outcome = git_hooks::commit(cx, work, &staged.message).await?;
    if matches!(outcome, Outcome::FilesRefused(_)) {
        let guarded = staged.guarded.clone();
        let tree = staged.tree.clone();
        if let Some(formatted) = cx
            .with_workdir(move |cx, workdir| restage(cx, workdir, &guarded, &tree))
            .await?
        {
            (staged.guarded, staged.tree) = formatted;
            outcome = git_hooks::commit(cx, work, &staged.message).await?;
        }
    }
    if matches!(outcome, Outcome::MessageRefused(..)) {
        let bare = message::of(cx, &work.subject, "")?;
        if bare != staged.message {
            staged.message = bare;
            outcome = git_hooks::commit(cx, work, &staged.message).await?;
        }
    }
    Ok(outcome)
}

/// Stages Ralph's files as a hook has formatted them, if that is all that it changed in `staged`.
fn restage(
    cx: &Context,
    workdir: &mut Workdir,
    guarded: &GuardedFiles,
    staged: &Oid,
) -> Result<Option<(GuardedFiles, Oid)>> {
    let Some(guarded) = guarded.as_formatted() else {
        return Ok(None);
    };
    let now = workdir.checkout.snapshot()?;
    if !changed_files(cx, workdir, staged, &now)?.is_empty() {
        return Ok(None);
    }
    let tree = stage_with(cx, workdir, &guarded)?;
    Ok(Some((guarded, tree)))
}

/// Fails unless the hook takes the same message without the work, and the agent has yet to hear of that.
async fn require_work_broke_hook(
    cx: &Arc<Context>,
    work: &Assignment,
    landing: &Landing,
    Staged {
        guarded, message, ..
    }: Staged,
    hook: &str,
    refusal: &CommandFailure,
) -> Result<()> {
    let last_chance = landing.is_last_chance(refusal);
    let without_work = last_chance
        || !matches!(
            git_hooks::rehearse_without_work(cx, work, guarded, &message).await?,
            Outcome::GitFailed
        );
    let failure = Failure::Message {
        without_work,
        last_chance,
    };
    if failure.owner() == Owner::Work || cx.leash.is_cancelled() {
        return Ok(());
    }
    let subject = message.lines().next().unwrap_or_default();
    let said = command::last_words(cx).await?;
    let text = format!(
        "the {hook} hook refuses Ralph's message `{}`; fix the hook, or give a subject that it takes in ralph.yml, \
         such as `commit: \"PROJ-1 {{{{ title }}}}\"`. It said: {said}",
        text::line(subject, 200)
    );
    Err(Fault::of(failure, text))
}

/// Fails if no turn could satisfy the hook. It is tried without the work only where that could change the answer.
async fn require_works_fault(
    cx: &Arc<Context>,
    work: &Assignment,
    landing: &Landing,
    Staged {
        guarded, message, ..
    }: Staged,
    refusal: &CommandFailure,
) -> Result<()> {
    let symptom = refusal.symptom.as_ref();
    let last_chance = landing.is_last_chance(refusal);
    let failure = Failure::Hook {
        symptom,
        without_work: true,
        last_chance,
    };
    if failure.owner() == Owner::Work {
        return Ok(());
    }
    let rehearsed = git_hooks::rehearse_without_work(cx, work, guarded, &message).await?;
    if !matches!(rehearsed, Outcome::FilesRefused(again) if again.is_like(refusal)) {
        return Ok(());
    }
    let said = command::last_words(cx).await?;
    let text = format!(
        "the pre-commit hook fails in the same way without the agent's work; fix the hook, or what it complains \
         of. It said: {said}"
    );
    Err(Fault::of(failure, text))
}

/// Puts git in order once more, and names the files in which the tree is no longer the verified one.
fn recheck(
    cx: &Context,
    workdir: &mut Workdir,
    work: &Assignment,
) -> Result<(Vec<Event>, Vec<String>)> {
    let base = cx.base()?;
    let mut events = handover::guard_git_setup(cx, workdir)?;
    if !workdir.checkout.is_in_order(base, &work.tree) {
        let name = cx.rescue_name(work.subject.name(), &format!("git-{}", cx.step));
        events.extend(notices(workdir.checkout.repair(base, &name)?.notes));
    } else if !cx.settings.review && cx.settings.judges.is_empty() {
        // Nothing has run since the files were last looked at.
        return Ok((events, Vec::new()));
    }
    let tree = workdir.checkout.snapshot()?;
    Ok((events, changed_files(cx, workdir, &work.tree, &tree)?))
}

fn stage(cx: &Context, workdir: &mut Workdir, work: &Assignment, summary: &str) -> Result<Staged> {
    let files = changed_files(cx, workdir, cx.base()?, &work.tree)?;
    let mut guarded = if cx.lane == LaneId::CHECKOUT {
        workdir.guarded.clone()
    } else {
        merged_guard(cx, workdir, work)?
    };
    let summary = &super::secrets::redact_checkpoint(cx, workdir, &mut guarded, summary)?;
    let replanned = plan_change(cx, &guarded);
    if let Subject::Story(story) = &work.subject {
        guarded.mark(&story.id, true)?;
        let date = jiff::ZonedDateTime::now().datetime();
        let id = story.id.as_str();
        let entry = Entry {
            date,
            id,
            title: &story.title,
            summary,
            files: &files,
        };
        match progress::append(guarded.notes.as_deref().unwrap_or_default(), &entry) {
            Ok(notes) => guarded.notes = Some(notes.into_bytes()),
            Err(error) => {
                let file = crate::guarded_files::notes_path(&cx.origin.input);
                let text = format!("{} gets no entry for {id}: {error}", file.display());
                cx.noted.send(Event::Notice { text }).ok();
            }
        }
    }
    let tree = stage_with(cx, workdir, &guarded)?;
    let message = message::of(cx, &work.subject, summary)?;
    let needs_git_commit = workdir.checkout.needs_git_commit();
    Ok(Staged {
        message,
        needs_git_commit,
        guarded,
        replanned,
        tree,
        empty: files.is_empty(),
    })
}

fn stage_with(cx: &Context, workdir: &mut Workdir, guarded: &GuardedFiles) -> Result<Oid> {
    guarded.write()?;
    Ok(workdir
        .checkout
        .stage(&[guarded.committed_paths(), memory::for_checkpoint(cx)].concat())?)
}

/// The checkout's guarded files, with what the lane's agents were allowed to change in theirs.
fn merged_guard(cx: &Context, workdir: &Workdir, work: &Assignment) -> Result<GuardedFiles> {
    let checkout = cx.in_checkout();
    let current = checkout
        .workdir
        .with(&checkout, |workdir| Ok(workdir.guarded.clone()))?
        .rooted_at(&cx.dir);
    workdir.guarded.write()?;
    Ok(current
        .inspect(work.subject.story_id())
        .amended
        .unwrap_or(current))
}

/// Brings the branch and the checkout to a commit that was made on their tip, in another lane.
fn fast_forward(
    cx: &Context,
    workdir: &mut Workdir,
    commit: &Oid,
    guarded: GuardedFiles,
) -> Result<Vec<Event>> {
    let since = outside_changes::last_active(cx).until();
    if !workdir.newer_guarded_files(cx, since).is_empty() {
        return Err(ralph_git::Error::ChangedByOthers.into());
    }
    let name = cx.rescue_name("checkout", &cx.step.to_string());
    let said = workdir
        .checkout
        .fast_forward(cx.base()?, commit, since, &name)?;
    workdir.keep(cx, commit.clone(), guarded.rooted_at(&cx.dir))?;
    workdir.guarded.write()?;
    Ok(notices(said))
}

/// The commit, if one was made, and the files that hooks changed in it or beside it.
fn look_after_hooks(
    cx: &Context,
    workdir: &mut Workdir,
    staged: &Oid,
    committed: bool,
) -> Result<(Option<Checkpoint>, Vec<String>)> {
    let commit = committed
        .then(|| workdir.checkout.finish_commit())
        .transpose()?
        .map(|(commit, tree)| Checkpoint { commit, tree });
    let mut files = Vec::new();
    if let Some(Checkpoint { tree, .. }) = &commit {
        files = changed_files(cx, workdir, staged, tree)?;
    }
    if files.is_empty() && workdir.checkout.has_hooks() {
        let tree = workdir.checkout.snapshot()?;
        files = changed_files(cx, workdir, staged, &tree)?;
    }
    Ok((commit, files))
}

/// Some hooks change a file whenever they run, such as a version stamp, so what they made is checked as it is.
async fn holds_up(cx: &Arc<Context>, work: &Assignment) -> Result<bool> {
    let verified = work.tree.clone();
    let spares_the_tests = cx.with_workdir(move |cx, workdir| {
        let tree = workdir.checkout.snapshot()?;
        Ok(gates::suspicion(cx, workdir, &verified, &tree)?.is_empty())
    });
    Ok(spares_the_tests.await?
        && gates::run_all(cx, Step::Gates, Some(work))
            .await?
            .is_some_and(|gates| gates.failure.is_none()))
}

fn accept(
    cx: &Context,
    workdir: &mut Workdir,
    work: &Assignment,
    staged: Staged,
    made: Checkpoint,
) -> Result<Vec<Event>> {
    let Checkpoint { commit, tree } = made;
    let formatted = workdir
        .checkout
        .has_hooks()
        .then(|| staged.guarded.as_formatted())
        .flatten();
    let guarded = formatted.unwrap_or(staged.guarded);
    let mut events = Vec::from_iter(staged.replanned);
    if cx.lane != LaneId::CHECKOUT {
        let checkout = cx.in_checkout();
        events.extend(checkout.workdir.with(&checkout, |workdir| {
            fast_forward(&checkout, workdir, &commit, guarded.clone())
        })?);
    }
    workdir.keep(cx, commit.clone(), guarded)?;
    events.extend(new_gates::adopt(cx));
    let story = work.subject.story_id().cloned();
    events.push(Event::WorkAccepted {
        lane: cx.lane,
        story,
        commit,
        tree,
        empty: staged.empty,
    });
    Ok(events)
}

/// The first of the files that differ between two trees, Ralph's own aside.
fn changed_files(cx: &Context, workdir: &Workdir, from: &Oid, to: &Oid) -> Result<Vec<String>> {
    if from == to {
        return Ok(Vec::new());
    }
    let guarded_paths = cx.origin.guarded().paths();
    let paths = workdir
        .checkout
        .repo()
        .changes(from, to)?
        .into_iter()
        .map(|change| change.path);
    Ok(paths
        .filter(|path| {
            !guarded_paths
                .iter()
                .any(|ours| std::path::Path::new(path).starts_with(ours))
        })
        .filter(|path| !state_files::include(path))
        .take(FILES_NAMED)
        .collect())
}
