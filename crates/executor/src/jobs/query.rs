//! Putting a question to an agent in a throwaway clone, and checking its answer.

use std::fs;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use jiff::Timestamp;
use ralph_agent::{Form, lenient};
use ralph_git::Repo;
use ralph_model::planning::Part;
use ralph_model::query::{Answer, Entry, Inquiry};
use ralph_model::settings::AgentSpec;
use ralph_model::turn::TurnResult;
use ralph_model::{Event, text};
use ralph_tasks::Revision;
use serde::Deserialize;

use super::turn::{self, Session};
use super::{Context, planning, prompts};
use crate::blocking;
use crate::decide::{Assignment, Brief};
use crate::guarded_files::GuardedFiles;

const MOST_APPROACHES: usize = 5;

/// An answer, or what is wrong with the reply, in words for the agent that is asked again.
pub type Checked = Result<Answer, String>;

pub async fn inquire(
    cx: &Arc<Context>,
    agent: AgentSpec,
    work: Assignment,
    inquiry: Inquiry,
    brief: Brief,
) -> Result<Vec<Event>> {
    let shared = cx.clone();
    let assigned = work.clone();
    let asked = inquiry.clone();
    let prompt = blocking(move || {
        let cx = &shared;
        let repo = Repo::open(&cx.checkout.dir, &cx.operator_env)?;
        repo.throwaway_clone(&cx.clone_dir(), cx.checkout.tip()?, None, &cx.settings.copy)?;
        turn::keep(cx, prompts::inquiry(cx, &repo, &assigned, &asked, &brief)?)
    });
    let mut session = Session::new(
        cx,
        agent,
        prompt.await?,
        cx.clone_dir(),
        inquiry.step(),
        &work,
    );
    let reply = match &inquiry {
        Inquiry::Research { .. } => session.tell().await.map(Reply::Report),
        Inquiry::Approaches(_) => session.ask().await.map(Reply::Approaches),
        Inquiry::Judge { entries, .. } => session
            .ask()
            .await
            .map(|ranking| Reply::Ranking(ranking, entries.clone())),
        Inquiry::PlanReview { .. } => session.ask().await.map(Reply::PlanReview),
        Inquiry::Planning(part) => planning::hear(&mut session, part)
            .await
            .map(|reply| Reply::Planning(part.clone(), reply)),
    };
    let shared = cx.clone();
    let answer = blocking(move || {
        fs::remove_dir_all(shared.clone_dir()).ok();
        reply.map_or_else(
            |ending| Ok(Err(turn::unanswered(ending))),
            |reply| {
                Ok(check(&shared, reply)?.map_err(|why| TurnResult::NoVerdict {
                    reason: text::head(&why, 4_000).into_owned(),
                }))
            },
        )
    });
    Ok(match answer.await? {
        Ok(answer) => {
            vec![
                session.ended(TurnResult::Answered),
                Event::QueryAnswered {
                    lane: cx.lane,
                    inquiry,
                    answer,
                },
            ]
        }
        Err(result) => vec![session.ended(result)],
    })
}

enum Reply {
    Report(String),
    Approaches(Approaches),
    Ranking(Ranking, Vec<Entry>),
    PlanReview(PlanReview),
    Planning(Part, planning::Reply),
}

#[derive(Deserialize)]
struct Approaches {
    approaches: Vec<String>,
}

#[derive(Deserialize)]
struct Ranking {
    ranking: Vec<String>,
    #[serde(default, deserialize_with = "lenient::text")]
    reason: String,
}

#[derive(Deserialize)]
struct PlanReview {
    /// Read afterwards, so that the agent can be told what is wrong with one.
    changes: Vec<serde_json::Value>,
}

impl Form for Approaches {}

impl Form for Ranking {
    const JUDGEMENT: Option<&'static str> = Some("ranking");
}

impl Form for PlanReview {}

fn check(cx: &Context, reply: Reply) -> Result<Checked> {
    Ok(match reply {
        Reply::Report(report) if report.trim().is_empty() => Err("the report was empty".to_owned()),
        Reply::Report(report) => Ok(store(cx, &format!("{}\n", text::printable(report.trim())))?),
        Reply::Approaches(Approaches { approaches }) => approaches_from(&approaches),
        Reply::Ranking(ranking, entries) => ranking_from(&ranking, &entries),
        Reply::Planning(part, reply) => planning::check(cx, &part, &reply)?,
        Reply::PlanReview(PlanReview { changes }) => {
            let guarded = cx
                .checkout
                .workdir
                .excluding(|| GuardedFiles::read(&cx.checkout.dir, &cx.origin.guarded()))?;
            let stories = guarded.stories().context("the run has no task file")?;
            let revisions = serde_json::from_value::<Vec<Revision>>(changes.clone().into());
            match revisions
                .map_err(|why| why.to_string())
                .and_then(|all| stories.revise(&all, Timestamp::now()))
            {
                Ok(_) => Ok(store(cx, &serde_json::to_string(&changes)?)?),
                Err(why) => Err(why),
            }
        }
    })
}

/// Keeps a long answer outside the journal.
pub fn store(cx: &Context, document: &str) -> Result<Answer> {
    let path = cx.shared.home.answer(&cx.run, cx.step);
    let write = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(&path, document)?;
        fs::File::open(&path)?.sync_all()
    };
    write().with_context(|| format!("cannot write {}", path.display()))?;
    Ok(Answer::Document(cx.step))
}

fn approaches_from(proposed: &[String]) -> Checked {
    let mut names: Vec<String> = Vec::new();
    for name in proposed.iter().map(|name| text::line(name, 200)) {
        if !name.is_empty() && !names.contains(&name) && names.len() < MOST_APPROACHES {
            names.push(name);
        }
    }
    if names.len() < 2 {
        Err("it must name at least two different approaches".to_owned())
    } else {
        Ok(Answer::Approaches(names))
    }
}

/// Names that are not in the running are passed over, and letter case is forgiven.
fn ranking_from(given: &Ranking, entries: &[Entry]) -> Checked {
    let named = |name: &String| {
        let exact = entries.iter().find(|entry| entry.name == *name);
        exact.or_else(|| {
            entries
                .iter()
                .find(|entry| entry.name.trim().eq_ignore_ascii_case(name.trim()))
        })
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
    Ok(Answer::Ranking {
        ranking,
        reason: text::line(&given.reason, 2_000),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ranking_counts_each_entry_once_and_no_stranger() {
        let entry = |name: &str| Entry {
            name: name.into(),
            green: true,
            report: String::new(),
            base: "b".into(),
            tree: "t".into(),
            saved: None,
        };
        let rank = |names: &[&str]| {
            let given = Ranking {
                ranking: names.iter().map(ToString::to_string).collect(),
                reason: String::new(),
            };
            ranking_from(&given, &[entry("files"), entry("sqlite")])
        };
        let ranking = vec!["sqlite".to_owned(), "files".to_owned()];
        assert_eq!(
            rank(&["cloud", "SQLite", "sqlite", "files"]),
            Ok(Answer::Ranking {
                ranking,
                reason: String::new()
            })
        );
        assert!(rank(&["cloud"]).unwrap_err().contains("\"files\""));
    }
}
