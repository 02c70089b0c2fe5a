//! Replies, in short plain lines for a phone.

use ralph_model::need::{Need, NeedKind};
use ralph_model::plan::{Plan, Story};
use ralph_model::power::Effect;
use ralph_model::status::{RunState, RunStatus};
use ralph_model::text;
use ralph_model::vote::VoteEntry;
use ralph_notify::Notice;

use crate::render::{self, Clock, name, optional, prose};

const NEEDS_SHOWN: usize = 5;
const VOTES_SHOWN: usize = 10;

pub fn status(run: &RunStatus, clock: &Clock) -> String {
    let totals = render::status::totals(run, clock);
    let reason = Some(prose(&run.reason)).filter(|reason| !totals.starts_with(reason));
    let mut lines = vec![format!("Run {}: {}", run.id, run.state), name(&run.title)];
    lines.extend(reason.into_iter().chain([totals]));
    let mut position = run.stories.done + run.stories.blocked;
    for active in &run.active {
        if let Some(story) = &active.story {
            let total = run.stories.total;
            position = (position + 1).min(total);
            lines.push(name(format!(
                "Story {position} of {total}: {story} {}",
                active.title
            )));
        }
        let step = active.step;
        let attempt = optional(", attempt ", active.attempt);
        let role = optional(", role ", active.role.as_ref().map(name));
        let lasted = render::seconds(clock.since(active.since));
        lines.push(format!("Phase {step}{attempt}{role}, for {lasted}"));
    }
    lines.extend(ralph_notify::questions_and_approvals(run));
    let next = match run.state {
        _ if run.needs.iter().any(|need| need.story.is_some()) => Some("inbox"),
        RunState::Running | RunState::Waiting | RunState::Done => None,
        RunState::NeedsAnswers => Some("answer 1A 2B"),
        RunState::NeedsApproval => Some("approve"),
        _ => Some("resume"),
    };
    lines.join("\n") + &optional("\nNext: /ralph ", next)
}

pub fn effect(run: &RunStatus, effect: Effect) -> String {
    format!("Run {}: {}", run.id, prose(effect.done))
}

/// Lists what the run needs, with the chat command for each that has one.
pub fn needs(run: &RunStatus) -> String {
    let item = |need: &Need| {
        let story = need.story.as_ref().map(name);
        let next = match (need.kind, &story) {
            (NeedKind::SetAside, Some(story)) => Some(format!("accept {story}")),
            (_, Some(story)) => Some(format!("answer {story} TEXT")),
            (NeedKind::Question, _) if run.state.needs_a_person() => {
                Some("answer 1A 2B".to_owned())
            }
            (NeedKind::Approval, _) => Some("approve".to_owned()),
            (NeedKind::Disputed | NeedKind::Member, _) => None,
            _ => Some("resume".to_owned()),
        };
        let text = text::printable(&need.text);
        format!(
            "{}{}\n{text}{}",
            need.kind,
            optional(": ", story),
            optional("\nNext: /ralph ", next)
        )
    };
    let heading = match run.needs.len() {
        0 => format!("Run {} needs nothing from you.", run.id),
        all @ 1..=NEEDS_SHOWN => format!(
            "Run {} needs you for {}:",
            run.id,
            text::count(all, "thing", "things")
        ),
        all => format!(
            "Run {} needs you for {all} things. The first {NEEDS_SHOWN}:",
            run.id
        ),
    };
    let items = run.needs.iter().take(NEEDS_SHOWN).map(item);
    Vec::from_iter([heading].into_iter().chain(items)).join("\n\n")
}

pub fn votes(votes: &[VoteEntry], clock: &Clock) -> String {
    let line = |vote: &VoteEntry| {
        let count = render::votes::count_if_cast(vote).unwrap_or_default();
        let when = clock.relative(vote.at);
        let why = text::line(&vote.reason, 200);
        prose(format!(
            "{when}: {} {} {count} ({}: {why})",
            render::votes::verb(vote),
            vote.outcome,
            vote.proposer
        ))
    };
    let earlier = votes.len().saturating_sub(VOTES_SHOWN);
    let heading = match (votes.len(), earlier) {
        (0, _) => "This run has had no votes or overrides.".to_owned(),
        (_, 0) => "Votes and overrides:".to_owned(),
        (all, _) => format!("The last {VOTES_SHOWN} of {all} votes and overrides:"),
    };
    let mut lines = vec![heading];
    lines.extend(votes[earlier..].iter().map(line));
    lines.join("\n")
}

pub fn notice(notice: &Notice) -> String {
    let next = optional("\nNext: /", notice.next.as_ref());
    format!("{}\n{}{next}", notice.title, notice.text)
}

pub fn too_old(message: &str) -> String {
    let message = text::line(message, 200);
    format!("Not done, since the bot was away when you wrote it: {message}")
}

pub fn stories(plan: &Plan) -> String {
    let story = |story: &Story| {
        let mut lines = vec![name(format!("{} {}", story.id, story.title))];
        lines.extend(story.criteria.iter().map(prose));
        lines.join("\n- ")
    };
    Vec::from_iter(plan.stories.iter().map(story)).join("\n\n")
}
