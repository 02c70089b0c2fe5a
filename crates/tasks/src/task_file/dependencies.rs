//! Checking that ids are unique, and that dependencies exist and form no cycle.

use std::collections::HashMap;

use ralph_model::plan::Story;

use super::outline::StoryDraft;
use crate::cycle;
use crate::edit::line_number;
use crate::error::{Problem, Result, named};

/// Turns every dependency into the exact id of a story.
pub fn resolve(drafts: &mut [StoryDraft], text: &str) -> Result<()> {
    let mut waits_for = edges(drafts, text)?;
    for (child, draft) in drafts.iter().enumerate() {
        if let Some(parent) = draft.parent {
            waits_for[parent].push(child);
        }
    }
    cycle::check(&waits_for, |n| {
        (drafts[n].story.id.as_str(), drafts[n].entry.span.start)
    })?;
    for (index, others) in waits_for.iter().enumerate() {
        drafts[index].story.depends_on = others
            .iter()
            .map(|&other| drafts[other].story.id.clone())
            .collect();
    }
    Ok(())
}

/// Returns `name` without its letter case, or the `.0` that a tool may have given a number.
pub fn loose(name: &str) -> String {
    name.strip_suffix(".0").unwrap_or(name).to_lowercase()
}

/// Returns the names by which a dependency may mean `story`, short of its exact id.
pub fn loose_names(story: &Story) -> [String; 2] {
    [loose(story.id.as_str()), loose(&story.title)]
}

fn edges(drafts: &[StoryDraft], text: &str) -> Result<Vec<Vec<usize>>> {
    let mut by_id = HashMap::with_capacity(drafts.len());
    for (index, draft) in drafts.iter().enumerate() {
        if let Some(first) = by_id.insert(&draft.story.id, index) {
            let line = line_number(text, drafts[first].entry.span.start);
            let cause = format!(
                "duplicate id {}: line {line} has it too",
                named(draft.story.id.as_str())
            );
            return Err(Problem::at(
                draft.entry.span.start,
                cause,
                "Give each story an id of its own",
            ));
        }
    }
    let mut by_loose_name = None;
    let mut edges = Vec::with_capacity(drafts.len());
    for draft in drafts {
        let mut others = Vec::new();
        for dependency in &draft.story.depends_on {
            let other = by_id.get(dependency).copied().or_else(|| {
                let names = by_loose_name.get_or_insert_with(|| index_loosely(drafts));
                *names.get(&loose(dependency.as_str()))?
            });
            others
                .push(other.ok_or_else(|| unknown_dependency(drafts, draft, dependency.as_str()))?);
        }
        others.sort_unstable();
        others.dedup();
        edges.push(others);
    }
    Ok(edges)
}

/// Maps each loose name to its story, or to `None` if several stories share it.
fn index_loosely(drafts: &[StoryDraft]) -> HashMap<String, Option<usize>> {
    let mut names = HashMap::new();
    for (index, draft) in drafts.iter().enumerate() {
        for name in loose_names(&draft.story) {
            let meaning = names.entry(name).or_insert(Some(index));
            *meaning = meaning.filter(|&other| other == index);
        }
    }
    names
}

fn unknown_dependency(drafts: &[StoryDraft], draft: &StoryDraft, dependency: &str) -> Problem {
    let typed = ralph_model::text::head(dependency, 80).to_lowercase();
    let likeness = |id: &str| strsim::normalized_damerau_levenshtein(&id.to_lowercase(), &typed);
    let others = drafts
        .iter()
        .map(|other| &other.story.id)
        .filter(|id| **id != draft.story.id);
    let closest = others
        .map(|id| (likeness(id.as_str()), id))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    let remedy = match closest {
        Some((likeness, id)) if likeness >= 0.5 => format!("Did you mean {}?", named(id.as_str())),
        _ => "Add that story, or remove the dependency".to_owned(),
    };
    let cause = format!(
        "{} depends on the unknown story {}",
        named(draft.story.id.as_str()),
        named(dependency)
    );
    Problem::at(draft.entry.span.start, cause, remedy)
}
