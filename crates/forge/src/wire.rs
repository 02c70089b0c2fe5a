//! The parts of the forges' answers that Ralph reads. What one forge leaves out or makes null is optional.

use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct User {
    pub login: String,
}

/// Who wrote something.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Author {
    pub user: Option<User>,
    /// Gitea puts what it has imported under the importer's name, and the real author here.
    #[serde(default, deserialize_with = "or_default")]
    pub original_author: String,
}

impl Author {
    /// None if the author has no account on this forge.
    pub fn login(&self) -> Option<&str> {
        let user = self.user.as_ref();
        let user = user.filter(|_| self.original_author.is_empty());
        user.map(|it| it.login.as_str())
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Label {
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    #[serde(default, deserialize_with = "or_default")]
    pub body: String,
    pub html_url: String,
    pub state: String,
    #[serde(flatten)]
    pub author: Author,
    #[serde(default, deserialize_with = "or_default")]
    pub labels: Vec<Label>,
    pub updated_at: Timestamp,
    pub pull_request: Option<IgnoredAny>,
}

impl Issue {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn has_label(&self, label: &str) -> bool {
        self.labels.iter().any(|it| it.name == label)
    }
}

/// A comment on an issue or a pull request, or on a line in a review.
#[derive(Deserialize)]
pub struct Comment {
    pub id: u64,
    #[serde(default, deserialize_with = "or_default")]
    pub body: String,
    #[serde(flatten)]
    pub author: Author,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Deserialize)]
pub struct LineComment {
    #[serde(flatten)]
    pub comment: Comment,
    pub path: String,
    pub line: Option<u64>,
    pub original_line: Option<u64>,
    pub position: Option<u64>,
    pub original_position: Option<u64>,
}

#[derive(Default, Deserialize)]
pub struct Review {
    pub id: u64,
    #[serde(default, deserialize_with = "or_default")]
    pub body: String,
    #[serde(flatten)]
    pub author: Author,
    pub state: String,
    #[serde(default)]
    pub dismissed: bool,
    pub submitted_at: Option<Timestamp>,
}

impl Review {
    pub fn asks_for_changes(&self) -> bool {
        matches!(&*self.state, "CHANGES_REQUESTED" | "REQUEST_CHANGES")
    }
}

#[derive(Deserialize)]
pub struct Pull {
    pub number: u64,
    pub html_url: String,
    pub state: String,
    #[serde(default, deserialize_with = "or_default")]
    pub body: String,
    pub merged_at: Option<Timestamp>,
    pub head: PullEnd,
    pub base: PullEnd,
}

impl Pull {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    /// Whether it comes from a branch of the repository itself, and not of a fork.
    pub fn is_internal(&self) -> bool {
        self.head.repo.is_some() && self.head.repo == self.base.repo
    }
}

#[derive(Deserialize)]
pub struct PullEnd {
    #[serde(rename = "ref")]
    pub branch: String,
    #[serde(default, deserialize_with = "or_default")]
    pub label: String,
    pub sha: String,
    pub repo: Option<Repository>,
}

#[derive(PartialEq, Deserialize)]
pub struct Repository {
    pub id: u64,
}

#[derive(Deserialize)]
pub struct Status {
    pub id: u64,
    pub context: String,
    #[serde(alias = "status")]
    pub state: String,
    pub description: Option<String>,
    pub target_url: Option<String>,
}

#[derive(Deserialize)]
pub struct Permission {
    permission: String,
}

impl Permission {
    pub fn can_write(&self) -> bool {
        matches!(&*self.permission, "write" | "admin" | "owner")
    }
}
