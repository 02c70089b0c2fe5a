//! Each service's request, in which an agent's words can neither mention nor format; and what its response means.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use ralph_model::notify::{Webhook, WebhookFormat};
use ring::hmac;
use serde_json::{Value, json};

use crate::error::SendError;
use crate::http::{Request, Response};
use crate::notice::{Notice, NoticeKind};

/// Within ntfy's 4,096 bytes and Slack's 4,000 characters, and within Feishu's and DingTalk's 20 kB as JSON.
const MAX_BYTES: usize = 4_000;
/// Discord takes 2,000 characters, the fence included.
const DISCORD_BYTES: usize = 1_990;
const DISCORD_NO_PREVIEWS: u32 = 1 << 2;
const FEISHU_TOO_FAST: i64 = 11_232;
const DINGTALK_BUSY: i64 = -1;
const DINGTALK_TOO_FAST: [i64; 2] = [130_101, 410_100];
/// DingTalk counts messages by the minute, and does not say when to come back.
const DINGTALK_WAIT: Duration = Duration::from_mins(1);

const SLACK_ESCAPES: [(char, &str); 3] = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;")];
const FEISHU_ESCAPES: [(char, &str); 6] = [
    ('<', "＜"),
    ('>', "＞"),
    ('[', "［"),
    (']', "］"),
    ('*', "＊"),
    ('~', "～"),
];

pub fn request(webhook: &Webhook, notice: &Notice, now: Timestamp) -> Request {
    let address = &webhook.address;
    let secret = webhook.secret.as_ref().map(|secret| secret.reveal());
    let separator = if address.reveal().contains('?') {
        '&'
    } else {
        '?'
    };
    let with_query = |request, query: String| Request {
        suffix: format!("{separator}{query}"),
        ..request
    };
    let bearer = secret.map(|token| ("Authorization", format!("Bearer {token}")));
    match webhook.format {
        WebhookFormat::Slack => {
            let text = message_text(notice, MAX_BYTES, &SLACK_ESCAPES);
            let body = json!({"text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false});
            Request::json(address, &body)
        }
        WebhookFormat::Discord => {
            let content = format!(
                "```\n{}\n```",
                message_text(notice, DISCORD_BYTES, &[('`', "'")])
            );
            let body = json!({"content": content, "allowed_mentions": {"parse": []}, "flags": DISCORD_NO_PREVIEWS});
            // Without it, a message that was not saved is no error.
            with_query(Request::json(address, &body), "wait=true".to_owned())
        }
        WebhookFormat::Ntfy => {
            let priority = match notice.event {
                NoticeKind::PersonNeeded => "high",
                _ => "default",
            };
            let body = message_text(notice, MAX_BYTES, &[]).into_bytes();
            let mut request = Request::new(address, "text/plain; charset=utf-8", body);
            request.headers.push(("Title", "Ralph".to_owned()));
            request.headers.push(("Priority", priority.to_owned()));
            request.headers.extend(bearer);
            request
        }
        WebhookFormat::Feishu => {
            let text = message_text(notice, MAX_BYTES, &FEISHU_ESCAPES);
            let mut body = json!({"msg_type": "text", "content": {"text": text}});
            if let Some(secret) = secret {
                body["timestamp"] = now.as_second().to_string().into();
                body["sign"] = sign(&format!("{}\n{secret}", now.as_second()), "").into();
            }
            Request::json(address, &body)
        }
        WebhookFormat::Dingtalk => {
            let content = message_text(notice, MAX_BYTES, &[('@', "＠")]);
            let body =
                json!({"msgtype": "text", "text": {"content": content}, "at": {"isAtAll": false}});
            let Some(secret) = secret else {
                return Request::json(address, &body);
            };
            let stamp = now.as_millisecond();
            let sign = sign(secret, &format!("{stamp}\n{secret}"))
                .replace('+', "%2B")
                .replace('/', "%2F")
                .replace('=', "%3D");
            with_query(
                Request::json(address, &body),
                format!("timestamp={stamp}&sign={sign}"),
            )
        }
        WebhookFormat::Json => {
            let mut request = Request::json(address, &json!(notice));
            request.headers.extend(bearer);
            request
        }
    }
}

fn sign(key: &str, message: &str) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes());
    STANDARD.encode(hmac::sign(&key, message.as_bytes()))
}

/// The notice in at most `limit` bytes, with `escapes` made. A cut keeps the last line, and splits no escape.
fn message_text(notice: &Notice, limit: usize, escapes: &[(char, &str)]) -> String {
    const CUT: char = '…';
    let next = notice
        .next
        .as_ref()
        .map(|command| format!("\nNext: {command}"))
        .unwrap_or_default();
    let room = limit - next.len() - CUT.len_utf8();
    let mut text = String::new();
    for c in format!("Ralph: {}\n{}", notice.heading(), notice.text).chars() {
        let piece = match escapes.iter().find(|(plain, _)| *plain == c) {
            Some((_, escaped)) => *escaped,
            None => &c.to_string(),
        };
        if text.len() + piece.len() > room {
            text.push(CUT);
            break;
        }
        text.push_str(piece);
    }
    text + &next
}

/// Whether the service took the notice. Only numbers are read from the response, whose text may repeat the address.
pub fn check_response(format: WebhookFormat, response: &Response) -> Result<(), SendError> {
    let body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
    let code = match format {
        WebhookFormat::Feishu => body["code"].as_i64(),
        WebhookFormat::Dingtalk => body["errcode"].as_i64(),
        _ => None,
    };
    let in_body = body["retry_after"]
        .as_f64()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let after = response.retry_after.max(in_body);
    let too_fast = |after| {
        Err(SendError::Transient {
            why: "it asks for fewer messages".to_owned(),
            after,
        })
    };
    match (response.status, format, code.filter(|code| *code != 0)) {
        (429, ..) | (_, WebhookFormat::Feishu, Some(FEISHU_TOO_FAST)) => too_fast(after),
        (_, WebhookFormat::Dingtalk, Some(code)) if DINGTALK_TOO_FAST.contains(&code) => {
            too_fast(Some(DINGTALK_WAIT))
        }
        (_, WebhookFormat::Dingtalk, Some(DINGTALK_BUSY)) => {
            Err(SendError::transient("it is busy"))
        }
        (status @ (408 | 500..), ..) => Err(SendError::Transient {
            why: format!("it answered {status}"),
            after,
        }),
        (_, _, Some(code)) => Err(SendError::Permanent(format!(
            "it answered with error {code}; check its address, its `secret` and its keywords"
        ))),
        (200..300, ..) => Ok(()),
        (status, ..) => Err(SendError::Permanent(format!(
            "it answered {status}; check its address and its format"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use ralph_model::notify::{Address, Secret};

    use super::*;

    const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

    fn notice_with(text: &str) -> Notice {
        Notice {
            text: text.to_owned(),
            next: Some("ralph resume".to_owned()),
            ..Notice::test(Path::new("/shop"), NOW)
        }
    }

    #[test]
    fn a_cut_keeps_the_limit_whole_escapes_and_the_next_command() {
        for limit in 80..100 {
            let text = message_text(&notice_with(&"任<".repeat(100)), limit, &[('<', "&lt;")]);
            assert!(
                text.len() <= limit && text.ends_with("…\nNext: ralph resume"),
                "{text}"
            );
            assert_eq!(text.matches('&').count(), text.matches("&lt;").count());
        }
    }

    /// The expected values are `openssl dgst -sha256 -hmac KEY -binary | base64`.
    #[test]
    fn feishu_and_dingtalk_sign_each_in_its_own_way() {
        let signed = |format| {
            let address = Address::parse("http://127.0.0.1/send?access_token=t").unwrap();
            request(
                &Webhook {
                    format,
                    address,
                    secret: Some(Secret::new("s3cret")),
                },
                &notice_with(""),
                NOW,
            )
        };
        let feishu: Value = serde_json::from_slice(&signed(WebhookFormat::Feishu).body).unwrap();
        assert_eq!(
            [&feishu["timestamp"], &feishu["sign"]],
            ["1800000000", "BkUoIxkwhhcDRxia8PM6tr4uQ1ZKSPnbx1VyMFFVJgw="]
        );
        assert_eq!(
            signed(WebhookFormat::Dingtalk).suffix,
            "&timestamp=1800000000000&sign=Jg0eXLqNWEcAGCggoajkHdMeBbwWn%2BWfiVLXV75cuFk%3D"
        );
    }

    #[test]
    fn an_answer_is_a_success_a_wait_or_a_refusal() {
        let judge = |format, status, body: &str| match check_response(
            format,
            &Response {
                status,
                retry_after: None,
                headers: [].into(),
                body: body.into(),
            },
        ) {
            Ok(()) => "sent".to_owned(),
            Err(SendError::Transient { after, .. }) => {
                format!("again {:?}", after.unwrap_or_default())
            }
            Err(SendError::Permanent(_)) => "refused".to_owned(),
        };
        for (format, status, body, expected) in [
            (WebhookFormat::Slack, 200, "ok", "sent"),
            (WebhookFormat::Slack, 410, "channel_is_archived", "refused"),
            (
                WebhookFormat::Discord,
                429,
                r#"{"retry_after": 1.5, "global": false}"#,
                "again 1.5s",
            ),
            (
                WebhookFormat::Ntfy,
                429,
                r#"{"code": 42901, "http": 429}"#,
                "again 0ns",
            ),
            (WebhookFormat::Feishu, 200, r#"{"code": 0}"#, "sent"),
            (WebhookFormat::Feishu, 200, r#"{"code": 19021}"#, "refused"),
            (
                WebhookFormat::Feishu,
                400,
                r#"{"code": 11232}"#,
                "again 0ns",
            ),
            (
                WebhookFormat::Dingtalk,
                200,
                r#"{"errcode": 310000}"#,
                "refused",
            ),
            (
                WebhookFormat::Dingtalk,
                200,
                r#"{"errcode": 410100}"#,
                "again 60s",
            ),
            (WebhookFormat::Json, 200, r#"{"code": 7}"#, "sent"),
            (WebhookFormat::Json, 302, "", "refused"),
            (WebhookFormat::Json, 503, "", "again 0ns"),
        ] {
            assert_eq!(
                judge(format, status, body),
                expected,
                "{format:?} {status} {body}"
            );
        }
    }
}
