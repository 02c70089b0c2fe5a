//! A step's output, while it is being written.

use super::*;

const LOG: &str = "document.querySelector('step-log pre')";

fn await_end(browser: &Chromium<'_>) {
    browser.await_true(&format!(
        "{LOG}.scrollTop > 0 && {LOG}.scrollHeight - {LOG}.scrollTop - {LOG}.clientHeight < 2"
    ));
}

/// Asserts that a reader of `view` keeps their place and their selection through a flood, and the step's end.
fn reader_is_left_alone(view: &str) {
    let p = Project::new();
    p.stories(2).agent(
        "if on S2; then linger; fi
         seq -f 'early %g' 300 >&2; await_file $SCRATCH/more
         seq -f 'late %g, with words to make it long' 12000 >&2; await_file $SCRATCH/end; work; claim",
    );
    p.start().turn(1);
    let (_site, browser) = view_of(&p, view);
    browser.await_text("step-log", &["early 300"]);
    await_end(&browser);
    browser.evaluate(&format!(
        "(() => {{
            const lines = {LOG}.firstChild.firstChild;
            getSelection().setBaseAndExtent(lines, 0, lines, 'early 1'.length);
            {LOG}.scrollTop = 100;
        }})()"
    ));
    let place = || browser.evaluate(&format!("[{LOG}.scrollTop, String(getSelection())]"));
    p.note("more");
    browser.await_text("step-log", &["early 1\n", "late 12000,"]);
    assert_eq!(place(), json!([100, "early 1"]));
    p.note("end").lingering();
    browser.await_text("#now", &["S2"]);
    browser.await_text("#panel", &["S2 implement"]);
    assert_eq!(place(), json!([100, "early 1"]));

    browser.click("panel", "Jump to the end");
    browser.await_text("step-log", &["still at it"]);
    await_end(&browser);
}

#[test]
#[ignore = "needs Chromium"]
fn a_reader_of_the_overview_keeps_their_place_and_selection() {
    reader_is_left_alone("overview");
}

#[test]
#[ignore = "needs Chromium"]
fn a_reader_of_the_output_keeps_their_place_and_selection() {
    reader_is_left_alone("output");
}

#[test]
#[ignore = "needs Chromium"]
fn long_output_says_where_it_is_cut_and_progress_is_written_over() {
    let p = Project::new();
    p.stories(1).agent(
        r"seq -f 'line %g, with words to make it long' 10000 >&2; printf '10%%\r20%%' >&2; note written
          await_file $SCRATCH/more; printf '\r100%%\n' >&2; printf 'a third\rall of it\n'; hang",
    );
    p.start().await_note("written");
    let (_site, browser) = view_of(&p, "output");
    browser.await_text("step-log", &["KiB are not shown", "\n20%"]);
    assert_lacks(&browser.text("step-log"), &["line 1,"]);
    p.note("more");
    browser.await_text("step-log", &["\n100%\n", "\nall of it"]);
    assert_lacks(&browser.text("step-log"), &["10%", "20%", "a third"]);

    browser.click("item", "Show earlier output");
    browser.await_text("step-log", &["line 1,"]);
    let shown = browser.text("step-log");
    assert_eq!(shown.matches("to make it long").count(), 10_000);
    assert_lacks(&shown, &["not shown"]);
}
