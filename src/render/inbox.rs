//! The inbox, for a terminal.

use console::style;
use ralph_model::need::NeedKind;
use ralph_model::text;

use super::{Clock, hang, name, optional, path};
use crate::inbox::commands::Commands;
use crate::inbox::{Item, Kind};

/// Begins each line of an item's text, so that no agent's words can pass for Ralph's.
const QUOTE: &str = "  │ ";

pub fn list(items: &[Item], clock: &Clock, width: Option<usize>) -> String {
    if items.is_empty() {
        return "Nothing needs you.".to_owned();
    }
    let count = text::count(items.len(), "thing needs", "things need");
    let end =
        format!("{count} you. `ralph inbox --dismiss ID` hides one that you choose to leave.");
    let items = items.iter().map(|it| item(it, clock, width));
    Vec::from_iter(items.chain([end])).join("\n\n")
}

/// `US-2 Take payments`, or the run's title.
pub fn subject(item: &Item) -> String {
    name(optional("", item.story.as_ref()) + " " + &item.title)
}

fn item(item: &Item, clock: &Clock, width: Option<usize>) -> String {
    let kind = style(item.kind.label()).bold();
    let kind = match item.kind {
        Kind::Run(NeedKind::Login | NeedKind::Setup) | Kind::Interrupted => kind.red(),
        _ => kind.yellow(),
    };
    let queued = optional(" · item ", item.queue_item.as_ref().map(name));
    let run = optional(" · run ", item.run.as_ref().map(name));
    let place = format!(
        "{} · {}{queued}{run} · {}",
        item.id,
        path(&item.project),
        clock.relative(item.since)
    );
    let mut lines = vec![
        hang(&format!("{kind}: "), &subject(item), width),
        style(hang("  ", &place, width)).dim().to_string(),
    ];
    let options = textwrap::Options::new(width.unwrap_or(usize::MAX))
        .initial_indent(QUOTE)
        .subsequent_indent(QUOTE)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let words = item.text.replace('\t', "    ");
    let quoted = textwrap::wrap(&words, options).into_iter();
    lines.extend(quoted.map(|line| line.trim_end().to_owned()));
    let command = |line: &str| format!("    {}", style(line).cyan());
    if let (Kind::Run(NeedKind::SetAside), Some(run), Some(story)) =
        (item.kind, &item.run, &item.story)
        && !item.project_missing
    {
        lines.push("  Read the work:".to_owned());
        lines.push(command(&Commands::naming(run).diff_set_aside(story)));
    }
    lines.push(hang("  ", item.advice, width));
    lines.push(command(&item.command));
    lines.join("\n")
}
