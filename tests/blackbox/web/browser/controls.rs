//! The buttons and forms that steer a run.

use super::*;

#[test]
#[ignore = "needs Chromium"]
fn on_a_phone_and_by_keyboard_work_is_ended_only_after_a_confirmation() {
    let p = live_run();
    let site = Site::serve(&p, &[]);
    let browser = visit(&p, &site, Screen::Phone, "/overview");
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
    assert_has(
        &p.events("guidance")[0].payload,
        &["Mind the gap", "on the web page"],
    );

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
fn a_double_tap_on_pause_only_pauses() {
    let p = live_run();
    let site = Site::serve(&p, &[]);
    let browser = visit(&p, &site, Screen::Phone, "/overview");
    // The header above the controls fills in as the page loads, and may move them.
    browser.await_true("document.body.innerText.includes('Committee up')");
    browser.await_text("#heading .badge", &["running"]);
    let pause = browser.place_of("#do-Pause");
    browser.click("controls", "Pause");
    browser.await_text("#heading .badge", &["paused"]);
    assert_eq!(browser.place_of("#do-Pause"), pause);
    // However late the second tap comes, and from the keyboard too.
    browser.tap(pause, 2);
    browser.tap(pause, 1);
    browser.press([ENTER]);

    browser.click("controls", "Stop");
    browser.click("dialog", "Stop");
    p.await_applied("stop");
    assert_eq!(p.outcomes(), ["pause override", "stop override"]);
}

#[test]
#[ignore = "needs Chromium"]
fn typed_guidance_outlasts_escape_and_a_reload_until_it_is_sent() {
    let p = live_run();
    let (_site, browser) = view_of(&p, "overview");
    let typed = || browser.evaluate("document.querySelector('dialog[open] textarea').value");
    browser.click("controls", "Guide");
    browser.press("Use `cents`".chars().chain([ESCAPE]));
    browser.click("controls", "Guide");
    assert_eq!(typed(), "Use `cents`");
    browser.reload();
    browser.click("controls", "Guide");
    assert_eq!(typed(), "Use `cents`");
    browser.click("dialog", "Send");
    browser.await_text("#guidance", &["Use cents", "on the web page"]);
    browser.click("controls", "Guide");
    assert_eq!(typed(), "");
    browser.press([ESCAPE]);

    browser.click("guidance", "Remove");
    browser.await_true("!document.querySelector('#guidance')");
    p.ok(&["guide", "--list"]).says(&["No guidance stands"]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_story_is_guided_at_once_dropped_and_reopened() {
    let p = live_run();
    let (_site, browser) = view_of(&p, "stories/S2");
    browser.await_text("#item", &["Drop"]);
    browser.click("controls", "Guide");
    // From the text, to the list of stories, and on to the box.
    browser.press("Be brief".chars().chain([TAB, 'S', TAB, ' ']));
    browser.click("dialog", "Send");
    assert_has(&p.lingering().prompt, &["Be brief"]);
    let standing: serde_json::Value = p.ok(&["guide", "--list", "--json"]).json();
    assert_eq!(standing[0]["stories"], json!(["S2"]));

    browser.click("item", "Drop");
    browser.click("dialog", "Drop");
    browser.await_text("#item .badge", &["dropped"]);
    browser.await_text("#heading .badge", &["blocked"]);
    p.note("released");
    browser.click("item", "Reopen");
    browser.click("dialog", "Reopen");
    browser.await_text("#item .badge", &["done"]);
}
