//! `ralph queue add`

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use ralph_model::queue::{NewItem, Trigger};
use ralph_model::settings::{RunInput, RunOptions};
use ralph_model::{Env, ItemId, when};
use ralph_queue::Schedule;

use crate::client::Client;
use crate::commands::command_line::is_word;
use crate::commands::shared_args::non_blank;
use crate::commands::{plan, run};
use crate::exit::UsageError;
use crate::output;
use crate::render::{self, Clock};

/// The most bytes of a task that is stored with its item.
const MAX_TEXT: usize = 256 << 10;
/// How many of a schedule's times are shown.
const TIMES_SHOWN: usize = 3;

/// Queue a run, and print the item's id
///
/// The run works in a worktree of its own, from its base as that then stands, and with your present environment.
#[derive(clap::Args)]
pub struct AddCommand {
    /// A task in quotes, or a file that holds a task, a plan or a roadmap
    #[arg(value_name = "TEXT|FILE", required_unless_present = "label")]
    task: Option<OsString>,
    /// Plan it first, with the default answers and without waiting for approval
    #[arg(long)]
    plan: bool,
    /// Where the work starts [default: the branch that is checked out]
    #[arg(long, value_name = "REF", value_parser = non_blank)]
    base: Option<String>,
    /// The branch to work on [default: the plan's, or one that is named after the task]
    #[arg(long, value_name = "NAME", value_parser = non_blank)]
    branch: Option<String>,
    /// Not before this time, such as 22:00, "Mon 7am", "in 2h" or "2027-01-31 22:00"
    #[arg(long, value_name = "TIME", value_parser = non_blank)]
    at: Option<String>,
    /// Not before this item is done. The start of its id will do
    #[arg(long, value_name = "ID", value_parser = non_blank)]
    after: Option<String>,
    /// At each time that five cron fields name in your time zone, such as "30 2 * * 1-5"
    #[arg(long, value_name = "CRON", value_parser = non_blank, conflicts_with_all = ["at", "after", "branch"])]
    every: Option<String>,
    /// Start a run for each open issue with this label, in place of a task
    #[arg(long, value_name = "NAME", value_parser = non_blank)]
    #[arg(conflicts_with_all = ["task", "plan", "at", "after", "branch", "every"])]
    label: Option<String>,
    /// The agent to use, such as claude, codex, gemini or opencode
    #[arg(long, value_name = "NAME", value_parser = non_blank)]
    agent: Option<String>,
    /// Read this file in place of ralph.yml [default: $RALPH_CONFIG]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// End each run after this many working turns
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_iterations: Option<u32>,
    /// End each run after this much work: seconds, or a duration such as 2h
    #[arg(short, long, value_name = "TIME", value_parser = run::seconds_or_duration)]
    timeout: Option<Duration>,
}

impl AddCommand {
    pub async fn run(self, client: &Client) -> Result<()> {
        let input = match &self.task {
            Some(task) => input(task, self.plan, client).await?,
            None => RunInput::Discover,
        };
        let (trigger, times) = self.trigger(client).await?;
        let due = render::queue::added(&trigger, &times, &Clock::system());
        let defaults = client.options();
        let named = self.config.map(|file| client.locate(&file));
        let options = RunOptions {
            input,
            config: named.or(defaults.config),
            agent: self.agent,
            max_iterations: self.max_iterations,
            timeout: self.timeout,
            worktree: true,
            base: self.base,
            branch: self.branch,
            ..defaults
        };
        let takes_issues =
            matches!(trigger, Trigger::Label(_)) && options.config == client.options().config;
        output::say(client.add_item(NewItem { options, trigger }).await?);
        output::aside(due);
        if takes_issues
            && client
                .settings()
                .await
                .is_ok_and(|it| it.settings.finish.is_none())
        {
            output::aside(
                "The work stays on local branches. With `finish: pr` in ralph.yml, each gets a pull request.",
            );
        }
        Ok(())
    }

    /// Returns the trigger, with the first times of a schedule.
    async fn trigger(&self, client: &Client) -> Result<(Trigger, Vec<Timestamp>)> {
        if let Some(label) = &self.label {
            return Ok((Trigger::Label(label.clone()), Vec::new()));
        }
        if let Some(cron) = self.every.clone() {
            let zone = client.blocking(|client| zone_name(&client.env)).await?;
            let times = first_times(&cron, &zone)?;
            return Ok((Trigger::Every { cron, zone }, times));
        }
        let at = match self.at.clone() {
            Some(text) => Some(
                client
                    .blocking(move |it| time_ahead(&text, &it.env))
                    .await?,
            ),
            None => None,
        };
        let after = match &self.after {
            // An item that is done has left the list, so only the executor can judge a whole id.
            Some(id) if is_whole_id(id) => Some(ItemId::from(id.as_str())),
            Some(prefix) => Some(client.find_item(prefix).await?),
            None => None,
        };
        Ok((Trigger::Once { at, after }, Vec::new()))
    }
}

fn is_whole_id(id: &str) -> bool {
    let digits = id.strip_prefix("q-").unwrap_or_default();
    digits.len() == 10 && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
}

async fn input(task: &OsStr, plans_first: bool, client: &Client) -> Result<RunInput> {
    if let Some(word) = task.to_str() {
        require_usable(word)?;
        if is_word(word) && !client.locate(word.as_ref()).exists() {
            bail!(UsageError(format!(
                "`{word}` is no file, and too little for a task; give a sentence in quotes"
            )));
        }
    }
    if !plans_first {
        return run::input(task, &client.dir);
    }
    let (text, source) = plan::read_request(task, client).await?;
    require_usable(&text)?;
    Ok(RunInput::Plan {
        text,
        source,
        project: false,
        yes: true,
    })
}

fn require_usable(task: &str) -> Result<(), UsageError> {
    let problem = if task.trim().is_empty() {
        "the task is empty; give a sentence in quotes, or a file that has one".to_owned()
    } else if task.len() > MAX_TEXT {
        let limit = MAX_TEXT >> 10;
        format!("the task is over {limit} KiB; put the bulk in a file that it names")
    } else {
        return Ok(());
    };
    Err(UsageError(problem))
}

/// Blocking.
fn time_ahead(text: &str, env: &Env) -> Result<Timestamp> {
    let (now, zone) = (Timestamp::now(), ralph_config::zone(env)?);
    let at = when::parse(text, &now.to_zoned_datetime(zone.clone()));
    let at = at.map_err(|why| UsageError(format!("--at: {why}")))?;
    if at <= now {
        bail!(UsageError(format!(
            "--at: {} has passed; give a later time, or none to start when its turn comes",
            Clock { now, zone }.minute(at)
        )));
    }
    Ok(at)
}

/// Returns the IANA name of the caller's zone, or else its POSIX rule. Blocking.
fn zone_name(env: &Env) -> Result<String> {
    if let Some(name) = ralph_config::zone(env)?.iana_name() {
        return Ok(name.to_owned());
    }
    let named = env.get("TZ").unwrap_or("/etc/localtime");
    // A zone's file, such as a copy in a container, has its rule as its last line.
    let last_line =
        |bytes: Vec<u8>| Some(String::from_utf8_lossy(&bytes).lines().last()?.to_owned());
    let of_file = || last_line(std::fs::read(named.trim_start_matches(':')).ok()?);
    let is_rule = |rule: &String| TimeZone::posix(rule).is_ok();
    let rule = Some(named.to_owned()).filter(is_rule);
    rule.or_else(|| of_file().filter(is_rule))
        .context("your time zone has no name; set TZ to one such as Europe/Berlin")
}

fn first_times(cron: &str, zone: &str) -> Result<Vec<Timestamp>, UsageError> {
    let schedule =
        Schedule::new(cron, zone).map_err(|why| UsageError(format!("--every: {why}")))?;
    let times = std::iter::successors(Some(Timestamp::now()), |at| schedule.next_after(*at));
    Ok(times.skip(1).take(TIMES_SHOWN).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zone_is_a_name_or_else_a_rule() {
        let name = |zone: &str| zone_name(&Env::from_iter([("TZ", zone)]));
        let berlin = "CET-1CEST,M3.5.0,M10.5.0/3";
        assert_eq!(name("UTC").unwrap(), "UTC");
        assert_eq!(name(berlin).unwrap(), berlin);
        assert!(name("Mars/Base").is_err());

        // Both versions of the data have one offset, of nine hours, and no transitions.
        let counts = [0, 0, 0, 0, 1, 4].map(u32::to_be_bytes).concat();
        let offset = (9 * 3600_u32).to_be_bytes();
        let data = [&b"TZif2"[..], &[0; 15], &counts, &offset, b"\0\0JST\0"].concat();
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, [&data[..], &data, b"\nJST-9\n"].concat()).unwrap();
        assert_eq!(
            name(&format!(":{}", file.path().display())).unwrap(),
            "JST-9"
        );
    }
}
