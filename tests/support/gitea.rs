//! A real Gitea on 127.0.0.1, with the repository `owner/shop`. A test that uses it is `#[ignore = "needs Gitea"]`.
//!
//! | Account | In `owner/shop` |
//! |---|---|
//! | `owner` | Owns it |
//! | `writer` | Has write access, and is no administrator |
//! | `stranger` | Has no rights. The repository is public, so they can open issues and comment |

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, geteuid};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Project, conda, free_port, until};

/// Whom Gitea runs as if the tests run as root, which it refuses.
const NOBODY: u32 = 65534;
const SCOPES: &str =
    "write:repository,write:issue,write:user,write:organization,write:notification";
const SETTINGS: &str = "HTTP_ADDR = 127.0.0.1
OFFLINE_MODE = true
DISABLE_SSH = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
";

/// Dropping it kills the server.
pub struct Gitea {
    /// Such as `http://127.0.0.1:23456`.
    pub url: String,
    tokens: BTreeMap<&'static str, String>,
    server: Mutex<Option<Child>>,
    folder: TempDir,
}

impl Gitea {
    /// Starts it, with an empty repository that has the label `ralph`.
    pub fn start() -> Self {
        let port = free_port();
        let mut gitea = Self {
            url: format!("http://127.0.0.1:{port}"),
            tokens: BTreeMap::new(),
            server: Mutex::default(),
            folder: TempDir::with_prefix("ralph-gitea-").expect("a temporary folder"),
        };
        let settings = format!(
            "[server]\nHTTP_PORT = {port}\nROOT_URL = {}/\n{SETTINGS}",
            gitea.url
        );
        fs::write(gitea.file("app.ini"), settings).expect("Gitea's settings");
        // Another user may not be able to reach the build folder.
        let copied = Command::new("cp")
            .arg(conda::installed("gitea"))
            .arg(gitea.file("gitea"))
            .status();
        assert!(copied.is_ok_and(|it| it.success()), "cannot copy Gitea");
        if geteuid().is_root() {
            for name in ["", "app.ini"] {
                chown(gitea.file(name), Some(NOBODY), Some(NOBODY)).expect("another owner");
            }
        }
        gitea.administer("migrate");
        for name in ["owner", "writer", "stranger"] {
            let said = gitea.administer(&format!(
                "admin user create --username {name} --password dummy-Pass-123 --email {name}@example.invalid \
                 --must-change-password=false --access-token --access-token-scopes {SCOPES}"
            ));
            let is_token =
                |word: &&str| word.len() == 40 && word.bytes().all(|it| it.is_ascii_hexdigit());
            let token = said.split_whitespace().find(is_token).expect("a token");
            gitea.tokens.insert(name, token.to_owned());
        }
        gitea.restart();
        gitea.api(
            "owner",
            "POST /user/repos",
            json!({"name": "shop", "default_branch": "main"}),
        );
        gitea.api(
            "owner",
            "PUT collaborators/writer",
            json!({"permission": "write"}),
        );
        gitea.api(
            "owner",
            "POST labels",
            json!({"name": "ralph", "color": "#0000ff"}),
        );
        gitea
    }

    /// Makes it the project's `origin`, pushes the project's `main`, and gives Ralph the token of `who`.
    pub fn connect(&self, p: &mut Project, who: &str) {
        p.git(&[
            "remote",
            "add",
            "origin",
            &format!("{}/owner/shop.git", self.url),
        ]);
        p.git(&["push", "--quiet", &self.git_url("owner"), "main"]);
        p.env
            .insert("RALPH_FORGE_TOKEN".into(), self.token(who).into());
        until("Gitea to see the push", || {
            self.api("owner", "GET /repos/owner/shop", Value::Null)["empty"] == false
        });
    }

    pub fn token(&self, who: &str) -> &str {
        &self.tokens[who]
    }

    /// Returns the repository's address with the login of `who` in it, for a test's own git.
    pub fn git_url(&self, who: &str) -> String {
        let login = format!("://{who}:{}@", self.token(who));
        format!("{}/owner/shop.git", self.url.replace("://", &login))
    }

    /// Kills the server and all that it started, with no warning.
    pub fn kill(&self) {
        let mut server = self.server.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(mut child) = server.take() {
            killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL).ok();
            child.wait().ok();
        }
    }

    /// Kills the server if it is running, starts it at the same address, and waits until it answers.
    pub fn restart(&self) {
        self.kill();
        let log = fs::File::create(self.file("output")).expect("a log");
        let mut web = self.command("web");
        web.process_group(0)
            .stderr(log.try_clone().expect("a log"))
            .stdout(log);
        *self.server.lock().expect("the server") = Some(web.spawn().expect("Gitea"));
        until("Gitea to answer", || {
            matches!(
                self.try_api("owner", "GET /user", Value::Null),
                Some((200, _))
            )
        });
    }

    /// Makes a request such as `POST issues` as `who`, which must succeed. A path that does not begin with a slash is
    /// below `/repos/owner/shop`.
    #[track_caller]
    pub fn api(&self, who: &str, request: &str, body: Value) -> Value {
        match self.try_api(who, request, body) {
            Some((200..300, answer)) => answer,
            other => panic!("{request}: {other:?}"),
        }
    }

    /// Works like [`Self::api`], but returns any status with the answer, or None if there is none.
    pub fn try_api(&self, who: &str, request: &str, body: Value) -> Option<(u16, Value)> {
        let (method, path) = request.split_once(' ').expect("a method and a path");
        let repository = if path.starts_with('/') {
            ""
        } else {
            "/repos/owner/shop/"
        };
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}/api/v1{repository}{path}", self.url))
            .header("Authorization", format!("Bearer {}", self.token(who)))
            .header("Content-Type", "application/json")
            .body(if body.is_null() {
                String::new()
            } else {
                body.to_string()
            });
        let config = ureq::Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false);
        let agent = config.build().new_agent();
        let mut response = agent.run(request.expect("a request")).ok()?;
        let text = response.body_mut().read_to_string().ok()?;
        Some((
            response.status().as_u16(),
            serde_json::from_str(&text).unwrap_or_default(),
        ))
    }

    /// Returns the first 50 entries of a list such as `pulls?state=all`.
    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        let separator = if path.contains('?') { '&' } else { '?' };
        let list = self.api(
            "owner",
            &format!("GET {path}{separator}limit=50"),
            Value::Null,
        );
        list.as_array().cloned().unwrap_or_default()
    }

    /// Opens an issue as `who`, and returns its number.
    #[track_caller]
    pub fn open_issue(&self, who: &str, title: &str, body: &str) -> u64 {
        let issue = self.api(who, "POST issues", json!({"title": title, "body": body}));
        issue["number"].as_u64().expect("a number")
    }

    /// Puts the label `ralph` on an issue as `who`, after taking it off if it is on.
    #[track_caller]
    pub fn label(&self, who: &str, issue: u64) {
        let labels = format!("issues/{issue}/labels");
        self.api(who, &format!("DELETE {labels}"), Value::Null);
        self.api(who, &format!("POST {labels}"), json!({"labels": ["ralph"]}));
    }

    /// Comments on an issue or a pull request as `who`, and returns the comment's id.
    #[track_caller]
    pub fn comment(&self, who: &str, number: u64, body: &str) -> u64 {
        let comment = self.api(
            who,
            &format!("POST issues/{number}/comments"),
            json!({"body": body}),
        );
        comment["id"].as_u64().expect("an id")
    }

    /// Merges a pull request, once Gitea has found that it can.
    #[track_caller]
    pub fn merge(&self, number: u64) {
        let request = format!("POST pulls/{number}/merge");
        until("the merge", || {
            matches!(
                self.try_api("owner", &request, json!({"Do": "merge"})),
                Some((200, _))
            )
        });
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn command(&self, words: &str) -> Command {
        let folder = self.folder.path();
        let mut command = Command::new(self.file("gitea"));
        command
            .arg("-c")
            .arg(self.file("app.ini"))
            .args(words.split(' '));
        command.current_dir(folder).stdin(Stdio::null()).env_clear();
        command
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", folder)
            .env("GITEA_WORK_DIR", folder);
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn administer(&self, words: &str) -> String {
        let output = self.command(words).output().expect("Gitea");
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success(), "gitea {words}: {said}");
        said
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = fs::read_to_string(self.file("output")).unwrap_or_default();
            eprintln!("──── Gitea's log\n{}", ralph_model::text::tail(&log, 3000));
        }
    }
}
