//! Gathers the results of one run of a command from wherever its runners put them.

use std::fs;
use std::future::pending;
use std::io;
use std::path::{Path, PathBuf};

use ralph_model::settings::ReportSource;
use ralph_model::test_results::{TestReport, TestRunner};
use ralph_model::{Env, text};
use tempfile::TempDir;

use crate::formats::{self, Defect};
use crate::output::OutputReader;
use crate::pipes::ReportPipe;
use crate::report_files::{self, ReportFiles};
use crate::request::{
    GO_SETTINGS, HOOK_RUNS, HOOKS, OwnSettings, PYTEST_PIPE, RSPEC_PIPE, Request,
};
use crate::tally::Tally;

pub struct Collector {
    workspace: PathBuf,
    source: Source,
}

enum Source {
    Nowhere,
    Named {
        pattern: String,
        files: Box<ReportFiles>,
    },
    Runners(Box<Runners>),
}

struct Runners {
    /// It has the hooks and the pipes.
    folder: TempDir,
    own: OwnSettings,
    pytest: ReportPipe,
    rspec: ReportPipe,
    files: Vec<ReportFiles>,
}

type Format = fn(&str, &mut Tally) -> Result<(), Defect>;

impl Collector {
    /// Prepares for a run of `script` in `workspace`, with a temporary folder in `scratch`. It blocks, and needs a
    /// runtime for its pipes.
    pub fn begin(
        source: &ReportSource,
        script: &str,
        workspace: &Path,
        scratch: &Path,
        env: &Env,
    ) -> io::Result<Self> {
        let source = match source {
            ReportSource::None => Source::Nowhere,
            ReportSource::Files(pattern) => Source::Named {
                pattern: pattern.clone(),
                files: Box::new(ReportFiles::matching(
                    workspace,
                    pattern,
                    TestRunner::Junit,
                )?),
            },
            ReportSource::Automatic => {
                let own = OwnSettings::read(script, workspace, env);
                Source::Runners(Box::new(Runners::begin(own, workspace, scratch)?))
            }
        };
        let workspace = workspace.to_owned();
        Ok(Self { workspace, source })
    }

    /// Returns the folder that the command must be able to write in, if there is one.
    pub fn folder(&self) -> Option<&Path> {
        match &self.source {
            Source::Runners(runners) => Some(runners.folder.path()),
            Source::Nowhere | Source::Named { .. } => None,
        }
    }

    /// Returns what the command needs, if it sees [`Self::folder`] at `seen_at`, and would otherwise get `env`.
    pub fn request(&self, script: &str, seen_at: &Path, env: &Env) -> Request {
        match (&self.source, seen_at.to_str()) {
            (Source::Runners(runners), Some(folder)) => {
                Request::new(script, folder, &runners.own, env)
            }
            _ => Request::default(),
        }
    }

    /// Must be awaited for as long as the command runs. It returns only with an error.
    pub async fn listen(&mut self) -> io::Error {
        let Source::Runners(runners) = &mut self.source else {
            return pending().await;
        };
        tokio::select! {
            error = runners.pytest.drain() => error,
            error = runners.rspec.drain() => error,
        }
    }

    /// Returns the results, once the command has ended. `mask` takes the secrets out of a name. Blocking.
    pub fn finish(
        self,
        output: OutputReader,
        succeeded: bool,
        mask: impl Fn(&str) -> String,
    ) -> TestReport {
        let mut tally = Tally::default();
        match self.source {
            Source::Nowhere => {}
            Source::Named { pattern, files } => {
                if let Err(defect) = files.read_new(&mut tally) {
                    tally.fail(format!("the report {} {defect}", text::line(&pattern, 200)));
                }
            }
            Source::Runners(runners) => {
                runners.finish(&mut tally);
                output.finish(&mut tally);
            }
        }
        // Each lane has the project in another place.
        let place = format!("{}/", self.workspace.display());
        tally.finish(succeeded, |name| mask(&name.replace(&place, "")))
    }
}

impl Runners {
    fn begin(own: OwnSettings, workspace: &Path, scratch: &Path) -> io::Result<Self> {
        fs::create_dir_all(scratch)?;
        let folder = TempDir::with_prefix_in("results-", scratch)?;
        for (name, text) in HOOKS {
            fs::write(folder.path().join(name), text)?;
        }
        fs::write(folder.path().join(GO_SETTINGS), &own.go_settings)?;
        let mut files = Vec::new();
        if own.may_use_jvm {
            files.push(ReportFiles::of_jvm(workspace, own.runs_gradle)?);
        }
        if let Some(path) = own
            .pytest_report
            .as_ref()
            .filter(|it| !it.starts_with('/') && !it.contains(".."))
        {
            files.push(ReportFiles::matching(
                workspace,
                &globset::escape(path),
                TestRunner::Pytest,
            )?);
        }
        Ok(Self {
            pytest: ReportPipe::create(&folder.path().join(PYTEST_PIPE))?,
            rspec: ReportPipe::create(&folder.path().join(RSPEC_PIPE))?,
            folder,
            own,
            files,
        })
    }

    fn finish(self, tally: &mut Tally) {
        let runs = self.folder.path().join(HOOK_RUNS);
        let runs = if runs.exists() {
            report_files::read(&runs)
        } else {
            Ok(Vec::new())
        };
        let reports: [(_, _, Format); 3] = [
            ("pytest's report", Ok(self.pytest.finish()), formats::pytest),
            ("RSpec's report", Ok(self.rspec.finish()), formats::rspec),
            ("the test runner's report", runs, formats::hook_runs),
        ];
        for (name, bytes, parse) in reports {
            let read = bytes.and_then(|bytes| parse(report_files::as_text(&bytes)?.trim(), tally));
            if let Err(defect) = read {
                tally.fail(format!("{name} {defect}"));
            }
        }
        for files in &self.files {
            // Nothing has promised these, so it is no fault if there are none.
            files.read_new(tally).ok();
        }
    }
}
