//! Puts a question to an agent in a throwaway clone, and checks its answer.

mod planning;

use std::fs;

use anyhow::{Context, Result};
use jiff::Timestamp;
use ralph_model::planning::PlanPart;
use ralph_model::query::{BuiltApproach, Query, QueryAnswer};
use ralph_model::reply::{ApproachesReply, PlanReviewReply, RankingReply};
use ralph_model::settings::AgentSpec;
use ralph_model::turn::TurnResult;
use ralph_model::{Event, StepId, text};
use ralph_tasks::Revision;
use serde::Deserialize;

use super::context::{LaneHandle, RecordedPlan, Runner};
use super::prompts::Prompts;
use super::turn_runner::{LONGEST_REASON, TurnRunner, unanswered};
use crate::blocking;
use crate::decide::{Assignment, PromptContext};

const MOST_APPROACHES: usize = 5;

/// An answer, or what is wrong with the reply, in words for the agent that is asked again.
type Checked = Result<QueryAnswer, String>;

pub async fn ask(
    runner: &Runner,
    prompts: Prompts,
    agent: AgentSpec,
    work: Assignment,
    query: Query,
    prompt_context: PromptContext,
) -> Result<Vec<Event>> {
    let clone = prompts.lane.clone_dir();
    let main = prompts.main.clone();
    let runner = &runner.for_clone_of(main.base()?, main.base()?);
    let plan = prompts.plan.clone();
    let assigned = work.clone();
    let asked = query.clone();
    let prompt = main.blocking(move |main| {
        let repo = main.repo()?;
        let cloned = prompts.lane.clone_for_agent(&repo, main.base()?, None)?;
        let prompts = prompts.for_clone_without(cloned.missing);
        let prompt = prompts.query(&repo, &assigned, &asked, &prompt_context)?;
        Ok((prompts.keep(prompt)?, cloned.scope))
    });
    let (prompt, scope) = prompt.await?;
    let mut turn = TurnRunner::new(runner, agent, prompt, &clone, query.step(), &work);
    turn.policy = turn.policy.in_clone(&scope);
    let reply = match &query {
        Query::Research { .. } => turn.run().await?.map(QueryReply::Report),
        Query::Approaches(_) => turn.ask().await?.map(|ApproachesReply { approaches }| {
            QueryReply::Checked(approaches_from(&approaches))
        }),
        Query::Judge { entries, .. } => {
            let ranking = turn.ask().await?;
            ranking.map(|ranking| QueryReply::Checked(ranking_from(&ranking, entries)))
        }
        Query::PlanReview { .. } => turn.ask().await?.map(QueryReply::PlanReview),
        Query::Planning(part) => {
            let reply = planning::ask(&mut turn, part).await?;
            reply.map(|reply| QueryReply::Planning(part.clone(), reply))
        }
    };
    let clone = clone.clone();
    blocking(move || Ok(fs::remove_dir_all(clone).ok())).await?;
    let reply = match reply {
        Ok(reply) => reply,
        Err(ending) => return Ok(vec![turn.ended(unanswered(ending))]),
    };
    let step = runner.step.id;
    let checked = blocking(move || check(&main, &plan, step, reply));
    Ok(match checked.await? {
        Ok(answer) => {
            let answered = Event::QueryAnswered {
                lane: runner.lane,
                query,
                answer,
            };
            vec![turn.ended(TurnResult::Answered), answered]
        }
        Err(why) => {
            let reason = text::head(&why, LONGEST_REASON).into_owned();
            vec![turn.ended(TurnResult::NoVerdict { reason })]
        }
    })
}

enum QueryReply {
    Report(String),
    /// A reply whose check needs no file.
    Checked(Checked),
    PlanReview(PlanReviewReply),
    Planning(PlanPart, planning::PlanningAnswer),
}

fn check(
    main: &LaneHandle,
    plan: &RecordedPlan,
    step: StepId,
    reply: QueryReply,
) -> Result<Checked> {
    match reply {
        QueryReply::Report(report) if report.trim().is_empty() => {
            Ok(Err("the report was empty".to_owned()))
        }
        QueryReply::Report(report) => {
            let report = text::printable(report.trim()) + "\n";
            main.run.save_answer(step, &report).map(Ok)
        }
        QueryReply::Checked(checked) => Ok(checked),
        QueryReply::Planning(part, reply) => planning::check(main, plan, step, &part, &reply),
        QueryReply::PlanReview(PlanReviewReply { changes }) => {
            let guarded = main.workdir.while_locked(|| main.found_guarded())?;
            let file = guarded.task_file().context("the run has no task file")?;
            let changes = serde_json::Value::from(changes);
            let revised = Vec::<Revision>::deserialize(&changes)
                .map_err(|why| why.to_string())
                .and_then(|all| file.revise(&all, Timestamp::now()));
            match revised {
                Ok(_) => main.run.save_answer(step, &changes.to_string()).map(Ok),
                Err(why) => Ok(Err(why)),
            }
        }
    }
}

fn approaches_from(proposed: &[String]) -> Checked {
    let mut names = Vec::new();
    for name in proposed.iter().map(|name| text::line(name, 200)) {
        if !name.is_empty() && !names.contains(&name) && names.len() < MOST_APPROACHES {
            names.push(name);
        }
    }
    if names.len() < 2 {
        return Err("it must name at least two different approaches".to_owned());
    }
    Ok(QueryAnswer::Approaches(names))
}

/// Matches the ranked names with `entries`, in any letter case, and skips those that match none.
fn ranking_from(given: &RankingReply, entries: &[BuiltApproach]) -> Checked {
    let named = |name: &String| {
        let is_alike = |entry: &&BuiltApproach| entry.name.trim().eq_ignore_ascii_case(name.trim());
        let exact = entries.iter().find(|entry| entry.name == *name);
        exact.or_else(|| entries.iter().find(is_alike))
    };
    let mut ranking = Vec::new();
    for entry in given.ranking.iter().filter_map(named) {
        if !ranking.contains(&entry.name) {
            ranking.push(entry.name.clone());
        }
    }
    if ranking.is_empty() {
        let names: Vec<_> = entries.iter().map(|entry| &entry.name).collect();
        return Err(format!(
            "the ranking must use the approaches' exact names: {names:?}"
        ));
    }
    Ok(QueryAnswer::Ranking {
        ranking,
        reason: text::line(&given.reason, 2_000),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ranking_counts_each_entry_once_and_skips_unknown_names() {
        let entry = |name: &str| BuiltApproach {
            name: name.into(),
            green: true,
            report: String::new(),
            base: "b".into(),
            tree: "t".into(),
            saved: None,
        };
        let rank = |names: &[&str]| {
            let given = RankingReply {
                ranking: names.iter().map(ToString::to_string).collect(),
                reason: String::new(),
            };
            ranking_from(&given, &[entry("files"), entry("sqlite")])
        };
        let ranking = vec!["sqlite".to_owned(), "files".to_owned()];
        assert_eq!(
            rank(&["cloud", "SQLite", "sqlite", "files"]),
            Ok(QueryAnswer::Ranking {
                ranking,
                reason: String::new()
            })
        );
        assert!(rank(&["cloud"]).unwrap_err().contains("\"files\""));
    }
}
