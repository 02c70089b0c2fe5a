//! The page in a browser, against live daemons.

mod controls;
mod figures;
mod inbox;
mod lists;
mod output;
mod planning;
mod queue;
mod trouble;
mod views;

use serde_json::json;

use super::Site;
use super::chromium::{Chromium, ENTER, ESCAPE, TAB};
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

#[derive(Clone, Copy)]
enum Screen {
    Desktop,
    Phone,
}

/// Opens `site` in a new browser, at the place that `link` names after its `#`.
fn visit<'p>(p: &'p Project, site: &Site<'_>, screen: Screen, link: &str) -> Chromium<'p> {
    let browser = Chromium::start(p);
    if let Screen::Phone = screen {
        browser.emulate_phone();
    }
    browser.open(&format!("{}#{link}", site.address));
    browser
}

/// Serves the project, and opens a view of its newest run on a desktop.
fn view_of<'p>(p: &'p Project, view: &str) -> (Site<'p>, Chromium<'p>) {
    let site = Site::serve(p, &[]);
    let browser = visit(p, &site, Screen::Desktop, &format!("{}/{view}", p.run_id()));
    (site, browser)
}

/// Waits until `selector` shows [`MARKUP`], and asserts that the browser has made nothing of it.
#[track_caller]
fn stays_text(browser: &Chromium<'_>, selector: &str) {
    browser.await_text(selector, &[MARKUP]);
    let made =
        "[window.ran ?? 0, document.querySelectorAll(':is(main, dialog) :is(script, img)').length]";
    assert_eq!(browser.evaluate(made), json!([0, 0]));
}
