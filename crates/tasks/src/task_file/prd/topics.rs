//! The topics of a story that are yet to be researched or explored.

use std::collections::HashSet;

use jsonc_parser::ast::Value;
use ralph_model::plan::Topic;

use super::keys::{Field, get};
use super::story::{Fields, texts_of};
use crate::syntax::jsonc;
use crate::task_file::keywords::means_done;

/// Each approach is an agent and a worktree.
const MAX_APPROACHES: usize = 10;

const RESEARCH_QUESTIONS: [&str; 2] = ["topic", "question"];
const QUESTIONS: [&str; 4] = ["topic", "question", "title", "name"];
const APPROACHES: [&str; 3] = ["approaches", "options", "alternatives"];

pub fn research(fields: &Fields) -> Vec<String> {
    let topics = open(fields, Field::ResearchTopics, Field::Researched);
    distinct(topics.flat_map(|topic| texts_of(get(topic, &RESEARCH_QUESTIONS).unwrap_or(topic))))
}

pub fn exploration(fields: &Fields) -> Vec<Topic> {
    open(fields, Field::ExplorationTopics, Field::Explored)
        .filter_map(topic)
        .collect()
}

/// Returns whether a `topic` under `list` has keys beside those that are read.
pub fn says_more<'a>(list: Field, topic: &'a Value<'a>) -> bool {
    let (question, approaches) = match list {
        Field::ResearchTopics => (get(topic, &RESEARCH_QUESTIONS), None),
        _ => (get(topic, &QUESTIONS), get(topic, &APPROACHES)),
    };
    question.is_some() && jsonc::properties(topic).count() > 1 + usize::from(approaches.is_some())
}

/// Returns the topics under `list`, unless `flag` says that they are settled.
fn open<'a>(fields: &Fields<'a>, list: Field, flag: Field) -> impl Iterator<Item = &'a Value<'a>> {
    let is_settled = fields.all(flag).any(|property| match property.value {
        Value::BooleanLit(boolean) => boolean.value,
        value => jsonc::scalar(value).and_then(means_done) == Some(true),
    });
    fields
        .all(list)
        .filter(move |_| !is_settled)
        .flat_map(|property| items(property.value))
}

fn topic<'a>(value: &'a Value<'a>) -> Option<Topic> {
    let question = texts_of(get(value, &QUESTIONS).unwrap_or(value)).join("; ");
    let listed = get(value, &APPROACHES).map_or(&[][..], items);
    let mut approaches = distinct(listed.iter().flat_map(texts_of));
    approaches.truncate(MAX_APPROACHES);
    (!question.is_empty()).then_some(Topic {
        question,
        approaches,
    })
}

/// Returns an array's elements, or any other value as a list of one.
pub fn items<'a>(value: &'a Value<'a>) -> &'a [Value<'a>] {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), |array| &array.elements)
}

fn distinct(texts: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = HashSet::new();
    texts
        .filter(|text| seen.insert(text.to_lowercase()))
        .collect()
}
