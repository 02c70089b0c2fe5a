//! The page in a browser, against live daemons.

use serde_json::json;

use super::Site;
use super::chromium::{Chromium, ENTER, ESCAPE};
use crate::support::*;

const MARKUP: &str = "<script>window.ran=1</script><img src=x onerror=window.ran=1>";

/// A run that is at its second story, with markup in every text that an agent can write.
fn live_run() -> Project {
    let p = Project::new();
    p.stories(2)
        .story(2, "title", MARKUP)
        .members([format!("vote reject 'no: {MARKUP}'").as_str(); 3]);
    p.agent(&format!(
        "echo '{MARKUP}' | tee $RALPH_STORY.html >&2; if on S2; then linger; fi; echo '{MARKUP}'; claim"
    ));
    p.start_lingering();
    p
}

#[test]
#[ignore = "needs Chromium"]
fn a_live_run_is_watched_paused_and_resumed_and_agents_markup_stays_text() {
    let p = live_run();
    let site = Site::serve(&p, &[]);
    let browser = Chromium::start(&p);
    browser.open(site.address.split_once('?').unwrap().0);
    browser.await_text("body", &["The token is missing"]);
    assert_lacks(&browser.text("body"), &["Parts"]);
    browser.errors();

    let stays_text = |selector| {
        browser.await_text(selector, &[MARKUP]);
        let made = "[window.ran ?? 0, document.querySelectorAll('main script, main img').length]";
        assert_eq!(browser.evaluate(made), json!([0, 0]));
    };
    browser.open(&site.address);
    browser.await_text("#heading", &["Parts", "running"]);
    browser.await_text("#panel", &["1 of 2", "Timeline", "still at it"]);
    stays_text(".tail");

    browser.click("controls", "Pause");
    browser.await_text("#heading .badge", &["paused"]);
    assert_eq!(p.run_state(), "paused");
    browser.click("controls", "Resume");
    browser.await_text("#heading .badge", &["running"]);
    assert_eq!(p.run_state(), "running");

    browser.click("tabs", "votes");
    p.ok(&["committee", "propose", "kill", "--reason", "a bad feeling"]);
    browser.click("panel", "pause");
    browser.await_text("#item", &["Override: pause"]);
    browser.click("panel", "kill");
    browser.await_text(
        "#item",
        &[
            "a bad feeling",
            "rejected",
            "EVIDENCE",
            "1 of 2 stories done",
            "by agent",
        ],
    );
    stays_text("#item");

    browser.click("tabs", "changes");
    stays_text(".diff");
    browser.click("tabs", "thoughts");
    browser.await_text("#panel", &["checkpoint", "operator", "committee"]);
    stays_text("#panel");
    browser.click("tabs", "committee");
    browser.await_text("#panel", &["Alpha", "Beta", "Gamma", "Next patrol\nin "]);
    browser.click("tabs", "output");
    stays_text("#item");

    p.note("released");
    browser.await_text("#heading .badge", &["done"]);
    assert_eq!(browser.errors(), json!([]));
    drop(site);
    browser.await_text("#trouble", &["cannot be reached"]);
}

#[test]
#[ignore = "needs Chromium"]
fn on_a_phone_and_by_keyboard_work_is_ended_only_after_a_confirmation() {
    let p = live_run();
    let site = Site::serve(&p, &[]);
    let browser = Chromium::start(&p);
    browser.emulate_phone();
    browser.open(&site.address);
    for view in [
        "output",
        "changes",
        "thoughts",
        "votes",
        "committee",
        "overview",
    ] {
        browser.click("tabs", view);
        until("the view", || {
            browser
                .text("#tabs [aria-current]")
                .eq_ignore_ascii_case(view)
        });
        until("its text", || !browser.text("#panel").contains('…'));
        assert_eq!(
            browser.evaluate("document.documentElement.scrollWidth <= innerWidth"),
            true,
            "{view}"
        );
    }

    browser.tab_to("Stop");
    for dismissal in [ESCAPE, ENTER] {
        browser.press([ENTER]);
        browser.await_text("dialog[open]", &["Stop the run?"]);
        browser.press([dismissal]);
        until("the focus to come back", || {
            browser.text(":focus") == "Stop"
        });
    }
    assert!(p.outcomes().is_empty());

    browser.tab_to("Guide");
    browser.press([ENTER].into_iter().chain("Mind the gap".chars()));
    browser.tab_to("Send");
    browser.press([ENTER]);
    browser.await_text("#toast", &["will be told"]);
    assert_has(&p.events("guidance")[0].payload, &["Mind the gap"]);

    browser.click("controls", "Kill");
    p.ok(&["kill"]);
    let later = p.lingering();
    browser.click("dialog", "Kill");
    browser.await_text("dialog [role=alert]", &["the attempt has ended"]);
    assert!(is_alive(later.pid));
    assert_has(&browser.errors().to_string(), &["409"]);
    browser.press([ESCAPE]);

    for (button, action) in [
        ("Kill", "kill"),
        ("Roll back", "rollback"),
        ("Stop", "stop"),
    ] {
        let applied = || {
            p.votes()
                .iter()
                .filter(|vote| vote.action == action && vote.applied)
                .count()
        };
        let before = applied();
        let turn = p.events("step.started").pop().unwrap().seq;
        // A dialog is about the attempt that the page shows.
        until("the page to have the turn", || {
            browser.evaluate(&format!(
                "import('./assets/state.js').then((it) => it.parts.run.seq >= {turn})"
            )) == true
        });
        browser.click("controls", button);
        browser.click("dialog", button);
        until(action, || applied() > before);
        if action != "stop" {
            p.lingering();
        }
    }
    browser.await_text("#heading .badge", &["stopped"]);
    assert_eq!(browser.errors(), json!([]));
}

#[test]
#[ignore = "needs Chromium"]
fn a_plan_is_answered_read_and_approved_with_no_daemon_up() {
    let p = Project::new();
    p.write("src/main.sh", "true\n").planner("").commit("Begin");
    p.ralph(&["plan", "Add tags"]).exits(NEEDS_YOU);
    p.ok(&["shutdown"]);
    let site = Site::serve(&p, &[]);
    let browser = Chromium::start(&p);
    browser.open(&site.address);
    browser.click("request", "Answer");
    browser.click("dialog", "fancy 2");
    browser.click("dialog", "In your own words");
    browser.press("Offline".chars());
    browser.click("dialog", "Send");
    browser.click("request", "prd.json");
    browser.await_text("#item", &["US-2"]);
    assert_has(
        &p.calls("prd")[0].prompt,
        &["They chose: fancy 2", "Offline"],
    );

    let good = p.read("prd.json");
    p.write("prd.json", "{oops");
    browser.await_text("#item", &["{oops"]);
    browser.click("request", "Approve");
    browser.click("dialog", "Approve");
    browser.await_text("dialog [role=alert]", &["prd.json:1"]);
    p.write("prd.json", good);
    browser.click("dialog", "Approve");
    browser.await_text("dialog [role=alert]", &["files have changed"]);
    browser.press([ESCAPE]);
    browser.click("request", "Approve");
    browser.click("dialog", "Approve");
    browser.await_text("#heading .badge", &["done"]);
    browser.await_text("#panel .columns .rows", &["US-1", "US-2", "done"]);
}
