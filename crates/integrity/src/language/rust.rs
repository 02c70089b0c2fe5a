//! Rust: `cargo test` and nextest.

pub mod doctest;
pub mod item;

use ralph_files::paths;
use regex::regex;

use self::item::Item;
use super::{Language, Test, TestOutline};
use crate::code::{self, Code, Masked};
use crate::test_paths;

pub const RUST: Language = Language {
    extensions: &["rs"],
    lexer,
    discovers,
    outline,
};

/// Whether this is a crate's source, where tests and product share files and `mod` lines.
pub fn is_crate_source(path: &str) -> bool {
    let is_integration_test = test_paths::in_test_folder(path) && !paths::is_under(path, &["src"]);
    paths::extension(path) == "rs" && !is_integration_test && discovers(path)
}

fn discovers(path: &str) -> bool {
    !paths::is_under(path, &["fixtures", "testdata"])
}

fn lexer(before: &[u8], rest: &[u8]) -> Option<Masked> {
    match rest {
        [b'/', b'*', ..] => Some(Masked::Comment(nested_comment(rest))),
        [b'"', ..] => code::quoted(rest, b"\"", true),
        [b'r', tail @ ..]
            if before
                .last()
                .is_none_or(|&b| !code::is_word(b) || b"bc".contains(&b)) =>
        {
            let hashes = &tail[..tail.iter().take_while(|&&b| b == b'#').count()];
            let length = || code::through(rest, hashes.len() + 2, &[b"\"", hashes].concat());
            (tail.get(hashes.len()) == Some(&b'"')).then(|| Masked::Literal(length()))
        }
        // Any other apostrophe starts a lifetime.
        [b'\'', b'\\' | 0x80.., ..] | [b'\'', _, b'\'', ..] => code::quoted(rest, b"'", false),
        _ => code::slash_comment(rest),
    }
}

fn nested_comment(rest: &[u8]) -> usize {
    let mut at = 2;
    let mut depth = 1;
    while depth > 0 && at < rest.len() {
        (at, depth) = match rest[at..] {
            [b'/', b'*', ..] => (at + 2, depth + 1),
            [b'*', b'/', ..] => (at + 2, depth - 1),
            _ => (at + 1, depth),
        };
    }
    at
}

fn outline(_: &str, code: &Code) -> TestOutline {
    let ignored = regex!(r"#\s*\[\s*(ignore\b|cfg_attr\s*\([^\]]*,\s*ignore\b)");
    let mut outline = TestOutline::with_skips(code, ignored);
    add_items(&item::parse(code), 0, &mut outline);
    outline.tests.extend(doctest::find(code));
    outline
}

fn add_items(items: &[Item], inherited: usize, outline: &mut TestOutline) {
    let of_the_file: usize = items
        .iter()
        .filter(|item| item.kind == "#!")
        .map(Item::conditions)
        .sum();
    for item in items {
        let conditions = inherited + of_the_file + item.conditions();
        if item.kind == "fn" {
            let code = item.code;
            let mut test = Test::new(
                code,
                item.name,
                item.span.clone(),
                &item.body.clone().unwrap_or_default(),
            );
            test.conditions += conditions;
            if item.is_test() {
                outline.tests.push(test);
            } else if !code.code(&item.span).starts_with("pub") {
                outline.add_function(code, test, false);
            }
        }
        add_items(&item.children, conditions, outline);
    }
}
