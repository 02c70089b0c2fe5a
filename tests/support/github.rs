//! A mock of GitHub Enterprise on 127.0.0.1, with the repository `owner/shop` and its git.
//!
//! It checks each request against GitHub's published description, and fails the test if one differs. The token is
//! that of `owner`. `writer` has write access, and `triager` and `stranger` have none.

mod description;
mod git_http;
mod repository;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use tempfile::TempDir;

use self::description::Call;
use self::repository::{Repository, not_found};
use super::Project;
use super::server::{Request, Response, Server};

/// The one GraphQL query that it answers. The description covers only the REST API.
const LAST_EDIT: &str = "query($owner: String!, $name: String!, $number: Int!) \
    { repository(owner: $owner, name: $name) { issue(number: $number) { lastEditedAt } } }";

/// What goes wrong with a request.
pub enum Fault {
    /// It is not carried out, and gets this.
    Answer(Response),
    /// It is carried out, and gets no answer.
    LostReply,
}

pub struct GitHub {
    pub server: Server,
    state: Arc<Mutex<State>>,
    _folder: TempDir,
}

#[derive(Default)]
struct State {
    repository: Repository,
    folder: PathBuf,
    faults: Vec<(String, Fault)>,
    violations: Vec<String>,
}

impl GitHub {
    pub const TOKEN: &str = "made-up-forge-token-0123456789";

    /// Starts it, with an empty repository that has the label `ralph`.
    pub fn start() -> Self {
        let folder = TempDir::with_prefix("ralph-github-").expect("a temporary folder");
        let mut init = git_http::git(folder.path());
        init.args([
            "init",
            "--quiet",
            "--bare",
            "--template=",
            "-b",
            "main",
            "owner/shop.git",
        ]);
        assert!(init.status().is_ok_and(|it| it.success()));
        let mut state = State {
            folder: folder.path().to_owned(),
            ..State::default()
        };
        state.repository.add("labels", json!({"name": "ralph"}));
        let state = Arc::new(Mutex::new(state));
        let shared = state.clone();
        Self {
            server: Server::start(move |request| {
                shared.lock().expect("the state").respond(request)
            }),
            state,
            _folder: folder,
        }
    }

    /// Makes it the project's `origin`, pushes the project's `main`, and gives Ralph the token. The project must set
    /// `forge.kind` to `github` itself.
    pub fn connect(&self, p: &mut Project) {
        p.git(&[
            "remote",
            "add",
            "origin",
            &self.server.url("/owner/shop.git"),
        ]);
        p.git(&["push", "--quiet", &self.git_dir(), "main"]);
        p.env.insert("RALPH_FORGE_TOKEN".into(), Self::TOKEN.into());
    }

    /// Returns the folder of the bare repository, for a test's own git.
    pub fn git_dir(&self) -> String {
        format!("{}/owner/shop.git", self.state().folder.display())
    }

    /// Says how a request differs from the description, if it does.
    pub fn objection(method: &str, target: &str, body: &str) -> Option<String> {
        Call::check(method, target, body).err()
    }

    /// Spoils the next request that has this method and whose path has this text, as in `POST /pulls`.
    pub fn fail_once(&self, request: &str, fault: Fault) {
        self.state().faults.push((request.to_owned(), fault));
    }

    /// Opens an issue as `who`, and returns its number.
    pub fn open_issue(&self, who: &str, title: &str, body: &str) -> u64 {
        self.state()
            .repository
            .open_issue(who, &title.into(), &body.into())
    }

    /// Puts the label `ralph` on an issue as `who`.
    pub fn label(&self, who: &str, number: u64) {
        let repository = &mut self.state().repository;
        let (issue, now) = repository.touch(number);
        issue["labels"] = json!([{"name": "ralph"}]);
        let event = json!({"event": "labeled", "actor": {"login": who}, "label": {"name": "ralph"}, "created_at": now});
        repository.add(&format!("issues/{number}/events"), event);
    }

    /// Changes the `title`, `body` or `state` of an issue or a pull request.
    pub fn edit(&self, number: u64, field: &str, value: &str) {
        let repository = &mut self.state().repository;
        let (issue, now) = repository.touch(number);
        issue[field] = value.into();
        if field == "body" {
            repository.edits.insert(number, now);
        } else if field == "title" {
            repository.add(
                &format!("issues/{number}/events"),
                json!({"event": "renamed", "created_at": now}),
            );
        }
    }

    pub fn comment(&self, who: &str, number: u64, body: &str) {
        self.state().repository.comment(who, number, &body.into());
    }

    /// Submits a review in a `state` such as `CHANGES_REQUESTED`, with comments given as path, line and text.
    pub fn review(
        &self,
        who: &str,
        number: u64,
        state: &str,
        body: &str,
        lines: &[(&str, u64, &str)],
    ) {
        let repository = &mut self.state().repository;
        let (user, now) = (json!({"login": who}), repository.tick());
        let review = json!({"user": user, "state": state, "body": body, "submitted_at": now});
        let review = repository.add(&format!("pulls/{number}/reviews"), review);
        for (path, line, body) in lines {
            let comment = json!({"user": user, "path": path, "line": line, "body": body, "created_at": now, "updated_at": now});
            repository.add(&format!("reviews/{}", review["id"]), comment);
        }
    }

    /// Marks a pull request as merged. No branch moves.
    pub fn merge(&self, number: u64) {
        let repository = &mut self.state().repository;
        let (issue, now) = repository.touch(number);
        issue["state"] = "closed".into();
        issue["pull_request"]["merged_at"] = json!(now);
    }

    /// Adds to a list: `labels`, `statuses/COMMIT` or `check-runs/COMMIT`.
    pub fn add(&self, list: &str, entry: Value) {
        self.state().repository.add(list, entry);
    }

    /// Returns one of those lists, or one such as `issues/1/comments`, oldest first.
    pub fn list(&self, list: &str) -> Vec<Value> {
        self.state().repository.list(list)
    }

    /// Returns every pull request, oldest first.
    pub fn pulls(&self) -> Vec<Value> {
        let state = self.state();
        state.repository.pulls(&|branch| tip(&state.folder, branch))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        let violations = std::mem::take(&mut self.state().violations);
        if !std::thread::panicking() {
            assert_eq!(
                violations, [""; 0],
                "these differ from GitHub's description"
            );
        }
    }
}

impl State {
    fn respond(&mut self, request: &Request) -> Response {
        let is_meant = |(words, _): &(String, Fault)| {
            let words = words.split_once(' ');
            words.is_some_and(|(method, part)| {
                method == request.method && request.path.contains(part)
            })
        };
        let fault = self.faults.iter().position(is_meant);
        match fault.map(|index| self.faults.remove(index).1) {
            Some(Fault::Answer(response)) => response,
            Some(Fault::LostReply) => {
                self.carry_out(request);
                Response::lost()
            }
            None => self.carry_out(request),
        }
    }

    fn carry_out(&mut self, request: &Request) -> Response {
        let is_git = request.path.starts_with("/owner/");
        let login = match is_git {
            true => format!(
                "Basic {}",
                STANDARD.encode(format!("x-access-token:{}", GitHub::TOKEN))
            ),
            false => format!("Bearer {}", GitHub::TOKEN),
        };
        if request.headers.get("authorization") != Some(&login) {
            return Response::new(401, json!({"message": "Bad credentials"}))
                .header("WWW-Authenticate: Basic");
        }
        let answer = match &*request.path {
            _ if is_git => return git_http::serve(&self.folder, request),
            "/api/graphql" => self.last_edit(&request.json()),
            _ => self.rest(request),
        };
        answer.unwrap_or_else(|why| {
            let violation = format!("{} {}: {why}", request.method, request.path);
            eprintln!("{violation}");
            self.violations.push(violation);
            Response::new(400, json!({"message": why}))
        })
    }

    fn rest(&mut self, request: &Request) -> Result<Response, String> {
        let target = request
            .path
            .strip_prefix("/api/v3")
            .ok_or("it is outside the API")?;
        let call = Call::check(&request.method, target, &request.body)?;
        let (status, mut answer) = match (call.get("owner"), call.get("repo")) {
            (None, None) | (Some("owner"), Some("shop")) => {
                self.repository.answer(&call, &|it| tip(&self.folder, it))
            }
            _ => not_found(),
        };
        if status >= 300 {
            return Ok(Response::new(status, answer));
        }
        call.check_answer(&answer)?;
        let list = if answer.is_array() {
            Some(&mut answer)
        } else {
            answer.get_mut("check_runs")
        };
        let Some(Value::Array(list)) = list else {
            return Ok(Response::new(status, answer));
        };
        let (size, page) = (
            call.number("per_page").unwrap_or(30).min(100),
            call.number("page").unwrap_or(1),
        );
        let has_more = list.len() > page * size;
        *list = list.drain(..).skip((page - 1) * size).take(size).collect();
        let first = request.path.split("&page=").next().unwrap_or_default();
        let link = |page: usize, rel| {
            format!(
                "<http://{}{first}&page={page}>; rel=\"{rel}\"",
                request.headers["host"]
            )
        };
        let links = [link(1, "first")]
            .into_iter()
            .chain(has_more.then(|| link(page + 1, "next")));
        Ok(Response::new(status, answer)
            .header(&format!("Link: {}", Vec::from_iter(links).join(", "))))
    }

    fn last_edit(&self, body: &Value) -> Result<Response, String> {
        let number = body["variables"]["number"].as_u64().unwrap_or_default();
        if *body
            != json!({"query": LAST_EDIT, "variables": {"owner": "owner", "name": "shop", "number": number}})
        {
            return Err(format!("the query is unknown: {body}"));
        }
        let issue = json!({"lastEditedAt": self.repository.edits.get(&number)});
        Ok(Response::new(
            200,
            json!({"data": {"repository": {"issue": issue}}}),
        ))
    }
}

fn tip(folder: &std::path::Path, branch: &str) -> Option<String> {
    let mut git = git_http::git(folder);
    git.args([
        "--git-dir=owner/shop.git",
        "rev-parse",
        "--verify",
        "--quiet",
    ]);
    let output = git
        .arg(format!("refs/heads/{branch}"))
        .output()
        .expect("git");
    output
        .status
        .success()
        .then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
