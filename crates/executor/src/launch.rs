//! Turns what the operator typed into everything that a run starts from, and checks that it can start.

mod base;
mod branch;
mod checkout_lock;
mod finish;
mod fleet;
mod planning;
mod preflight;
mod resume;
mod review;
mod uncommitted;
mod until;
mod utf8;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ralph_config::{Config, PRESETS, Resolved, RunKind};
use ralph_ipc::home::with_key_file;
use ralph_model::event::Launch;
use ralph_model::goal::Goal;
use ralph_model::settings::{RunInput, RunOptions};
use ralph_model::{Env, Settings};
use ralph_tasks::{TaskFile, roadmap};

use self::base::Base;
pub use self::base::has_the_plan;
pub use self::checkout_lock::{live_holder, lock_checkout};
pub use self::finish::onto;
pub use self::planning::apply_roadmaps_gates;
pub use self::preflight::preflight;
pub use self::resume::{merged_into, require_unmerged_branch};
pub use self::uncommitted::{require_committed, scaffold};
pub use self::until::{Rereading, carry_until_over};
pub use self::utf8::{non_utf8_variables, require_utf8};
use crate::run::InputFile;

/// Returns the root of the checkout that `dir` is in, or else `dir` itself.
pub fn project_root(dir: &Path) -> PathBuf {
    ralph_git::find_root(dir).unwrap_or_else(|| checkout_lock::real_path(dir))
}

/// Reads the configuration and the goal, and chooses the branch, changing nothing.
pub fn resolve(options: &RunOptions, env: &Env) -> Result<Launch> {
    resolve_beside(options, env, &[])
}

/// Like [`resolve`], but a new branch gets none of the names that live runs have `taken`.
pub(crate) fn resolve_beside(options: &RunOptions, env: &Env, taken: &[String]) -> Result<Launch> {
    ensure!(
        options.dir.is_dir(),
        "{} is no folder; give `-d` the project's folder",
        options.dir.display()
    );
    let configured = project_root(&options.dir);
    let mut warnings = Vec::new();
    let options =
        &finish::with_own_worktree(with_local_config(options, &configured, &mut warnings));
    let config = Config::load_with(&configured, options.config.as_deref(), env)?;
    let project = config.working_dir().map_or_else(
        || configured.clone(),
        |dir| project_root(&configured.join(dir)),
    );
    ensure!(
        project.is_dir(),
        "working_dir in ralph.yml names {}, which is no folder",
        project.display()
    );

    let (input, dir) = match (&options.input, config.input()) {
        (RunInput::Discover, Some(named)) => (named, &configured),
        (RunInput::Discover, None) if config.expects_a_prompt() => {
            let prompt = discover(&options.dir, &project)
                .filter(|file| ralph_tasks::is_named_as_a_task(file));
            (
                prompt.map_or(RunInput::Discover, RunInput::Prompt),
                &options.dir,
            )
        }
        (input, _) => (input.clone(), &options.dir),
    };
    let (mut base, mut plan) = (None, None);
    if let Some(name) = &options.base {
        let repo = base::open(&project, env)?;
        let found = match &input {
            RunInput::Finish(request) => Base {
                name: name.clone(),
                commit: onto(&repo, request)?,
            },
            _ => Base::find(&repo, name)?,
        };
        plan = found.plan(&repo, options, &input, dir)?;
        base = Some(found);
    }
    let (input, dir, plan_root) = match &plan {
        Some(plan) => (&plan.input, &plan.root, &plan.root),
        None => (&input, dir, &project),
    };
    let goal = read_goal(input, dir, plan_root, env, &mut warnings)?;
    let kind = kind(&InputFile::of(&goal));
    let resolved = config.settings(&project, options, kind, &with_key_file(env))?;
    warnings.extend(resolved.warnings);
    if let Goal::Task { text, .. } = &goal
        && PRESETS.iter().any(|it| it.prompt.trim() == text.trim())
    {
        warnings.push(
            "the task is still the outline that `ralph init` wrote; put your own in its place"
                .to_owned(),
        );
    }
    let mut settings = resolved.settings;
    planning::apply_planned_gates(&mut settings, &goal, plan_root)?;
    find_payers(&mut settings, &project, env);
    ensure!(
        goal.review().is_none() || !settings.committee.members.is_empty(),
        "every member votes by rule, and rules read no code; give one an agent under `committee.members` in ralph.yml"
    );
    if settings.setup.is_none()
        && goal.review().is_none_or(|review| review.fix)
        && settings.copy.is_empty()
        && (options.worktree || settings.parallel > 1 || settings.fleet.is_some())
    {
        warnings.extend(missing_from_worktrees(&project));
    }
    let choice = branch::choose(&goal, &project, options, base, taken, env)?;
    warnings.extend(choice.warnings);
    let launch = Launch {
        project,
        branch: choice.branch,
        base: choice.base,
        start: choice.start,
        options: options.clone(),
        settings,
        goal,
        warnings,
        nothing_to_do: choice.nothing_to_do,
        earlier: choice.earlier,
    };
    utf8::require_utf8_paths(&launch).map(|()| launch)
}

/// Returns `options` with the configuration file in their own folder, if that is not the project's root.
fn with_local_config(options: &RunOptions, root: &Path, warnings: &mut Vec<String>) -> RunOptions {
    let found =
        ralph_config::file_in_subfolder(&options.dir, root).filter(|_| options.config.is_none());
    warnings.extend(found.as_ref().map(|file| {
        format!(
            "using {}; its gates and agents run in the repository's root, {}",
            file.display(),
            root.display()
        )
    }));
    RunOptions {
        config: options.config.clone().or(found),
        ..options.clone()
    }
}

/// Reads the settings of a run that exists, from the files as they are now.
pub(crate) fn resolve_again(
    project: &Path,
    options: &RunOptions,
    input: &InputFile,
    earlier: &Settings,
    env: &Env,
) -> Result<Resolved> {
    let mut options = env.restore_secrets(options.clone());
    // What such a run has set up may be out of any sandbox's reach.
    options.no_sandbox |= earlier.sandbox.is_none();
    options.asked_at = None;
    let options = &options;
    let config = Config::load_with(&project_root(&options.dir), options.config.as_deref(), env)?;
    let mut resolved = config.settings(project, options, kind(input), &with_key_file(env))?;
    let missing = ralph_config::check_installed(&resolved.settings, project, env)?;
    resolved.warnings.extend(missing);
    crate::sandbox::require_usable(&resolved.settings, project, env)?;
    resolved.settings.inherit_payers(earlier);
    find_payers(&mut resolved.settings, project, env);
    Ok(resolved)
}

/// Records in `settings` who will pay for each agent. Agents get the variables of `keys.env` too, so those count.
/// Blocking.
pub fn find_payers(settings: &mut Settings, project: &Path, env: &Env) {
    let env = with_key_file(env);
    settings.find_payers(|agent| ralph_agent::payer(agent, &env, project));
}

fn missing_from_worktrees(project: &Path) -> Option<String> {
    let installed = ["node_modules", ".venv", "venv"]
        .into_iter()
        .find(|name| project.join(name).is_dir())?;
    Some(format!(
        "a new worktree has no {installed}, so the gates may fail there; give ralph.yml a `setup` command that \
         installs it"
    ))
}

fn kind(input: &InputFile) -> RunKind {
    match input {
        InputFile::Stories(_) | InputFile::Planned(_) => RunKind::Stories,
        InputFile::Task(_) | InputFile::None => RunKind::Loop,
    }
}

fn discover(dir: &Path, project: &Path) -> Option<PathBuf> {
    [dir, project]
        .into_iter()
        .find_map(|dir| Some(dir.join(ralph_tasks::discover(dir)?)))
}

fn read_goal(
    input: &RunInput,
    dir: &Path,
    project: &Path,
    env: &Env,
    warnings: &mut Vec<String>,
) -> Result<Goal> {
    let (path, holds_stories) = match input {
        RunInput::Text(text) => {
            ensure!(
                !text.trim().is_empty(),
                "the task is empty; say what is to be done, or name a file"
            );
            return Ok(Goal::Task {
                text: text.clone(),
                file: None,
            });
        }
        RunInput::Plan {
            text,
            project: whole,
            yes,
            ..
        } => return planning::request(project, text, *whole, *yes),
        RunInput::Explore(topic) => {
            ensure!(
                !topic.question.trim().is_empty(),
                "the question is empty; say what is to be settled"
            );
            return Ok(Goal::Explore(topic.clone()));
        }
        RunInput::Review(request) => return review::goal(project, request, env),
        RunInput::Finish(request) => return finish::goal(project, request, env, warnings),
        RunInput::File(path) => (dir.join(path), None),
        RunInput::Prompt(path) => (dir.join(path), Some(ralph_tasks::is_json(path))),
        RunInput::Checklist(path) => (dir.join(path), Some(true)),
        RunInput::Discover => {
            let path =
                discover(dir, project).with_context(|| ralph_tasks::why_no_task_file(project))?;
            warnings.extend(ralph_tasks::other_plans_warning(project, &path));
            (path, None)
        }
    };
    let path = path
        .canonicalize()
        .with_context(|| format!("cannot open {}", path.display()))?;
    let inside = path.strip_prefix(project).map(Path::to_owned).ok();
    if !holds_stories.map_or_else(|| ralph_tasks::holds_stories(&path), Ok)? {
        return Ok(Goal::Task {
            text: ralph_tasks::read_text(&path)?,
            file: inside,
        });
    }
    let Some(file) = inside else {
        bail!(
            "{} is outside the project, where no checkpoint can hold its markers; move it in",
            path.display()
        );
    };
    if roadmap::is_roadmap(&file) {
        return planning::existing(project, &file, warnings);
    }
    let stories = TaskFile::read(project, &file)?;
    warnings.extend_from_slice(stories.warnings());
    Ok(Goal::Stories {
        file,
        plan: stories.plan().clone(),
    })
}
