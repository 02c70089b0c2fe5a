//! The adapters, against what the real agents printed.

mod background;
mod owners;
mod secrets;

use std::path::Path;

use proptest::prelude::*;
use ralph_model::settings::Protocol;
use ralph_model::settings::Protocol::{Acp, Amp, Claude, Codex, Gemini, Opencode, Text};
use ralph_model::turn::Usage;
use serde_json::json;

use super::*;

use crate::json_lines::Lines;
use crate::testing::{at, gist, now, seeded, turn};

struct Replay(Protocol, Transcript);

impl Replay {
    fn new(protocol: Protocol) -> Self {
        Self(protocol, Transcript::new(&turn(protocol)))
    }

    fn of(case: &str) -> Self {
        let protocol = match case.split_once('/').unwrap() {
            (_, name) if name.starts_with("acp-") => Acp,
            (folder, _) => serde_json::from_value(json!(folder)).unwrap(),
        };
        let mut replay = Self::new(protocol);
        replay.feed(&recorded(case), now());
        replay
    }

    fn feed(&mut self, stdout: &str, now: Timestamp) {
        let mut lines = Lines::default();
        lines.push(stdout.as_bytes(), |line| self.1.stdout(&line, now));
        lines.end_line(|line| self.1.stdout(&line, now));
    }

    fn json(mut self, lines: &[Value]) -> Self {
        lines
            .iter()
            .for_each(|line| self.feed(&line.to_string(), now()));
        self
    }

    fn exit(&mut self, code: i32) -> StepEnding {
        self.1.exited(Exit::Code(code), now());
        match self.1.outcome(&turn(self.0), Exit::Code(code)) {
            Ok(message) => StepEnding::Finished { message },
            Err(evidence) => evidence.ending(now(), &jiff::tz::TimeZone::UTC),
        }
    }
}

fn recorded(case: &str) -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/transcripts");
    std::fs::read_to_string(folder.join(format!("{case}.jsonl"))).unwrap()
}

#[test]
fn every_agent_gives_its_message_its_usage_and_a_readable_log() {
    for (case, tool, input_tokens, output_tokens, cost_usd) in [
        ("claude/success", "Bash ", 280, 40, 0.001616),
        ("codex/success", "Bash ", 280, 40, 0.0),
        ("gemini/success", "run_shell_command ", 280, 40, 0.0),
        ("opencode/success", "bash ", 280, 40, 0.001224),
        ("claude-acp/acp-session", "", 280, 40, 0.002424),
        ("codex-acp/acp-session", "", 280, 40, 0.0),
        ("codex-acp-zed/acp-session", "", 0, 0, 0.0),
        ("gemini/acp-session", "", 280, 40, 0.0),
        ("opencode/acp-session", "", 140, 20, 0.001224),
    ] {
        let mut replay = Replay::of(case);
        assert!(replay.1.reading().finished, "{case}");
        assert_eq!(
            replay.exit(1),
            StepEnding::Finished {
                message: "Done: wrote hello.txt.".to_owned()
            },
            "{case}"
        );
        let usage = replay.1.meter.usage();
        let estimated = cost_usd == 0.0 && input_tokens > 0;
        let cost_usd = if estimated { usage.cost_usd } else { cost_usd };
        assert_eq!(
            usage,
            Usage {
                input_tokens,
                // Each recorded call read 40 of its 140 tokens from the cache.
                cached_input_tokens: input_tokens / 140 * 40,
                cache_reported_input_tokens: input_tokens,
                output_tokens,
                cost_usd,
                estimated
            },
            "{case}"
        );
        let log = String::from_utf8(replay.1.take_log()).unwrap();
        let call = format!("→ {tool}echo hello > hello.txt && cat hello.txt");
        assert!(
            log.ends_with(&format!(
                "I will write the file.\n{call}\nDone: wrote hello.txt.\n"
            )),
            "{case}: {log}"
        );
        assert!(
            !log.contains('{') && !log.contains("PROMPT-MARK"),
            "{case}: {log}"
        );
    }
}

#[test]
fn every_recorded_failure_is_classified() {
    for (case, code, expected) in [
        ("claude/usage-limit", 1, "2026-12-25T06:16:59Z"),
        ("claude/rate-limit-1h", 1, "transient"),
        ("claude/overloaded", 1, "transient"),
        ("claude/server-error", 1, "transient"),
        ("claude/request-timeout", 1, "transient"),
        ("claude/auth-error", 1, "person"),
        ("claude/no-credit", 1, "person"),
        ("claude/no-key", 1, "person"),
        ("claude/max-turns", 1, "failed"),
        ("claude/plan", 1, "failed"),
        ("claude/sigterm", 143, "failed"),
        ("claude/denied", 0, "finished"),
        ("codex/usage-limit", 1, "2026-12-25T06:13:00Z"),
        ("codex/rate-limit", 1, "transient"),
        ("codex/overloaded", 1, "transient"),
        ("codex/server-error", 1, "transient"),
        ("codex/idle-timeout", 1, "transient"),
        ("codex/auth-error", 1, "person"),
        ("codex/no-credit", 1, "person"),
        ("codex/sigterm", 1, "failed"),
        ("gemini/usage-limit", 173, "limit"),
        ("gemini/rate-limit-1h", 173, "2026-12-25T06:15:00Z"),
        ("gemini/rate-limit", 173, "transient"),
        ("gemini/overloaded", 247, "transient"),
        ("gemini/server-error", 244, "transient"),
        ("gemini/auth-error", 145, "person"),
        ("gemini/hang", 143, "failed"),
        ("opencode/rate-limit", 1, "transient"),
        ("opencode/overloaded", 1, "transient"),
        ("opencode/server-error", 1, "transient"),
        ("opencode/idle-timeout", 1, "transient"),
        ("opencode/auth-error", 1, "person"),
        ("opencode/denied", 0, "finished"),
        ("claude-acp/acp-usage-limit", 0, "2026-12-25T06:27:00Z"),
        ("claude-acp/acp-rate-limit", 0, "transient"),
        ("claude-acp/acp-auth-error", 0, "person"),
        ("codex-acp/acp-usage-limit", 0, "2026-12-25T06:19:00Z"),
        ("codex-acp/acp-rate-limit", 0, "transient"),
        ("codex-acp/acp-server-error", 0, "transient"),
        ("codex-acp/acp-auth-error", 0, "person"),
        ("codex-acp-zed/acp-usage-limit", 0, "2026-12-25T06:20:00Z"),
        ("codex-acp-zed/acp-auth-error", 0, "person"),
        ("gemini/acp-usage-limit", 0, "limit"),
        ("gemini/acp-auth-error", 0, "person"),
        ("opencode/acp-rate-limit", 0, "transient"),
        ("opencode/acp-auth-error", 0, "person"),
    ] {
        let ending = Replay::of(case).exit(code);
        assert_eq!(gist(&ending), expected, "{case}: {ending:?}");
    }
}

#[test]
fn failed_and_killed_turns_report_what_they_used() {
    assert_eq!(
        Replay::of("claude/max-turns").1.meter.usage(),
        Usage {
            input_tokens: 140,
            cached_input_tokens: 40,
            cache_reported_input_tokens: 140,
            output_tokens: 20,
            cost_usd: 0.000808,
            estimated: false
        }
    );
    // One message in two blocks, and no result.
    assert_eq!(
        Replay::of("claude/sigterm").1.meter.usage().input_tokens,
        140
    );
}

#[test]
fn retries_are_no_sign_of_life() {
    for (case, protocol, lines_of_work) in [
        ("claude/server-error", Claude, 1),
        ("claude/hang", Claude, 1),
        ("codex/hang", Codex, 3),
        ("gemini/hang", Gemini, 3),
        ("opencode/hang", Opencode, 0),
    ] {
        let mut replay = Replay::new(protocol);
        let mut last = None;
        for (line, second) in recorded(case).lines().zip(1..) {
            replay.feed(line, Timestamp::from_second(second).unwrap());
            last = replay.1.reading().last_output;
        }
        assert_eq!(
            last.map_or(0, Timestamp::as_second),
            lines_of_work,
            "{case}"
        );
    }

    let mut text = Replay::new(Text).1;
    text.stderr(
        b"Attempt 1 failed with status 429. Retrying with backoff... Error: {\n",
        now(),
    );
    text.stderr(b"    at fetch (cli.js:1)\n  status: 429\n}\n", now());
    text.stdout(&Line::Plain(b"Reconnecting... 2/5\n"), now());
    assert_eq!(text.reading().last_output, None);
    text.stderr(b".", now());
    assert_eq!(text.reading().last_output, Some(now()));
}

fn claude_tool(id: u32, command: &str, output: &str) -> [Value; 2] {
    let input = json!({"command": command, "description": format!("Try {id}")});
    let id = id.to_string();
    [
        json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "id": id, "name": "Bash", "input": input}]}}),
        json!({"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": id, "content": output}]}}),
    ]
}

#[test]
fn only_the_same_call_with_the_same_result_is_a_repeat() {
    let times = |pairs: &[(&str, &str)]| {
        let lines: Vec<_> = pairs
            .iter()
            .zip(0..)
            .flat_map(|((call, out), id)| claude_tool(id, call, out))
            .collect();
        Replay::new(Claude)
            .json(&lines)
            .1
            .reading()
            .repeat
            .map(|repeat| (repeat.call, repeat.times))
    };
    assert_eq!(
        times(&[("ls", "a"), ("make", "x"), ("make", "x"), ("make", "x")]),
        Some(("Bash make".into(), 3))
    );
    assert_eq!(times(&[("make", "x"), ("make", "x"), ("make", "y")]), None);
    assert_eq!(times(&[("make", "x"), ("make", "x"), ("ls", "x")]), None);
}

#[test]
fn every_agents_repeats_are_seen_whatever_the_ids() {
    for case in [
        "codex/success",
        "gemini/success",
        "opencode/success",
        "claude-acp/acp-session",
    ]
    .into_iter()
    .chain([
        "codex-acp/acp-session",
        "codex-acp-zed/acp-session",
        "gemini/acp-session",
        "opencode/acp-session",
    ]) {
        let mut replay = Replay::of(case);
        let again = recorded(case)
            .replace("call_1", "call_9")
            .replace("toolu_2", "toolu_9")
            .replace("17981", "17982");
        replay.feed(&again, now());
        assert_eq!(
            replay.1.reading().repeat.map(|repeat| repeat.times),
            Some(2),
            "{case}"
        );
    }
}

#[test]
fn a_limit_that_did_not_stop_the_turn_is_no_outage() {
    let refused = json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 1798179419}});
    let [call, output] = claude_tool(1, "cat notes", "Claude AI usage limit reached|4102444800");
    let end = |last: Value| gist(&Replay::new(Claude).json(&[refused.clone(), last]).exit(1));
    assert_eq!(
        end(json!({"type": "result", "result": "429 quota exceeded"})),
        "finished"
    );
    assert_eq!(
        end(json!({"type": "result", "is_error": true, "subtype": "error_max_turns"})),
        "failed"
    );
    assert_eq!(
        end(json!({"type": "result", "is_error": true, "api_error_status": 500})),
        "transient"
    );
    assert_eq!(end(json!({"type": "system"})), "2026-12-25T06:16:59Z");
    assert_eq!(
        gist(&Replay::new(Claude).json(&[call, output]).exit(1)),
        "failed"
    );
}

#[test]
fn the_allowance_is_the_fullest_window() {
    let windows = json!({
        "five_hour": {"utilization": 0.24, "resetsAt": 1798179419},
        "seven_day": {"utilization": 0.81, "resetsAt": 1798200000},
    });
    let event = json!({"type": "rate_limit_event", "rate_limit_info": {"status": "allowed", "unifiedWindows": windows}});
    let expected = QuotaUsage {
        used: 0.81,
        resets_at: Some(at("2026-12-25T12:00:00Z")),
    };
    assert_eq!(
        Replay::new(Claude).json(&[event]).1.quota_usage,
        Some(expected)
    );
    assert_eq!(
        Replay::of("claude/usage-limit")
            .1
            .quota_usage
            .map(|quota_usage| quota_usage.used),
        Some(1.0)
    );
    assert_eq!(Replay::of("claude/success").1.quota_usage, None);
}

#[test]
fn a_stop_that_is_followed_by_another_step_was_not_final() {
    let replay = Replay::of("opencode/success").json(&[json!({"type": "step_start"})]);
    assert!(!replay.1.reading().finished);
}

#[test]
fn a_cli_that_cannot_start_needs_a_person() {
    for (protocol, code, stderr, expected) in [
        (
            Claude,
            1,
            "--dangerously-skip-permissions cannot be used with root/sudo privileges for security reasons",
            "person",
        ),
        (
            Claude,
            1,
            "Error: Claude Code cannot be launched inside another Claude Code session.",
            "person",
        ),
        (
            Codex,
            2,
            "error: unexpected argument '--full-auto' found\n\n  tip: to pass it, use '--'\n\nUsage: codex exec\n\nFor more information, try '--help'.",
            "person",
        ),
        (Gemini, 55, "This folder is not trusted.", "person"),
        (
            Text,
            127,
            "/usr/bin/env: 'node': No such file or directory",
            "person",
        ),
        (Text, 1, "error: unknown option `x'", "person"),
        (Claude, 0, "", "person"),
    ] {
        let mut replay = Replay::new(protocol);
        replay.1.stderr(stderr.as_bytes(), now());
        assert_eq!(gist(&replay.exit(code)), expected, "{stderr}");
    }
}

fn loose_json() -> impl Strategy<Value = Value> {
    let word = |words: &'static str| prop::sample::select(words.split(' ').collect::<Vec<_>>());
    let keys = "type subtype message content item part usage stats error result method params update text role";
    let kinds =
        "assistant user result message tool_use step_finish error item.completed session/update é";
    let leaf = prop_oneof![
        word(kinds).prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        Just(json!(u64::MAX))
    ];
    leaf.prop_recursive(4, 40, 6, move |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            4 => prop::collection::vec((word(keys), inner), 0..8).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_json_leaves_a_sane_cost_and_a_log_of_text(lines in prop::collection::vec(loose_json(), 1..8)) {
        for protocol in [Claude, Codex, Gemini, Opencode, Acp] {
            let mut transcript = Replay::new(protocol).1;
            lines.iter().for_each(|line| transcript.decode(line, now()));
            prop_assert!(transcript.meter.usage().cost_usd >= 0.0);
            prop_assert!(!String::from_utf8(transcript.take_log()).unwrap().contains('{'), "JSON in the log");
        }
    }
}
