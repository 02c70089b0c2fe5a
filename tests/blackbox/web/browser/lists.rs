//! What comes first in a list, and what a link or a filter leads to.

use super::*;

#[test]
#[ignore = "needs Chromium"]
fn the_run_and_the_story_that_need_a_person_come_first() {
    let p = Project::new();
    p.stories(60);
    for n in 1..=57 {
        p.story(n, "passes", true);
    }
    let cost = r#"'"total_cost_usd": 0.25'"#;
    p.streaming_agent(&format!(
        "if on S58; then work; finish '<promise>COMPLETE</promise>' {cost}
         else finish '<blocked>Which?</blocked>' {cost}; fi"
    ));
    p.run(&[]).exits(BLOCKED);
    let newer = Project::at("newer", &p.state);
    newer.stories(1).agent("work; claim").run(&[]).exits(DONE);

    let (_site, browser) = view_of(&p, "overview");
    browser.await_text("#stories", &["S59"]);
    assert_eq!(browser.texts("#stories b")[..3], ["S59", "S60", "S1"]);
    assert_eq!(browser.texts("#run-list .project"), ["project", "newer"]);
    assert_has(&browser.text("#run-list .run"), &["2 blocked", "$0.75"]);
    let date = "document.querySelector('#run-list .run time').dateTime";
    assert_eq!(browser.evaluate(date), p.newest()["started"]);
    browser.assert_fits("the cards");
    browser.click("tabs", "stories");
    browser.await_text("#item", &["S59 Part 59", "Which?"]);

    // The keyboard goes from a row to its story, past the rest of the list, and back.
    browser.evaluate("document.querySelectorAll('.list a')[1].focus()");
    browser.press([ENTER]);
    browser.await_text("#item", &["S60 Part 60", "Answer"]);
    browser.press([TAB]);
    assert_eq!(browser.text(":focus"), "Answer");
    browser.press([ESCAPE]);
    assert_has(&browser.text(":focus"), &["S60 Part 60", "blocked"]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_link_to_what_is_missing_says_so_and_a_filter_stays_with_its_run() {
    let p = live_run();
    let other = Project::at("other", &p.state);
    other.stories(1).agent("linger").start_lingering();
    for project in [&p, &other] {
        project.ok(&["pause"]);
    }
    let (_site, browser) = view_of(&p, "votes");
    browser.await_text("#item", &["Override: pause"]);
    let (run, foreign) = (p.run_id(), other.await_applied("pause").id);
    for (link, why) in [
        (format!("votes/{foreign}"), format!("no vote {foreign}")),
        ("changes/999".to_owned(), "no change 999".to_owned()),
        ("output/999".to_owned(), "no step 999".to_owned()),
        ("stories/S%209".to_owned(), "no story S 9".to_owned()),
        ("nothing".to_owned(), "no view called nothing".to_owned()),
    ] {
        browser.go(&format!("{run}/{link}"));
        browser.await_text("#panel", &[&why]);
        assert_lacks(&browser.text("#item"), &["Override", "S1"]);
    }
    browser.go("r-0/votes");
    browser.await_text("#panel", &["There is no run r-0"]);

    browser.go(&format!("{run}/votes"));
    browser.click("panel", "Passed");
    browser.await_text("#panel", &["No vote matches"]);
    browser.go(&format!("{}/votes", other.run_id()));
    browser.await_text("#item", &[&foreign]);
    assert_eq!(browser.text("#panel [aria-pressed=true]"), "All");
}
