//! Which notices are sent, to whom, and how often. The servers here follow each service's published
//! API.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use nix::sys::signal::Signal;
use ralph_ipc::DaemonKind;
use serde_json::{Value, json};

use crate::support::*;

const COLLECT: &str = r#"cat >> "$SCRATCH/notices""#;

fn with_notice_file() -> Project {
    let p = Project::new();
    p.stories(1).set("notify", COLLECT);
    p
}

fn notices(p: &Project) -> Vec<Value> {
    p.noted("notices")
        .unwrap_or_default()
        .lines()
        .filter_map(|line| line.parse().ok())
        .collect()
}

/// Returns the kind of each notice. One that a crash has repeated has the same id, and counts once.
fn kinds(p: &Project) -> Vec<String> {
    let mut notices = notices(p);
    notices.dedup_by_key(|notice| notice["id"].clone());
    notices
        .iter()
        .map(|notice| notice["event"].as_str().unwrap().to_owned())
        .collect()
}

fn await_notice(p: &Project, words: &str) -> Value {
    eventually(words, || {
        notices(p)
            .into_iter()
            .find(|notice| notice.to_string().contains(words))
    })
}

fn await_daemons_exit(p: &Project) {
    until("the daemons to leave", || p.processes().is_empty());
}

/// Accepts or refuses a request as the service that its path names would.
fn respond_as_service(request: &Request) -> Response {
    let body = request.json();
    let name = request.path.split('/').nth(1).unwrap();
    let fits = |text: &Value, most| {
        text.as_str()
            .is_some_and(|text| (1..=most).contains(&text.chars().count()))
    };
    let is_small = request.body.len() <= 20_000;
    match name {
        "slack" if fits(&body["text"], 4000) => Response::new(200, "ok"),
        "slack" => Response::new(400, "invalid_payload"),
        "discord" if fits(&body["content"], 2000) => Response::new(200, json!({"id": "1"})),
        "discord" => Response::new(400, json!({"code": 50035, "message": "Invalid Form Body"})),
        "ntfy" if request.body.len() <= 4096 => Response::new(200, json!({"event": "message"})),
        "ntfy" => Response::new(413, json!({"code": 41301, "http": 413})),
        "feishu" if !body["sign"].is_string() => Response::new(200, json!({"code": 19021})),
        "feishu" if is_small && body["msg_type"] == "text" => {
            Response::new(200, json!({"code": 0}))
        }
        "dingtalk" if !request.path.contains("&sign=") => {
            Response::new(200, json!({"errcode": 310_000}))
        }
        "dingtalk" if is_small && body["msgtype"] == "text" => {
            Response::new(200, json!({"errcode": 0}))
        }
        "json" => Response::new(204, ""),
        "moved" => Response::new(307, "").header("Location: /json/elsewhere"),
        _ => Response::new(404, format!("Cannot POST {}", request.path)),
    }
}

#[test]
fn a_passed_vote_and_the_end_are_notified_with_nobody_attached_and_the_daemons_then_exit() {
    let p = with_notice_file();
    p.members(["vote approve 'it is lost'", "vote approve", "vote approve"])
        .agent("hang")
        .start()
        .turn(1);
    p.ok(&["committee", "propose", "stop", "--reason", "enough"]);
    await_daemons_exit(&p);

    assert_eq!(kinds(&p), ["vote.passed", "run.ended"]);
    let vote = &notices(&p)[0];
    let end = &notices(&p)[1];
    assert_has(
        &vote.to_string(),
        &["passed vote: stop", "enough", "approves"],
    );
    assert_eq!(end["run"], p.newest()["id"]);
    assert_eq!(end["state"], json!("stopped"));
    assert_eq!(end["project"], json!(p.dir));
    assert_eq!(p.state.join("notify").read_dir().unwrap().count(), 0);
}

#[test]
fn a_wait_on_a_person_is_notified_once_through_crashes_and_each_end_once() {
    let p = with_notice_file();
    p.streaming_agent(
        r#"noted login || fail 'Who are you?' '"api_error_status": 401'; work; finish "$(claim)""#,
    );
    assert_has(
        &await_notice(p.start(), "person.needed").to_string(),
        &["Who are you?", "ralph resume"],
    );
    p.crash(&[DaemonKind::Executor]);
    await_notice(&p, "interrupted");
    p.crash(&[DaemonKind::Executor]);
    p.ok(&["stop"]);
    p.note("login").ok(&["resume"]);
    p.finish().exits(DONE);
    p.ok(&["shutdown"]);
    assert_eq!(
        kinds(&p),
        ["person.needed", "daemon.missing", "run.ended", "run.ended"]
    );
}

#[test]
fn a_daemon_that_stays_silent_is_reported_by_the_other() {
    let cases = [DaemonKind::Committee, DaemonKind::Executor].map(|daemon| {
        let p = with_notice_file();
        p.set("committee.stall", "4s")
            .members(["linger; vote reject"; 3])
            .agent("linger; work; claim");
        p.start_lingering();
        signal(p.daemon(daemon), Signal::SIGSTOP);
        (p, daemon)
    });
    for (p, daemon) in &cases {
        assert_eq!(
            await_notice(p, &format!("missing its {daemon}"))["event"],
            "daemon.missing"
        );
        signal(p.daemon(*daemon), Signal::SIGCONT);
        p.finish().exits(DONE);
    }
}

#[test]
fn each_service_gets_its_format_within_its_limit_and_an_agent_cannot_mention_or_format() {
    let p = Project::new();
    let server = Server::start(respond_as_service);
    let hook = |name: &str| json!({name: server.url(&format!("/{name}/t0ken?access_token=t0ken"))});
    let mut targets = ["slack", "discord", "ntfy", "feishu", "dingtalk", "json"].map(hook);
    targets[2..]
        .iter_mut()
        .for_each(|target| target["secret"] = json!("t0ken"));
    p.set_user_key("notify", targets);
    let words = format!(
        "<!channel> @everyone <at user_id=all> ``` **[a](b)** {}",
        "&任".repeat(400)
    );
    p.stories(7).set("limits.attempts", 1).reviewed_agent(
        "work; claim",
        &format!("if on S3 || on S6; then verdict pass; else verdict fail '{words}'; fi"),
    );
    p.run(&[]).exits(BLOCKED);

    let slack = server.await_request("/slack").json();
    assert_has(
        slack["text"].as_str().unwrap(),
        &[
            "blocked work (project)",
            "&lt;!channel&gt;",
            "…\nNext: ralph",
        ],
    );
    assert_eq!(slack["mrkdwn"].as_bool(), Some(false));
    assert!(!slack.to_string().contains('<'));
    let discord = server.await_request("/discord").json();
    assert_eq!(discord["allowed_mentions"], json!({"parse": []}));
    let fenced = discord["content"]
        .as_str()
        .unwrap()
        .strip_prefix("```\n")
        .unwrap()
        .strip_suffix("\n```");
    assert_lacks(fenced.unwrap(), &["`"]);
    let ntfy = server.await_request("/ntfy");
    assert_eq!(&*ntfy.headers["authorization"], "Bearer t0ken");
    assert_eq!(ntfy.headers.get("markdown"), None);
    assert_lacks(
        server.await_request("/feishu").json()["content"]["text"]
            .as_str()
            .unwrap(),
        &["<", "*", "["],
    );
    assert_lacks(
        server.await_request("/dingtalk").json()["text"]["content"]
            .as_str()
            .unwrap(),
        &["@"],
    );
    assert_has(
        server.await_request("/json").json()["text"]
            .as_str()
            .unwrap(),
        &["<!channel>", "2 of 7"],
    );
    p.ok(&["shutdown"]);
    assert_eq!(server.requests().len(), 6);
    assert_lacks(&p.daemon_log(DaemonKind::Executor), &["cannot send"]);
}

#[test]
fn the_daemons_stay_for_a_service_that_asks_them_to_wait() {
    let p = Project::new();
    let tries = AtomicUsize::new(0);
    let server = Server::start(move |request| match tries.fetch_add(1, SeqCst) {
        0 => Response::new(429, "rate_limited").header("Retry-After: 3"),
        _ => respond_as_service(request),
    });
    p.stories(1)
        .set("notify.slack", server.url("/slack"))
        .agent("work; claim")
        .run(&[])
        .exits(DONE);
    assert!(server.await_request("is done").at >= server.requests()[0].at + Duration::from_secs(3));
}

#[test]
fn an_unsent_notice_is_sent_by_the_next_executor_only_to_the_targets_that_missed_it() {
    let p = with_notice_file();
    let is_up = Arc::new(AtomicBool::new(false));
    let up = is_up.clone();
    let server = Server::start(move |_| Response::new(if up.load(SeqCst) { 200 } else { 503 }, ""));
    p.set("notify", json!([server.url("/"), COLLECT]))
        .agent("work; claim")
        .run(&[])
        .exits(DONE);
    p.ok(&["shutdown"]);
    assert_eq!(server.accepted().len(), 0);
    assert_eq!(kinds(&p).len(), 1);

    is_up.store(true, SeqCst);
    p.ok(&["guide", "anything that starts the daemons"]);
    assert_eq!(
        server.await_request("is done").json()["id"],
        server.requests()[0].json()["id"]
    );
    p.ok(&["shutdown"]);
    assert_eq!(server.accepted().len(), 1);
    assert_eq!(kinds(&p).len(), 1);
}

#[test]
fn the_notice_of_a_runs_end_outlives_a_crash_and_a_shutdown_in_mid_delivery() {
    let p = with_notice_file();
    let tries = || p.noted("tries").unwrap_or_default().lines().count();
    let slow =
        format!(r#"echo try >> "$SCRATCH/tries"; [ -e "$SCRATCH/up" ] || sleep 1000; {COLLECT}"#);
    p.set("notify", slow)
        .agent("work; claim")
        .run(&[])
        .exits(DONE);
    until("the first try", || tries() == 1);
    p.crash(&[DaemonKind::Executor]);
    until("the second try", || tries() >= 2);
    p.ok(&["shutdown"]);

    p.note("up")
        .ok(&["guide", "anything that starts the daemons"]);
    await_notice(&p, "is done");
    p.ok(&["shutdown"]);
    assert_eq!(notices(&p).len(), 1);
    assert_eq!(p.state.join("notify").read_dir().unwrap().count(), 0);
}

#[test]
fn failures_touch_no_run_and_secrets_reach_no_agent_log_or_journal() {
    let mut p = Project::new();
    let server = Server::start(respond_as_service);
    p.env
        .insert("RALPH_NOTIFY_GONE".into(), server.url("/gone/t0ken").into());
    p.write(
        p.state.join("keys.env"),
        format!(
            "RALPH_NOTIFY_MOVED={}\nRALPH_CHAT_TOKEN=t0ken",
            server.url("/moved/t0ken")
        ),
    );
    let commands = [
        r#"echo t0ken; echo "$RALPH_NOTIFY_GONE" > "$SCRATCH/own"; exit 7"#,
        "sleep 2 # t0ken",
    ];
    let targets = [["$RALPH_NOTIFY_GONE", "$RALPH_NOTIFY_MOVED"], commands].concat();
    p.set_user_key("notify", targets);
    let dump_env = r#"env >> "$SCRATCH/seen""#;
    p.stories(1)
        .gate(dump_env)
        .agent(&format!("{dump_env}; work; claim"))
        .commit("Start");
    p.write_program(
        ".git/hooks/pre-commit",
        &format!("#!/bin/sh\n{dump_env}; echo hook >> \"$SCRATCH/seen\"\n"),
    );
    let run = p.ralph(&["run"]);
    run.exits(DONE);
    until("three give up", || {
        p.daemon_log(DaemonKind::Executor)
            .matches("giving up")
            .count()
            == 3
    });
    p.ok(&["shutdown"]);

    assert_has(
        &p.daemon_log(DaemonKind::Executor),
        &["answered 404", "answered 307", "exited with 7"],
    );
    assert_eq!(server.requests().len(), 2);
    assert_has(&p.await_note("own"), &["t0ken"]);
    assert_has(&p.await_note("seen"), &["RALPH_STEP=implement", "\nhook"]);
    assert_lacks(
        &(p.await_note("seen") + &run.text() + &p.ok(&["events", "--json"]).stdout),
        &["t0ken"],
    );
    let found = p
        .command("grep")
        .args(["-rl", "t0ken", "--exclude=keys.env"])
        .arg(&p.state)
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&found.stdout), "");
}

#[test]
fn a_chosen_configuration_names_the_targets() {
    let p = with_notice_file();
    p.agent("work; claim")
        .write("other.yml", p.read("ralph.yml"))
        .remove("ralph.yml");
    p.run(&["--config", "other.yml"]).exits(DONE);
    await_notice(&p, "is done");
}

#[test]
fn a_test_notice_says_how_each_target_took_it() {
    let p = Project::new();
    let server = Server::start(respond_as_service);
    p.ralph(&["notify"]).exits(ERROR).says(&["nobody to tell"]);
    let hook = |name: &str| json!({name: server.url(&format!("/{name}/t0ken"))});
    p.set(
        "notify",
        json!([
            COLLECT,
            hook("discord"),
            hook("feishu"),
            hook("dingtalk"),
            "$RALPH_NOTIFY_X"
        ]),
    );
    let output = p.ralph(&["notify"]);
    output.exits(ERROR).says(&[
        "sent    the discord",
        "19021",
        "310000",
        "RALPH_NOTIFY_X is not set",
    ]);
    assert_lacks(&output.text(), &["t0ken"]);
    assert_eq!(kinds(&p), ["test"]);
    assert!(!p.state.exists());
}
