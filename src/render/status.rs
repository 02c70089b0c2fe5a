//! A run's status, and what to type next.

use std::time::Duration;

use console::{StyledObject, style};
use ralph_model::fleet::DispatchState;
use ralph_model::need::NeedKind;
use ralph_model::status::{ActiveStep, BlockedKind, BlockedWork, RunState, RunStatus};
use ralph_model::text;
use ralph_model::turn::Step;

use super::{Clock, Table, name, optional, path, planning, prose, seconds, spend};
use crate::inbox::commands::Commands;
use crate::report::stories::{self, StoryState};

/// Blocked or added stories past this many are counted, and left to `ralph stories`.
const STORIES_SHOWN: usize = 20;

/// Whether the commands that are suggested must name the run.
#[derive(Clone, Copy, PartialEq)]
pub enum RunFlag {
    /// The run is its project's newest, which commands take by default.
    Omit,
    Include,
}

impl RunFlag {
    pub fn commands(self, run: &RunStatus) -> Commands<'_> {
        Commands {
            run: (self == Self::Include).then_some(&run.id),
        }
    }
}

/// Which runs a list has.
#[derive(Clone, Copy)]
pub enum RunListing {
    OneProject,
    AllProjects,
}

pub fn state(state: RunState) -> StyledObject<RunState> {
    match state {
        RunState::Running | RunState::Done => style(state).green(),
        RunState::Waiting | RunState::Paused | RunState::Limit | RunState::Stopped => {
            style(state).yellow()
        }
        RunState::NeedsAnswers | RunState::NeedsApproval => style(state).cyan(),
        RunState::Interrupted | RunState::Blocked | RunState::Failed => style(state).red(),
    }
}

/// `2 of 3 stories done, 1 blocked, 1 waiting`, or a loop's `4 turns`.
pub fn progress(run: &RunStatus) -> String {
    let held_up = stories::held_up(run).map(|(count, state)| format!(", {count} {}", state.name()));
    let stories = match run.stories.total {
        0 if run.is_review => "a review".to_owned(),
        0 => text::count(run.turns as usize, "turn", "turns"),
        _ => stories_done(run) + &String::from_iter(held_up),
    };
    let Some(prds) = &run.prds else {
        return stories;
    };
    let total = text::count(prds.total, "PRD", "PRDs");
    let prds = format!("{} of {total}", prds.done);
    if run.stories.total == 0 {
        format!("{prds} done")
    } else {
        format!("{prds} and {stories}")
    }
}

fn stories_done(run: &RunStatus) -> String {
    let total = text::count(run.stories.total, "story", "stories");
    format!("{} of {total} done", run.stories.done)
}

/// Returns the run's reason. One that only counts stories is given as [`progress`], so that the two agree.
pub fn reason(run: &RunStatus) -> String {
    let counts = run.reason.strip_prefix(&stories_done(run));
    match counts.is_some_and(|rest| !rest.contains([';', ':'])) {
        true => progress(run),
        false => prose(&run.reason),
    }
}

/// The working time, up to this moment.
pub fn worked(run: &RunStatus, clock: &Clock) -> String {
    let mut worked = Duration::from_millis(run.worked_ms);
    if run.state == RunState::Running {
        worked += clock.since(run.updated);
    }
    seconds(worked)
}

pub fn time_and_cost(run: &RunStatus, clock: &Clock) -> String {
    worked(run, clock) + &optional(" · ", spend(&run.usage))
}

/// Progress, working time and cost.
pub fn totals(run: &RunStatus, clock: &Clock) -> String {
    format!("{} · {}", progress(run), time_and_cost(run, clock))
}

/// Returns a label and the totals, without the progress if the run's reason has just given it.
fn totals_after_reason(run: &RunStatus, clock: &Clock) -> (&'static str, String) {
    if reason(run) == progress(run) {
        ("worked", time_and_cost(run, clock))
    } else {
        ("progress", totals(run, clock))
    }
}

/// `US-2 Add a filter: implement, attempt 2, for 3m 5s`
pub fn activity(active: &ActiveStep, clock: &Clock) -> String {
    let story = optional("", active.story.as_ref());
    let what = text::line(&format!("{story} {}", active.title), 60);
    let attempt = optional(", attempt ", active.attempt.filter(|&number| number > 1));
    let lasted = seconds(clock.since(active.since));
    let step = match (active.step, active.behind.as_ref().map(name)) {
        (Step::Train, Some(ahead)) => format!("waits in the train behind {ahead}"),
        (step, Some(ahead)) => format!("{step}, in the train behind {ahead}"),
        (step, None) => step.to_string(),
    };
    let place = match &active.dispatch {
        Some(DispatchState::Waiting { .. }) => ", waiting for the fleet".to_owned(),
        other => optional(
            ", ",
            other.as_ref().map(|it| text::line(&it.to_string(), 160)),
        ),
    };
    let step = format!("{step}{attempt}, for {lasted}{place}");
    if what.is_empty() {
        step
    } else {
        format!("{what}: {step}")
    }
}

/// Describes a run in full.
pub fn summary(run: &RunStatus, flag: RunFlag, clock: &Clock, width: Option<usize>) -> String {
    let mut facts = Table::default();
    facts.fact("work", name(&run.title));
    let (label, totals) = totals_after_reason(run, clock);
    facts.fact(label, totals);
    let unverified = if run.verified {
        String::new()
    } else {
        format!(", {} (no gates)", style("unverified").yellow())
    };
    facts.fact("branch", name(&run.branch) + &unverified);
    if run.sandbox.is_none() {
        facts.fact(
            "sandbox",
            format!("off, so the run is {}", style("unconfined").yellow()),
        );
    }
    for active in &run.active {
        facts.fact("now", activity(active, clock));
    }
    for work in run.blocked.iter().take(STORIES_SHOWN) {
        facts.fact(StoryState::of(work).name(), blocked(work));
        for command in commands_for(run, work, flag) {
            facts.fact("", style(command).cyan());
            facts.keep_unbroken();
        }
    }
    if let more @ 1.. = run.blocked.len().saturating_sub(STORIES_SHOWN) {
        facts.fact("", format!("and {more} more, in `ralph stories`"));
    }
    facts.facts("added", agent_stories(run));
    planning::request(run, &mut facts);
    facts.facts("next", next(run, flag));
    let title = style(format!("Run {}", run.id)).bold();
    format!(
        "{title} {}\n{}",
        state_with_reason(run),
        facts.render(width)
    )
}

/// The state and its reason, which may itself begin with the state: `stopped by ada`.
pub fn state_with_reason(run: &RunStatus) -> String {
    let state = state(run.state).bold();
    let reason = reason(run);
    match reason.strip_prefix(&format!("{} ", run.state)) {
        Some(rest) => format!("{state} {rest}"),
        None if reason.is_empty() => state.to_string(),
        None => format!("{state}: {reason}"),
    }
}

/// Returns a line for each story that an agent has added, the open ones first.
fn agent_stories(run: &RunStatus) -> Vec<String> {
    let mut stories = Vec::from_iter(&run.added_by_agents);
    stories.sort_by_key(|it| it.done);
    let shown = stories.iter().take(STORIES_SHOWN).map(|it| {
        let state = if it.done { "done" } else { "open" };
        format!(
            "{} (by an agent, {state})",
            name(format!("{} {}", it.story, it.title))
        )
    });
    let more = stories.len().saturating_sub(STORIES_SHOWN);
    let more = (more > 0).then(|| format!("and {more} more, in `ralph stories`"));
    shown.chain(more).collect()
}

fn blocked(work: &BlockedWork) -> String {
    let story = optional("", work.story.as_ref());
    let title = name(format!("{story} {}", work.title));
    format!("{title}: {}", prose(&work.reason))
}

/// Returns the commands that show a blocked story's work, and that settle it.
fn commands_for(run: &RunStatus, work: &BlockedWork, flag: RunFlag) -> Vec<String> {
    let Some(story) = &work.story else {
        return Vec::new();
    };
    let ralph = flag.commands(run);
    let needs = || run.needs.iter().filter(|need| need.story == work.story);
    let has_work = work.saved.is_some() || needs().any(|need| need.kind == NeedKind::SetAside);
    let show = has_work.then(|| ralph.diff(story));
    let settle = needs().map(|need| match need.kind {
        NeedKind::SetAside => ralph.accept(story),
        _ => ralph.answer(story),
    });
    show.into_iter().chain(settle).collect()
}

/// Suggests the command to type next.
pub fn next(run: &RunStatus, flag: RunFlag) -> Option<String> {
    let ralph = |command: &str| style(format!("`{}`", flag.commands(run).plain(command))).cyan();
    let inbox = style("`ralph inbox`").cyan();
    Some(match run.state {
        RunState::Done if run.needs.is_empty() => return None,
        RunState::Done => format!("{inbox} has what the committee could not settle"),
        RunState::Running => format!("{} follows it", ralph("watch")),
        RunState::Waiting => format!("it goes on by itself; {} tries now", ralph("resume")),
        RunState::Paused | RunState::Interrupted | RunState::Stopped => {
            format!("{} continues it", ralph("resume"))
        }
        RunState::NeedsAnswers => format!(
            "{}, in letters or your own words; * marks a default",
            ralph("answer \"1A 2B\"")
        ),
        RunState::NeedsApproval => format!(
            "read or edit the plan; then {} begins the work, or {} has it revised",
            ralph("approve"),
            ralph("answer \"what to change\"")
        ),
        RunState::Limit => format!("raise the limit if need be, then {}", ralph("resume")),
        RunState::Failed => format!("fix the cause, then {}", ralph("resume")),
        RunState::Blocked
            if run.needs.is_empty()
                && run.blocked.iter().any(|it| it.kind == BlockedKind::Dropped) =>
        {
            format!(
                "{} reopens a story that was dropped",
                ralph("resume --retry STORY")
            )
        }
        RunState::Blocked => format!(
            "{inbox} has what needs you; {} tries the blocked work again",
            ralph("resume")
        ),
    })
}

pub fn list(
    runs: &[RunStatus],
    listing: RunListing,
    clock: &Clock,
    width: Option<usize>,
) -> String {
    let last_column = match listing {
        RunListing::OneProject => "WORK",
        RunListing::AllProjects => "PROJECT",
    };
    let mut table = Table::headed(&["RUN", "STARTED", "STATE", "PROGRESS", last_column]);
    for run in runs {
        let last = match listing {
            RunListing::OneProject => name(&run.title),
            RunListing::AllProjects => path(&run.project),
        };
        table.row(&[
            &run.id,
            &clock.date(run.started),
            &state(run.state),
            &progress(run),
            &last,
        ]);
    }
    table.render(width)
}
