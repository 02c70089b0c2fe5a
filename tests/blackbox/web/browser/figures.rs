//! Figures and words, which must be the same wherever they stand.

use super::*;

#[test]
#[ignore = "needs Chromium"]
fn tokens_and_counts_of_stories_agree_with_each_other_and_with_the_terminal() {
    let p = Project::new();
    let usage = r#"'"usage": {"input_tokens": 61000, "output_tokens": 600}'"#;
    p.stories(3).story(3, "dependsOn", json!(["S1"]));
    p.streaming_agent(&format!(
        "if on S1; then finish '<blocked>Is `vat` in cents?</blocked>' {usage}
         else finish '<blocked>Which?</blocked>'; fi"
    ));
    p.run(&[]).exits(BLOCKED);
    p.ok(&["status"])
        .says(&["62k tokens", "2 blocked, 1 waiting"]);
    let (_site, browser) = view_of(&p, "overview");
    for part in ["#figures", "#stories", ".shares", "#run-list"] {
        browser.await_text(part, &["62k tokens"]);
    }
    assert_eq!(
        browser.text(".scale span"),
        browser.texts("#figures strong")[2]
    );
    for part in ["#now", "#stories", "#run-list"] {
        browser.await_text(part, &["2 blocked, 1 waiting"]);
    }
    assert_eq!(
        browser.texts("#stories .badge"),
        ["blocked", "blocked", "waiting"]
    );
    assert_eq!(
        browser.evaluate("document.querySelectorAll('.timeline svg')[0].childElementCount"),
        2
    );

    for view in ["overview", "report", "stories", "thoughts"] {
        browser.click("tabs", view);
        until("the question's code", || {
            browser
                .texts(&format!("[id$='-{view}'] code"))
                .contains(&"vat".to_owned())
        });
        assert_lacks(&browser.text("body"), &["`", "61k"]);
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_vote_names_an_attempt_by_its_number_in_its_story() {
    let p = live_run();
    p.ok(&["committee", "propose", "kill", "--reason", "a bad feeling"]);
    p.await_closed("kill");
    let (_site, browser) = view_of(&p, "votes");
    browser.await_text("#item", &["EVIDENCE\nattempt\n1\n"]);
    assert_eq!(browser.text("#item").matches("attempt\n").count(), 1);
}
