//! The queue, and its items in the inbox.

use super::*;

fn shows_and_steers_the_queue(screen: Screen) {
    let p = Project::new();
    p.agent("linger; work; claim").commit("Set the project up");
    let site = Site::serve(&p, &[]);
    let browser = visit(&p, &site, screen, "");
    browser.click("places", "Queue");
    browser.await_text("#panel", &["Nothing is queued"]);

    let add = |args: &[&str]| {
        let added = p.ok(&[&["queue", "add"], args].concat());
        added.stdout.trim().to_owned()
    };
    let first = add(&[&format!("Do {MARKUP}"), "--at=in 30d"]);
    let second = add(&["Do the second", "--after", &first]);
    add(&[&format!("Do {}", "it".repeat(60)), "--every", "0 0 29 2 *"]);
    browser.await_text("#queued", &["1 waiting, 2 scheduled", "Do the second"]);
    stays_text(&browser, "#queued");
    browser.assert_fits("the queue");

    p.ok(&["shutdown"]);
    browser.await_text("#places", &["Inbox\n1"]);
    browser.click("held-up", "Resume");
    browser.await_true("!document.getElementById('held-up')");

    browser.click(&format!("queued-{first}"), "Remove");
    stays_text(&browser, "dialog[open]");
    browser.click("dialog", "Remove");
    browser.await_text(&format!("#queued-{second}"), &["Resume"]);
    assert_lacks(&browser.text("#queued"), &[MARKUP]);

    browser.click("places", "Inbox");
    browser.await_text("#panel .need", &["stranded", "Do the second"]);
    browser.assert_fits("the inbox");
    browser.click("panel", "Resume");
    browser.await_text("#panel", &["Nothing needs you"]);
    browser.click("places", "Queue");
    browser.click(&format!("queued-{second}"), "Do the second");
    browser.await_text("#heading", &["Do the second", "running"]);
    assert_eq!(browser.errors(), json!([]));
    p.finish().exits(DONE);
}

#[test]
#[ignore = "needs Chromium"]
fn the_queue_is_shown_and_steered_on_a_desktop() {
    shows_and_steers_the_queue(Screen::Desktop);
}

#[test]
#[ignore = "needs Chromium"]
fn the_queue_is_shown_and_steered_on_a_phone() {
    shows_and_steers_the_queue(Screen::Phone);
}

#[test]
#[ignore = "needs Chromium"]
fn a_pull_request_is_text_with_a_link_that_carries_no_token() {
    let p = Project::new();
    let site = Site::serve(&p, &[]);
    let browser = visit(&p, &site, Screen::Phone, "queue");
    browser.await_text("#panel", &["Nothing is queued"]);
    let pull = |number: u64, link: Option<&str>| {
        json!({
            "id": format!("q-{number}"), "number": number, "link": link, "project": "shop", "title": MARKUP,
            "branch": "ralph/filter", "notes": "issue 7", "run": "r-1", "updated": "2026-01-01T00:00:00Z",
            "can_resume": link.is_none(),
        })
    };
    let address = "https://git.example.com/a/shop/pulls/8";
    // This stands in for the feed, which would need a forge.
    let part = json!({"pulls": [pull(8, Some(address)), pull(9, None)], "total_pulls": 2});
    browser.evaluate(&format!(
        "import('./assets/state.js').then((it) => (Object.assign(it.parts.queue, {part}), it.changed()))"
    ));
    stays_text(&browser, "#pulls");
    let links = "[...document.querySelectorAll('#pulls b a')].map((it) => [it.href, it.rel])";
    assert_eq!(
        browser.evaluate(links),
        json!([[address, "noopener noreferrer"]])
    );
    assert_eq!(
        browser.texts("#pulls button"),
        ["Stop following", "Resume", "Stop following"]
    );
    browser.assert_fits("the pull requests");
}
