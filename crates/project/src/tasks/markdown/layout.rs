//! Telling what a Markdown file's stories are, and whether it has any.

use std::collections::HashSet;
use std::path::Path;

use ralph_ipc::plan::Layout;

use super::checkbox::{self, Number};
use super::page::{Kind, Line, Page, Purpose};
use super::sections;
use crate::tasks::error::Problem;
use crate::tasks::is_named_as_a_task;

/// How the stories of `file` are laid out.
pub fn layout(file: &Path, text: &str) -> Result<Layout, Problem> {
    Ok(layout_of(file, &Page::parse(text)?))
}

fn layout_of(file: &Path, page: &Page) -> Layout {
    let indent = |line: &Line| checkbox::indent_width(line.text);
    let margin = page.checkboxes().map(|(line, _)| indent(line)).min().unwrap_or(0);
    let outermost = page.checkboxes().filter(|(line, _)| indent(line) < margin + 2);
    let numbers: Vec<_> = outermost
        .map(|(line, checkbox)| (line, Number::of(checkbox.title)))
        .filter_map(|(line, number)| (number.is_some() || is_work(line)).then_some(number))
        .collect();
    let numbered = numbers.iter().flatten().count();
    let is_spec_kit = numbers.iter().flatten().filter(|number| number.id.starts_with('T')).count() > 1;

    if !is_spec_kit && has_sections(page) {
        Layout::Sections
    } else if !is_spec_kit && (numbered == 0 || numbered * 2 < numbers.len()) {
        Layout::Plain
    } else if file.iter().any(|folder| folder == ".kiro")
        || page.lines.iter().any(|line| line.text.contains("_Requirements:"))
    {
        Layout::Kiro
    } else {
        Layout::Numbered
    }
}

/// Whether the file has story headings, and most of its work is under them.
fn has_sections(page: &Page) -> bool {
    let sections = sections::find(page);
    let inside: HashSet<_> =
        sections.iter().flat_map(sections::Section::checkboxes).map(|(line, _)| line.offset).collect();
    let outside = page.checkboxes().filter(|(line, _)| is_work(line) && !inside.contains(&line.offset));
    (sections.len() > 1 || sections.iter().any(sections::Section::stands_alone))
        && outside.count() <= inside.len()
}

fn is_work(line: &Line) -> bool {
    matches!(line.purpose, Purpose::Work | Purpose::Unknown)
}

/// Whether `file` is a list of stories, and not one task. The error is for a file that may be either.
pub fn holds_stories(file: &Path, text: &str) -> Result<bool, Problem> {
    let page = Page::parse(text)?;
    let name = file.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_named_as_a_list = Purpose::of(&name) == Purpose::Work;
    let work: Vec<_> = page.checkboxes().map(|(line, _)| line).filter(|line| is_work(line)).collect();
    let layout = layout_of(file, &page);
    let Some(first) = work.first() else {
        let has_boxes = page.checkboxes().next().is_some();
        if layout == Layout::Sections || (has_boxes && is_named_as_a_list) {
            return Ok(true);
        }
        let hides_boxes = |_: &Problem| !has_boxes && text.contains("[ ]");
        let list = || list_without_boxes(&page, is_named_as_a_list).filter(|_| !is_named_as_a_task(file));
        return page
            .doubts()
            .find(hides_boxes)
            .or_else(|| status_table(&page))
            .or_else(list)
            .map_or(Ok(false), Err);
    };
    let size = |line: &Line| line.text.trim().len();
    let prose = page.lines.iter().filter(|line| matches!(line.kind, Kind::Prose));
    let prose: usize = prose.filter(|line| checkbox::indent_width(line.text) < 2).map(size).sum();
    if layout != Layout::Plain
        || is_named_as_a_list
        || work.iter().any(|line| line.purpose == Purpose::Work)
        || work.iter().map(|line| size(line)).sum::<usize>() >= prose
    {
        return Ok(true);
    }
    Err(Problem::at(
        first.offset,
        "the boxes from here on may be stories, or parts of one task that the text describes",
        "Give `--checklist` to run each as a story",
    ))
}

/// The start of a list that is most of the file, or is under a heading such as `Tasks`.
fn list_without_boxes(page: &Page, is_named_as_a_list: bool) -> Option<Problem> {
    let outermost = || page.lines.iter().filter(|line| checkbox::indent_width(line.text) < 2);
    let is_prose = |line: &&Line| matches!(line.kind, Kind::Prose);
    let is_item = |line: &&Line| is_prose(line) && checkbox::after_bullet(line.text).is_some();
    let others = outermost().filter(is_prose).count() - outermost().filter(is_item).count();
    let is_all_a_list = others == 0 || (is_named_as_a_list && outermost().filter(is_item).count() >= others);
    let is_under_tasks = |line: &Line| {
        let heading = line.section.and_then(|index| page.lines[index].heading());
        heading
            .is_some_and(|heading| matches!(&*heading.last_word(), "tasks" | "stories" | "todo" | "backlog"))
    };
    let mut listed = outermost().filter(|line| match line.heading() {
        Some(_) => is_under_tasks(line),
        None => is_item(line) && (is_all_a_list || is_under_tasks(line)),
    });
    let (first, _) = listed.next().zip(listed.next())?;
    let cause = "this list may be one of stories, but has no boxes to tick";
    Some(Problem::at(first.offset, cause, "Write each as `- [ ] What to do`"))
}

/// The head of a table such as `| Task | Status |`.
fn status_table(page: &Page) -> Option<Problem> {
    let head = page.lines.iter().filter(|line| matches!(line.kind, Kind::Prose)).find(|line| {
        let has = |names: &[&str]| {
            let mut cells = line.text.split('|').map(|cell| cell.trim_matches([' ', '\t', '*']));
            cells.any(|cell| names.iter().any(|name| cell.eq_ignore_ascii_case(name)))
        };
        has(&["status", "done"]) && has(&["task", "story", "user story", "title", "feature"])
    })?;
    Some(Problem::at(head.offset, "stories are not read from a table", "Write each as `- [ ] What to do`"))
}
