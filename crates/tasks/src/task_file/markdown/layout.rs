//! Telling what a Markdown file's stories are.

use std::collections::HashSet;
use std::path::Path;

use ralph_model::plan::Layout;

use super::checkbox::Number;
use super::page::{Line, Page};
use super::sections;
use crate::error::Problem;
use crate::syntax::markdown;

/// Returns how the stories of `file` are laid out.
pub fn layout(file: &Path, text: &str) -> Result<Layout, Problem> {
    Ok(layout_of(file, &Page::parse(text)?))
}

pub fn layout_of(file: &Path, page: &Page) -> Layout {
    let indent = |line: &Line| markdown::indent_width(line.text);
    let margin = page
        .checkboxes()
        .map(|(line, _)| indent(line))
        .min()
        .unwrap_or(0);
    let outermost = page
        .checkboxes()
        .filter(|(line, _)| indent(line) < margin + 2);
    let numbers: Vec<_> = outermost
        .map(|(line, checkbox)| (line, Number::of(checkbox.title)))
        .filter_map(|(line, number)| (number.is_some() || line.may_be_work()).then_some(number))
        .collect();
    let numbered = numbers.iter().flatten().count();
    let is_spec_kit = numbers
        .iter()
        .flatten()
        .filter(|number| number.id.starts_with('T'))
        .count()
        > 1;

    if !is_spec_kit && has_sections(page) {
        Layout::Sections
    } else if !is_spec_kit && (numbered == 0 || numbered * 2 < numbers.len()) {
        Layout::Checklist
    } else if file.iter().any(|folder| folder == ".kiro")
        || page
            .lines
            .iter()
            .any(|line| line.text.contains("_Requirements:"))
    {
        Layout::Kiro
    } else {
        Layout::Numbered
    }
}

/// Returns whether the file has story headings, and most of its work is under them.
fn has_sections(page: &Page) -> bool {
    let sections = sections::find(page);
    let inside: HashSet<_> = sections
        .iter()
        .flat_map(sections::Section::checkboxes)
        .map(|(line, _)| line.offset)
        .collect();
    let outside = page
        .checkboxes()
        .filter(|(line, _)| line.may_be_work() && !inside.contains(&line.offset));
    (sections.len() > 1 || sections.iter().any(sections::Section::stands_alone))
        && outside.count() <= inside.len()
}
