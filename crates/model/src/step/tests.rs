use serde::de::DeserializeOwned;

use super::*;
use crate::Env;
use crate::settings::Protocol;
use crate::turn::OutageKind;

/// The operator's environment has this secret.
const KNOWN: &str = "made-up-0123";
/// This one is only written out in commands.
const WRITTEN: &str = "made-up-4567";

fn spec(action: StepAction) -> StepSpec {
    StepSpec {
        action,
        workspace: "/shop".into(),
        policy: Policy::agent("/shop".as_ref(), Duration::MAX),
        log: "/logs/7.log".into(),
    }
}

fn turn() -> TurnSpec {
    TurnSpec {
        agent: AgentSpec {
            args: ["--api-key", WRITTEN, KNOWN].map(str::to_owned).into(),
            ..AgentSpec::named("claude", Protocol::Claude)
        },
        prompt: format!("The gate printed {KNOWN} and {WRITTEN}."),
        reply: Some(ReplyForm::Review),
        stall: Duration::from_mins(5),
    }
}

fn gate() -> CommandSpec {
    CommandSpec::gate(&Gate::new("e2e", format!("e2e {KNOWN} --token={WRITTEN}")))
}

fn hook() -> CommandSpec {
    let argv = ["deploy", KNOWN].map(str::to_owned).into();
    CommandSpec {
        variables: [("SHOP_TOKEN".to_owned(), WRITTEN.to_owned())].into(),
        ..CommandSpec::new("deploy".to_owned(), Invocation::Exec(argv))
    }
}

fn actions() -> [StepAction; 3] {
    [
        StepAction::Turn(turn()),
        StepAction::Command(gate()),
        StepAction::Command(hook()),
    ]
}

#[track_caller]
fn assert_round_trip<T: Serialize + DeserializeOwned + PartialEq + std::fmt::Debug>(value: &T) {
    let json = serde_json::to_string(value).unwrap();
    assert_eq!(&serde_json::from_str::<T>(&json).unwrap(), value);
}

#[test]
fn specs_readings_and_results_survive_json() {
    for action in actions() {
        assert_round_trip(&spec(action));
    }
    let time = Timestamp::UNIX_EPOCH;
    let usage = Usage {
        input_tokens: 280,
        cached_input_tokens: 80,
        cache_reported_input_tokens: 280,
        output_tokens: 40,
        cost_usd: 0.25,
        estimated: true,
    };
    assert_round_trip(&StepReading {
        last_output: Some(time),
        repeat: Some(RepeatedCall {
            call: "Bash make".to_owned(),
            times: 3,
            since: time,
        }),
        waits_until: Some(time),
        finished: true,
        usage,
    });
    let resets_at = Some(time);
    for ending in [
        StepEnding::Finished {
            message: "Done\0".to_owned(),
        },
        StepEnding::Failed {
            reason: "exited with 3".to_owned(),
            exit_code: Some(3),
        },
        StepEnding::Out(Outage {
            kind: OutageKind::UsageLimit { resets_at },
            message: "limit".to_owned(),
        }),
        StepEnding::TimedOut,
        StepEnding::Cancelled,
    ] {
        assert_round_trip(&StepResult {
            refusals: vec![SandboxRefusal::Variable("PGPASSWORD".into())],
            was_denied_write: true,
            notices: vec!["A file has appeared.".into()],
            ending,
            usage,
            quota_usage: Some(QuotaUsage {
                used: 0.5,
                resets_at,
            }),
            elapsed: Duration::from_millis(1500),
            last_output: "red\n".to_owned(),
            was_unclear: true,
            tests: Default::default(),
        });
    }
}

#[test]
fn a_spec_names_its_secrets_and_the_environment_has_their_values() {
    for action in actions() {
        let mut env = Env::from_iter([("SHOP_KEY", KNOWN)]);
        let sent = spec(action.clone()).without_secrets(&mut env);
        let json = serde_json::to_string(&sent).unwrap();
        assert!(!json.contains("made-up"), "{json}");
        assert!(json.contains("REDACTED_RALPH_SECRET_SHOP_KEY"), "{json}");

        match (env.restore_secrets(sent.action), action) {
            (StepAction::Turn(restored), StepAction::Turn(original)) => {
                assert_eq!(restored.agent, original.agent);
            }
            (StepAction::Command(restored), StepAction::Command(original)) => {
                assert_eq!(restored.invocation, original.invocation);
                assert_eq!(restored.variables, original.variables);
            }
            _ => panic!("the action has changed its kind"),
        }
    }
}
