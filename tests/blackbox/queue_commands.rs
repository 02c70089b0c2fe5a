//! `ralph queue` and its subcommands, and the queue in `status` and the inbox.

use jiff::{SignedDuration, Timestamp};
use ralph_ipc::DaemonKind;
use serde_json::{Value, json};

use crate::support::*;

const FAR_AHEAD: &str = "--at=in 30d";

/// A project whose agent notes the letter of each `TASK-X`, and lingers.
fn project() -> Project {
    let p = Project::new();
    p.agent(
        r#"grep -o 'TASK-[A-Z]' "$PROMPT" | head -1 | cut -c6 >> "$SCRATCH/tasks"; linger; work; claim"#,
    );
    p.commit("Set the project up");
    p
}

/// Queues `TASK-letter`, and returns all that was printed to standard output.
#[track_caller]
fn add(p: &Project, letter: char, flags: &[&str]) -> String {
    let task = format!("Do TASK-{letter} now");
    let added = p.ok(&[&["queue", "add", &task], flags].concat());
    added.stdout.strip_suffix('\n').unwrap().to_owned()
}

fn listed(p: &Project, command: &str, field: &str) -> Vec<Value> {
    let rows = p.ok(&[command, "--json"]).json::<Vec<Value>>();
    rows.iter().map(|row| row[field].clone()).collect()
}

/// Lets every agent end, and returns the letters of the tasks that were worked on, once the queue is empty.
fn drained(p: &Project) -> String {
    p.note("released");
    until("an empty queue", || listed(p, "queue", "id").is_empty());
    let mut letters = Vec::from_iter(p.await_note("tasks").split('\n').map(str::to_owned));
    letters.dedup();
    letters.concat()
}

fn paste(p: &Project, item: &Value) -> Output {
    let words = shlex::split(item["command"].as_str().unwrap()).unwrap();
    p.ok(&Vec::from_iter(words[1..].iter().map(String::as_str)))
}

fn await_need(p: &Project, kind: &str) -> Value {
    eventually(kind, || {
        let items = p.ok(&["inbox", "--json"]).json::<Vec<Value>>();
        items.into_iter().find(|item| item["kind"] == kind)
    })
}

#[test]
fn a_mistake_on_the_command_line_starts_no_daemon() {
    let p = project();
    p.write("long.md", "word ".repeat(60_000));
    let task = "Do it now";
    let cases: [(&[&str], &str); 15] = [
        (&[], "TEXT|FILE"),
        (&[" "], "empty"),
        (&["tidy"], "a sentence"),
        (&["--plan", "long.md"], "256 KiB"),
        (&[task, "--every", "61 * * * *"], "--every"),
        (&[task, "--every", "* * * * * *"], "--every"),
        (&[task, "--every", "0 0 31 2 *"], "--every"),
        (&[task, "--at", "whenever"], "--at"),
        (&[task, "--at", "2020-01-01T00:00"], "has passed"),
        (&[task, "--every", "0 2 * * *", FAR_AHEAD], "cannot be used"),
        (
            &[task, "--every", "0 2 * * *", "--after=1"],
            "cannot be used",
        ),
        (
            &[task, "--every", "0 2 * * *", "--branch=b"],
            "cannot be used",
        ),
        (&[task, "--label", "ralph"], "cannot be used"),
        (&["--label", "ralph", FAR_AHEAD], "cannot be used"),
        (&["--label", ""], "empty"),
    ];
    for (args, words) in cases {
        let refused = p.ralph(&[&["queue", "add"], args].concat());
        assert_eq!(refused.exits(USAGE).says(&[words]).stdout, "");
    }
    let unknown: [&[&str]; 3] = [&["remove"], &["resume"], &["add", task, "--after"]];
    for args in unknown {
        let refused = p.ralph(&[&["queue"], args, &["q-12"]].concat());
        refused.exits(ERROR).says(&["there is no item `q-12`"]);
    }
    p.ralph(&["queue", "--all", "resume"]).exits(USAGE);
    p.ok(&["queue"]).says(&["empty"]);
    p.ok(&["queue", "-d", ".", "resume"]).says(&["empty"]);
    assert_eq!(p.ok(&["queue", "--json"]).json::<Value>(), json!([]));
    assert!(!p.state.exists());
}

#[test]
fn the_executor_refuses_a_bad_base_branch_or_earlier_item() {
    let p = project();
    for (flag, value) in [
        ("--base", "no-such-branch"),
        ("--branch", "a..b"),
        ("--after", "q-0123456789"),
    ] {
        let refused = p.ralph(&["queue", "add", "Do it now", flag, value]);
        assert!(
            refused.code != Some(DONE) && refused.stdout.is_empty(),
            "{refused}"
        );
        refused.says(&[value]);
    }
    assert!(listed(&p, "queue", "id").is_empty());
}

#[test]
fn items_run_in_their_order_and_a_removed_one_never_does() {
    let p = project();
    let ids = ['A', 'B', 'C', 'D'].map(|letter| add(&p, letter, &[]));
    p.lingering();
    assert_eq!(listed(&p, "queue", "id"), ids);
    assert_eq!(
        listed(&p, "queue", "state"),
        ["running", "waiting", "waiting", "waiting"]
    );
    let run = p.run_id();
    p.ok(&["status"])
        .says(&["1 running, 3 waiting", &ids[3], "Do TASK-D now"]);

    p.ok(&["queue", "remove", &ids[1][2..9]])
        .says(&[&ids[1], "TASK-B"]);
    p.ok(&["queue", "remove", &ids[0]])
        .says(&["its run goes on", &format!("ralph stop --run {run}")]);
    assert_eq!(listed(&p, "queue", "id"), ids[2..]);
    assert_eq!(drained(&p), "ACD");
    p.ralph(&["wait", "--run", &run]).exits(DONE);
}

#[test]
fn an_item_waits_for_its_time_and_for_the_one_that_it_comes_after() {
    let p = project();
    let at = Timestamp::now() + SignedDuration::from_secs(8);
    let first = add(&p, 'A', &["--at", &at.to_string()]);
    add(&p, 'B', &["--after", &first[..8]]);
    assert_eq!(drained(&p), "AB");
    assert!(Timestamp::try_from(p.turn(1).at).unwrap() >= at);
}

#[test]
fn times_and_schedules_are_in_the_callers_zone() {
    let mut p = project();
    p.env.insert("TZ".to_owned(), "JST-9".into());
    p.ok(&["queue", "add", "Do it later", "--at", "tomorrow 22:00"])
        .says(&[" 22:00 (in "]);
    let added = p.ok(&["queue", "add", "Do it nightly", "--every", "30 2 * * *"]);
    assert_eq!(added.stderr.matches(" 02:30").count(), 3, "{added}");
    assert_eq!(listed(&p, "queue", "state"), ["scheduled"; 2]);
    let next = listed(&p, "queue", "next");
    assert_has(next[0].as_str().unwrap(), &["T13:00:00Z"]);
    assert_has(next[1].as_str().unwrap(), &["T17:30:00Z"]);
}

#[test]
fn a_plan_is_made_and_run_without_a_person() {
    let p = project();
    p.agent("linger");
    p.write("wish.md", "A shop that sells hats");
    p.ok(&["queue", "add", "--plan", "wish.md"]);
    let call = p.lingering();
    assert_ne!(call.step, "implement");
    assert_has(&call.prompt, &["A shop that sells hats"]);
}

#[test]
fn each_project_has_its_own_list() {
    let p = project();
    let other = Project::at("other", &p.state);
    other.agent("work; claim").commit("Set the project up");
    let (here, there) = (add(&p, 'A', &[FAR_AHEAD]), add(&other, 'B', &[FAR_AHEAD]));
    assert_eq!(listed(&p, "queue", "id"), [here.as_str()]);
    for command in ["queue", "status"] {
        assert_lacks(
            &p.ok(&[command]).says(&[&here]).stdout,
            &[&there, "no runs"],
        );
        p.ok(&[command, "--all"]).says(&[&here, &there, "/other"]);
    }
    let status = p.status();
    assert_eq!(status["queue"], p.ok(&["queue", "--json"]).json::<Value>());
    assert_eq!(status["pull_requests"], json!([]));
}

#[test]
fn a_queue_that_waits_for_the_daemons_says_so_until_it_is_resumed() {
    let p = project();
    let id = add(&p, 'A', &[FAR_AHEAD]);
    assert!(listed(&p, "inbox", "id").is_empty());
    p.ok(&["shutdown"]).says(&["The queue waits"]);
    for command in ["queue", "status"] {
        p.ok(&[command]).says(&[&id, "the queue waits"]);
    }
    let item = await_need(&p, "interrupted");
    assert!(item["run"].is_null() && p.daemon_pid(DaemonKind::Executor).is_none());
    p.ok(&["inbox", "--dismiss", item["id"].as_str().unwrap()]);
    assert!(listed(&p, "inbox", "id").is_empty());

    p.ok(&["resume"]).says(&["started the daemons"]);
    add(&p, 'B', &[FAR_AHEAD]);
    p.crash(&DaemonKind::BOTH);
    paste(&p, &await_need(&p, "interrupted")).says(&["started the daemons"]);
    assert!(p.daemon_pid(DaemonKind::Executor).is_some());
    assert!(listed(&p, "inbox", "id").is_empty());
}

#[test]
fn resume_takes_up_the_queue_after_a_run_that_is_done() {
    let p = project();
    add(&p, 'A', &[]);
    assert_eq!(drained(&p), "A");
    add(&p, 'B', &[FAR_AHEAD]);
    p.ok(&["shutdown"]);
    p.ok(&["resume"]).says(&["The queue goes on"]);
    assert!(p.daemon_pid(DaemonKind::Executor).is_some());
}

#[test]
fn an_item_whose_predecessor_was_removed_goes_to_the_inbox() {
    let p = project();
    let first = add(&p, 'A', &[FAR_AHEAD]);
    let second = add(&p, 'B', &["--after", &first]);
    p.ok(&["queue", "remove", &first]);
    let item = await_need(&p, "stranded");
    assert_eq!(item["queue_item"], second);
    // The daemons leave by themselves, which is no interruption.
    until("an idle executor to exit", || {
        p.daemon_pid(DaemonKind::Executor).is_none()
    });
    assert_eq!(listed(&p, "inbox", "kind"), ["stranded"]);
    p.ok(&["queue", "resume"]).says(&["`ralph inbox`"]);
    p.ok(&["inbox"]).says(&["stranded", "TASK-B", &second]);
    paste(&p, &item);
    assert_eq!(drained(&p), "B");
}

#[test]
fn an_item_that_keeps_failing_goes_to_the_inbox() {
    let p = project();
    p.git(&["branch", "trunk"]);
    add(&p, 'A', &[]);
    p.lingering();
    let id = add(&p, 'B', &["--base", "trunk"]);
    p.git(&["branch", "--delete", "trunk"]);
    p.note("released");
    let item = await_need(&p, "failing");
    assert_eq!(item["queue_item"], id);
    assert_has(item["text"].as_str().unwrap(), &["trunk"]);
    p.git(&["branch", "trunk"]);
    paste(&p, &item);
    assert_eq!(drained(&p), "AB");
    assert!(listed(&p, "inbox", "id").is_empty());
}

/// Has an agent try each order, and returns the project, in whose notes `list` and `status` are what it read.
fn refuses_an_agents_orders(p: Project) -> Project {
    p.agent(
        r#"linger; id=$(cat "$SCRATCH/item")
           try() { ralph queue "$@" >> "$SCRATCH/replies" 2>&1 && note obeyed "$*"; }
           try add "Do more now"; try remove "$id"; try resume "$id"; try resume
           ralph queue > "$SCRATCH/list" 2>&1; ralph status > "$SCRATCH/status" && work && claim"#,
    );
    p.stories(1).start_lingering();
    let id = add(&p, 'A', &[FAR_AHEAD]);
    p.write(p.scratch("item"), &id).finish().exits(DONE);
    assert_eq!(p.noted("obeyed"), None);
    assert_eq!(p.await_note("replies").matches("cannot control").count(), 4);
    assert_eq!(listed(&p, "queue", "id"), [id]);
    p
}

#[test]
fn an_unconfined_agent_may_only_read_the_queue() {
    let p = Project::new();
    p.unconfined();
    assert_has(&refuses_an_agents_orders(p).await_note("list"), &["TASK-A"]);
}

mod sandbox {
    use super::*;

    #[test]
    #[ignore = "needs bubblewrap"]
    fn a_confined_agent_sees_its_run_and_no_queue() {
        let p = Project::new();
        p.confined();
        let p = refuses_an_agents_orders(p);
        assert_has(&p.await_note("list"), &["inside the sandbox"]);
        let status = p.await_note("status");
        assert_has(&status, &[&p.run_id()]);
        assert_lacks(&status, &["TASK-A"]);
    }
}
