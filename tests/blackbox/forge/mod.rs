//! Forges: a real Gitea, and a mock of GitHub.

mod branches;
mod flow;
mod gitea;
mod github;
mod token;

use std::collections::BTreeSet;

use ralph_forge::{Error, ErrorKind, Forge, NewPull};
use ralph_model::forge::{ForgeKind, ForgeSettings};
use ralph_model::{Env, Oid};

use crate::support::*;

/// Opens the project's forge with the project's environment, and nothing of this machine's.
fn open(p: &Project, kind: ForgeKind) -> Result<Forge, Error> {
    let env = p.env.iter();
    let env: Env = env
        .map(|(name, value)| (name, value.to_string_lossy()))
        .collect();
    let settings = ForgeSettings {
        kind: Some(kind),
        ..ForgeSettings::default()
    };
    Forge::open(&p.dir, &settings, &env)
}

fn on_github() -> (Project, GitHub, Forge) {
    let (mut p, github) = (Project::new(), GitHub::start());
    p.commit("Start");
    github.connect(&mut p);
    let forge = open(&p, ForgeKind::Github).unwrap();
    (p, github, forge)
}

/// Commits a new file, and returns the commit.
fn commit_file(p: &Project, name: &str) -> Oid {
    p.write(name, name).commit(name).into()
}

fn new_pull(branch: &str) -> NewPull {
    NewPull {
        branch: branch.to_owned(),
        base: "main".to_owned(),
        title: "Keep wishes".to_owned(),
        body: "Done.".to_owned(),
        closes: None,
    }
}

/// Returns each remark on a pull request as `AUTHOR: TEXT`.
fn remarks(forge: &Forge, number: u64, seen: &[&str]) -> Vec<String> {
    let seen = BTreeSet::from_iter(seen.iter().map(|it| it.to_string()));
    let remarks = forge.remarks(number, true, &seen).unwrap().into_iter();
    remarks
        .map(|it| format!("{}: {}", it.author, it.text))
        .collect()
}

/// Returns the text of an issue that is trusted, or else why it is not.
fn vetted(forge: &Forge, number: u64) -> Result<String, String> {
    forge
        .vet(number, "ralph")
        .unwrap()
        .verdict
        .map(|it| it.body)
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, Error>, kind: ErrorKind, words: &[&str]) {
    let error = result.unwrap_err();
    assert_eq!(error.kind, kind, "{error}");
    assert_has(&error.to_string(), words);
    assert_lacks(&format!("{error:?}"), &[GitHub::TOKEN]);
}
