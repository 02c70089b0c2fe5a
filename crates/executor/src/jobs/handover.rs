//! Taking the checkout, leaving it to a person, and taking it back.

use std::sync::Arc;

use anyhow::{Context as _, Result};
use ralph_git::{Repo, Setup};
use ralph_model::event::Dispute;
use ralph_model::{Event, LaneId, Oid, StoryId, text};
use ralph_tasks::progress;

use super::workdir::{Workdir, saved_guarded_files};
use super::{Context, memory, notices, outside_changes, planning, snapshot, worktrees};
use crate::decide::{Consent, Fault};
use crate::guarded_files::GuardedFiles;
use crate::run::InputFile;
use crate::{blocking, launch};

pub async fn prepare(cx: &Arc<Context>) -> Result<Vec<Event>> {
    let to_update = cx.clone();
    let to_build = cx.clone();
    let to_take = cx.clone();
    blocking(move || catch_up(&to_update)).await?;
    if cx.origin.options.worktree {
        blocking(move || build_own_checkout(&to_build)).await?;
        if !worktrees::set_up(cx).await? {
            return Ok(Vec::new());
        }
    }
    blocking(move || take(&to_take)).await
}

/// A new run may name a branch that was merged long ago.
fn catch_up(cx: &Context) -> Result<()> {
    if cx.base.is_none() && ralph_git::find_root(&cx.origin.project).is_some() {
        Repo::open(&cx.origin.project, &cx.operator_env)?.catch_up(&cx.origin.branch)?;
    }
    Ok(())
}

/// The worktree starts from the run's branch if that exists, else from the project as it is committed.
fn build_own_checkout(cx: &Context) -> Result<()> {
    let project = Repo::open(&cx.origin.project, &cx.operator_env)?;
    let existing = project.resolve(&format!("refs/heads/{}", cx.origin.branch))?;
    let start = match &existing {
        Some(tip) => Some(tip.clone()),
        None => project.start_point(&cx.origin.branch, &cx.origin.guarded().paths())?,
    };
    worktrees::build(
        cx,
        &start.context("--worktree needs a commit to start from; make one first")?,
    )?;
    if existing.is_none() || GuardedFiles::read(&cx.dir, &cx.origin.guarded()).is_err() {
        let guarded = saved_guarded_files(cx)
            .or_else(|_| GuardedFiles::read(&cx.origin.project, &cx.origin.guarded()))?;
        guarded.rooted_at(&cx.dir).write()?;
    }
    Ok(())
}

fn take(cx: &Context) -> Result<Vec<Event>> {
    let mut said = Vec::new();
    if ralph_git::find_root(&cx.dir).is_none() {
        said.push(format!("made {} a git repository", cx.dir.display()));
        Repo::init(&cx.dir, &cx.operator_env)?;
    }
    hold(cx)?;
    if !cx.origin.options.worktree {
        said.extend(look_before_taking(cx)?);
    }
    let mut checkout = worktrees::take(cx)?;
    let mut events = worktrees::copy_untracked(cx, &mut checkout)?;
    git_setup(cx, checkout.repo()).note()?;
    // In a worktree, what is uncommitted is `setup`'s doing.
    if !cx.origin.options.worktree
        && checkout
            .commit_pending("chore: keep the changes that were uncommitted when the run began")?
            .is_some()
    {
        said.push("committed the uncommitted changes first".to_owned());
    }
    if let InputFile::Stories(file) = &cx.origin.input {
        let archived = progress::archive_if_new_branch(
            &cx.dir,
            file,
            &cx.origin.branch,
            jiff::ZonedDateTime::now().date(),
            |revision| {
                let repo = checkout.repo();
                repo.blob(&repo.resolve(revision).ok()??, file.to_str()?)
                    .ok()?
            },
        )?;
        said.extend(
            archived
                .folder
                .map(|folder| format!("archived the last branch's notes in {}", folder.display())),
        );
        if !archived.touched.is_empty() {
            checkout.commit_pending("chore: archive the previous branch's notes")?;
        }
    }

    let base = checkout.head()?.context("the run's branch has no commit")?;
    let guarded = GuardedFiles::read(&cx.dir, &cx.origin.guarded())?;
    events.extend(notices(said));
    // The branch may have been there already, with stories done on it.
    events.extend(snapshot::plan_change(cx, &guarded));
    events.extend(planning::news(cx, &guarded)?);
    events.push(Event::RunPrepared {
        dir: cx.dir.clone(),
        base: base.clone(),
        tree: checkout.snapshot()?,
    });
    cx.workdir.put(Workdir::new(cx, checkout, guarded, base)?);
    Ok(events)
}

/// Checks again what the preflight did, since a crash may have come between, and says what the run finds.
fn look_before_taking(cx: &Context) -> Result<Vec<String>> {
    let repo = worktrees::open(cx)?;
    let origin = &cx.origin;
    let inherited = launch::require_committed(&repo, &origin.guarded(), origin.options.allow_dirty)
        .map_err(|refusal| Fault::of_tooling(format!("{refusal:#}")))?;
    let mut said = Vec::from_iter(inherited.map(|work| {
        let files = text::some_of(&work.files());
        format!(
            "run {} left unfinished work in {files}; it is committed only with work that passes the gates",
            work.run
        )
    }));
    if origin.options.allow_dirty
        && let Some(scaffold) = launch::scaffold(&repo, &origin.guarded(), &origin.options)?
    {
        scaffold.stage(&repo)?;
    }
    // A new branch starts from `HEAD`, and so has its commits.
    if repo
        .resolve(&format!("refs/heads/{}", origin.branch))?
        .is_some()
    {
        said.extend(repo.save_detached_head()?);
    }
    Ok(said)
}

/// Takes the run up again after the executor was away.
pub fn recover(cx: &Context) -> Result<()> {
    let project = Repo::open(&cx.origin.project, &cx.operator_env)?;
    project.forget_unfinished_worktrees(&cx.shared.home.run(&cx.run))?;
    hold(cx)
}

/// Keeps the runs of other state folders out of the project's checkout, until this one has ended.
fn hold(cx: &Context) -> Result<()> {
    if cx.origin.options.worktree {
        return Ok(());
    }
    launch::hold_checkout(&worktrees::open(cx)?, &cx.shared.home, &cx.run)
}

pub fn release(cx: &Context, own: Option<&StoryId>, vacate: bool) -> Result<Vec<Event>> {
    if vacate {
        worktrees::dismantle(cx)
    } else {
        cx.workdir
            .with(cx, |workdir| note_how_it_is_left(cx, workdir, own))
    }
}

pub fn git_setup<'a>(cx: &Context, repo: &'a Repo) -> Setup<'a> {
    Setup::of(
        repo,
        &cx.shared.home.checkout_state(&cx.run, LaneId::CHECKOUT),
    )
}

/// Comes before anything else that asks git. Beside a `--worktree` run, a change may well be a person's.
pub fn guard_git_setup(cx: &Context, workdir: &Workdir) -> Result<Vec<Event>> {
    let setup = git_setup(cx, workdir.checkout.repo());
    Ok(notices(if cx.origin.options.worktree {
        setup.report()?
    } else {
        setup.restore()?
    }))
}

fn note_how_it_is_left(
    cx: &Context,
    workdir: &mut Workdir,
    own: Option<&StoryId>,
) -> Result<Vec<Event>> {
    // A frozen agent's edits to these must not pass for a person's on resuming.
    let mut events = guard_git_setup(cx, workdir)?;
    let inspection = workdir.guarded.inspect(own);
    events.extend(snapshot::put_back(cx, workdir, inspection)?.0);
    let head = workdir
        .checkout
        .head()?
        .map_or_else(|| cx.base().cloned(), Ok)?;
    let tree = workdir.checkout.snapshot()?;
    workdir.checkout.edits_in_submodules()?;
    workdir.checkout.refresh_guarded()?;
    workdir.checkout.unpin_if_committed()?;
    events.extend(notices(workdir.checkout.hidden_sources()?));
    events.push(released(cx, workdir, head, tree, None)?);
    Ok(events)
}

/// Tells the next run which of the files are an agent's, and returns the event that tells this one.
pub fn released(
    cx: &Context,
    workdir: &Workdir,
    head: Oid,
    tree: Oid,
    dispute: Option<Dispute>,
) -> Result<Event> {
    if !cx.origin.options.worktree {
        workdir
            .checkout
            .repo()
            .record_unfinished(&cx.run, cx.base()?, &tree)?;
    }
    Ok(Event::CheckoutReleased {
        head,
        tree,
        dispute,
    })
}

pub fn adopt(
    cx: &Context,
    workdir: &mut Workdir,
    head: Oid,
    tree: Oid,
    consent: Consent,
) -> Result<Vec<Event>> {
    hold(cx)?;
    if consent == Consent::None
        && let Some(what) = workdir.checkout.obstacle_to_adopting(cx.base()?, &head)?
    {
        let dispute = Some(Dispute {
            reason: format!("{what}. {}", outside_changes::remedy_for_refs(cx)),
            files: Vec::new(),
        });
        return Ok(vec![Event::CheckoutReleased {
            head,
            tree,
            dispute,
        }]);
    }
    let adopted = workdir.checkout.adopt(cx.base()?, &head, &tree)?;
    // A frozen step is about to go on.
    if cx.workdir.has_workers() {
        workdir.checkout.heartbeat().start()?;
    }
    git_setup(cx, workdir.checkout.repo()).note()?;
    let mut guarded = GuardedFiles::read(&cx.dir, &cx.origin.guarded())?;
    let mut events = notices(adopted.notes);
    if consent == Consent::AfterDispute {
        let reopened = outside_changes::reopen_unchecked(
            cx,
            workdir.checkout.repo(),
            &adopted.base,
            &mut guarded,
        )?;
        guarded.write()?;
        events.extend(reopened);
    }
    events.extend(snapshot::plan_change(cx, &guarded));
    events.extend(planning::news(cx, &guarded)?);
    workdir.keep(cx, adopted.base.clone(), guarded)?;
    memory::adopt(cx);
    let mut changed = adopted.changed;
    changed.truncate(snapshot::FILES_NAMED);
    events.push(Event::CheckoutAdopted {
        base: adopted.base,
        tree: adopted.tree,
        changed,
    });
    Ok(events)
}
