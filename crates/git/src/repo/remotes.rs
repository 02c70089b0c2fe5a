//! Fetching and pushing one branch, with nobody there to type a password.

use ralph_model::Oid;

use super::ref_names::{branch_ref, is_valid_branch};
use super::{Repo, locks};
use crate::command::Git;
use crate::error::{Error, Result};

/// How often a fetch is tried while other gits move its ref.
const FETCH_ATTEMPTS: u32 = 5;

/// Settings that would make a transfer do more than it was asked to.
const SETTINGS: [(&str, &str); 4] = [
    ("hook.pre-push.enabled", "false"),
    ("push.pushOption", ""),
    ("push.negotiate", "false"),
    ("advice.pushUpdateRejected", "false"),
];

/// Variables that would make a git with a login start other programs, or write its settings to a log.
const WITH_LOGIN: [(&str, &str); 6] = [
    ("GIT_ALLOW_PROTOCOL", "http:https"),
    ("GIT_ASKPASS", ""),
    ("GIT_TRACE_REDACT", "1"),
    ("GIT_TRACE2", "0"),
    ("GIT_TRACE2_EVENT", "0"),
    ("GIT_TRACE2_PERF", "0"),
];

/// An address may hold a password, so this has no `Debug`.
#[derive(Clone)]
pub struct Remote {
    pub name: String,
    /// The address in the configuration.
    pub written: String,
    /// The addresses that git uses, after `insteadOf` and the like.
    pub fetch_url: String,
    pub push_urls: Vec<String>,
}

/// The `Authorization` header for addresses that begin with `origin`, in place of the user's credentials.
pub struct HttpLogin {
    /// Such as `https://example.com:8443`.
    pub origin: String,
    pub authorization: String,
}

impl Repo {
    pub fn remote_names(&self) -> Result<Vec<String>> {
        let names = self.git("remote").text()?;
        Ok(names.lines().map(str::to_owned).collect())
    }

    pub fn remote(&self, name: &str) -> Result<Remote> {
        let lines = |words, argument: &str| -> Result<Vec<String>> {
            let text = self.git(words).arg(argument).answer()?.unwrap_or_default();
            Ok(text.lines().map(str::to_owned).collect())
        };
        let first = |lines: Vec<String>| lines.into_iter().next().unwrap_or_default();
        Ok(Remote {
            name: name.to_owned(),
            written: first(lines("config --get-all --", &format!("remote.{name}.url"))?),
            fetch_url: first(lines("remote get-url --", name)?),
            push_urls: lines("remote get-url --push --all --", name)?,
        })
    }

    /// Fetches `branch`, and returns its remote-tracking ref and commit, or None if the remote has no such branch.
    pub fn fetch_branch(
        &self,
        remote: &Remote,
        branch: &str,
        login: Option<&HttpLogin>,
    ) -> Result<Option<(String, Oid)>> {
        let tracking = format!("refs/remotes/{}/{branch}", remote.name);
        let refspec = format!("+{}:{tracking}", checked_ref(branch)?);
        let words = "fetch -q --no-tags --no-prune --no-recurse-submodules --no-write-fetch-head \
                     --no-write-commit-graph --refmap= --";
        for attempt in 1.. {
            locks::clear_for_ref(self, &tracking)?;
            let fetch = self.remote_git(words, remote, login);
            match fetch.args([&remote.name, &refspec]).run() {
                Ok(()) => break,
                Err(Error::Failed { stderr, .. }) if stderr.contains("find remote ref") => {
                    return Ok(None);
                }
                Err(Error::Failed { stderr, .. })
                    if attempt < FETCH_ATTEMPTS && is_about_a_local_ref(&stderr) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(self.resolve(&tracking)?.map(|commit| (tracking, commit)))
    }

    /// Moves the remote's `branch` forward to `commit`. No hook runs, so this sends the objects of Git LFS itself.
    pub fn push_branch(
        &self,
        remote: &Remote,
        commit: &Oid,
        branch: &str,
        login: Option<&HttpLogin>,
    ) -> Result<()> {
        let refspec = format!("{commit}:{}", checked_ref(branch)?);
        if self.uses_lfs()? {
            let upload = self.remote_git("lfs push --", remote, login);
            upload.arg(&remote.name).oids([commit]).run()?;
        }
        let words = "push -q --no-verify --no-follow-tags --no-signed --recurse-submodules=no --";
        let push = self.remote_git(words, remote, login);
        push.args([&remote.name, &refspec]).run()
    }

    fn uses_lfs(&self) -> Result<bool> {
        let settings = self.all_settings()?;
        let is_set = |start: &str| settings.iter().any(|it| it.key.starts_with(start));
        Ok(is_set("filter.lfs.") && (self.has_lfs_objects() || is_set("lfs.storage")))
    }

    /// Prepares a command that talks to `remote`. Its settings are in its environment, which other users cannot read.
    fn remote_git(&self, words: &'static str, remote: &Remote, login: Option<&HttpLogin>) -> Git {
        let mut git = self.git(words).unattended();
        let mut settings = Vec::from(SETTINGS.map(|(key, value)| (key.into(), value.into())));
        settings.push((format!("remote.{}.mirror", remote.name), "false".into()));
        if let Some(login) = login {
            settings.extend(login_settings(remote, login));
            for (name, value) in WITH_LOGIN {
                git = git.env(name, value);
            }
        }
        let given = self.program.env.get("GIT_CONFIG_COUNT");
        let given: usize = given.and_then(|it| it.parse().ok()).unwrap_or(0);
        for (index, (key, value)) in (given..).zip(&settings) {
            git = git.env(&format!("GIT_CONFIG_KEY_{index}"), key);
            git = git.env(&format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        git.env("GIT_CONFIG_COUNT", (given + settings.len()).to_string())
    }
}

fn login_settings(remote: &Remote, login: &HttpLogin) -> Vec<(String, String)> {
    let header = format!("Authorization: {}", login.authorization);
    let mut settings = vec![
        ("credential.helper".into(), String::new()),
        ("core.alternateRefsCommand".into(), "true".into()),
        (format!("http.{}/.extraHeader", login.origin), header),
    ];
    // Git would take the header along to wherever it is redirected. The setting with the longest address counts.
    let addresses = [&remote.fetch_url].into_iter().chain(&remote.push_urls);
    let addresses = addresses.filter(|it| it.starts_with("http"));
    settings.extend(addresses.map(|url| {
        let url = url.trim_end_matches('/');
        (format!("http.{url}/.followRedirects"), "false".into())
    }));
    settings
}

fn checked_ref(branch: &str) -> Result<String> {
    match is_valid_branch(branch) {
        true => Ok(branch_ref(branch)),
        false => Err(Error::InvalidBranch(branch.to_owned())),
    }
}

/// With `-q`, some releases say nothing of a ref that they could not move.
fn is_about_a_local_ref(stderr: &str) -> bool {
    ["lock ref", "fetching ref", "exit status"]
        .iter()
        .any(|words| stderr.contains(words))
}
