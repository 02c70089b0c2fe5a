//! Taking back one rollback or drop, as the journal tells of it, and nothing that came after.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, bail, ensure};
use jiff::Timestamp;
use ralph_model::power::{Power, Scope, Target};
use ralph_model::status::State;
use ralph_model::{Event, LaneId, Oid, StoryId, VoteId, text};

use super::{Branch, Outcome, commits, land_under_work, plan_news, rewind, rewrite};
use crate::guarded_files::GuardedFiles;
use crate::jobs::Context;
use crate::jobs::update_plan::{self, Draft};
use crate::jobs::workdir::Workdir;
use crate::run::Run;

/// What an order did.
#[derive(Default)]
struct Done {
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

impl Done {
    fn read(cx: &Context, id: &VoteId) -> Result<Self> {
        let mut done = Self::default();
        let mut tip = None::<Oid>;
        let mut stories = BTreeMap::new();
        // Orders are carried out one at a time, in the order in which they came.
        let mut queue = Vec::new();
        commits::replay(cx, |event| {
            if queue.first() == Some(id) {
                done.observe(&event, tip.as_ref(), &stories);
            }
            match event {
                Event::OrderAccepted(order) => {
                    done.power = done
                        .power
                        .take()
                        .or((order.id == *id).then_some(order.power));
                    queue.push(order.id);
                }
                Event::OrderObeyed { order, .. } | Event::OrderFailed { order, .. } => {
                    queue.retain(|it| *it != order)
                }
                Event::OrderUndone { order, .. } => done.was_undone |= order == *id,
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
        })?;
        let id = text::line(id.as_str(), 100);
        ensure!(
            done.power.is_some(),
            "run {} has had no order `{id}`; `ralph votes` lists them",
            cx.run
        );
        ensure!(
            done.was_obeyed,
            "the order {id} was not carried out, so there is nothing to undo"
        );
        ensure!(!done.was_undone, "the order {id} has been undone already");
        ensure!(
            matches!(
                done.power,
                Some(
                    Power::Drop { .. }
                        | Power::Rollback {
                            to: Target::Attempt | Target::Checkpoint(_)
                        }
                )
            ),
            "only a rollback or a drop can be undone; `ralph votes {id}` says what that order did"
        );
        Ok(done)
    }

    /// `tip` is the branch's before the event, and `stories` are the lanes'.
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

    /// The story that it gave up.
    fn dropped(&self) -> Option<&StoryId> {
        if let Some(Power::Drop {
            story,
            criterion: None,
        }) = &self.power
        {
            Some(story)
        } else {
            None
        }
    }

    /// The change that is its saved work, if it saved some and the ref is still there.
    fn work(&self, branch: &Branch) -> Result<Option<(Oid, Oid)>> {
        let Some(name) = &self.saved else {
            return Ok(None);
        };
        Ok(branch
            .repo
            .resolve(&format!("{name}^"))?
            .zip(branch.repo.resolve(name)?))
    }

    /// `guarded` with the criterion that it dropped, if it dropped one.
    fn with_criterion(
        &self,
        guarded: &GuardedFiles,
        id: &VoteId,
    ) -> Result<Option<(GuardedFiles, String)>> {
        let Some(Power::Drop {
            story,
            criterion: Some(criterion),
        }) = &self.power
        else {
            return Ok(None);
        };
        let mut stories = guarded.plan().into_iter().flat_map(|plan| &plan.stories);
        let listed = stories
            .find(|it| it.id == *story)
            .with_context(|| format!("{story} is no longer in hand"))?;
        ensure!(
            !listed.done,
            "{story} has since been done without it; `ralph rollback --to` reopens the story"
        );
        let mut guarded = guarded.clone();
        let reason = format!("the order {id} was undone");
        guarded.edit_stories(|file| {
            Ok(file.add_criterion(story, criterion, &reason, Timestamp::now())?)
        })?;
        Ok(Some((
            guarded,
            format!("gave {story} back the criterion: {criterion}"),
        )))
    }
}

pub(super) fn work_out(cx: &Context, run: &Run, branch: &Branch, id: &VoteId) -> Result<Outcome> {
    let done = Done::read(cx, id)?;
    if done.with_criterion(&branch.guarded, id)?.is_some() {
        return Ok(Outcome::Files(Scope::Branch));
    }
    if let Some(story) = done.dropped() {
        ensure!(
            run.workflow
                .board()
                .is_some_and(|board| board.is_dropped(story)),
            "{story} has since been reopened, or its PRD is finished; `ralph status` shows what is still dropped"
        );
    }
    if let Some(moved) = &done.moved {
        let is_rollback = done.dropped().is_none();
        let rewrite = Box::new(rewrite::undo(
            cx,
            branch,
            id,
            moved.each_ref(),
            is_rollback,
        )?);
        return Ok(Outcome::Branch {
            scope: if is_rollback {
                Scope::Run
            } else {
                Scope::Branch
            },
            target: None,
            rewrite,
        });
    }

    let work = done.work(branch)?;
    if let Some(story) = done.dropped() {
        // Its draft is no part of another story's attempt.
        if work.is_some() && !branch.has_attempt && run.settings.parallel <= 1 {
            return Ok(Outcome::Files(Scope::Lane(LaneId::CHECKOUT)));
        }
        let draft = done
            .saved
            .as_ref()
            .map(|saved| format!("; `git show {saved}` has its draft"))
            .unwrap_or_default();
        let order = id.clone();
        let summary = format!("reopened {story}{draft}");
        return Ok(Outcome::Recorded(Box::new(Event::OrderUndone {
            order,
            summary,
            story: Some(story.clone()),
        })));
    }
    let (Some(work), Some(saved)) = (work, &done.saved) else {
        match (&done.saved, &done.worktrees[..]) {
            (Some(saved), _) => bail!("the saved work {saved} has been deleted"),
            (None, []) => bail!("that order took no work away, so there is nothing to undo"),
            (None, refs) => {
                bail!(
                    "its worktrees are gone; `git show` has their work: {}",
                    text::some_of(refs)
                )
            }
        }
    };
    ensure!(
        !(run.origin.options.worktree && run.status().state == State::Done),
        "the run is done and its worktree is gone; `git show {saved}` has the work"
    );
    let (tree, mut conflicts) = branch.editor().apply(&branch.files, &[work])?;
    conflicts.retain(|path| !branch.is_guarded(path));
    if branch.differing(&branch.files, &tree)?.is_empty() {
        ensure!(
            !conflicts.is_empty(),
            "the branch has all of that work, so there is nothing to undo"
        );
        bail!(
            "later work has changed {}; `git show {saved}` has what was there",
            text::some_of(&conflicts)
        );
    }
    let own = run
        .work()
        .find(|(_, work)| done.story.is_some() && work.subject.story_id() == done.story.as_ref());
    Ok(Outcome::Files(Scope::Lane(
        own.map_or(LaneId::CHECKOUT, |(lane, _)| lane),
    )))
}

pub fn carry_out(
    cx: &Context,
    workdir: &mut Workdir,
    run: &Run,
    id: &VoteId,
    scope: Scope,
) -> Result<Vec<Event>> {
    let done = Done::read(cx, id)?;
    let branch = Branch::in_workdir(cx, workdir, run)?;
    let undone = |summary| Event::OrderUndone {
        order: id.clone(),
        summary,
        story: done.dropped().cloned(),
    };
    if let Some((guarded, summary)) = done.with_criterion(&workdir.guarded, id)? {
        let draft = Draft {
            story: None,
            summary: summary.clone(),
            documents: Vec::new(),
            guarded,
        };
        return Ok([
            update_plan::commit(cx, workdir, draft)?,
            vec![undone(summary)],
        ]
        .concat());
    }

    let mut events = Vec::new();
    let mut said = Vec::new();
    if let Some(moved) = &done.moved {
        let rewrite = rewrite::undo(cx, &branch, id, moved.each_ref(), scope == Scope::Run)?;
        events = match scope {
            Scope::Run => rewind(cx, workdir, run, rewrite)?,
            _ => [
                land_under_work(cx, workdir, run, rewrite)?.1,
                Vec::from_iter(plan_news(cx, workdir)?),
            ]
            .concat(),
        };
        let what = done
            .dropped()
            .map_or("what the rollback took out", StoryId::as_str);
        said.push(format!(
            "put back {what}, at commit {}",
            workdir.base().short()
        ));
    } else {
        said.extend(done.dropped().map(|story| format!("reopened {story}")));
    }
    if let Some(work) = done.work(&branch)?.filter(|_| scope != Scope::Branch) {
        said.extend(restore(
            workdir,
            &branch,
            work,
            done.saved.as_deref().unwrap_or_default(),
        )?);
    }
    if !done.worktrees.is_empty() {
        said.push(format!(
            "the work of its worktrees stays in {}",
            text::some_of(&done.worktrees)
        ));
    }
    let summary = text::line(&said.join("; "), 2_000);
    let base = workdir.base();
    let tree = workdir.checkout.snapshot()?;
    events.push(match cx.lane {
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
    let (tree, mut conflicts) = branch.editor().apply(&now, &[work])?;
    conflicts.retain(|path| !branch.is_guarded(path));
    let files = branch.differing(&now, &tree)?;
    let mut said = Vec::new();
    if !files.is_empty() {
        workdir.checkout.replay(&base, &tree, &base)?;
        said.push(format!(
            "brought back the uncommitted work in {}",
            text::some_of(&files)
        ));
    }
    if !conflicts.is_empty() {
        said.push(format!(
            "left {} as later work has it, and `git show {saved}` has the rest",
            text::some_of(&conflicts)
        ));
    }
    Ok(said)
}
