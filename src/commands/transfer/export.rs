//! `ralph export`

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ralph_ipc::Home;
use ralph_ipc::request::Runs;
use ralph_model::mask::Mask;
use ralph_model::query::Answer;
use ralph_model::vote::VoteFilter;
use ralph_model::{Event, Record};
use serde::Serialize;

use super::{Counts, FORMAT, Header, Line, unnamed_file};
use crate::client::Client;
use crate::exit::{Exit, until_ctrl_c};
use crate::output;

/// Write every project's journal, the vote log and the patrols as JSON Lines
#[derive(Debug, clap::Args)]
pub struct Export {
    /// A new file to write [default: standard output]
    file: Option<PathBuf>,
}

impl Export {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        until_ctrl_c(async {
            match self.file.filter(|file| file != Path::new("-")) {
                Some(file) => to_file(client, &client.dir.join(file)).await?,
                None => to_stdout(client).await?,
            }
            Ok(Exit::SUCCESS)
        })
        .await
    }
}

async fn to_stdout(client: &Client) -> Result<()> {
    let print = |text: &str| {
        output::write(text);
        ensure!(!output::is_closed(), "the export is incomplete");
        Ok(())
    };
    match export(client, print).await {
        // Whether that is an error is said on the way out.
        Err(_) if output::is_closed() => Ok(()),
        done => done.map(drop),
    }
}

/// The file appears whole or not at all.
async fn to_file(client: &Client, path: &Path) -> Result<()> {
    ensure!(
        path.symlink_metadata().is_err(),
        "{} exists already; name a new file",
        path.display()
    );
    let cannot_write = || format!("cannot write {}", path.display());
    let mut file = unnamed_file::beside(path).with_context(cannot_write)?;
    let counts = export(client, |text| {
        file.write_all(text.as_bytes()).with_context(cannot_write)
    })
    .await?;
    unnamed_file::publish(&file, path).with_context(cannot_write)?;
    output::say(format!("Exported {counts} to {}.", path.display()));
    Ok(())
}

/// The committee's part is read first, so that the journal holds all that it refers to.
async fn export(client: &Client, mut write: impl FnMut(&str) -> Result<()>) -> Result<Counts> {
    let votes = client.votes(VoteFilter::default()).await?;
    let runs = client
        .runs(Runs::All)
        .await?
        .into_iter()
        .rev()
        .map(|run| run.id);
    let patrols = client.all_patrols(runs.collect()).await?;
    let last = client
        .runs(Runs::All)
        .await?
        .iter()
        .map(|run| run.seq)
        .max()
        .unwrap_or(0);
    let mask = known_secrets(client, last).await?;

    let ralph = Some(env!("CARGO_PKG_VERSION").to_owned());
    let at = Some(jiff::Timestamp::now());
    write(&json_line(&Header {
        format: FORMAT.to_owned(),
        version: ralph_store::FORMAT,
        ralph,
        at,
    })?)?;
    let mut counts = Counts::default();
    let mut write_lines = |lines: &mut dyn Iterator<Item = Line>| {
        let lines = lines
            .inspect(|line| counts.add(line))
            .map(|line| json_line(&mask.record(line)));
        write(&lines.collect::<Result<String>>()?)
    };
    write_lines(&mut votes.into_iter().map(|vote| Line::Vote(Box::new(vote))))?;
    write_lines(&mut patrols.into_iter().map(Line::Patrol))?;
    let mut after = 0;
    while let Some(records) = next_page(client, &mut after, last).await? {
        let lines = client
            .blocking(move |client| with_answers(&client.home, records))
            .await?;
        write_lines(&mut lines.into_iter())?;
    }
    write(&json_line(&Line::End(counts))?)?;
    Ok(counts)
}

/// The records after `after` and up to `last`, some at a time.
async fn next_page(client: &Client, after: &mut u64, last: u64) -> Result<Option<Vec<Record>>> {
    if *after >= last {
        return Ok(None);
    }
    let mut page = client.journal(*after).await?;
    *after = page
        .last()
        .with_context(|| format!("the journal ends before event {last}"))?
        .seq;
    page.retain(|record| record.seq <= last);
    Ok(Some(page))
}

/// An earlier release stored text as it came, and agents' arguments too, so all that leaves is masked again.
async fn known_secrets(client: &Client, last: u64) -> Result<Mask> {
    let mut secrets = client
        .blocking(|client| Ok(client.home.secrets(&client.env)))
        .await?;
    let mut after = 0;
    while let Some(records) = next_page(client, &mut after, last).await? {
        secrets.extend(records.iter().flat_map(|record| record.event.secrets()));
    }
    Ok(secrets.into_iter().collect())
}

/// The lines of `records`, each followed by the document that it refers to. Blocking.
fn with_answers(home: &Home, records: Vec<Record>) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    for record in records {
        let mut answer = None;
        if let Event::QueryAnswered {
            answer: Answer::Document(step),
            ..
        } = record.event
        {
            let file = home.answer(&record.run, step);
            answer = match fs::read_to_string(&file) {
                // The run came from an export that had none.
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                read => {
                    let text = read.with_context(|| format!("cannot read {}", file.display()))?;
                    Some(Line::Answer {
                        run: record.run.clone(),
                        step,
                        text,
                    })
                }
            };
        }
        lines.extend([Line::Record(Box::new(record))].into_iter().chain(answer));
    }
    Ok(lines)
}

fn json_line(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value)? + "\n")
}
