//! A roadmap's meaning, and the checks that it has to pass.

use std::collections::HashMap;

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use ralph_model::planning::{DroppedStory, Milestone, Prd, Roadmap};

use crate::cycle;
use crate::error::{Problem, Result, named};
use crate::syntax::jsonc::{self, Member};

const MAX_PRDS: usize = 500;
const DONE: [&str; 3] = ["completed", "complete", "done"];

pub fn roadmap(source: &str) -> Result<Roadmap> {
    let root = jsonc::parse(source)?;
    // Progress is logged there, and anything but a list would be lost.
    list(&root, "changelog")?;
    let mut milestones: Vec<Milestone> = Vec::new();
    let mut offsets = Vec::new();
    for value in list(&root, "milestones")? {
        let read = milestone(value, &mut offsets)?;
        if milestones.iter().any(|other| other.id == read.id) {
            return Err(duplicate(value.start(), "milestone", &read.id));
        }
        milestones.push(read);
    }
    let roadmap = Roadmap {
        name: text(&root, "projectName").or_else(|| text(&root, "project")),
        branch: text(&root, "branchName"),
        milestones,
        done: is_done(&root).unwrap_or(false),
    };
    check_prds(&roadmap.prds().collect::<Vec<_>>(), &offsets)?;
    Ok(roadmap)
}

/// Adds where each of its PRDs starts to `offsets`.
fn milestone(value: &Value, offsets: &mut Vec<usize>) -> Result<Milestone> {
    let (id, title) = names(value, "milestone")?;
    let done = is_done(value).unwrap_or(false);
    let listed = list(value, "prds")?;
    offsets.extend(listed.iter().map(Ranged::start));
    Ok(Milestone {
        id,
        title,
        description: text(value, "description").unwrap_or_default(),
        prds: listed
            .iter()
            .map(|value| prd(value, done))
            .collect::<Result<_, _>>()?,
        done,
        added_by: member(value, "addedBy")
            .and_then(|by| serde_json::from_value(jsonc::to_json(by.value)).ok()),
    })
}

fn prd(value: &Value, milestone_is_done: bool) -> Result<Prd> {
    let (id, title) = names(value, "PRD")?;
    Ok(Prd {
        id,
        title,
        description: text(value, "description").unwrap_or_default(),
        depends_on: texts(value, "dependsOn")?,
        research: texts(value, "researchTopics")?,
        file: text(value, "prdFile"),
        stories: text(value, "stories")
            .and_then(|count| count.parse::<u16>().ok())
            .map_or(0, usize::from),
        done: is_done(value).unwrap_or(milestone_is_done),
        dropped: list(value, "dropped")?
            .iter()
            .map(dropped_story)
            .collect::<Result<_, _>>()?,
    })
}

fn dropped_story(value: &Value) -> Result<DroppedStory> {
    let (id, title) = names(value, "dropped story")?;
    Ok(DroppedStory {
        id,
        title,
        reason: text(value, "reason").unwrap_or_else(|| "dropped".to_owned()),
    })
}

/// Returns the id, and the title or else the id again.
fn names(value: &Value, kind: &str) -> Result<(String, String)> {
    let Some(id) = text(value, "id") else {
        let remedy = "Write it as an object with an `id` and a `title`";
        return Err(Problem::at(
            value.start(),
            format!("this {kind} has no id"),
            remedy,
        ));
    };
    let title = text(value, "title")
        .or_else(|| text(value, "name"))
        .unwrap_or_else(|| id.clone());
    Ok((id, title))
}

fn check_prds(prds: &[&Prd], offsets: &[usize]) -> Result<()> {
    if prds.is_empty() {
        let remedy =
            "List `milestones`, each with its `prds`; `ralph plan --project` writes a roadmap";
        return Err(Problem::new("the roadmap has no PRDs", remedy));
    } else if prds.len() > MAX_PRDS {
        return Err(Problem::new(
            format!("the roadmap is over the limit of {MAX_PRDS} PRDs"),
            "Split it",
        ));
    }
    let mut by_id = HashMap::new();
    for (index, prd) in prds.iter().enumerate() {
        if by_id.insert(&prd.id, index).is_some() {
            return Err(duplicate(offsets[index], "PRD", &prd.id));
        }
    }
    let mut edges = Vec::new();
    for (prd, &offset) in prds.iter().zip(offsets) {
        let find = |needed: &String| {
            by_id.get(needed).copied().ok_or_else(|| {
                let id = named(&prd.id);
                let cause = format!("{id} depends on the unknown PRD {}", named(needed));
                Problem::at(offset, cause, "Add that PRD, or remove the dependency")
            })
        };
        edges.push(prd.depends_on.iter().map(find).collect::<Result<_, _>>()?);
    }
    cycle::check(&edges, |n| (prds[n].id.as_str(), offsets[n]))
}

fn duplicate(offset: usize, kind: &str, id: &str) -> Problem {
    Problem::at(
        offset,
        format!("duplicate id {}", named(id)),
        format!("Give each {kind} an id of its own"),
    )
}

/// Returns the member called `key`, in any letter case and with any separators.
pub fn member<'a>(object: &'a Value<'a>, key: &str) -> Option<Member<'a>> {
    let folded = |name: &str| name.replace(['_', '-'], "").to_ascii_lowercase();
    jsonc::property(object, |name| folded(name) == folded(key))
}

pub fn text(object: &Value, key: &str) -> Option<String> {
    jsonc::scalar(member(object, key)?.value)
        .filter(|text| !text.is_empty())
        .map(str::to_owned)
}

fn is_done(object: &Value) -> Option<bool> {
    text(object, "status").map(|status| DONE.iter().any(|word| status.eq_ignore_ascii_case(word)))
}

pub fn list<'a>(object: &'a Value<'a>, key: &str) -> Result<&'a [Value<'a>]> {
    match member(object, key).map(|member| member.value) {
        Some(Value::Array(array)) => Ok(&array.elements),
        Some(Value::NullKeyword(_)) | None => Ok(&[]),
        Some(other) => Err(Problem::at(
            other.start(),
            format!("`{key}` is no list"),
            "Put it in [ ]",
        )),
    }
}

fn texts(object: &Value, key: &str) -> Result<Vec<String>> {
    let each = |value: &Value| {
        let cause = || format!("`{key}` holds more than text");
        let text = jsonc::scalar(value).map(str::to_owned);
        text.ok_or_else(|| Problem::at(value.start(), cause(), "List strings"))
    };
    list(object, key)?.iter().map(each).collect()
}
