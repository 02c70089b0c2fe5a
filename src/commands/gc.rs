//! `ralph gc`

use std::time::Duration;

use anyhow::{Result, ensure};
use ralph_executor::retention::{Fate, Freed, Policy, Reach, Report, SavedWork, Sweep, Worth};
use ralph_ipc::request::Runs;
use ralph_model::quantity::parse_duration;
use ralph_model::text;

use crate::client::Client;
use crate::exit::Exit;
use crate::{output, render};

/// Remove the old output and refused work of every project's runs. Events and votes are kept
#[derive(Debug, clap::Args)]
pub struct Gc {
    /// Say what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
    /// Of runs that ended this long ago, such as 7d [default: 30d for output, 90d for saved work]
    #[arg(long, value_name = "TIME", value_parser = age)]
    older_than: Option<Duration>,
    /// Also remove the saved work of stories that are still blocked, of which there is no other copy
    #[arg(long)]
    blocked: bool,
    /// Also remove all other saved work of which there is no other copy, your own included
    #[arg(long)]
    all: bool,
}

/// Elsewhere a bare number is seconds, but whoever writes `30` here means days.
fn age(text: &str) -> Result<Duration, String> {
    match text.trim().parse::<f64>() {
        Ok(number) if number != 0.0 => Err(format!("it needs a unit, as in `{text}d`")),
        _ => parse_duration(text),
    }
}

impl Gc {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let Self {
            dry_run,
            older_than,
            blocked,
            all,
        } = self;
        let reach = match (all, blocked) {
            (true, _) => Reach::All,
            (_, true) => Reach::Blocked,
            _ => Reach::Dispensable,
        };
        let mut policy = Policy {
            reach,
            ..Policy::default()
        };
        if let Some(age) = older_than {
            policy.output_age = age;
            policy.work_age = age;
        }
        let runs = client.runs(Runs::All).await?;
        let report = client
            .blocking(move |Client { home, env, .. }| {
                let is_agent = ralph_process::is_contained(std::process::id(), home.root());
                ensure!(
                    dry_run || !is_agent,
                    "an agent or a gate may not remove what Ralph has kept"
                );
                Ok(Sweep {
                    home: &home,
                    policy,
                    now: jiff::Timestamp::now(),
                    dry_run,
                }
                .everything(&runs, &env))
            })
            .await?;
        describe(&report, if dry_run { "Would remove" } else { "Removed" })
            .iter()
            .for_each(output::say);
        report
            .troubles
            .iter()
            .for_each(|trouble| output::error(trouble));
        Ok(Exit::success_if(report.troubles.is_empty()))
    }
}

fn describe(report: &Report, removed: &str) -> Vec<String> {
    let files = |what: &str, Freed { run, files, bytes }: &Freed| {
        format!(
            "{removed} {what} of run {run}: {}, {}.",
            text::count(*files, "file", "files"),
            size(*bytes)
        )
    };
    let saved = |SavedWork {
                     project,
                     name,
                     commit,
                     fate,
                     worth,
                 }: &SavedWork| {
        let it = format!(
            "{name} (commit {}) in {}",
            commit.short(),
            render::path(project)
        );
        match (fate, worth) {
            (_, Worth::Redundant) => format!("{removed} {it}, which a branch has too."),
            (_, Worth::Refused) => format!("{removed} {it}, which was refused."),
            (Fate::Removed, Worth::Blocked(story)) => {
                format!(
                    "{removed} {it}, the only copy of the work on {}.",
                    render::name(story)
                )
            }
            (Fate::Kept, Worth::Blocked(story)) => {
                format!(
                    "Kept {it}: {} is still blocked. --blocked removes it.",
                    render::name(story)
                )
            }
            (Fate::Removed, Worth::Unique(subject)) => {
                format!(
                    "{removed} {it}, the only copy of \"{}\".",
                    text::line(subject, 100)
                )
            }
            (Fate::Kept, Worth::Unique(subject)) => format!(
                "Kept {it}, the only copy of \"{}\". --all or `git update-ref -d {name}` removes it.",
                text::line(subject, 100)
            ),
        }
    };
    let mut lines = Vec::from_iter(report.output.iter().map(|freed| files("output", freed)));
    lines.extend(
        report
            .copies
            .iter()
            .map(|freed| files("the copies of untracked files", freed)),
    );
    lines.extend(report.refs.iter().map(saved));
    lines.extend(report.owed.iter().map(|folder| {
        format!(
            "Kept {}: it may hold the only copy of a file. --all removes it.",
            render::path(folder)
        )
    }));
    lines.extend(report.folders.iter().map(|(folder, files, bytes)| {
        let files = text::count(*files, "file", "files");
        let size = size(*bytes);
        format!(
            "Kept {} ({files}, {size}), which no commit holds. `rm -r` removes it.",
            render::path(folder)
        )
    }));
    if lines.is_empty() {
        lines.push("Nothing is old enough to remove. --older-than sets the age.".to_owned());
    }
    lines
}

fn size(bytes: u64) -> String {
    match bytes {
        ..0x10_0000 => format!("{} KiB", bytes.div_ceil(1 << 10)),
        _ => format!("{} MiB", bytes.div_ceil(1 << 20)),
    }
}
