//! The languages whose tests are counted, a file each.

mod go;
mod javascript;
pub mod python;
pub mod rust;
mod shell;

use ralph_files::paths;
use regex::{Regex, regex};

use crate::code::{Code, Lexer, Span};

pub struct Language {
    pub extensions: &'static [&'static str],
    pub lexer: Lexer,
    /// Whether the usual runners look for tests in a file of this path.
    pub discovers: fn(&str) -> bool,
    pub outline: fn(&str, &Code) -> TestOutline,
}

const ALL: [&Language; 5] = [
    &go::GO,
    &javascript::JAVASCRIPT,
    &python::PYTHON,
    &rust::RUST,
    &shell::SHELL,
];

pub fn of(path: &str) -> Option<&'static Language> {
    ALL.into_iter()
        .find(|language| language.extensions.contains(&paths::extension(path)))
}

#[derive(Default)]
pub struct TestOutline {
    pub tests: Vec<Test>,
    /// Functions that no runner picks up and nothing in the file calls.
    pub inactive: Vec<Test>,
    /// Markers that keep a test from running, or from failing.
    pub skips: usize,
    /// What has meaning here though no token shows it, by place: indentation, comments that the
    /// runner reads.
    pub layout: Vec<(usize, String)>,
}

pub struct Test {
    pub name: String,
    pub span: Span,
    /// The fingerprint of its body, by which it is known under another name or in another file.
    pub body: String,
    /// Conditions on its running, such as build tags. A new test may have some; an old one gains
    /// none.
    pub conditions: usize,
}

impl Test {
    fn new(code: &Code, name: &str, span: Span, body: &Span) -> Self {
        let returns_at_once =
            regex!(r#"^[\s{]*("~*"\s*)?return( +(0|None|Ok\(\(\)\)))? *[;\r\n][\s;]*[^\s;})]"#);

        Self {
            name: name.to_owned(),
            span,
            body: code.fingerprint(body),
            conditions: returns_at_once.is_match(code.code(body)).into(),
        }
    }
}

impl TestOutline {
    /// Begins an outline, with a skip for each match of `marker`.
    fn with_skips(code: &Code, marker: &Regex) -> Self {
        Self {
            skips: marker.find_iter(&code.masked).count(),
            ..Self::default()
        }
    }

    fn add_function(&mut self, code: &Code, function: Test, is_test: bool) {
        if is_test {
            self.tests.push(function);
        } else if code.mentions(&function.name) <= 1 {
            self.inactive.push(function);
        }
    }
}
