//! What a planning agent is told.

use anyhow::Result;
use ralph_model::planning::{self, PlanPart, Question, QuestionOption, Roadmap};
use ralph_model::query::Query;
use ralph_model::settings::Gate;
use ralph_model::verify::RetryReason;
use ralph_model::work::WorkItem;
use ralph_model::{Settings, text};
use ralph_tasks::roadmap;
use serde_json::{Value, json};

use super::Prompts;
use crate::decide::{Assignment, PromptContext};
use crate::guarded_files::GuardedFiles;
use crate::workflow::Planning;

impl Prompts {
    /// Returns the variables that only a planner has.
    pub(super) fn planning(
        &self,
        part: &PlanPart,
        work: &Assignment,
        prompt_context: &PromptContext,
    ) -> Result<Value> {
        let planning = self.plan.require_planning()?;
        // The plan's files as of the tip of the branch, whatever has become of them in the checkout.
        let guarded = self.main.saved_or_found_guarded()?;
        let run = &self.lane.run;
        let settings = &run.settings;
        let workspace = &planning.workspace;
        let mut variables = if planning.is_approved() {
            json!({})
        } else {
            before_approval(planning, &guarded, part)
        };
        if !matches!(part, PlanPart::Questions | PlanPart::Vision) {
            variables["vision"] = json!(guarded.document(workspace.vision())?);
        }
        if matches!(
            part,
            PlanPart::Roadmap | PlanPart::Stories { .. } | PlanPart::Review { .. }
        ) {
            variables["architecture"] = json!(guarded.document(workspace.architecture())?);
        }
        if matches!(
            part,
            PlanPart::Stories { prd: Some(_) } | PlanPart::Review { .. }
        ) {
            let file = guarded.roadmap()?;
            let stale = roadmap::stale_references(&self.main.dir);
            let roadmap = file.roadmap();
            variables["roadmap"] = json!(outline(roadmap));
            variables["stale"] = stale.iter().map(ToString::to_string).collect();
            match part {
                PlanPart::Stories { prd: Some(id) } => variables["prd"] = json!(roadmap.prd(id)),
                PlanPart::Review { milestone: id } => {
                    variables["milestone"] = json!(roadmap.milestone(id))
                }
                _ => {}
            }
        }
        variables["gates_are_configured"] = json!(settings.gates_configured);
        variables["files"] = json!({
            "vision": workspace.vision(),
            "architecture": workspace.architecture(),
            "roadmap": workspace.roadmap,
            "draft": workspace.file_of(part),
        });
        // The check against the vision is a review, and no reviewer is given what implementers wrote.
        if *part == PlanPart::VisionCheck {
            variables["criteria"] = json!(guarded.success_criteria()?);
        } else {
            let topic = format!(
                "{} {} {}",
                prompt_context.run.goal,
                part.title(),
                variables["prd"]
            );
            variables["memories"] = self.memories(work, prompt_context, || topic);
        }
        variables["complaint"] = json!(prompt_context.setback.as_ref().map(
            |setback| match setback {
                RetryReason::Crashed { reason } => reason.clone(),
                other => other.to_string(),
            }
        ));
        Ok(variables)
    }
}

/// Returns the gates that work on `subject` is told of. An architecture's own are in its draft, where a revision is
/// free to change them.
pub fn gates_for<'a>(subject: &WorkItem, settings: &'a Settings) -> &'a [Gate] {
    let is_architecture = *subject == WorkItem::Query(Query::Planning(PlanPart::Architecture));
    if is_architecture && !settings.gates_configured && !settings.gates_detected {
        return &[];
    }
    &settings.gates
}

/// Returns what the user has said, and the file that `part` replaces. After approval the plan's files say it all.
fn before_approval(planning: &Planning, guarded: &GuardedFiles, part: &PlanPart) -> Value {
    let interview = &planning.interview;
    let answer = interview.answer.as_deref().unwrap_or_default();
    let chosen = planning::chosen(&interview.questions, answer).unwrap_or_default();
    let answered = |(question, chosen): (&Question, Vec<&QuestionOption>)| {
        json!({
            "text": question.text,
            "options": question.options.iter().map(|option| &option.text).collect::<Vec<_>>(),
            "default": question.option(question.default).map(|option| &option.text),
            "chosen": chosen.iter().map(|option| &option.text).collect::<Vec<_>>(),
        })
    };
    let file = planning.workspace.file_of(part);
    let present = guarded.document(file).ok().flatten();
    json!({
        "request": interview.request.as_ref().map(|request| &request.text),
        "is_project": planning.workspace.roadmap.is_some(),
        "questions": interview.questions.iter().zip(chosen).map(answered).collect::<Vec<_>>(),
        "answer": answer,
        "revisions": interview.revisions,
        "draft": present.as_ref().filter(|_| planning.is_revising()),
        "draft_is_prose": is_prose(part),
        "earlier": present.as_ref().filter(|_| is_prose(part)),
    })
}

/// Whether the agent is asked for a Markdown document, rather than for JSON.
pub fn is_prose(part: &PlanPart) -> bool {
    matches!(part, PlanPart::Vision | PlanPart::Architecture)
}

/// Returns the roadmap without its bookkeeping.
fn outline(roadmap: &Roadmap) -> String {
    let mut lines = String::new();
    let status = |done| if done { "done" } else { "open" };
    for milestone in &roadmap.milestones {
        let state = status(milestone.done);
        lines += &format!("{} ({state}): {}\n", milestone.id, milestone.title);
        for prd in &milestone.prds {
            let state = status(prd.done);
            let needs = String::from_iter(prd.depends_on.iter().map(|id| format!(", needs {id}")));
            let about = text::line(&prd.description, if prd.done { 200 } else { 1_500 });
            lines += &format!("  {} ({state}{needs}): {}. {about}\n", prd.id, prd.title);
        }
    }
    lines
}
