use std::fs;
use std::io::Write;
use std::path::Path;

use ralph_model::Env;
use ralph_model::settings::Protocol;
use ralph_model::settings::Protocol::{Claude, Codex, Opencode};
use serde_json::{Value, json};

use super::*;
use crate::event::Session;
use crate::json_lines::Line;
use crate::session_files::SessionFollower;
use crate::testing::{now, turn};
use crate::transcript::Transcript;

const MILLION: u64 = 1_000_000;

fn transcript(protocol: Protocol) -> Transcript {
    Transcript::new(&turn(protocol))
}

/// The tokens, the cost in cents, and whether that is an estimate, once `line` has been read too.
fn after(transcript: &mut Transcript, line: Value) -> (u64, u64, bool) {
    transcript.stdout(&Line::Json(line), now());
    let usage = transcript.meter.final_usage();
    (
        usage.tokens(),
        (usage.cost_usd * 100.0).round() as u64,
        usage.estimated,
    )
}

fn message(id: &str, model: &str, input: u64, output: u64) -> Value {
    let usage = json!({"input_tokens": input, "output_tokens": output});
    json!({"type": "assistant", "message": {"id": id, "model": model, "usage": usage}})
}

#[test]
fn a_model_gets_its_familys_price_and_an_unknown_one_a_high_price() {
    let output = |model| prices::of(model).map(|price| price.output);
    assert_eq!(output("us.anthropic.claude-Opus-5-6[1m]"), Some(25.0));
    assert_eq!(output("gemini-2.5-pro"), Some(18.0));
    assert_eq!(output("gpt-5.4-mini"), Some(4.5));
    assert_eq!(output("gpt-5.5-pro"), Some(180.0));
    assert_eq!(output("minimax-m2"), None);
    let tokens = Tokens {
        input: MILLION,
        cache_read: Some(MILLION),
        cache_write: MILLION,
        output: MILLION,
    };
    assert_eq!(
        prices::cost(tokens, prices::UNKNOWN),
        15.0 + 1.5 + 30.0 + 75.0
    );
}

#[test]
fn a_turn_has_a_cached_share_only_if_its_agent_gives_the_figure() {
    let share = |usage: Value| {
        let mut codex = transcript(Codex);
        after(
            &mut codex,
            json!({"type": "turn.completed", "usage": usage}),
        );
        codex.meter.final_usage().cached_share()
    };
    assert_eq!(
        share(json!({"input_tokens": 8, "cached_input_tokens": 6})),
        Some(0.75)
    );
    assert_eq!(
        share(json!({"input_tokens": 8, "cached_input_tokens": 0})),
        Some(0.0)
    );
    assert_eq!(
        share(json!({"input_tokens": 8, "cached_input_tokens": 99})),
        Some(1.0)
    );
    assert_eq!(share(json!({"input_tokens": 8})), None);

    let mut silent = UsageMeter::default();
    silent.saw_tool_call();
    silent.saw_tool_call();
    let assumed = silent.final_usage();
    assert!(assumed.input_tokens > 0);
    assert_eq!(
        (assumed.cached_input_tokens, assumed.cached_share()),
        (0, None)
    );
}

#[test]
fn claudes_cost_is_an_estimate_until_a_result_covers_every_call() {
    let claude = &mut transcript(Claude);
    assert_eq!(
        after(claude, message("a", "claude-sonnet-5", MILLION, 0)),
        (MILLION, 300, true)
    );
    assert_eq!(
        after(claude, message("a", "claude-sonnet-5", MILLION, 0)),
        (MILLION, 300, true)
    );
    let event = json!({"type": "message_delta", "usage": {"output_tokens": MILLION}});
    let delta = json!({"type": "stream_event", "event": event, "api_message_id": "a"});
    assert_eq!(after(claude, delta), (2 * MILLION, 1800, true));

    let models = json!({"claude-sonnet-5": {"inputTokens": MILLION, "outputTokens": MILLION}});
    let result = json!({"type": "result", "total_cost_usd": 12, "modelUsage": models});
    assert_eq!(after(claude, result), (2 * MILLION, 1200, false));
    assert_eq!(
        after(claude, message("b", "claude-sonnet-5", MILLION, 0)),
        (3 * MILLION, 1500, true)
    );
    assert_eq!(
        after(claude, json!({"type": "result", "total_cost_usd": 14})),
        (3 * MILLION, 1400, false)
    );
}

#[test]
fn a_result_with_a_cost_of_nothing_does_not_make_tokens_free() {
    let claude = &mut transcript(Claude);
    after(claude, message("a", "unheard-of", MILLION, 0));
    assert_eq!(
        after(claude, json!({"type": "result", "total_cost_usd": 0})),
        (MILLION, 1500, true)
    );
}

#[test]
fn a_configured_price_replaces_the_table_but_not_the_agents_own_price() {
    let step =
        |cost| json!({"type": "step_finish", "part": {"tokens": {"input": MILLION}, "cost": cost}});
    let opencode = &mut transcript(Opencode);
    let free = AgentSpec {
        price: Some(Price::new(0.0, 0.0)),
        ..AgentSpec::named("opencode", Opencode)
    };
    opencode.meter = UsageMeter::new(&free);
    assert_eq!(after(opencode, step(0)), (MILLION, 0, false));
    assert_eq!(after(opencode, step(2)), (2 * MILLION, 200, false));
}

#[test]
fn codexs_log_gives_every_threads_calls_and_stays_out_of_the_steps_log() {
    let line =
        |rest: &str| format!("2026-12-25T05:15:00.123456Z  INFO codex_otel.log_only: {rest}\n");
    let call = line(
        "event.kind=response.completed input_token_count=1000000 output_token_count=0 model=gpt-5.5",
    );
    let own = "2026-12-25T05:15:00.123456Z ERROR codex_core: no such tool\nRetrying in 2s";
    let mut codex = transcript(Codex);
    for piece in [&call, &call, own].concat().as_bytes().chunks(7) {
        codex.stderr(piece, now());
    }
    assert_eq!(String::from_utf8(codex.take_log()).unwrap(), own);
    // The total is only the main thread's.
    let total = json!({"type": "turn.completed", "usage": {"input_tokens": MILLION}});
    assert_eq!(after(&mut codex, total), (2 * MILLION, 1000, true));

    let is_work = |line: &str| {
        let mut codex = transcript(Codex);
        codex.stderr(line.as_bytes(), now());
        codex.reading().last_output.is_some()
    };
    let server =
        "2026-12-25T05:15:00.123456Z TRACE codex_app_server::outgoing_message: app-server event:";
    assert!(is_work(&line(
        "event.kind=response.function_call_arguments.delta"
    )));
    assert!(is_work(&format!(
        "{server} item/reasoning/summaryTextDelta\n"
    )));
    assert!(!is_work(&format!(
        "{server} item/commandExecution/outputDelta\n"
    )));
    assert!(!is_work(&line("event.kind=response.created")));
}

#[test]
fn codexs_total_is_enough_where_its_log_is_silent() {
    let usage = json!({"input_tokens": 11 * MILLION, "cached_input_tokens": 10 * MILLION});
    let total = json!({"type": "turn.completed", "usage": usage});
    assert_eq!(
        after(&mut transcript(Codex), total),
        (11 * MILLION, 3000, true)
    );
}

#[test]
fn a_turn_that_has_reported_no_tokens_is_not_free_once_it_has_called_a_tool() {
    let command =
        |id| json!({"type": "item.completed", "item": {"id": id, "type": "command_execution"}});
    let codex = &mut transcript(Codex);
    assert_eq!(after(codex, json!({"type": "turn.started"})), (0, 0, false));
    after(codex, command("1"));
    assert_eq!(after(codex, command("2")), (45_000, 53, true));
    assert_eq!(
        codex.reading().usage,
        Usage::default(),
        "a running turn is not ended on an assumption"
    );
    assert_eq!(after(codex, json!({"type": "turn.failed"})).0, 45_000);
    assert_eq!(
        after(
            codex,
            json!({"type": "turn.completed", "usage": {"input_tokens": 7}})
        )
        .0,
        7
    );
}

#[test]
fn opencodes_steps_count_once_whether_the_stream_or_the_plugin_reports_them() {
    let step =
        |kind, id| json!({"type": kind, "part": {"id": id, "tokens": {"output": 100}, "cost": 1}});
    let opencode = &mut transcript(Opencode);
    assert_eq!(
        after(opencode, step("ralph_step", "subagent")),
        (100, 100, false)
    );
    assert_eq!(opencode.reading().last_output, Some(now()));
    after(opencode, step("ralph_step", "main"));
    assert_eq!(
        after(opencode, step("step_finish", "main")),
        (200, 200, false)
    );
}

fn append(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::File::options()
        .create(true)
        .append(true)
        .open(path)
        .unwrap()
        .write_all(text.as_bytes())
        .unwrap();
}

async fn ids(follower: &mut SessionFollower) -> Vec<String> {
    follower
        .read()
        .await
        .into_iter()
        .map(|call| call.id)
        .collect()
}

#[tokio::test]
async fn only_the_new_calls_of_the_turns_own_session_are_read() {
    let home = tempfile::tempdir().unwrap();
    let mut follower =
        SessionFollower::new(&Env::from_iter([("HOME", home.path().to_str().unwrap())]));
    let line = |id| format!("{}\n", message(id, "m", 1, 1));
    let project = home.path().join(".claude/projects/-shop");
    follower.follow(Session::Claude("s1".into()));
    assert!(ids(&mut follower).await.is_empty());

    let mut old = message("old", "m", 1, 1);
    old["timestamp"] = "2020-01-01T00:00:00.000Z".into();
    append(
        &project.join("s1.jsonl"),
        &format!("{old}\n{}{}", line("a"), &line("b")[..20]),
    );
    append(&project.join("s2.jsonl"), &line("another turn's"));
    assert_eq!(ids(&mut follower).await, ["a"]);
    append(&project.join("s1.jsonl"), &line("b")[20..]);
    append(
        &project.join("s1/subagents/workflows/w/agent-1.jsonl"),
        &line("c"),
    );
    assert_eq!(ids(&mut follower).await, ["b", "c"]);

    let chats = home.path().join(".gemini/tmp/shop/chats");
    let line = |id| {
        format!(
            "{}\n",
            json!({"id": id, "tokens": {"input": 9, "cached": 4, "total": 12}})
        )
    };
    append(
        &chats.join("session-2026-12-25T05-15-01234567.jsonl"),
        &line("main"),
    );
    append(&chats.join("01234567-89ab/helper.jsonl"), &line("subagent"));
    follower.follow(Session::Gemini("01234567-89ab".into()));
    let tokens: Vec<_> = follower
        .read()
        .await
        .iter()
        .map(|call| call.spend.tokens)
        .collect();
    assert_eq!(
        tokens,
        [Tokens {
            input: 5,
            cache_read: Some(4),
            cache_write: 0,
            output: 3
        }; 2]
    );
}
