//! A repository on a forge. The child modules have its calls.

pub mod branches;
pub mod checks;
pub mod comments;
pub mod issues;
pub mod pulls;

use std::fmt;
use std::path::Path;

use ralph_git::{Remote, Repo};
use ralph_model::forge::ForgeSettings;
use ralph_model::{Env, Oid, text};

use crate::adapter::{self, Adapter};
use crate::client::Client;
use crate::error::{Error, Result};
use crate::site::{HOST_VARIABLE, Site};
use crate::token;

pub struct Forge {
    client: Client,
    adapter: &'static dyn Adapter,
    repo: Repo,
    remote: Remote,
}

impl Forge {
    /// Finds the remote, which is `origin` or the only one, and from it the forge and its token. Uses no network.
    pub fn open(project: &Path, settings: &ForgeSettings, env: &Env) -> Result<Self> {
        let refused = |error: ralph_git::Error| Error::refused(error.to_string());
        let repo = Repo::open(project, env).map_err(refused)?;
        let names = repo.remote_names().map_err(refused)?;
        let remote = repo.remote(choose_remote(&names)?).map_err(refused)?;
        let site = Site::of(&remote, settings, env.get(HOST_VARIABLE))?;
        let token = token::find(&site, env)?;
        let adapter = adapter::of(site.kind);
        Ok(Self {
            client: Client::new(site, token, adapter.paging(), env),
            adapter,
            repo,
            remote,
        })
    }

    /// The name of its remote in the project.
    pub fn remote(&self) -> &str {
        &self.remote.name
    }

    /// Whether `login` names an account that can push to the repository.
    fn can_write(&self, login: Option<&str>) -> Result<bool> {
        login.map_or(Ok(false), |it| self.adapter.can_write(&self.client, it))
    }
}

impl fmt::Debug for Forge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Forge({})", self.client.url(""))
    }
}

fn choose_remote(names: &[String]) -> Result<&str> {
    match names {
        [only] => Ok(only),
        _ if names.iter().any(|name| name == "origin") => Ok("origin"),
        [] => Err(Error::refused(
            "the project has no remote, and so no forge. Add one with `git remote add origin URL`",
        )),
        _ => Err(Error::refused(format!(
            "the project has the remotes {}, but no origin. Choose one with `git remote rename NAME origin`",
            text::first_few(names)
        ))),
    }
}

/// Refuses anything but a commit's id, which could change the meaning of an address or a refspec.
fn require_id(commit: &Oid) -> Result<()> {
    let id = commit.as_str();
    match matches!(id.len(), 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        true => Ok(()),
        false => Err(Error::refused(format!(
            "{id:?} is not the full id of a commit"
        ))),
    }
}
