//! A plan that waits for answers or approval.

use super::*;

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
    browser.click("panel", "Answer");
    browser.click("dialog", "fancy 2");
    browser.click("dialog", "In your own words");
    browser.press("Offline".chars());
    browser.click("dialog", "Send");
    browser.click("panel", "Read and approve");
    browser.await_text("#item", &["Notebook", "US-2 A part", "there is a file"]);
    assert_lacks(&browser.text("#item"), &["{", "userStories"]);
    browser.click("item", "Source");
    browser.await_text("#item", &["userStories"]);
    browser.click("item", "Plan");
    assert_has(
        &p.calls("prd")[0].prompt,
        &["They chose: fancy 2", "Offline"],
    );

    let good = p.read("prd.json");
    p.write("prd.json", "{oops");
    browser.await_text("#item", &["prd.json:1", "{oops"]);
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

#[test]
#[ignore = "needs Chromium"]
fn a_roadmap_is_laid_out_and_answers_revisions_and_approvals_have_their_own_names() {
    let p = Project::new();
    p.planner("").commit("Begin");
    p.ralph(&["plan", "A notebook"]).exits(NEEDS_YOU);
    p.ralph(&["answer", "1A"]).exits(NEEDS_YOU);
    p.ralph(&["answer", "Make it smaller"]).exits(NEEDS_YOU);
    let (_site, browser) = view_of(&p, "plan");
    browser.await_text("#item", &["SUCCESS CRITERIA", "Notes are kept"]);
    browser.click("panel", "roadmap.json");
    browser.await_text(
        "#item",
        &["M1 A MILESTONE", "PRD-1 A PRD", "All about PRD-1."],
    );
    assert_lacks(&browser.text("#item"), &["{"]);

    browser.click("request", "Approve");
    browser.click("dialog", "Approve");
    browser.click("tabs", "votes");
    until("three names", || {
        browser.texts(".list b") == ["approve", "revise", "answer"]
    });
    p.finish().exits(DONE);
}
