//! Results while background work goes on, and silence that is no stall.

use jiff::SignedDuration;

use super::*;

const CLAIM: &str = "<promise>COMPLETE</promise>";

fn system(subtype: &str) -> Value {
    json!({"type": "system", "subtype": subtype})
}

fn requesting() -> Value {
    json!({"type": "system", "subtype": "status", "status": "requesting"})
}

fn tasks(types: &[&str]) -> Value {
    let tasks: Vec<_> = types
        .iter()
        .map(|kind| json!({"task_type": kind}))
        .collect();
    json!({"type": "system", "subtype": "background_tasks_changed", "tasks": tasks})
}

fn result(text: &str) -> Value {
    json!({"type": "result", "subtype": "success", "result": text, "usage": {"output_tokens": 5}})
}

fn call(input: &Value) -> Value {
    json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "id": "t", "name": "Bash", "input": input}]}})
}

fn finished(message: &str) -> StepEnding {
    StepEnding::Finished {
        message: message.to_owned(),
    }
}

impl Replay {
    fn is_over(&self) -> bool {
        self.1.reading().finished
    }

    /// For how many more seconds it may be silent.
    fn patience(&self) -> Option<i64> {
        self.1
            .reading()
            .waits_until
            .map(|until| now().duration_until(until))
            .map(|left| left.as_secs())
    }
}

#[test]
fn a_result_is_not_the_end_until_the_model_has_heard_from_its_background_work() {
    let mut replay = Replay::new(Claude);
    for line in [
        tasks(&["local_bash"]),
        result("Waiting for the tests."),
        tasks(&[]),
        system("init"),
    ] {
        replay = replay.json(&[line]);
        assert!(!replay.is_over());
    }
    let mut replay = replay.json(&[result(CLAIM)]);
    assert!(replay.is_over());
    assert_eq!(replay.exit(0), finished(CLAIM));
}

#[test]
fn a_task_that_ends_during_the_last_reply_is_still_waited_for() {
    let start = [tasks(&["local_bash"]), requesting(), tasks(&[])];
    assert!(
        !Replay::new(Claude)
            .json(&start)
            .json(&[result("Waiting.")])
            .is_over()
    );
    assert!(
        Replay::new(Claude)
            .json(&start)
            .json(&[requesting(), result("They fail.")])
            .is_over()
    );
}

#[test]
fn a_server_in_the_background_holds_up_no_answer() {
    let server = [tasks(&["local_bash"])];
    for answer in [CLAIM, "<blocked>No key.</blocked>"] {
        let mut replay = Replay::new(Claude)
            .json(&server)
            .json(&[result(answer), system("init")]);
        assert!(replay.is_over(), "{answer}");
        assert_eq!(replay.exit(143), finished(answer));
    }
    let promised = format!("Once they pass I will print {CLAIM}");
    assert!(
        !Replay::new(Claude)
            .json(&server)
            .json(&[result(&promised)])
            .is_over()
    );

    let reviewer = || {
        Replay(
            Claude,
            Transcript::new(&Turn {
                reply: Some(ReplyForm::Review),
                ..turn(Claude)
            }),
        )
    };
    let verdict = r#"{"verdict": "pass"}"#;
    assert!(reviewer().json(&server).json(&[result(verdict)]).is_over());
    assert!(!reviewer().json(&server).json(&[result(CLAIM)]).is_over());
}

#[test]
fn housekeeping_is_not_waited_for() {
    let ambient = json!({"type": "system", "subtype": "background_tasks_changed", "tasks": [{"ambient": true}]});
    assert!(
        Replay::new(Claude)
            .json(&[ambient, result("Half is done.")])
            .is_over()
    );
}

#[test]
fn a_late_remark_replaces_nothing_but_a_late_answer_does() {
    let end = |first, second| {
        Replay::new(Claude)
            .json(&[result(first), system("init"), result(second)])
            .exit(0)
    };
    let remark = "That watcher has ended, and nothing more is to be done.";
    let report = "# Vision\n".repeat(20);
    assert_eq!(end(CLAIM, remark), finished(CLAIM));
    assert_eq!(end(&report, remark), finished(&report));
    assert_eq!(end(remark, &report), finished(&report));
    assert_eq!(
        end(CLAIM, "<blocked>Red.</blocked>"),
        finished("<blocked>Red.</blocked>")
    );
}

#[test]
fn a_failure_after_an_interim_result_is_the_turns() {
    let waiting = || Replay::new(Claude).json(&[tasks(&["local_agent"]), result("Waiting.")]);
    let overloaded = json!({"type": "result", "is_error": true, "api_error_status": 529});
    assert_eq!(
        gist(
            &waiting()
                .json(&[tasks(&[]), system("init"), overloaded])
                .exit(1)
        ),
        "transient"
    );
    assert_eq!(gist(&waiting().exit(1)), "failed");
    assert_eq!(waiting().exit(0), finished("Waiting."));
}

#[test]
fn an_acp_turn_goes_on_after_its_response_while_claude_has_background_work() {
    let raw = |message| json!({"method": "_claude/sdkMessage", "params": {"message": message}});
    let response =
        json!({"id": 3, "result": {"stopReason": "end_turn", "usage": {"outputTokens": 5}}});
    let replay = Replay::new(Acp).json(&[
        raw(tasks(&["local_bash"])),
        raw(result("Waiting.")),
        response,
    ]);
    assert!(!replay.is_over());
    let mut replay = replay.json(&[tasks(&[]), system("init"), result(CLAIM)].map(raw));
    assert!(replay.is_over());
    assert_eq!(replay.exit(0), finished(CLAIM));
}

#[test]
fn a_call_may_be_silent_for_its_own_timeout() {
    let patience = |lines: &[Value]| Replay::new(Claude).json(lines).patience();
    let started = json!({"type": "system", "subtype": "task_started", "task_type": "local_bash", "tool_use_id": "t", "is_backgrounded": false});
    let returned = json!({"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "t"}]}});
    let long = call(&json!({"timeout": 600_000}));
    assert_eq!(patience(&[long.clone(), started.clone()]), Some(600));
    assert_eq!(patience(&[long, returned]), None);
    assert_eq!(
        patience(&[call(&json!({"timeout_ms": u64::MAX}))]),
        Some(7200)
    );
    assert_eq!(patience(&[call(&json!({}))]), None);
    assert_eq!(patience(&[call(&json!({})), started]), Some(120));

    let acp = |update| json!({"method": "session/update", "params": {"update": update}});
    let begun =
        json!({"sessionUpdate": "tool_call", "toolCallId": "t", "rawInput": {"timeout": 30_000}});
    let replay = Replay::new(Acp).json(&[acp(begun)]);
    assert_eq!(replay.patience(), Some(30));
    let over =
        json!({"sessionUpdate": "tool_call_update", "toolCallId": "t", "status": "completed"});
    assert_eq!(replay.json(&[acp(over)]).patience(), None);
}

#[test]
fn so_may_a_call_of_any_other_agent() {
    let input = json!({"timeout": 30_000});
    let item = json!({"id": "t", "type": "mcp_tool_call", "arguments": input});
    for (protocol, begun, over) in [
        (
            Codex,
            json!({"type": "item.started", "item": item}),
            json!({"type": "item.completed", "item": item}),
        ),
        (
            Gemini,
            json!({"type": "tool_use", "tool_id": "t", "parameters": input}),
            json!({"type": "tool_result", "tool_id": "t"}),
        ),
        (
            Opencode,
            json!({"type": "ralph_calling", "id": "t", "timeout": 30_000}),
            json!({"type": "tool_use", "part": {"callID": "t", "state": {"input": input}}}),
        ),
    ] {
        let replay = Replay::new(protocol).json(&[begun]);
        assert_eq!(replay.patience(), Some(30), "{protocol:?}");
        assert_eq!(replay.json(&[over]).patience(), None, "{protocol:?}");
    }
}

#[test]
fn a_background_command_excuses_silence_only_while_the_model_is_idle() {
    let working = Replay::new(Claude).json(&[tasks(&["local_bash"])]);
    assert_eq!(working.patience(), None);
    let idle = working.json(&[result("Waiting.")]);
    assert_eq!(idle.patience(), Some(7200));
    assert_eq!(idle.json(&[system("init")]).patience(), None);
    assert_eq!(
        Replay::new(Claude)
            .json(&[tasks(&["local_agent"]), result("Waiting.")])
            .patience(),
        None
    );
}

#[test]
fn streamed_content_is_a_sign_of_life_and_a_new_request_is_not() {
    let stream = |kind| json!({"type": "stream_event", "event": {"type": kind}});
    let mut replay = Replay::new(Claude).json(&[stream("content_block_delta")]);
    for line in [
        requesting(),
        stream("message_start"),
        stream("content_block_start"),
    ] {
        replay.feed(&line.to_string(), now() + SignedDuration::from_mins(5));
    }
    assert_eq!(replay.1.reading().last_output, Some(now()));
}
