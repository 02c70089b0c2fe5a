//! Just enough of Rust's grammar to tell a file's items apart.

use regex::regex;

use crate::code::{Code, Span};

const MAX_DEPTH: usize = 16;

pub struct Item<'a> {
    /// The file that it is in.
    pub code: &'a Code,

    /// The keyword, `!` for a macro call, or `#!` for an inner attribute.
    pub kind: &'a str,
    pub name: &'a str,
    /// The item with its attributes and documentation.
    pub span: Span,
    /// What stands between `#[` and `]`, without spaces.
    pub attributes: Vec<String>,
    /// The body with its braces.
    pub body: Option<Span>,
    /// The items inside a module or a macro call.
    pub children: Vec<Item<'a>>,
}

impl Item<'_> {
    pub fn is_test(&self) -> bool {
        let marks =
            regex!(r"^(\w+::)*(test|rstest|test_case|quickcheck|proptest|wasm_bindgen_test)($|\()");
        self.attributes
            .iter()
            .any(|attribute| marks.is_match(attribute))
    }

    pub fn is_only_for_tests(&self) -> bool {
        self.is_test()
            || self
                .attributes
                .iter()
                .any(|a| regex!(r"^cfg\((test\)|all\((.*,)?test[,)])").is_match(a))
            || self.kind == "mod" && matches!(self.name, "test" | "tests")
    }

    /// Counts the item's `cfg` attributes other than `cfg(test)`.
    pub fn conditions(&self) -> usize {
        self.attributes
            .iter()
            .filter(|a| a.starts_with("cfg(") && *a != "cfg(test)")
            .count()
    }

    /// Returns the text by which the item is recognised. A test's name is left out, so that it may be
    /// renamed.
    pub fn fingerprint(&self) -> String {
        let text = self.code.fingerprint(&self.span);
        if self.is_test() {
            text.replacen(&format!("fn {} ", self.name), "fn ", 1)
        } else {
            text
        }
    }

    /// Whether this is `mod name;`.
    pub fn is_declaration(&self) -> bool {
        self.kind == "mod" && self.body.is_none()
    }
}

pub fn parse(code: &Code) -> Vec<Item<'_>> {
    parse_within(code, code.all(), 0)
}

/// Returns every item, at any depth, that holds no others.
pub fn leaves<'a>(items: &'a [Item]) -> Vec<&'a Item<'a>> {
    items
        .iter()
        .flat_map(|item| {
            if item.children.is_empty() {
                vec![item]
            } else {
                leaves(&item.children)
            }
        })
        .collect()
}

fn parse_within(code: &Code, mut rest: Span, depth: usize) -> Vec<Item<'_>> {
    let mut items = Vec::new();
    while let Some(mut item) = next(code, &rest) {
        rest.start = item.span.end;
        if let Some(body) = &item.body
            && matches!(item.kind, "mod" | "!")
            && depth < MAX_DEPTH
        {
            item.children = parse_within(code, body.start + 1..body.end - 1, depth + 1);
        }
        items.push(item);
    }
    items
}

fn next<'a>(code: &'a Code, rest: &Span) -> Option<Item<'a>> {
    let skip_space = |at: usize| rest.end - code.code(&(at..rest.end)).trim_start().len();
    let first = Some(skip_space(rest.start)).filter(|&at| at < rest.end)?;
    let start = documentation_start(code, rest.start..first);
    let mut item = Item {
        code,
        kind: "",
        name: "",
        span: start..rest.end,
        attributes: vec![],
        body: None,
        children: vec![],
    };

    let mut at = first;
    while let Some(opener) = regex!(r"^#!?\s*\[").find(code.code(&(at..rest.end))) {
        let end = code.close(at + opener.end() - 1).min(rest.end);
        item.attributes.push(
            code.source(&(at + opener.end()..end - 1))
                .split_whitespace()
                .collect(),
        );
        if opener.as_str().starts_with("#!") {
            return Some(Item {
                kind: "#!",
                span: first..end,
                ..item
            });
        }
        at = skip_space(end);
    }

    let header = regex!(
        r#"(?x)^(?:pub\b\s*(?:\([^)]*\))?\s*)? (?:(?:async|unsafe|extern|"~*")\s+)* (?:const\s+(?:unsafe\s+)?(fn)|([\w:]+))
           \s*(!)?\s*(\w*)"#
    );
    if let Some(found) = header.captures(code.code(&(at..rest.end))) {
        let part = |index| found.get(index).map(|part| part.as_str());
        item.name = part(4).unwrap_or_default();
        item.kind = part(3)
            .filter(|_| item.name.is_empty())
            .or(part(1))
            .or(part(2))
            .unwrap_or_default();
    }
    let needs_semicolon = matches!(item.kind, "use" | "const" | "static" | "type");
    while at < rest.end
        && let Some(&byte) = code.masked.as_bytes().get(at)
    {
        let end = if b"([{".contains(&byte) {
            code.close(at).min(rest.end)
        } else {
            at + 1
        };
        if byte == b';' || byte == b'{' && !needs_semicolon {
            item.body = (byte == b'{').then_some(at..end);
            item.span.end = end;
            break;
        }
        at = end;
    }
    Some(item)
}

/// Returns where the `///` lines in the gap before an item begin.
fn documentation_start(code: &Code, gap: Span) -> usize {
    let found = regex!(r"(?m)^[ \t]*///").find(code.source(&gap));
    found.map_or(gap.end, |found| gap.start + found.end() - "///".len())
}
