//! Gates and hooks.

use std::time::Duration;

use ralph_model::settings::Gate;
use ralph_model::settings::Protocol::Text;
use ralph_model::step::{CommandSpec, Invocation, StepAction, StepEnding};

use crate::scene::{SECRET, Scene, finished};

trials![
    a_gate_is_retried_until_it_passes_or_has_no_retries_left,
    a_time_out_is_retried_only_if_the_spec_says_so,
    a_command_gets_its_secrets_and_its_log_does_not,
];

fn gate(script: &str, retries: u32) -> CommandSpec {
    CommandSpec::gate(&Gate {
        retries,
        ..Gate::new("test", script)
    })
}

async fn a_gate_is_retried_until_it_passes_or_has_no_retries_left() {
    let script = "echo >> tries; n=$(wc -l < tries); echo try $n; [ $n = 3 ] || exit 7";
    let scene = Scene::new(Text, "");
    let red = scene.run_action(StepAction::Command(gate(script, 1))).await;
    let failed = StepEnding::Failed {
        reason: "exited with 7".to_owned(),
        exit_code: Some(7),
    };
    assert_eq!(red.ending, failed);
    assert_eq!(red.last_output, "try 2\n");

    let green = scene.run_action(StepAction::Command(gate(script, 5))).await;
    assert_eq!(green.ending, finished(""));
    assert_eq!(scene.read("tries").len(), 3);
}

async fn a_time_out_is_retried_only_if_the_spec_says_so() {
    for (retries_timeouts, tries) in [(true, 2), (false, 1)] {
        let mut scene = Scene::new(Text, "");
        scene.limit = Duration::from_millis(20);
        let command = CommandSpec {
            retries_timeouts,
            ..gate("exec sleep 999", 1)
        };
        let result = scene.run_action(StepAction::Command(command)).await;
        assert_eq!(result.ending, StepEnding::TimedOut);
        assert_eq!(scene.read("log").matches("── test: ").count(), tries);
    }
}

async fn a_command_gets_its_secrets_and_its_log_does_not() {
    let mut scene = Scene::new(Text, "");
    scene.env.set("SHOP_KEY", SECRET);
    let script = r#"echo "$0 $TOKEN" | tee seen; exit 1"#;
    let argv = ["/bin/sh", "-c", script, SECRET].map(str::to_owned).into();
    let command = CommandSpec {
        variables: [("TOKEN".to_owned(), SECRET.to_owned())].into(),
        ..CommandSpec::new(format!("deploy {SECRET}"), Invocation::Exec(argv))
    };
    let result = scene.run_action(StepAction::Command(command)).await;
    assert!(result.last_output.starts_with("REDACTED_SHOP_KEY "));
    assert!(
        scene
            .read("seen")
            .starts_with(&format!("{SECRET} {SECRET}\n"))
    );
    assert!(!scene.read("log").contains(SECRET));
}
