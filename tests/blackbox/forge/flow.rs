//! From issues to pull requests, through the daemons. Runs on a forge's text are always confined.

mod killed;
mod on_gitea;
mod on_github;

use serde_json::{Value, json};

use crate::support::*;

/// Makes a file for each word such as `WISH-A` in its prompt.
const GRANT_WISHES: &str = r#"for wish in $(grep -o 'WISH-[A-Z0-9]*' "$PROMPT"); do echo granted > "$wish"; done
echo "notes of $PID" >> progress.txt"#;

/// Returns a committed project whose done runs become pull requests.
fn project(kind: &str, agent: &str) -> Project {
    let p = Project::new();
    p.confined()
        .set("finish", "pr")
        .set("forge", json!({"kind": kind, "every": "1s"}))
        .agent(agent)
        .commit("Start");
    p
}

fn granting() -> String {
    format!("{GRANT_WISHES}\nclaim")
}

/// Returns the wishes that a branch of the repository at `url` has, and any notes.
fn files(p: &Project, url: &str, branch: &str) -> Vec<String> {
    let copy = p.scratch("copy.git");
    let copy = copy.to_str().unwrap();
    p.git(&["init", "--quiet", "--bare", "--template=", copy]);
    p.git(&["-C", copy, "fetch", "--quiet", url, branch]);
    let names = p.git(&["-C", copy, "ls-tree", "--name-only", "FETCH_HEAD"]);
    let names = names.lines().filter(|name| *name != "ralph.yml");
    names.map(str::to_owned).collect()
}

fn followed(p: &Project) -> Vec<Value> {
    let pulls = p.status()["pull_requests"].take();
    serde_json::from_value(pulls).unwrap()
}

fn inbox(p: &Project) -> String {
    p.ok(&["inbox", "--json"]).stdout
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
