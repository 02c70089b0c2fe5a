use serde_json::json;

use super::*;
use crate::{Env, Event, LaneId, text};

const KEY: &str = "made-up-0123456789abcdef";
const PASSWORD: &str = r#""p&ss\w0rd/é😀$"#;

fn mask() -> Mask {
    let longer = format!("{KEY}-and-more");
    Env::from_iter([
        ("SHOP_KEY", KEY),
        ("LONG_KEY", &longer),
        ("DB_PASSWORD", PASSWORD),
    ])
    .mask()
}

#[test]
fn a_secret_is_masked_however_it_is_escaped_or_coloured() {
    let escaped = |text: &str| {
        let quoted = json!(text).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    let ascii_only = r#"\"p\u0026ss\\w0rd\/\u00E9\ud83d\ude00$"#;
    let for_a_shell = r#"\"p\&ss\\w0rd/é😀\$"#;
    for form in [
        PASSWORD,
        &escaped(PASSWORD),
        &escaped(&escaped(PASSWORD)),
        ascii_only,
        for_a_shell,
    ] {
        assert_eq!(
            mask().text(&format!("is {form}.")),
            "is REDACTED_DB_PASSWORD.",
            "{form}"
        );
    }
    assert_eq!(
        mask().text("made-up-\x1b[01;31m\x1b[K0123\x1b[m456789abcdef"),
        "REDACTED_SHOP_KEY"
    );
    assert_eq!(
        mask().text(&format!("{KEY}{KEY}-and-more")),
        "REDACTED_SHOP_KEYREDACTED_LONG_KEY"
    );
}

#[test]
fn ordinary_text_stays_as_it_is() {
    let mask = Env::from_iter([
        ("A_KEY", KEY),
        ("RALPH_NOTIFY_X", "https://example.invalid/t0ken"),
    ])
    .mask();
    for text in [
        "made-up-0123",
        "made… up…cdef",
        "see https://…",
        r"C:\made\n \u00e9",
        "任務…\x1b[1m",
        "",
    ] {
        assert_eq!(mask.text(text), text);
    }
}

#[test]
fn little_is_left_of_a_secret_that_was_cut_short() {
    let whole = format!("before {KEY} after");
    for bytes in 0..whole.len() {
        for cut in [text::head(&whole, bytes), text::tail(&whole, bytes)] {
            let masked = mask().text(&cut).into_owned();
            assert!(
                (0..=KEY.len() - 6).all(|at| !masked.contains(&KEY[at..at + 6])),
                "{masked}"
            );
        }
    }
    assert!(mask().find(text::head(&whole, 25).as_bytes()).is_empty());
}

#[test]
fn how_a_stream_is_split_changes_nothing() {
    let whole = format!(
        "é {KEY}, {KEY}-and-more {} …{} made-up-01… made-up",
        json!(PASSWORD),
        &KEY[9..]
    );
    let expected = mask().text(&whole).into_owned();
    assert_eq!(expected.matches(PLACEHOLDER_PREFIX).count(), 5);
    for size in 1..whole.len() {
        let mut stream = mask().stream();
        let mut masked: Vec<_> = whole
            .as_bytes()
            .chunks(size)
            .flat_map(|piece| stream.push(piece).to_vec())
            .collect();
        masked.extend(stream.flush());
        assert_eq!(
            String::from_utf8(masked).unwrap(),
            expected,
            "in pieces of {size}"
        );
    }
}

#[test]
fn a_stream_holds_back_only_what_may_begin_a_secret() {
    let mut stream = mask().stream();
    assert_eq!(&*stream.push(b"it is made"), b"it is ");
    assert_eq!(&*stream.push(b" of wood\n"), b"made of wood\n");
}

#[test]
fn a_record_keeps_its_identifiers() {
    let blocked = |reason: &str| Event::WorkBlocked {
        lane: LaneId::CHECKOUT,
        story: Some(KEY.into()),
        reason: reason.to_owned(),
        saved: None,
        tree: KEY.into(),
    };
    assert_eq!(mask().record(blocked(KEY)), blocked("REDACTED_SHOP_KEY"));
    assert!(!format!("{:?}", mask()).contains(KEY));
}

#[test]
fn a_prompt_explains_its_placeholders_if_it_has_any() {
    let mask = Env::from_iter([("DB_PASSWORD", "password123")]).mask();
    let explained = format!("Log in with REDACTED_DB_PASSWORD.{PLACEHOLDER_NOTE}");
    assert_eq!(mask.prompt("Log in with password123."), explained);
    assert_eq!(mask.prompt("Log in with REDACTED_DB_PASSWORD."), explained);
    assert_eq!(mask.prompt("Log in."), "Log in.");
}
