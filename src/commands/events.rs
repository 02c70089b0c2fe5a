//! `ralph events`

use std::collections::VecDeque;

use anyhow::Result;
use console::style;
use globset::{Glob, GlobMatcher};
use jiff::Timestamp;
use ralph_model::{Event, Record, RunId, StoryId};
use serde::Serialize;
use serde_json::Value;

use super::NO_RUNS;
use super::shared_args::RunArg;
use crate::client::{Client, Follower};
use crate::exit::{Exit, until_ctrl_c};
use crate::output;
use crate::render::event::sentence;
use crate::render::{self, Clock};
use crate::report::Lanes;

/// List a run's journal, oldest first
#[derive(clap::Args)]
pub struct EventsCommand {
    #[command(flatten)]
    which: RunArg,
    /// A whole topic (work.accepted), one of its segments (work), or a glob (run.*ed)
    #[arg(long, value_name = "TOPIC")]
    topic: Option<Glob>,
    /// Only the last N so far
    #[arg(short = 'n', long, value_name = "N")]
    last: Option<usize>,
    /// Keep printing events until the run ends
    #[arg(short, long)]
    follow: bool,
    /// Print a JSON array; with --follow, an object a line
    #[arg(long)]
    json: bool,
    /// ralph-orchestrator's way to ask for --json
    #[arg(long, hide = true, value_parser = ["table", "json"], conflicts_with = "json")]
    format: Option<String>,
}

#[derive(Serialize)]
struct ListedEvent {
    seq: u64,
    at: Timestamp,
    topic: String,
    payload: String,
    run: RunId,
    story: Option<StoryId>,
    /// The hat that published it.
    hat: Option<String>,
    data: Value,
    #[serde(skip)]
    sentence: String,
}

impl ListedEvent {
    fn of(record: Record, lanes: &mut Lanes, clock: &Clock) -> Self {
        // The event was JSON a moment ago, so this cannot fail.
        let stored = serde_json::to_value(&record.event).unwrap_or_default();
        let topic = stored["topic"].as_str().unwrap_or_default().to_owned();
        let story = lanes.observe(&record.event);
        let sentence = sentence(&record.event, lanes.label(&record.event).as_deref(), clock);
        let (topic, payload, hat) = match record.event {
            Event::HatPublished { message, .. } => {
                (message.signal.topic, message.signal.payload, message.hat)
            }
            _ => (topic, sentence.clone(), None),
        };
        Self {
            seq: record.seq,
            at: record.at,
            topic,
            payload,
            run: record.run,
            story,
            hat,
            data: stored["data"].clone(),
            sentence,
        }
    }
}

impl EventsCommand {
    pub async fn run(mut self, client: &Client) -> Result<Exit> {
        self.json |= self.format.as_deref() == Some("json");
        until_ctrl_c(self.list(client)).await
    }

    async fn list(&self, client: &Client) -> Result<()> {
        let Some(run) = client.find_run(self.which.id()).await? else {
            output::say(if self.json { "[]" } else { NO_RUNS });
            return Ok(());
        };
        let clock = Clock::system();
        let mut lanes = Lanes::default();
        let topic = self.topic.as_ref().map(Glob::compile_matcher);
        let mut select = |record: Record| {
            let entry = ListedEvent::of(record, &mut lanes, &clock);
            let is_selected = topic.as_ref().is_none_or(|it| has_topic(&entry.topic, it));
            is_selected.then_some(entry)
        };
        let mut printed = 0;
        let mut print = |entry: ListedEvent| {
            output::write(self.format(&entry, printed == 0, &clock));
            printed += 1;
        };

        let mut recent = VecDeque::new();
        let take = |record| match (select(record), self.last) {
            (Some(entry), None) => print(entry),
            (Some(entry), Some(last)) => {
                recent.push_back(entry);
                recent.drain(..recent.len().saturating_sub(last));
            }
            (None, _) => {}
        };
        client.replay(&run, 0, take).await?;
        recent.into_iter().for_each(&mut print);

        let mut follower = Follower::new(client, &run.id, run.seq);
        let mut is_live = self.follow && !run.state.has_ended();
        while is_live && !output::is_closed() {
            let record = follower.next().await?;
            is_live = !matches!(record.event, Event::RunEnded(_));
            select(record).into_iter().for_each(&mut print);
        }
        if self.json && !self.follow {
            output::say(if printed == 0 { "[]" } else { "\n]" });
        }
        Ok(())
    }

    /// An array is written piece by piece, so that a long journal is never held in memory.
    fn format(&self, entry: &ListedEvent, is_first: bool, clock: &Clock) -> String {
        let json = || serde_json::to_string(entry).unwrap_or_default();
        match (self.json, self.follow) {
            (true, true) => format!("{}\n", json()),
            (true, false) => format!("{}\n  {}", if is_first { '[' } else { ',' }, json()),
            (false, _) => {
                let when = style(format!("{:>5}  {}", entry.seq, clock.date(entry.at))).dim();
                let topic = style(render::name(&entry.topic)).cyan();
                format!("{when}  {topic:15}  {}\n", entry.sentence)
            }
        }
    }
}

fn has_topic(topic: &str, pattern: &GlobMatcher) -> bool {
    let text = pattern.glob().glob();
    topic == text || topic.split('.').any(|segment| segment == text) || pattern.is_match(topic)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::tests::{clock, record};

    #[test]
    fn a_topic_is_matched_whole_by_segment_or_by_glob() {
        let matches = |glob| has_topic("review.ready", &Glob::new(glob).unwrap().compile_matcher());
        for glob in [
            "review.ready",
            "review",
            "ready",
            "*",
            "review.*",
            "*.read?",
            "r**y",
        ] {
            assert!(matches(glob), "{glob}");
        }
        for glob in ["rev", "review.", "*.done", ""] {
            assert!(!matches(glob), "{glob}");
        }
    }

    #[test]
    fn an_entry_has_a_sentence_and_the_data() {
        let entry = |event| ListedEvent::of(record(event), &mut Lanes::default(), &clock());
        let notice = entry(Event::Notice {
            text: "a\x1b[2J\nb".into(),
        });
        assert_eq!(notice.topic.as_str(), "run.notice");
        assert_eq!(notice.payload.as_str(), "a b");
        assert_eq!(notice.data["text"], "a\x1b[2J\nb");
        assert_eq!(entry(Event::RunInterrupted).topic, "run.interrupted");
    }
}
