//! `ralph gc`

use std::time::Duration;

use anyhow::{Result, ensure};
use ralph_executor::retention::{
    Disposition, Freed, RemovalLevel, RetentionPolicy, SavedWork, SavedWorkKind, Sweep, SweepReport,
};
use ralph_ipc::request::Runs;
use ralph_model::quantity::parse_duration;
use ralph_model::text;

use crate::client::Client;
use crate::exit::Exit;
use crate::{output, render};

/// Remove the old output and refused work of every project's runs. Events and votes are kept
#[derive(clap::Args)]
pub struct GcCommand {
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

impl GcCommand {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let level = match (self.all, self.blocked) {
            (true, _) => RemovalLevel::All,
            (_, true) => RemovalLevel::Blocked,
            _ => RemovalLevel::Dispensable,
        };
        let mut policy = RetentionPolicy {
            level,
            ..RetentionPolicy::default()
        };
        if let Some(age) = self.older_than {
            policy.output_age = age;
            policy.work_age = age;
        }
        let runs = client.runs(Runs::All).await?;
        let collect = move |client: Client| {
            let is_agent = client.is_contained();
            let Client { home, env, .. } = client;
            ensure!(
                self.dry_run || !is_agent,
                "an agent or a gate may not remove what Ralph has kept"
            );
            let sweep = Sweep {
                home: &home,
                policy,
                now: jiff::Timestamp::now(),
                dry_run: self.dry_run,
            };
            Ok(sweep.everything(&runs, &env))
        };
        let report = client.blocking(collect).await?;
        let removed = if self.dry_run {
            "Would remove"
        } else {
            "Removed"
        };
        describe(&report, removed).iter().for_each(output::say);
        report.errors.iter().for_each(output::error);
        Ok(Exit::success_if(report.errors.is_empty()))
    }
}

fn describe(report: &SweepReport, removed: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for (what, freed) in [
        ("output", &report.output),
        ("the copies of untracked files", &report.copies),
    ] {
        for Freed { run, files, bytes } in freed {
            let amount = amount(*files, *bytes);
            lines.push(format!("{removed} {what} of run {run}: {amount}."));
        }
    }
    lines.extend(report.refs.iter().map(|work| describe_saved(work, removed)));
    for folder in report.kept_copies.iter().map(render::path) {
        lines.push(format!(
            "Kept {folder}: it may hold the only copy of a file. --all removes it."
        ));
    }
    for (folder, files, bytes) in &report.folders {
        let folder = render::path(folder);
        let amount = amount(*files, *bytes);
        lines.push(format!(
            "Kept {folder} ({amount}), which no commit holds. `rm -r` removes it."
        ));
    }
    if lines.is_empty() {
        lines.push("Nothing is old enough to remove. --older-than sets the age.".to_owned());
    }
    lines
}

fn describe_saved(work: &SavedWork, removed: &str) -> String {
    let name = &work.name;
    let project = render::path(&work.project);
    let it = format!("{name} (commit {}) in {project}", work.commit.short());
    match &work.kind {
        SavedWorkKind::Redundant => format!("{removed} {it}, which a branch has too."),
        SavedWorkKind::Refused => format!("{removed} {it}, which was refused."),
        SavedWorkKind::Blocked(story) => {
            let story = render::name(story);
            match work.disposition {
                Disposition::Removed => {
                    format!("{removed} {it}, the only copy of the work on {story}.")
                }
                Disposition::Kept => {
                    format!("Kept {it}: {story} is still blocked. --blocked removes it.")
                }
            }
        }
        SavedWorkKind::Unique(subject) => {
            let it = format!("{it}, the only copy of \"{}\"", text::line(subject, 100));
            match work.disposition {
                Disposition::Removed => format!("{removed} {it}."),
                Disposition::Kept => {
                    format!("Kept {it}. --all or `git update-ref -d {name}` removes it.")
                }
            }
        }
    }
}

fn amount(files: usize, bytes: u64) -> String {
    let files = text::count(files, "file", "files");
    match bytes {
        ..0x10_0000 => format!("{files}, {} KiB", bytes.div_ceil(1 << 10)),
        _ => format!("{files}, {} MiB", bytes.div_ceil(1 << 20)),
    }
}
