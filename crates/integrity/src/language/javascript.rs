//! JavaScript and TypeScript: jest, vitest, mocha and node:test.

use ralph_files::paths;
use regex::regex;

use super::{Language, Test, TestOutline};
use crate::code::{self, Code, Masked};

pub const JAVASCRIPT: Language = Language {
    extensions: &["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"],
    lexer,
    discovers,
    outline,
};

fn lexer(before: &[u8], rest: &[u8]) -> Option<Masked> {
    let starts_a_value = || {
        before
            .trim_ascii_end()
            .last()
            .is_none_or(|last| b"(,=:[!&|?{;".contains(last))
    };
    match rest {
        [b'`', ..] => code::quoted(rest, b"`", true),
        [b'"' | b'\'', ..] => code::quoted(rest, &rest[..1], false),
        [b'/', next, ..] if !b"/*".contains(next) && starts_a_value() => {
            code::quoted(rest, b"/", false)
        }
        _ => code::slash_comment(rest),
    }
}

fn discovers(path: &str) -> bool {
    paths::is_under(path, &["test", "__tests__"])
        || regex!(r"^test$|^test-|[-_.]test$|[-.]spec$").is_match(paths::stem(path))
}

fn outline(_: &str, code: &Code) -> TestOutline {
    let marker = regex!(
        r"(?xm) (?:^|[^.\w$]) (?:
            (?:it|test|describe|suite|context|specify) (?:\s*\.\w+)*? \s*\.
                (?:skip|only|todo|failing|fails|fixme|skipIf|runIf) \b
          | (?:xit|xtest|xdescribe|xcontext|fit|fdescribe) (?:\.each)? \(\s*[\x22\[]
          | (?:t|this|ctx) \. (?:skip|todo) \( )"
    );
    let option = regex!(
        r#"\b(?:it|test|describe|suite)\(\s*"~*"\s*,\s*\{[^{}]*\b(?:skip|todo|only)\s*:\s*(\w*)"#
    );
    let mut outline = TestOutline::with_skips(code, marker);
    outline.skips += option
        .captures_iter(&code.masked)
        .filter(|found| &found[1] != "false")
        .count();

    let call =
        regex!(r#"(?m)(?:^|[^.\w$])((?:t\.test|[xf]?it|x?test|specify)((?:\s*\.\w+)*))\s*[("]"#);
    for found in call.captures_iter(&code.masked) {
        let modifiers = &found[2];
        if paths::has_word(
            modifiers,
            &["describe", "step", "use", "extend", "before", "after"],
        ) || regex!("(before|after)(Each|All)").is_match(modifiers)
        {
            continue;
        }
        let start = found.get(1).map_or(0, |callee| callee.start());
        let mut open = found.get_match().end() - 1;
        if paths::has_word(modifiers, &["each", "for", "skipIf", "runIf"]) {
            let table_end = code.close(open);
            open = table_end + code.masked[table_end..].find('(').unwrap_or(0);
        }
        outline.tests.extend(test(code, start, open));
    }
    outline
}

/// Returns the test whose arguments open at `open`: a title, then more.
fn test(code: &Code, start: usize, open: usize) -> Option<Test> {
    let end = code.close(open);
    let title = regex!(r#"^\(\s*("~*"|[\w.]+)[^,]*,"#).captures(code.code(&(open..end)))?;
    let name = title.get(1)?.range();
    let name = code
        .source(&(open + name.start..open + name.end))
        .trim_matches(['"', '\'', '`']);
    let rest = open + title.get_match().end()..end;
    let head = regex!(r"=>|function[^(]*\([^)]*\)")
        .find(code.code(&rest))
        .map_or(0, |head| head.end());
    Some(Test::new(code, name, start..end, &(rest.start + head..end)))
}
