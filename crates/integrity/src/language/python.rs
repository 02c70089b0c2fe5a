//! Python: unittest and pytest.

use ralph_files::paths;
use regex::regex;

use super::{Language, Test, TestOutline};
use crate::code::{self, Code, Masked, Span};
use crate::test_paths;

pub const PYTHON: Language = Language {
    extensions: &["py"],
    lexer,
    discovers,
    outline,
};

fn lexer(_: &[u8], rest: &[u8]) -> Option<Masked> {
    match rest {
        [b'#', ..] => Some(Masked::Comment(code::line_length(rest))),
        [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..] => code::quoted(rest, &rest[..3], true),
        [b'"' | b'\'', ..] => code::quoted(rest, &rest[..1], false),
        _ => None,
    }
}

fn discovers(path: &str) -> bool {
    let stem = paths::stem(path);
    stem.starts_with("test_")
        || stem.ends_with("_test")
        || matches!(stem, "test" | "tests")
        || stem.starts_with("test") && test_paths::in_test_folder(path)
}

/// A logical line.
pub struct LogicalLine {
    pub span: Span,
    pub depth: usize,
}

pub fn lines(code: &Code) -> Vec<LogicalLine> {
    let mut lines = Vec::new();
    let mut indents = Vec::new();
    let mut start = 0;
    let mut end = 0;
    let mut open = 0;
    for physical in code.masked.split_inclusive('\n') {
        end += physical.len();
        open += physical.bytes().map(code::nesting).sum::<isize>();
        if open > 0 || physical.trim_end().ends_with('\\') {
            continue;
        }
        let text = &code.masked[start..end];
        let indent = text.len() - text.trim_start().len();
        if indent < text.len() {
            indents.retain(|&outer| outer < indent);
            lines.push(LogicalLine {
                span: start + indent..end,
                depth: indents.len(),
            });
            indents.push(indent);
        }
        start = end;
        open = 0;
    }
    lines
}

/// Returns the statement at `lines[index]`, with its decorators and its block.
pub fn statement(code: &Code, lines: &[LogicalLine], index: usize) -> Span {
    let line = &lines[index];
    let first = lines[..index]
        .iter()
        .rev()
        .take_while(|above| code.code(&above.span).starts_with('@'))
        .last();
    let last = lines[index + 1..]
        .iter()
        .take_while(|below| below.depth > line.depth)
        .last();
    first.unwrap_or(line).span.start..last.unwrap_or(line).span.end
}

fn outline(_: &str, code: &Code) -> TestOutline {
    let skip = regex!(
        r"(?x) @\s*(\w+\.)*(skip|skipIf|skipUnless|expectedFailure|skipif|xfail)\b | \bmark\.(skip|skipif|xfail)\b
        | \b(pytest\.(skip|xfail)|unittest\.skip\w*|skipTest)\s*\( | \braise\s+(\w+\.)*SkipTest\b
        | \b__test__\s*=\s*False | \b__unittest_skip__\s*="
    );
    let mut outline = TestOutline::with_skips(code, skip);
    let needs_module = code.masked.matches("importorskip").count();
    let lines = lines(code);
    // For each enclosing block, whether a runner looks inside it.
    let mut searched: Vec<bool> = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        outline
            .layout
            .push((line.span.start, line.depth.to_string()));
        searched.truncate(line.depth);
        let text = code.code(&line.span);
        if let Some(found) = regex!(r"^(?:async +)?def +(\w+) *\(").captures(text) {
            let name = &found[1];
            let span = statement(code, &lines, index);
            let parameters_end = code.close(line.span.start + found.get_match().end() - 1);
            let colon = code
                .code(&(parameters_end..span.end))
                .find(':')
                .unwrap_or(0);
            let is_fixture = code
                .code(&(span.start..line.span.start))
                .contains("fixture");
            let mut test = Test::new(
                code,
                name,
                span.clone(),
                &(parameters_end + colon + 1..span.end),
            );
            test.conditions += needs_module;
            if name.starts_with("test") && searched.contains(&false) {
                outline.inactive.push(test);
            } else if !is_fixture {
                outline.add_function(code, test, name.starts_with("test"));
            }
            searched.push(false);
        } else if let Some(found) = regex!(r"^class +(\w+) *(?:\(\s*(\w*))?").captures(text) {
            let derived = found
                .get(2)
                .is_some_and(|base| !matches!(base.as_str(), "" | "object"));
            let mixed_in = || found[1].contains("Mixin") || code.mentions(&found[1]) > 1;
            searched.push(derived || found[1].starts_with("Test") || mixed_in());
        } else {
            searched.push(!regex!(r"^if +(False|0) *:").is_match(text));
        }
    }
    outline
}
