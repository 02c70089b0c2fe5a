//! The edge: each job does one thing to the world and reports it as events.
//!
//! A crash may cut any job short, and it is then run again, so each is safe to repeat.

mod check_order;
mod command;
mod commit;
mod config_version;
mod configure;
mod gates;
mod handover;
mod history;
mod lifecycle_hooks;
mod memory;
mod outside_changes;
mod planning;
mod prompts;
mod query;
mod research_files;
mod secrets;
mod snapshot;
mod turn;
mod untracked_files;
mod update_plan;
mod workdir;
mod worktrees;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result};
use ralph_model::plan::Plan;
use ralph_model::policy::StepScope;
use ralph_model::turn::Step;
use ralph_model::work::Subject;
use ralph_model::{Env, Event, LaneId, Oid, RunId, Settings, StepId, StoryId, text};
use ralph_process::Leash;
use tokio::sync::mpsc;

pub use self::check_order::plan_digest;
pub use self::commit::RUN_TRAILER;
pub use self::planning::{chart_of, with_planned_gates};
pub use self::prompts::output_of;
pub use self::turn::Turns;
use self::turn::hats;
pub use self::workdir::SharedWorkdir;
use self::workdir::Workdir;
use self::worktrees::{dependencies, rebuild};
use crate::blocking;
use crate::decide::{Assignment, Job};
use crate::driver::Shared;
use crate::run::Origin;
use crate::workflow::Planning;

/// What every job knows.
#[derive(Clone)]
pub struct Context {
    pub shared: Arc<Shared>,
    pub run: RunId,
    pub origin: Arc<Origin>,
    pub settings: Arc<Settings>,
    /// The commit that the lane's work is on top of, once the run has a branch.
    pub base: Option<Oid>,
    /// The files as last seen, if the lane's folder should have them.
    pub tree: Option<Oid>,
    /// The stories, as the journal has them.
    pub plan: Option<Arc<Plan>>,
    pub planning: Option<Arc<Planning>>,
    pub operator_env: Env,
    pub lane: LaneId,
    pub dir: PathBuf,
    pub step: StepId,
    pub leash: Leash,
    pub workdir: SharedWorkdir,
    pub noted: mpsc::UnboundedSender<Event>,
    pub checkout: CheckoutLane,
}

/// The run's own lane, which a job in another may need too.
#[derive(Clone)]
pub struct CheckoutLane {
    pub dir: PathBuf,
    /// The tip of the branch when the job began.
    pub tip: Option<Oid>,
    /// Its files, as the journal had them then.
    pub tree: Option<Oid>,
    /// The stories that were being worked on, in any lane.
    pub in_flight: Vec<StoryId>,
    pub workdir: SharedWorkdir,
    /// Whether it is the run's, rather than a person's.
    pub owned: bool,
}

impl CheckoutLane {
    fn tip(&self) -> Result<&Oid> {
        self.tip.as_ref().context("the run has no branch yet")
    }
}

pub async fn run(job: Job, cx: Arc<Context>) -> Result<Vec<Event>> {
    if !matches!(job, Job::RemoveWorktree | Job::Release { vacate: true, .. })
        && let Some(events) = rebuild::if_removed(&cx).await?
    {
        return Ok(events);
    }
    outside_changes::watch(
        outside_changes::Access::of(&job, cx.lane),
        &cx,
        Box::pin(untracked_files::perform(job, cx.clone())),
    )
    .await
}

async fn perform(job: Job, cx: Arc<Context>) -> Result<Vec<Event>> {
    match job {
        Job::Prepare => handover::prepare(&cx).await,
        Job::Release { own, vacate } => {
            blocking(move || handover::release(&cx, own.as_ref(), vacate)).await
        }
        Job::Adopt {
            head,
            tree,
            consent,
        } => {
            cx.with_workdir(move |cx, workdir| handover::adopt(cx, workdir, head, tree, consent))
                .await
        }
        Job::Recover => blocking(move || handover::recover(&cx).map(|()| Vec::new())).await,
        Job::Configure => cx.with_workdir(configure::configure).await,
        Job::Reload => {
            cx.with_workdir(|cx, workdir| Ok(configure::reload(cx, workdir)))
                .await
        }
        Job::CheckOrder(run) => check_order::check(&cx, run).await,
        Job::RewriteHistory(run) => {
            cx.with_workdir(move |cx, workdir| history::carry_out(cx, workdir, &run))
                .await
        }
        Job::Amend(amendment) => {
            cx.with_workdir(move |cx, workdir| update_plan::amend(cx, workdir, amendment))
                .await
        }
        Job::CreateWorktree { work, trial, .. } => {
            let events = worktrees::furnish(&cx, work).await?;
            let is_ready = !trial || events.is_empty() || gates::try_in_worktree(&cx).await?;
            Ok(if is_ready { events } else { Vec::new() })
        }
        Job::RemoveWorktree => blocking(move || worktrees::dismantle(&cx)).await,
        Job::Rebase(work) => {
            cx.with_workdir(move |cx, workdir| worktrees::rebase(cx, workdir, &work))
                .await
        }
        Job::SaveApproach {
            work,
            green,
            report,
        } => {
            cx.with_workdir(move |cx, workdir| snapshot::shelve(cx, workdir, work, green, report))
                .await
        }
        Job::Hooks(occasion) => lifecycle_hooks::run(&cx, occasion).await,
        Job::Baseline { before_any_turn } => gates::baseline(&cx, before_any_turn).await,
        Job::Turn { agent, work, brief } => match work.subject.clone() {
            Subject::Inquiry(asked) => query::inquire(&cx, agent, work, asked, brief).await,
            Subject::Hat(_) => hats::turn(&cx, agent, work, brief).await,
            _ => turn::implement(&cx, agent, work, brief).await,
        },
        Job::Snapshot(work) => {
            cx.with_workdir(move |cx, workdir| snapshot::settle(cx, workdir, &work))
                .await
        }
        Job::Verify(_) if !dependencies::refresh(&cx).await? => Ok(Vec::new()),
        Job::Verify(work) => gates::verify(&cx, &work).await,
        Job::Audit(work) => gates::audit(&cx, work).await,
        Job::Review {
            agent,
            work,
            question,
        } => turn::review(&cx, agent, work, question).await,
        Job::Commit { work, landing } => commit::commit(&cx, work, landing).await,
        Job::Undo {
            work,
            setback,
            failed,
        } => {
            cx.with_workdir(move |cx, workdir| snapshot::undo(cx, workdir, &work, setback, failed))
                .await
        }
        Job::Block { work, reason } => {
            cx.with_workdir(move |cx, workdir| snapshot::park(cx, workdir, &work, reason))
                .await
        }
    }
}

impl Context {
    /// Does blocking work on the checkout.
    async fn with_workdir<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self, &mut Workdir) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let cx = self.clone();
        blocking(move || cx.workdir.with(&cx, |workdir| work(&cx, workdir))).await
    }

    fn base(&self) -> Result<&Oid> {
        self.base.as_ref().context("the run has no branch yet")
    }

    /// The same job, seen from the checkout.
    fn in_checkout(&self) -> Self {
        let CheckoutLane {
            dir, tip, workdir, ..
        } = self.checkout.clone();
        Self {
            lane: LaneId::CHECKOUT,
            dir,
            base: tip,
            workdir,
            ..self.clone()
        }
    }

    /// A worktree needs a branch of its own, which lasts as long as it does.
    fn branch(&self) -> String {
        match self.lane {
            LaneId::CHECKOUT => self.origin.branch.clone(),
            lane => format!("ralph-lane/{}-{lane}", self.run),
        }
    }

    /// Where what is known of the lane's files is kept.
    fn state_dir(&self) -> PathBuf {
        self.shared.home.lane_state(&self.run, self.lane)
    }

    fn checkout_state(&self) -> PathBuf {
        self.shared.home.checkout_state(&self.run, self.lane)
    }

    fn clone_dir(&self) -> PathBuf {
        self.shared.home.clone_of(&self.run, self.lane)
    }

    fn log(&self) -> PathBuf {
        self.shared.home.step_log(&self.run, self.step)
    }

    /// What the policies of a step's programs depend on.
    fn scope<'a>(&'a self, step: Step, work: Option<&'a Assignment>) -> StepScope<'a> {
        StepScope {
            home: self.shared.home.root(),
            run: &self.run,
            step,
            id: self.step,
            project: &self.origin.project,
            dir: &self.dir,
            operator: &self.operator_env,
            subject: work.map(|work| &work.subject),
            attempt: work.map(|work| work.number),
            identity: ralph_git::turn_identity(&self.checkout_state()),
            heartbeat: outside_changes::heartbeat_file(self),
        }
    }

    /// A name under `refs/ralph/` for something of this run.
    fn rescue_name(&self, about: &str, why: &str) -> String {
        format!("{}/{}-{why}", self.run, text::slug(about))
    }
}

/// The result of removing `path`, which may have been absent.
fn unless_absent(removed: io::Result<()>, path: &Path) -> Result<()> {
    match removed {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other.with_context(|| format!("cannot remove {}", path.display())),
    }
}

/// Tells the operator that a prompt lacks a file of notes, and why.
fn report_unread(cx: &Context, file: &Path, error: &dyn std::error::Error) {
    let text = format!("this turn goes without {}: {error}", file.display());
    cx.noted.send(Event::Notice { text }).ok();
}

fn notices(texts: impl IntoIterator<Item = String>) -> Vec<Event> {
    texts
        .into_iter()
        .map(|text| Event::Notice {
            text: text::head(&text, 2_000).into_owned(),
        })
        .collect()
}
