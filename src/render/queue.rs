//! The queue and its pull requests, for a terminal.

#[cfg(test)]
pub mod tests;

use console::style;
use jiff::Timestamp;
use ralph_model::queue::{ItemState, ItemStatus, PullStatus, QueueStatus, Trigger};
use ralph_model::{ItemId, text};

use super::status::RunListing;
use super::{Clock, Table, name, only_if, optional, path, prose};
use crate::inbox::commands::Commands;

pub const HELD_UP: &str =
    "The daemons are down, so the queue waits. `ralph queue resume` starts them.";

pub fn empty(listing: RunListing) -> &'static str {
    match listing {
        RunListing::OneProject => {
            "This project's queue is empty. `ralph queue add` adds to it, and `ralph queue --all` lists every project's."
        }
        RunListing::AllProjects => "The queue is empty. `ralph queue add` adds to it.",
    }
}

/// Lists the items and the pull requests, with at most `rows` of each.
pub fn list(
    queue: &QueueStatus,
    listing: RunListing,
    rows: usize,
    clock: &Clock,
    width: Option<usize>,
) -> String {
    let all = only_if(matches!(listing, RunListing::AllProjects), " --all");
    let section = |title: String, table: Table, total: usize, command: &str| {
        let left = total.saturating_sub(rows);
        let more = format!("\nand {left} more, in `ralph {command}{all} --json`");
        let (title, more) = (style(title).bold(), only_if(left > 0, &more));
        format!("{title}\n{}{more}", table.render(width))
    };
    let (items, pulls) = (&queue.items, &queue.pull_requests);
    let mut sections = Vec::new();
    if !items.is_empty() {
        let title = format!("Queue: {}", counts(items));
        let table = item_table(&first(items, rows), listing, clock);
        sections.push(section(title, table, items.len(), "queue"));
    }
    if !pulls.is_empty() {
        let title = "Pull requests that Ralph follows".to_owned();
        let table = pull_table(&pulls[..pulls.len().min(rows)]);
        sections.push(section(title, table, pulls.len(), "status"));
    }
    sections.join("\n\n")
}

/// `1 running, 3 waiting, 2 scheduled`
pub fn counts(items: &[ItemStatus]) -> String {
    let states = [ItemState::Running, ItemState::Waiting, ItemState::Scheduled];
    let counts = states.into_iter().filter_map(|state| {
        let count = items.iter().filter(|item| item.state == state).count();
        (count > 0).then(|| format!("{count} {state}"))
    });
    Vec::from_iter(counts).join(", ")
}

/// Returns at most `count` of `items`, in their order: those that run, and the first of the others.
pub fn first(items: &[ItemStatus], count: usize) -> Vec<&ItemStatus> {
    let mut places = Vec::from_iter(0..items.len());
    places.sort_by_key(|&place| items[place].state != ItemState::Running);
    places.truncate(count);
    places.sort_unstable();
    places.into_iter().map(|place| &items[place]).collect()
}

fn item_table(items: &[&ItemStatus], listing: RunListing, clock: &Clock) -> Table {
    let mut table = Table::headed(&["ITEM", "STATE", "RUN OR NEXT", "WORK"]);
    for item in items {
        let state = match item.state {
            ItemState::Running => style(item.state).green(),
            ItemState::Waiting => style(item.state).yellow(),
            ItemState::Scheduled => style(item.state).cyan(),
        };
        let when = match (&item.run, item.next) {
            (Some(run), _) => name(run),
            (None, Some(next)) => clock.minute(next),
            (None, None) => "-".to_owned(),
        };
        let project = matches!(listing, RunListing::AllProjects).then(|| path(&item.project));
        let reason = (!item.reason.is_empty()).then(|| prose(&item.reason));
        let notes = optional(" · ", project) + &optional(" · ", reason);
        let work = format!("{}{}", name(&item.title), style(notes).dim());
        table.row(&[&name(&item.id), &state, &when, &work]);
    }
    table
}

fn pull_table(pulls: &[PullStatus]) -> Table {
    let mut table = Table::headed(&["ID", "ADDRESS", "WORK"]);
    for pull in pulls {
        let notes = style(optional(" · ", pull_notes(pull))).dim();
        let work = format!("{}{notes}", name(&pull.title));
        table.row(&[&name(&pull.id), &prose(&pull.url), &work]);
    }
    table
}

/// `issue 7, 2 follow-ups, one under way`, unless there is nothing to say.
pub fn pull_notes(pull: &PullStatus) -> Option<String> {
    let follow_ups = text::count(pull.follow_ups as usize, "follow-up", "follow-ups");
    let notes = [
        pull.issue.map(|issue| format!("issue {issue}")),
        (pull.follow_ups > 0).then_some(follow_ups),
        pull.is_busy.then(|| "being worked on".to_owned()),
    ];
    let notes = Vec::from_iter(notes.into_iter().flatten());
    (!notes.is_empty()).then(|| notes.join(", "))
}

/// Says when a new item starts. `times` are a schedule's first.
pub fn added(trigger: &Trigger, times: &[Timestamp], clock: &Clock) -> String {
    match trigger {
        Trigger::Once { at, after } => {
            let at = at.map(|at| format!(" on {} ({})", clock.minute(at), clock.relative(at)));
            let after = after.as_ref().map(|id| format!(" once {id} is done"));
            match (at, after) {
                (None, None) => "Queued. It starts when its turn comes.".to_owned(),
                (Some(when), None) | (None, Some(when)) => format!("Queued. It is due{when}."),
                (Some(at), Some(after)) => format!("Queued. It is due{at},{after}."),
            }
        }
        Trigger::Every { zone, .. } => {
            let times = Vec::from_iter(times.iter().map(|at| clock.minute(*at))).join(", ");
            format!("Scheduled for {times}, and so on ({}).", name(zone))
        }
        Trigger::Label(label) => format!(
            "Queued. Each open issue with the label `{}` gets a run.",
            name(label)
        ),
    }
}

/// Says what came of taking `id` out of the queue as it stood `before`.
pub fn removed(before: &QueueStatus, id: &ItemId) -> String {
    if let Some(pull) = before.pull_requests.iter().find(|pull| pull.id == *id) {
        let url = prose(&pull.url);
        return format!("stopped following {url}, which stays as it is");
    }
    let item = before.items.iter().find(|item| item.id == *id);
    let title = item.map(|item| format!(" ({})", name(&item.title)));
    let run = item.and_then(|item| item.run.as_ref()).map(|run| {
        let stop = Commands::naming(run).plain("stop");
        format!("; its run goes on, and stays on its branch. `{stop}` ends it")
    });
    format!("removed {id}{}{}", optional("", title), optional("", run))
}
