//! What every kind of step is told, as the variables of its template.

use std::path::{Path, PathBuf};

use ralph_model::guidance::{Guidance, Occasion};
use ralph_model::plan::{Detail, Story};
use ralph_model::power::Authority;
use ralph_model::settings::Gate;
use ralph_model::tree::Conventions;
use ralph_model::{fit, text};
use serde_json::{Value, json};

const CONVENTIONS_BYTES: usize = 16_000;

#[derive(Clone, Debug, Default)]
pub struct Background<'a> {
    /// The plan's description, or the task.
    pub goal: &'a str,
    pub details: &'a [Detail],
    pub task_file: Option<&'a Path>,
    /// The vision and the architecture of a planned project.
    pub documents: Vec<PathBuf>,
    pub conventions: Vec<Conventions>,
    pub guardrails: &'a [String],
    pub gates: &'a [Gate],
    pub story: Option<&'a Story>,
    pub is_agents_story: bool,
    /// Oldest first.
    pub guidance: Vec<&'a Guidance>,
}

impl Background<'_> {
    pub(crate) fn add_to(&self, variables: &mut Value) {
        let (hidden, shown): (Vec<_>, Vec<_>) = self.gates.iter().partition(|gate| gate.hidden);
        let (owners, members): (Vec<&Guidance>, Vec<_>) =
            self.guidance.iter().partition(|it| it.is_owners());
        let file = self.task_file.map(Path::to_string_lossy);
        let rest_of_plan = match &file {
            Some(file) => format!("`{}` has all of it", text::line(file, 300)),
            None => "`ralph events --json --topic run.created` has all of it".to_owned(),
        };
        let orders = owners.iter().flat_map(|it| &it.order);
        let (of_implementers, of_planner): (Vec<_>, Vec<_>) =
            orders.partition(|it| it.occasion == Occasion::Unblock);
        let of_planner = of_planner.iter().map(|it| it.questions.as_str());
        let of_implementers = of_implementers
            .iter()
            .map(|it| &it.questions)
            .filter(|it| !it.is_empty());
        let own = [
            ("goal", json!(self.goal)),
            ("plan", json!(plan_parts(self.goal, self.details))),
            ("task_file", json!(file)),
            ("rest_of_plan", json!(rest_of_plan)),
            ("documents", json!(self.documents)),
            ("conventions", conventions(&self.conventions)),
            ("guardrails", json!(self.guardrails)),
            ("gates", json!(shown)),
            ("has_hidden_gates", json!(!hidden.is_empty())),
            ("story", json!(self.story)),
            ("story_text", json!(self.story.map(story_parts))),
            ("is_agents_story", json!(self.is_agents_story)),
            ("instructions", owners.iter().map(instruction).collect()),
            ("asked", json!(String::from_iter(of_planner))),
            ("answered", json!(Vec::from_iter(of_implementers))),
            ("advice", members.iter().map(advice).collect()),
            (
                "guidance",
                members.iter().chain(&owners).map(item).collect(),
            ),
        ];
        for (name, value) in own {
            variables[name] = value;
        }
    }
}

/// Returns what a plan says beside its stories, with a text for each field.
pub fn plan_parts(description: &str, details: &[Detail]) -> Vec<String> {
    let description = Some(description.trim().to_owned()).filter(|it| !it.is_empty());
    let details = details.iter().map(detail);
    description.into_iter().chain(details).collect()
}

/// Returns what a story asks for, with a text for each field. Its notes are left out, since agents write them too.
pub fn story_parts(story: &Story) -> Vec<String> {
    let mut parts = vec![format!("{}: {}", story.id, story.title)];
    if !story.description.is_empty() && story.description != story.title {
        parts.push(story.description.clone());
    }
    if !story.criteria.is_empty() {
        let list = String::from_iter(story.criteria.iter().map(|it| format!("\n- {it}")));
        parts.push(format!("It is done when all of these hold:{list}"));
    }
    parts.extend(story.details.iter().map(detail));
    parts
}

fn detail(Detail { name, text }: &Detail) -> String {
    format!("{name}:\n{text}")
}

/// Returns a list item. The indent keeps the owner's own fences and headings inside it.
fn instruction(guidance: &&Guidance) -> String {
    let stories = Vec::from_iter(guidance.stories.iter().map(|id| plain_id(id.as_str())));
    let scope = match stories.as_slice() {
        [] => "For the whole run".to_owned(),
        stories => format!("For {}", text::first_few(stories)),
    };
    let occasion = guidance.occasion().map(|it| format!(", on {it}"));
    let words = guidance.text.replace('\n', "\n      ");
    format!("- {scope}{}: {words}", occasion.unwrap_or_default())
}

/// Returns an id that an agent may have chosen, if it is too plain to say anything outside a fence.
pub(crate) fn plain_id(id: &str) -> &str {
    match text::is_plain_id(id) {
        true => id,
        false => "(an unusual id)",
    }
}

/// Returns each file with its share of the room for conventions.
fn conventions(files: &[Conventions]) -> Value {
    let sizes = Vec::from_iter(files.iter().map(|file| file.text.len()));
    let shares = files.iter().zip(fit::shares(&sizes, CONVENTIONS_BYTES));
    shares
        .map(|(file, bytes)| json!({ "path": file.path, "text": file.text, "bytes": bytes }))
        .collect()
}

fn advice(guidance: &&Guidance) -> String {
    format!("{}: {}", guidance.by, guidance.text)
}

/// Returns an item of `guidance`, which a project's own template may show without quoting it.
fn item(guidance: &&Guidance) -> Value {
    if guidance.is_owners() {
        return json!({ "by": guidance.by.to_string(), "text": guidance.text });
    }
    json!({
        "by": match guidance.by {
            Authority::Member(member) => format!("committee member {member} (an agent)"),
            _ => format!("{} (agents)", guidance.by),
        },
        // On one line, so that it cannot pass for a further item from somebody else.
        "text": text::line(&guidance.text, usize::MAX),
        "member": guidance.by.to_string(),
    })
}
