//! Measures how fast the page loads a long run, for docs/performance.md.

use super::chromium::Chromium;
use super::{Site, long_run};

const EVENTS: usize = 100_000;
const LOADS: usize = 5;

/// Each view's link after the `#`, and what the page has once that view is whole.
const VIEWS: [(&str, &str); 9] = [
    ("inbox", ".need"),
    ("/overview", ".curve"),
    ("/report", "#verdict"),
    ("/stories", "#story-buttons"),
    ("/changes", ".list .badge"),
    ("/output", "step-log"),
    ("/thoughts", ".thought"),
    ("/votes", "#item dl"),
    ("/committee", "#members dd"),
];

/// Returns the milliseconds from the start of navigation until the page has what `selector` matches.
fn load(browser: &Chromium<'_>, site: &Site<'_>, (link, selector): (&str, &str)) -> u64 {
    browser.open("about:blank");
    browser.open(&format!("{}#{link}", site.address));
    let time = browser.evaluate(&format!(
        "(async () => {{
            do await new Promise(requestAnimationFrame); while (!document.querySelector('{selector}'));
            return Math.round(performance.now());
        }})()"
    ));
    time.as_u64().unwrap()
}

fn median(mut times: [u64; LOADS]) -> u64 {
    times.sort_unstable();
    times[LOADS / 2]
}

#[test]
#[ignore = "a measurement, which needs Chromium"]
fn each_view_of_a_long_run_comes_within_a_second() {
    let p = long_run::project(EVENTS);
    let browser = Chromium::start(&p);
    let mut slowest = 0;
    for daemons in ["down", "up"] {
        for view in VIEWS {
            let loads = [(); LOADS].map(|()| {
                let site = Site::serve(&p, &[]);
                let first = load(&browser, &site, view);
                // By the time that the overview is whole, the journal has been read.
                load(&browser, &site, VIEWS[1]);
                [first, load(&browser, &site, view)]
            });
            let [first, later] = [0, 1].map(|visit| median(loads.map(|load| load[visit])));
            println!(
                "daemons {daemons}, {}: {first} ms at first, {later} ms later",
                view.0
            );
            slowest = slowest.max(later);
        }
        // The run is paused already, so this only starts the daemons.
        p.ok(&["pause"]);
    }
    assert!(slowest <= 1000);
}
