//! `ralph import`

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use nix::unistd::{Uid, User};
use ralph_ipc::daemon::{self, Keeper, Lock};
use ralph_ipc::request::Runs;
use ralph_ipc::{DaemonKind, Home};
use ralph_model::vote::VoteFilter;
use ralph_model::{RunId, text};
use ralph_store::{FORMAT as VERSION, Place};
use serde_json::{Map, Value};

use super::{Counts, FORMAT, Header, Line};
use crate::client::Client;
use crate::exit::Exit;
use crate::output;

/// Well above the longest record, which holds a whole plan.
const LONGEST_LINE: u64 = 64 << 20;

/// Fill a state folder that has no runs from an export
#[derive(Debug, clap::Args)]
pub struct Import {
    /// What `ralph export` wrote, or - for standard input
    file: PathBuf,
}

impl Import {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let (counts, paused) = client
            .blocking(move |client| import(Lines::open(&client.dir, &self.file)?, &client.home))
            .await
            .context("nothing was imported")?;
        output::say(format!(
            "Imported {counts} into {}.",
            client.home.root().display()
        ));
        for run in paused {
            output::say(format!(
                "Run {run} was live, and is now paused. `ralph resume --run {run}` continues it."
            ));
        }
        Ok(Exit::SUCCESS)
    }
}

fn import(mut lines: Lines, home: &Home) -> Result<(Counts, Vec<RunId>)> {
    let version = lines.header()?;
    home.create()
        .with_context(|| format!("cannot use {}", home.root().display()))?;
    let _no_daemons = DaemonKind::BOTH
        .into_iter()
        .map(|role| keep_out(home, role))
        .collect::<Result<Vec<_>>>()?;
    let draft = Draft::begin(home)?;

    let mut journal = ralph_executor::Restore::begin(&draft.0)?;
    let mut ledger = ralph_committee::Restore::begin(&draft.0)?;
    let mut counts = Counts::default();
    let stated = loop {
        let Some(line) = lines.next(version)? else {
            bail!(
                "{}: the export is cut short here; export it again",
                lines.place()
            );
        };
        counts.add(&line);
        let restored = match line {
            Line::Vote(vote) => ledger.vote(vote),
            Line::Patrol(patrol) => ledger.patrol(patrol),
            Line::Record(record) => journal.record(&record).and_then(|()| ledger.record(record)),
            Line::Answer { run, step, text } => journal.answer(&run, step, &text),
            Line::End(stated) => break stated,
        };
        restored.with_context(|| lines.place())?;
    };
    ensure!(
        stated == counts,
        "{}: the export should hold {stated}, but holds {counts}",
        lines.place()
    );
    ensure!(
        lines.raw()?.is_none(),
        "{}: this comes after the export's end; remove it",
        lines.place()
    );

    ledger.finish()?;
    let paused = journal.finish(home, &user())?;
    draft
        .publish(home)
        .with_context(|| format!("cannot write to {}", home.root().display()))?;
    Ok((counts, paused))
}

fn keep_out(home: &Home, role: DaemonKind) -> Result<Lock> {
    let remedy = match daemon::is_managed(home) {
        true => "`systemctl stop ralph-executor ralph-committee`",
        false => "`ralph shutdown`",
    };
    Lock::acquire(home, role, Keeper::Peer)?.with_context(|| {
        format!("the {role} is running; set RALPH_HOME to a new folder, or end it with {remedy}")
    })
}

fn user() -> String {
    let uid = Uid::current();
    User::from_uid(uid)
        .ok()
        .flatten()
        .map_or_else(|| format!("uid {uid}"), |user| user.name)
}

/// A home inside the home, where the stores are built.
struct Draft(Home);

impl Draft {
    fn begin(home: &Home) -> Result<Self> {
        let draft = Home::at(home.root().join("importing"));
        let has = |home: &Home, role| home.store(role).exists();
        // An import that was killed between its two renames.
        if has(&draft, DaemonKind::Executor)
            && !has(home, DaemonKind::Executor)
            && draft.root().join("whole").exists()
        {
            fs::rename(
                home.store(DaemonKind::Committee),
                draft.store(DaemonKind::Committee),
            )
            .ok();
        }
        let runs = ralph_executor::Archive::open(home)?
            .map(|store| store.status(&Runs::All))
            .transpose()?;
        let votes = ralph_committee::Archive::open(home)?
            .map(|store| store.votes(&VoteFilter::default(), &[]))
            .transpose()?;
        ensure!(
            runs.is_none_or(|runs| runs.is_empty()) && votes.is_none_or(|votes| votes.is_empty()),
            "{} holds runs or votes already; set RALPH_HOME to a new folder, or move this one aside",
            home.root().display()
        );
        fs::remove_dir_all(draft.root()).ok();
        Ok(Self(draft))
    }

    fn publish(self, home: &Home) -> io::Result<()> {
        // Daemons that were started and never used leave stores with nothing in them.
        for role in DaemonKind::BOTH
            .into_iter()
            .filter(|role| home.store(*role).exists())
        {
            fs::rename(
                home.store(role),
                self.0.root().join(format!("unused-{role}")),
            )?;
        }
        File::create(self.0.root().join("whole"))?;
        // The journal comes last: without it there are no runs.
        for role in [DaemonKind::Committee, DaemonKind::Executor] {
            fs::rename(self.0.store(role), home.store(role))?;
        }
        File::open(home.root())?.sync_all()
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        fs::remove_dir_all(self.0.root()).ok();
    }
}

/// Decodes a line, after the migrations that a store of `version` would apply to its value.
fn decode(line: &[u8], version: u32) -> serde_json::Result<Line> {
    let mut line: Map<String, Value> = serde_json::from_slice(line)?;
    for (kind, place) in [
        ("record", Place::Log),
        ("vote", Place::Table("votes")),
        ("patrol", Place::Table("patrols")),
    ] {
        if let Some(value) = line.get_mut(kind) {
            ralph_store::migrate(version, place, value);
        }
    }
    serde_json::from_value(line.into())
}

struct Lines {
    name: String,
    input: Box<dyn BufRead>,
    number: u64,
}

impl Lines {
    fn open(dir: &Path, file: &Path) -> Result<Self> {
        if file == Path::new("-") {
            return Ok(Self {
                name: "(standard input)".to_owned(),
                input: Box::new(io::stdin().lock()),
                number: 0,
            });
        }
        let name = file.display().to_string();
        let input = File::open(dir.join(file)).with_context(|| format!("cannot read {name}"))?;
        Ok(Self {
            name,
            input: Box::new(BufReader::new(input)),
            number: 0,
        })
    }

    fn place(&self) -> String {
        format!("{}:{}", self.name, self.number.max(1))
    }

    /// Reads the first line, and returns the export's version.
    fn header(&mut self) -> Result<u32> {
        let line = self.raw()?.unwrap_or_default();
        let line = ralph_files::encoding::decode(&line).unwrap_or_default();
        match serde_json::from_str::<Header>(&line)
            .ok()
            .filter(|header| header.format == FORMAT)
        {
            None => bail!(
                "{}: this is not what `ralph export` writes; unpack it if it is compressed",
                self.place()
            ),
            Some(Header { version, .. }) if version > VERSION => bail!(
                "{}: the export has version {version}, and this Ralph knows only up to {VERSION}; upgrade Ralph",
                self.place()
            ),
            Some(header) => Ok(header.version),
        }
    }

    fn next(&mut self, version: u32) -> Result<Option<Line>> {
        let line = self
            .raw()?
            .map(|line| decode(line.trim_ascii_end(), version));
        line.transpose().map_err(|error| {
            let cause = text::line(&error.to_string().replace(" at line 1 ", " at "), 200);
            anyhow!(
                "{}: {cause}; the export is damaged, or a newer Ralph wrote it",
                self.place()
            )
        })
    }

    /// The next line that is not blank.
    fn raw(&mut self) -> Result<Option<Vec<u8>>> {
        loop {
            let mut line = Vec::new();
            let read = self
                .input
                .by_ref()
                .take(LONGEST_LINE)
                .read_until(b'\n', &mut line);
            if read.with_context(|| format!("cannot read {}", self.name))? == 0 {
                return Ok(None);
            }
            self.number += 1;
            let is_too_long = line.len() as u64 == LONGEST_LINE;
            ensure!(
                !is_too_long,
                "{}: no line of an export is as long as 64 MiB",
                self.place()
            );
            if !line.trim_ascii().is_empty() {
                return Ok(Some(line));
            }
        }
    }
}
