//! The workflow of a task file: which stories are done, blocked or next.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use ralph_model::plan::{Plan, Story};
use ralph_model::planning::DroppedStory;
use ralph_model::status::{AgentStory, BlockedKind, BlockedWork, Ending, RunState, StoryCounts};
use ralph_model::work::WorkItem;
use ralph_model::{Event, StoryId, text};
use serde::{Deserialize, Serialize};

use super::preparation::Preparation;
use super::{Want, ending};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Backlog {
    pub plan: Arc<Plan>,
    given_up: BTreeMap<StoryId, GivenUp>,
    /// The research and exploration of each open story that has begun any.
    preparations: BTreeMap<StoryId, Preparation>,
    /// The stories that agents have added, each with the one that a plan review has put it before.
    by_agents: BTreeMap<StoryId, Option<StoryId>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct GivenUp {
    reason: String,
    saved: Option<String>,
    /// A dropped story stays out when the run is resumed; a blocked one is tried again.
    dropped: bool,
}

impl Backlog {
    pub fn new(plan: Plan) -> Self {
        Self {
            plan: Arc::new(plan),
            given_up: BTreeMap::new(),
            preparations: BTreeMap::new(),
            by_agents: BTreeMap::new(),
        }
    }

    /// The open stories whose dependencies are done, in the order of work.
    fn ready(&self) -> impl Iterator<Item = &Story> {
        let mut unfinished = None;
        self.open().filter(move |story| {
            story.depends_on.iter().all(|needed| {
                !unfinished
                    .get_or_insert_with(|| self.open().map(|s| &s.id).collect::<HashSet<_>>())
                    .contains(needed)
            })
        })
    }

    /// Stories that have begun keep their places; the rest of the `parallel` go to those that are
    /// next.
    pub fn wants(&self, active: &[&WorkItem], parallel: usize) -> Vec<Want> {
        let mut taken = HashSet::<_>::from_iter(active.iter().filter_map(|it| it.serves()));
        let begun = self.open().filter(|it| taken.contains(&it.id));
        let mut chosen = Vec::from_iter(
            begun
                .filter(|it| !self.is_given_up(&it.id))
                .take(taken.len()),
        );
        let workable = || self.ready().filter(|story| !self.is_given_up(&story.id));
        let mut waiting = self.unneeded_agent_stories();
        if workable().all(|story| waiting.contains(&story.id)) {
            waiting.clear();
        }
        let mut next = workable()
            .filter(|story| !waiting.contains(&story.id))
            .peekable();
        let batch = next.peek().map(|story| story.batch);
        for story in next.filter(|story| Some(story.batch) == batch) {
            if chosen.len() >= parallel {
                break;
            } else if taken.insert(&story.id) {
                chosen.push(story);
            }
        }
        let unprepared = Preparation::default();
        let being_built = HashSet::<_>::from_iter(active.iter().filter_map(|it| it.story_id()));
        let wants_of = |story: &Story| {
            let is_being_built = being_built.contains(&story.id);
            let preparation = self.preparations.get(&story.id).unwrap_or(&unprepared);
            match preparation.wants(story) {
                wants if !wants.is_empty() && !is_being_built => wants,
                _ => vec![Want::Work(WorkItem::Story(story.clone()))],
            }
        };
        chosen.into_iter().flat_map(wants_of).collect()
    }

    /// The stories that agents have added and that none of the owner's open stories needs, directly or not.
    fn unneeded_agent_stories(&self) -> HashSet<&StoryId> {
        let mut unneeded: HashSet<_> = self.by_agents.keys().collect();
        while !unneeded.is_empty() {
            let wanted = self
                .open()
                .filter(|it| !unneeded.contains(&it.id) && !self.is_given_up(&it.id));
            let wanted: HashMap<_, _> = wanted.map(|it| (&it.id, &it.depends_on)).collect();
            let needed: HashSet<_> = wanted.values().copied().flatten().collect();
            let comes_before = |id| self.by_agents[id].iter().any(|it| wanted.contains_key(it));
            let before = unneeded.len();
            unneeded.retain(|&id| !needed.contains(id) && !comes_before(id));
            if unneeded.len() == before {
                break;
            }
        }
        unneeded
    }

    pub fn is_agents(&self, id: &StoryId) -> bool {
        self.by_agents.contains_key(id)
    }

    pub fn agent_stories(&self) -> Vec<AgentStory> {
        let stories = self.plan.stories.iter();
        let describe = |story: &Story| AgentStory {
            story: story.id.clone(),
            title: text::line(&story.title, 200),
            done: story.done,
        };
        stories
            .filter(|it| self.is_agents(&it.id))
            .map(describe)
            .collect()
    }

    pub fn story(&self, id: &StoryId) -> Option<&Story> {
        self.plan.stories.iter().find(|story| story.id == *id)
    }

    pub fn is_given_up(&self, id: &StoryId) -> bool {
        self.given_up.contains_key(id)
    }

    pub fn is_dropped(&self, id: &StoryId) -> bool {
        self.given_up.get(id).is_some_and(|story| story.dropped)
    }

    /// The ref that holds the work of a story that was given up.
    pub fn saved(&self, id: &StoryId) -> Option<&String> {
        self.given_up.get(id)?.saved.as_ref()
    }

    pub fn dropped(&self) -> Vec<DroppedStory> {
        let describe = |story: &Story| {
            let given_up = self.given_up.get(&story.id).filter(|story| story.dropped)?;
            Some(DroppedStory {
                id: story.id.to_string(),
                title: story.title.clone(),
                reason: given_up.reason.clone(),
            })
        };
        self.plan.stories.iter().filter_map(describe).collect()
    }

    /// The stories that are blocked, and not dropped.
    pub fn blocked(&self) -> impl Iterator<Item = &StoryId> {
        self.given_up
            .iter()
            .filter(|(_, story)| !story.dropped)
            .map(|(id, _)| id)
    }

    pub fn done(&self) -> impl DoubleEndedIterator<Item = &Story> {
        self.plan.stories.iter().filter(|story| story.done)
    }

    /// The stories that are not done, including those that were given up.
    pub fn open(&self) -> impl Iterator<Item = &Story> {
        self.plan.stories.iter().filter(|story| !story.done)
    }

    pub fn counts(&self) -> StoryCounts {
        StoryCounts {
            total: self.plan.stories.len(),
            done: self.done().count(),
            blocked: self.given_up.len(),
        }
    }

    /// The stories that were given up, and those that need one of them, directly or not.
    pub fn blocked_work(&self) -> Vec<BlockedWork> {
        let waiting = self.waiting();
        let describe = |story: &Story| {
            let given_up = self.given_up.get(&story.id);
            let (kind, reason) = match given_up {
                Some(it) if it.dropped => (
                    BlockedKind::Dropped,
                    format!("{}; only `ralph resume --retry` reopens it", it.reason),
                ),
                Some(it) => (BlockedKind::Blocked, it.reason.clone()),
                None => (
                    BlockedKind::Waiting,
                    format!("it needs {}", waiting.get(&story.id)?),
                ),
            };
            Some(BlockedWork {
                story: Some(story.id.clone()),
                title: story.title.clone(),
                reason,
                saved: given_up.and_then(|it| it.saved.clone()),
                kind,
            })
        };
        self.open().filter_map(describe).collect()
    }

    /// The open stories that cannot begin because another was given up, each with the one that it needs.
    pub fn waiting(&self) -> HashMap<&StoryId, &StoryId> {
        let mut waiting = HashMap::new();
        if self.given_up.is_empty() {
            return waiting;
        }
        let mut dependants = HashMap::<_, Vec<_>>::new();
        for story in self.open().filter(|it| !self.is_given_up(&it.id)) {
            for needed in &story.depends_on {
                dependants.entry(needed).or_default().push(&story.id);
            }
        }
        let mut causes = VecDeque::from_iter(self.given_up.keys());
        while let Some(cause) = causes.pop_front() {
            for dependant in dependants.remove(cause).unwrap_or_default() {
                waiting.entry(dependant).or_insert(cause);
                causes.push_back(dependant);
            }
        }
        waiting
    }

    pub fn ending(&self) -> Ending {
        let counts = self.counts();
        let total = text::count(counts.total, "story", "stories");
        let mut reason = format!("{} of {total} done", counts.done);
        let open = counts.total - counts.done;
        if open == 0 {
            return ending(RunState::Done, reason);
        }
        reason += &format!(", {} blocked", counts.blocked);
        if open > counts.blocked {
            reason += &format!(", {} waiting for those", open - counts.blocked);
        }
        ending(RunState::Blocked, reason)
    }

    /// Folds in `event`. `finished` is the work that the event ends, if any.
    pub fn apply(&mut self, event: &Event, finished: Option<&WorkItem>) {
        let prepared = match event {
            Event::ProjectAmended { story, .. } => story.as_ref(),
            _ => finished
                .filter(|subject| subject.story().is_none())
                .and_then(WorkItem::serves),
        };
        let stories = &self.plan.stories;
        if let Some(story) = prepared.and_then(|id| stories.iter().find(|story| story.id == *id)) {
            let preparation = self.preparations.entry(story.id.clone()).or_default();
            preparation.apply(story, event, finished);
        }
        self.follow_agent_stories(event);
        match event {
            Event::PlanChanged { plan } => self.plan = Arc::new(plan.clone()),
            Event::PlanEdited(edit) => Arc::make_mut(&mut self.plan).edit(edit),
            Event::WorkAccepted {
                story: Some(id), ..
            } => self.set_done(id, true),
            Event::WorkBlocked {
                story: Some(id),
                reason,
                saved,
                ..
            } => self.give_up(id, reason, saved, false),
            Event::StoryDropped {
                story,
                reason,
                saved,
                ..
            } => {
                self.set_done(story, false);
                self.give_up(story, reason, saved, true);
            }
            Event::RunResumed { reopened } => self.given_up.retain(|id, _| !reopened.contains(id)),
            Event::OrderUndone {
                story: Some(story), ..
            }
            | Event::StoryReopened { story, .. } => _ = self.given_up.remove(story),
            Event::RunRewound { done, .. } => {
                self.preparations.clear();
                let done: HashSet<_> = done.iter().collect();
                for story in &mut Arc::make_mut(&mut self.plan).stories {
                    story.done = done.contains(&story.id);
                }
            }
            _ => return,
        }
        let stories = &self.plan.stories;
        let is_open = |id: &StoryId| stories.iter().any(|story| story.id == *id && !story.done);
        self.given_up.retain(|id, _| is_open(id));
        self.preparations.retain(|id, _| is_open(id));
    }

    fn follow_agent_stories(&mut self, event: &Event) {
        match event {
            Event::StoryAdded { story, needed_by } => {
                self.by_agents.insert(story.clone(), needed_by.clone());
            }
            Event::StorySplit { story, parts } => {
                let needing = self.by_agents.values_mut().flatten();
                needing
                    .filter(|it| *it == story)
                    .for_each(|it| it.clone_from(parts.first().unwrap_or(story)));
                if let Some(needed_by) = self.by_agents.remove(story) {
                    let parts = parts.iter().map(|part| (part.clone(), needed_by.clone()));
                    self.by_agents.extend(parts);
                }
            }
            // A person who has removed one may use its id for a story of their own.
            Event::CheckoutAdopted { .. } => {
                let stories = &self.plan.stories;
                self.by_agents
                    .retain(|id, _| stories.iter().any(|story| story.id == *id));
            }
            _ => {}
        }
    }

    fn set_done(&mut self, id: &StoryId, done: bool) {
        let stories = &mut Arc::make_mut(&mut self.plan).stories;
        if let Some(story) = stories.iter_mut().find(|story| story.id == *id) {
            story.done = done;
        }
    }

    fn give_up(&mut self, id: &StoryId, reason: &str, saved: &Option<String>, dropped: bool) {
        let entry = GivenUp {
            reason: reason.to_owned(),
            saved: saved.clone(),
            dropped,
        };
        self.given_up.insert(id.clone(), entry);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next_ids(backlog: &Backlog) -> String {
        let name = |want: &Want| match want {
            Want::Work(subject) => subject.name().to_owned(),
            Want::Write(_) | Want::Finish(_) => "?".to_owned(),
        };
        backlog.wants(&[], 3).iter().map(name).collect()
    }

    fn backlog_of(stories: impl Into<Vec<Story>>) -> Backlog {
        Backlog::new(Plan {
            stories: stories.into(),
            ..Plan::default()
        })
    }

    #[test]
    fn only_one_batch_is_built_at_a_time_and_a_blocked_story_holds_up_no_other() {
        let stories = [("A", 1), ("B", 2), ("C", 2), ("D", 3)].map(|(id, batch)| Story {
            batch,
            ..Story::new(id, id)
        });
        let mut backlog = backlog_of(stories);
        assert_eq!(next_ids(&backlog), "A");
        backlog.give_up(&"A".into(), "stuck", &None, false);
        assert_eq!(next_ids(&backlog), "BC");
        backlog.set_done(&"C".into(), true);
        assert_eq!(next_ids(&backlog), "B");
    }

    #[test]
    fn an_agents_story_waits_behind_the_owners_unless_one_of_those_needs_it() {
        let needs = [
            ("w", None),
            ("x", None),
            ("y", Some("x")),
            ("z", None),
            ("A", Some("y")),
            ("B", None),
        ];
        let mut backlog = backlog_of(needs.map(|(id, needed)| Story {
            depends_on: Vec::from_iter(needed.map(StoryId::from)),
            ..Story::new(id, id)
        }));
        for (story, needed_by) in [("w", None), ("x", None), ("y", None), ("z", Some("B"))] {
            let (story, needed_by) = (story.into(), needed_by.map(StoryId::from));
            backlog.apply(&Event::StoryAdded { story, needed_by }, None);
        }
        for (next, done) in [("xzB", "xzB"), ("y", "y"), ("A", "")] {
            assert_eq!(next_ids(&backlog), next);
            done.chars()
                .for_each(|id| backlog.set_done(&id.to_string().into(), true));
        }
        backlog.give_up(&"A".into(), "stuck", &None, false);
        assert_eq!(next_ids(&backlog), "w");
    }
}
