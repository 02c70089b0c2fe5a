//! What Ralph itself reads in a vision and in an architecture.

use std::path::Path;

use pulldown_cmark::{Event, Parser};
use ralph_model::settings::Gate;

use super::Error;
use crate::error::{Problem, named};
use crate::syntax::markdown::{self, Kind};

/// Returns the items under `Success Criteria` and the paragraphs that follow them, or its lines if it has no list.
pub fn success_criteria(vision: &str) -> Vec<String> {
    let section = markdown::section(vision, "success criteria").unwrap_or_default();
    let lines = || {
        let prose = section.iter().filter(|line| line.true_heading().is_none());
        prose.map(|line| {
            if line.kind == Kind::Blank {
                ""
            } else {
                line.text
            }
        })
    };
    let mut criteria: Vec<String> = Vec::new();
    let mut after_a_gap = false;
    for line in lines() {
        match (item(line), criteria.last_mut()) {
            (Some(criterion), _) => criteria.push(criterion.to_owned()),
            (None, _) if line.trim().is_empty() => {}
            (None, Some(last)) if line.starts_with([' ', '\t']) => {
                *last = format!("{last} {}", line.trim())
            }
            // What introduces a list is no criterion.
            (None, None) => {}
            (None, Some(_)) if line.trim_end().ends_with(':') => {}
            (None, Some(_)) if after_a_gap => criteria.push(line.trim().to_owned()),
            (None, Some(last)) => *last = format!("{last} {}", line.trim()),
        }
        after_a_gap = line.trim().is_empty();
    }
    if criteria.is_empty() {
        criteria.extend(lines().map(|line| line.trim().to_owned()));
    }
    criteria.retain(|criterion| criterion.contains(char::is_alphanumeric));
    criteria
}

/// Returns the items under `Gates`, each a name and a command: ``- test: `cargo test` ``.
pub fn gates(shown: &Path, architecture: &str) -> Result<Vec<Gate>, Error> {
    let mut gates: Vec<Gate> = Vec::new();
    let Some(section) = markdown::section(architecture, "gates") else {
        return Ok(gates);
    };
    for &markdown::Line { offset, text, .. } in &section {
        let Some(item) = item(text) else {
            continue;
        };
        let problem = match gate(item) {
            Some(gate) if gates.iter().all(|other| other.name != gate.name) => {
                gates.push(gate);
                continue;
            }
            Some(gate) => Problem::at(
                offset,
                format!("two gates are called {}", named(&gate.name)),
                "Rename one",
            ),
            None => Problem::at(
                offset,
                "this is no gate",
                "Write a name and a command, as in - test: `make test`",
            ),
        };
        return Err(problem.in_file(shown, architecture));
    }
    if gates.is_empty() {
        let remedy =
            "List each, as in - test: `make test`, or remove the section to have them detected";
        let offset = section
            .first()
            .map_or(architecture.len(), |line| line.offset);
        return Err(
            Problem::at(offset, "the section Gates lists no gate", remedy)
                .in_file(shown, architecture),
        );
    }
    Ok(gates)
}

/// Returns the words of a list item that is not nested, without any checkbox.
fn item(line: &str) -> Option<&str> {
    let words = markdown::after_bullet(line).filter(|_| markdown::indent_width(line) < 2)?;
    let mut boxes = ["[ ]", "[x]", "[X]"].iter();
    let unboxed = boxes.find_map(|checkbox| words.strip_prefix(checkbox));
    Some(unboxed.unwrap_or(words).trim())
}

fn gate(item: &str) -> Option<Gate> {
    let (name, rest) = item.split_once(':')?;
    let name = name.trim_matches(['*', '`', ' ']);
    let rest = rest.trim_start_matches(['*', ' ', '\t']);
    let Some(Event::Code(command)) = Parser::new(rest).nth(1) else {
        return None;
    };
    let command = command.trim();
    (!name.is_empty() && !command.is_empty()).then(|| Gate::new(name, command))
}
