//! What a story's object says that none of the story's fields took.

use jsonc_parser::ast::Value;
use ralph_model::plan::{Detail, Story};

use super::bookkeeping::{is_bookkeeping, is_progress};
use super::keys::{Field, get, scalar};
use super::story::Fields;
use super::{topics, tracker};
use crate::syntax::jsonc::{self, Member};
use crate::syntax::plain;
use crate::task_file::details::detail;
use crate::task_file::keywords::Folded;
use crate::task_file::priority;

/// Returns the details of `story`, which was read from `fields`, in the order of the file.
pub fn details(fields: &Fields, story: &Story) -> Vec<Detail> {
    fields
        .in_file_order()
        .into_iter()
        .filter_map(|(field, property)| detail(property.name(), &unread(field, property, story)))
        .collect()
}

fn unread(field: Field, property: Member, story: &Story) -> String {
    let value = property.value;
    let word = jsonc::scalar(value);
    let is_read = match field {
        Field::Criteria => return beside_assertions(value),
        Field::Dependencies => return links(value),
        Field::ResearchTopics | Field::ExplorationTopics => {
            let says_more = |topic: &&Value| topics::says_more(field, topic);
            let topics = topics::items(value).iter().filter(says_more);
            return plain::members(topics.map(Member::element));
        }
        Field::Id(_) => word == Some(story.id.as_str()),
        Field::Title(_) | Field::Role => word.is_some(),
        Field::Priority => word.and_then(priority::of_value).is_some(),
        Field::Batch => word.is_some_and(|word| word.parse::<u32>().is_ok()),
        Field::Flag | Field::Status => is_progress(&property),
        Field::Gates | Field::Other => is_bookkeeping(&property),
        Field::Description
        | Field::Notes
        | Field::Researched
        | Field::Explored
        | Field::Passes
        | Field::CompletedPasses
        | Field::Stamp => true,
    };
    if is_read {
        String::new()
    } else {
        plain::text(value)
    }
}

/// Returns the rest of each test of which only the `assertions` are criteria.
fn beside_assertions<'a>(criteria: &'a Value<'a>) -> String {
    let tests = topics::items(criteria).iter();
    let rest = tests.filter_map(|test| {
        get(test, &["assertions"])?;
        let is_other = |it: &Member| Folded::new(it.name()).as_str() != "assertions";
        let others = jsonc::properties(test).filter(|it| is_other(it) && !is_progress(it));
        plain::entry(None, &plain::members(others))
    });
    Vec::from_iter(rest).join("\n")
}

/// Returns beads' links that hold nothing up, and the dependencies that give more than an id.
fn links<'a>(dependencies: &'a Value<'a>) -> String {
    let links = jsonc::members(dependencies).filter_map(|Member { value: link, .. }| {
        let text = match scalar(link, "dependsonid") {
            Some(other) => {
                let kind = scalar(link, "type").filter(|&kind| kind != "parent-child")?;
                tracker::is_loose_link(link).then(|| format!("{kind}: {other}"))?
            }
            None => jsonc::properties(link).nth(1).map(|_| plain::text(link))?,
        };
        plain::entry(None, &text)
    });
    Vec::from_iter(links).join("\n")
}
