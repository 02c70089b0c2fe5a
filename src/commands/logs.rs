//! `ralph logs`

mod members;

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use console::style;
use futures_util::StreamExt;
use jiff::Timestamp;
use ralph_ipc::{DaemonKind, daemon};
use ralph_model::turn::Step;
use ralph_model::{Event, LaneId, Record, StepId, StoryId};
use tokio::time::{sleep, timeout};

use self::members::Members;
use super::NO_RUNS;
use super::shared_args::{DaemonArg, RunArg};
use crate::client::{Client, Follower};
use crate::exit::{Exit, until_ctrl_c};
use crate::live_view::TICK;
use crate::log_tail::LogTail;
use crate::output;
use crate::render::{self, Clock};
use crate::report::Lanes;

/// More than a step's log can hold.
const MAX_BYTES: u64 = 8 << 20;

/// Print what a run's agents, gates and committee members wrote, step by step
#[derive(clap::Args)]
pub struct LogsCommand {
    #[command(flatten)]
    which: RunArg,
    /// Only this story's steps
    #[arg(long, value_name = "ID")]
    story: Option<StoryId>,
    /// Only steps of this kind (baseline, implement, hat, gates, audit, review, commit, hook, patrol, ballot), or the one with this number
    #[arg(long, value_name = "KIND|N", value_parser = step_filter)]
    step: Option<StepFilter>,
    /// Only the last N steps so far [default: all, or 1 with --follow]
    #[arg(short = 'n', long, value_name = "N")]
    last: Option<usize>,
    /// Keep printing until the run ends
    #[arg(short, long)]
    follow: bool,
    /// Print what the agents were asked, instead of what they wrote
    #[arg(long)]
    prompts: bool,
    /// Print a daemon's own log instead
    #[arg(long, value_name = "DAEMON", conflicts_with_all = ["run", "story", "step", "last", "prompts"])]
    daemon: Option<DaemonArg>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum StepFilter {
    Kind(Step),
    Number(u64),
}

fn step_filter(text: &str) -> Result<StepFilter, &'static str> {
    let kind = |_| serde_json::from_value(text.into()).map(StepFilter::Kind);
    let unknown = "it is neither a number nor one of baseline, implement, hat, gates, audit, review, commit, hook, patrol and ballot";
    text.parse()
        .map(StepFilter::Number)
        .or_else(kind)
        .map_err(|_| unknown)
}

/// The log of one step, or of one turn of a member.
struct StepLog {
    /// `None` for a member's turn.
    step: Option<(LaneId, StepId)>,
    at: Timestamp,
    heading: String,
    tail: LogTail,
}

/// Prints logs, with a heading whenever output comes from another section.
#[derive(Default)]
struct Printer {
    current: Option<(Timestamp, String)>,
}

impl Printer {
    fn print(&mut self, section: &mut StepLog, complete: bool) -> Result<()> {
        if output::is_closed() {
            return Ok(());
        }
        let lines = section.tail.read(MAX_BYTES, complete)?;
        let source = Some((section.at, section.heading.clone()));
        if !lines.is_empty() && self.current != source {
            self.current = source;
            output::say(style(&section.heading).cyan().bold());
        }
        output::write(lines);
        Ok(())
    }
}

impl LogsCommand {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        match self.daemon {
            Some(kind) => until_ctrl_c(self.of_daemon(client, kind.into())).await,
            None => until_ctrl_c(self.of_run(client)).await,
        }
    }

    async fn of_daemon(&self, client: &Client, kind: DaemonKind) -> Result<()> {
        let path = client.home.daemon_log(kind);
        if daemon::is_managed(&client.home) {
            bail!(
                "systemd keeps this log: see `journalctl -u ralph-{kind}` (with --user for a user's units)"
            );
        } else if !path.exists() {
            bail!(
                "the {kind} has never been started, so there is no {}",
                path.display()
            );
        }
        let mut tail = LogTail::new(path);
        loop {
            output::write(tail.read(MAX_BYTES, !self.follow)?);
            if !self.follow || output::is_closed() {
                return Ok(());
            }
            sleep(TICK).await;
        }
    }

    async fn of_run(&self, client: &Client) -> Result<()> {
        let Some(run) = client.find_run(self.which.id()).await? else {
            output::say(NO_RUNS);
            return Ok(());
        };
        let clock = Clock::system();
        let mut lanes = Lanes::default();
        let mut section_of =
            |record: &Record| self.section(client, record, lanes.observe(&record.event), &clock);
        let mut steps = Vec::new();
        client
            .replay(&run, 0, |record| steps.extend(section_of(&record)))
            .await?;
        let mut members = Members::new(self, client, &run.id);
        let mut sections = merged(steps, members.new_turns(&clock).await?);
        let skipped = match self.last {
            Some(last) => sections.len().saturating_sub(last),
            // The last step may still be going, whatever members have written since.
            None if self.follow => {
                let last_step = sections.iter().rposition(|section| section.step.is_some());
                last_step.unwrap_or(sections.len().saturating_sub(1))
            }
            None => 0,
        };

        let follow = self.follow && !run.state.has_ended();
        let mut printer = Printer::default();
        let mut open = BTreeMap::new();
        for mut section in sections.drain(skipped..) {
            let is_active = |(_, step)| run.active.iter().any(|active| active.log == Some(step));
            let is_open = follow && section.step.is_none_or(is_active);
            printer.print(&mut section, !is_open)?;
            match section.step {
                Some((lane, _)) if is_open => drop(open.insert(lane, section)),
                Some(_) => {}
                None => members.keep_open(section),
            }
        }
        if !follow && printer.current.is_none() {
            output::warning(format!(
                "no such output in run {}; `ralph events --topic step` lists its steps",
                run.id
            ));
        }

        let mut records = std::pin::pin!(Follower::new(client, &run.id, run.seq).into_stream());
        while follow && !output::is_closed() {
            let record = timeout(TICK, records.next())
                .await
                .ok()
                .flatten()
                .transpose()?;
            let event = record.as_ref().map(|record| &record.event);
            let ends = |lane| event.is_some_and(|event| event.ends_step(lane));
            for (&lane, section) in &mut open {
                printer.print(section, ends(lane))?;
            }
            open.retain(|&lane, _| !ends(lane));
            members.follow(&mut printer, &clock).await?;
            if let Some(Event::RunEnded(_)) = event {
                break;
            }
            let started = record.as_ref().and_then(&mut section_of);
            open.extend(started.and_then(|section| Some((section.step?.0, section))));
        }
        Ok(())
    }

    /// Returns the section that `record` starts, if the flags select it.
    fn section(
        &self,
        client: &Client,
        record: &Record,
        story: Option<StoryId>,
        clock: &Clock,
    ) -> Option<StepLog> {
        let Event::StepStarted { lane, step, .. } = record.event else {
            return None;
        };
        let names = [StepFilter::Kind(step), StepFilter::Number(record.seq)];
        let is_selected = self.step.is_none_or(|name| names.contains(&name))
            && (self.story.is_none() || self.story == story);
        let id = StepId(record.seq);
        let story = story.map_or_else(String::new, |story| render::name(story) + " ");
        let heading = format!("== step {id}: {story}{step}, {} ==", clock.date(record.at));
        let path = if self.prompts {
            client.home.step_prompt(&record.run, id)
        } else {
            client.home.step_log(&record.run, id)
        };
        is_selected.then(|| StepLog {
            step: Some((lane, id)),
            at: record.at,
            heading,
            tail: LogTail::new(path),
        })
    }
}

/// Puts members' turns among the steps by time. The steps keep the journal's order, whatever the clock did.
fn merged(steps: Vec<StepLog>, turns: Vec<StepLog>) -> Vec<StepLog> {
    let mut all = Vec::new();
    let mut turns = turns.into_iter().peekable();
    for step in steps {
        while let Some(turn) = turns.next_if(|turn| turn.at < step.at) {
            all.push(turn);
        }
        all.push(step);
    }
    all.extend(turns);
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_is_a_kind_or_a_number() {
        assert_eq!(
            ["gates", "12"].map(step_filter),
            [
                Ok(StepFilter::Kind(Step::Gates)),
                Ok(StepFilter::Number(12))
            ]
        );
        assert!(step_filter("gate").is_err());
    }
}
