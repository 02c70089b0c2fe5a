//! The examples in documentation that `cargo test` runs.

use regex::regex;

use crate::code::Code;
use crate::language::Test;

/// Starts the name of each example, before the item that it documents. No function's name can have
/// it.
pub const PREFIX: &str = "the example of ";

pub fn find(code: &Code) -> Vec<Test> {
    let mut tests = Vec::new();
    let mut at = 0;
    let mut open = None;
    for line in code.text.split_inclusive('\n') {
        let span = at..at + line.len();
        at = span.end;
        let comment = regex!(r"^\s*//[/!]\s*```(.*)").captures(line);
        let Some(fence) = comment.filter(|_| code.code(&span).trim().is_empty()) else {
            continue;
        };
        match open.take() {
            None => open = Some((span.start, span.end, runs(&fence[1]))),
            Some((start, body_start, true)) => {
                let subject = regex!(r"\b(?:fn|struct|enum|trait|type|mod|macro_rules!)\s+(\w+)");
                let subject = subject.captures(code.code(&(at..code.masked.len())));
                let subject = subject
                    .as_ref()
                    .filter(|_| !line.contains("//!"))
                    .map_or("the module", |s| &s[1]);
                let body = code
                    .source(&(body_start..span.start))
                    .replace("///", "")
                    .replace("//!", "");
                let body = body.split_whitespace().collect();
                tests.push(Test {
                    name: format!("{PREFIX}{subject}"),
                    span: start..at,
                    body,
                    conditions: 0,
                });
            }
            Some(_) => {}
        }
    }
    tests
}

fn runs(tags: &str) -> bool {
    tags.split([',', ' ', '\r', '`']).all(|tag| {
        matches!(tag, "" | "rust" | "should_panic" | "compile_fail") || tag.starts_with("edition")
    })
}
