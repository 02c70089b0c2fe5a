//! What beads and Task Master mean beyond the usual keys: work that is put off or dropped, epics, kinds of link.

use std::collections::{HashMap, HashSet};

use jsonc_parser::ast::Value;
use ralph_model::plan::Story;
use ralph_model::{StoryId, text};

use super::keys::{self, Field, get, scalar};
use crate::error::Problem;
use crate::syntax::jsonc::{self, MAX_DEPTH, Member};
use crate::syntax::{Syntax, plain};
use crate::task_file::keywords::Folded;
use crate::task_file::outline::{self, StoryDraft};
use crate::task_file::{details, priority};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tracker {
    Beads,
    TaskMaster,
}

/// Why a record is not a story.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Omission {
    /// It is put off, and so is what waits for it.
    Deferred,
    /// It was dropped or is not work, and nothing waits for it.
    Dropped,
}

impl Tracker {
    pub fn of(syntax: Syntax, is_tagged: bool, records: &[(Member, usize)]) -> Option<Self> {
        let any = |test: fn(&Value) -> bool| records.iter().any(|(record, _)| test(record.value));
        let is_issue = |record: &Value| {
            get(record, &["issuetype"]).is_some()
                || matches!(scalar(record, "status"), Some("open" | "closed"))
        };
        if syntax == Syntax::JsonLines && any(is_issue) {
            Some(Self::Beads)
        } else {
            let is_task = |record: &Value| {
                get(record, &["teststrategy"])
                    .and(get(record, &["status"]))
                    .is_some()
            };
            (is_tagged || any(is_task)).then_some(Self::TaskMaster)
        }
    }

    /// Returns the tracker's statuses for open and for done.
    pub fn words(self) -> [&'static str; 2] {
        match self {
            Self::Beads => ["open", "closed"],
            Self::TaskMaster => ["pending", "done"],
        }
    }

    pub fn omission(self, record: &Value) -> Option<Omission> {
        if keys::fields(record).any(|(field, _)| matches!(field, Field::Passes | Field::Flag)) {
            return None;
        }
        let status = Folded::new(scalar(record, "status").unwrap_or_default());
        let is_set = |key| {
            get(record, &[key])
                .and_then(Value::as_boolean_lit)
                .is_some_and(|flag| flag.value)
        };
        let is_not_work = || {
            scalar(record, "type").is_some_and(|kind| kind == "memory")
                || matches!(
                    scalar(record, "issuetype"),
                    Some("message" | "event" | "agent" | "role")
                )
                || is_set("istemplate")
        };
        let is_gate = scalar(record, "issuetype") == Some("gate");
        match (self, status.as_str()) {
            (_, "cancelled" | "canceled" | "tombstone") => Some(Omission::Dropped),
            (_, "deferred") => Some(Omission::Deferred),
            (Self::TaskMaster, _) => None,
            _ if is_not_work() => Some(Omission::Dropped),
            (_, "closed") => is_gate.then_some(Omission::Dropped),
            (_, "blocked" | "pinned") => Some(Omission::Deferred),
            // A gate waits for something outside the file, and a conditional issue for another's failure.
            _ => (is_gate || linked(record, "conditional-blocks").is_some())
                .then_some(Omission::Deferred),
        }
    }

    /// Makes the dependencies of `drafts` what the tracker means by them, and takes out the open drafts that wait
    /// for deferred work. `records` are all that the file lists.
    pub fn link(
        self,
        drafts: &mut Vec<StoryDraft>,
        records: &[(Member, usize)],
        omitted: &mut Omitted,
    ) {
        for draft in drafts.iter_mut().filter(|draft| draft.rank.is_infinite()) {
            draft.rank = priority::MEDIUM;
        }
        let mut known: HashSet<_> = drafts.iter().map(|draft| draft.story.id.clone()).collect();
        match self {
            Self::Beads => link_epics(drafts, records, omitted),
            Self::TaskMaster => link_subtasks(drafts, &known, omitted),
        }
        omitted.defer_dependants(drafts);
        known.retain(|id| !omitted.ids.contains_key(id));
        // beads takes no notice of a blocker that is deleted, or is in another project.
        let counts = |id: &StoryId| {
            known.contains(id) || (self != Self::Beads && !omitted.ids.contains_key(id))
        };
        drafts
            .iter_mut()
            .for_each(|draft| draft.story.depends_on.retain(counts));
    }
}

/// The records that are not stories.
#[derive(Debug, Default)]
pub struct Omitted {
    pub ids: HashMap<StoryId, Omission>,
    /// Where each record starts.
    pub offsets: HashSet<usize>,
    deferred: Vec<(usize, StoryId)>,
}

impl Omitted {
    pub fn add(&mut self, record: &Value, omission: Omission) {
        let offset = jsonc::span(record).start;
        self.offsets.insert(offset);
        if let Some(id) = scalar(record, "id") {
            self.insert(offset, id.into(), omission);
        }
    }

    fn insert(&mut self, offset: usize, id: StoryId, omission: Omission) {
        self.offsets.insert(offset);
        self.deferred
            .extend((omission == Omission::Deferred).then(|| (offset, id.clone())));
        self.ids.insert(id, omission);
    }

    fn is_deferred(&self, id: &StoryId) -> bool {
        self.ids.get(id) == Some(&Omission::Deferred)
    }

    fn defer_dependants(&mut self, drafts: &mut Vec<StoryDraft>) {
        let mut dependants: HashMap<_, Vec<_>> = HashMap::new();
        for draft in drafts.iter().filter(|draft| !draft.story.done) {
            for other in &draft.story.depends_on {
                dependants.entry(other).or_default().push(draft);
            }
        }
        let mut next = 0;
        while let Some((_, id)) = self.deferred.get(next) {
            for draft in dependants.remove(id).unwrap_or_default() {
                let offset = draft.entry.span.start;
                if !self.offsets.contains(&offset) {
                    self.insert(offset, draft.story.id.clone(), Omission::Deferred);
                }
            }
            next += 1;
        }
        drafts.retain(|draft| !self.offsets.contains(&draft.entry.span.start));
    }

    pub fn warning(&self) -> Option<Problem> {
        let ids: Vec<_> = self.deferred.iter().map(|(_, id)| id.as_str()).collect();
        let cause = format!(
            "work that is deferred or blocked, or waits for such, is not run: {}",
            text::first_few(&ids)
        );
        Some(Problem::at(
            self.deferred.first()?.0,
            cause,
            "To have it done, change its status",
        ))
    }
}

/// Returns whether a dependency is one of beads' links that hold nothing up, such as `related`, or that name an epic.
pub fn is_loose_link(dependency: &Value) -> bool {
    get(dependency, &["dependsonid"]).is_some()
        && !matches!(
            scalar(dependency, "type"),
            None | Some("" | "blocks" | "waits-for")
        )
}

/// Makes an epic wait for its children, and the children for whatever blocks the epic.
fn link_epics(drafts: &mut [StoryDraft], records: &[(Member, usize)], omitted: &Omitted) {
    let link = |record| scalar(record, "id").zip(linked(record, "parent-child"));
    let links = records.iter().filter_map(|(record, _)| link(record.value));
    let links: Vec<(StoryId, StoryId)> = links
        .map(|(child, parent)| (child.into(), parent.into()))
        .collect();
    let parents: HashMap<_, _> = links
        .iter()
        .map(|(child, parent)| (child, parent))
        .collect();
    let epics_of = |id: &StoryId| -> Vec<&StoryId> {
        std::iter::successors(parents.get(id), |&&epic| parents.get(epic))
            .take(MAX_DEPTH)
            .copied()
            .collect()
    };
    let index: HashMap<_, _> = drafts
        .iter()
        .enumerate()
        .map(|(n, draft)| (draft.story.id.clone(), n))
        .collect();
    let stated: Vec<_> = drafts
        .iter()
        .map(|draft| (draft.story.depends_on.clone(), draft.story.title.clone()))
        .collect();
    let count = drafts.len();
    let mut summaries = HashMap::new();
    for (_, epic) in &links {
        if let Some(&n) = index.get(epic) {
            summaries
                .entry(epic)
                .or_insert_with(|| summary(&drafts[n].story));
        }
    }
    for draft in drafts.iter_mut() {
        let epics = epics_of(&draft.story.id);
        let story = &mut draft.story;
        for &epic in &epics {
            let blockers = index.get(epic).into_iter().flat_map(|&n| &stated[n].0);
            let outside = blockers.filter(|other| !epics_of(other).contains(&epic));
            story.depends_on.extend(outside.cloned());
        }
        story.depends_on.retain(|other| !epics.contains(&other));
        let deferred = epics.iter().filter(|epic| omitted.is_deferred(epic));
        story.depends_on.extend(deferred.copied().cloned());
        let around = epics.iter().rev().filter_map(|epic| summaries.get(epic));
        story
            .details
            .extend(details::belongs_to(around.map(String::as_str), count));
        if let Some(&epic) = epics.first().and_then(|epic| index.get(*epic)) {
            story.description = outline::part_of(&stated[epic].1, &story.description);
        }
    }
    for (child, parent) in &links {
        if let Some(&epic) = index.get(parent) {
            drafts[epic].story.depends_on.push(child.clone());
        }
    }
}

/// Returns what an epic's children are told of it: all but its notes, which change.
fn summary(epic: &Story) -> String {
    let criteria = epic.criteria.join("\n");
    let own = [
        ("title", &epic.title),
        ("description", &epic.description),
        ("criteria", &criteria),
    ];
    let details = epic.details.iter().map(|it| (it.name.as_str(), &it.text));
    let entries = own
        .into_iter()
        .chain(details)
        .filter_map(|(key, text)| plain::entry(Some(key), text));
    plain::entry(Some("epic"), &Vec::from_iter(entries).join("\n")).unwrap_or_default()
}

/// Turns a dependency on the subtask `3.2` into one on the task `3`, whose criterion that is.
fn link_subtasks(drafts: &mut [StoryDraft], known: &HashSet<StoryId>, omitted: &Omitted) {
    let exists = |id: &StoryId| known.contains(id) || omitted.ids.contains_key(id);
    for draft in drafts {
        let own = draft.story.id.clone();
        draft.story.depends_on.retain_mut(|other| {
            let task = other
                .as_str()
                .split_once('.')
                .map(|(task, _)| StoryId::from(task));
            let Some(task) = task.filter(|task| exists(task) && !exists(other)) else {
                return true;
            };
            *other = task;
            *other != own
        });
    }
}

/// Returns what the first of a beads issue's links of this `kind` points to.
fn linked<'a>(record: &'a Value<'a>, kind: &str) -> Option<&'a str> {
    let mut links = jsonc::members(get(record, &["dependencies"])?);
    let link = links.find(|link| scalar(link.value, "type") == Some(kind))?;
    scalar(link.value, "dependsonid")
}
