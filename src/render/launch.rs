//! What a run is about to do, and by which rules.

use console::style;
use ralph_model::event::Launch;
use ralph_model::finish::{FinishMode, FinishRequest};
use ralph_model::goal::Goal;
use ralph_model::plan::Story;
use ralph_model::settings::{AgentSpec, CommitteeSettings, Gate, Limits};
use ralph_model::{Member, Settings, text};

use super::{Table, billing, name, only_if, path, prose};

pub fn opening(title: &str, launch: &Launch, width: Option<usize>) -> String {
    let Launch { settings, goal, .. } = launch;
    let mut facts = Table::default();
    facts.fact("project", path(&launch.project));
    facts.fact("work", work(goal));
    let base = launch
        .options
        .base
        .as_ref()
        .map(|base| format!(", from {}", name(base)));
    facts.fact("branch", name(&launch.branch) + &base.unwrap_or_default());
    facts.fact("agent", agents(settings));
    for (purpose, specialist) in settings.specialists() {
        facts.fact("", format!("{}: {}", name(&purpose), agent(specialist)));
    }
    facts.facts("who pays", settings.accounts().iter().map(billing::account));
    if let Some(hats) = &settings.hats {
        let ids: Vec<_> = hats.listed.iter().map(|hat| name(&hat.id)).collect();
        facts.fact("hats", ids.join(", "));
    }
    let hooks = settings
        .hooks
        .iter()
        .map(|hook| format!("{}: {}", hook.event, name(&hook.name)));
    facts.facts("hooks", hooks);
    if let lanes @ 2.. = settings.parallel {
        let mut stories = goal.plan().into_iter().flat_map(|plan| &plan.stories);
        let has_batches = stories.any(|story| story.batch > 0);
        let only = only_if(has_batches, ", where the plan marks them as parallel");
        facts.fact("parallel", format!("up to {lanes} stories at once{only}"));
    }
    if let Some(fleet) = &settings.fleet {
        let server = &fleet.temporal;
        facts.fact(
            "fleet",
            format!("the workers of {server} run turns and gates, with their own logins and keys"),
        );
    }
    if let Some(setup) = &settings.setup {
        facts.fact("setup", format!("{} (in each new worktree)", prose(setup)));
    }
    facts.facts("gates", gates(settings, goal));
    let judges = settings
        .judges
        .iter()
        .map(|judge| format!("{}: {}", name(&judge.name), prose(&judge.criterion)));
    facts.facts("judges", judges);
    if settings.hats.is_none() {
        let review = if settings.review {
            "a fresh agent checks each claim"
        } else {
            "off"
        };
        facts.fact("review", review);
    }
    facts.fact("sandbox", sandbox(settings));
    facts.fact("limits", limits(&settings.limits, goal));
    facts.fact("committee", committee(&settings.committee));
    for warning in &launch.warnings {
        facts.row(&[&format!("  {}", style("warning").yellow()), &prose(warning)]);
    }
    format!("{}\n{}", style(title).bold(), facts.render(width))
}

pub fn sandbox(settings: &Settings) -> String {
    let Some((kind, allowed)) = settings.sandbox_kind().zip(settings.sandbox.as_ref()) else {
        return "off, so agents and gates are unconfined, with all of your rights".to_owned();
    };
    let also = |what: &str, items: Vec<String>| {
        (!items.is_empty()).then(|| format!("{what} {}", text::first_few(&items)))
    };
    let hosts = allowed.hosts.as_ref().map(|hosts| {
        let listed = hosts.iter().map(ToString::to_string);
        let hosts = Vec::from_iter(["the model".to_owned()].into_iter().chain(listed));
        format!("reaches only {}", text::first_few(&hosts))
    });
    let parts = [
        Some(kind.to_string()),
        also("also reads", allowed.read.iter().map(path).collect()),
        also("also writes", allowed.write.iter().map(path).collect()),
        also("passes", allowed.env.clone()),
        hosts,
    ];
    Vec::from_iter(parts.into_iter().flatten()).join("; ")
}

fn gates(settings: &Settings, goal: &Goal) -> Vec<String> {
    if !settings.gates.is_empty() {
        let describe = |each| gate(each, settings.gates_detected);
        settings.gates.iter().map(describe).collect()
    } else if matches!(goal, Goal::Planned(planned) if planned.is_new_project()) {
        vec!["to come from the architecture".to_owned()]
    } else {
        let unverified = style("unverified").yellow();
        vec![format!(
            "none, so the work is {unverified}; add `gates:` to ralph.yml"
        )]
    }
}

/// Lists the open stories, in the order in which they will run.
pub fn schedule(stories: &[&Story], width: Option<usize>) -> String {
    let mut table = Table::default();
    let digits = stories.len().to_string().len();
    for (index, story) in stories.iter().enumerate() {
        let number = format!("  {:>digits$}", index + 1);
        table.row(&[&number, &name(&story.id), &name(&story.title)]);
    }
    format!("{}\n{}", style("In this order").bold(), table.render(width))
}

pub fn work(goal: &Goal) -> String {
    match goal {
        Goal::Stories { file, plan } => {
            let done = plan.stories.iter().filter(|story| story.done).count();
            let stories = text::count(plan.stories.len(), "story", "stories");
            format!("{stories} in {}, {done} done", path(file))
        }
        Goal::Task { text, file } => match file {
            Some(file) => format!("the task in {}: {}", path(file), name(text)),
            None => name(text),
        },
        Goal::Planned(planned) => name(planned),
        Goal::Review(review) => format!(
            "a review against {}, which {}",
            name(&review.base_name),
            if review.fix {
                "makes the repairs that pass a vote"
            } else {
                "changes nothing"
            }
        ),
        Goal::Finish(finish) => {
            let FinishRequest {
                branch, onto, mode, ..
            } = &finish.request;
            let how = match mode {
                FinishMode::Merge => "a merge into",
                FinishMode::Pr => "a pull request on top of",
            };
            format!("finishing {}, for {how} {}", name(branch), name(onto))
        }
        Goal::Explore(topic) => format!("exploring {}", name(&topic.question)),
    }
}

pub fn gate(gate: &Gate, is_detected: bool) -> String {
    let is_named = gate.name != text::line(&gate.command, gate.name.len());
    let label = name(&gate.name) + ": ";
    let label = only_if(is_named, &label);
    let detected = only_if(is_detected, " (detected)");
    format!("{label}{}{detected}", prose(gate.shown_command()))
}

fn agents(settings: &Settings) -> String {
    let all = std::iter::once(&settings.agent).chain(&settings.fallback);
    all.map(agent).collect::<Vec<_>>().join(", else ")
}

pub fn agent(agent: &AgentSpec) -> String {
    match &agent.model {
        Some(model) => name(format!("{} ({model})", agent.name)),
        None => name(&agent.name),
    }
}

/// Names the agent that a member uses, or `rules`.
pub fn backend(committee: &CommitteeSettings, member: Member) -> String {
    let spec = committee.members.get(&member);
    spec.map_or_else(|| "rules".to_owned(), agent)
}

fn limits(limits: &Limits, goal: &Goal) -> String {
    let turns = |count: u32| text::count(count as usize, "turn", "turns");
    let of_the_work = match goal {
        Goal::Stories { .. }
        | Goal::Planned(_)
        | Goal::Explore(_)
        | Goal::Review(_)
        | Goal::Finish(_) => {
            let failures = text::count(limits.attempts as usize, "failure", "failures");
            format!("{failures} or {} a story", turns(limits.turns))
        }
        Goal::Task { .. } => format!("{} idle turns in a row", limits.idle_turns),
    };
    let allowance = |share| format!("{:.0}% of the allowance", share * 100.0);
    let parts = [
        Some(of_the_work),
        Some(format!("{} a turn", text::duration(limits.turn))),
        limits.iterations.map(|count| turns(count) + " in all"),
        limits.run.map(|run| text::duration(run) + " in all"),
        limits.tokens.map(|tokens| format!("{tokens} tokens")),
        limits.cost_usd.map(|cost| format!("${cost:.2}")),
        limits
            .daily
            .tokens
            .map(|tokens| format!("{tokens} tokens a day for all runs")),
        limits
            .daily
            .cost_usd
            .map(|cost| format!("${cost:.2} a day for all runs")),
        limits
            .until
            .map(|at| format!("until {}", super::Clock::system().date(at))),
        limits.quota.map(allowance),
        limits
            .memory
            .map(|bytes| format!("{} MiB a step", bytes >> 20)),
        limits
            .processes
            .map(|count| format!("{count} processes a step")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn committee(committee: &CommitteeSettings) -> String {
    let [alpha, beta, gamma] = Member::ALL.map(|member| backend(committee, member));
    let members = if alpha == beta && beta == gamma {
        format!("three members on {alpha}")
    } else {
        format!("alpha on {alpha}, beta on {beta}, gamma on {gamma}")
    };
    let stall = text::duration(committee.stall);
    format!("{members}; a stall is {stall} without a sign of work")
}
