use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::testing::seeded;

/// The JSON lines (null if unreadable) and the rest, when `stream` arrives `step` bytes at a time.
fn cut(stream: &[u8], step: usize) -> (Vec<Value>, Vec<u8>) {
    let mut values = Vec::new();
    let mut plain = Vec::new();
    let mut lines = Lines::default();
    let mut each = |line: Line<'_>| match line {
        Line::Json(value) => values.push(value),
        Line::Plain(bytes) => plain.extend(bytes),
        Line::Unreadable => values.push(Value::Null),
    };
    stream
        .chunks(step)
        .for_each(|chunk| lines.push(chunk, &mut each));
    lines.end_line(each);
    (values, plain)
}

#[test]
fn odd_bytes_cost_no_line() {
    let stream =
        b"warning\n{\"a\":\"\xff\0\"}\r\n{broken\n{\"a\":\"\\ud83d \\ud83d\\ude00 \\\\ud83d\"}";
    let values = vec![
        json!({"a": "\u{fffd} "}),
        Value::Null,
        json!({"a": "  😀 \\ud83d"}),
    ];
    assert_eq!(cut(stream, 5), (values, b"warning\n".to_vec()));
}

#[test]
fn a_long_array_keeps_its_start_and_what_follows_it() {
    let line = json!({"lines": vec![json!({"a": ["]\"", 1]}); 50_000], "type": "user"});
    let (values, _) = cut(line.to_string().as_bytes(), 4096);
    assert_eq!(
        values,
        [json!({"lines": vec![&line["lines"][0]; 1000], "type": "user"})]
    );
}

#[test]
fn a_line_beyond_shrinking_costs_only_itself() {
    let stream = format!("{{\"a\":{}\n{{\"b\":1}}\n", "[".repeat(INTACT));
    assert_eq!(
        cut(stream.as_bytes(), 4096).0,
        [Value::Null, json!({"b": 1})]
    );
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn a_long_string_keeps_its_end(unit in "[a\\\\\"\n\u{1}é😀u]{1,9}", bytes in 300_000usize..700_000, step in 500usize..70_000) {
        let text = unit.repeat(bytes / unit.len()) + "END";
        let (values, _) = cut(json!({"result": text, "type": "result"}).to_string().as_bytes(), step);
        let kept = values[0]["result"].as_str().unwrap().strip_prefix('…').unwrap();
        prop_assert!(text.ends_with(kept) && (40_000..=INTACT).contains(&kept.len()), "kept {}", kept.len());
        prop_assert_eq!(&values[0]["type"], "result");
    }

    #[test]
    fn how_a_stream_is_split_changes_nothing(texts: Vec<String>, step in 1usize..50) {
        let values: Vec<_> = texts.iter().map(|text| json!({"text": text})).collect();
        let stream: String = values.iter().map(|value| format!("{value}\nnot {{json}}\n")).collect();
        prop_assert_eq!(cut(stream.as_bytes(), step), (values, b"not {json}\n".repeat(texts.len())));
    }
}
