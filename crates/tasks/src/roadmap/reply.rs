//! Checking what a planning agent proposes. An error is for the agent, which is asked again with it.

use std::path::Path;

use jiff::Timestamp;
use ralph_model::planning::{Question, QuestionOption};
use ralph_model::text;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{FILE, RoadmapFile, documents};
use crate::syntax::markdown;
use crate::task_file::{self, TaskFile};

const MAX_DOCUMENT_BYTES: usize = 30_000;
const MAX_JSON_BYTES: usize = 120_000;
const MAX_CRITERIA: usize = 30;
const MAX_STORIES: usize = 30;
const MAX_PRDS: usize = 40;

pub type Checked<T> = Result<T, String>;

fn require(holds: bool, otherwise: impl Into<String>) -> Checked<()> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

fn require_count(count: usize, least: usize, most: usize, things: &str) -> Checked<()> {
    let otherwise = format!("there must be {least} to {most} {things}, not {count}");
    require((least..=most).contains(&count), otherwise)
}

fn shaped<T: DeserializeOwned>(reply: &Value) -> Checked<T> {
    let limit = MAX_JSON_BYTES / 1000;
    require(
        reply.to_string().len() <= MAX_JSON_BYTES,
        format!("the JSON is over {limit} kB; be briefer"),
    )?;
    T::deserialize(reply)
        .map_err(|error| format!("the JSON does not have the form asked for: {error}"))
}

fn is_blank(words: &str) -> bool {
    words.trim().is_empty()
}

pub fn questions(reply: &Value) -> Checked<Vec<Question>> {
    #[derive(Deserialize)]
    struct Asked {
        question: String,
        options: Vec<String>,
        default: Option<char>,
    }
    let check = |asked: Asked| {
        let text = text::line(&asked.question, 500);
        require(!text.is_empty(), "a question is empty")?;
        let is_fit =
            (2..=5).contains(&asked.options.len()) && !asked.options.iter().any(|o| is_blank(o));
        require(
            is_fit,
            format!("\"{text}\" needs 2 to 5 options, none of them empty"),
        )?;
        let lettered = |(letter, option): (char, &String)| {
            let own_letter = option
                .strip_prefix(letter)
                .and_then(|rest| rest.strip_prefix(['.', ')', ':']));
            let words = own_letter
                .filter(|rest| rest.starts_with(' '))
                .unwrap_or(option);
            QuestionOption {
                letter,
                text: text::line(words, 300),
            }
        };
        let options = ('A'..).zip(&asked.options).map(lettered).collect();
        let question = Question {
            text,
            options,
            default: asked.default.unwrap_or('A').to_ascii_uppercase(),
        };
        let unknown = format!(
            "the default of \"{}\" is not the letter of an option",
            question.text
        );
        require(question.option(question.default).is_some(), unknown).map(|()| question)
    };
    let asked: Vec<Asked> = shaped(&reply["questions"])?;
    require_count(asked.len(), 3, 5, "questions")?;
    asked.into_iter().map(check).collect()
}

/// Returns the Markdown document in `reply`, without the words before it or a fence around it.
fn document(reply: &str, sections: &[&str]) -> Checked<String> {
    let reply = text::printable(reply);
    let lines: Vec<_> = reply.lines().collect();
    let start = lines
        .iter()
        .position(|line| markdown::split_heading(line).is_some())
        .unwrap_or(0);
    let is_fence = |line: &&str| markdown::is_fence(line);
    let is_wrapped = lines[..start]
        .iter()
        .rfind(|line| !is_blank(line))
        .is_some_and(is_fence);
    let end = lines
        .iter()
        .rposition(is_fence)
        .filter(|end| is_wrapped && *end > start)
        .unwrap_or(lines.len());
    let document = lines[start..end].join("\n").trim_end().to_owned() + "\n";

    let is_empty = |title: &&&str| {
        markdown::section(&document, title)
            .is_none_or(|lines| lines.iter().all(|line| is_blank(line.text)))
    };
    let missing: Vec<_> = sections
        .iter()
        .filter(is_empty)
        .map(|title| format!("`## {title}`"))
        .collect();
    require(
        missing.is_empty(),
        format!(
            "these sections are missing or empty: {}",
            missing.join(", ")
        ),
    )?;
    let limit = MAX_DOCUMENT_BYTES / 1000;
    require(
        document.len() <= MAX_DOCUMENT_BYTES,
        format!("the document is over {limit} kB; be briefer"),
    )?;
    Ok(document)
}

pub fn vision(reply: &str) -> Checked<String> {
    let vision = document(reply, &["What", "Why", "Target Users", "Success Criteria"])?;
    let count = documents::success_criteria(&vision).len();
    require(
        (1..=MAX_CRITERIA).contains(&count),
        format!("list 1 to {MAX_CRITERIA} success criteria, not {count}"),
    )?;
    Ok(vision)
}

pub fn architecture(reply: &str) -> Checked<String> {
    let architecture = document(
        reply,
        &["Technology Stack", "Architecture Decisions", "Gates"],
    )?;
    let decisions = markdown::section(&architecture, "Architecture Decisions").unwrap_or_default();
    require(
        decisions
            .iter()
            .any(|line| line.text.to_lowercase().contains("alternative")),
        "each decision needs a line `Alternatives:` that says what else was considered",
    )?;
    let gates = documents::gates(Path::new("the document"), &architecture)
        .map_err(|error| error.to_string())?;
    require(
        !gates.is_empty(),
        "`## Gates` must list at least one command, as in - test: `make test`",
    )?;
    Ok(architecture)
}

/// A roadmap's entry for a PRD.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PrdOutline {
    pub id: String,
    pub title: String,
    pub description: String,
    #[serde(default)]
    pub depends_on: Vec<String>,
    #[serde(default)]
    pub research_topics: Vec<String>,
}

impl PrdOutline {
    fn check(&self) -> Checked<()> {
        let id = text::line(&self.id, 80);
        let is_plain = (1..=40).contains(&id.len()) && id == self.id && !id.contains(' ');
        require(
            is_plain,
            format!("the id `{id}` must be one short word, such as PRD-1"),
        )?;
        require(
            !is_blank(&self.title) && !is_blank(&self.description),
            format!("{id} needs a title and a description"),
        )
    }

    pub(super) fn entry(&self) -> Value {
        let mut entry = json!(self);
        entry["status"] = json!("pending");
        entry
    }
}

/// Returns a new roadmap, whose work goes on `branch`.
pub fn roadmap(reply: &Value, branch: &str) -> Checked<RoadmapFile> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Proposed {
        project_name: String,
        milestones: Vec<Milestone>,
    }
    #[derive(Deserialize)]
    struct Milestone {
        id: String,
        title: String,
        #[serde(default)]
        description: String,
        prds: Vec<PrdOutline>,
    }
    let proposed: Proposed = shaped(reply)?;
    let count: usize = proposed.milestones.iter().map(|it| it.prds.len()).sum();
    require_count(count, 1, MAX_PRDS, "PRDs")?;
    let mut entries = Vec::new();
    for milestone in proposed.milestones {
        let id = text::line(&milestone.id, 80);
        require(
            !milestone.prds.is_empty(),
            format!("the milestone `{id}` has no PRD"),
        )?;
        milestone.prds.iter().try_for_each(PrdOutline::check)?;
        entries.push(json!({
            "id": milestone.id,
            "title": milestone.title,
            "description": milestone.description,
            "status": "pending",
            "prds": Vec::from_iter(milestone.prds.iter().map(PrdOutline::entry)),
        }));
    }
    let file = json!({
        "version": 1,
        "projectName": proposed.project_name,
        "branchName": branch,
        "status": "pending",
        "currentMilestone": null,
        "currentPRD": null,
        "milestones": entries,
        "changelog": [],
    });
    RoadmapFile::parse(Path::new(FILE), format!("{file:#}\n").as_bytes())
        .map_err(|error| error.cause().to_owned())
}

/// Returns a new task file, with every story open. `prd` is the roadmap's id for it, if there is a roadmap.
pub fn prd(reply: &Value, branch: &str, prd: Option<&str>) -> Checked<TaskFile> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Proposed {
        project: String,
        description: String,
        user_stories: Vec<Story>,
        #[serde(flatten)]
        further: Map<String, Value>,
    }
    let Proposed {
        project,
        description,
        user_stories,
        further,
    } = shaped(reply)?;
    let count = user_stories.len();
    require_count(count, 1, MAX_STORIES, "stories")?;
    let stories = (1..)
        .zip(user_stories)
        .map(|(priority, story)| story.entry(priority, prd));
    let mut file = json!({"project": project, "branchName": branch, "description": description});
    if let Some(prd) = prd {
        file["prdId"] = json!(prd);
    }
    for (key, value) in task_file::plan_fields(further) {
        file[key] = value;
    }
    file["userStories"] = stories.collect::<Checked<_>>()?;
    let file = TaskFile::parse(Path::new("prd.json"), format!("{file:#}\n").into_bytes())
        .map_err(|error| error.cause().to_owned())?;
    let is_as_proposed = file.plan().layout.tag().is_none();
    require(is_as_proposed, "list stories only under `userStories`").map(|()| file)
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Story {
    id: String,
    title: String,
    #[serde(default)]
    description: String,
    acceptance_criteria: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    depends_on: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    role: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    research_topics: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    exploration_topics: Vec<Exploration>,
    #[serde(flatten)]
    further: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
struct Exploration {
    topic: String,
    #[serde(default)]
    approaches: Vec<String>,
}

impl Story {
    fn entry(mut self, priority: u32, prd: Option<&str>) -> Checked<Value> {
        let id = text::line(&self.id, 80);
        require(
            !id.is_empty() && !is_blank(&self.title),
            "every story needs an id and a title",
        )?;
        let has_criteria = self
            .acceptance_criteria
            .iter()
            .any(|criterion| !is_blank(criterion));
        require(has_criteria, format!("{id} has no acceptance criteria"))?;
        // Checkpoints are found by their story's id, and one branch has those of all the PRDs.
        if let Some(prd) = prd {
            require(
                self.id.starts_with(&format!("{prd}.")),
                format!("the id `{id}` must begin with `{prd}.`"),
            )?;
        }
        self.further = task_file::story_fields(self.further);
        let mut entry = json!(self);
        entry["priority"] = json!(priority);
        entry["passes"] = json!(false);
        if entry["notes"].is_null() {
            entry["notes"] = json!("");
        }
        Ok(entry)
    }
}

/// What is to change in a roadmap after a milestone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub changes: Vec<Change>,
    pub reason: String,
}

/// Nothing can be taken out: what a person approved stays, unless a person removes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    tag = "action",
    rename_all = "lowercase",
    rename_all_fields = "camelCase"
)]
pub enum Change {
    /// Without a `milestone`, it goes in a new one at the end.
    Add {
        milestone: Option<String>,
        prd: PrdOutline,
        reason: String,
    },
    Modify {
        id: String,
        title: Option<String>,
        description: Option<String>,
        depends_on: Option<Vec<String>>,
        reason: String,
    },
}

pub fn review(reply: &Value, file: &RoadmapFile, finished: &str) -> Checked<Review> {
    const MAX_CHANGES: usize = 10;
    let review: Review = shaped(reply)?;
    let roadmap = file.roadmap();
    require(
        review.changes.len() <= MAX_CHANGES,
        format!("make at most {MAX_CHANGES} changes"),
    )?;
    for change in &review.changes {
        match change {
            Change::Add {
                milestone: Some(id),
                ..
            } if id == finished || roadmap.milestone(id).is_none_or(|milestone| milestone.done) => {
                return Err(format!(
                    "`{}` is not a milestone that is still to come",
                    text::line(id, 80)
                ));
            }
            // Or else a run might never end.
            Change::Add {
                milestone: None, ..
            } if roadmap
                .milestone(finished)
                .is_some_and(|m| m.added_by.is_some()) =>
            {
                return Err(format!(
                    "{finished} was an addition itself, so no milestone can be added after it"
                ));
            }
            Change::Add { prd, .. } => prd.check()?,
            Change::Modify { id, .. } => require(
                roadmap.prd(id).is_some_and(|prd| !prd.done),
                format!(
                    "`{}` is not a PRD that is still to come",
                    text::line(id, 80)
                ),
            )?,
        }
    }
    file.clone()
        .review(finished, &review, Timestamp::UNIX_EPOCH)
        .map_err(|error| error.cause().to_owned())?;
    Ok(review)
}

/// How the project stands by one of its vision's success criteria.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CriterionFinding {
    pub criterion: String,
    pub met: bool,
    pub evidence: String,
}

/// Returns one finding for each of `criteria`, which the reply numbers from 1.
pub fn findings(reply: &Value, criteria: &[String]) -> Checked<Vec<CriterionFinding>> {
    #[derive(Deserialize)]
    struct Judged {
        number: usize,
        met: bool,
        evidence: String,
    }
    let judged: Vec<Judged> = shaped(&reply["criteria"])?;
    let finding = |(number, criterion): (usize, &String)| {
        let about_it: Vec<_> = judged
            .iter()
            .filter(|judged| judged.number == number)
            .collect();
        let [Judged { met, evidence, .. }] = about_it[..] else {
            return Err(format!("criterion {number} must be judged exactly once"));
        };
        require(
            !is_blank(evidence),
            format!("criterion {number} has no evidence"),
        )?;
        Ok(CriterionFinding {
            criterion: text::line(criterion, 1_000),
            met: *met,
            evidence: text::line(evidence, 1_000),
        })
    };
    (1..).zip(criteria).map(finding).collect()
}
