//! How soon the inbox and the page's views come, after a long run.

use std::io::BufRead;
use std::time::{Duration, Instant};

use ralph_ipc::Home;
use ralph_model::StepId;
use serde_json::Value;

use crate::http::{self, Reply};
use crate::measure::{median, time};
use crate::support::{Project, Running, eventually};
use crate::table::{Row, millis, number};
use crate::{Size, long_run};

const EVENTS: usize = 100_000;
const ROUNDS: usize = 3;

/// Asks for all that one view of the page shows.
type View = fn(&Site<'_>);

const VIEWS: [(&str, View); 9] = [
    ("inbox", |site| {
        site.feed("/api/inbox/feed", &["inbox", "runs"]);
    }),
    ("overview", |site| {
        site.run_feed(&["run", "past", "votes"]);
    }),
    ("report", |site| {
        site.run_feed(&["run"]);
        site.of_run("report");
    }),
    ("stories", |site| {
        site.run_feed(&["past"]);
        site.of_run("stories/S1");
        site.of_run("stories/S1/diff");
    }),
    ("changes", |site| {
        site.run_feed(&["past"]);
        site.of_run("diff");
    }),
    ("output", |site| {
        site.run_feed(&["past"]);
        site.of_run(&format!("logs/{}/end", site.step));
    }),
    ("thoughts", |site| {
        site.run_feed(&["run"]);
        site.of_run("thoughts");
    }),
    ("votes", |site| {
        site.run_feed(&["votes"]);
        site.get("/api/votes/v-0000000001");
    }),
    ("committee", |site| {
        site.run_feed(&["daemons", "patrols"]);
    }),
];

pub fn inbox(size: Size) -> Vec<Row> {
    let events = size.of(EVENTS);
    let p = long_run::project(events);
    let items = p.ok(&["inbox", "--json"]).json::<Vec<Value>>();
    assert!(items.iter().any(|item| item["kind"] == "question"));
    let measure = || median((0..ROUNDS).map(|_| time(&mut p.ralph_command(&["inbox"]))));
    let down = measure();
    start_daemons(&p);
    let up = measure();
    vec![row(
        format!("`inbox`, with {} events stored", number(events)),
        format!(
            "{} with the daemons up, {} with them down",
            millis(up),
            millis(down)
        ),
        up.max(down),
    )]
}

pub fn page(size: Size) -> Vec<Row> {
    let events = size.of(EVENTS);
    let p = long_run::project(events);
    let run = p.run_id();
    let step = StepId(p.events("step.started").last().expect("a step").seq);
    let log = Home::at(&p.state).step_log(&run.as_str().into(), step);
    p.write(log, "a line of an agent's output\n".repeat(10_000));
    let measure = |(_, view): (&str, View)| {
        let visits = [(); ROUNDS].map(|()| {
            let site = Site::serve(&p, &run, step);
            [(); 2].map(|()| {
                let began = Instant::now();
                view(&site);
                began.elapsed()
            })
        });
        [0, 1].map(|visit| median(visits.iter().map(|times| times[visit])))
    };
    let down = VIEWS.map(measure);
    start_daemons(&p);
    let up = VIEWS.map(measure);
    let rows = VIEWS.iter().zip(up).zip(down).map(|(((name, _), up), down)| {
        let [first_up, later_up, first_down, later_down] = [up[0], up[1], down[0], down[1]].map(millis);
        row(
            format!("The page's {name}, with {} events stored", number(events)),
            format!("{first_up} at first, then {later_up}; with the daemons down, {first_down}, then {later_down}"),
            up.into_iter().chain(down).max().unwrap_or_default(),
        )
    });
    rows.collect()
}

fn row(measure: String, result: String, slowest: Duration) -> Row {
    Row {
        measure,
        result,
        target: "1 s",
        is_met: slowest <= Duration::from_secs(1),
    }
}

/// An imported run is paused already, so this does nothing else.
fn start_daemons(p: &Project) {
    p.ok(&["pause"]);
}

/// A `ralph web` that has only just started.
struct Site<'p> {
    _server: Running<'p>,
    host: String,
    token: String,
    run: &'p str,
    /// A step that has a log.
    step: StepId,
}

impl<'p> Site<'p> {
    fn serve(p: &'p Project, run: &'p str, step: StepId) -> Self {
        let server = p.spawn(&mut p.ralph_command(&["web", "--port", "0"]));
        let (host, token) = eventually("an address", || {
            let printed = server.stdout();
            let address = printed.split_once('\n')?.0.strip_prefix("http://")?;
            let (host, token) = address.split_once("/?token=")?;
            Some((host.to_owned(), token.to_owned()))
        });
        Self {
            _server: server,
            host,
            token,
            run,
            step,
        }
    }

    fn open(&self, path: &str) -> Reply {
        let request = format!("GET {path}?token={}", self.token);
        http::send(&self.host, &request, &[], "")
    }

    fn get(&self, path: &str) {
        self.open(path).expect_status(200);
    }

    fn of_run(&self, path: &str) {
        self.get(&format!("/api/runs/{}/{path}", self.run));
    }

    fn run_feed(&self, parts: &[&str]) {
        self.feed(&format!("/api/runs/{}/feed", self.run), parts);
    }

    /// Reads a feed until each of `parts` has come, in any order. `past` counts only once it is of the whole run.
    fn feed(&self, path: &str, parts: &[&str]) {
        let mut awaited = parts.to_vec();
        let mut lines = self.open(path).body.lines();
        let mut next = || lines.next().expect("more of the feed").expect("the feed");
        let deadline = Instant::now() + Duration::from_mins(1);
        while !awaited.is_empty() {
            assert!(Instant::now() < deadline, "{path} has no {awaited:?}");
            if let Some(part) = next().strip_prefix("event: ") {
                let data: Value = next()["data: ".len()..].parse().expect("JSON");
                awaited.retain(|it| *it != part || part == "past" && data["whole"].is_null());
            }
        }
    }
}
