//! No secret is in a message, a log or a failure.

use ralph_model::Env;

use super::*;

const KEY: &str = "made-up-\"0123456789";

fn masking(protocol: Protocol, secret: &str) -> Replay {
    let turn = Turn {
        mask: Env::from_iter([("SHOP_KEY", secret)]).mask(),
        ..turn(protocol)
    };
    Replay(protocol, Transcript::new(&turn))
}

fn log(replay: &mut Replay) -> String {
    String::from_utf8(replay.1.take_log()).unwrap()
}

#[test]
fn a_secret_in_the_pieces_of_a_message_is_masked() {
    let update =
        |text: char| json!({"sessionUpdate": "agent_message_chunk", "content": {"text": text}});
    let chunk = |text| json!({"method": "session/update", "params": {"update": update(text)}});
    let mut lines: Vec<_> = format!("<promise>COMPLETE</promise> {KEY} is made")
        .chars()
        .map(chunk)
        .collect();
    lines.push(json!({"id": 3, "result": {"stopReason": "end_turn"}}));
    let mut replay = masking(Acp, KEY).json(&lines);

    let message = "<promise>COMPLETE</promise> REDACTED_SHOP_KEY is made".to_owned();
    assert_eq!(log(&mut replay).trim(), message);
    assert_eq!(replay.exit(0), StepEnding::Finished { message });
}

#[test]
fn a_secret_in_plain_output_is_masked_although_the_streams_interleave() {
    let mut replay = masking(Text, KEY);
    for byte in format!("{KEY} made").bytes() {
        replay.1.stdout(&Line::Plain(&[byte]), now());
        replay.1.stderr(&[byte], now());
    }
    replay.1.flush(now());
    let evidence = replay.1.evidence(
        ApparentEnding::Error(AgentError::default()),
        &turn(Text),
        Exit::Code(1),
    );
    assert_eq!(
        [evidence.message, evidence.stderr],
        ["REDACTED_SHOP_KEY made"; 2]
    );
    assert!(!log(&mut replay).contains("0123"));
}

#[test]
fn a_secret_in_a_tool_call_or_an_error_is_masked_where_that_is_cut_short() {
    for (call_padding, error_padding) in [(0, 0), (138, 582)] {
        let command = format!("{}{KEY}", "x".repeat(call_padding));
        let call =
            json!({"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": command}});
        let error = format!("{}{KEY}", "x".repeat(error_padding));
        let mut replay = masking(Claude, KEY).json(&[
            json!({"type": "assistant", "message": {"content": [call]}}),
            json!({"type": "result", "is_error": true, "result": error}),
        ]);
        let shown = format!("{:?}{}", replay.exit(1), log(&mut replay));
        assert!(
            shown.matches("REDACTED").count() == 2 && !shown.contains("made-up"),
            "{shown}"
        );
    }
}

#[test]
fn a_secret_that_is_a_word_of_the_protocol_garbles_nothing() {
    let mut replay = masking(Acp, "agent_message_chunk");
    replay.feed(&recorded("gemini/acp-session"), now());
    assert_eq!(replay.exit(0), Replay::of("gemini/acp-session").exit(0));
}
