//! The inbox's items about the queue.

use jiff::Timestamp;
use ralph_model::queue::{QueueNeed, QueueNeedKind, QueueStatus};
use ralph_model::text;

use super::{Item, Kind, Surroundings, commands, id};

/// Returns the items of `queue` that have not been dismissed. If the executor is down, `down_since` says since when.
pub fn items(
    queue: &QueueStatus,
    down_since: Option<Timestamp>,
    around: &Surroundings,
) -> Vec<Item> {
    let needs = queue.needs.iter().map(|need| of_need(need, around));
    let all = needs.chain(down_since.and_then(|since| interruption(queue, since)));
    all.filter(|item| !around.dismissed.contains(&item.id))
        .collect()
}

/// One item stands for every project's work, and names the project that is first in the queue.
fn interruption(queue: &QueueStatus, since: Timestamp) -> Option<Item> {
    let of_pulls = queue.pull_requests.iter().map(|pull| &pull.project);
    let of_items = queue.items.iter().map(|item| &item.project);
    let project = of_items.chain(of_pulls).next()?;
    let work = [
        (queue.items.len(), "item", "items"),
        (queue.pull_requests.len(), "pull request", "pull requests"),
    ];
    let work = work.into_iter().filter(|(count, ..)| *count > 0);
    let work = Vec::from_iter(work.map(|(count, one, many)| text::count(count, one, many)));
    Some(Item {
        id: id("queue", &format!("interrupted {since}")),
        project: project.clone(),
        run: None,
        story: None,
        queue_item: None,
        title: "The queue".to_owned(),
        kind: Kind::Interrupted,
        text: format!(
            "The executor is down, as after a reboot, so the queue stands still, with {}.",
            work.join(" and ")
        ),
        since,
        advice: "Start the daemons again:",
        command: "ralph queue resume".to_owned(),
        instructions: None,
        project_missing: false,
    })
}

fn of_need(need: &QueueNeed, around: &Surroundings) -> Item {
    let kind = Kind::Queue(need.kind);
    // One label may have several such issues. Any other need stays the same when its cause is put in other words.
    let detail = match need.kind {
        QueueNeedKind::Untrusted => format!("{} {}", need.title, need.text),
        _ => String::new(),
    };
    let id = id(
        need.item.as_str(),
        &format!("{} {} {detail}", kind.label(), need.since),
    );
    let project_missing = around.missing_projects.contains(&need.project);
    let resume = || commands::queue("resume", &need.item);
    let (advice, command) = match need.kind {
        _ if project_missing => (
            "The project's folder has been moved or deleted. Put it back, or take this out of the queue:",
            commands::queue("remove", &need.item),
        ),
        QueueNeedKind::Failing => (
            "It is tried again by itself, ever less often. Fix the cause; then, to try it now:",
            resume(),
        ),
        QueueNeedKind::Deadline => (
            "To let all of it go on, until the next such time:",
            resume(),
        ),
        QueueNeedKind::Stranded => ("To start it all the same:", resume()),
        QueueNeedKind::FollowUpsSpent => ("To allow as many follow-ups again:", resume()),
        QueueNeedKind::Untrusted => (
            "Settle it on the forge, or leave this:",
            commands::dismiss(&id),
        ),
    };
    Item {
        id,
        project: need.project.clone(),
        run: need.run.clone(),
        story: None,
        queue_item: Some(need.item.clone()),
        title: text::line(&around.mask.text(&need.title), 200),
        kind,
        text: text::printable(around.mask.text(&need.text).trim()),
        since: need.since,
        advice,
        command,
        instructions: None,
        project_missing,
    }
}
