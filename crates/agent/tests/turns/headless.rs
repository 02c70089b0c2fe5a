//! Text agents, and those that stream events.

use std::time::Duration;

use ralph_agent::probe;
use ralph_model::reply::ReplyForm;
use ralph_model::settings::PromptVia;
use ralph_model::settings::Protocol::{Claude, Text};
use ralph_model::step::StepEnding;
use ralph_model::turn::{Outage, OutageKind};

use crate::scene::{SECRET, Scene, finished};

trials![
    a_text_agent_reads_its_prompt_and_its_stdout_is_its_message,
    a_prompt_can_be_an_argument,
    an_agent_gets_the_secret_in_its_command_and_not_the_one_in_its_prompt,
    an_unread_prompt_and_a_child_that_holds_the_pipes_hold_nothing_up,
    a_crash_says_how_and_why,
    a_reset_is_read_in_the_zone_of_the_turn,
    a_missing_program_needs_a_person,
    nothing_after_the_result_undoes_it,
    a_huge_tool_result_and_a_huge_message_lose_nothing_that_matters,
    endless_output_meets_the_limit,
    a_cancelled_turn_is_gone_and_says_what_it_used,
    frozen_time_does_not_count,
    a_reply_without_an_answer_is_asked_for_once_more,
    a_probe_asks_only_known_programs_for_their_version,
];

const RESULT: &str = r#"echo '{"type":"result","result":"Done","total_cost_usd":0.5}'"#;

async fn a_text_agent_reads_its_prompt_and_its_stdout_is_its_message() {
    let scene = Scene::new(Text, r"cat; printf '\377\0'; echo aside >&2; printf end");
    assert_eq!(scene.run().await.ending, finished("Work.\u{fffd}\0end"));
    assert!(scene.read("log").contains("aside\n"));
}

async fn a_prompt_can_be_an_argument() {
    let mut scene = Scene::new(Text, r#"cat; printf '%s|' "$@""#);
    scene.turn.agent.prompt = PromptVia::Argument {
        flag: Some("-x".to_owned()),
    };
    scene.turn.prompt = "a $(b) 'c'".to_owned();
    assert_eq!(scene.run().await.ending, finished("-x|a $(b) 'c'|"));
    scene.turn.prompt = "x".repeat(3 << 20);
    assert!(
        matches!(scene.run().await.ending, StepEnding::Failed { reason, .. } if reason.contains("stdin"))
    );
}

async fn an_agent_gets_the_secret_in_its_command_and_not_the_one_in_its_prompt() {
    let mut scene = Scene::new(Text, r#"cat > prompt; printf %s "$2" | tee key"#);
    scene.turn.agent.args = vec!["--api-key".to_owned(), SECRET.to_owned()];
    scene.turn.prompt = format!("Do not use {SECRET}.");
    let ending = scene.run().await.ending;
    assert_eq!(ending, finished("REDACTED_RALPH_SECRET_API_KEY"));
    assert_eq!(scene.read("key"), SECRET);
    assert!(scene.read("prompt").starts_with("Do not use REDACTED_"));
}

async fn an_unread_prompt_and_a_child_that_holds_the_pipes_hold_nothing_up() {
    let mut scene = Scene::new(Text, "setsid sleep 999 <&0 & echo $! > pid; echo bye");
    scene.turn.prompt = "x".repeat(1 << 20);
    assert_eq!(scene.run().await.ending, finished("bye\n"));
    scene.assert_gone();
}

async fn a_crash_says_how_and_why() {
    let ending = Scene::new(Text, "echo 'Working on 429s'; echo 'no memory' >&2; exit 3")
        .run()
        .await
        .ending;
    assert_eq!(
        ending,
        StepEnding::failed("scripted exited with 3: no memory")
    );
}

async fn a_reset_is_read_in_the_zone_of_the_turn() {
    let mut scene = Scene::new(
        Text,
        "echo 'Usage limit reached. Try again at Jul 23rd, 2026 9:15 AM.'; exit 1",
    );
    scene.env.set("TZ", "JST-9");
    let kind = OutageKind::UsageLimit {
        resets_at: "2026-07-23T00:15:00Z".parse().ok(),
    };
    assert!(matches!(scene.run().await.ending, StepEnding::Out(outage) if outage.kind == kind));
}

async fn a_missing_program_needs_a_person() {
    let mut scene = Scene::new(Claude, "");
    scene.turn.agent.command = vec!["./gone".to_owned()];
    let StepEnding::Out(Outage {
        kind: OutageKind::NeedsPerson,
        message,
    }) = scene.run().await.ending
    else {
        panic!("no outage")
    };
    assert!(message.contains("./gone") && scene.read("log").contains(&message));
}

async fn nothing_after_the_result_undoes_it() {
    for after in ["exit 1", "trap '' TERM; exec sleep 999", "exec yes"] {
        let scene = Scene::new(Claude, &format!("echo $$ > pid; {RESULT}; {after}"));
        let result = scene.run().await;
        assert_eq!(
            (result.ending, result.usage.cost_usd),
            (finished("Done"), 0.5),
            "{after}"
        );
        scene.assert_gone();
    }
}

async fn a_huge_tool_result_and_a_huge_message_lose_nothing_that_matters() {
    let script = r#"huge() { head -c 20M /dev/zero | tr '\0' x; }
        printf '{"type":"user","message":{"content":[{"type":"tool_result","content":"'; huge; echo '"}]}}'
        printf '{"result":"'; huge; printf ' END","type":"result"}'"#;
    let StepEnding::Finished { message } = Scene::new(Claude, script).run().await.ending else {
        panic!("lost")
    };
    assert!(message.ends_with("xx END") && message.len() <= 256 << 10);
}

async fn endless_output_meets_the_limit() {
    let mut scene = Scene::new(Text, "exec yes");
    scene.limit = Duration::from_millis(300);
    assert_eq!(scene.run().await.ending, StepEnding::TimedOut);
}

async fn a_cancelled_turn_is_gone_and_says_what_it_used() {
    let line = r#"{"type":"assistant","message":{"content":[{"type":"text","text":"Hm"}],"usage":{"input_tokens":7}}}"#;
    let scene = Scene::new(
        Claude,
        &format!("echo $$ > pid; echo '{line}'; exec sleep 999"),
    );
    let (result, ()) = tokio::join!(scene.run(), async {
        scene.output().await;
        scene.job_control.cancel();
    });
    assert_eq!(result.ending, StepEnding::Cancelled);
    assert_eq!(result.usage.input_tokens, 7);
    scene.assert_gone();
}

async fn frozen_time_does_not_count() {
    let scene = Scene::new(Text, "printf .; until [ -e go ]; do sleep 0.01; done");
    let (result, ()) = tokio::join!(scene.run(), async {
        scene.output().await;
        scene.job_control.freeze().await;
        tokio::time::pause();
        tokio::time::advance(scene.limit * 2).await;
        tokio::time::resume();
        std::fs::write(scene.dir().join("go"), "").unwrap();
        scene.job_control.thaw().await;
    });
    assert_eq!(result.ending, finished("."));
}

/// Returns how a ballot ended, and how many times the agent was started.
async fn vote(script: &str) -> (StepEnding, usize) {
    let mut scene = Scene::new(Text, &format!("echo asked >> count; {script}"));
    scene.turn.prompt = r#"Say {"vote": "approve"}"#.to_owned();
    scene.turn.reply = Some(ReplyForm::Ballot);
    let ending = scene.run().await.ending;
    (ending, scene.read("count").lines().count())
}

async fn a_reply_without_an_answer_is_asked_for_once_more() {
    let second_time = r#"grep -q 'second time' && echo 'No: {"vote": "reject"}'; true"#;
    // Spawned, because the daemons need these futures to be `Send`.
    let asking = tokio::spawn(vote(second_time));
    assert_eq!(
        asking.await.unwrap(),
        (finished(r#"{"vote": "reject"}"#), 2)
    );
    assert!(matches!(vote("cat").await, (StepEnding::Failed { .. }, 2)));
    assert!(matches!(
        vote("exit 1").await,
        (StepEnding::Failed { .. }, 1)
    ));
}

async fn a_probe_asks_only_known_programs_for_their_version() {
    let check = async |scene: &Scene| {
        probe(
            &scene.turn.agent,
            &scene.env,
            scene.dir(),
            None,
            &scene.owner,
        )
        .await
    };
    assert_eq!(
        check(&Scene::new(Claude, r#"[ "$1" = --version ] && echo 2.1"#))
            .await
            .as_deref(),
        Ok("2.1")
    );
    assert!(
        check(&Scene::new(Claude, "echo broken >&2; exit 1"))
            .await
            .unwrap_err()
            .contains("broken")
    );
    let unknown = Scene::new(Text, "touch ran");
    assert_eq!(check(&unknown).await.as_deref(), Ok("/bin/sh"));
    assert!(!unknown.dir().join("ran").exists());
}
