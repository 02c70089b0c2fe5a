//! Finding the stories in a document, however they are nested.

use std::collections::HashSet;

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;

use super::keys::{self, Field, ListKind};
use crate::error::{Problem, Result, named};
use crate::syntax::Syntax;
use crate::syntax::jsonc::{self, Member};
use crate::task_file::keywords::Folded;

/// What is listed under one key.
#[derive(Debug)]
pub struct Listing<'a> {
    /// The object that has the key, and so perhaps the project's name.
    pub holder: &'a Value<'a>,
    /// Each story, and the offset of the list that it is in.
    pub stories: Vec<(Member<'a>, usize)>,
    pub warnings: Vec<Problem>,
    /// The offsets of lists that only repeat the stories.
    pub copies: HashSet<usize>,
    key: &'a str,
    offset: usize,
    kind: ListKind,
}

impl Listing<'_> {
    /// Returns whether the document is nothing but its stories.
    pub fn is_bare(&self) -> bool {
        self.key.is_empty()
    }

    fn has_markers(&self) -> bool {
        self.stories
            .iter()
            .any(|(story, _)| has_marker(story.value))
    }

    fn ids(&self) -> Vec<Option<&str>> {
        let id = |story| jsonc::scalar(keys::all(story, Field::Id(0)).next()?.value);
        self.stories.iter().map(|(it, _)| id(it.value)).collect()
    }
}

pub fn find<'a>(root: &'a Value<'a>, syntax: Syntax) -> Result<Listing<'a>> {
    let bare = || list(root, "", root, ListKind::Items);
    let listing = match root {
        Value::Array(_) => bare()?,
        _ => match search(root)? {
            None if is_keyed_by_id(root) => bare()?,
            listing => listing,
        },
    };
    listing.ok_or_else(|| {
        let empty = jsonc::property(root, |key| ListKind::of(key).is_some());
        let offset = empty.map_or(root.start(), |empty| empty.start);
        Problem::at(offset, "no stories found", syntax.example())
    })
}

/// Recognises `{"US-1": {"passes": false}}`, but not `{"project": {"status": "done"}}`.
fn is_keyed_by_id(root: &Value) -> bool {
    jsonc::properties(root).all(|member| has_marker(member.value))
        && (jsonc::properties(root).count() > 1
            || jsonc::property(root, |key| key.contains(char::is_numeric)).is_some())
}

/// Returns the stories under a known key of `object`, or of an object that it wraps: `{"prd": {"tasks": []}}`.
fn search<'a>(object: &'a Value<'a>) -> Result<Option<Listing<'a>>> {
    // An empty `userStories` says where the stories belong: prose or an archive beside it is no stand-in.
    let has_empty_list = jsonc::properties(object).any(|property| {
        ListKind::of(property.name()) == Some(ListKind::Stories)
            && property
                .value
                .as_array()
                .is_some_and(|array| array.elements.is_empty())
    });
    match under_known_key(object)? {
        listing if has_empty_list => {
            return Ok(listing.filter(|l| l.kind == ListKind::Stories || l.has_markers()));
        }
        Some(listing) => return Ok(Some(listing)),
        None => {}
    }
    let mut wrapped = Vec::new();
    for property in jsonc::properties(object) {
        let found = search(property.value)?;
        wrapped.extend(found.map(|listing| Listing {
            key: property.name(),
            ..listing
        }));
    }
    choose(wrapped)
}

fn under_known_key<'a>(object: &'a Value<'a>) -> Result<Option<Listing<'a>>> {
    let mut listings = Vec::new();
    for property in jsonc::properties(object) {
        if let Some(kind) = ListKind::of(property.name()) {
            listings.extend(list(object, property.name(), property.value, kind)?);
        }
    }
    choose(listings)
}

/// Returns the stories in an array, or in a map keyed by id, with those of any groups in it.
fn list<'a>(
    holder: &'a Value<'a>,
    key: &'a str,
    value: &'a Value<'a>,
    kind: ListKind,
) -> Result<Option<Listing<'a>>> {
    let is_object = |member: Member| member.value.as_object().is_some();
    let holds_objects = match value {
        Value::Array(_) => jsonc::members(value).any(is_object),
        _ => jsonc::members(value).all(is_object),
    };
    if !holds_objects {
        return Ok(None);
    }
    let offset = value.start();
    let mut listing = Listing {
        holder,
        stories: Vec::new(),
        warnings: Vec::new(),
        copies: HashSet::new(),
        key,
        offset,
        kind,
    };
    let mut plain_groups = Vec::new();
    for member in jsonc::members(value) {
        match group(member.value, kind)? {
            Some(inner) => {
                listing.kind = listing.kind.max(inner.kind);
                listing.stories.extend(inner.stories);
                listing.warnings.extend(inner.warnings);
                listing.copies.extend(inner.copies);
            }
            None if kind == ListKind::Groups => plain_groups.push((member, offset)),
            None => listing.stories.push((member, offset)),
        }
    }
    // Phases with markers and no lists are themselves the work. A roadmap's milestones are not.
    if listing.stories.is_empty() {
        let is_list = |key: &str| key == "prds" || ListKind::of(key).is_some();
        let lists_more = |group| jsonc::property(group, is_list).is_some();
        let groups = || plain_groups.iter().map(|(group, _)| group.value);
        if groups().any(has_marker) && !groups().any(lists_more) {
            listing.stories = plain_groups;
        }
    }
    Ok((!listing.stories.is_empty()).then_some(listing))
}

/// Returns the stories in `member`, unless it is a story itself, whose own list is then its criteria.
fn group<'a>(member: &'a Value<'a>, kind: ListKind) -> Result<Option<Listing<'a>>> {
    if kind == ListKind::Stories && has_marker(member) {
        return Ok(None);
    }
    Ok(under_known_key(member)?.filter(|inner| match kind {
        ListKind::Groups => true,
        ListKind::Items => {
            !has_marker(member) || (inner.kind == ListKind::Stories && inner.has_markers())
        }
        ListKind::Stories => inner.has_markers(),
    }))
}

/// Picks the list to run. One with markers beats one without, and then the key's name decides.
fn choose(mut listings: Vec<Listing>) -> Result<Option<Listing>> {
    if listings.len() < 2 {
        return Ok(listings.pop());
    }
    let weight = |listing: &Listing| (listing.has_markers(), listing.kind);
    let is = |listing: &Listing, key| Folded::new(listing.key).as_str() == key;
    listings
        .sort_by_cached_key(|listing| std::cmp::Reverse((weight(listing), is(listing, "stories"))));
    let mut best = listings.remove(0);
    for other in listings {
        // iflow-bot may keep a copy under `userStories`, and reads `stories`.
        let is_copy =
            is(&best, "stories") && is(&other, "userstories") && best.ids() == other.ids();
        let ours = named(best.key);
        let theirs = named(other.key);
        if weight(&other) == weight(&best) && !is_copy {
            let cause = format!("both {ours} and {theirs} hold stories");
            return Err(Problem::at(
                other.offset,
                cause,
                "Merge them, or rename the one that is not to be run",
            ));
        }
        best.copies.extend(is_copy.then_some(other.offset));
        if other.kind != ListKind::Groups {
            let cause = format!("{theirs} is not run, since the stories are taken from {ours}");
            best.warnings.push(Problem::at(
                other.offset,
                cause,
                "Move there what should be run",
            ));
        }
    }
    Ok(Some(best))
}

fn has_marker(story: &Value) -> bool {
    keys::fields(story).any(|(field, _)| field.is_marker())
}
