//! Sorting what is around the stories of a file of data: what is said of the plan, and what of a group of stories.

use std::collections::HashMap;

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use ralph_model::plan::{Detail, Plan};

use super::bookkeeping::{is_bookkeeping, is_progress};
use super::head;
use super::lists::Listing;
use crate::syntax::jsonc::{self, Member};
use crate::syntax::plain;
use crate::task_file::details;
use crate::task_file::keywords::Folded;

#[derive(Debug, Default)]
pub struct Surroundings {
    pub of_plan: Vec<Detail>,
    /// What each story's groups say, by the offset of its object.
    pub of_stories: HashMap<usize, Detail>,
}

/// Reads `scope`, which holds the `listing`. `plan` has its name, description and branch.
pub fn read<'a>(scope: &'a Value<'a>, listing: &'a Listing<'a>, plan: &'a Plan) -> Surroundings {
    let mut reader = Reader {
        listing,
        plan,
        groups: Vec::new(),
        found: Surroundings::default(),
    };
    if listing.is_bare() {
        reader.list("groups", scope);
    } else {
        reader.top(scope);
    }
    reader.found
}

struct Reader<'a> {
    listing: &'a Listing<'a>,
    plan: &'a Plan,
    /// What the groups around the current list say, outermost first.
    groups: Vec<String>,
    found: Surroundings,
}

impl<'a> Reader<'a> {
    /// Reads the object that has the list of stories, or a wrapper around it.
    fn top(&mut self, object: &'a Value<'a>) {
        for property in jsonc::properties(object) {
            if self.first_story_in(property.value).is_none() {
                let detail = head::detail(self.plan, property).filter(|_| !self.is_copy(property));
                self.found.of_plan.extend(detail);
            } else if std::ptr::eq(object, self.listing.holder) {
                self.list(property.name(), property.value);
            } else {
                self.top(property.value);
            }
        }
    }

    fn list(&mut self, key: &str, list: &'a Value<'a>) {
        let groups = self.groups.iter().map(String::as_str);
        let belongs_to = details::belongs_to(groups, self.listing.stories.len());
        let mut without_stories = Vec::new();
        for member in jsonc::members(list) {
            match self.first_story_in(member.value) {
                Some(story) if std::ptr::eq(story, member.value) => {
                    let placed = belongs_to.clone().map(|detail| (story.start(), detail));
                    self.found.of_stories.extend(placed);
                }
                Some(_) => self.group(key, member),
                None => without_stories.push(member),
            }
        }
        let text = plain::members(without_stories);
        self.found.of_plan.extend(details::detail(key, &text));
    }

    fn group(&mut self, list_key: &str, group: Member<'a>) {
        let (lists, own): (Vec<_>, Vec<_>) = jsonc::properties(group.value)
            .filter(|it| !is_bookkeeping(it) && !is_progress(it) && !self.is_copy(*it))
            .partition(|property| self.first_story_in(property.value).is_some());
        let own = plain::members(own);
        let parts = [group.name(), &own].into_iter();
        let text = Vec::from_iter(parts.filter(|part| !part.is_empty())).join("\n");
        let entry = plain::entry(Some(&singular(list_key)), &text);
        self.groups.push(entry.unwrap_or_default());
        for list in lists {
            self.list(list.name(), list.value);
        }
        self.groups.pop();
    }

    /// Returns the first story that `value` is or holds.
    fn first_story_in(&self, value: &Value) -> Option<&'a Value<'a>> {
        let stories = &self.listing.stories;
        let next = stories.partition_point(|(story, _)| story.value.start() < value.start());
        let story = stories.get(next)?.0.value;
        (story.start() < value.end()).then_some(story)
    }

    fn is_copy(&self, property: Member) -> bool {
        self.listing.copies.contains(&property.value.start())
    }
}

/// Returns `epic` for `Epics`.
fn singular(list_key: &str) -> String {
    let key = Folded::new(list_key);
    match key.as_str().strip_suffix("ies") {
        Some(stem) => format!("{stem}y"),
        None => key.as_str().trim_end_matches('s').to_owned(),
    }
}
