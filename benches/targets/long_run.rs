//! A state folder with one long run, which is made by stretching the export of a real one.

use std::fs;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::Project;

const EVENTS_PER_STORY: usize = 100;
/// One story in so many ends with a question.
const ASKING: usize = 20;

/// Makes a project whose run has `events` events, and a story and a vote for each hundred. Its daemons are down.
pub fn project(events: usize) -> Project {
    let p = Project::new();
    let stories = events / EVENTS_PER_STORY;
    let sample = sample(&p, stories);
    let records = records(&sample, stories, events);
    let vote = sample.iter().find(|line| line.get("vote").is_some());
    let votes = records.iter().step_by(EVENTS_PER_STORY).map(|line| {
        let mut vote = vote.expect("a vote").clone();
        vote["vote"]["id"] = json!(format!("v-{:0>10}", line["record"]["seq"].to_string()));
        vote["vote"]["at"] = line["record"]["at"].clone();
        vote
    });
    let votes = Vec::from_iter(votes);
    let end = json!({"end": {"records": records.len(), "votes": votes.len(), "patrols": 0}});
    let lines = sample.iter().take(1).chain(&votes).chain(&records);
    let export = String::from_iter(lines.chain([&end]).map(|line| format!("{line}\n")));
    p.write(p.scratch("export"), export);
    fs::remove_dir_all(&p.state).expect("the sample's state folder");
    p.ok(&["import", &p.scratch("export").to_string_lossy()]);
    p
}

/// Returns the export of a run with a vote, and with attempts that fail, pass, ask and go on.
fn sample(p: &Project, stories: usize) -> Vec<Value> {
    p.stories(stories)
        .members(["vote reject"; 3])
        .streaming_agent(
            r#"cost='"total_cost_usd": 0.05, "usage": {"input_tokens": 9000, "output_tokens": 700}'
               on S3 && linger; work; rm -f broken; first_time && seq 50 > broken
               if on S2; then said=$(give_up 'A or B?'); else said="I assumed one currency. $(claim)"; fi
               finish "$said" "$cost""#,
        );
    p.start_lingering();
    p.ok(&["committee", "propose", "kill", "--reason", "a bad feeling"]);
    p.await_closed("kill");
    let export = p.ok(&["export"]).stdout;
    p.ok(&["stop"]);
    p.ok(&["shutdown"]);
    Vec::from_iter(export.lines().map(|line| line.parse().expect("JSON")))
}

/// Repeats the sample's attempts for every story, with an event every two seconds.
fn records(sample: &[Value], stories: usize, events: usize) -> Vec<Value> {
    let records = Vec::from_iter(sample.iter().filter_map(|line| line.get("record")));
    let mut parts = records.chunk_by(|_, next| next["event"]["topic"] != "attempt.begun");
    let [opening, failed, passed, asked] = [(); 4].map(|()| parts.next().expect("an attempt"));
    let story = |n: usize| {
        let last = if n.is_multiple_of(ASKING) {
            asked
        } else {
            passed
        };
        let failures = (EVENTS_PER_STORY - last.len()).div_ceil(failed.len());
        let id = format!("\"S{n}\"");
        let attempts = [&failed.repeat(failures), last].concat().into_iter();
        attempts.map(move |it| {
            it.to_string()
                .replace("\"S2\"", "\"S1\"")
                .replace("\"S1\"", &id)
        })
    };
    let opening = opening.iter().map(ToString::to_string);
    let all = opening.chain((1..=stories).flat_map(story)).take(events);
    let began = Timestamp::now() - SignedDuration::from_secs(2 * events as i64);
    let stamp = |(record, place): (String, i64)| {
        let mut record: Value = record.parse().expect("JSON");
        record["seq"] = json!(place + 1);
        record["at"] = json!(began + SignedDuration::from_secs(2 * place));
        record["worked_ms"] = json!(2000 * place);
        json!({"record": record})
    };
    all.zip(0..).map(stamp).collect()
}
