//! What people say to Ralph on an issue or a pull request, and what Ralph says there.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use ralph_model::fit::{self, Keep};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Forge;
use crate::client::escape;
use crate::error::Result;
use crate::{text, trust, wire};

/// A request to Ralph from someone with write access.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remark {
    pub id: String,
    pub author: String,
    /// Without the `/ralph`.
    pub text: String,
    pub at: Timestamp,
}

/// Asks the forge about each author once.
struct Writers<'a> {
    forge: &'a Forge,
    known: BTreeMap<String, bool>,
}

impl Writers<'_> {
    /// Returns the author's login, if they have write access.
    fn find(&mut self, author: &wire::Author) -> Result<Option<String>> {
        let Some(login) = author.login() else {
            return Ok(None);
        };
        if !self.known.contains_key(login) {
            let can_write = self.forge.can_write(Some(login))?;
            self.known.insert(login.to_owned(), can_write);
        }
        Ok(self.known[login].then(|| login.to_owned()))
    }
}

impl Forge {
    /// Returns the comments that begin with `/ralph` and, for a pull request, the reviews that do so or ask for
    /// changes. They are oldest first, by people with write access, and not in `seen`.
    ///
    /// A forge does not say who edited a comment. So an edited one is left out, and gets a reply that says so.
    pub fn remarks(
        &self,
        number: u64,
        is_pull: bool,
        seen: &BTreeSet<String>,
    ) -> Result<Vec<Remark>> {
        let mut writers = Writers {
            forge: self,
            known: BTreeMap::new(),
        };
        let mut remarks = Vec::new();
        let comments: Vec<wire::Comment> = self.comments(&format!("issues/{number}/comments"))?;
        for comment in &comments {
            let id = format!("comment-{}", comment.id);
            // Ralph's own comments begin with their marker.
            let request = text::after_command(&comment.body).filter(|_| !seen.contains(&id));
            let Some(request) = request else { continue };
            let Some(author) = writers.find(&comment.author)? else {
                continue;
            };
            if comment.updated_at > comment.created_at {
                let reply = format!(
                    "Ralph does not act on the `/ralph` comment by {author} of {}, because it was edited. Please write it again as a new comment.",
                    comment.created_at
                );
                self.comment_unless_among(&comments, number, &format!("edited-{id}"), &reply)?;
                continue;
            }
            let (text, at) = (text::visible(request), comment.created_at);
            remarks.push(Remark {
                id,
                author,
                text,
                at,
            });
        }
        if is_pull {
            remarks.extend(self.reviews(number, seen, &mut writers)?);
        }
        remarks.sort_by_key(|it| it.at);
        Ok(remarks)
    }

    /// Comments, unless Ralph's comment with this `key` is there. Returns the forge's time of that comment.
    pub fn comment_once(&self, number: u64, key: &str, markdown: &str) -> Result<Timestamp> {
        let comments = self.comments(&format!("issues/{number}/comments"))?;
        self.comment_unless_among(&comments, number, key, markdown)
    }

    fn comment_unless_among(
        &self,
        comments: &[wire::Comment],
        number: u64,
        key: &str,
        markdown: &str,
    ) -> Result<Timestamp> {
        let client = &self.client;
        // It counts only at the very start, where no agent's text can put it.
        let marker = format!("<!-- ralph:{} -->", escape(key).replace("--", "-%2D"));
        let marked = Vec::from_iter(comments.iter().filter(|it| it.body.starts_with(&marker)));
        if !marked.is_empty() {
            let me: wire::User = client.get(&format!("{}/user", client.site.api))?;
            if let Some(own) = marked
                .iter()
                .find(|it| it.author.login() == Some(&me.login))
            {
                return Ok(own.created_at);
            }
        }
        let body = format!("{marker}\n\n{}", text::outgoing(markdown, &client.mask));
        let url = client.url(&format!("issues/{number}/comments"));
        let comment: wire::Comment = client.post(&url, &json!({"body": body}))?;
        Ok(comment.created_at)
    }

    fn reviews(
        &self,
        number: u64,
        seen: &BTreeSet<String>,
        writers: &mut Writers,
    ) -> Result<Vec<Remark>> {
        let url = self.client.url(&format!("pulls/{number}/reviews"));
        let reviews: Vec<wire::Review> = self.client.list(&url)?;
        let mut remarks = Vec::new();
        for review in &reviews {
            let id = format!("review-{}", review.id);
            let command = text::after_command(&review.body);
            let is_remark = match review.asks_for_changes() {
                true => trust::still_asks_for_changes(review, &reviews),
                false => command.is_some() && !matches!(&*review.state, "PENDING" | "DISMISSED"),
            };
            if let Some(at) = review
                .submitted_at
                .filter(|_| is_remark && !seen.contains(&id))
                && let Some(author) = writers.find(&review.author)?
            {
                let mut parts = vec![text::visible(command.unwrap_or(&review.body))];
                parts.extend(self.line_comments(number, review)?);
                parts.retain(|it| !it.is_empty());
                let text = fit::cut(&parts.join("\n\n"), text::MAX_INCOMING, Keep::Start, "");
                remarks.push(Remark {
                    id,
                    author,
                    text,
                    at,
                });
            }
        }
        Ok(remarks)
    }

    /// Returns each of the reviewer's comments with its place. Gitea lists others' replies with them.
    fn line_comments(&self, number: u64, review: &wire::Review) -> Result<Vec<String>> {
        let path = format!("pulls/{number}/reviews/{}/comments", review.id);
        let mut comments: Vec<wire::LineComment> = self.comments(&path)?;
        comments.retain(|it| it.comment.author == review.author);
        comments.sort_by_key(|it| it.comment.id);
        let placed = |it: &wire::LineComment| {
            let line = self.adapter.line_of(it).map(|line| format!(":{line}"));
            let (path, body) = (
                text::visible_title(&it.path),
                text::visible(&it.comment.body),
            );
            format!("{path}{}: {body}", line.unwrap_or_default())
        };
        Ok(comments.iter().map(placed).collect())
    }

    fn comments<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let url = self.client.url(path);
        match self.adapter.pages_comments() {
            true => self.client.list(&url),
            false => self.client.unpaged(&url),
        }
    }
}
