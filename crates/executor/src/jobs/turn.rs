//! Runs the turns of the agent that does the work, and of the one that reviews it.

mod hat_notes;

use std::fs;

use anyhow::Result;
use ralph_agent::Claim;
use ralph_model::reply::{self, ReviewReply};
use ralph_model::settings::AgentSpec;
use ralph_model::step::StepEnding;
use ralph_model::turn::{Step, TurnResult, Verdict};
use ralph_model::work::WorkItem;
use ralph_model::{Event, text};

use self::hat_notes::HatNotes;
use super::context::{LaneHandle, Runner};
use super::prompts::{FolderFacts, Prompts, logs_for_implementer, logs_for_reviewer};
use super::turn_runner::{LONGEST_REASON, TurnRunner, unanswered};
use super::worktrees::dependencies;
use crate::decide::{Assignment, PromptContext, ReviewContext, working_step};

pub async fn implement(
    lane: &LaneHandle,
    runner: &Runner,
    prompts: Prompts,
    agent: AgentSpec,
    work: Assignment,
    prompt_context: PromptContext,
) -> Result<Vec<Event>> {
    if !dependencies::set_up_if_due(lane, runner).await? {
        return Ok(Vec::new());
    }
    // A fix in an ignored file would never reach the base.
    if lane.run.origin.finish().is_some() {
        lane.blocking(dependencies::start_afresh).await?;
    }
    let notes = match work.subject {
        WorkItem::Hat(_) => Some(lane.with_workdir(HatNotes::prepare).await?),
        _ => None,
    };
    let assigned = work.clone();
    let runner = &runner.showing(logs_for_implementer(&lane.run, &prompt_context));
    let prompt = lane.with_workdir(move |_, workdir| {
        let (repo, folder) = (workdir.checkout.repo(), FolderFacts::of(workdir));
        prompts.keep(prompts.implement(repo, &folder, &assigned, &prompt_context)?)
    });
    let step = working_step(&work.subject);
    let mut turn = TurnRunner::new(runner, agent, prompt.await?, &lane.dir, step, &work);
    turn.policy.deadline.total = lane.run.settings.turn_limit(&work.subject);
    let promise = &lane.run.settings.promise;
    let result = match turn.run().await? {
        Ok(message) => match ralph_agent::claim(&message, &turn.prompt, promise) {
            // Its work was meant for another folder. A hat may well have none.
            Claim::Done if turn.was_denied_write && notes.is_none() && !has_work(lane).await? => {
                TurnResult::Unfinished {
                    summary: format!(
                        "The last turn's claim was not taken: it changed nothing, and could not write where it tried to. \
                     Work only in {}.",
                        lane.dir.display()
                    ),
                }
            }
            Claim::Done => TurnResult::Claimed {
                summary: ralph_agent::summary(&message, promise),
            },
            Claim::Blocked(reason) => {
                turn.require_not_refused(&reason).await?;
                let reason = text::line(&reason, LONGEST_REASON);
                let message = ralph_agent::whole_message(&message);
                TurnResult::GaveUp { reason, message }
            }
            Claim::None => TurnResult::Unfinished {
                summary: ralph_agent::summary(&message, promise),
            },
        },
        Err(StepEnding::Failed { reason, .. }) => TurnResult::Crashed {
            reason: text::line(&reason, LONGEST_REASON),
        },
        Err(StepEnding::TimedOut) => TurnResult::TimedOut,
        Err(ending) => unanswered(ending),
    };
    let mut events = Vec::new();
    if let Some(before) = notes
        && lane.blocking(|lane| Ok(HatNotes::read(lane))).await? != before
    {
        events.push(Event::HatTookNotes);
    }
    events.push(turn.ended(result));
    Ok(events)
}

async fn has_work(lane: &LaneHandle) -> Result<bool> {
    lane.with_workdir(|lane, workdir| workdir.has_work(lane))
        .await
}

/// Has `agent` review the work, in a clone that is thrown away, since agents' read-only modes are not reliable.
pub async fn review(
    lane: &LaneHandle,
    runner: &Runner,
    prompts: Prompts,
    agent: AgentSpec,
    work: Assignment,
    review_context: ReviewContext,
) -> Result<Vec<Event>> {
    let assigned = work.clone();
    let runner = &runner
        .for_clone_of(&work.base, &work.tree)
        .showing(logs_for_reviewer(&lane.run, &review_context));
    let prompt = lane.with_workdir(move |lane, workdir| {
        let Assignment { base, tree, .. } = &assigned;
        let repo = workdir.checkout.repo();
        let cloned = lane.clone_for_agent(repo, base, Some(tree))?;
        let prompts = prompts.for_clone_without(cloned.missing);
        let prompt = prompts.review(repo, &assigned, &review_context)?;
        Ok((prompts.keep(prompt)?, cloned.scope))
    });
    let (prompt, scope) = prompt.await?;
    let clone = lane.clone_dir();
    let mut turn = TurnRunner::new(runner, agent, prompt, &clone, Step::Review, &work);
    turn.policy = turn.policy.in_clone(&scope);
    let result = match turn.ask().await? {
        Ok(reply) => TurnResult::Reviewed(verdict(&reply)),
        Err(ending) => unanswered(ending),
    };
    lane.blocking(|lane| Ok(fs::remove_dir_all(lane.clone_dir()).ok()))
        .await?;
    Ok(match result {
        TurnResult::NoVerdict { reason } if !turn.was_unclear => {
            let lost = Event::ReviewLost {
                lane: lane.id,
                reason,
                ordered: false,
            };
            vec![turn.ended(TurnResult::Cancelled), lost]
        }
        result => vec![turn.ended(result)],
    })
}

fn verdict(reply: &ReviewReply) -> Verdict {
    Verdict {
        pass: reply.verdict,
        reason: text::printable(&text::head(reply.reason.trim(), LONGEST_REASON)),
        concerns: reply::bounded_concerns(&reply.concerns),
    }
}
