//! What the page says when something beside it has gone wrong.

use std::fs;

use nix::sys::signal::Signal;
use ralph_ipc::DaemonKind;

use super::*;

#[test]
#[ignore = "needs Chromium"]
fn a_daemon_is_up_only_while_it_answers() {
    let p = live_run();
    let (site, browser) = view_of(&p, "overview");
    browser.await_text("#daemons", &["Executor up", "Committee up"]);
    for (kind, name) in [
        (DaemonKind::Executor, "Executor"),
        (DaemonKind::Committee, "Committee"),
    ] {
        let pid = p.daemon(kind);
        signal(pid, Signal::SIGSTOP);
        browser.await_text("#daemons .bad", &[&format!("{name} silent")]);
        browser.await_text(
            "#trouble",
            &[&format!("the {kind} (process {pid}) is not answering")],
        );
        signal(pid, Signal::SIGCONT);
        browser.await_text("#daemons", &["Executor up", "Committee up"]);
        until("the warning to go", || browser.text("#trouble").is_empty());
    }
    drop(site);
    browser.await_text("#daemons", &["Executor unknown", "Committee unknown"]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_project_that_has_moved_is_named_with_the_remedy() {
    let p = Project::new();
    p.stories(2)
        .agent("work; if on S1; then claim; else give_up 'Which?'; fi");
    p.run(&[]).exits(BLOCKED);
    let (_site, browser) = view_of(&p, "overview");
    let elsewhere = p.root().join("elsewhere");
    fs::rename(&p.dir, &elsewhere).unwrap();
    let words = [
        p.dir.to_str().unwrap(),
        "has been moved or deleted. Put it back",
    ];
    browser.await_text("#now", &words);
    for view in ["changes", "stories"] {
        browser.click("tabs", view);
        browser.await_text(&format!("[id$='-{view}'] #item"), &words);
    }
    browser.click("controls", "Resume");
    browser.await_text("#toast", &words);
    browser.click("places", "Inbox");
    browser.await_text(".need", &words);
    assert_eq!(browser.texts(".need button"), ["Dismiss"]);

    fs::rename(&elsewhere, &p.dir).unwrap();
    browser.click("panel", "See the draft");
    browser.await_text(".diff", &["S2.txt"]);
}
