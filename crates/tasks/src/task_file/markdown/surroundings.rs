//! Sorting the text around the stories of a plan in Markdown: what is said of the plan, and what of some stories.

use std::iter::successors;

use super::page::{Line, Page};
use crate::syntax::jsonc::MAX_DEPTH;
use crate::syntax::markdown;
use crate::task_file::details::{belongs_to, detail};
use crate::task_file::keywords;
use crate::task_file::outline::{Outline, StoryDraft, split_part_of};

/// The words of headings that say only that work is listed, how urgent it is or how far it has come.
const LISTING_WORDS: &str = "task tasks todo todos to do list checklist plan backlog user stories steps roadmap work \
    items implementation priority critical high medium low optional p done completed remaining in progress";

/// A heading outside the stories, or the top of the file, with what is under it.
#[derive(Default)]
struct Block<'a> {
    heading: &'a str,
    level: usize,
    parent: Option<usize>,
    /// How many stories are under it, at any depth.
    stories: usize,
    /// What it says to those stories, and what to the whole plan.
    for_stories: String,
    for_plan: String,
}

struct Blocks<'a> {
    all: Vec<Block<'a>>,
    /// The block of each story, and of each line outside them.
    of_stories: Vec<usize>,
    of_lines: Vec<(usize, &'a Line<'a>)>,
}

/// Gives the plan and its stories the lines that are `outside` the stories. The plan has those above the first already.
pub fn add<'a>(outline: &mut Outline, page: &'a Page<'a>, outside: &[&Line]) {
    let mut blocks = Blocks::find(page, &outline.drafts, outside);
    blocks.share_out(&outline.drafts);
    let for_plan = blocks.all.iter().filter_map(|block| {
        let name = Some(block.heading).filter(|heading| !heading.is_empty());
        detail(name.unwrap_or("Other text"), block.for_plan.trim())
    });
    outline.plan.details.extend(for_plan);

    let drafts = &mut outline.drafts;
    let is_title = |block: &Block| {
        block.stories == drafts.len() && outline.plan.name.as_deref() == Some(block.heading)
    };
    let group = |block: &Block| match block.for_stories.trim() {
        "" if is_title(block) || only_lists(block.heading) => String::new(),
        text => summary(block.heading, text),
    };
    let groups = Vec::from_iter(blocks.all.iter().map(group));
    let mut wholes = vec![None; drafts.len()];
    for parent in drafts.iter().filter_map(|draft| draft.parent) {
        let story = &drafts[parent].story;
        wholes[parent]
            .get_or_insert_with(|| summary(&story.title, split_part_of(&story.description).1));
    }
    for (index, &block) in blocks.of_stories.iter().enumerate() {
        let parents = successors(drafts[index].parent, |&parent| drafts[parent].parent);
        let parents = parents.take(MAX_DEPTH).filter_map(|n| wholes[n].as_deref());
        let headings = blocks.outwards(block).map(|n| groups[n].as_str());
        let (named, _) = split_part_of(&drafts[index].story.description);
        let mut around = Vec::from_iter(parents.chain(headings).filter(|&it| Some(it) != named));
        around.reverse();
        let detail = belongs_to(around, drafts.len());
        drafts[index].story.details.extend(detail);
    }
}

impl<'a> Blocks<'a> {
    fn find(page: &'a Page<'a>, drafts: &[StoryDraft], outside: &[&Line]) -> Self {
        let mut blocks = Self {
            all: vec![Block::default()],
            of_stories: Vec::with_capacity(drafts.len()),
            of_lines: Vec::new(),
        };
        let mut starts = drafts.iter().map(|it| it.entry.span.start).peekable();
        let mut outside = outside.iter().map(|line| line.offset).peekable();
        let mut current = 0;
        for line in &page.lines {
            let is_story = starts.next_if_eq(&line.offset).is_some();
            let is_outside = outside.next_if_eq(&line.offset).is_some();
            let heading = line
                .heading()
                .filter(|_| is_story || (is_outside && markdown::indent_width(line.text) < 2));
            if let Some(heading) = heading {
                let is_above = |&n: &usize| blocks.all[n].level < heading.level;
                current = blocks.outwards(current).find(is_above).unwrap_or(0);
            }
            if is_story {
                blocks.of_stories.push(current);
                for n in Vec::from_iter(blocks.outwards(current)) {
                    blocks.all[n].stories += 1;
                }
                continue;
            } else if let Some(heading) = heading {
                blocks.all.push(Block {
                    heading: &heading.text,
                    level: heading.level,
                    parent: Some(current),
                    ..Block::default()
                });
                current = blocks.all.len() - 1;
            }
            if is_outside || line.is_blank() {
                blocks.of_lines.push((current, line));
            }
        }
        blocks
    }

    /// Text among some of the stories is for those. Text among all of them, or below the last, is for the plan.
    fn share_out(&mut self, drafts: &[StoryDraft]) {
        let start = |draft: Option<&StoryDraft>| draft.map_or(0, |it| it.entry.span.start);
        let (first, last) = (start(drafts.first()), start(drafts.last()));
        for &(block, line) in self.of_lines.iter().filter(|(_, it)| it.offset > first) {
            let has_stories = |&n: &usize| self.all[n].stories > 0;
            let group = self.outwards(block).find(has_stories).unwrap_or(0);
            let is_for_plan = line.offset > last || self.all[group].stories == drafts.len();
            // A section without stories stays whole, with the headings in it.
            let section = self.outwards(block).take_while(|&n| n != group).last();
            let owner = section.filter(|_| is_for_plan).unwrap_or(group);
            if owner == block
                && line
                    .heading()
                    .is_some_and(|it| it.text == self.all[block].heading)
            {
                continue;
            }
            let text = match is_for_plan {
                true => &mut self.all[owner].for_plan,
                false => &mut self.all[owner].for_stories,
            };
            if !line.is_blank() {
                text.extend([line.text.trim_end(), "\n"]);
            } else if !text.ends_with("\n\n") {
                text.push('\n');
            }
        }
    }

    /// Returns `block`, and then each block around it.
    fn outwards(&self, block: usize) -> impl Iterator<Item = usize> {
        successors(Some(block), |&n| self.all[n].parent)
    }
}

fn summary(title: &str, text: &str) -> String {
    format!("{title}\n{text}").trim().to_owned()
}

fn only_lists(heading: &str) -> bool {
    let is_listed = |word: &str| {
        LISTING_WORDS
            .split(' ')
            .any(|it| it.eq_ignore_ascii_case(word))
    };
    keywords::words(heading).all(is_listed)
}
