//! `ralph import`

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use nix::unistd::Uid;
use ralph_ipc::DaemonKind::{self, Committee, Executor};
use ralph_ipc::daemon::{self, Lock, RestartedBy};
use ralph_ipc::request::Runs;
use ralph_ipc::{Home, socket};
use ralph_model::vote::VoteFilter;
use ralph_model::{RunId, text};
use ralph_store::{FORMAT, Place};
use serde_json::{Map, Value};

use super::{Counts, ExportLine, FORMAT_NAME, Header};
use crate::client::{Client, has_entries};
use crate::output;

/// The limit on a line. It is well above the longest record, which holds a whole plan.
const LONGEST_LINE: u64 = 64 << 20;

/// Fill a state folder that has no runs from an export
#[derive(clap::Args)]
pub struct ImportCommand {
    /// What `ralph export` wrote, or - for standard input
    file: PathBuf,
}

impl ImportCommand {
    pub async fn run(self, client: &Client) -> Result<()> {
        let (counts, paused) = client
            .blocking(move |client| import(ExportReader::open(&client.dir, &self.file)?, &client))
            .await
            .context("nothing was imported")?;
        let home = client.home.root().display();
        output::say(format!("Imported {counts} into {home}."));
        for run in paused {
            output::say(format!(
                "Run {run} was live, and is now paused. `ralph resume --run {run}` continues it."
            ));
        }
        Ok(())
    }
}

/// Returns what was imported, and the runs that had to be paused.
fn import(mut lines: ExportReader, client: &Client) -> Result<(Counts, Vec<RunId>)> {
    let home = &client.home;
    let version = lines.header().with_context(|| lines.place())?;
    client.create_home()?;
    let _locks = [lock_out(home, Executor)?, lock_out(home, Committee)?];
    let staging = Staging::begin(home)?;

    let mut executor = ralph_executor::Restore::begin(&staging.0)?;
    let mut committee = ralph_committee::Restore::begin(&staging.0)?;
    let restored = restore(&mut lines, version, &mut executor, &mut committee);
    let counts = restored.with_context(|| lines.place())?;

    committee.finish()?;
    let paused = executor.finish(home, &socket::user_name(Uid::current().as_raw()))?;
    staging
        .publish(home)
        .with_context(|| format!("cannot write to {}", home.root().display()))?;
    Ok((counts, paused))
}

/// Gives each line after the header to the store that it belongs in.
fn restore(
    lines: &mut ExportReader,
    version: u32,
    executor: &mut ralph_executor::Restore,
    committee: &mut ralph_committee::Restore,
) -> Result<Counts> {
    let mut counts = Counts::default();
    let stated = loop {
        let line = lines
            .next()?
            .context("the export is cut short here; export it again")?;
        let line = decode(line.trim_ascii_end(), version).map_err(|error| {
            let cause = text::line(&error.to_string().replace(" at line 1 ", " at "), 200);
            anyhow!("{cause}; the export is damaged, or a newer Ralph wrote it")
        })?;
        counts.add(&line);
        match line {
            ExportLine::Vote(vote) => committee.vote(vote)?,
            ExportLine::Patrol(patrol) => committee.patrol(patrol)?,
            ExportLine::Record(record) => {
                executor.record(&record)?;
                committee.record(record)?;
            }
            ExportLine::Answer { run, step, text } => executor.answer(&run, step, &text)?,
            ExportLine::End(stated) => break stated,
        }
    };
    ensure!(
        stated == counts,
        "the export should hold {stated}, but holds {counts}"
    );
    ensure!(
        lines.next()?.is_none(),
        "this comes after the export's end; remove it"
    );
    Ok(counts)
}

/// Takes a daemon's lock, so that the daemon cannot start.
fn lock_out(home: &Home, kind: DaemonKind) -> Result<Lock> {
    let remedy = if daemon::is_managed(home) {
        "`systemctl stop ralph-executor ralph-committee`"
    } else {
        "`ralph shutdown`"
    };
    Lock::acquire(home, kind, RestartedBy::Peer)?.with_context(|| {
        format!("the {kind} is running; set RALPH_HOME to a new folder, or end it with {remedy}")
    })
}

/// A temporary state folder inside the real one, where the stores are built.
struct Staging(Home);

impl Staging {
    fn begin(home: &Home) -> Result<Self> {
        let staging = Home::at(home.root().join("importing"));
        // Undo an import that was killed between its two renames.
        let was_publishing = staging.root().join("whole").exists();
        if was_publishing && staging.store(Executor).exists() && !home.store(Executor).exists() {
            fs::rename(home.store(Committee), staging.store(Committee)).ok();
        }
        let runs = ralph_executor::Archive::last_status(home, &Runs::All)?;
        let votes = match ralph_committee::Archive::open(home)? {
            Some(store) => store.votes(&VoteFilter::default(), &[])?,
            None => Vec::new(),
        };
        ensure!(
            runs.is_empty() && votes.is_empty(),
            "{} holds runs or votes already; set RALPH_HOME to a new folder, or move this one aside",
            home.root().display()
        );
        ensure!(
            !has_entries(&ralph_executor::Archive::last_queue(home, None)?),
            "{} has a queue, which the import would replace; set RALPH_HOME to a new folder, or empty it with \
             `ralph queue remove`",
            home.root().display()
        );
        fs::remove_dir_all(staging.root()).ok();
        Ok(Self(staging))
    }

    fn publish(self, home: &Home) -> io::Result<()> {
        // Daemons that were started and never used leave stores with nothing in them.
        for kind in DaemonKind::BOTH {
            let unused = home.store(kind);
            if unused.exists() {
                fs::rename(unused, self.0.root().join(format!("unused-{kind}")))?;
            }
        }
        File::create(self.0.root().join("whole"))?;
        // The journal comes last: without it there are no runs.
        for kind in [Committee, Executor] {
            fs::rename(self.0.store(kind), home.store(kind))?;
        }
        File::open(home.root())?.sync_all()
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        fs::remove_dir_all(self.0.root()).ok();
    }
}

/// Decodes a line, after the migrations that a store of `version` would apply to its value.
fn decode(line: &[u8], version: u32) -> serde_json::Result<ExportLine> {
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
    serde_json::from_slice(&serde_json::to_vec(&line)?)
}

/// The lines of an export, and the number of the last that was read.
struct ExportReader {
    name: String,
    input: Box<dyn BufRead>,
    number: u64,
}

impl ExportReader {
    fn open(dir: &Path, file: &Path) -> Result<Self> {
        let mut name = file.display().to_string();
        let input: Box<dyn BufRead> = if name == "-" {
            name = "(standard input)".to_owned();
            Box::new(io::stdin().lock())
        } else {
            let input = File::open(dir.join(file)).with_context(|| format!("cannot read {name}"));
            Box::new(BufReader::new(input?))
        };
        Ok(Self {
            name,
            input,
            number: 0,
        })
    }

    fn place(&self) -> String {
        format!("{}:{}", self.name, self.number.max(1))
    }

    /// Reads the first line, and returns the export's version.
    fn header(&mut self) -> Result<u32> {
        let line = self.next()?.unwrap_or_default();
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        let Header { version, .. } = serde_json::from_slice::<Header>(line)
            .ok()
            .filter(|header| header.format == FORMAT_NAME)
            .context("this is not what `ralph export` writes; unpack it if it is compressed")?;
        ensure!(
            version <= FORMAT,
            "the export has version {version}, and this Ralph knows only up to {FORMAT}; upgrade Ralph"
        );
        Ok(version)
    }

    /// Returns the next line that is not blank.
    fn next(&mut self) -> Result<Option<Vec<u8>>> {
        loop {
            let mut line = Vec::new();
            let mut input = self.input.by_ref().take(LONGEST_LINE);
            if input
                .read_until(b'\n', &mut line)
                .context("cannot read the export")?
                == 0
            {
                return Ok(None);
            }
            self.number += 1;
            ensure!(
                input.limit() > 0,
                "no line of an export is as long as 64 MiB"
            );
            if !line.trim_ascii().is_empty() {
                return Ok(Some(line));
            }
        }
    }
}
