//! What the queue needs from the daemon that it lives in.

use anyhow::Result;
use ralph_model::event::Launch;
use ralph_model::settings::RunOptions;
use ralph_model::status::RunStatus;
use ralph_model::{Env, RunId, StoryId};

pub use crate::decide::Limits;

/// The methods that are not `async` block.
pub trait Executor: Clone + Send + Sync + 'static {
    fn live_runs(&self) -> Vec<RunStatus>;

    fn status(&self, run: &RunId) -> Result<Option<RunStatus>>;

    /// Returns what the run was started with.
    fn options(&self, run: &RunId) -> Result<RunOptions>;

    /// Returns what a run would start from and its title, or why it could not start.
    fn preview(&self, options: &RunOptions, env: &Env) -> Result<(Launch, String)>;

    /// Reads the limits in the configuration of the user with `env`.
    fn limits(&self, env: &Env) -> Result<Limits>;

    fn start(
        &self,
        run: RunId,
        options: RunOptions,
        env: Env,
    ) -> impl Future<Output = Result<()>> + Send;

    /// Lets a blocked run go on with an answer. `via` says where that was given, and by whom.
    fn answer(
        &self,
        run: RunId,
        story: Option<StoryId>,
        text: String,
        via: String,
        env: Env,
    ) -> impl Future<Output = Result<()>> + Send;

    /// Returns the run's report, as Markdown.
    fn report(&self, run: RunId, env: Env) -> impl Future<Output = Result<String>> + Send;
}
