//! The executor, as its queue uses it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ralph_ipc::random;
use ralph_ipc::request::Runs;
use ralph_model::event::Launch;
use ralph_model::policy::Policy;
use ralph_model::power::Power;
use ralph_model::settings::RunOptions;
use ralph_model::status::RunStatus;
use ralph_model::{Env, RunId, StoryId, text};
use ralph_process::Program;
use ralph_queue::{Executor, Limits};

use super::Daemon;
use super::registry::Starter;
use crate::decide::Override;
use crate::driver::RunRequest;
use crate::run::title_of;
use crate::{blocking, launch};

const REPORT_LIMIT: Duration = Duration::from_mins(2);
const REPORT_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct QueueHost(pub Arc<Daemon>);

impl Executor for QueueHost {
    fn live_runs(&self) -> Vec<RunStatus> {
        self.0.shared.journal.live_status(&Runs::All)
    }

    fn status(&self, run: &RunId) -> Result<Option<RunStatus>> {
        Ok(self.0.shared.journal.status(&Runs::One(run.clone()))?.pop())
    }

    fn options(&self, run: &RunId) -> Result<RunOptions> {
        let options = self.0.shared.journal.archive.options(run)?;
        options.with_context(|| format!("there is no run {run}"))
    }

    fn preview(&self, options: &RunOptions, env: &Env) -> Result<(Launch, String)> {
        let launch = launch::resolve(options, env)?;
        launch::preflight(&launch, env)?;
        let title = title_of(&launch.goal);
        Ok((launch, title))
    }

    fn limits(&self, env: &Env) -> Result<Limits> {
        let limits = ralph_config::queue_limits(env)?;
        let (zone, now) = (ralph_config::zone(env)?, jiff::Timestamp::now());
        let hold = self.0.shared.limits.day_spent(&limits.daily, &zone, now);
        Ok(Limits {
            runs: limits.runs,
            day_spent: hold.map(|hold| hold.reason),
        })
    }

    async fn start(&self, run: RunId, options: RunOptions, env: Env) -> Result<()> {
        self.0.runs.start(run, options, env, Starter::Queue).await
    }

    async fn answer(
        &self,
        run: RunId,
        story: Option<StoryId>,
        text: String,
        via: String,
        env: Env,
    ) -> Result<()> {
        let request = Override {
            id: random::vote_id(),
            power: story.map_or(Power::Resume { retry: None }, |story| Power::Answer {
                story,
            }),
            story: None,
            user: env.get("USER").unwrap_or("the queue").to_owned(),
            via: Some(text::line(&via, super::MAX_VIA)),
            reason: text,
            response: None,
            subject: None,
        };
        let command = |answer| RunRequest::Override(request.into(), Some(env), answer);
        self.0.runs.ask(&run, command).await.map(drop)
    }

    /// The report needs both daemons' records, and folding them takes memory that a daemon would keep. So it is left
    /// to the command.
    async fn report(&self, run: RunId, env: Env) -> Result<String> {
        let home = self.0.shared.home.clone();
        let program = Program::exec(
            [home.bin().join("ralph")],
            "/",
            Policy::tool(REPORT_LIMIT),
            &env,
        )
        .args(["report", "--markdown", "--public", "--run", run.as_str()])
        .var("RALPH_HOME", home.root());
        let output =
            blocking(move || Ok(ralph_process::capture(&program, &[], REPORT_BYTES)?)).await?;
        ensure!(
            output.status.success(),
            "cannot write the report of run {run}: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        );
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
