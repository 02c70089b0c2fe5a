//! Shell: bats, shunit2 and plain scripts.

use ralph_files::paths;
use regex::regex;

use super::{Language, Test, TestOutline};
use crate::code::{self, Code, Masked};

pub const SHELL: Language = Language {
    extensions: &["sh", "bash", "bats"],
    lexer,
    discovers,
    outline,
};

fn lexer(before: &[u8], rest: &[u8]) -> Option<Masked> {
    match (before.last(), rest) {
        (Some(b'\\'), _) => None,
        (None | Some(b' ' | b'\t' | b'\n'), [b'#', ..]) => {
            Some(Masked::Comment(code::line_length(rest)))
        }
        (_, [b'\'', ..]) => Some(Masked::Literal(code::through(rest, 1, b"'"))),
        (_, [b'"', ..]) => code::quoted(rest, b"\"", true),
        _ => None,
    }
}

fn discovers(path: &str) -> bool {
    paths::extension(path) == "bats" || paths::has_word(paths::stem(path), &["test", "tests"])
}

fn outline(_: &str, code: &Code) -> TestOutline {
    let skip = regex!(r#"(?m)(^|&&|\|\||[;{]|\bthen)[ \t]*(skip|startSkipping)[ \t]*($|[";])"#);
    let mut outline = TestOutline::with_skips(code, skip);
    let header = regex!(r#"(?m)^[ \t]*(?:@test +("~*")|(?:function +)?(test\w+) *\(\))\s*\{"#);
    for found in header.captures_iter(&code.masked) {
        let name = found
            .get(1)
            .or(found.get(2))
            .map_or("", |name| code.source(&name.range()));
        let open = found.get_match().end() - 1;
        let body = open..code.close(open);
        outline.tests.push(Test::new(
            code,
            name,
            found.get_match().start()..body.end,
            &body,
        ));
    }
    // Spaces, line ends and the kind of quotes all have meaning in a script.
    outline.layout.push((0, code.text.clone()));
    outline
}
