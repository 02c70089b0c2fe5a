//! Conversations with a scripted ACP agent.

use ralph_model::settings::Protocol::Acp;
use ralph_model::step::StepEnding;
use ralph_model::turn::{Outage, OutageKind};
use serde_json::{Value, json};

use crate::scene::{Scene, finished};

trials![
    a_turn_permits_by_kind_and_ends_at_the_response,
    a_dead_or_mute_child_fails_its_pending_request,
    a_session_stays_open_for_background_work,
    a_cancelled_session_is_told,
    the_model_is_set_before_the_prompt,
    a_wrong_version_model_or_login_needs_a_person,
];

/// `receive` reads a message and keeps it; `reply` answers the last request; `open` goes as far as the session.
const VERBS: &str = r#"
echo $$ > pid
receive() {
  read -r line || exit 9
  printf '%s\n' "$line" >> received
  case $line in *'"method"'*'"id"'*|*'"id"'*'"method"'*) id=$(printf %s "$line" | grep -o '"id":[^,}]*' | head -n 1);; esac
}
send() { printf '{"jsonrpc":"2.0",%s}\n' "$1"; }
reply() { send "$id,\"result\":$1"; }
say() { send '"method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"'"$1"'"}}}'; }
open() { receive; reply '{"protocolVersion":1}'; receive; reply '{"sessionId":"s"'"$1"'}'; }
"#;

fn scene(script: &str) -> Scene {
    Scene::new(Acp, &format!("{VERBS}{script}"))
}

fn received(scene: &Scene) -> Vec<Value> {
    scene
        .read("received")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

async fn a_turn_permits_by_kind_and_ends_at_the_response() {
    let scene = scene(
        r#"echo 'Loaded settings'; open; receive
        send '"method":"_auth/status_update","params":{}'
        send '"id":0,"method":"session/request_permission","params":{"sessionId":"s","toolCall":{"toolCallId":"t","title":"make"},"options":[{"optionId":"a","name":"","kind":"reject_once"},{"optionId":"b","name":"","kind":"allow_always"},{"optionId":"c","name":"","kind":"allow_once"}]}'
        receive
        send '"id":"x","method":"fs/read_text_file","params":{"sessionId":"s","path":"/a"}'
        receive; say Do; say ne; reply '{"stopReason":"end_turn"}'; say late; exec sleep 999"#,
    );
    assert_eq!(scene.run().await.ending, finished("Done"));
    scene.assert_gone();
    let received = received(&scene);
    assert_eq!(received[0]["params"]["protocolVersion"], 1);
    assert_eq!(received[1]["params"]["cwd"], json!(scene.dir()));
    assert_eq!(
        received[2]["params"]["prompt"],
        json!([{"type": "text", "text": "Work."}])
    );
    assert_eq!(
        received[3]["result"]["outcome"],
        json!({"outcome": "selected", "optionId": "c"})
    );
    assert_eq!(received[4]["error"]["code"], -32601);
    assert!(
        scene
            .read("log")
            .starts_with("Loaded settings\n→ make\nDone\n")
    );
}

async fn a_dead_or_mute_child_fails_its_pending_request() {
    let died = scene("open; receive; say Hm; sleep 999 & echo boom >&2; exit 7")
        .run()
        .await
        .ending;
    assert_eq!(died, StepEnding::failed("scripted exited with 7: boom"));
    let mute = scene("open; receive; exec sleep 999 >&-");
    assert!(
        matches!(mute.run().await.ending, StepEnding::Out(outage) if outage.message.contains("broke off"))
    );
    mute.assert_gone();
}

async fn a_session_stays_open_for_background_work() {
    let scene = scene(
        r#"claude() { send '"method":"_claude/sdkMessage","params":{"message":{'"$1"'}}'; }
        tasks() { claude '"type":"system","subtype":"background_tasks_changed","tasks":['"$1"']'; }
        open; receive; tasks '{}'; say Hm; reply '{"stopReason":"end_turn"}'
        until grep -q Hm log; do sleep 0.01; done
        tasks; claude '"type":"system","subtype":"init"'
        send '"id":0,"method":"session/request_permission","params":{"sessionId":"s","toolCall":{"toolCallId":"t"},"options":[{"optionId":"a","name":"","kind":"allow_once"}]}'
        receive; claude '"type":"result","result":"Done"'"#,
    );
    assert_eq!(scene.run().await.ending, finished("Done"));
    let received = received(&scene);
    assert!(received[1]["params"]["_meta"]["claudeCode"]["emitRawSDKMessages"].is_array());
    assert_eq!(received[3]["result"]["outcome"]["optionId"], "a");
}

async fn a_cancelled_session_is_told() {
    let scene = scene(
        r#"trap '' TERM; open; receive; say Hm; receive; reply '{"stopReason":"cancelled"}'"#,
    );
    let (result, ()) = tokio::join!(scene.run(), async {
        scene.output().await;
        scene.job_control.cancel();
    });
    assert_eq!(result.ending, StepEnding::Cancelled);
    assert_eq!(received(&scene)[3]["method"], "session/cancel");
}

async fn the_model_is_set_before_the_prompt() {
    let mut scene = scene(
        r#"open ',"configOptions":[{"id":"llm","category":"model"}]'
        receive; reply '{}'; receive; say Done; reply '{"stopReason":"end_turn"}'"#,
    );
    scene.turn.agent.model = Some("large".to_owned());
    assert_eq!(scene.run().await.ending, finished("Done"));
    assert_eq!(
        received(&scene)[2]["params"],
        json!({"sessionId": "s", "configId": "llm", "value": "large"})
    );
}

async fn a_wrong_version_model_or_login_needs_a_person() {
    for (script, words) in [
        (r#"receive; reply '{"protocolVersion":2}'"#, "version 2"),
        (
            r#"open; receive; send "$id"',"error":{"code":-32602,"message":"No"}'"#,
            "refused the model large",
        ),
        (
            r#"receive; send "$id"',"error":{"code":-32000,"message":"Authentication required"}'"#,
            "Authentication",
        ),
    ] {
        let mut scene = scene(&format!("{script}; exec sleep 999"));
        scene.turn.agent.model = Some("large".to_owned());
        let ending = scene.run().await.ending;
        let StepEnding::Out(Outage {
            kind: OutageKind::NeedsPerson,
            message,
        }) = ending
        else {
            panic!("{ending:?}")
        };
        assert!(message.contains(words), "{message}");
    }
}
