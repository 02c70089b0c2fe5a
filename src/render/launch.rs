//! What a run is about to do, and by which rules.

use console::style;
use ralph_model::event::Launch;
use ralph_model::goal::Goal;
use ralph_model::plan::Story;
use ralph_model::settings::{AgentSpec, CommitteeSettings, Gate, Limits};
use ralph_model::{Member, Settings, text};

use super::{Table, name, path, prose};

pub fn opening(title: &str, launch: &Launch, width: Option<usize>) -> String {
    let Launch {
        project,
        branch,
        settings,
        goal,
        warnings,
        ..
    } = launch;
    let mut facts = Table::default();
    facts.fact("project", path(project));
    facts.fact("work", work(goal));
    facts.fact("branch", name(branch));
    facts.fact("agent", agents(settings));
    for (purpose, specialist) in settings.specialists() {
        facts.fact("", format!("{}: {}", name(&purpose), agent(specialist)));
    }
    for (index, account) in settings.accounts().iter().enumerate() {
        facts.fact(
            if index == 0 { "who pays" } else { "" },
            super::billing::account(account),
        );
    }
    if let Some(hats) = &settings.hats {
        facts.fact(
            "hats",
            hats.listed
                .iter()
                .map(|hat| name(&hat.id))
                .collect::<Vec<_>>()
                .join(", "),
        );
    }
    for (index, hook) in settings.hooks.iter().enumerate() {
        facts.fact(
            if index == 0 { "hooks" } else { "" },
            format!("{}: {}", hook.event, name(&hook.name)),
        );
    }
    if settings.parallel > 1 {
        let has_batches = goal
            .plan()
            .is_some_and(|plan| plan.stories.iter().any(|story| story.batch > 0));
        let only = if has_batches {
            ", where the plan marks them as parallel"
        } else {
            ""
        };
        facts.fact(
            "parallel",
            format!("up to {} stories at once{only}", settings.parallel),
        );
    }
    if let Some(setup) = &settings.setup {
        facts.fact("setup", format!("{} (in each new worktree)", prose(setup)));
    }
    if settings.gates.is_empty()
        && matches!(goal, Goal::Planned(venture) if venture.is_new_project())
    {
        facts.fact("gates", "to come from the architecture");
    } else if settings.gates.is_empty() {
        let unverified = style("unverified").yellow();
        facts.fact(
            "gates",
            format!("none, so the work is {unverified}; add `gates:` to ralph.yml"),
        );
    }
    for (index, each) in settings.gates.iter().enumerate() {
        facts.fact(
            if index == 0 { "gates" } else { "" },
            gate(each, settings.gates_detected),
        );
    }
    for (index, judge) in settings.judges.iter().enumerate() {
        let label = if index == 0 { "judges" } else { "" };
        facts.fact(
            label,
            format!("{}: {}", name(&judge.name), prose(&judge.criterion)),
        );
    }
    if settings.hats.is_none() {
        facts.fact(
            "review",
            if settings.review {
                "a fresh agent checks each claim"
            } else {
                "off"
            },
        );
    }
    facts.fact("limits", limits(&settings.limits, goal));
    facts.fact("committee", committee(&settings.committee));
    for warning in warnings {
        facts.row([format!("  {}", style("warning").yellow()), prose(warning)]);
    }
    format!("{}\n{}", style(title).bold(), facts.render(width))
}

/// The open stories, in the order in which they will run.
pub fn schedule(stories: &[&Story], width: Option<usize>) -> String {
    let mut table = Table::default();
    let digits = stories.len().to_string().len();
    for (index, story) in stories.iter().enumerate() {
        table.row([
            format!("  {:>digits$}", index + 1),
            name(story.id.as_str()),
            name(&story.title),
        ]);
    }
    format!("{}\n{}", style("In this order").bold(), table.render(width))
}

pub fn work(goal: &Goal) -> String {
    match goal {
        Goal::Stories { file, plan } => {
            let done = plan.stories.iter().filter(|story| story.done).count();
            format!(
                "{} in {}, {done} done",
                text::count(plan.stories.len(), "story", "stories"),
                path(file)
            )
        }
        Goal::Task {
            text,
            file: Some(file),
        } => format!("the task in {}: {}", path(file), name(text)),
        Goal::Task { text, file: None } => name(text),
        Goal::Planned(venture) => name(venture.to_string()),
        Goal::Explore(topic) => format!("exploring {}", name(&topic.question)),
    }
}

pub fn gate(gate: &Gate, is_detected: bool) -> String {
    let is_named = gate.name != text::line(&gate.command, gate.name.len());
    let label = if is_named {
        format!("{}: ", name(&gate.name))
    } else {
        String::new()
    };
    format!(
        "{label}{}{}",
        prose(&gate.command),
        if is_detected { " (detected)" } else { "" }
    )
}

fn agents(settings: &Settings) -> String {
    let all = std::iter::once(&settings.agent).chain(&settings.fallback);
    all.map(agent).collect::<Vec<_>>().join(", else ")
}

pub fn agent(agent: &AgentSpec) -> String {
    name(agent.model.as_ref().map_or_else(
        || agent.name.clone(),
        |model| format!("{} ({model})", agent.name),
    ))
}

/// The agent that speaks for a member, or `rules`.
pub fn backend(committee: &CommitteeSettings, member: Member) -> String {
    committee
        .members
        .get(&member)
        .map_or_else(|| "rules".to_owned(), agent)
}

fn limits(limits: &Limits, goal: &Goal) -> String {
    let of_the_work = match goal {
        Goal::Stories { .. } | Goal::Planned(_) | Goal::Explore(_) => {
            let failures = text::count(limits.attempts as usize, "failure", "failures");
            format!(
                "{failures} or {} a story",
                text::count(limits.turns as usize, "turn", "turns")
            )
        }
        Goal::Task { .. } => format!("{} idle turns in a row", limits.idle_turns),
    };
    let parts = [
        Some(of_the_work),
        Some(format!("{} a turn", text::duration(limits.turn))),
        limits
            .iterations
            .map(|turns| format!("{} in all", text::count(turns as usize, "turn", "turns"))),
        limits
            .run
            .map(|run| format!("{} in all", text::duration(run))),
        limits.tokens.map(|tokens| format!("{tokens} tokens")),
        limits.cost_usd.map(|cost| format!("${cost:.2}")),
        limits
            .quota
            .map(|share| format!("{:.0}% of the allowance", share * 100.0)),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn committee(committee: &CommitteeSettings) -> String {
    let backends = Member::ALL.map(|member| backend(committee, member));
    let members = match &backends {
        [alpha, beta, gamma] if alpha == beta && beta == gamma => {
            format!("three members on {alpha}")
        }
        [alpha, beta, gamma] => format!("alpha on {alpha}, beta on {beta}, gamma on {gamma}"),
    };
    format!(
        "{members}; a stall is {} without a sign of work",
        text::duration(committee.stall)
    )
}
