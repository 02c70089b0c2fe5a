//! What a planning agent is told, and the checks on its reply.

use std::fmt::Write;

use anyhow::Result;
use ralph_agent::Ending;
use ralph_config::prompt::Template;
use ralph_model::planning::{Choice, Part, Question, Roadmap};
use ralph_model::query::Answer;
use ralph_model::verify::Setback;
use ralph_model::{planning, text};
use ralph_tasks::roadmap;
use ralph_tasks::roadmap::reply;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{criteria_of, planning, roadmap_of, text_of};
use crate::decide::Brief;
use crate::guarded_files::{GuardedFiles, notes_path};
use crate::jobs::query::{Checked, store};
use crate::jobs::turn::Session;
use crate::jobs::workdir::saved_guarded_files;
use crate::jobs::{Context, memory};
use crate::workflow::Planning;

/// Every step's prompt begins with the same account of the plan so far.
macro_rules! template {
    ($name:literal) => {
        Template {
            name: $name,
            text: concat!(
                include_str!("prompts/opening.md"),
                include_str!(concat!("prompts/", $name, ".md"))
            ),
        }
    };
}

fn template(part: &Part) -> Template {
    match part {
        Part::Questions => template!("questions"),
        Part::Vision => template!("vision"),
        Part::Architecture => template!("architecture"),
        Part::Roadmap => template!("roadmap"),
        Part::Stories { .. } => template!("prd"),
        Part::Review { .. } => template!("roadmap-review"),
        Part::VisionCheck => template!("vision-check"),
    }
}

fn is_prose(part: &Part) -> bool {
    matches!(part, Part::Vision | Part::Architecture)
}

/// The plan's files as of the tip of the branch, whatever has become of them in the checkout.
fn files(cx: &Context) -> Result<GuardedFiles> {
    saved_guarded_files(&cx.in_checkout())
        .or_else(|_| GuardedFiles::read(&cx.checkout.dir, &cx.origin.guarded()))
}

pub fn prompt(cx: &Context, part: &Part, brief: &Brief) -> Result<String> {
    let planning = planning(cx)?;
    let guarded = files(cx)?;
    let settings = &cx.settings;
    let workspace = &planning.workspace;
    let mut told = if planning.is_approved() {
        json!({})
    } else {
        before_approval(planning, &guarded, part)
    };
    if !matches!(part, Part::Questions | Part::Vision) {
        told["vision"] = json!(text_of(&guarded, workspace.vision())?);
    }
    if matches!(
        part,
        Part::Roadmap | Part::Stories { .. } | Part::Review { .. }
    ) {
        told["architecture"] = json!(text_of(&guarded, workspace.architecture())?);
    }
    if matches!(part, Part::Stories { prd: Some(_) } | Part::Review { .. }) {
        let file = roadmap_of(&guarded)?;
        let stale = roadmap::stale_references(&cx.checkout.dir);
        told["roadmap"] = json!(outline(file.roadmap()));
        told["stale"] = stale.iter().map(ToString::to_string).collect();
        match part {
            Part::Stories { prd: Some(id) } => told["prd"] = json!(file.roadmap().prd(id)),
            Part::Review { milestone } => {
                told["milestone"] = json!(file.roadmap().milestone(milestone))
            }
            _ => {}
        }
    }
    if *part == Part::VisionCheck {
        told["criteria"] = json!(criteria_of(&guarded)?);
    }
    // An architecture's own gates are in its draft, where a revision is free to change them.
    if *part != Part::Architecture || settings.gates_configured || settings.gates_detected {
        told["gates"] = json!(settings.gates);
    }
    told["gates_are_configured"] = json!(settings.gates_configured);
    told["notes_file"] = json!(notes_path(&cx.origin.input));
    // The check against the vision is a review, and no reviewer is given what workers wrote.
    if *part != Part::VisionCheck {
        told["memory"] = json!(memory::for_prompt(
            cx,
            brief,
            &format!("{} {} {}", brief.goal, part.title(), told["prd"])
        )?);
    }
    told["guidance"] = json!(brief.guidance);
    told["complaint"] = json!(brief.setback.as_ref().map(|setback| match setback {
        Setback::Crashed { reason } => reason.clone(),
        other => other.to_string(),
    }));
    Ok(template(part).render(&settings.prompts, &told)?)
}

/// What the person has said, and the file that `part` replaces. After approval the files speak for them.
fn before_approval(planning: &Planning, guarded: &GuardedFiles, part: &Part) -> Value {
    let interview = &planning.interview;
    let answer = interview.answer.as_deref().unwrap_or_default();
    let chosen = planning::chosen(&interview.questions, answer).unwrap_or_default();
    let settled = |(question, chosen): (&Question, Vec<&Choice>)| {
        json!({
            "text": question.text,
            "options": question.options.iter().map(|option| &option.text).collect::<Vec<_>>(),
            "default": question.option(question.default).map(|option| &option.text),
            "chosen": chosen.iter().map(|option| &option.text).collect::<Vec<_>>(),
        })
    };
    let present = text_of(guarded, planning.workspace.file_of(part))
        .ok()
        .flatten();
    json!({
        "request": interview.request.as_ref().map(|request| &request.text),
        "is_project": planning.workspace.roadmap.is_some(),
        "questions": interview.questions.iter().zip(chosen).map(settled).collect::<Vec<_>>(),
        "answer": answer,
        "revisions": interview.revisions,
        "draft": present.as_ref().filter(|_| planning.is_revising()),
        "draft_is_prose": is_prose(part),
        "earlier": present.as_ref().filter(|_| is_prose(part)),
    })
}

/// The roadmap without its bookkeeping.
fn outline(roadmap: &Roadmap) -> String {
    let mut lines = String::new();
    let standing = |done| if done { "done" } else { "open" };
    for milestone in &roadmap.milestones {
        writeln!(
            lines,
            "{} ({}): {}",
            milestone.id,
            standing(milestone.done),
            milestone.title
        )
        .ok();
        for prd in &milestone.prds {
            let needs: String = prd
                .depends_on
                .iter()
                .map(|id| format!(", needs {id}"))
                .collect();
            let about = text::line(&prd.description, if prd.done { 200 } else { 1_500 });
            writeln!(
                lines,
                "  {} ({}{needs}): {}. {about}",
                prd.id,
                standing(prd.done),
                prd.title
            )
            .ok();
        }
    }
    lines
}

pub enum Reply {
    Prose(String),
    Json(Value),
}

/// An object that is meant as an answer, rather than one that is part of it or mentioned after it.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct Proposal(Value);

impl ralph_agent::Form for Proposal {
    const JUDGEMENT: Option<&'static str> = Some("criteria");
}

impl TryFrom<Value> for Proposal {
    type Error = &'static str;

    fn try_from(object: Value) -> Result<Self, Self::Error> {
        let keys = [
            "questions",
            "milestones",
            "userStories",
            "changes",
            "criteria",
            "unchanged",
        ];
        if keys.iter().any(|key| object.get(key).is_some()) {
            Ok(Self(object))
        } else {
            Err("no answer")
        }
    }
}

pub async fn hear(session: &mut Session<'_>, part: &Part) -> Result<Reply, Ending> {
    match is_prose(part) {
        true => session.tell().await.map(Reply::Prose),
        false => session
            .ask()
            .await
            .map(|Proposal(object)| Reply::Json(object)),
    }
}

impl Reply {
    fn keeps_the_draft(&self) -> bool {
        match self {
            Self::Prose(words) => {
                let last = words.trim().lines().last().unwrap_or_default();
                last.trim_matches(|c: char| !c.is_alphanumeric()) == "UNCHANGED"
            }
            Self::Json(object) => {
                object.get("unchanged").is_some()
                    && object.as_object().is_some_and(|it| it.len() == 1)
            }
        }
    }
}

/// What passes is stored as `write` wants it: a whole file, a review, or findings.
pub fn check(cx: &Context, part: &Part, reply: &Reply) -> Result<Checked> {
    if planning(cx)?.is_revising() && reply.keeps_the_draft() {
        return Ok(Ok(Answer::Unchanged));
    }
    let branch = &cx.origin.branch;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let document = match (part, reply) {
        (Part::Vision, Reply::Prose(words)) => reply::vision(words),
        (_, Reply::Prose(words)) => reply::architecture(words),
        (Part::Roadmap, Reply::Json(object)) => {
            reply::roadmap(object, branch).map(|file| text(&file.bytes()))
        }
        (Part::Stories { prd }, Reply::Json(object)) => {
            reply::prd(object, branch, prd.as_deref()).map(|file| text(file.bytes()))
        }
        (Part::Review { milestone }, Reply::Json(object)) => {
            reply::review(object, &roadmap_of(&files(cx)?)?, milestone)
                .map(|review| json!(review).to_string())
        }
        (Part::VisionCheck, Reply::Json(object)) => {
            reply::findings(object, &criteria_of(&files(cx)?)?)
                .map(|findings| json!(findings).to_string())
        }
        (_, Reply::Json(object)) => return Ok(reply::questions(object).map(Answer::Questions)),
    };
    document.map_or_else(|why| Ok(Err(why)), |document| store(cx, &document).map(Ok))
}
