//! Following the files in which an agent saves its session, for the calls that its stream leaves out.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::future::pending;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use ralph_model::Env;
use serde_json::Value;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep_until};

use crate::adapter::{claude, gemini, string};
use crate::billing;
use crate::event::Session;
use crate::json_lines::{Line, Lines};
use crate::tokens::ModelCall;

const PERIOD: Duration = Duration::from_secs(1);

impl Session {
    /// Returns the folder that has a folder for each project.
    fn projects(&self, env: &Env) -> Option<PathBuf> {
        match self {
            Self::Claude(_) => Some(billing::claude::folder(env)?.join("projects")),
            Self::Gemini(_) => Some(billing::gemini::folder(env)?.join("tmp")),
        }
    }

    /// Returns the session's own file and those of its subagents, or none if it is another project's.
    fn files(&self, project: &Path) -> Vec<PathBuf> {
        let (own, subagents) = match self {
            Self::Claude(id) => (
                Some(project.join(format!("{id}.jsonl"))),
                project.join(id).join("subagents"),
            ),
            Self::Gemini(id) => {
                let chats = project.join("chats");
                let end = format!("-{id:.8}.jsonl");
                let own = entries(&chats).find(|file| file.to_string_lossy().ends_with(&end));
                (own, chats.join(id))
            }
        };
        let Some(own) = own.filter(|file| file.is_file()) else {
            return Vec::new();
        };
        let mut files = vec![own];
        add_files(&subagents, 3, &mut files);
        files
    }

    fn call(&self, line: &Value) -> Option<ModelCall> {
        match self {
            Self::Claude(_) => claude::usage::saved_call(line),
            Self::Gemini(_) => gemini::usage::saved_call(line),
        }
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    entries.flatten().map(|entry| entry.path())
}

/// Adds the JSON Lines files in `folder`, down to `depth` levels.
fn add_files(folder: &Path, depth: u8, files: &mut Vec<PathBuf>) {
    for path in entries(folder) {
        if path.is_file() && path.extension() == Some("jsonl".as_ref()) {
            files.push(path);
        } else if depth > 1 {
            add_files(&path, depth - 1, files);
        }
    }
}

/// Reads what a session's files have gained, once a second.
pub struct SessionFollower {
    env: Env,
    /// A session that is continued has older calls in it too.
    since: Timestamp,
    reader: Option<Reader>,
    next: Instant,
}

impl SessionFollower {
    pub fn new(env: &Env) -> Self {
        // Agents write their times to the millisecond.
        let since = Timestamp::now() - SignedDuration::from_millis(1);
        Self {
            env: env.clone(),
            since,
            reader: None,
            next: Instant::now(),
        }
    }

    pub fn follow(&mut self, session: Session) {
        if self.reader.as_ref().map(|reader| &reader.session) != Some(&session) {
            let projects = session.projects(&self.env);
            self.reader = projects.map(|projects| Reader {
                session,
                projects,
                project: None,
                files: BTreeMap::new(),
            });
            self.next = Instant::now() + PERIOD;
        }
    }

    /// Waits until it is time to [`read`](Self::read). Cancel-safe.
    pub async fn due(&self) {
        if self.reader.is_some() {
            sleep_until(self.next).await
        } else {
            pending().await
        }
    }

    pub async fn read(&mut self) -> Vec<ModelCall> {
        let since = self.since;
        let Some(mut reader) = self.reader.take() else {
            return Vec::new();
        };
        let read = spawn_blocking(move || (reader.read(since), reader)).await;
        self.next = Instant::now() + PERIOD;
        match read {
            Ok((calls, reader)) => {
                self.reader = Some(reader);
                calls
            }
            Err(error) => {
                tracing::warn!(%error, "an agent's session files are no longer followed");
                Vec::new()
            }
        }
    }
}

struct Reader {
    session: Session,
    projects: PathBuf,
    /// Each agent has its own way of naming this folder, so it is searched for.
    project: Option<PathBuf>,
    files: BTreeMap<PathBuf, Position>,
}

impl Reader {
    fn read(&mut self, since: Timestamp) -> Vec<ModelCall> {
        let session = &self.session;
        if self.project.is_none() {
            self.project = entries(&self.projects).find(|it| !session.files(it).is_empty());
        }
        let mut calls = Vec::new();
        for path in self.project.iter().flat_map(|it| session.files(it)) {
            let position = self.files.entry(path.clone()).or_default();
            let read = position.read_on(&path, |line| {
                let time = string(&line["timestamp"]).parse();
                if !time.is_ok_and(|at: Timestamp| at < since) {
                    calls.extend(session.call(&line).filter(|call| !call.id.is_empty()));
                }
            });
            if let Err(error) = read {
                tracing::warn!(%error, "cannot count the tokens in {}", path.display());
            }
        }
        calls
    }
}

/// How far a file has been read.
#[derive(Default)]
struct Position {
    offset: u64,
    lines: Lines,
}

impl Position {
    fn read_on(&mut self, path: &Path, mut each: impl FnMut(Value)) -> io::Result<()> {
        let mut file = File::open(path)?;
        if file.metadata()?.len() < self.offset {
            // The file has been replaced.
            *self = Self::default();
        }
        file.seek(SeekFrom::Start(self.offset))?;
        let mut file = BufReader::new(file);
        while let bytes @ [_, ..] = file.fill_buf()? {
            let count = bytes.len();
            self.lines.push(bytes, |line| {
                if let Line::Json(line) = line {
                    each(line);
                }
            });
            self.offset += count as u64;
            file.consume(count);
        }
        Ok(())
    }
}
