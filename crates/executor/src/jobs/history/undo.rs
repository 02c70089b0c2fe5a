//! Takes back one rollback or drop, as the journal records it, and nothing that came after.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use ralph_model::power::{OrderScope, Power, RollbackTarget};
use ralph_model::status::RunState;
use ralph_model::{Event, LaneId, Oid, Record, RunId, StepId, StoryId, VoteId, text};

use super::apply::Apply;
use super::branch::Branch;
use super::rewrite::{self, Outcome};
use crate::guarded_files::GuardedFiles;
use crate::jobs::context::Workdir;
use crate::jobs::own_commit::OwnCommit;
use crate::run::Run;
use crate::store::Journal;

/// What an order did.
#[derive(Default)]
struct PastOrder {
    power: Option<Power>,
    was_obeyed: bool,
    was_undone: bool,
    /// The commits that it moved the branch from and to.
    moved: Option<[Oid; 2]>,
    /// The ref that has the uncommitted work that it took away, and that work's story.
    saved: Option<String>,
    story: Option<StoryId>,
    /// The refs that have the work of the worktrees that it removed.
    worktrees: Vec<String>,
}

impl PastOrder {
    fn read(journal: &Journal, run: &RunId, id: &VoteId) -> Result<Self> {
        let mut past = Self::default();
        let mut tip = None::<Oid>;
        let mut stories = BTreeMap::new();
        // Orders are carried out one at a time, in the order in which they came.
        let mut queue = Vec::new();
        journal.archive.replay(run, 0, |Record { event, .. }| {
            if queue.first() == Some(id) {
                past.observe(&event, tip.as_ref(), &stories);
            }
            match event {
                Event::OrderAccepted(order) => {
                    if order.id == *id {
                        past.power.get_or_insert(order.power);
                    }
                    queue.push(order.id);
                }
                Event::OrderObeyed { order, .. } | Event::OrderFailed { order, .. } => {
                    queue.retain(|it| *it != order)
                }
                Event::OrderUndone { order, .. } => past.was_undone |= order == *id,
                Event::AttemptBegun { lane, subject, .. } => {
                    _ = stories.insert(lane, subject.story_id().cloned())
                }
                Event::RunPrepared { base, .. }
                | Event::CheckoutAdopted { base, .. }
                | Event::ProjectAmended { base, .. }
                | Event::StoryDropped { base, .. }
                | Event::RunRewound { base, .. }
                | Event::WorkAccepted { commit: base, .. } => tip = Some(base),
                _ => {}
            }
            Ok(())
        })?;
        let id = text::line(id.as_str(), 100);
        ensure!(
            past.power.is_some(),
            "run {run} has had no order `{id}`; `ralph votes` lists them"
        );
        ensure!(
            past.was_obeyed,
            "the order {id} was not carried out, so there is nothing to undo"
        );
        ensure!(!past.was_undone, "the order {id} has been undone already");
        let can_be_undone = matches!(
            past.power,
            Some(
                Power::Drop { .. }
                    | Power::Rollback {
                        to: RollbackTarget::Attempt | RollbackTarget::Checkpoint(_)
                    }
            )
        );
        ensure!(
            can_be_undone,
            "only a rollback or a drop can be undone; `ralph votes {id}` says what that order did"
        );
        Ok(past)
    }

    /// Records an `event` that came while the order was in hand. `tip` is the branch's before the event,
    /// and `stories` are the lanes'.
    fn observe(
        &mut self,
        event: &Event,
        tip: Option<&Oid>,
        stories: &BTreeMap<LaneId, Option<StoryId>>,
    ) {
        let story_in = |lane| stories.get(&lane).cloned().flatten();
        match event {
            Event::OrderObeyed { .. } => self.was_obeyed = true,
            Event::WorkUndone { lane, saved, .. } | Event::WorkBlocked { lane, saved, .. } => {
                self.saved = saved.clone();
                self.story = story_in(*lane);
            }
            Event::WorktreeRemoved { saved, .. } => self.worktrees.extend(saved.clone()),
            Event::RunRewound {
                from, base, saved, ..
            } => {
                self.saved = saved.clone();
                self.story = story_in(LaneId::CHECKOUT);
                self.moved = (from != base).then(|| [from.clone(), base.clone()]);
            }
            Event::StoryDropped { base, .. } => {
                self.moved = tip
                    .filter(|tip| *tip != base)
                    .map(|tip| [tip.clone(), base.clone()]);
            }
            _ => {}
        }
    }

    /// Returns the story that the order gave up.
    fn dropped(&self) -> Option<&StoryId> {
        match &self.power {
            Some(Power::Drop {
                story,
                criterion: None,
            }) => Some(story),
            _ => None,
        }
    }

    /// Returns the order's saved work as a change, if it saved some and the ref is still there.
    fn work(&self, branch: &Branch) -> Result<Option<(Oid, Oid)>> {
        let Some(name) = &self.saved else {
            return Ok(None);
        };
        let parent = branch.repo.resolve(&format!("{name}^"))?;
        Ok(parent.zip(branch.repo.resolve(name)?))
    }

    /// Returns the commit that gives `guarded` back the criterion that the order dropped, if it dropped one.
    fn restore_criterion(&self, guarded: &GuardedFiles, id: &VoteId) -> Result<Option<OwnCommit>> {
        let Some(Power::Drop {
            story,
            criterion: Some(criterion),
        }) = &self.power
        else {
            return Ok(None);
        };
        let listed = guarded.stories().iter().find(|it| it.id == *story);
        let listed = listed.with_context(|| format!("{story} is no longer in hand"))?;
        ensure!(
            !listed.done,
            "{story} has since been done without it; `ralph rollback --to` reopens the story"
        );
        let mut draft = OwnCommit::of(guarded.clone());
        let reason = format!("the order {id} was undone");
        draft.guarded.edit_stories(|file| {
            Ok(file.add_criterion(story, criterion, &reason, Timestamp::now())?)
        })?;
        draft.summary = format!("gave {story} back the criterion: {criterion}");
        Ok(Some(draft))
    }
}

pub fn work_out(journal: &Journal, run: &Run, branch: &Branch, id: &VoteId) -> Result<Outcome> {
    let past = PastOrder::read(journal, &run.id, id)?;
    if past.restore_criterion(&branch.guarded, id)?.is_some() {
        return Ok(Outcome::Files(OrderScope::Branch));
    }
    if let Some(story) = past.dropped() {
        ensure!(
            run.workflow
                .backlog()
                .is_some_and(|backlog| backlog.is_dropped(story)),
            "{story} has since been reopened, or its PRD is finished; `ralph status` shows what is still dropped"
        );
    }
    if let Some(moved) = &past.moved {
        let scope = past
            .dropped()
            .map_or(OrderScope::Run, |_| OrderScope::Branch);
        let rewrite = rewrite::undo(branch, id, moved.each_ref(), scope)?;
        return Ok(Outcome::Branch(Box::new(rewrite)));
    }

    let work = past.work(branch)?;
    if let Some(story) = past.dropped() {
        // Its saved work must not be mixed into another story's attempt.
        if work.is_some() && !branch.has_attempt && run.settings.parallel <= 1 {
            return Ok(Outcome::Files(OrderScope::Lane(LaneId::CHECKOUT)));
        }
        let summary = match &past.saved {
            Some(saved) => format!("reopened {story}; `git show {saved}` has its draft"),
            None => format!("reopened {story}"),
        };
        return Ok(Outcome::Recorded(Box::new(Event::OrderUndone {
            order: id.clone(),
            summary,
            story: Some(story.clone()),
        })));
    }
    let (Some(work), Some(saved)) = (work, &past.saved) else {
        match (&past.saved, &past.worktrees[..]) {
            (Some(saved), _) => bail!("the saved work {saved} has been deleted"),
            (None, []) => bail!("that order took no work away, so there is nothing to undo"),
            (None, refs) => {
                bail!(
                    "its worktrees are gone; `git show` has their work: {}",
                    text::first_few(refs)
                )
            }
        }
    };
    ensure!(
        !(run.origin.options.worktree && run.status().state == RunState::Done),
        "the run is done and its worktree is gone; `git show {saved}` has the work"
    );
    let (tree, conflicts) = branch.apply(&branch.files, work)?;
    if branch.differing(&branch.files, &tree)?.is_empty() {
        ensure!(
            !conflicts.is_empty(),
            "the branch has all of that work, so there is nothing to undo"
        );
        bail!(
            "later work has changed {}; `git show {saved}` has what was there",
            text::first_few(&conflicts)
        );
    }
    let own = run
        .work()
        .find(|(_, work)| past.story.is_some() && work.subject.story_id() == past.story.as_ref());
    Ok(Outcome::Files(OrderScope::Lane(
        own.map_or(LaneId::CHECKOUT, |(lane, _)| lane),
    )))
}

pub fn carry_out(
    mut apply: Apply,
    journal: &Journal,
    step: StepId,
    id: &VoteId,
    scope: OrderScope,
) -> Result<Vec<Event>> {
    let Apply { lane, run, .. } = apply;
    let past = PastOrder::read(journal, &run.id, id)?;
    let branch = Branch::in_workdir(lane, apply.workdir, run)?;
    let undone = |summary| Event::OrderUndone {
        order: id.clone(),
        summary,
        story: past.dropped().cloned(),
    };
    if let Some(draft) = past.restore_criterion(&branch.guarded, id)? {
        let undone = undone(draft.summary.clone());
        let mut events = draft.commit(lane, apply.workdir, &branch.plan, step)?;
        events.push(undone);
        return Ok(events);
    }

    let mut events = Vec::new();
    let mut messages = Vec::new();
    if let Some(moved) = &past.moved {
        let rewrite = rewrite::undo(&branch, id, moved.each_ref(), scope)?;
        if scope == OrderScope::Run {
            events = apply.rewind(rewrite)?;
        } else {
            (_, events) = apply.under_work(rewrite)?;
            events.extend(apply.plan_changed()?);
        }
        let what = past
            .dropped()
            .map_or("what the rollback took out", StoryId::as_str);
        let base = apply.workdir.base();
        messages.push(format!("put back {what}, at commit {}", base.short()));
    } else {
        messages.extend(past.dropped().map(|story| format!("reopened {story}")));
    }
    if let Some(work) = past.work(&branch)?.filter(|_| scope != OrderScope::Branch) {
        let saved = past.saved.as_deref().unwrap_or_default();
        messages.extend(restore(apply.workdir, &branch, work, saved)?);
    }
    if !past.worktrees.is_empty() {
        let refs = text::first_few(&past.worktrees);
        messages.push(format!("the work of its worktrees stays in {refs}"));
    }
    let summary = text::line(&messages.join("; "), 2_000);
    let base = apply.workdir.base();
    let tree = apply.workdir.checkout.snapshot()?;
    events.push(match lane.id {
        LaneId::CHECKOUT => Event::ProjectAmended {
            story: None,
            summary: format!("undid the order {id}"),
            base,
            tree,
        },
        lane => Event::WorktreeCreated { lane, base, tree },
    });
    events.push(undone(summary));
    Ok(events)
}

/// Adds saved work to what is uncommitted in the lane, and says what came of that.
fn restore(
    workdir: &mut Workdir,
    branch: &Branch,
    work: (Oid, Oid),
    saved: &str,
) -> Result<Vec<String>> {
    let base = workdir.base();
    let now = workdir.checkout.snapshot()?;
    let (tree, conflicts) = branch.apply(&now, work)?;
    let files = branch.differing(&now, &tree)?;
    let mut messages = Vec::new();
    if !files.is_empty() {
        workdir.checkout.replay(&base, &tree, &base)?;
        let files = text::first_few(&files);
        messages.push(format!("brought back the uncommitted work in {files}"));
    }
    if !conflicts.is_empty() {
        messages.push(format!(
            "left {} as later work has it, and `git show {saved}` has the rest",
            text::first_few(&conflicts)
        ));
    }
    Ok(messages)
}
