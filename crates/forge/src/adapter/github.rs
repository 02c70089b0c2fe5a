//! GitHub, and GitHub Enterprise.

use std::ops::ControlFlow;

use jiff::Timestamp;
use ralph_model::Oid;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Adapter, Check};
use crate::client::{Client, Paging, escape};
use crate::error::{Result, if_found, if_shown};
use crate::trust::{BodyEdit, Change};
use crate::wire;

/// The REST API does not say when a body was edited.
const LAST_EDIT: &str = "query($owner: String!, $name: String!, $number: Int!) \
    { repository(owner: $owner, name: $name) { issue(number: $number) { lastEditedAt } } }";

pub struct Github;

#[derive(Deserialize)]
struct Event {
    event: String,
    actor: Option<wire::User>,
    label: Option<wire::Label>,
    created_at: Timestamp,
}

#[derive(Deserialize)]
struct CheckRuns {
    check_runs: Vec<CheckRun>,
}

#[derive(Deserialize)]
struct CheckRun {
    id: u64,
    name: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    #[serde(default)]
    output: Value,
}

impl Adapter for Github {
    fn paging(&self) -> Paging {
        Paging::Linked
    }

    fn labels(&self, client: &Client) -> Result<Vec<wire::Label>> {
        client.list(&client.url("labels"))
    }

    fn open_issues(&self) -> &'static str {
        "state=open&sort=created&direction=asc"
    }

    fn changes(&self, client: &Client, number: u64) -> Result<Vec<Change>> {
        let mut events: Vec<Event> =
            client.list(&client.url(&format!("issues/{number}/events")))?;
        events.sort_by_key(|it| it.created_at);
        let change = |event: Event| match &*event.event {
            "labeled" => Some(Change::Labelled {
                label: event.label?.name,
                by: event.actor.map(|it| it.login),
                at: event.created_at,
            }),
            "renamed" => Some(Change::Renamed {
                at: event.created_at,
            }),
            _ => None,
        };
        Ok(events.into_iter().filter_map(change).collect())
    }

    fn last_body_edit(&self, client: &Client, number: u64) -> Result<BodyEdit> {
        let site = &client.site;
        let url = format!("{}/graphql", site.api.trim_end_matches("/v3"));
        let variables = json!({"owner": site.owner, "name": site.name, "number": number});
        let body = json!({"query": LAST_EDIT, "variables": variables});
        let answer: Value = if_shown(client.post(&url, &body))?.unwrap_or_default();
        // A field that could not be worked out is null too.
        let edited = answer.pointer("/data/repository/issue/lastEditedAt");
        Ok(match edited.filter(|_| answer["errors"].is_null()) {
            Some(Value::Null) => BodyEdit::Never,
            Some(Value::String(time)) => time.parse().map_or(BodyEdit::Unknown, BodyEdit::At),
            _ => BodyEdit::Unknown,
        })
    }

    fn can_write(&self, client: &Client, login: &str) -> Result<bool> {
        let url = client.url(&format!("collaborators/{}/permission", escape(login)));
        let permission: Option<wire::Permission> = if_found(client.get(&url))?;
        Ok(permission.is_some_and(|it| it.can_write()))
    }

    fn pages_comments(&self) -> bool {
        true
    }

    fn line_of(&self, comment: &wire::LineComment) -> Option<u64> {
        comment.line.or(comment.original_line)
    }

    fn branch_of<'a>(&self, pull: &'a wire::Pull) -> &'a str {
        &pull.head.branch
    }

    fn open_pulls(&self, client: &Client, branch: &str) -> Result<Vec<wire::Pull>> {
        pulls(client, "open", branch)
    }

    fn closed_pulls(&self, client: &Client, branch: &str, _: &str) -> Result<Vec<wire::Pull>> {
        pulls(client, "closed", branch)
    }

    fn check_runs(&self, client: &Client, commit: &Oid) -> Result<Vec<Check>> {
        let url = client.url(&format!("commits/{commit}/check-runs?filter=latest"));
        let mut runs = Vec::new();
        let listed = client.pages(&url, |page: CheckRuns| {
            runs.extend(page.check_runs);
            ControlFlow::Continue(())
        });
        if if_shown(listed)?.is_none() {
            tracing::warn!(
                "the token may not read the check runs of {commit}, so only statuses count"
            );
        }
        let check = |run: CheckRun| {
            let said =
                ["title", "summary", "text"].map(|it| run.output[it].as_str().map(str::to_owned));
            Check {
                id: run.id,
                name: run.name,
                has_failed: matches!(run.conclusion.as_deref(), Some("failure" | "timed_out")),
                details: [run.html_url].into_iter().chain(said).collect(),
            }
        };
        Ok(runs.into_iter().map(check).collect())
    }
}

fn pulls(client: &Client, state: &str, branch: &str) -> Result<Vec<wire::Pull>> {
    let head = escape(&format!("{}:{branch}", client.site.owner));
    client.list(&client.url(&format!("pulls?state={state}&head={head}")))
}
