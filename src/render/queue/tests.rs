//! How the queue is shown; and sample items for other modules' tests.

use console::strip_ansi_codes;
use jiff::SignedDuration;
use ralph_model::queue::{QueueNeed, QueueNeedKind};

use super::*;
use crate::render::tests::clock;

pub fn item(number: usize) -> ItemStatus {
    ItemStatus {
        id: format!("q-{number}").into(),
        state: ItemState::Waiting,
        run: None,
        next: None,
        project: "/home/a/shop".into(),
        title: format!("Task {number}"),
        reason: String::new(),
        issue: None,
    }
}

fn running(number: usize) -> ItemStatus {
    ItemStatus {
        state: ItemState::Running,
        run: Some("r-1".into()),
        ..item(number)
    }
}

pub fn pull() -> PullStatus {
    PullStatus {
        id: "q-p".into(),
        project: "/home/a/shop".into(),
        number: 8,
        url: "https://git.example.com/a/shop/pulls/8".to_owned(),
        title: "Add a filter".to_owned(),
        branch: "ralph/filter".to_owned(),
        issue: Some(7),
        run: "r-2".into(),
        follow_ups: 1,
        is_busy: true,
        updated: clock().now,
    }
}

pub fn need(number: usize, kind: QueueNeedKind) -> QueueNeed {
    let item = item(number);
    QueueNeed {
        item: item.id,
        project: item.project,
        run: None,
        title: item.title,
        kind,
        text: "The base has gone".to_owned(),
        since: clock().now,
    }
}

fn of(items: Vec<ItemStatus>) -> QueueStatus {
    QueueStatus {
        items,
        ..QueueStatus::default()
    }
}

fn listed(queue: &QueueStatus, listing: RunListing, rows: usize) -> String {
    strip_ansi_codes(&list(queue, listing, rows, &clock(), None)).into_owned()
}

#[test]
fn each_item_and_pull_request_is_one_printable_line() {
    let scheduled = ItemStatus {
        state: ItemState::Scheduled,
        next: Some(clock().now + SignedDuration::from_hours(24 * 365)),
        title: "Red\x1b[2J\r\nline".to_owned(),
        reason: "every\nnight".to_owned(),
        ..item(3)
    };
    let queue = QueueStatus {
        pull_requests: vec![pull()],
        ..of(vec![running(1), item(2), scheduled])
    };
    assert!(!list(&queue, RunListing::OneProject, 9, &clock(), None).contains("\x1b[2J"));
    assert_eq!(
        listed(&queue, RunListing::OneProject, 9),
        "Queue: 1 running, 1 waiting, 1 scheduled\n\
         ITEM  STATE      RUN OR NEXT            WORK\n\
         q-1   running    r-1                    Task 1\n\
         q-2   waiting    -                      Task 2\n\
         q-3   scheduled  Sat 15 Jan 2028 08:00  Red line · every night\n\
         \n\
         Pull requests that Ralph follows\n\
         ID   ADDRESS                                 WORK\n\
         q-p  https://git.example.com/a/shop/pulls/8  Add a filter · issue 7, 1 follow-up, being worked on"
    );
}

#[test]
fn a_long_queue_shows_what_runs_and_counts_the_rest() {
    let queue = of((1..9999).map(item).chain([running(9999)]).collect());
    assert_eq!(
        listed(&queue, RunListing::AllProjects, 2),
        "Queue: 1 running, 9998 waiting\n\
         ITEM    STATE    RUN OR NEXT  WORK\n\
         q-1     waiting  -            Task 1 · /home/a/shop\n\
         q-9999  running  r-1          Task 9999 · /home/a/shop\n\
         and 9997 more, in `ralph queue --all --json`"
    );
}

#[test]
fn a_new_item_says_when_it_is_due() {
    let at = clock().now + SignedDuration::from_mins(90);
    let once = |at, after: Option<&str>| {
        let after = after.map(ItemId::from);
        added(&Trigger::Once { at, after }, &[], &clock())
    };
    assert_eq!(once(None, None), "Queued. It starts when its turn comes.");
    assert_eq!(
        once(Some(at), Some("q-1")),
        "Queued. It is due on Fri 15 Jan 09:30 (in 1h 30m), once q-1 is done."
    );
}

#[test]
fn a_removal_says_what_goes_on() {
    let queue = QueueStatus {
        pull_requests: vec![pull()],
        ..of(vec![running(1), item(2)])
    };
    let said = |id: &str| removed(&queue, &id.into());
    assert_eq!(said("q-2"), "removed q-2 (Task 2)");
    assert!(said("q-1").ends_with("`ralph stop --run r-1` ends it"));
    assert!(said("q-p").starts_with("stopped following https://"));
}
