//! How each story of a run stands, and which diff is its own.

use std::collections::{HashMap, HashSet};

use ralph_model::status::{BlockedKind, BlockedWork, RunStatus};
use ralph_model::turn::Usage;
use ralph_model::{Oid, StoryId};
use serde::Serialize;

use super::RunHistory;
use super::diffs::{Diff, DiffStage};

#[derive(Debug, PartialEq, Serialize)]
pub struct StoryRow<'a> {
    pub id: &'a StoryId,
    pub title: &'a str,
    pub state: StoryState,
    pub attempts: u32,
    pub worked_ms: u64,
    pub usage: Usage,
    /// Its checkpoint, if this run made one and it is on the branch.
    pub commit: Option<&'a Oid>,
    /// Why it is blocked, dropped or waiting.
    pub reason: Option<&'a str>,
    /// Whether it has work that `ralph accept` would take.
    pub set_aside: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StoryState {
    Done,
    Running,
    Open,
    /// It needs a story that is blocked or dropped.
    Waiting,
    Blocked,
    Dropped,
}

impl StoryState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Running => "running",
            Self::Open => "open",
            Self::Waiting => "waiting",
            Self::Blocked => "blocked",
            Self::Dropped => "dropped",
        }
    }

    pub fn of(work: &BlockedWork) -> Self {
        match work.kind {
            BlockedKind::Blocked => Self::Blocked,
            BlockedKind::Dropped => Self::Dropped,
            BlockedKind::Waiting => Self::Waiting,
        }
    }
}

/// Returns how many stories are blocked, dropped and waiting, as [`rows`] has them. No count is zero.
pub fn held_up(run: &RunStatus) -> impl Iterator<Item = (usize, StoryState)> {
    let count = |state| {
        let stories = run.blocked.iter().filter(|work| work.story.is_some());
        let alike = stories.filter(|work| StoryState::of(work) == state);
        (alike.count(), state)
    };
    let states = [
        StoryState::Blocked,
        StoryState::Dropped,
        StoryState::Waiting,
    ];
    states.map(count).into_iter().filter(|(n, _)| *n > 0)
}

/// Returns a row for each story, in the plan's order.
pub fn rows<'a>(run: &'a RunStatus, history: &'a RunHistory) -> Vec<StoryRow<'a>> {
    let kept = history.checkpoints.iter().filter(|done| done.kept);
    let commits: HashMap<_, _> = kept.map(|it| (it.story.as_ref(), &it.commit)).collect();
    let held_up = || run.blocked.iter();
    let blocked: HashMap<_, _> = held_up().map(|it| (it.story.as_ref(), it)).collect();
    let active: HashSet<_> = run.active.iter().map(|it| it.story.as_ref()).collect();
    let set_aside: HashSet<_> = run.set_aside.iter().map(|it| &it.story).collect();
    let mut spent = HashMap::<_, (u64, Usage)>::new();
    for step in &history.steps {
        let (worked_ms, usage) = spent.entry(step.story.as_ref()).or_default();
        *worked_ms += step.worked_ms(run.worked_ms);
        *usage += step.usage;
    }

    let plan = &history.plan.stories;
    let listed: HashSet<_> = plan.iter().map(|story| &story.id).collect();
    // What was dropped from a roadmap's earlier PRDs is no longer in the plan.
    let earlier = held_up().filter_map(|it| Some((it.story.as_ref()?, &it.title, false)));
    let earlier = earlier.filter(|(id, ..)| !listed.contains(id));
    let stories = plan.iter().map(|it| (&it.id, &it.title, it.done));
    let row = |(id, title, is_done): (&'a StoryId, &'a String, bool)| {
        let key = Some(id);
        let blocked = blocked.get(&key);
        let (worked_ms, usage) = spent.get(&key).copied().unwrap_or_default();
        StoryRow {
            id,
            title,
            state: match blocked {
                Some(work) => StoryState::of(work),
                None if is_done => StoryState::Done,
                None if active.contains(&key) => StoryState::Running,
                None => StoryState::Open,
            },
            attempts: history.claims.attempts(id),
            worked_ms,
            usage,
            commit: commits.get(&key).copied().filter(|_| is_done),
            reason: blocked.map(|work| work.reason.as_str()),
            set_aside: set_aside.contains(id),
        }
    };
    earlier.chain(stories).map(row).collect()
}

/// Returns the diffs that may stand for a story, the best first. Some may change nothing.
pub fn diffs(run: &RunStatus, history: &RunHistory, story: &StoryId) -> Vec<Diff> {
    let all = history.diffs.all.values().rev();
    let mut own = Vec::from_iter(all.filter(|it| it.story.as_ref() == Some(story)).cloned());
    if let Some(done) = own.iter().find(|it| it.stage == DiffStage::Committed) {
        return vec![done.clone()];
    }
    // A later attempt may have left a draft, which an answer would bring back.
    let has_draft = own
        .first()
        .is_some_and(|it| it.stage == DiffStage::Blocked && it.saved.is_some());
    if !has_draft && let Ok(work) = set_aside(run, history, story) {
        return vec![work];
    }
    own.sort_by_key(|diff| diff.stage == DiffStage::Rival);
    own
}

/// Returns exactly what `ralph accept` would take.
pub fn set_aside(run: &RunStatus, history: &RunHistory, story: &StoryId) -> anyhow::Result<Diff> {
    let Some(work) = run.set_aside.iter().find(|work| work.story == *story) else {
        let story = ralph_model::text::shown(story.as_str());
        anyhow::bail!("{story} has no work that is set aside; it may have been settled meanwhile");
    };
    let mut all = history.diffs.all.values().rev();
    let same = all.find(|it| it.story.as_ref() == Some(story) && it.to == work.tree);
    Ok(Diff {
        at: same.map_or(run.updated, |it| it.at),
        story: Some(story.clone()),
        stage: DiffStage::Undone,
        from: work.base.clone(),
        to: work.tree.clone(),
        saved: same.and_then(|it| it.saved.clone()),
        is_outdated: false,
    })
}
