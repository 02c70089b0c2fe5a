//! Making a checkpoint of exactly the tree that was verified.

mod git_hooks;
mod message;

use std::sync::Arc;

use anyhow::Result;
use ralph_files::state_files;
use ralph_model::owner::{Failure, Owner};
use ralph_model::plan::Subject;
use ralph_model::turn::Step;
use ralph_model::verify::CommandFailure;
use ralph_model::{Event, LaneId, Oid, text};
use ralph_tasks::progress;
use ralph_tasks::progress::Entry;

use self::git_hooks::Outcome;
use super::gates::{self, new_gates};
use super::snapshot::{FILES_NAMED, plan_change};
use super::workdir::Desk;
use super::{Context, command, handover, memory, notices, outside_changes};
use crate::decide::{Assignment, Fault, Landing};
use crate::failpoint;
use crate::guarded_files::Guard;

pub const STORY_TRAILER: &str = "Ralph-Story";
pub const RUN_TRAILER: &str = "Ralph-Run";

/// A commit that is ready to be made.
struct Staged {
    message: String,
    /// Whether hooks or signing call for `git commit`.
    needs_git_commit: bool,
    guard: Guard,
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
        .at_desk(move |cx, desk| recheck(cx, desk, &assigned))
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
        .at_desk(move |cx, desk| stage(cx, desk, &assigned, &summary))
        .await?;
    failpoint::pass("staged");
    let outcome = make(cx, &work, &mut staged).await?;
    failpoint::pass("committed");

    let tree = staged.tree.clone();
    let committed = matches!(outcome, Outcome::Committed);
    let (commit, files) = cx
        .at_desk(move |cx, desk| look_after_hooks(cx, desk, &tree, committed))
        .await?;
    if let Some(commit) = commit
        && (files.is_empty() || (landing.deferred && holds_up(cx, &work).await?))
    {
        events.extend(
            cx.at_desk(move |cx, desk| accept(cx, desk, &work, staged, commit))
                .await?,
        );
        return Ok(events);
    }
    cx.at_desk(|cx, desk| {
        desk.checkout.uncommit(cx.base()?)?;
        desk.guard.write()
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
        cx.at_desk(move |_, desk| Ok(desk.checkout.commit_staged(&tree, &message)?))
            .await?;
        return Ok(Outcome::Committed);
    }
    let mut outcome = git_hooks::commit(cx, work, &staged.message).await?;
    if matches!(outcome, Outcome::FilesRefused(_)) {
        let guard = staged.guard.clone();
        let tree = staged.tree.clone();
        if let Some(formatted) = cx
            .at_desk(move |cx, desk| restage(cx, desk, &guard, &tree))
            .await?
        {
            (staged.guard, staged.tree) = formatted;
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
    desk: &mut Desk,
    guard: &Guard,
    staged: &Oid,
) -> Result<Option<(Guard, Oid)>> {
    let Some(guard) = guard.as_formatted() else {
        return Ok(None);
    };
    let now = desk.checkout.snapshot()?;
    if !changed_files(cx, desk, staged, &now)?.is_empty() {
        return Ok(None);
    }
    let tree = stage_with(cx, desk, &guard)?;
    Ok(Some((guard, tree)))
}

/// Fails unless the hook takes the same message without the work, and the agent has yet to hear of that.
async fn require_work_broke_hook(
    cx: &Arc<Context>,
    work: &Assignment,
    landing: &Landing,
    Staged { guard, message, .. }: Staged,
    hook: &str,
    refusal: &CommandFailure,
) -> Result<()> {
    let last_chance = landing.is_last_chance(refusal);
    let without_work = last_chance
        || !matches!(
            git_hooks::rehearse_without_work(cx, work, guard, &message).await?,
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
    Staged { guard, message, .. }: Staged,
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
    let rehearsed = git_hooks::rehearse_without_work(cx, work, guard, &message).await?;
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
fn recheck(cx: &Context, desk: &mut Desk, work: &Assignment) -> Result<(Vec<Event>, Vec<String>)> {
    let base = cx.base()?;
    let mut events = handover::guard_git_setup(cx, desk)?;
    if !desk.checkout.is_in_order(base, &work.tree) {
        let name = cx.rescue_name(work.subject.name(), &format!("git-{}", cx.step));
        events.extend(notices(desk.checkout.repair(base, &name)?.notes));
    } else if !cx.settings.review && cx.settings.judges.is_empty() {
        // Nothing has run since the files were last looked at.
        return Ok((events, Vec::new()));
    }
    let tree = desk.checkout.snapshot()?;
    Ok((events, changed_files(cx, desk, &work.tree, &tree)?))
}

fn stage(cx: &Context, desk: &mut Desk, work: &Assignment, summary: &str) -> Result<Staged> {
    let files = changed_files(cx, desk, cx.base()?, &work.tree)?;
    let mut guard = if cx.lane == LaneId::CHECKOUT {
        desk.guard.clone()
    } else {
        merged_guard(cx, desk, work)?
    };
    let summary = &super::secrets::redact_checkpoint(cx, desk, &mut guard, summary)?;
    let replanned = plan_change(cx, &guard);
    if let Subject::Story(story) = &work.subject {
        guard.mark(&story.id, true)?;
        let date = jiff::ZonedDateTime::now().datetime();
        let id = story.id.as_str();
        let entry = Entry {
            date,
            id,
            title: &story.title,
            summary,
            files: &files,
        };
        match progress::append(guard.notes.as_deref().unwrap_or_default(), &entry) {
            Ok(notes) => guard.notes = Some(notes.into_bytes()),
            Err(error) => {
                let file = crate::guarded_files::notes_path(&cx.origin.input);
                let text = format!("{} gets no entry for {id}: {error}", file.display());
                cx.noted.send(Event::Notice { text }).ok();
            }
        }
    }
    let tree = stage_with(cx, desk, &guard)?;
    let message = message::of(cx, &work.subject, summary)?;
    let needs_git_commit = desk.checkout.needs_git_commit();
    Ok(Staged {
        message,
        needs_git_commit,
        guard,
        replanned,
        tree,
        empty: files.is_empty(),
    })
}

fn stage_with(cx: &Context, desk: &mut Desk, guard: &Guard) -> Result<Oid> {
    guard.write()?;
    Ok(desk
        .checkout
        .stage(&[guard.committed_paths(), memory::for_checkpoint(cx)].concat())?)
}

/// The checkout's guarded files, with what the lane's agents were allowed to change in theirs.
fn merged_guard(cx: &Context, desk: &Desk, work: &Assignment) -> Result<Guard> {
    let checkout = cx.in_checkout();
    let current = checkout
        .desk
        .with(&checkout, |desk| Ok(desk.guard.clone()))?
        .rooted_at(&cx.dir);
    desk.guard.write()?;
    Ok(current
        .inspect(work.subject.story_id())
        .amended
        .unwrap_or(current))
}

/// Brings the branch and the checkout to a commit that was made on their tip, in another lane.
fn fast_forward(cx: &Context, desk: &mut Desk, commit: &Oid, guard: Guard) -> Result<Vec<Event>> {
    let since = outside_changes::last_active(cx).until();
    if !desk.newer_guarded_files(cx, since).is_empty() {
        return Err(ralph_git::Error::ChangedByOthers.into());
    }
    let name = cx.rescue_name("checkout", &cx.step.to_string());
    let said = desk
        .checkout
        .fast_forward(cx.base()?, commit, since, &name)?;
    desk.keep(cx, commit.clone(), guard.rooted_at(&cx.dir))?;
    desk.guard.write()?;
    Ok(notices(said))
}

/// The commit, if one was made, and the files that hooks changed in it or beside it.
fn look_after_hooks(
    cx: &Context,
    desk: &mut Desk,
    staged: &Oid,
    committed: bool,
) -> Result<(Option<Checkpoint>, Vec<String>)> {
    let commit = committed
        .then(|| desk.checkout.finish_commit())
        .transpose()?
        .map(|(commit, tree)| Checkpoint { commit, tree });
    let mut files = Vec::new();
    if let Some(Checkpoint { tree, .. }) = &commit {
        files = changed_files(cx, desk, staged, tree)?;
    }
    if files.is_empty() && desk.checkout.has_hooks() {
        let tree = desk.checkout.snapshot()?;
        files = changed_files(cx, desk, staged, &tree)?;
    }
    Ok((commit, files))
}

/// Some hooks change a file whenever they run, such as a version stamp, so what they made is checked as it is.
async fn holds_up(cx: &Arc<Context>, work: &Assignment) -> Result<bool> {
    let verified = work.tree.clone();
    let spares_the_tests = cx.at_desk(move |cx, desk| {
        let tree = desk.checkout.snapshot()?;
        Ok(gates::suspicion(cx, desk, &verified, &tree)?.is_empty())
    });
    Ok(spares_the_tests.await?
        && gates::run_all(cx, Step::Gates, Some(work))
            .await?
            .is_some_and(|gates| gates.failure.is_none()))
}

fn accept(
    cx: &Context,
    desk: &mut Desk,
    work: &Assignment,
    staged: Staged,
    made: Checkpoint,
) -> Result<Vec<Event>> {
    let Checkpoint { commit, tree } = made;
    let formatted = desk
        .checkout
        .has_hooks()
        .then(|| staged.guard.as_formatted())
        .flatten();
    let guard = formatted.unwrap_or(staged.guard);
    let mut events = Vec::from_iter(staged.replanned);
    if cx.lane != LaneId::CHECKOUT {
        let checkout = cx.in_checkout();
        events.extend(checkout.desk.with(&checkout, |desk| {
            fast_forward(&checkout, desk, &commit, guard.clone())
        })?);
    }
    desk.keep(cx, commit.clone(), guard)?;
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
fn changed_files(cx: &Context, desk: &Desk, from: &Oid, to: &Oid) -> Result<Vec<String>> {
    if from == to {
        return Ok(Vec::new());
    }
    let guarded = cx.origin.guarded().paths();
    let paths = desk
        .checkout
        .repo()
        .changes(from, to)?
        .into_iter()
        .map(|change| change.path);
    Ok(paths
        .filter(|path| {
            !guarded
                .iter()
                .any(|ours| std::path::Path::new(path).starts_with(ours))
        })
        .filter(|path| !state_files::include(path))
        .take(FILES_NAMED)
        .collect())
}
