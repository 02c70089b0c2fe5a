//! Which agent takes the next turn, and how long a run waits when none can.

use std::ops::ControlFlow::Continue;

use ralph_model::query::Inquiry;
use ralph_model::settings::AgentSpec;
use ralph_model::turn::{Outage, OutageKind, Step};
use ralph_model::work::Subject;
use ralph_model::{Event, Settings};

use super::{Rule, Situation, record, wait};
use crate::run::Run;

/// After this many passing errors in a row, which take a quarter of an hour or more, a person is told.
const PERSISTENT: u32 = 10;

/// Every agent that is out has a time at which it is tried again.
pub fn schedule_retries(run: &Run, now: &Situation) -> Rule {
    let Some((agent, absence)) = run
        .outages
        .agents
        .iter()
        .find(|(_, absence)| absence.retry_at.is_none())
    else {
        return Continue(());
    };
    let retry_at = match absence.outage.kind {
        // A probe would be a whole turn, out of what was to be left.
        OutageKind::UsageLimit {
            resets_at: Some(reset),
        } if absence.over_quota => reset.max(now.now),
        kind => ralph_agent::retry_at(kind, absence.in_a_row, now.now, run.seq),
    };
    let outage = match &absence.outage {
        Outage {
            kind: OutageKind::Passing,
            message,
        } if absence.in_a_row >= PERSISTENT => Outage {
            kind: OutageKind::NeedsPerson,
            message: format!("{message} ({} errors in a row)", absence.in_a_row),
        },
        outage => outage.clone(),
    };
    record(Event::AgentOut {
        agent: agent.clone(),
        outage,
        retry_at,
    })
}

/// The agent that is meant to take `step`: the hat's or the story's role's, else the step's, else the run's.
fn first_choice<'a>(settings: &'a Settings, step: Step, subject: &Subject) -> &'a AgentSpec {
    let role = subject
        .story()
        .and_then(|story| settings.roles.get(story.role.as_ref()?));
    let by_role = role
        .and_then(|role| role.agent.as_ref())
        .filter(|_| step == Step::Implement);
    let key = match step {
        _ if matches!(subject, Subject::Inquiry(Inquiry::Planning(_))) => "plan",
        Step::Approaches => Step::Explore.name(),
        Step::Hat => Step::Implement.name(),
        step => step.name(),
    };
    let by_hat = settings
        .hat_for(subject)
        .and_then(|hat| hat.agent.as_ref())
        .filter(|_| step == Step::Hat);
    by_hat
        .or(by_role)
        .or(settings.steps.get(key))
        .unwrap_or(&settings.agent)
}

/// The first of that agent and the fallbacks that is not out.
pub fn pick<'a>(
    run: &'a Run,
    now: &Situation,
    step: Step,
    subject: &Subject,
) -> Rule<&'a AgentSpec> {
    let mut out = Vec::new();
    for agent in [first_choice(&run.settings, step, subject)]
        .into_iter()
        .chain(&run.settings.fallback)
    {
        let absence = run.outages.agents.get(&agent.name);
        match absence.and_then(|absence| Some((absence.retry_at?, &absence.outage))) {
            Some((retry_at, outage)) if now.now < retry_at => {
                out.push((retry_at, &agent.name, outage))
            }
            _ => return Continue(agent),
        }
    }
    let Some(until) = out.iter().map(|(retry_at, ..)| *retry_at).min() else {
        return wait();
    };
    // Lanes may be waiting for different agents, and the run's wait is the shortest of theirs.
    if run
        .outages
        .waiting
        .as_ref()
        .is_some_and(|announced| now.now < announced.until && announced.until <= until)
    {
        return wait();
    }
    let reasons = out.iter().map(|(_, agent, outage)| match outage.kind {
        OutageKind::UsageLimit { .. } => {
            format!("{agent} is at its usage limit ({})", outage.message)
        }
        OutageKind::Passing => format!("{agent} met a passing error ({})", outage.message),
        OutageKind::NeedsPerson => {
            format!(
                "{agent} needs a person ({}): mend that, then run `ralph resume`",
                outage.message
            )
        }
    });
    let needs_person = out
        .iter()
        .any(|(.., outage)| outage.kind == OutageKind::NeedsPerson);
    record(Event::RunWaiting {
        reason: reasons.collect::<Vec<_>>().join("; "),
        until,
        needs_person,
    })
}
