//! A plan's files and its stories, laid out to be read.

use std::path::Path;

use anyhow::Result;
use ralph_model::need::NeedKind;
use ralph_model::plan::{Detail, Plan, Story};
use ralph_model::planning::{Prd, Roadmap};
use ralph_model::status::RunStatus;
use ralph_model::{StoryId, text};
use ralph_tasks::TaskFile;
use ralph_tasks::roadmap::{RoadmapFile, is_roadmap};
use serde_json::{Value, json};

use crate::render::name;

/// Lays out a roadmap, a task file, or a document such as the vision.
pub fn outline(file: &Path, text: &str) -> Result<Value> {
    if is_roadmap(file) {
        let parsed = RoadmapFile::parse(file, text.as_bytes())?;
        return Ok(of_roadmap(parsed.roadmap()));
    }
    if file.extension().is_some_and(|it| it == "md") {
        return Ok(of_document(&text::printable(text)));
    }
    Ok(of_plan(TaskFile::parse(file, text.into())?.plan()))
}

/// Returns what the plan says of a story, and what its agent asks.
pub fn story(run: &RunStatus, plan: &Plan, id: &StoryId) -> Value {
    // What was dropped from a roadmap's earlier PRDs is no longer in the plan.
    let unlisted = Story::new(id.clone(), "");
    let story = plan.stories.iter().find(|story| story.id == *id);
    let needs = run.needs.iter().filter(|it| it.story.as_ref() == Some(id));
    let told = needs.filter(|need| need.kind != NeedKind::Blocked);
    let told = Vec::from_iter(told.map(|need| text::printable(&need.text)));
    let question = (!told.is_empty()).then(|| told.join("\n\n"));
    json!({"entry": story_entry(story.unwrap_or(&unlisted)), "question": question})
}

fn of_plan(plan: &Plan) -> Value {
    let branch = [("Branch", plan.branch.clone().unwrap_or_default())];
    let title = text::count(plan.stories.len(), "story", "stories");
    let entries = plan.stories.iter().map(story_entry);
    json!({
        "title": plan.name.as_ref().map(name), "description": text::printable(&plan.description),
        "facts": facts(branch, &plan.details), "groups": [group(&title, "", entries)],
    })
}

fn of_roadmap(roadmap: &Roadmap) -> Value {
    let milestones = roadmap.milestones.iter().map(|it| {
        let title = format!("{} {}", it.id, it.title);
        group(&title, &it.description, it.prds.iter().map(prd_entry))
    });
    let branch = [("Branch", roadmap.branch.clone().unwrap_or_default())];
    json!({
        "title": roadmap.name.as_ref().map(name), "description": "", "facts": facts(branch, &[]),
        "groups": Value::from_iter(milestones),
    })
}

/// Divides Markdown at its headings.
fn of_document(text: &str) -> Value {
    let mut sections = vec![("", String::new())];
    let mut is_code = false;
    for line in text.lines() {
        is_code ^= line.trim_start().starts_with("```");
        let heading = line.strip_prefix('#').filter(|_| !is_code);
        let heading = heading.and_then(|it| it.trim_start_matches('#').strip_prefix(' '));
        match (heading, sections.last_mut()) {
            (None, Some((_, body))) => body.extend([line, "\n"]),
            (heading, _) => sections.push((heading.unwrap_or_default(), String::new())),
        }
    }
    sections.retain(|(title, body)| !(title.is_empty() && body.trim().is_empty()));
    let mut sections = sections.into_iter();
    let (title, description) = sections.next().unwrap_or_default();
    let groups = sections.map(|(title, body)| group(title, &body, []));
    json!({"title": title, "description": description, "facts": [], "groups": Value::from_iter(groups)})
}

fn group(title: &str, description: &str, entries: impl IntoIterator<Item = Value>) -> Value {
    json!({"title": name(title), "description": text::printable(description), "entries": Value::from_iter(entries)})
}

fn story_entry(story: &Story) -> Value {
    let needs = Vec::from_iter(story.depends_on.iter().map(StoryId::as_str));
    let topics = story.exploration.iter().map(|it| it.question.as_str());
    let known = [
        ("Needs", needs.join(", ")),
        ("Role", story.role.clone().unwrap_or_default()),
        ("To research", story.research.join("\n")),
        ("To explore", Vec::from_iter(topics).join("\n")),
        ("Notes", story.notes.clone()),
    ];
    json!({
        "id": name(&story.id), "title": name(&story.title), "description": text::printable(&story.description),
        "criteria": Value::from_iter(story.criteria.iter().map(|it| text::printable(it))),
        "facts": facts(known, &story.details),
    })
}

fn prd_entry(prd: &Prd) -> Value {
    let known = [
        ("Needs", prd.depends_on.join(", ")),
        ("To research", prd.research.join("\n")),
    ];
    json!({
        "id": name(&prd.id), "title": name(&prd.title), "description": text::printable(&prd.description),
        "criteria": [], "facts": facts(known, &[]),
    })
}

/// Returns a label and a text for each of the fields that has any.
fn facts<const N: usize>(known: [(&str, String); N], details: &[Detail]) -> Value {
    let known = known.iter().map(|(label, text)| (*label, text));
    let all = known.chain(details.iter().map(|it| (it.name.as_str(), &it.text)));
    let filled = all.filter(|(_, text)| !text.trim().is_empty());
    filled
        .map(|(label, text)| json!([name(label), text::printable(text)]))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_is_divided_at_headings_outside_code() {
        let text = "# Shop\nIt sells.\n## Gates\n```sh\n# no heading\n```\n";
        let outline = outline(Path::new("project.vision.md"), text).unwrap();
        assert_eq!(outline["title"], "Shop");
        assert_eq!(outline["description"], "It sells.\n");
        let gates = group("Gates", "```sh\n# no heading\n```\n", []);
        assert_eq!(outline["groups"], json!([gates]));
    }
}
