//! Measures a finished prompt.

use ralph_model::text;
use serde::Serialize;

/// A top-level heading and what is under it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Section {
    pub title: String,
    pub bytes: usize,
}

/// Divides all of `prompt` at its top-level headings. What is quoted has none.
pub fn sections(prompt: &str) -> Vec<Section> {
    let named = |title| Section {
        title: text::line(title, 80),
        bytes: 0,
    };
    let mut sections = Vec::new();
    let mut current = named("Opening");
    let mut fence = None;
    for line in prompt.split_inclusive('\n') {
        let ticks = line.len() - line.trim_start_matches('`').len();
        match (fence, line.strip_prefix("# ")) {
            (None, Some(title)) => sections.push(std::mem::replace(&mut current, named(title))),
            (None, None) if ticks >= 3 => fence = Some(ticks),
            (Some(opening), _) if ticks >= opening => fence = None,
            _ => {}
        }
        current.bytes += line.len();
    }
    sections.push(current);
    sections.retain(|section| section.bytes > 0);
    sections
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_heading_begins_no_section() {
        let found = sections("Hi\n# Job\n````\n```\n# Fake\n````\n## Part\n# End");
        let found = Vec::from_iter(found.iter().map(|it| (it.title.as_str(), it.bytes)));
        assert_eq!(found, [("Opening", 3), ("Job", 35), ("End", 5)]);
    }
}
