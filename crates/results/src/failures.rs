//! Fits a failed command's output into a prompt: the failures themselves, whole, and the closing summary.

mod blocks;
mod cause;
mod lines;

use std::borrow::Cow;
use std::ops::Range;

use ralph_model::text;

use self::blocks::{Block, Rank};
pub use self::cause::first_failure;
use self::lines::{Kind, Line};

/// The most that a line which says what is left out can take.
const NOTE_BYTES: usize = 72;
const SUMMARY_LINES: usize = 8;
const LAST_LINES: usize = 20;

/// Returns `output` without colours and the lines of tests that passed. If that is over `bytes`, returns as many whole
/// failures as fit and the closing summary, and says what is left out.
pub fn failures(output: &str, bytes: usize) -> String {
    let lines = lines::read(output);
    let shown = lines.iter().filter(|line| line.kind != Kind::Passing);
    let whole = Vec::from_iter(shown.map(|line| &*line.text)).join("\n");
    let whole = whole.trim_start_matches('\n').trim_end();
    if whole.len() <= bytes {
        return whole.to_owned();
    }
    let blocks = blocks::find(&lines);
    let mut excerpt = Excerpt::new(&lines, bytes);
    excerpt.choose(&blocks);
    let mut written = excerpt.write(&blocks);
    // There may be no room even for a note.
    written.truncate(written.floor_char_boundary(bytes));
    written
}

/// The lines that are chosen so far, and the room that is left.
struct Excerpt<'a> {
    lines: &'a [Line<'a>],
    kept: Vec<bool>,
    room: usize,
    longest_line: usize,
}

impl<'a> Excerpt<'a> {
    fn new(lines: &'a [Line<'a>], bytes: usize) -> Self {
        Self {
            lines,
            kept: vec![false; lines.len()],
            room: bytes.saturating_sub(NOTE_BYTES),
            longest_line: (bytes / 5).max(160),
        }
    }

    fn choose(&mut self, blocks: &[Block]) {
        let all = 0..self.lines.len();
        let is_summary = |at: &usize| self.lines[*at].kind == Kind::Summary;
        let summary = all.clone().rev().filter(is_summary).take(SUMMARY_LINES);
        self.keep_lines(Vec::from_iter(summary), self.room / 4);

        // Without a report, what went wrong may well be in lines that were not recognised.
        let is_sure = blocks.iter().any(|block| block.rank == Rank::Report);
        if !is_sure {
            self.keep_lines(all.clone().rev(), self.room / 3);
        }
        // The last lines stop short of a failure, so as not to show a part of one.
        let explained = blocks.iter().filter(|block| block.rank == Rank::Report);
        let after = explained.map(|block| block.lines.end).max().unwrap_or(0);
        let last_lines = (after..all.end).rev().take(LAST_LINES);
        self.keep_lines(last_lines.clone(), self.room / 12);

        if self.keep_blocks(blocks, Rank::Report) {
            self.keep_lines(last_lines, self.room / 2);
            let spared = if is_sure { self.room * 2 / 3 } else { 0 };
            self.room -= spared;
            self.keep_blocks(blocks, Rank::Hint);
            self.room += spared;
        }
        self.keep_blocks(blocks, Rank::Mention);
        if !is_sure {
            self.keep_lines(all.clone(), self.room / 4);
            self.keep_lines(all.rev(), self.room);
        }
    }

    /// Keeps the blocks of `rank`, first ones first. Returns whether all of them fit.
    fn keep_blocks(&mut self, blocks: &[Block], rank: Rank) -> bool {
        let blocks = Vec::from_iter(blocks.iter().filter(|block| block.rank == rank));
        let cost_of = |block: &&Block| self.cost(block.lines.clone());
        let costs = Vec::from_iter(blocks.iter().map(cost_of));
        let all_room = self.room;
        let mut later: usize = costs.iter().sum();
        for (block, cost) in blocks.into_iter().zip(costs) {
            later -= cost;
            let heading = block.heading.map_or(0..0, |at| at..at + 1);
            let whole = self.cost(heading.clone()) + self.cost(block.lines.clone());
            if whole <= self.room {
                self.keep(heading);
                self.keep(block.lines.clone());
            } else if whole > all_room && self.room >= all_room / 4 {
                self.keep_parts(block, self.room - later.min(self.room / 2));
            } else {
                return false;
            }
        }
        true
    }

    /// Keeps the start and the end of a block that could never fit, and the lines around its cause.
    fn keep_parts(&mut self, block: &Block, bytes: usize) {
        let spared = self.room - bytes;
        let lines = block.lines.clone();
        self.keep_lines(lines.clone(), bytes / 3);
        if let Some(cause) = cause::place(self.lines, block) {
            self.keep_lines(cause..lines.end, bytes / 4);
            self.keep_lines((lines.start..cause).rev(), bytes / 8);
        }
        self.keep_lines(lines.rev(), self.room - spared);
    }

    /// Keeps lines in this order until `bytes` are spent.
    fn keep_lines(&mut self, order: impl IntoIterator<Item = usize>, bytes: usize) {
        let spared = self.room - bytes;
        for at in order {
            if self.cost(at..at + 1) > self.room - spared {
                break;
            }
            self.keep(at..at + 1);
        }
    }

    fn keep(&mut self, lines: Range<usize>) {
        self.room = self.room.saturating_sub(self.cost(lines.clone()));
        self.kept[lines].fill(true);
    }

    /// Lines that touch none that are kept split a gap in two, and so cost a note too.
    fn cost(&self, lines: Range<usize>) -> usize {
        let around = lines.start.saturating_sub(1)..self.kept.len().min(lines.end + 1);
        let is_apart = !lines.is_empty() && !self.kept[around].contains(&true);
        let new = lines.filter(|&at| !self.kept[at]);
        let text: usize = new.map(|at| self.size(at).min(self.longest_line + 1)).sum();
        text + if is_apart { NOTE_BYTES } else { 0 }
    }

    fn size(&self, at: usize) -> usize {
        match &self.lines[at] {
            line if line.kind == Kind::Passing => 0,
            line => line.text.len() + 1,
        }
    }

    fn write(&self, blocks: &[Block]) -> String {
        // Lesser signs of failure mostly repeat the best ones, so they are not counted.
        let best = blocks.iter().map(|block| block.rank).min();
        let counted = blocks.iter().filter(|block| Some(block.rank) == best);
        let mut openings = counted.map(|block| block.opening).peekable();
        let mut written = Vec::new();
        let mut end = 0;
        for run in self.kept.chunk_by(|a, b| a == b) {
            let range = end..end + run.len();
            end = range.end;
            let within = std::iter::from_fn(|| openings.next_if(|&at| at < end)).count();
            let bytes: usize = range.clone().map(|at| self.size(at)).sum();
            if run[0] || bytes <= NOTE_BYTES / 2 {
                let lines = self.lines[range].iter();
                let shown = lines.filter(|line| line.kind != Kind::Passing);
                written.extend(shown.map(|line| shorten(&line.text, self.longest_line)));
            } else {
                written.push(note(bytes, within).into());
            }
        }
        written.join("\n").trim_matches('\n').to_owned()
    }
}

fn note(bytes: usize, failures: usize) -> String {
    match failures {
        0 => format!("[Cut: {bytes} bytes are left out here.]"),
        _ => {
            let more = text::count(failures, "more failure", "more failures");
            format!("[Cut: {bytes} bytes are left out here, with {more}.]")
        }
    }
}

/// Returns `line`, or its start and its end.
fn shorten(line: &str, bytes: usize) -> Cow<'_, str> {
    if line.len() <= bytes {
        return line.into();
    }
    let half = (bytes - note(line.len(), 0).len()) / 2;
    let (start, end) = (text::head(line, half), text::tail(line, half));
    let left_out = line.len() + 2 * text::ELLIPSIS.len() - start.len() - end.len();
    format!("{start}{}{end}", note(left_out, 0)).into()
}
