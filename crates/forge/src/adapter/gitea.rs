//! Gitea, and its fork Forgejo. It ignores a filter that it does not know, and gives no error.

use std::ops::ControlFlow;

use jiff::Timestamp;
use ralph_model::Oid;
use serde::Deserialize;
use serde_json::Value;

use super::{Adapter, Check};
use crate::client::{Client, Paging, escape};
use crate::error::{Error, ErrorKind, Result, if_found, if_shown};
use crate::site::Site;
use crate::trust::{BodyEdit, Change};
use crate::wire;

pub struct Gitea;

#[derive(Deserialize)]
struct Event {
    id: u64,
    #[serde(rename = "type")]
    kind: String,
    /// For a label, `1` if it was put on.
    body: Option<String>,
    user: Option<wire::User>,
    label: Option<wire::Label>,
    created_at: Timestamp,
}

impl Adapter for Gitea {
    fn paging(&self) -> Paging {
        Paging::Numbered
    }

    fn labels(&self, client: &Client) -> Result<Vec<wire::Label>> {
        let mut labels = client.list(&client.url("labels"))?;
        let shared = format!("{}/orgs/{}/labels", client.site.api, client.site.owner);
        labels.extend(if_shown(client.list(&shared))?.unwrap_or_default());
        Ok(labels)
    }

    fn open_issues(&self) -> &'static str {
        "state=open&type=issues"
    }

    fn changes(&self, client: &Client, number: u64) -> Result<Vec<Change>> {
        // Gitea takes references from private repositories out of each page, so an empty page may not be the last.
        // Asked for no page it gives all, but its API does not promise that.
        let url = client.url(&format!("issues/{number}/timeline"));
        let mut events: Vec<Event> = client.list(&url)?;
        events.extend(client.unpaged(&url)?);
        events.sort_by_key(|it| it.id);
        events.dedup_by_key(|it| it.id);
        let change = |event: Event| match (&*event.kind, event.body.as_deref()) {
            ("label", Some("1")) => Some(Change::Labelled {
                label: event.label?.name,
                by: event.user.map(|it| it.login),
                at: event.created_at,
            }),
            ("change_title", _) => Some(Change::Renamed {
                at: event.created_at,
            }),
            _ => None,
        };
        Ok(events.into_iter().filter_map(change).collect())
    }

    /// Only the issue's web page has its edits. That takes no token, so this works for public repositories alone.
    fn last_body_edit(&self, client: &Client, number: u64) -> Result<BodyEdit> {
        let Site {
            web, owner, name, ..
        } = &client.site;
        let url = format!(
            "{}/{owner}/{name}/issues/{number}/content-history/list",
            web.reveal()
        );
        let response = client.send_once(&url, None, None)?;
        match response.status {
            200 => Ok(last_edit(&response.body).unwrap_or(BodyEdit::Unknown)),
            429 | 500.. => Err(client.failure(&url, &response)),
            _ => Ok(BodyEdit::Unknown),
        }
    }

    fn can_write(&self, client: &Client, login: &str) -> Result<bool> {
        let url = client.url(&format!("collaborators/{}/permission", escape(login)));
        match if_found(client.get::<wire::Permission>(&url)) {
            Err(error) if error.kind == ErrorKind::Refused => can_write_by_lists(client, login),
            permission => Ok(permission?.is_some_and(|it| it.can_write())),
        }
    }

    fn pages_comments(&self) -> bool {
        false
    }

    fn line_of(&self, comment: &wire::LineComment) -> Option<u64> {
        let lines = [comment.position, comment.original_position];
        lines.into_iter().flatten().find(|&line| line > 0)
    }

    /// Its `ref` changes when the branch is deleted.
    fn branch_of<'a>(&self, pull: &'a wire::Pull) -> &'a str {
        &pull.head.label
    }

    fn open_pulls(&self, client: &Client, _: &str) -> Result<Vec<wire::Pull>> {
        client.list(&client.url("pulls?state=open"))
    }

    fn closed_pulls(&self, client: &Client, branch: &str, base: &str) -> Result<Vec<wire::Pull>> {
        // This gives any one of them, and spares most branches the long list.
        let any = client.url(&format!("pulls/{}/{}", escape(base), escape(branch)));
        let mut pulls = Vec::from_iter(if_found(client.get::<wire::Pull>(&any))?);
        let Some(known) = pulls.first().map(|it| it.number) else {
            return Ok(pulls);
        };
        client.pages(
            &client.url("pulls?state=closed"),
            |page: Vec<wire::Pull>| {
                // The newest come first.
                let has_newer = page.last().is_some_and(|it| it.number > known);
                pulls.extend(page);
                if has_newer {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            },
        )?;
        Ok(pulls)
    }

    fn check_runs(&self, _: &Client, _: &Oid) -> Result<Vec<Check>> {
        Ok(Vec::new())
    }
}

/// For a token whose user does not administer the repository, and so may not ask for another's permission.
///
/// In a person's repository, those who can be assigned are those who can write. In an organisation's, the members of
/// teams that only read can be assigned too.
fn can_write_by_lists(client: &Client, login: &str) -> Result<bool> {
    const HAS_NO_TEAMS: u16 = 405;
    let assignees: Vec<wire::User> = client.unpaged(&client.url("assignees"))?;
    if !assignees.iter().any(|it| it.login == login) {
        return Ok(false);
    }
    let url = client.url("teams");
    let teams = client.send(&url, None)?;
    match teams.status {
        HAS_NO_TEAMS => Ok(true),
        200 | 403 => Err(Error::refused(format!(
            "Gitea tells only an administrator whether {login} has write access to an organisation's repository. Make the token's user an administrator of {}/{}",
            client.site.owner, client.site.name
        ))),
        _ => Err(client.failure(&url, &teams)),
    }
}

/// Reads a body's history, which is empty until the first edit. Each entry is HTML with one time in it.
fn last_edit(history: &[u8]) -> Option<BodyEdit> {
    let history: Value = serde_json::from_slice(history).ok()?;
    let entries = match history.get("results")? {
        Value::Null => &[][..],
        entries => entries.as_array()?,
    };
    let time = |entry: &Value| {
        let (_, rest) = entry["name"].as_str()?.rsplit_once(" datetime=\"")?;
        rest.split('"').next()?.parse::<Timestamp>().ok()
    };
    let times: Vec<_> = entries.iter().map(time).collect::<Option<_>>()?;
    Some(
        times
            .into_iter()
            .max()
            .map_or(BodyEdit::Never, BodyEdit::At),
    )
}
