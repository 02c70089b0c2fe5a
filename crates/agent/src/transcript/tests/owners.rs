//! Whose fault a failed turn is, when Ralph does not know its error.

use super::*;
use crate::outage::ApparentEnding;

const UNHEARD_OF: &str = "Please accept the new terms first.";

fn words(ending: StepEnding) -> String {
    match ending {
        StepEnding::Out(outage) => outage.message,
        StepEnding::Failed { reason, .. } => reason,
        other => panic!("{other:?}"),
    }
}

fn printed(protocol: Protocol, stdout: &str, stderr: &str, code: i32) -> StepEnding {
    let mut replay = Replay::new(protocol);
    replay.feed(stdout, now());
    replay.1.stderr(stderr.as_bytes(), now());
    replay.exit(code)
}

fn acp(update: &Value) -> Value {
    json!({"method": "session/update", "params": {"update": update}})
}

/// For each protocol, a tool call and an error with these words.
fn failures(words: &str) -> [(Protocol, Value, Value); 6] {
    let [call, _] = claude_tool(1, "ls", "");
    [
        (
            Claude,
            call.clone(),
            json!({"type": "result", "is_error": true, "api_error_status": 400, "result": words}),
        ),
        (
            Amp,
            call,
            json!({"type": "result", "subtype": "error_during_execution", "error": words}),
        ),
        (
            Codex,
            json!({"type": "item.started", "item": {"type": "command_execution"}}),
            json!({"type": "turn.failed", "error": {"message": words}}),
        ),
        (
            Gemini,
            json!({"type": "tool_use"}),
            json!({"type": "result", "error": {"message": words}}),
        ),
        (
            Opencode,
            json!({"type": "tool_use"}),
            json!({"type": "error", "error": {"data": {"message": words}}}),
        ),
        (
            Acp,
            acp(&json!({"sessionUpdate": "tool_call", "title": "ls"})),
            json!({"id": 2, "error": {"code": -32000, "message": words}}),
        ),
    ]
}

#[test]
fn an_unknown_error_is_an_outage_until_a_model_has_answered_and_keeps_its_words() {
    for (protocol, call, error) in failures(UNHEARD_OF) {
        for (lines, expected) in [
            (vec![error.clone()], "person"),
            (vec![call, error], "failed"),
        ] {
            let ending = Replay::new(protocol).json(&lines).exit(1);
            assert_eq!(
                (gist(&ending), words(ending)),
                (expected.into(), UNHEARD_OF.into()),
                "{protocol:?}"
            );
        }
    }
}

#[test]
fn a_prompt_that_is_too_long_is_the_works_though_no_model_answered() {
    for (protocol, _, error) in failures("Your input exceeds the context window of this model.") {
        assert_eq!(
            gist(&Replay::new(protocol).json(&[error]).exit(1)),
            "failed",
            "{protocol:?}"
        );
    }
    let refused = "Error: Input exceeds the maximum length of 1048576 characters.";
    assert_eq!(gist(&printed(Codex, "", refused, 1)), "failed");
}

#[test]
fn an_account_error_is_an_outage_in_the_middle_of_a_turn_too() {
    for (words, expected) in [
        (
            "You hit your spend cap set by the owner of your workspace.",
            "limit",
        ),
        ("unexpected status 404 Not Found: no such model", "person"),
    ] {
        let [_, _, (protocol, call, error), ..] = failures(words);
        assert_eq!(
            gist(&Replay::new(protocol).json(&[call, error]).exit(1)),
            expected,
            "{words}"
        );
    }
    let on_hold = json!({"type": "assistant", "error": "account_on_hold", "message": {"content": [{"text": "Hm"}]}});
    assert_eq!(
        gist(
            &Replay::new(Claude)
                .json(&claude_tool(1, "ls", ""))
                .json(&[on_hold])
                .exit(1)
        ),
        "person"
    );
}

#[test]
fn what_an_agent_does_by_itself_is_no_answer() {
    let routed =
        json!({"type": "result", "error": {"message": UNHEARD_OF}, "stats": {"output_tokens": 9}});
    assert_eq!(gist(&Replay::new(Gemini).json(&[routed]).exit(1)), "person");

    let [.., (_, _, error)] = failures(UNHEARD_OF);
    let warning = acp(
        &json!({"sessionUpdate": "agent_message_chunk", "content": {"text": "Warning: old model"}}),
    );
    assert_eq!(
        gist(&Replay::new(Acp).json(&[warning, error]).exit(0)),
        "person"
    );
}

#[test]
fn a_success_that_no_model_answered_is_an_outage() {
    let end = |text: &str, tokens: u64| {
        let result = json!({"type": "result", "result": text, "usage": {"output_tokens": tokens}});
        Replay::new(Claude).json(&[result]).exit(0)
    };
    assert_eq!(
        words(end("", 0)),
        "agent ended its turn, but no model had answered"
    );
    assert_eq!(
        (gist(&end(UNHEARD_OF, 0)), words(end(UNHEARD_OF, 0))),
        ("person".into(), UNHEARD_OF.into())
    );
    assert_eq!(
        gist(&end("You've hit your limit · resets 9am (UTC)", 0)),
        "2026-12-25T09:00:00Z"
    );
    assert_eq!(
        [
            gist(&end("", 1)),
            gist(&end("<promise>COMPLETE</promise>", 0))
        ],
        ["finished"; 2]
    );
    assert_eq!(
        gist(
            &Replay::new(Codex)
                .json(&[json!({"type": "turn.completed"})])
                .exit(0)
        ),
        "person"
    );
}

#[test]
fn a_text_agent_is_out_if_all_that_it_does_is_complain() {
    let limit = "You've hit your limit · resets 9am (UTC)\n";
    for (stdout, stderr, code, expected) in [
        (limit, "", 0, "2026-12-25T09:00:00Z"),
        ("", limit, 0, "2026-12-25T09:00:00Z"),
        ("", UNHEARD_OF, 1, "person"),
        (&format!("The page now says:\n{limit}"), "", 0, "finished"),
        (
            "Rate limit exceeded: handled.\n<promise>COMPLETE</promise>",
            "",
            0,
            "finished",
        ),
        ("", "Loaded settings", 0, "finished"),
        ("Editing cart.rs", UNHEARD_OF, 1, "failed"),
        ("", "", 1, "failed"),
        (
            "wrapper: line 3: aider: command not found",
            "",
            127,
            "person",
        ),
    ] {
        assert_eq!(
            gist(&printed(Text, stdout, stderr, code)),
            expected,
            "{stdout:?} {stderr:?}"
        );
    }
}

#[test]
fn the_error_is_shown_though_a_dump_follows_it() {
    let stderr = "loader:1386\n  throw err;\n\nError: Cannot find module 'x'\n    at f (loader:1) {\n  \
                  code: 'MODULE_NOT_FOUND',\n  requireStack: []\n}\n\nNode.js v22\n";
    let words = words(printed(Gemini, "", stderr, 1));
    assert!(
        words.starts_with("agent exited with 1: Error: Cannot find module 'x' code:"),
        "{words}"
    );
}

#[test]
fn a_reply_that_the_model_spoiled_is_the_works_and_is_explained() {
    let invalid = json!({"type": "error", "severity": "error", "message": "Invalid stream"});
    let result = json!({"type": "result", "status": "error", "stats": {}});
    assert_eq!(
        Replay::new(Gemini).json(&[invalid, result]).exit(0),
        StepEnding::failed("Invalid stream")
    );
    let refusal =
        json!({"type": "result", "is_error": true, "stop_reason": "refusal", "result": "Flagged"});
    assert_eq!(
        gist(&Replay::new(Claude).json(&[refusal]).exit(1)),
        "failed"
    );
}

#[test]
fn a_model_that_only_thinks_or_whose_first_call_hangs_has_answered() {
    let mut codex = Replay::new(Codex);
    codex.1.stderr(
        b"2026-12-25T05:00:00Z INFO codex_otel.log_only: event.kind=reasoning.delta\n",
        now(),
    );
    for replay in [
        codex,
        Replay::new(Codex)
            .json(&[json!({"type": "item.completed", "item": {"type": "reasoning"}})]),
        Replay::new(Opencode).json(&[json!({"type": "ralph_streaming"})]),
        Replay::new(Opencode).json(&[json!({"type": "ralph_calling", "id": "t"})]),
    ] {
        let apparent = ApparentEnding::Interrupted(StepEnding::TimedOut);
        let evidence = replay
            .1
            .evidence(apparent, &turn(replay.0), Exit::Signal(9));
        assert_eq!(
            evidence.ending(now(), &jiff::tz::TimeZone::UTC),
            StepEnding::TimedOut,
            "{:?}",
            replay.0
        );
    }
}

#[test]
fn a_time_limit_or_a_kill_before_any_answer_is_a_transient_outage() {
    let end = |replay: Replay, apparent| {
        let evidence = replay
            .1
            .evidence(apparent, &turn(replay.0), Exit::Signal(9));
        gist(&evidence.ending(now(), &jiff::tz::TimeZone::UTC))
    };
    for apparent in [
        || ApparentEnding::Interrupted(StepEnding::TimedOut),
        || ApparentEnding::Error(AgentError::default()),
    ] {
        assert_eq!(end(Replay::new(Claude), apparent()), "transient");
        assert_eq!(
            end(
                Replay::new(Claude).json(&claude_tool(1, "ls", "")),
                apparent()
            ),
            "failed"
        );
        assert_eq!(end(Replay::new(Text), apparent()), "failed");
    }
}
