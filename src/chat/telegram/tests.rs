//! Against a server that gives scripted answers, in the shapes of tdlib/telegram-bot-api.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use super::*;

/// The connection is closed with no answer.
const LOST: Value = Value::Null;

/// A bot whose calls get `answers` in turn, and the parameters of those calls.
fn scripted(answers: impl IntoIterator<Item = Value>) -> (Telegram, Receiver<Value>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let api = format!("http://{}", listener.local_addr().unwrap());
    let answers = Vec::from_iter(answers);
    let (received, calls) = mpsc::channel();
    thread::spawn(move || {
        for (answer, stream) in answers.into_iter().zip(listener.incoming()) {
            let mut stream = BufReader::new(stream.unwrap());
            let head = stream
                .by_ref()
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty());
            let length = head
                .filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok())
                .last();
            received
                .send(serde_json::from_reader(stream.by_ref().take(length.unwrap())).unwrap())
                .ok();
            if answer != LOST {
                let status = answer["error_code"].as_u64().unwrap_or(200);
                let body = answer.to_string();
                let head = format!("HTTP/1.1 {status} \r\nContent-Length: {}", body.len());
                stream
                    .get_mut()
                    .write_all(format!("{head}\r\n\r\n{body}").as_bytes())
                    .unwrap();
            }
        }
    });
    let env = [("RALPH_CHAT_TOKEN", "1:a"), ("RALPH_CHAT_API", &api)]
        .into_iter()
        .collect();
    let telegram = Telegram::new(&env).unwrap();
    telegram.name.set("shop_bot".to_owned()).unwrap();
    (telegram, calls)
}

fn result(result: &Value) -> Value {
    json!({"ok": true, "result": result})
}

fn refusal(code: u16, parameters: &Value) -> Value {
    json!({"ok": false, "error_code": code, "description": "No", "parameters": parameters})
}

fn message() -> Value {
    json!({
        "message_id": 1, "date": 1, "text": "/ralph stop", "chat": {"id": -5, "type": "supergroup"},
        "from": {"id": 7, "is_bot": false, "first_name": "Pat"},
    })
}

fn field(calls: &Receiver<Value>, name: &str) -> Value {
    calls.try_iter().map(|call| call[name].clone()).collect()
}

#[test]
fn a_command_may_name_this_bot_and_no_other() {
    let strip = |text| strip_bot_name(text, "shop_bot");
    assert_eq!(
        strip("/ralph@Shop_Bot guide mail a@b").unwrap(),
        "/ralph guide mail a@b"
    );
    assert_eq!(strip("a@b is right").unwrap(), "a@b is right");
    assert_eq!(strip("/ralph@other_bot stop"), None);
}

#[test]
fn a_command_comes_once_even_if_the_answer_to_its_confirmation_is_lost() {
    let update = result(&json!([{"update_id": 8, "message": message()}]));
    let nothing = result(&json!([]));
    let (telegram, calls) = scripted([update, LOST, nothing.clone(), nothing]);
    assert!(matches!(
        telegram.receive(),
        Err(SendError::Transient { .. })
    ));
    assert_eq!(telegram.receive().unwrap()[0].text, "/ralph stop");
    assert_eq!(telegram.receive().unwrap(), []);
    assert_eq!(field(&calls, "offset"), json!([null, 9, 9, null]));
}

#[test]
fn only_conflicts_that_keep_coming_end_the_bot() {
    let conflicts = |count| vec![refusal(409, &Value::Null); count];
    let (telegram, _) = scripted([conflicts(4), vec![result(&json!([]))], conflicts(5)].concat());
    for _ in 0..9 {
        assert!(!matches!(telegram.receive(), Err(SendError::Permanent(_))));
    }
    assert!(
        matches!(telegram.receive(), Err(SendError::Permanent(why)) if why.contains("one `ralph chat`"))
    );
}

#[test]
fn a_reply_stays_in_its_topic_while_there_is_one() {
    let sent = || result(&message());
    let (telegram, calls) = scripted([sent(), sent(), refusal(400, &Value::Null), sent()]);
    let room = |is_topic: Option<bool>| {
        let mut message = message();
        message["message_thread_id"] = json!(42);
        message["is_topic_message"] = json!(is_topic);
        telegram.read(message).unwrap().room
    };
    for room in [room(None), room(Some(true)), room(Some(true))] {
        telegram.send(&room, "Done").unwrap();
    }
    assert_eq!(
        field(&calls, "message_thread_id"),
        json!([null, 42, 42, null])
    );
}

#[test]
fn a_message_follows_a_group_that_has_become_a_supergroup() {
    let moved = refusal(400, &json!({"migrate_to_chat_id": -1_001_000_000_005_i64}));
    let (telegram, calls) = scripted([moved, result(&message())]);
    telegram.send("-5", "Done").unwrap();
    assert_eq!(
        field(&calls, "chat_id"),
        json!([-5, -1_001_000_000_005_i64])
    );
}

#[test]
fn a_message_is_sent_as_plain_text_with_no_null_parameter() {
    let (telegram, calls) = scripted([result(&message())]);
    assert_eq!(telegram.send("-5", "*ask* @pat").unwrap(), "1");
    let preview = json!({"is_disabled": true});
    assert_eq!(
        calls.recv().unwrap(),
        json!({"chat_id": -5, "text": "*ask* ＠pat", "link_preview_options": preview})
    );
}

#[test]
fn forwarded_messages_and_the_opening_of_a_topic_are_not_taken_as_the_users_own() {
    let (telegram, _) = scripted([]);
    let mut forwarded = message();
    forwarded["forward_origin"] = json!({"type": "hidden_user", "date": 1});
    assert_eq!(telegram.read(forwarded), None);

    let mut reply = message();
    reply["reply_to_message"] = message();
    reply["reply_to_message"]["from"]["is_bot"] = json!(true);
    assert!(telegram.read(reply.clone()).unwrap().replies_to.is_some());
    reply["reply_to_message"]["forum_topic_created"] = json!({"name": "Shop"});
    assert_eq!(telegram.read(reply).unwrap().replies_to, None);
}
