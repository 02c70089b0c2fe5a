//! Groups the lines of a command's output into failures.

use std::collections::HashSet;
use std::ops::Range;

use super::lines::{Kind, Line};

/// This many lines in a row that do not look like a part of a failure end it.
const LONGEST_GAP: usize = 8;
/// How many plain lines are kept on each side of a failure that may lean on them.
const CONTEXT: usize = 2;

/// How well a block tells what failed, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Report,
    /// It looks like an error, but may be only a line of some program's log.
    Hint,
    /// It names a test, and gives no reason.
    Mention,
}

pub struct Block {
    pub rank: Rank,
    pub lines: Range<usize>,
    /// The line by which it was recognised.
    pub opening: usize,
    /// An earlier line that names its file.
    pub heading: Option<usize>,
}

/// Returns the failures in order. One that is printed twice is there once.
pub fn find(lines: &[Line]) -> Vec<Block> {
    let mut blocks = Vec::<Block>::new();
    let mut seen = HashSet::new();
    let (mut at, mut taken, mut unindented) = (0, 0, None);
    let mut is_pending = false;
    while let Some(line) = lines.get(at) {
        if line.kind != Kind::Blank && line.indent() == 0 {
            unindented = Some(at);
            // rspec numbers its skipped tests as it does its failures.
            is_pending = line.text.starts_with("Pending:");
        }
        let Some(rank) = rank_of(line).filter(|_| !is_pending) else {
            at += 1;
            continue;
        };
        let (start, end) = (start_of(lines, at, taken), end_of(lines, at));
        let heading = unindented.filter(|_| line.lacks_its_file());
        let own = if line.is_go_verdict() { start } else { at };
        let words = heading.into_iter().chain(own..end);
        let words = words.map(|at| lines[at].text.trim());
        let words = Vec::from_iter(words.filter(|text| !text.is_empty()));
        let is_bare = line.kind == Kind::Title && start == at && words.len() == 1;
        if seen.insert(words) {
            blocks.push(Block {
                rank: if is_bare { Rank::Mention } else { rank },
                lines: start..end,
                opening: at,
                heading,
            });
        }
        (at, taken) = (end, end);
    }
    blocks
}

fn rank_of(line: &Line) -> Option<Rank> {
    match line.kind {
        Kind::Banner | Kind::Title | Kind::Error => Some(Rank::Report),
        Kind::Exception | Kind::Suspect => Some(Rank::Hint),
        Kind::Mention => Some(Rank::Mention),
        _ => None,
    }
}

/// Returns where the failure that was recognised at `opening` starts. The lines before `taken` are another's.
fn start_of(lines: &[Line], opening: usize, taken: usize) -> usize {
    let line = &lines[opening];
    if line.is_go_verdict() {
        let mut printed = go_test_start(lines, opening)..opening;
        let first = printed.find(|&at| lines[at].kind != Kind::Passing);
        return first.unwrap_or(opening);
    }
    if !matches!(line.kind, Kind::Error | Kind::Exception | Kind::Suspect) || line.lacks_its_file()
    {
        return opening;
    }
    let before = lines[taken..opening].iter().rev().take(CONTEXT);
    let is_context = |line: &&Line| matches!(line.kind, Kind::Plain | Kind::Detail);
    opening - before.take_while(is_context).count()
}

/// Returns where `go test -v` began the test whose verdict is at `verdict`, or else that place itself.
fn go_test_start(lines: &[Line], verdict: usize) -> usize {
    let before = lines[..verdict].iter().rev();
    let mut since_last_verdict = before.take_while(|it| !it.text.starts_with("--- "));
    let printed = since_last_verdict.position(|it| it.begins_go_test(&lines[verdict]));
    verdict - printed.unwrap_or(0)
}

fn end_of(lines: &[Line], opening: usize) -> usize {
    let first = &lines[opening];
    let mut end = opening + 1;
    let mut gap = 0;
    for (at, line) in lines.iter().enumerate().skip(end) {
        match belongs(first, line, end - opening) {
            Belongs::No => break,
            Belongs::Yes => (end, gap) = (at + 1, 0),
            Belongs::Perhaps if gap == LONGEST_GAP => break,
            Belongs::Perhaps => gap += 1,
        }
    }
    if first.kind != Kind::Mention && !first.lacks_its_file() {
        let after = lines[end..].iter().take(CONTEXT.min(gap));
        end += after.take_while(|line| line.kind == Kind::Plain).count();
    }
    end + usize::from(lines.get(end).is_some_and(|line| line.kind == Kind::Blank))
}

enum Belongs {
    Yes,
    /// Only if a later line does.
    Perhaps,
    No,
}

/// Whether `line` is a part of the failure that `first` opened, and that has `length` lines so far.
fn belongs(first: &Line, line: &Line, length: usize) -> Belongs {
    let is_deeper = line.indent() > first.indent();
    match (first.kind, line.kind) {
        (Kind::Mention, _) | (_, Kind::Banner) => Belongs::No,
        // A test may print anything, even another runner's output.
        (Kind::Banner, _) if !line.ends_banner() => Belongs::Yes,
        (Kind::Title, Kind::Title) if is_deeper && first.is_go_verdict() => Belongs::Yes,
        (Kind::Title, Kind::Passing) if is_deeper => Belongs::Perhaps,
        (_, Kind::Summary | Kind::Section | Kind::Passing | Kind::Title | Kind::Mention) => {
            Belongs::No
        }
        (Kind::Title, Kind::Error) if is_deeper || line.text.starts_with("panic: ") => Belongs::Yes,
        (_, Kind::Error) => Belongs::No,
        (_, Kind::Blank) => Belongs::Perhaps,
        _ if is_deeper => Belongs::Yes,
        (Kind::Title, Kind::Exception) | (_, Kind::Detail) => Belongs::Yes,
        // The last line of a traceback, or the start of one that it led to.
        (Kind::Suspect, Kind::Exception) => Belongs::Yes,
        (Kind::Suspect, Kind::Suspect) if length > 1 && line.text.starts_with("Traceback") => {
            Belongs::Yes
        }
        (_, Kind::Exception | Kind::Suspect) => Belongs::No,
        _ => Belongs::Perhaps,
    }
}
