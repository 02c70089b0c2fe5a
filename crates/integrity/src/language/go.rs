//! Go: `go test`.

use ralph_files::paths;
use regex::{Match, regex};

use super::{Language, Test, TestOutline};
use crate::code::{self, Code, Masked};

pub const GO: Language = Language {
    extensions: &["go"],
    lexer,
    discovers,
    outline,
};

fn lexer(_: &[u8], rest: &[u8]) -> Option<Masked> {
    match rest {
        [b'`', ..] => Some(Masked::Literal(code::through(rest, 1, b"`"))),
        [b'"' | b'\'', ..] => code::quoted(rest, &rest[..1], false),
        _ => code::slash_comment(rest),
    }
}

fn discovers(path: &str) -> bool {
    path.ends_with("_test.go")
        && !path
            .split('/')
            .any(|part| part == "testdata" || part.starts_with(['_', '.']))
}

fn outline(path: &str, code: &Code) -> TestOutline {
    let mut outline = TestOutline::with_skips(code, regex!(r"\b(t|tb|b|f|T\(\))\.Skip(f|Now)?\("));
    let build_line = build_line(code);
    let for_another_system =
        regex!(r"_(windows|darwin|plan9|js|wasm|ios|android|\w+bsd)_test\.go$");
    let conditions = usize::from(build_line.is_some())
        + usize::from(for_another_system.is_match(paths::name(path)));
    for found in
        regex!(r"(?m)^func +(\([^)]*\) *)?(\w+) *\([^)]*\)[^{\n]*\{").captures_iter(&code.masked)
    {
        let header = found.get_match();
        let name = &found[2];
        let body = header.end() - 1..code.close(header.end() - 1);
        let mut test = Test::new(code, name, header.start()..body.end, &body);
        test.conditions += conditions;
        if name == "TestMain" && header.as_str().contains("testing.M") {
            outline.skips +=
                usize::from(!regex!(r"\.Run\b|\(\s*m\s*[,)]|, *m\)").is_match(code.code(&body)));
        } else if name.starts_with("Example") {
            let output = regex!(r"(?is)// *(unordered )?output:.*").find(code.source(&body));
            outline
                .layout
                .extend(output.map(|output| (body.start, output.as_str().to_owned())));
            outline.add_function(code, test, output.is_some());
        } else {
            outline.add_function(code, test, regex!(r"^(Test|Fuzz)([^a-z]|$)").is_match(name));
        }
    }
    outline
        .layout
        .extend(build_line.map(|line| (0, line.as_str().to_owned())));
    outline
}

fn build_line(code: &Code) -> Option<Match<'_>> {
    let preamble = 0..code.masked.find("package").unwrap_or(0);
    regex!(r"(?m)^//(go:build| \+build) .*").find(code.source(&preamble))
}
