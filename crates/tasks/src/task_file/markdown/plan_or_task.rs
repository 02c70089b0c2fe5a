//! Telling a plan from one task, and refusing a file that may be either.

use std::path::Path;

use ralph_model::plan::Layout;
use regex::regex;

use super::layout::layout_of;
use super::page::{Line, Page, Purpose, is_phase, last_word};
use super::sections;
use crate::error::Problem;
use crate::syntax::markdown::{self, Kind};
use crate::task_file::keywords;

/// The most boxes that are taken for the details of one task, where they could be stories.
const FEW_BOXES: usize = 10;
/// The most lines of prose in a plan that is little but a list.
const INTRODUCTION_LINES: usize = 3;
const USE_BOXES: &str = "Write each as `- [ ] What to do`";

/// What a file's name says that it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Name {
    /// `PROMPT.md`, `TASK.md`
    Task,
    /// `tasks.md`, `fix_plan.md`
    List,
    /// `IMPLEMENTATION_PLAN.md`, `plans/export.md`: a list, or the design of one change.
    Plan,
    Other,
}

impl Name {
    fn of(file: &Path) -> Self {
        let stem = lower_case_stem(file);
        let words: Vec<_> = keywords::words(&stem).collect();
        let is_list = |word: &str| {
            matches!(
                word,
                "tasks" | "todo" | "todos" | "backlog" | "stories" | "checklist"
            )
        };
        match words[..] {
            _ if is_named_as_a_task(file) => Self::Task,
            ["fix", "plan"] => Self::List,
            [word] if is_list(word) => Self::List,
            [.., word] if is_list(word) => Self::Plan,
            ["tasks" | "plan", ..] | [.., "plan" | "roadmap"] => Self::Plan,
            _ if file
                .parent()
                .is_some_and(|folder| folder.ends_with("plans")) =>
            {
                Self::Plan
            }
            _ => Self::Other,
        }
    }
}

/// Returns whether `file` is a list of stories, and not one task. The error is for a file that may be either.
pub fn holds_stories(file: &Path, text: &str) -> Result<bool, Problem> {
    let page = Page::parse(text)?;
    let name = Name::of(file);
    if let Some(problem) = page.hidden_boxes() {
        return Err(problem);
    }
    let layout = layout_of(file, &page);
    if layout == Layout::Sections {
        return Ok(name != Name::Task || sections::find(&page).len() > 1);
    }
    let boxes = || page.checkboxes().map(|(line, _)| line);
    let work: Vec<_> = boxes().filter(|line| line.may_be_work()).collect();
    let size = |line: &Line| line.text.trim().len();
    let work_size: usize = work.iter().copied().map(size).sum();
    let prose_size: usize = outermost(&page)
        .filter(|line| line.is_prose())
        .map(size)
        .sum();
    let is_a_step = |line: &Line| {
        line.checkbox
            .as_ref()
            .is_some_and(|checkbox| is_phase(checkbox.title))
    };
    let is_called_work = layout != Layout::Checklist
        || work
            .iter()
            .any(|line| line.purpose == Purpose::Work || is_a_step(line));
    let are_details = |first: &Line| {
        !is_called_work
            && work.len() <= FEW_BOXES
            && work.iter().all(|line| line.section == first.section)
            && page
                .heading_over(first)
                .is_some_and(|heading| heading.level > 1)
    };
    let one_task = || unreadable_list(&page, name).map_or(Ok(false), Err);
    match (name, &work[..]) {
        (_, []) => {
            // So many criteria, or any in a list of tasks, may be those of several stories.
            let are_many =
                name == Name::List || (name == Name::Plan && boxes().count() > FEW_BOXES);
            boxes()
                .next()
                .filter(|_| are_many)
                .map_or_else(one_task, |first| Err(may_be_either(first)))
        }
        (Name::List, _) => Ok(true),
        _ if work_size >= prose_size => Ok(true),
        (Name::Task, [first, rest @ ..]) if rest.is_empty() || are_details(first) => one_task(),
        _ if is_called_work => Ok(true),
        (Name::Plan, _) if work_size * 10 >= prose_size => Ok(true),
        (_, [first, ..]) => Err(may_be_either(first)),
    }
}

fn may_be_either(first_box: &Line) -> Problem {
    let cause =
        "the boxes from here on may be stories, or parts of one task that the text describes";
    Problem::at(
        first_box.offset,
        cause,
        "Give `--checklist` to run each as a story",
    )
}

fn outermost<'a>(page: &'a Page<'a>) -> impl Iterator<Item = &'a Line<'a>> {
    page.lines
        .iter()
        .filter(|line| markdown::indent_width(line.text) < 2)
}

fn first_of_several<'a>(mut lines: impl Iterator<Item = &'a Line<'a>>) -> Option<&'a Line<'a>> {
    lines.next().filter(|_| lines.next().is_some())
}

/// Reports what may be a list of stories, in a form that has no reader.
fn unreadable_list(page: &Page, name: Name) -> Option<Problem> {
    if let Some(head) = page.lines.iter().find(|line| is_head_of_tasks(line, name)) {
        return Some(Problem::at(
            head.offset,
            "stories are not read from a table",
            USE_BOXES,
        ));
    }
    let by_name = || match name {
        Name::Task => None,
        Name::Other => bullets(page, name),
        Name::Plan => bullets(page, name).or_else(|| parts_of_a_plan(page)),
        Name::List => bullets(page, name).or_else(|| {
            first_of_several(
                page.lines
                    .iter()
                    .filter(|line| !line.is_blank() && !line.is_title()),
            )
        }),
    };
    let first = marked_otherwise(page).or_else(by_name)?;
    Some(Problem::at(
        first.offset,
        "this list may be one of stories, but has no boxes that Ralph can tick",
        USE_BOXES,
    ))
}

/// Recognises a table's head such as `| Task | Status |`. In a prompt, `| Feature | Status |` describes the product.
fn is_head_of_tasks(line: &Line, name: Name) -> bool {
    let has = |names: &[&str]| {
        let mut cells = line
            .text
            .split('|')
            .map(|cell| cell.trim_matches([' ', '\t', '*']));
        cells.any(|cell| names.iter().any(|name| cell.eq_ignore_ascii_case(name)))
    };
    let has_status = has(&["status", "done"]);
    let has_id = has(&["id", "#"]);
    line.is_prose()
        && match has(&["task", "story", "user story"]) {
            true => has_status || has_id,
            false => name != Name::Task && has_status && (has_id || has(&["title", "feature"])),
        }
}

/// Returns the start of a list with something open in it, whose items have a story's id, or a box of another kind: `☐`,
/// or one that is quoted, in a table or without a bullet.
fn marked_otherwise<'a>(page: &'a Page<'a>) -> Option<&'a Line<'a>> {
    let mark = regex!(
        r"(?x) ^ [\s>*+•0-9.)-]* (?: (?<open> \[\s?\] | [☐⬜🔲] | (?: US-?[0-9]+ | T[0-9]{3} ) \b )
                                       | \[[xX]\] | [☑✅✔] )
            | \| \s* (?: (?<open_cell> \[\s?\] | [☐⬜🔲] ) | \[[xX]\] | [☑✅✔] )"
    );
    let prose = page
        .lines
        .iter()
        .filter(|line| line.is_prose() && line.may_be_work());
    let marked: Vec<_> = prose
        .filter_map(|line| Some((line, mark.captures(line.text)?)))
        .collect();
    let has_open = marked
        .iter()
        .any(|(_, mark)| mark.name("open").or(mark.name("open_cell")).is_some());
    first_of_several(marked.iter().map(|&(line, _)| line)).filter(|_| has_open)
}

/// Returns the start of a list that is most of the file, or is under a heading such as `Tasks`.
fn bullets<'a>(page: &'a Page<'a>, name: Name) -> Option<&'a Line<'a>> {
    let is_item = |line: &&Line| line.is_prose() && markdown::after_bullet(line.text).is_some();
    let items = outermost(page).filter(is_item).count();
    let others = outermost(page).filter(|line| line.is_prose()).count() - items;
    let is_all_a_list =
        others == 0 || (name != Name::Other && others <= items.min(INTRODUCTION_LINES));
    let is_under_tasks = |line: &Line| {
        let word = page.heading_over(line).map(last_word);
        matches!(
            word.as_deref(),
            Some("tasks" | "stories" | "todo" | "backlog")
        ) || (name == Name::Plan && word.as_deref() == Some("steps"))
    };
    first_of_several(outermost(page).filter(|line| match line.heading() {
        Some(_) => is_under_tasks(line),
        None => is_item(line) && (is_all_a_list || is_under_tasks(line)),
    }))
}

/// Returns the first of several numbered phases, or of several open tasks in embedded JSON, YAML or XML.
fn parts_of_a_plan<'a>(page: &'a Page<'a>) -> Option<&'a Line<'a>> {
    let open_task =
        regex!(r#""passes":\s*false|^\s*"?status"?:\s*"?(?:pending|todo)\b|^\s*<task[\s>]"#);
    first_of_several(page.lines.iter().filter(|line| match &line.kind {
        Kind::Heading(heading) => is_phase(&heading.text),
        _ => open_task.is_match(line.text),
    }))
}

/// Returns whether `file` has a name that loops give their one task, such as `TASK.txt` or `PROMPT_build.md`.
pub fn is_named_as_a_task(file: &Path) -> bool {
    let name = lower_case_stem(file);
    matches!(&*name, "task" | "ralph") || name.split(['_', '-', '.']).next() == Some("prompt")
}

fn lower_case_stem(file: &Path) -> String {
    file.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}
