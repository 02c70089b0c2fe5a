//! A run's goal and how far it has come, without the bulk of the task file.

use std::collections::{BTreeMap, BTreeSet};

use ralph_model::fit::{self, Keep};
use ralph_model::goal::Goal;
use ralph_model::plan::{Detail, Plan, PlanEdit, Story, Topic};
use ralph_model::{StoryId, text};
use serde::{Deserialize, Serialize};

/// The summary is stored after every record, so these bound it: the goal, the plan's other fields, and the stories.
const GOAL_BYTES: usize = 16_000;
const DETAILS_BYTES: usize = 16_000;
const MAX_DETAILS: usize = 100;
const STORIES_BYTES: usize = 24_000;
/// Of a plan with more stories, only the titles are kept.
const STORIES_TOLD: usize = 40;
const REST: &str = "the task file has all of it";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PlanSummary {
    pub goal: String,
    #[serde(default)]
    pub details: Vec<Detail>,
    #[serde(default)]
    pub by_agents: BTreeSet<StoryId>,
    /// Empty in a task loop.
    pub stories: Vec<StorySummary>,
    #[serde(default)]
    pub growth: Growth,
}

/// Additions to the plan since it was last seen to near its end.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Growth {
    pub times: u32,
    open_at_first: usize,
    open_at_most: usize,
}

impl Growth {
    /// A smaller fall in the open stories may be only the dip between two additions.
    const REAL_FALL: usize = 10;

    /// Returns the growth after one more addition, which has left `open` stories open.
    fn after(self, open: usize) -> Self {
        if self.times == 0
            || open < self.open_at_first
            || open + Self::REAL_FALL <= self.open_at_most
        {
            return Self {
                times: 1,
                open_at_first: open,
                open_at_most: open,
            };
        }
        Self {
            times: self.times + 1,
            open_at_most: self.open_at_most.max(open),
            ..self
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StorySummary {
    pub id: StoryId,
    pub title: String,
    #[serde(rename = "standing")]
    pub status: StoryStatus,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    depends_on: Vec<StoryId>,
    /// What it asks for, if the plan is small enough.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
}

impl StorySummary {
    fn of(story: &Story, known: Option<&Self>) -> Self {
        Self {
            id: story.id.clone(),
            title: text::line(&story.title, 100),
            depends_on: story.depends_on.clone(),
            text: ralph_briefing::story_parts(story).join("\n"),
            status: match (story.done, known.map(|it| it.status)) {
                (true, Some(StoryStatus::Accepted)) => StoryStatus::Accepted,
                (true, _) => StoryStatus::Given,
                (false, Some(StoryStatus::Blocked)) => StoryStatus::Blocked,
                (false, _) => StoryStatus::Open,
            },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoryStatus {
    Open,
    /// Marked done by someone other than this run.
    Given,
    Accepted,
    /// Blocked or dropped.
    Blocked,
}

impl StoryStatus {
    pub fn is_done(self) -> bool {
        matches!(self, Self::Given | Self::Accepted)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Given | Self::Accepted => "done",
            Self::Blocked => "blocked",
        }
    }
}

impl PlanSummary {
    pub fn of(goal: &Goal) -> Self {
        let words = match goal {
            Goal::Stories { .. } => "",
            Goal::Review(review) => &review.purpose,
            Goal::Finish(finish) => &finish.purpose(),
            Goal::Planned(planned) => &planned.to_string(),
            Goal::Task { text, .. } | Goal::Explore(Topic { question: text, .. }) => text,
        };
        let mut summary = Self {
            goal: fit::cut(words, GOAL_BYTES, Keep::Start, REST),
            ..Self::default()
        };
        if let Some(plan) = goal.plan() {
            summary.replan(plan);
        }
        summary
    }

    pub fn replan(&mut self, plan: &Plan) {
        let old = std::mem::take(&mut self.stories);
        let known = BTreeMap::from_iter(old.into_iter().map(|story| (story.id.clone(), story)));
        let name = plan.name.as_deref().unwrap_or_default();
        let goal = format!("{name}\n{}", plan.description);
        self.goal = fit::cut(goal.trim(), GOAL_BYTES, Keep::Start, REST);
        self.details = bounded(&plan.details);
        let summarise = |story: &Story| StorySummary::of(story, known.get(&story.id));
        self.stories = plan.stories.iter().map(summarise).collect();
        self.bound_stories();
    }

    fn bound_stories(&mut self) {
        let bytes: usize = self.stories.iter().map(|story| story.text.len()).sum();
        if bytes > STORIES_BYTES || self.stories.len() > STORIES_TOLD {
            self.stories.iter_mut().for_each(|story| story.text.clear());
        }
    }

    /// Applies a task file that was changed during the run.
    pub fn change(&mut self, plan: &Plan) {
        let before = self.stories.len();
        self.replan(plan);
        self.note_growth(before);
    }

    pub fn edit(&mut self, edit: &PlanEdit) {
        let before = self.stories.len();
        edit.apply(&mut self.stories, |item| &item.id, StorySummary::of);
        self.bound_stories();
        self.note_growth(before);
    }

    fn note_growth(&mut self, before: usize) {
        if self.stories.len() > before {
            self.growth = self.growth.after(self.count(StoryStatus::Open));
        }
    }

    fn count(&self, status: StoryStatus) -> usize {
        self.stories.iter().filter(|it| it.status == status).count()
    }

    pub fn status(&self, story: &StoryId) -> Option<StoryStatus> {
        Some(self.stories.iter().find(|it| it.id == *story)?.status)
    }

    pub fn mark(&mut self, story: &StoryId, status: StoryStatus) {
        if let Some(item) = self.stories.iter_mut().find(|item| item.id == *story) {
            item.status = status;
        }
    }

    /// Reopens the stories that this run accepted, except those in `done`.
    pub fn rewind(&mut self, done: &[StoryId]) {
        for item in &mut self.stories {
            if done.contains(&item.id) {
                item.status = StoryStatus::Accepted;
            } else if item.status == StoryStatus::Accepted {
                item.status = StoryStatus::Open;
            }
        }
    }

    /// Returns whether any story can be worked on. If none can, the run is about to end.
    pub fn has_work(&self) -> bool {
        let unfinished = || self.stories.iter().filter(|it| !it.status.is_done());
        let ids = BTreeSet::from_iter(unfinished().map(|story| &story.id));
        let is_ready = |story: &StorySummary| !story.depends_on.iter().any(|id| ids.contains(id));
        unfinished().any(|story| story.status == StoryStatus::Open && is_ready(story))
    }

    pub fn progress(&self) -> Option<String> {
        let done = self.count(StoryStatus::Given) + self.count(StoryStatus::Accepted);
        let blocked = self.count(StoryStatus::Blocked);
        let total = text::count(self.stories.len(), "story", "stories");
        (!self.stories.is_empty()).then(|| format!("{done} of {total} done, {blocked} blocked"))
    }
}

fn bounded(details: &[Detail]) -> Vec<Detail> {
    let (kept, others) = details.split_at(details.len().min(MAX_DETAILS));
    let sizes = Vec::from_iter(kept.iter().map(|detail| detail.text.len()));
    let shares = kept.iter().zip(fit::shares(&sizes, DETAILS_BYTES));
    let cut = shares.map(|(detail, share)| Detail {
        name: text::line(&detail.name, 200),
        text: fit::cut(&detail.text, share, Keep::Start, REST),
    });
    let note = (!others.is_empty()).then(|| Detail {
        name: format!("{} more fields", others.len()),
        text: format!("[Cut: {REST}.]"),
    });
    cut.chain(note).collect()
}
