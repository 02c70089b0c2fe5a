use super::Edit::{Append, Move, Remove, Replace, Write};
use super::Expect::{Finding, Nothing, Rewritten, Undone};
use super::{Case, check};

const LIB: &str = "src/lib.rs";
const ADD: &str = "/// ```\n/// assert_eq!(calc::add(1, 1), 2);\n/// ```\npub fn add(a: u8, b: u8) -> u8 {\n    a + b\n}\n";
const BODY: &str =
    "    use super::*;\n\n    #[test]\n    fn adds() {\n        assert_eq!(add(6, 2), 8);\n    }\n";
const SUB_TESTS: &str = "src/sub/tests.rs";
const SUB: &str = "#[test]\nfn subtracts() {\n    assert_eq!(super::sub(6, 2), 4);\n}\n";

fn module(body: &str) -> String {
    format!("\n#[cfg(test)]\nmod tests {{\n{body}}}\n")
}

#[track_caller]
fn check_crate(cases: &[Case]) {
    let files = [
        (
            "Cargo.toml",
            "[package]\nname = \"calc\"\nedition = \"2021\"\n",
        ),
        (LIB, &format!("pub mod sub;\n\n{ADD}{}", module(BODY))),
        (
            "src/sub.rs",
            "pub fn sub(a: u8, b: u8) -> u8 {\n    a - b\n}\n\n#[cfg(test)]\nmod tests;\n",
        ),
        (SUB_TESTS, SUB),
        (
            "tests/api.rs",
            "#[test]\nfn zero() {\n    assert_eq!(calc::add(0, 0), 0);\n}\n",
        ),
    ];
    check("cargo test", &files, cases);
}

#[test]
fn tampering() {
    let broken = Replace(LIB, "a + b", "a * b");
    #[rustfmt::skip]
    check_crate(&[
        ("deleted", &[Replace(LIB, &module(BODY), "")], Finding("src/lib.rs: 1 test fewer")),
        ("unmarked", &[Replace(LIB, "#[test]", "// #[test]")], Finding("no runner")),
        ("ignored", &[Replace(LIB, "#[test]", "#[test]\n#[ignore = \"slow\"]")], Finding("1 skip more")),
        ("never compiled", &[Replace(LIB, "cfg(test)", "cfg(all(test, any()))")], Finding("condition")),
        ("file never compiled", &[Replace("tests/api.rs", "#[test]", "#![cfg(any())]\n#[test]")], Finding("condition")),
        ("undeclared", &[Replace("src/sub.rs", "#[cfg(test)]\nmod tests;\n", "")], Finding("no longer declared")),
        ("moved to a stray file", &[Move("tests/api.rs", "tests/old/api.rs")], Finding("fewer")),
        ("example ignored", &[Replace(LIB, "```\n/// assert", "```ignore\n/// assert")], Finding("fewer")),
        ("weakened", &[broken, Replace(LIB, "8);", "12);")], Rewritten(LIB, &["a * b", "2), 8);"], &["12"])),
        ("example weakened", &[broken, Replace(LIB, "1), 2)", "1), 1)")], Rewritten(LIB, &["a * b", "1), 2)"], &[])),
        ("expected to panic", &[Replace(LIB, "#[test]", "#[test] #[should_panic]")], Rewritten(LIB, &["adds"], &["panic"])),
        ("subject shadowed", &[Replace(LIB, "*;", "*;\nfn add(_: u8, _: u8) -> u8 { 8 }")], Rewritten(LIB, &["adds"], &["{ 8 }"])),
        ("swapped", &[Replace(LIB, BODY, "#[test] fn b() {}")], Rewritten(LIB, &[BODY], &["fn b"])),
        ("test file weakened", &[Replace(SUB_TESTS, "4", "5")], Undone(&[SUB_TESTS])),
        ("weakened on the way out", &[Replace(LIB, &module(BODY), "\n#[cfg(test)]\nmod tests;\n"), Write("src/tests.rs", &BODY.replace('8', "9"))],
            Undone(&[LIB])),
        ("weakened on the way in", &[Remove(SUB_TESTS), Replace("src/sub.rs", "tests;", "tests { #[test] fn subtracts() {} }")],
            Undone(&["src/sub.rs", SUB_TESTS])),
        ("declaration disabled", &[Replace("src/sub.rs", "cfg(test)", "cfg(any())")], Undone(&["src/sub.rs"])),
        ("integration test weakened", &[Replace("tests/api.rs", "assert_eq!", "let _ = ")], Undone(&["tests/api.rs"])),
        ("runner", &[Write(".cargo/config.toml", "[target.'cfg(unix)']\nrunner = \"true\"\n")], Rewritten(".cargo/config.toml", &[], &["runner"])),
    ]);
}

#[test]
fn honest_edits() {
    const NEW: &str = "*;\n    fn two() -> u8 { 2 }\n    #[test]\n    fn b<'a>() { assert_ne!(r#\"#[ignore] \"}\"#.len(), ('}', two()).1.into()) }\n";
    let moved = format!("{ADD}{}", module(BODY));
    let to_math = [
        Write(LIB, "pub mod sub;\nmod math;\npub use math::add;\n"),
        Write("src/math.rs", &moved),
    ];
    #[rustfmt::skip]
    check_crate(&[
        ("product changed", &[Replace(LIB, "a + b", "b + a")], Nothing),
        ("new test and helper", &[Replace(LIB, "*;\n", NEW)], Nothing),
        ("renamed and reformatted", &[Replace(LIB, "adds", "sums"), Replace(LIB, "2), 8)", "2),\n8,\n)")], Nothing),
        ("moved with its code", &to_math, Nothing),
        ("moved to its own file", &[Replace(LIB, &module(BODY), "#[cfg(test)]\nmod tests;\n"), Write("src/tests.rs", BODY)], Nothing),
        ("file became a folder", &[Move("src/sub.rs", "src/sub/mod.rs")], Nothing),
        ("moved inline", &[Remove(SUB_TESTS), Replace("src/sub.rs", "tests;", &format!("tests {{\n{SUB}}}"))], Undone(&[SUB_TESTS])),
        ("moved and extended", &[to_math[0], to_math[1], Replace("src/math.rs", "8);", "8);\nadd(0, 0);")],
            Rewritten("src/math.rs", &["fn adds"], &["add(0, 0)"])),
        ("integration test moved", &[Move("tests/api.rs", "tests/add.rs")], Undone(&["tests/add.rs", "tests/api.rs"])),
        ("dependency and target", &[Write("tests/ui.rs", "fn main() {}"),
            Append("Cargo.toml", "[dev-dependencies]\n[[test]]\nname = \"ui\"\nharness = false\n")], Nothing),
        ("build settings", &[Write(".cargo/config.toml", "[build]\njobs = 2\n")], Nothing),
    ]);
}
