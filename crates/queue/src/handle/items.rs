//! Makes an item of a request, and checks what it names before it is stored.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use ralph_forge::{ErrorKind, Forge};
use ralph_model::finish::FinishMode;
use ralph_model::mask::Mask;
use ralph_model::queue::{NewItem, Trigger};
use ralph_model::settings::{RunInput, RunOptions};
use ralph_model::{Env, ItemId, text};

use crate::executor::Executor;
use crate::item::{Item, Kind, Label, Origin, Recurring, Stage, Task};
use crate::jobs::{forge_base, forge_settings};
use crate::store::Environments;
use crate::{Schedule, texts};

/// Returns the options of later runs on the same work, with no secret in them.
pub fn for_later_runs(options: RunOptions, env: &Env) -> RunOptions {
    let mask = Mask::from_iter(options.secrets().into_iter().chain(env.secrets()));
    let mut options = options.for_later_run();
    options.asked_at = Some(Timestamp::now());
    (options.command, options.command_args) = mask.record((options.command, options.command_args));
    options
}

/// Blocking.
pub fn new_item(
    id: ItemId,
    project: &Path,
    title: &str,
    options: RunOptions,
    kind: Kind,
    env: &Env,
) -> Result<Item> {
    Ok(Item {
        forge: forge_settings(project, &options, env)?,
        id,
        place: 0,
        added: Timestamp::now(),
        project: project.to_owned(),
        title: text::line(&env.mask().text(title), 200),
        options,
        env: Environments::name_of(env),
        trouble: None,
        kind,
    })
}

/// Returns the item, once it is seen that a run of it could start now. Its base need not exist yet if that is
/// `coming_branch`, which the item before it works on. Blocking.
pub fn checked(
    executor: &impl Executor,
    id: ItemId,
    NewItem {
        mut options,
        trigger,
    }: NewItem,
    coming_branch: Option<String>,
    env: &Env,
    keyed: &Env,
) -> Result<Item> {
    let now = Timestamp::now();
    options.worktree = true;
    options.new_branch = true;
    options.asked_at = Some(now);
    let mut trial = options.clone();
    let is_coming = trial
        .base
        .take_if(|base| Some(&*base) == coming_branch.as_ref())
        .is_some();
    if matches!(trigger, Trigger::Label(_)) {
        trial.input = RunInput::Text(texts::issue_task(0, "", ""));
        trial.from_forge = true;
    }
    let (launch, mut title) = executor.preview(&trial, env)?;
    options.base = options.base.or(launch.base.clone());
    ensure!(
        options.base.is_some(),
        "no branch is checked out here; name where the work starts with --base"
    );
    let kind = match trigger {
        Trigger::Once { at, after } => {
            options.asked_at = options.asked_at.max(at);
            Kind::from(Task {
                at,
                after,
                ..Task::new(Origin::Added, Stage::Waiting)
            })
        }
        Trigger::Every { cron, zone } => match Schedule::new(&cron, &zone) {
            Ok(schedule) => Kind::Schedule(Recurring {
                due: schedule.next_after(now),
                cron: text::line(&cron, usize::MAX),
                zone,
                planned_at: now,
                last_due: None,
                task: None,
            }),
            Err(why) => bail!(why),
        },
        Trigger::Label(name) => {
            title = format!("Issues with the label {name}");
            Kind::Label(Label {
                name,
                issues: [].into(),
            })
        }
    };
    // The store, like the journal, holds no secret.
    options.input = keyed.mask().record(options.input);
    let item = new_item(id, &launch.project, &title, options, kind, env)?;
    let opens_pulls = launch.settings.finish == Some(FinishMode::Pr);
    let forge = || Forge::open(&item.project, &item.forge, keyed);
    if let Kind::Label(label) = &item.kind {
        forge()?.require_label(&label.name)?;
    }
    if opens_pulls && !is_coming {
        require_pull_target(&forge()?, item.options.base.as_ref())?;
    }
    Ok(item)
}

/// Fails if the forge would take no pull request against `base`. One that does not answer now is waited for later.
/// Blocking.
pub fn require_pull_target(forge: &Forge, base: Option<&String>) -> Result<()> {
    let checked = forge_base(forge, base).and_then(|_| Ok(forge.require_pulls()?));
    checked.or_else(|error| {
        match error
            .downcast_ref::<ralph_forge::Error>()
            .map(|it| &it.kind)
        {
            Some(ErrorKind::Unavailable | ErrorKind::RateLimited { .. }) => Ok(()),
            _ => Err(error),
        }
    })
}
