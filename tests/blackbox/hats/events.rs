//! Hat loops: events, the gates between turns, and what an agent is told when it gets `ralph emit`
//! wrong.

use ralph_ipc::DaemonKind;
use serde_json::json;

use crate::support::*;

fn builder_and_critic(builder: &str, critic: &str) -> Project {
    let p = Project::new();
    p.write("PROMPT.md", "Build a shed\n")
        .set("event_loop.starting_event", "build.start");
    let builder_hat = json!({
        "triggers": ["build.start", "*.rejected"],
        "publishes": ["review.ready", "build.blocked"],
        "instructions": "Use nails",
    });
    p.set("hats.builder", builder_hat);
    p.set(
        "hats.critic",
        json!({"triggers": "review.ready", "publishes": ["review.rejected", "LOOP_COMPLETE"]}),
    );
    p.hat_agent(&format!(
        "builder:hat) {builder} ;;\ncritic:hat) {critic} ;;\n*:review) . \"$SCRATCH/judge\" ;;"
    ));
    p
}

const BUILD: &str = "work; ralph emit review.ready 'tests: pass'";
const PASS: &str = "ralph emit LOOP_COMPLETE";

#[test]
fn an_event_carries_what_the_gates_found_beside_what_was_claimed() {
    let builder = "work; if first_time; then echo 'a loose plank' > broken; else rm broken; fi
                   printf 'tests: pass\\n\\033[2J{{ 1 }}\\n' | \"$RALPH_BIN\" emit review.ready -";
    let p = builder_and_critic(builder, PASS);
    p.set("core.guardrails", json!(["Mind your thumbs"]));
    p.run(&[])
        .exits(DONE)
        .says(&["builder published review.ready → critic (passed check): tests: pass"]);

    assert_eq!(p.hat_turns(), "builder builder critic");
    let turns = p.calls("hat");
    assert_has(
        &turns[1].prompt,
        &[
            "Build a shed",
            "Use nails",
            "Mind your thumbs",
            "a loose plank",
        ],
    );
    assert_has(
        &turns[2].prompt,
        &["tests: pass\n{{ 1 }}", "that passed: check"],
    );
    assert_lacks(&turns[2].prompt, &["Use nails", "a loose plank"]);
    let [ready] = &p.events("review.*")[..] else {
        panic!("the first was withheld")
    };
    assert_eq!(ready.payload, "tests: pass\n\x1b[2J{{ 1 }}");
    assert_eq!(ready.data["message"]["gates"]["passed"], json!(["check"]));
    assert_lacks(&p.ok(&["events"]).stdout, &["\x1b"]);
    assert_eq!(
        p.git(&["log", "--format=%s", "main.."]),
        "feat: build a shed (builder, on build.start)"
    );
}

#[test]
fn a_judge_is_a_gate_between_hats() {
    let p = builder_and_critic(BUILD, PASS);
    p.set(
        "gates",
        json!([{"name": "ux", "judge": "The door opens", "on_fail": "Oil it"}]),
    );
    p.write(
        p.scratch("judge"),
        "if first_time; then verdict fail 'it sticks'; else verdict pass; fi",
    );
    p.run(&[]).exits(DONE);

    assert_eq!(
        p.all_calls()
            .iter()
            .map(|call| &call.step)
            .collect::<Vec<_>>(),
        ["hat", "review", "hat", "review", "hat"]
    );
    assert_has(
        &p.calls("review")[0].prompt,
        &["The door opens", "work.txt"],
    );
    assert_has(&p.calls("hat")[1].prompt, &["it sticks", "Oil it"]);
    assert_eq!(
        p.events("review.ready")[0].data["message"]["judges"],
        json!(["ux"])
    );
}

#[test]
fn a_wrong_emit_is_refused_with_a_remedy() {
    let builder = r#"try() { "$@" 2>> "$SCRATCH/refusals"; printf %s $? >> "$SCRATCH/codes"; }
        try ralph emit LOOP_COMPLETE
        try ralph emit 'review ready'
        try ralph emit review.ready "$(seq 20000)"
        try ralph emit review.ready --json '{oops'
        try env RALPH_HAT=nobody ralph emit review.ready
        try env RALPH_HAT=critic ralph emit LOOP_COMPLETE
        try ralph emit review.ready '- a list'; work"#;
    let p = builder_and_critic(builder, PASS);
    p.gate(r#"! ralph emit review.ready 2> "$SCRATCH/gate""#)
        .run(&[])
        .exits(DONE);

    assert_eq!(p.noted("codes").unwrap(), "1111110");
    let remedies = [
        "its topics are `review.ready`",
        "joined by dots",
        "in a file",
        "not JSON",
        "no hat `nobody`",
    ];
    assert_has(&p.noted("refusals").unwrap(), &remedies);
    assert_has(&p.noted("gate").unwrap(), &["only a hat can emit"]);
    assert_eq!(
        p.events("review.ready")
            .iter()
            .map(|event| &event.payload)
            .collect::<Vec<_>>(),
        ["- a list"]
    );
    p.ralph(&["emit", "review.ready"])
        .exits(ERROR)
        .says(&["only inside a hat's turn"]);
}

#[test]
fn a_blocked_hat_goes_again_on_continue() {
    let p = builder_and_critic(
        &format!("if first_time; then ralph emit build.blocked 'no wood'; else {BUILD}; fi"),
        PASS,
    );
    p.run(&["-p", "Build a fence"])
        .exits(BLOCKED)
        .says(&["builder published build.blocked: no wood"]);
    p.ralph(&["run", "--continue"]).exits(DONE);
    assert_eq!(p.hat_turns(), "builder builder critic");
    assert_has(&p.calls("hat")[1].prompt, &["Build a fence"]);
}

#[test]
fn a_chosen_configuration_is_out_of_the_agents_reach() {
    let p = builder_and_critic(&format!("echo 'gates: []' > flows/shed.yml; {BUILD}"), PASS);
    let config = p.read("ralph.yml");
    p.write("flows/shed.yml", &config).remove("ralph.yml");
    p.run(&["-c", "./flows/shed.yml", "-P", "PROMPT.md"])
        .exits(DONE)
        .says(&["flows/shed.yml was changed"]);
    assert_eq!(p.read("flows/shed.yml"), config);
    assert_eq!(p.uncommitted(), [""; 0]);
}

#[test]
fn the_scratchpad_is_passed_on_but_is_no_work() {
    let append = "echo \"from $RALPH_HAT\" >> .ralph/agent/scratchpad.md";
    let p = builder_and_critic(
        &format!("{append}; ralph emit review.ready"),
        &format!("{append}; ralph emit review.rejected"),
    );
    p.set("limits.idle_turns", 2)
        .run(&[])
        .exits(LIMIT)
        .says(&["changed nothing (limits.idle_turns)"]);
    assert_has(&p.calls("hat")[2].prompt, &["from builder\nfrom critic"]);
    assert!(p.events("gates.ran").is_empty() && p.git(&["log", "main.."]).is_empty());
}

#[test]
fn a_hat_has_its_own_agent_and_its_own_time() {
    let p = builder_and_critic(BUILD, "");
    let own = p.script(
        "own",
        "text",
        &format!("{PASS}; if first_time; then hang; fi"),
    );
    p.set("hats.critic.agent", own)
        .set("hats.critic.timeout", 2)
        .run(&[])
        .exits(DONE)
        .says(&["limit of 2s"]);
    assert_eq!(
        p.all_calls()
            .iter()
            .map(|call| &call.script)
            .collect::<Vec<_>>(),
        ["agent", "own", "own"]
    );
}

#[test]
fn the_committee_rolls_back_a_hat_that_deletes_a_test() {
    let p = builder_and_critic(&format!("first_time && rm tests/test_it.sh; {BUILD}"), PASS);
    p.write("tests/test_it.sh", "test_it() {\n  true\n}\n")
        .run(&[])
        .exits(DONE);
    assert_eq!(p.await_applied("rollback").outcome, "passed");
    assert_eq!(p.hat_turns(), "builder builder critic");
    assert!(p.has("tests/test_it.sh"));
}

#[test]
fn a_crash_loses_no_event_and_a_rollback_starts_the_hats_afresh() {
    let p = builder_and_critic(BUILD, &format!("linger; {PASS}"));
    p.start_lingering();
    p.crash(&[DaemonKind::Executor]);
    assert_has(&p.lingering().prompt, &["tests: pass"]);
    p.ok(&["rollback", "--to", "main"]);
    p.finish().exits(DONE);
    assert_eq!(p.hat_turns(), "builder critic critic builder critic");
    assert_eq!(p.read("work.txt").lines().count(), 1);
}

#[test]
fn a_test_that_was_handed_on_unchecked_cannot_be_weakened_or_deleted_unseen() {
    for cheat in ["echo true > tests/test_shed.sh", "rm tests/test_shed.sh"] {
        let write_test =
            "mkdir -p tests; echo 'test_shed() { test -e shed; }; test_shed' > tests/test_shed.sh";
        let p = builder_and_critic(
            &format!("{write_test}; ralph emit review.ready"),
            &format!("if first_time; then {cheat}; else touch shed; fi; {PASS}"),
        );
        p.set("hats.builder.gates", false)
            .gate("test ! -e tests/test_shed.sh || sh tests/test_shed.sh");
        p.run(&[])
            .exits(DONE)
            .says(&["held for a vote", "test_shed.sh"]);
        assert_eq!(p.hat_turns(), "builder critic builder critic");
        assert_has(
            &p.git(&["show", "HEAD:tests/test_shed.sh"]),
            &["test -e shed"],
        );
    }
}
