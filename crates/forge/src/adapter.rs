//! What differs between forges. The rest of their APIs is alike, as far as Ralph uses them.

mod gitea;
mod github;

use ralph_model::Oid;
use ralph_model::forge::ForgeKind;

use crate::client::{Client, Paging};
use crate::error::Result;
use crate::trust::{BodyEdit, Change};
use crate::wire;

/// A commit status or a check run.
pub struct Check {
    /// Of two with one name, the later has the higher id.
    pub id: u64,
    pub name: String,
    pub has_failed: bool,
    /// What it says of itself.
    pub details: Vec<Option<String>>,
}

pub trait Adapter: Send + Sync {
    fn paging(&self) -> Paging;

    /// Returns the labels that an issue of the repository can have.
    fn labels(&self, client: &Client) -> Result<Vec<wire::Label>>;

    /// Returns the query that lists the open issues.
    fn open_issues(&self) -> &'static str;

    /// Returns when an issue got labels and titles, oldest first.
    fn changes(&self, client: &Client, number: u64) -> Result<Vec<Change>>;

    fn last_body_edit(&self, client: &Client, number: u64) -> Result<BodyEdit>;

    /// Whether the user can push to the repository.
    fn can_write(&self, client: &Client, login: &str) -> Result<bool>;

    /// Whether the comments of an issue or a review come in pages.
    fn pages_comments(&self) -> bool;

    /// Returns the line of the file that a comment is about.
    fn line_of(&self, comment: &wire::LineComment) -> Option<u64>;

    /// Returns the branch that a pull request comes from.
    fn branch_of<'a>(&self, pull: &'a wire::Pull) -> &'a str;

    /// Returns pull requests, among which are all the open ones from `branch`.
    fn open_pulls(&self, client: &Client, branch: &str) -> Result<Vec<wire::Pull>>;

    /// Returns pull requests, among which is the latest closed one from `branch` to `base`.
    fn closed_pulls(&self, client: &Client, branch: &str, base: &str) -> Result<Vec<wire::Pull>>;

    /// Returns the checks of a commit that are no statuses.
    fn check_runs(&self, client: &Client, commit: &Oid) -> Result<Vec<Check>>;
}

pub fn of(kind: ForgeKind) -> &'static dyn Adapter {
    match kind {
        ForgeKind::Github => &github::Github,
        ForgeKind::Gitea => &gitea::Gitea,
    }
}
