//! How a run stands, and what to type next.

use std::time::Duration;

use console::{StyledObject, style};
use ralph_model::status::{Active, BlockedWork, RunStatus, State};
use ralph_model::text;

use super::{Clock, Table, name, path, planning, prose, seconds, spend};

/// Blocked stories past this many are counted, and left to `ralph status --json`.
const BLOCKED_SHOWN: usize = 20;

pub fn state(state: State) -> StyledObject<State> {
    match state {
        State::Running | State::Done => style(state).green(),
        State::Waiting | State::Paused | State::Limit | State::Stopped => style(state).yellow(),
        State::NeedsAnswers | State::NeedsApproval => style(state).cyan(),
        State::Interrupted | State::Blocked | State::Failed => style(state).red(),
    }
}

/// `2 of 3 stories done, 1 blocked`, or a loop's `4 turns`.
pub fn progress(run: &RunStatus) -> String {
    let done = run.stories.done;
    let total = text::count(run.stories.total, "story", "stories");
    let stories = match (run.stories.total, run.stories.blocked) {
        (0, _) => text::count(run.turns as usize, "turn", "turns"),
        (_, 0) => format!("{done} of {total} done"),
        (_, blocked) => format!("{done} of {total} done, {blocked} blocked"),
    };
    let Some(prds) = &run.prds else {
        return stories;
    };
    let prds = format!(
        "{} of {}",
        prds.done,
        text::count(prds.total, "PRD", "PRDs")
    );
    if run.stories.total == 0 {
        format!("{prds} done")
    } else {
        format!("{prds} and {stories}")
    }
}

/// The working time, up to this moment.
pub fn worked(run: &RunStatus, clock: &Clock) -> String {
    let since_last_record = if run.state == State::Running {
        clock.since(run.updated)
    } else {
        Duration::ZERO
    };
    seconds(Duration::from_millis(run.worked_ms) + since_last_record)
}

/// Progress, working time and cost.
pub fn totals(run: &RunStatus, clock: &Clock) -> String {
    [progress(run), worked(run, clock)]
        .into_iter()
        .chain(spend(&run.usage))
        .collect::<Vec<_>>()
        .join(" · ")
}

/// `US-2 Add a filter: implement, attempt 2, for 3m 5s`
pub fn activity(active: &Active, clock: &Clock) -> String {
    let story = active
        .story
        .as_ref()
        .map(|story| story.as_str())
        .unwrap_or_default();
    let what = text::line(&format!("{story} {}", active.title), 60);
    let attempt = active
        .attempt
        .filter(|&n| n > 1)
        .map(|n| format!(", attempt {n}"))
        .unwrap_or_default();
    let step = format!(
        "{}{attempt}, for {}",
        active.step,
        seconds(clock.since(active.since))
    );
    if what.is_empty() {
        step
    } else {
        format!("{what}: {step}")
    }
}

/// A run in full. `named` says whether commands must name it, because it is not this project's newest.
pub fn summary(run: &RunStatus, named: bool, clock: &Clock, width: Option<usize>) -> String {
    let mut facts = Table::default();
    facts.fact("work", name(&run.title));
    facts.fact("progress", totals(run, clock));
    let unverified = if run.verified {
        String::new()
    } else {
        format!(", {} (no gates)", style("unverified").yellow())
    };
    facts.fact("branch", format!("{}{unverified}", name(&run.branch)));
    for active in &run.active {
        facts.fact("now", activity(active, clock));
    }
    for work in run.blocked.iter().take(BLOCKED_SHOWN) {
        facts.fact("blocked", blocked(work));
        if let Some(saved) = &work.saved {
            facts.fact("", format!("its work is saved: git show {}", prose(saved)));
        }
    }
    if run.blocked.len() > BLOCKED_SHOWN {
        facts.fact(
            "",
            format!(
                "and {} more, in `ralph status --json`",
                run.blocked.len() - BLOCKED_SHOWN
            ),
        );
    }
    planning::request(run, &mut facts);
    if let Some(next) = next(run, named) {
        facts.fact("next", next);
    }
    format!(
        "{} {}\n{}",
        style(format!("Run {}", run.id)).bold(),
        standing(run),
        facts.render(width)
    )
}

/// The state and its reason, which may itself begin with the state: `stopped by ada`.
pub fn standing(run: &RunStatus) -> String {
    let state = state(run.state).bold();
    let reason = prose(&run.reason);
    match reason.strip_prefix(&format!("{} ", run.state)) {
        Some(rest) => format!("{state} {rest}"),
        None if reason.is_empty() => state.to_string(),
        None => format!("{state}: {reason}"),
    }
}

fn blocked(work: &BlockedWork) -> String {
    let story = work
        .story
        .as_ref()
        .map(|story| story.as_str())
        .unwrap_or_default();
    format!(
        "{}: {}",
        name(format!("{story} {}", work.title)),
        prose(&work.reason)
    )
}

pub fn next(run: &RunStatus, named: bool) -> Option<String> {
    let which = if named {
        format!(" --run {}", run.id)
    } else {
        String::new()
    };
    let ralph = |command: &str| style(format!("`ralph {command}{which}`")).cyan();
    Some(match run.state {
        State::Done => return None,
        State::Running => format!("{} follows it", ralph("watch")),
        State::Waiting => format!("it goes on by itself; {} tries now", ralph("resume")),
        State::Paused | State::Interrupted | State::Stopped => {
            format!("{} continues it", ralph("resume"))
        }
        State::NeedsAnswers => {
            format!(
                "{}, in letters or your own words; * marks a default",
                ralph("answer \"1A 2B\"")
            )
        }
        State::NeedsApproval => format!(
            "read or edit the plan; then {} begins the work, or {} has it revised",
            ralph("approve"),
            ralph("answer \"what to change\"")
        ),
        State::Limit => format!("raise the limit if need be, then {}", ralph("resume")),
        State::Failed => format!("mend the cause, then {}", ralph("resume")),
        State::Blocked => {
            format!(
                "{} shows why; {} tries the blocked work again",
                ralph("logs"),
                ralph("resume")
            )
        }
    })
}

/// A line for each run, ending in its project or else in what it is about.
pub fn list(runs: &[RunStatus], by_project: bool, clock: &Clock, width: Option<usize>) -> String {
    let mut table = Table::headed([
        "RUN",
        "STARTED",
        "STATE",
        "PROGRESS",
        if by_project { "PROJECT" } else { "WORK" },
    ]);
    for run in runs {
        let last = if by_project {
            path(&run.project)
        } else {
            name(&run.title)
        };
        table.row([
            run.id.to_string(),
            clock.date(run.started),
            state(run.state).to_string(),
            progress(run),
            last,
        ]);
    }
    table.render(width)
}
