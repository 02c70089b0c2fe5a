//! What a long queue costs.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use ralph_ipc::request::AddItem;
use ralph_ipc::{Home, random, socket};
use ralph_model::Env;
use ralph_model::queue::{NewItem, Trigger};
use ralph_model::settings::{RunInput, RunOptions};
use serde_json::Value;

use crate::Size;
use crate::measure::{median, time};
use crate::support::Project;
use crate::table::{Row, millis, number};

const ITEMS: usize = 10_000;
const ROUNDS: usize = 5;

pub fn queue(size: Size) -> Vec<Row> {
    let items = size.of(ITEMS);
    let p = Project::new();
    p.agent("work; claim").commit("Set the project up");
    let at = Timestamp::now() + SignedDuration::from_hours(30 * 24);
    let later = format!("--at={at}");
    let add = ["queue", "add", "Tidy one more module", &later];
    // It starts the daemons.
    p.ok(&add);
    fill(&p, items - 1, at);
    assert_eq!(p.ok(&["queue", "--json"]).json::<Vec<Value>>().len(), items);

    let measure = |args: &[&str]| median((0..ROUNDS).map(|_| time(&mut p.ralph_command(args))));
    let reads: [&[&str]; 4] = [&["queue"], &["queue", "--json"], &["status"], &["inbox"]];
    let up = reads.map(measure);
    let added = measure(&add);
    p.ok(&["shutdown"]);
    let down = reads.map(measure);

    let row = |command: &str, result, slowest| Row {
        measure: format!("`{command}`, with {} items queued", number(items)),
        result,
        target: "100 ms",
        is_met: slowest < Duration::from_millis(100),
    };
    let reads = reads.iter().zip(up).zip(down).map(|((args, up), down)| {
        let result = format!(
            "{} with the daemons up, {} with them down",
            millis(up),
            millis(down)
        );
        row(&args.join(" "), result, up.max(down))
    });
    let add = row("queue add", millis(added), added);
    [add].into_iter().chain(reads).collect()
}

/// Adds items that are due `at` that time, as `ralph queue add` does but without a process for each.
fn fill(p: &Project, count: usize, at: Timestamp) {
    let home = Home::at(&p.state);
    let text = |(name, value): (&String, &std::ffi::OsString)| {
        (name.clone(), value.to_string_lossy().into_owned())
    };
    let env = Env::from_iter(p.env.iter().map(text));
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().build().expect("a runtime");
    let add = async |number: usize| {
        let options = RunOptions {
            dir: p.dir.clone(),
            input: RunInput::Text(format!("Tidy module {number}, and keep its tests green")),
            worktree: true,
            ..RunOptions::default()
        };
        let trigger = Trigger::Once {
            at: Some(at),
            after: None,
        };
        let request = AddItem {
            id: random::item_id(),
            item: Box::new(NewItem { options, trigger }),
            env: env.clone(),
        };
        let added = socket::call(&home, &request).await;
        added.expect("room in the queue");
    };
    runtime.block_on(stream::iter(0..count).for_each_concurrent(4, add));
}
