//! The server, without a browser.

use std::net::TcpListener;

use nix::sys::signal::Signal;
use ralph_ipc::DaemonKind;
use serde_json::{Value, json};

use super::{Site, http, long_run};
use crate::support::*;

fn order(action: &str) -> Value {
    json!({"order": {"power": {"action": action}, "reason": "enough"}})
}

#[test]
fn nothing_is_shown_or_done_without_the_token_or_for_another_site() {
    let p = Project::new();
    p.stories(1).agent("linger").start_lingering();
    let site = Site::serve(&p, &["--allow-host", "ralph.example"]);
    let run = p.run_id();
    assert!(site.host.starts_with("127.0.0.1:"));
    let send = |request: &str, headers: &[(&str, &str)]| {
        http::send(&site.host, request, headers, &order("pause").to_string())
    };
    let of_run =
        "feed logs/1 logs/1/end changes/1 diff stories/S1 stories/S1/diff report plan/0 thoughts"
            .split(' ')
            .map(|part| format!("GET /api/runs/{run}/{part}"));
    let of_run = Vec::from_iter(of_run);
    let others = [
        "GET /",
        "GET /api/feed",
        "GET /api/inbox/feed",
        "POST /api/inbox/i-1/dismiss",
        "GET /api/votes/v-1",
    ]
    .map(str::to_owned);
    let pause = format!("POST /api/runs/{run}/control");
    for request in of_run.iter().chain(&others).chain([&pause]) {
        assert_has(&send(request, &[]).expect_status(401), &["ralph web"]);
        send(&format!("{request}?token={}", "0".repeat(32)), &[]).expect_status(401);
        let request = site.with_token(request);
        assert_has(
            &send(&request, &[("Host", "other.example")]).expect_status(403),
            &["--allow-host"],
        );
        for origin in ["https://other.example", "http://127.0.0.1:1", "null"] {
            send(&request, &[("Origin", origin)]).expect_status(403);
        }
    }
    assert_eq!(p.run_state(), "running");

    assert_has(
        &site.get("/").head,
        &["content-security-policy: default-src 'none'", "no-store"],
    );
    send(
        &site.with_token(&pause),
        &[
            ("Host", "ralph.example"),
            ("Origin", "https://ralph.example"),
        ],
    )
    .expect_status(200);
    assert_eq!(p.run_state(), "paused");
    assert_lacks(
        &DaemonKind::BOTH.map(|kind| p.daemon_log(kind)).concat(),
        &[&site.token],
    );
}

#[test]
fn orders_are_the_operators_and_refusals_are_passed_on() {
    let p = Project::new();
    let agent = p
        .stories(2)
        .agent("if on S2; then linger; fi; work; claim")
        .start_lingering();
    let site = Site::serve(&p, &[]);
    let run = p.run_id();
    site.control(&run, &json!({"guide": "Wear a helmet"}))
        .expect_status(200);
    site.control(&run, &order("kill")).expect_status(200);
    assert!(!is_alive(agent.pid));
    assert_has(&p.lingering().prompt, &["Wear a helmet"]);
    site.control(&run, &order("stop")).expect_status(200);
    let vote = p.await_applied("stop");
    assert_eq!(vote.outcome, "override");
    assert_eq!(vote.reason, "on the web page: enough");

    assert_has(
        &site.control(&run, &order("kill")).expect_status(409),
        &["has ended"],
    );
    site.control(&run, &json!("approve")).expect_status(409);
    assert_has(
        &site.control(&run, &order("explode")).expect_status(400),
        &["explode"],
    );
    assert_has(
        &site.control("r-0", &order("stop")).expect_status(409),
        &["no run"],
    );
    assert_has(
        &site.get("/api/runs/..%2F../logs/1").expect_status(409),
        &["no run"],
    );

    p.ok(&["shutdown"]);
    p.note("released");
    site.control(&run, &order("resume")).expect_status(200);
    p.ralph(&["wait"]).exits(DONE);
}

#[test]
fn a_page_that_an_agent_serves_cannot_control_the_run() {
    let p = Project::new();
    p.stories(1)
        .agent(r#"ralph web --port 0 > "$SCRATCH/printed" & linger"#)
        .start_lingering();
    let address = eventually("an address", || {
        Some(p.noted("printed")?.split_once('\n')?.0.to_owned())
    });
    let (host, query) = address
        .strip_prefix("http://")
        .unwrap()
        .split_once('/')
        .unwrap();
    let request = format!("POST /api/runs/{}/control{query}", p.run_id());
    let dismissal = format!("POST /api/inbox/i-1/dismiss{query}");
    for (request, body) in [
        (&request, order("stop")),
        (
            &request,
            json!({"answer_story": {"story": "S1", "text": "B"}}),
        ),
        (&request, json!({"accept": {"story": "S1"}})),
        (&dismissal, Value::Null),
    ] {
        assert_has(
            &http::send(host, request, &[], &body.to_string()).expect_status(409),
            &["an agent"],
        );
    }
    assert_eq!(p.run_state(), "running");
}

#[test]
fn a_finished_run_is_read_with_the_daemons_down() {
    let p = Project::new();
    let site = Site::serve(&p, &[]);
    assert_eq!(site.get("/api/feed").part("runs", |_| true), json!([]));
    assert!(!p.state.exists());

    let mut feed = site.get("/api/feed");
    p.stories(1)
        .agent("echo musing >&2; work; claim")
        .run(&[])
        .exits(DONE);
    until("the daemons to leave", || {
        DaemonKind::BOTH
            .into_iter()
            .all(|kind| p.daemon_pid(kind).is_none())
    });
    let past = feed.part("past", |past| {
        past["whole"]["stories"][0]["state"] == "done"
    });
    let turn = past["steps"]
        .as_array()
        .unwrap()
        .iter()
        .find(|step| step["step"] == "implement")
        .unwrap();
    let read = |path: String| {
        site.get(&format!("/api/runs/{}/{path}", p.run_id()))
            .expect_status(200)
    };
    assert_has(&read(format!("logs/{}", turn["id"])), &["musing"]);
    assert_has(
        &read(format!("changes/{}", past["changes"][0]["seq"])),
        &["S1.txt", "+by process"],
    );
    assert!(p.status()["executor"].is_null());
}

#[test]
fn a_browser_that_stops_reading_holds_up_no_run_and_no_other_browser() {
    const UPDATES: usize = 10;
    let p = Project::new();
    // With this plan each update is most of a megabyte, and a few fill a connection's buffers.
    let stories = (1..=4000).map(|n| json!({"id": format!("S{n}"), "title": "long ".repeat(24)}));
    p.write(
        "prd.json",
        json!({"userStories": Value::from_iter(stories)}).to_string(),
    );
    p.set("limits.iterations", 2)
        .agent("linger; work; claim")
        .start_lingering();
    let site = Site::serve(&p, &[]);
    let mut stalled = site.get("/api/feed");
    let mut reading = site.get("/api/feed");
    let mentions = |past: &Value, words: &str| past["news"].to_string().contains(words);
    for n in 0..UPDATES {
        p.ok(&["guide", &format!("hint {n}")]);
        reading.part("past", |past| mentions(past, &format!("hint {n}")));
    }
    p.finish().exits(LIMIT);

    let mut updates = 0;
    stalled.part("past", |past| {
        updates += 1;
        mentions(past, "S2: done")
    });
    assert!(
        updates < UPDATES,
        "it should have been spared what it was too slow for"
    );
}

#[test]
fn a_long_journal_that_is_read_in_parts_gives_the_same_stories_as_the_command() {
    let p = long_run::project(4500);
    // The run is paused already, so this only starts the daemons.
    p.ok(&["pause"]);
    let site = Site::serve(&p, &[]);
    let past = site
        .get("/api/feed")
        .part("past", |past| past["whole"].is_object());
    let rows: Vec<Value> = p.ok(&["stories", "--json"]).json();
    let shown = past["whole"]["stories"].as_array().unwrap();
    assert_eq!((shown.len(), rows.len()), (45, 45));
    for (shown, row) in shown.iter().zip(&rows) {
        assert_eq!(shown["state"], row["state"]);
    }
    assert_eq!(past["whole"]["steps"], p.events("step.started").len());
}

#[test]
fn a_frozen_server_does_not_touch_the_run() {
    let p = Project::new();
    p.stories(2).agent("linger; work; claim").start_lingering();
    let site = Site::serve(&p, &[]);
    let mut feed = site.get("/api/feed");
    feed.part("past", |_| true);
    signal(site.server.pid(), Signal::SIGSTOP);
    p.finish().exits(DONE);
}

#[test]
fn a_port_that_is_taken_is_an_error_with_its_remedy() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    Project::new()
        .ralph(&["web", "--port", &port])
        .exits(ERROR)
        .says(&[&port, "--port"]);
}
