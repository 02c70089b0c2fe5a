//! Gets a planning agent's reply, and checks it.

use anyhow::Result;
use ralph_model::StepId;
use ralph_model::planning::PlanPart;
use ralph_model::query::QueryAnswer;
use ralph_model::reply::PlanningReply;
use ralph_model::step::StepEnding;
use ralph_tasks::roadmap::reply;
use serde_json::{Value, json};

use super::Checked;
use crate::jobs::context::{LaneHandle, RecordedPlan};
use crate::jobs::prompts::is_prose;
use crate::jobs::turn_runner::TurnRunner;

pub enum PlanningAnswer {
    Prose(String),
    Json(Value),
}

pub async fn ask(
    turn: &mut TurnRunner<'_>,
    part: &PlanPart,
) -> Result<Result<PlanningAnswer, StepEnding>> {
    if is_prose(part) {
        return Ok(turn.run().await?.map(PlanningAnswer::Prose));
    }
    let reply = turn.ask().await?;
    Ok(reply.map(|PlanningReply(object)| PlanningAnswer::Json(object)))
}

impl PlanningAnswer {
    fn keeps_the_draft(&self) -> bool {
        match self {
            Self::Prose(text) => {
                let last = text.trim().lines().last().unwrap_or_default();
                last.trim_matches(|c: char| !c.is_alphanumeric()) == "UNCHANGED"
            }
            Self::Json(object) => object
                .as_object()
                .is_some_and(|it| it.keys().eq(["unchanged"])),
        }
    }
}

/// Checks `reply`, and stores one that passes as it is to be written: a whole file, a review, or findings.
pub fn check(
    main: &LaneHandle,
    plan: &RecordedPlan,
    step: StepId,
    part: &PlanPart,
    reply: &PlanningAnswer,
) -> Result<Checked> {
    if plan.require_planning()?.is_revising() && reply.keeps_the_draft() {
        return Ok(Ok(QueryAnswer::Unchanged));
    }
    let branch = &main.run.origin.branch;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let document = match (part, reply) {
        (PlanPart::Vision, PlanningAnswer::Prose(prose)) => reply::vision(prose),
        (_, PlanningAnswer::Prose(prose)) => reply::architecture(prose),
        (PlanPart::Roadmap, PlanningAnswer::Json(object)) => {
            reply::roadmap(object, branch).map(|file| text(&file.bytes()))
        }
        (PlanPart::Stories { prd }, PlanningAnswer::Json(object)) => {
            reply::prd(object, branch, prd.as_deref()).map(|file| text(file.bytes()))
        }
        (PlanPart::Review { milestone }, PlanningAnswer::Json(object)) => {
            let roadmap = main.saved_or_found_guarded()?.roadmap()?;
            reply::review(object, &roadmap, milestone).map(|review| json!(review).to_string())
        }
        (PlanPart::VisionCheck, PlanningAnswer::Json(object)) => {
            let criteria = main.saved_or_found_guarded()?.success_criteria()?;
            reply::findings(object, &criteria).map(|findings| json!(findings).to_string())
        }
        (_, PlanningAnswer::Json(object)) => {
            return Ok(reply::questions(object).map(QueryAnswer::Questions));
        }
    };
    match document {
        Ok(document) => main.run.save_answer(step, &document).map(Ok),
        Err(why) => Ok(Err(why)),
    }
}
