//! Each view of a run.

use super::*;

#[test]
#[ignore = "needs Chromium"]
fn a_live_run_is_watched_paused_and_resumed_and_agents_markup_stays_text() {
    let p = live_run();
    let site = Site::serve(&p, &[]);
    let browser = Chromium::start(&p);
    browser.open(&site.address);
    browser.await_text("#panel", &["Nothing needs you"]);
    browser.click("run-list", "Parts");
    browser.await_text("#heading", &["Parts", "running"]);
    browser.await_text("#panel", &["1 of 2", "Timeline", "still at it"]);
    stays_text(&browser, ".tail");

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
    stays_text(&browser, "#item");

    browser.click("tabs", "changes");
    stays_text(&browser, ".diff");
    browser.click("tabs", "stories");
    stays_text(&browser, "#item");
    browser.click("panel", "Part 1");
    browser.await_text("#item", &["there is a file S1.txt", "S1.html"]);
    browser.click("tabs", "report");
    stays_text(&browser, "#panel");
    browser.click("tabs", "thoughts");
    browser.await_text("#panel", &["checkpoint", "operator", "committee"]);
    stays_text(&browser, "#panel");
    browser.click("tabs", "committee");
    browser.await_text("#panel", &["Alpha", "Beta", "Gamma", "Next patrol\nin "]);
    browser.click("tabs", "output");
    stays_text(&browser, "#item");

    p.note("released");
    browser.await_text("#heading .badge", &["done"]);
    assert_eq!(browser.errors(), json!([]));
    drop(site);
    browser.await_text("#trouble", &["cannot be reached"]);
}

#[test]
#[ignore = "needs Chromium"]
fn every_view_and_the_page_of_an_expired_token_fit_a_phone() {
    let p = live_run();
    p.ok(&[
        "committee",
        "propose",
        "kill",
        "--reason",
        &"long".repeat(60),
    ]);
    p.await_closed("kill");
    let site = Site::serve(&p, &[]);
    let browser = visit(&p, &site, Screen::Phone, "");
    browser.click("places", "Runs");
    browser.await_text("#panel", &["Parts"]);
    browser.assert_fits("the runs");
    browser.click("panel", "Parts");
    for view in "report stories changes output thoughts votes committee overview".split(' ') {
        browser.click("tabs", view);
        browser.await_true(&format!(
            "Boolean(document.querySelector('#tab-{view}[aria-current]'))"
        ));
        until("its text", || {
            browser
                .texts("#panel .empty")
                .iter()
                .all(|it| !it.contains('…'))
        });
        browser.assert_fits(view);
    }

    browser.open(&format!("http://{}/?token=expired", site.host));
    browser.await_text("body", &["The token is missing or out of date"]);
    assert_eq!(browser.text("code"), "ralph web");
    assert_lacks(&browser.text("body"), &["Parts"]);
    assert_eq!(browser.evaluate("innerWidth"), 360);
    browser.assert_fits("the refusal");
}

#[test]
#[ignore = "needs Chromium"]
fn the_report_says_what_the_command_does() {
    let p = Project::new();
    p.stories(2).reviewed_agent(
        "work; echo 'I assumed that `vat` is in cents.'; claim",
        r#"echo '{"verdict": "pass", "reason": "fine", "concerns": ["it rounds twice"]}'"#,
    );
    p.run(&[]).exits(DONE);
    let (_site, browser) = view_of(&p, "report");
    browser.await_text(
        "#report-checks",
        &["it rounds twice", "I assumed that vat is in cents"],
    );
    let report: serde_json::Value = p.ok(&["report", "--json"]).json();
    let report = &report["runs"][0];
    let verdict = report["verdict"]["text"].as_str().unwrap();
    assert_eq!(browser.text("#verdict"), verdict.replace('`', ""));
    let sections = report["sections"].as_array().unwrap().iter();
    let titles = Vec::from_iter(sections.map(|it| it["title"].as_str().unwrap()));
    assert_eq!(browser.texts(".report h2"), titles);

    browser.click("report-done", "S2");
    browser.await_text(".diff", &["S2.txt"]);
    assert_lacks(&browser.text(".files"), &["S1.txt"]);
    browser.click("tabs", "changes");
    browser.await_text(".files", &["S1.txt", "S2.txt"]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_checkpoint_reads_as_rolled_back_until_that_is_undone() {
    let p = Project::new();
    p.stories(2).agent("work; claim").run(&[]).exits(DONE);
    let (_site, browser) = view_of(&p, "changes");
    let await_stages = |stages: [&str; 2]| {
        until(&format!("{stages:?}"), || {
            browser.texts(".list .badge") == stages
        });
    };
    await_stages(["committed", "committed"]);
    p.ok(&["rollback", "--to", "S1"]);
    await_stages(["rolled back", "committed"]);
    until("the run's diff to lose S2", || {
        let diff = browser.text(".diff");
        diff.contains("S1.txt") && !diff.contains("S2.txt")
    });
    browser.click("tabs", "overview");
    browser.await_text("#news", &["(since rolled back)"]);

    browser.click("tabs", "votes");
    browser.click("item", "Undo");
    browser.click("dialog", "Undo");
    browser.click("tabs", "changes");
    await_stages(["committed", "committed"]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_long_diff_says_that_it_is_cut_and_leads_to_each_file() {
    let p = Project::new();
    p.stories(1)
        .agent("for name in a b c d; do seq 200 > $name.txt; done; seq 90000 > z.txt; claim");
    p.run(&[]).exits(DONE);
    let (_site, browser) = view_of(&p, "changes");
    browser.await_text(
        ".patch",
        &["files changed", "only the start of the diff", "git diff"],
    );
    browser.evaluate("document.querySelector('.patch select').focus()");
    browser.press(['d']);
    browser.await_true(
        "Math.abs(document.querySelectorAll('.diff .file')[3].getBoundingClientRect().y
            - document.querySelector('.diff').getBoundingClientRect().y) < 20",
    );
}
