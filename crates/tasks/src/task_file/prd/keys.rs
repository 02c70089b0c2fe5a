//! What the keys of a `prd.json` mean, in any letter case and with any separators.

use jsonc_parser::ast::Value;

use crate::syntax::jsonc::{self, Member};
use crate::task_file::keywords::Folded;

/// Returns the value of the first of `keys`, which are folded, that `object` has and that is not null.
pub fn get<'a>(object: &'a Value<'a>, keys: &[&str]) -> Option<&'a Value<'a>> {
    keys.iter().find_map(|key| {
        jsonc::properties(object)
            .find(|p| !jsonc::is_null(p.value) && Folded::new(p.name()).as_str() == *key)
            .map(|p| p.value)
    })
}

/// Returns the string or number under `key`.
pub fn scalar<'a>(object: &'a Value<'a>, key: &str) -> Option<&'a str> {
    jsonc::scalar(get(object, &[key])?)
}

/// Returns the first string or number under one of `keys` that is not empty.
pub fn word<'a>(object: &'a Value<'a>, keys: &[&str]) -> Option<&'a str> {
    keys.iter()
        .find_map(|key| scalar(object, key).filter(|word| !word.is_empty()))
}

/// Returns each property of `object` with its meaning.
pub fn fields<'a>(object: &'a Value<'a>) -> impl Iterator<Item = (Field, Member<'a>)> {
    jsonc::properties(object).map(|property| (Field::of(property.name()), property))
}

/// Returns the properties of `object` that mean `field`.
pub fn all<'a>(object: &'a Value<'a>, field: Field) -> impl Iterator<Item = Member<'a>> {
    fields(object).filter_map(move |(other, property)| (other == field).then_some(property))
}

/// Returns the properties of a story's `object` that Ralph only passes on.
pub fn unknown<'a>(object: &'a Value<'a>) -> impl Iterator<Item = Member<'a>> {
    let is_unknown = |field| matches!(field, Field::Gates | Field::Other);
    fields(object).filter_map(move |(field, property)| is_unknown(field).then_some(property))
}

/// A key of a story. Where several serve one end, the lowest number wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    Id(u8),
    Title(u8),
    Description,
    Criteria,
    Notes,
    Priority,
    Dependencies,
    Role,
    ResearchTopics,
    Researched,
    ExplorationTopics,
    Explored,
    // The markers, in the order in which they win a conflict.
    Passes,
    Flag,
    Status,
    CompletedPasses,
    Gates,
    Batch,
    /// What a tracker writes beside a new status.
    Stamp,
    Other,
}

impl Field {
    pub fn of(key: &str) -> Self {
        match Folded::new(key).as_str() {
            "id" => Self::Id(0),
            "storyid" | "taskid" | "key" => Self::Id(1),
            "title" => Self::Title(0),
            "name" => Self::Title(1),
            "story" | "userstory" | "task" | "summary" | "subject" | "text" | "content" => {
                Self::Title(2)
            }
            "feature" | "requirement" => Self::Title(3),
            "description" | "desc" | "details" | "scope" | "body" | "goal" | "instructions"
            | "prompt" | "design" => Self::Description,
            "acceptancecriteria" | "acceptance" | "criteria" | "successcriteria"
            | "definitionofdone" | "steps" | "actionitems" | "verification" | "tests" | "test"
            | "teststrategy" | "subtasks" | "tasks" | "checklist" => Self::Criteria,
            "notes"
            | "note"
            | "completionnotes"
            | "implementationnotes"
            | "learnings"
            | "explorationresult" => Self::Notes,
            "role" => Self::Role,
            "researchtopics" => Self::ResearchTopics,
            "researchcompleted" => Self::Researched,
            "explorationtopics" => Self::ExplorationTopics,
            "explorationcompleted" => Self::Explored,
            "priority" | "prio" => Self::Priority,
            "dependencies" | "dependson" | "depends" | "deps" | "blockedby" => Self::Dependencies,
            "passes" => Self::Passes,
            "passed" | "passing" | "pass" | "done" | "isdone" | "complete" | "completed"
            | "iscomplete" | "iscompleted" | "finished" | "implemented" | "checked" => Self::Flag,
            "status" | "state" => Self::Status,
            "completedpasses" => Self::CompletedPasses,
            "gates"
            | "qualitygates"
            | "qualitychecks"
            | "testcommands"
            | "testcommand"
            | "verifycommand"
            | "verificationcommands" => Self::Gates,
            "parallelgroup" => Self::Batch,
            "updatedat" | "startedat" | "closedat" | "completedat" | "closereason" => Self::Stamp,
            _ => Self::Other,
        }
    }

    pub fn is_marker(self) -> bool {
        matches!(
            self,
            Self::Passes | Self::Flag | Self::Status | Self::CompletedPasses
        )
    }
}

/// How surely a key holds the stories.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ListKind {
    /// Its members usually hold lists of their own.
    Groups,
    /// Its members may be stories, groups, or mere prose about the product.
    Items,
    Stories,
}

impl ListKind {
    pub fn of(key: &str) -> Option<Self> {
        match Folded::new(key).as_str() {
            "userstories" | "stories" | "tasks" => Some(Self::Stories),
            "features" | "items" | "workitems" | "todos" | "backlog" | "requirements"
            | "issues" | "tickets" => Some(Self::Items),
            "epics" | "milestones" | "phases" | "sprints" | "stages" | "sections"
            | "categories" | "groups" | "modules" => Some(Self::Groups),
            _ => None,
        }
    }
}
