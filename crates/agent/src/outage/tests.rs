use proptest::prelude::*;
use ralph_process::Exit;

use super::*;
use crate::testing::{at, gist, now, seeded, turn};
use ralph_model::settings::Protocol;

/// As a text agent's last words.
fn printed(stdout: &str) -> String {
    let evidence = Evidence {
        name: "agent".to_owned(),
        protocol: Protocol::Text,
        apparent: ApparentEnding::Error(AgentError::default()),
        exit: Exit::Code(1),
        stdout: stdout.to_owned(),
        stderr: String::new(),
        prompt: turn(Default::default()).prompt,
        worked: false,
        message: stdout.to_owned(),
    };
    gist(&evidence.ending(now(), &TimeZone::UTC))
}

/// One case a line: what it means, then the wording.
const WORDINGS: &str = r#"
2026-12-25T06:16:59Z Claude AI usage limit reached|1798179419
2026-12-25T20:00:00Z Claude usage limit reached. Your limit will reset at 3pm (America/Bogota).
2026-12-26T01:00:00Z 5-hour limit reached ∙ resets 1am
2026-12-25T06:00:00Z Limit reached · resets 11:30am (Asia/Calcutta) · /upgrade to Max or turn on /extra-usage
2026-12-25T08:00:00Z You've hit your limit · resets 4pm (Asia/Kuala_Lumpur)
2027-05-06T01:00:00Z You've hit your limit · resets May 5 at 9pm (America/New_York)
2026-12-25T21:30:00Z You've hit your session limit · resets 10:30pm (Europe/Berlin)
2026-12-25T06:16:00Z You've hit your 5-hour limit · resets 6:16am (UTC)
2027-01-01T00:00:00Z Weekly limit reached · resets Jan 1, 12am
2026-12-28T09:00:00Z Weekly limit reached · resets Mon 9am
2026-12-26T12:00:00Z Weekly limit reached · resets tomorrow at 12pm
2026-12-30T00:00:00Z Weekly limit reached · resets Dec 30
2026-12-25T21:00:00Z You're out of extra usage · resets 1pm (America/Los_Angeles)
2026-12-25T09:00:00Z You've hit your limit · resets 14:30 (GMT+5:30)
2026-12-25T23:00:00Z You've hit your limit · resets at 3 p.m. PST
2026-12-25T05:00:00Z You've hit your limit · resets 5am
2026-12-25T04:30:00Z You've hit your limit · resets 11:30pm (America/New_York)
2026-12-31T03:26:00Z You've hit your usage limit. Upgrade to Pro (https://openai.com/chatgpt/pricing) or try again in 5 days 22 hours 11 minutes.
2026-07-23T04:15:00Z You have hit your usage limit. Visit https://chatgpt.com/codex/settings/usage to purchase more credits or try again at Jul 23rd, 2026 4:15 AM.
2026-12-25T06:13:00Z ERROR: You’ve hit your usage limit. Try again at 6:13 AM.
2026-12-25T06:16:59Z {"error":{"type":"usage_limit_reached","resets_at":1798179419,"resets_in_seconds":5}}
2026-12-25T05:25:00Z {"type":"usage_limit_reached","resets_in_seconds":600}
2026-12-25T09:43:20Z You have exhausted your capacity on this model. Your quota will reset after 4h28m20s.
2026-12-25T05:15:05Z ✕ [API Error: You have exhausted your capacity on this model. Your quota will reset after 5s.]
2027-01-01T00:00:00Z API Error: 400 You have reached your specified API usage limits. You will regain access on 2027-01-01 at 00:00 UTC.
2026-12-25T08:00:00Z Usage limit reached until 2026-12-25T10:00:00+02:00
2026-12-25T05:15:30Z Rate limit reached for gpt-5. Please try again in 30s.
limit You've hit your limit · resets 4pm (Mars/Olympus)
limit You've hit your individual spend limit · run /usage-credits to raise it, or visit claude.ai/admin-settings/usage
limit You've hit your org's monthly usage limit
limit TerminalQuotaError: You have exhausted your daily quota on this model.
limit RESOURCE_EXHAUSTED
person Your usage allocation has been disabled by your admin
person Credit balance is too low
person Failed to authenticate: OAuth session expired and could not be refreshed
person Not logged in
person Invalid API key · Please run /login
person Quota exceeded. Check your plan and billing details.
transient API Error: Server is temporarily limiting requests (not your usage limit) · Rate limited
transient API Error: 529
transient API Error: 503 {"type":"error"}
transient No capacity available for model gemini-3-flash-preview on the server
transient Error: 429 Too Many Requests
transient openai.RateLimitError: slow down
transient Rate limit exceeded. Try again in 800ms.
transient Error: getaddrinfo EAI_AGAIN api.example.com
failed Prompt is too long
failed API Error: 400 prompt is too long: 429000 tokens
failed Segmentation fault
"#;

#[test]
fn known_wordings_mean_the_same_as_an_error_field_and_as_last_words() {
    let mut wrong = Vec::new();
    for (expected, wording) in WORDINGS.lines().filter_map(|case| case.split_once(' ')) {
        let got = [
            gist(&AgentError::new(wording).classify(true, now(), &TimeZone::UTC)),
            printed(&format!("Hi\n{wording}\n")),
        ];
        if got != [expected; 2] {
            wrong.push((wording, got));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn talk_of_outages_is_none() {
    for output in [
        "I could not make the client retry on 429 Too Many Requests.",
        "FAILED tests/test_api.py::test_rate_limit - AssertionError: rate limit exceeded",
        "AssertionError: 429 Too Many Requests",
        "429 tests failed",
        "Rate limit exceeded errors are still not handled",
        "- Unauthorized users can still see the page",
        "src/api.rs:12: \"Claude AI usage limit reached|4102444800\"",
        "+    usage limit reached",
        "Error: expected status 401, got 200",
        "Claude AI usage limit reached|4102444800\nthat was notes.txt\nbuilding\npanic: out of range",
        "Show this to the user:\nYou've hit your weekly limit\n",
    ] {
        assert_eq!(printed(output), "failed", "{output}");
    }
}

#[test]
fn a_stack_trace_or_a_line_of_advice_does_not_hide_the_error() {
    assert_eq!(
        printed(&format!(
            "TerminalQuotaError: spent\n{}}}\n",
            "    at f (cli.js:1)\n".repeat(9)
        )),
        "limit"
    );
    assert_eq!(
        printed("\x1b[31mUsage limit reached.\x1b[0m\r\nTry again in 2 hours.\r\n"),
        "2026-12-25T07:15:00Z"
    );
}

#[test]
fn a_status_outranks_wording() {
    let with = |status, words| {
        gist(
            &AgentError {
                status: Some(status),
                ..AgentError::new(words)
            }
            .classify(true, now(), &TimeZone::UTC),
        )
    };
    assert_eq!(with(401, "Overloaded"), "person");
    assert_eq!(with(503, "Not logged in"), "transient");
    assert_eq!(
        with(400, "Rate limit exceeded is no valid tool name"),
        "failed"
    );
    assert_eq!(with(429, "Hm"), "transient");
    assert_eq!(with(429, "insufficient_quota"), "person");
}

#[test]
fn a_time_without_a_zone_is_local() {
    let tokyo = TimeZone::posix("JST-9").unwrap();
    assert_eq!(
        reset_time::stated_in("try again at 6:13 PM.", now(), &tokyo),
        Some(at("2026-12-25T09:13:00Z"))
    );
}

fn wait(kind: OutageKind, failures: u32, seed: u64) -> f64 {
    now()
        .duration_until(retry_at(kind, failures, now(), seed))
        .as_secs_f64()
}

fn limit(seconds: i64) -> OutageKind {
    OutageKind::UsageLimit {
        resets_at: Some(now() + SignedDuration::from_secs(seconds)),
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn a_near_reset_is_met_and_any_other_is_probed(seed: u64, failures: u32, left in 0i64..10_000) {
        prop_assert!((1.0..=10.0).contains(&(wait(limit(left), failures, seed) - left as f64)));
        prop_assert_eq!(wait(limit(6 * 86_400), failures, seed), 3.0 * 3600.0);
        prop_assert!((1.0..400.0).contains(&wait(limit(-1 - left), failures, seed)));
        for kind in [limit(400 * 86_400), OutageKind::NeedsPerson, OutageKind::UsageLimit { resets_at: None }] {
            prop_assert!((45.0..1500.0).contains(&wait(kind, failures, seed)));
        }
    }

    #[test]
    fn transient_errors_back_off_from_two_seconds_to_minutes(seed: u64) {
        let waits = [1, 2, 3, 4, u32::MAX].map(|failures| wait(OutageKind::Transient, failures, seed));
        prop_assert!(waits.is_sorted() && (1.5..2.5).contains(&waits[0]) && (200.0..400.0).contains(&waits[4]));
        prop_assert_ne!(waits[0], wait(OutageKind::Transient, 1, !seed));
    }

    #[test]
    fn a_reset_within_the_day_is_read_back(
        minutes in -50i64..22 * 60,
        day in 0i64..365,
        zone in prop::sample::select(vec!["UTC", "Asia/Kolkata", "America/Bogota", "Pacific/Kiritimati"]),
        format in prop::sample::select(vec!["%-I:%M%P", "at %-I:%M %p", "%H:%M", "%b %-d at %-I:%M%P", "%F %R"]),
    ) {
        let now = now() + SignedDuration::from_hours(24 * day);
        let reset = now + SignedDuration::from_mins(minutes);
        let words = format!("resets {} ({zone})", reset.in_tz(zone).unwrap().strftime(format));
        prop_assert_eq!(reset_time::stated_in(&words, now, &TimeZone::UTC), Some(reset), "{}", words);
    }

    #[test]
    fn nonsense_times_leave_a_limit_a_limit(
        when in r"(in |at |\|)?([0-9٣]{1,22}[:-]?|pm| ?days| Feb |9999-12-31|\(UTC\+99\)|[é ,]){1,6}",
    ) {
        let ending = AgentError::new(&format!("Usage limit reached, resets {when}")).classify(true, now(), &TimeZone::UTC);
        let StepEnding::Out(Outage { kind: kind @ OutageKind::UsageLimit { .. }, .. }) = ending else {
            panic!("{ending:?}")
        };
        prop_assert!((1.0..=3.0 * 3600.0 + 10.0).contains(&wait(kind, 1, 0)));
    }
}
