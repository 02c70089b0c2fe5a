//! Malformed requests to the test's own daemons, and decisions that the executor must refuse.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use ralph_ipc::daemon::{Lock, RestartedBy};
use ralph_ipc::socket::{MAX_REQUEST, PROTOCOL};
use ralph_ipc::{DaemonKind, Home};
use serde_json::{Value, json};

use crate::support::*;

struct Client(BufReader<UnixStream>);

impl Client {
    fn connect(p: &Project, kind: DaemonKind) -> Self {
        let stream = eventually("the socket", || {
            UnixStream::connect(Home::at(&p.state).socket(kind)).ok()
        });
        stream
            .set_read_timeout(Some(Duration::from_mins(1)))
            .unwrap();
        Self(BufReader::new(stream))
    }

    fn greet(p: &Project, kind: DaemonKind) -> Self {
        let mut client = Self::connect(p, kind);
        assert_has(
            &client.ask(json!({"protocol": PROTOCOL, "version": "test"})),
            &["protocol"],
        );
        client
    }

    /// Ignores errors, because the daemon may close the connection before it has read everything.
    fn send(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.get_mut().write_all(bytes).ok();
        self
    }

    /// Returns the next line, which is empty once the daemon has closed the connection.
    fn receive(&mut self) -> String {
        let mut line = String::new();
        self.0.read_line(&mut line).ok();
        line
    }

    fn ask(&mut self, request: Value) -> String {
        self.send(format!("{request}\n").as_bytes()).receive()
    }
}

/// A passed vote on stopping the newest run, with approvals from `members`.
fn decision(p: &Project, id: &str, members: &[&str]) -> Value {
    let run = p.ok(&["events", "--json"]).json::<Value>()[0]["run"].take();
    let ballot = |member| json!({"member": member, "round": 1, "vote": "approve", "reason": "", "by": "rules"});
    json!({
        "proposal": {"id": id, "run": run, "attempt": null, "power": {"action": "stop"}, "reason": "a test"},
        "ballots": members.iter().map(ballot).collect::<Vec<_>>(),
        "outcome": "passed",
        "at": Timestamp::now(),
    })
}

fn decide(p: &Project, decision: &Value) -> String {
    Client::greet(p, DaemonKind::Executor).ask(json!({"decide": decision}))
}

#[test]
fn malformed_requests_are_refused_and_logged_and_harm_neither_daemon() {
    let p = Project::new();
    p.stories(1).agent("linger; work; claim").start_lingering();
    let daemons = DaemonKind::BOTH.map(|kind| p.daemon(kind));
    let mut idle_clients = Vec::new();
    for kind in DaemonKind::BOTH {
        for garbled in [
            &b"\xff\x00\n"[..],
            b"{\"launch\": \"rockets\"}\n",
            &[&[b'['; 9999][..], b"\n"].concat(),
        ] {
            assert_has(
                &Client::greet(&p, kind).send(garbled).receive(),
                &["Err", "could not be read"],
            );
        }
        assert_has(
            &Client::greet(&p, kind)
                .send(&vec![b' '; MAX_REQUEST + 1])
                .receive(),
            &["over the limit"],
        );
        Client::greet(&p, kind).send(b"{\"stop_executor\": null}");

        let mut newer_client = Client::connect(&p, kind);
        newer_client
            .send(b"{\"protocol\": 999, \"version\": \"next\"}\n{\"stop_executor\": null}\n")
            .receive();
        assert_eq!(newer_client.receive(), "");
        idle_clients.extend([Client::connect(&p, kind), Client::greet(&p, kind)]);
        idle_clients.last_mut().unwrap().send(b"{\"list_runs\":");
        until("the log to tell", || {
            ["could not be read", "over the limit", "999"]
                .iter()
                .all(|sign| p.daemon_log(kind).contains(sign))
        });
    }
    assert!(daemons.into_iter().all(is_alive));
    p.finish().exits(DONE);
    assert_eq!(p.turns(), ["S1"]);
}

#[test]
fn a_follower_that_never_reads_holds_nobody_up() {
    let p = Project::new();
    // One record that is more than a socket holds.
    p.stories(2)
        .story(2, "passes", true)
        .story(2, "notes", "padding ".repeat(60_000));
    p.agent("linger; work; claim").start_lingering();
    let mut follower = Client::greet(&p, DaemonKind::Executor);
    assert_has(
        &follower.ask(json!({"follow": {"run": null, "after": 0}})),
        &["Ok"],
    );

    p.ok(&["guide", "Carry on"]);
    p.finish().exits(DONE);
}

#[test]
fn only_the_committee_can_send_a_decision() {
    let p = Project::new();
    let agent = p.stories(1).agent("linger").start_lingering();
    assert_has(
        &decide(&p, &decision(&p, "v-1", &["alpha", "beta", "gamma"])),
        &["only the committee"],
    );
    assert!(is_alive(agent.pid) && p.events("order").is_empty());
    assert_has(&p.daemon_log(DaemonKind::Executor), &["only the committee"]);
}

/// The committee's lock, held so that this process counts as the committee. It is released before
/// the project's daemons are shut down.
struct CommitteeLock<'p>(&'p Project, Option<Lock>);

impl<'p> CommitteeLock<'p> {
    fn take(p: &'p Project) -> Self {
        let home = Home::at(&p.state);
        home.create().unwrap();
        Self(
            p,
            Lock::acquire(&home, DaemonKind::Committee, RestartedBy::Peer).unwrap(),
        )
    }
}

impl Drop for CommitteeLock<'_> {
    fn drop(&mut self) {
        drop(self.1.take());
        // A child that another test is just starting has the lock's descriptor until its exec.
        until("the lock to be free", || {
            self.0.daemon_pid(DaemonKind::Committee) != Some(std::process::id())
        });
    }
}

#[test]
fn the_executor_checks_the_ballots_of_the_committees_decisions() {
    let p = Project::new();
    let _lock = CommitteeLock::take(&p);
    p.stories(1).agent("work; claim").start();
    let with = |key: &str, value: Value| {
        let mut altered = decision(&p, "v-1", &["alpha", "beta"]);
        *altered.pointer_mut(key).unwrap() = value;
        altered
    };
    let invalid = [
        (decision(&p, "v-1", &[]), "do not add up"),
        (decision(&p, "v-1", &["alpha"]), "do not add up"),
        (decision(&p, "v-1", &["alpha", "alpha"]), "do not add up"),
        (decision(&p, "v-1", &["alpha", "delta"]), "delta"),
        (with("/ballots/1/vote", json!("abstain")), "do not add up"),
        (with("/ballots/1/round", json!(2)), "do not add up"),
        (
            with(
                "/at",
                json!(Timestamp::now() - SignedDuration::from_hours(1)),
            ),
            "expired",
        ),
        (with("/proposal/run", json!("r-other")), "no run"),
        (with("/proposal/power/action", json!("kill")), "no attempt"),
    ];
    for (decision, why) in invalid {
        assert_has(&decide(&p, &decision), &["Err", why]);
    }
    assert_eq!(p.events("order"), []);
    assert_has(
        &p.daemon_log(DaemonKind::Executor),
        &["do not add up", "delta", "expired"],
    );

    let genuine = decision(&p, "v-1", &["alpha", "gamma"]);
    assert_has(&decide(&p, &genuine), &["Ok"]);
    p.ralph(&["wait"]).exits(STOPPED);
    p.ok(&["resume"]);
    p.crash(&[DaemonKind::Executor]);
    p.ok(&["resume"]);
    assert_has(&decide(&p, &genuine), &["already_used"]);
    assert_eq!(p.events("run.ended").len(), 1);
    assert!(
        p.all_calls().is_empty(),
        "a committee that does not attend lets no step start"
    );
}
