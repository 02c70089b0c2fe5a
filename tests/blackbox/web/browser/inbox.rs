//! The inbox, and settling its items.

use super::*;

/// Starts a run in which S1 asks a long question, and S2 works on until it is released.
fn asking_run() -> Project {
    let p = Project::new();
    p.stories(2).agent(&format!(
        "if on S2; then linger; work; claim
         elif asked 'Take B'; then [ -e draft.txt ] && work && claim
         else echo half > draft.txt; echo 'Option A: {MARKUP}'; seq -f 'Thought %g' 20; echo 'Option B: `sqlite`'
             give_up 'A or B?'
         fi"
    ));
    p.start_lingering();
    p
}

fn lists_every_project_and_settles_items(screen: Screen) {
    let p = asking_run();
    let other = Project::at("other", &p.state);
    other
        .stories(2)
        .set("limits.iterations", 1)
        .agent("work; claim");
    other.run(&[]).exits(LIMIT);
    let site = Site::serve(&p, &[]);
    let browser = visit(&p, &site, screen, "");
    browser.await_text("#places", &["Inbox\n2"]);
    assert_eq!(browser.texts(".need .badge"), ["budget", "question"]);
    assert_eq!(browser.texts(".need .project"), ["other", "project"]);
    browser.await_text("#panel", &["A or B?"]);
    assert_lacks(&browser.text("#panel"), &["Option A"]);
    browser.click("panel", "Show all");
    stays_text(&browser, "#panel");
    browser.await_text("#panel", &["Option B: sqlite", "A or B?"]);
    browser.assert_fits("the inbox");

    other.set("limits.iterations", 5);
    browser.click("panel", "Resume");
    other.await_state("done");
    until("the item to leave", || {
        browser.texts(".need .badge") == ["question"]
    });
    browser.click("panel", "Dismiss");
    browser.await_text("#panel", &["Nothing needs you"]);
    assert_eq!(
        p.ok(&["inbox", "--json"]).json::<serde_json::Value>(),
        json!([])
    );
    assert_eq!(browser.errors(), json!([]));
    p.note("released").finish().exits(BLOCKED);
}

fn answers_by_keyboard(screen: Screen) {
    let p = asking_run();
    let site = Site::serve(&p, &[]);
    let browser = visit(&p, &site, screen, "");
    browser.tab_to("Answer");
    browser.press([ENTER]);
    browser.await_text(
        "dialog[open]",
        &["Answer S1", "Thought 20", "Option B: sqlite", "A or B?"],
    );
    stays_text(&browser, "dialog");
    browser.assert_fits("the question");

    browser.press([' ']);
    browser.tab_to("Send");
    browser.press([ENTER]);
    browser.await_text("dialog [role=alert]", &["empty"]);
    browser.click("dialog", "Your answer");
    browser.press("Take B".chars());
    browser.tab_to("Send");
    browser.press([ENTER]);
    browser.await_text("#panel", &["Nothing needs you"]);
    p.finish().exits(DONE);
    assert_eq!(p.read("draft.txt"), "half\n");
    assert_has(
        &p.await_applied("answer").reason,
        &["on the web page", "Take B"],
    );
}

fn accepts_after_seeing_the_diff(screen: Screen) {
    let p = Project::with_one_attempt(1);
    p.write(
        "tests/test_old.py",
        "def test_old():\n    assert 1 + 1 == 2\n",
    )
    .members(["vote approve"; 3])
    .agent("work; rm tests/test_old.py; claim");
    p.run(&[]).exits(BLOCKED);
    let site = Site::serve(&p, &[]);
    let browser = visit(&p, &site, screen, "");
    browser.tab_to("Review and accept");
    browser.press([ENTER]);
    browser.await_text(
        "dialog .diff",
        &["tests/test_old.py", "-def test_old():", "+by process"],
    );
    browser.assert_fits("the diff");
    browser.click("dialog", "Reason");
    browser.press("Obsolete".chars());
    browser.tab_to("Accept");
    browser.press([ENTER]);
    browser.await_text("#panel", &["Nothing needs you"]);
    assert_has(
        &p.await_applied("accept").reason,
        &["on the web page", "Obsolete"],
    );
    p.finish().exits(DONE);
    assert!(p.has("S1.txt") && !p.has("tests/test_old.py"));
    assert_eq!(browser.errors(), json!([]));
}

#[test]
#[ignore = "needs Chromium"]
fn the_inbox_has_every_project_on_a_desktop() {
    lists_every_project_and_settles_items(Screen::Desktop);
}

#[test]
#[ignore = "needs Chromium"]
fn the_inbox_has_every_project_on_a_phone() {
    lists_every_project_and_settles_items(Screen::Phone);
}

#[test]
#[ignore = "needs Chromium"]
fn a_question_is_answered_on_a_desktop() {
    answers_by_keyboard(Screen::Desktop);
}

#[test]
#[ignore = "needs Chromium"]
fn a_question_is_answered_on_a_phone() {
    answers_by_keyboard(Screen::Phone);
}

#[test]
#[ignore = "needs Chromium"]
fn work_is_accepted_on_a_desktop() {
    accepts_after_seeing_the_diff(Screen::Desktop);
}

#[test]
#[ignore = "needs Chromium"]
fn work_is_accepted_on_a_phone() {
    accepts_after_seeing_the_diff(Screen::Phone);
}

#[test]
#[ignore = "needs Chromium"]
fn a_second_answer_is_refused_in_words_and_its_text_is_kept() {
    let p = asking_run();
    let site = Site::serve(&p, &[]);
    let [first, second] = [(); 2].map(|()| visit(&p, &site, Screen::Desktop, ""));
    for (tab, answer) in [(&first, "Take B"), (&second, "Take A")] {
        tab.click("panel", "Answer");
        tab.press(answer.chars());
    }
    first.click("dialog", "Send");
    second.await_text("#panel", &["Nothing needs you"]);
    second.click("dialog", "Send");
    second.await_text("dialog[open] [role=alert]", &["answered"]);
    assert_eq!(
        second.evaluate("document.querySelector('textarea').value"),
        "Take A"
    );
    assert_eq!(p.events("story.reopened").len(), 1);
    assert_lacks(&p.ok(&["guide", "--list"]).stdout, &["Take A"]);

    second.click("dialog", "Send it as guidance");
    second.await_text("#toast", &["will be told"]);
    p.ok(&["guide", "--list"]).says(&["Take A"]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_double_tap_on_dismiss_leaves_the_item_that_moves_up() {
    let p = Project::new();
    p.stories(3)
        .agent("give_up 'Which?'")
        .run(&[])
        .exits(BLOCKED);
    p.ok(&["shutdown"]);
    let site = Site::serve(&p, &[]);
    let browser = visit(&p, &site, Screen::Phone, "");
    // The header fills in as the page loads, and may move what is below it.
    browser.await_true("document.body.innerText.includes('Committee down')");
    browser.await_text("#places", &["Inbox\n3"]);
    let dismiss = browser.place_of(".need .quiet");
    browser.tap(dismiss, 1);
    browser.await_text("#places", &["Inbox\n2"]);
    assert_eq!(browser.place_of(".need .quiet"), dismiss);
    browser.evaluate("(window.clicked = false, window.onclick = () => { clicked = true }, 0)");
    browser.tap(dismiss, 2);
    assert_eq!(browser.evaluate("window.clicked"), false);
    p.ok(&["inbox"]).says(&["S2", "S3"]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_disputed_finding_is_read_in_the_final_review_and_repaired() {
    let p = Project::new();
    let patrol = format!(
        r#"if [ $RALPH_MEMBER = beta ] && [ ! -e mended ]; then
            echo '{{"findings": "a gap: {MARKUP}", "proposal": {{"action": "repair", "reason": "no check", "instructions": "Mend the gap"}}}}'
        else all_clear; fi"#
    );
    p.stories(1)
        .patrolling_members(["vote reject", "vote approve", "vote abstain"], &patrol)
        .set("committee.final_review", true)
        .agent("if asked 'Mend the gap'; then touch mended; else work; fi; claim");
    p.run(&[]).exits(DONE);
    let site = Site::serve(&p, &[]);
    let browser = visit(&p, &site, Screen::Desktop, "");
    browser.click("panel", "See the review");
    browser.await_text(
        "#final-review",
        &["alpha", "beta", "gamma", "all is well", "expired 1-1"],
    );
    stays_text(&browser, "#final-review");
    browser.click("panel", "Repair");
    assert_eq!(
        browser.evaluate("document.querySelector('textarea').value"),
        "Mend the gap"
    );
    let late = visit(&p, &site, Screen::Desktop, "");
    late.click("panel", "Repair");
    browser.click("dialog", "Repair");
    until("the repair", || p.has("mended"));
    assert_has(&p.await_applied("repair").reason, &["on the web page"]);
    p.finish().exits(DONE);
    browser.await_true("!document.querySelector('.need')");
    late.click("dialog", "Repair");
    late.await_text("dialog [role=alert]", &["has been repaired or dismissed"]);
    assert_eq!(p.events("repair.queued").len(), 1);
}

#[test]
#[ignore = "needs Chromium"]
fn the_question_of_a_task_is_answered() {
    let p = Project::new();
    p.agent("if asked 'Take B'; then work; claim; else give_up 'A or B?'; fi");
    p.run(&["-p", "Choose a store"]).exits(BLOCKED);
    let site = Site::serve(&p, &[]);
    let browser = visit(&p, &site, Screen::Desktop, "");
    browser.click("panel", "Answer");
    browser.await_text("dialog[open]", &["A or B?"]);
    browser.press("Take B".chars());
    browser.click("dialog", "Send");
    browser.await_text("#panel", &["Nothing needs you"]);
    p.await_state("done");
}
