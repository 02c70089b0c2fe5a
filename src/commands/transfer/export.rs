//! `ralph export`

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ralph_ipc::Home;
use ralph_ipc::request::Runs;
use ralph_model::mask::Mask;
use ralph_model::query::QueryAnswer;
use ralph_model::vote::VoteFilter;
use ralph_model::{Event, Record};
use serde::Serialize;

use super::{Counts, ExportLine, FORMAT_NAME, Header, unnamed_file};
use crate::client::{Client, has_entries};
use crate::exit::{Exit, until_ctrl_c};
use crate::output;

/// Write every project's journal, the vote log and the patrols as JSON Lines
#[derive(clap::Args)]
pub struct ExportCommand {
    /// A new file to write [default: standard output]
    file: Option<PathBuf>,
}

impl ExportCommand {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        until_ctrl_c(async {
            match self.file.filter(|file| file != Path::new("-")) {
                Some(file) => to_file(client, &client.dir.join(file)).await,
                None => to_stdout(client).await,
            }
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
        // `output` reports a closed stdout when the command ends.
        Err(_) if output::is_closed() => Ok(()),
        done => done.map(drop),
    }
}

/// Exports to a new file, which appears whole or not at all.
async fn to_file(client: &Client, path: &Path) -> Result<()> {
    let name = path.display();
    ensure!(
        path.symlink_metadata().is_err(),
        "{name} exists already; name a new file"
    );
    let cannot_write = || format!("cannot write {name}");
    let mut file = unnamed_file::create_beside(path).with_context(cannot_write)?;
    let write = |text: &str| file.write_all(text.as_bytes()).with_context(cannot_write);
    let counts = export(client, write).await?;
    unnamed_file::publish(&file, path).with_context(cannot_write)?;
    output::say(format!("Exported {counts} to {name}."));
    Ok(())
}

/// Writes every line. Votes and patrols are read first, so that the journal holds all that they refer to.
async fn export(client: &Client, mut write: impl FnMut(&str) -> Result<()>) -> Result<Counts> {
    if has_entries(&client.queue(None).await?) {
        output::warning(
            "the queue is not exported; `ralph queue --all` lists what would have to be added again",
        );
    }
    let votes = client.votes(VoteFilter::default()).await?;
    let runs = client.runs(Runs::All).await?;
    let oldest_first = runs.into_iter().rev().map(|run| run.id);
    let patrols = client.all_patrols(oldest_first.collect()).await?;
    let runs = client.runs(Runs::All).await?;
    let last = runs.iter().map(|run| run.seq).max().unwrap_or(0);
    let mask = known_secrets(client, last).await?;

    write(&json_line(&Header {
        format: FORMAT_NAME.to_owned(),
        version: ralph_store::FORMAT,
        ralph: Some(env!("CARGO_PKG_VERSION").to_owned()),
        at: Some(jiff::Timestamp::now()),
    })?)?;
    let mut counts = Counts::default();
    let mut write_lines = |lines: Vec<ExportLine>| {
        lines.iter().for_each(|line| counts.add(line));
        let lines = lines.into_iter().map(|line| json_line(&mask.record(line)));
        write(&lines.collect::<Result<String>>()?)
    };
    write_lines(
        votes
            .into_iter()
            .map(Box::new)
            .map(ExportLine::Vote)
            .collect(),
    )?;
    write_lines(patrols.into_iter().map(ExportLine::Patrol).collect())?;
    let mut after = 0;
    while let Some(records) = next_page(client, &mut after, last).await? {
        write_lines(
            client
                .blocking(move |client| with_answers(&client.home, records))
                .await?,
        )?;
    }
    write(&json_line(&ExportLine::End(counts))?)?;
    Ok(counts)
}

/// Returns the next page of the records up to `last`, and moves `after` past it.
async fn next_page(client: &Client, after: &mut u64, last: u64) -> Result<Option<Vec<Record>>> {
    if *after >= last {
        return Ok(None);
    }
    let mut page = client.page(None, *after).await?;
    let missing = || format!("the journal ends before event {last}");
    *after = page.last().with_context(missing)?.seq;
    page.retain(|record| record.seq <= last);
    Ok(Some(page))
}

/// Returns the mask for every line. The first release stored text and agents' arguments unmasked.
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

/// Returns the lines of `records`, each followed by the document that it refers to. Blocking.
fn with_answers(home: &Home, records: Vec<Record>) -> Result<Vec<ExportLine>> {
    let mut lines = Vec::new();
    for record in records {
        let answer = answer_of(home, &record)?;
        lines.push(ExportLine::Record(Box::new(record)));
        lines.extend(answer);
    }
    Ok(lines)
}

fn answer_of(home: &Home, record: &Record) -> Result<Option<ExportLine>> {
    let Event::QueryAnswered {
        answer: QueryAnswer::Document(step),
        ..
    } = record.event
    else {
        return Ok(None);
    };
    let run = record.run.clone();
    let file = home.answer(&run, step);
    match fs::read_to_string(&file) {
        Ok(text) => Ok(Some(ExportLine::Answer { run, step, text })),
        // The run was imported from an export without answers.
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", file.display())),
    }
}

fn json_line(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value)? + "\n")
}
