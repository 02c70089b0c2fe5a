//! The queue and its pull requests, as the page gets them.

use std::collections::HashSet;

use ralph_model::queue::{QueueNeedKind, QueueStatus};
use serde_json::{Value, json};

use super::{ROWS_SHOWN, folder};
use crate::render::{self, name, prose};

pub fn queue(queue: &QueueStatus, is_held_up: bool) -> Value {
    let needs = queue.needs.iter();
    let needs = needs.filter(|need| need.kind != QueueNeedKind::Untrusted);
    let resumable: HashSet<_> = needs.map(|need| &need.item).collect();
    let items = render::queue::first(&queue.items, ROWS_SHOWN).into_iter();
    let items = items.map(|item| {
        json!({
            "id": item.id, "state": item.state, "run": item.run, "next": item.next, "project": folder(&item.project),
            "title": name(&item.title), "reason": prose(&item.reason), "can_resume": resumable.contains(&item.id),
        })
    });
    let pulls = queue.pull_requests.iter().take(ROWS_SHOWN).map(|pull| {
        json!({
            "id": pull.id, "number": pull.number, "link": link(&pull.url), "project": folder(&pull.project),
            "title": name(&pull.title), "branch": name(&pull.branch), "notes": render::queue::pull_notes(pull),
            "run": pull.run, "updated": pull.updated, "can_resume": resumable.contains(&pull.id),
        })
    });
    json!({
        "items": Value::from_iter(items), "total": queue.items.len(), "counts": render::queue::counts(&queue.items),
        "pulls": Value::from_iter(pulls), "total_pulls": queue.pull_requests.len(), "held_up": is_held_up,
    })
}

/// The address is a forge's word, so it becomes a link only if it leads to the web.
fn link(url: &str) -> Option<&str> {
    (url.starts_with("https://") || url.starts_with("http://")).then_some(url)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::queue::tests::{item, need, pull};

    #[test]
    fn only_an_address_of_the_web_is_a_link() {
        let link = |url: &str| {
            let mut status = QueueStatus::default();
            status.pull_requests.push(pull());
            url.clone_into(&mut status.pull_requests[0].url);
            queue(&status, false)["pulls"][0]["link"].take()
        };
        for url in ["https://git.example.com/1", "http://127.0.0.1:3000/1"] {
            assert_eq!(link(url), url);
        }
        for url in ["javascript:alert(1)//https://", "//example.com", "api/feed"] {
            assert_eq!(link(url), Value::Null);
        }
    }

    #[test]
    fn a_long_queue_is_cut_and_only_what_a_resume_would_settle_can_be_resumed() {
        let status = QueueStatus {
            items: (1..=300).map(item).collect(),
            needs: vec![
                need(1, QueueNeedKind::Failing),
                need(2, QueueNeedKind::Untrusted),
            ],
            ..QueueStatus::default()
        };
        let page = queue(&status, false);
        let items = page["items"].as_array().unwrap();
        assert_eq!((items.len(), &page["total"]), (200, &json!(300)));
        let can_resume = Vec::from_iter(items[..3].iter().map(|it| it["can_resume"] == true));
        assert_eq!(can_resume, [true, false, false]);
    }
}
