//! A run's patrols, from what prompts them to the record that each leaves.

use jiff::Timestamp;
use ralph_ipc::request::CommitteeUpdate;
use ralph_model::planning::Landmark;
use ralph_model::power::Authority;
use ralph_model::status::{PatrolEntry, State};
use ralph_model::vote::Voice;
use ralph_model::{Event, Member, VoteId, text};
use rand::rngs::StdRng;

use super::{Context, SupervisedRun, Unsaved};
use crate::decide::alerts::{Cause, Facts};
use crate::decide::job::{NoAnswer, PatrolReply};
use crate::decide::patrol_schedule::Trigger;
use crate::decide::vote_log::LogEntry;
use crate::time::between;

const FINDINGS_BYTES: usize = 4000;
const GUIDANCE_BYTES: usize = 2000;

impl SupervisedRun {
    pub fn wake(&mut self, members: &[Member], now: Timestamp) {
        members
            .iter()
            .for_each(|member| self.schedule.send(*member, Trigger::Wake, now));
        self.touch(Unsaved::Decisions);
    }

    /// When the calendar next has something, unless it is suspended.
    pub fn next_patrol(&self) -> Option<Timestamp> {
        self.view
            .why_untouchable()
            .is_none()
            .then(|| self.schedule.next())
    }

    pub(super) fn patrol_after(&mut self, event: &Event, cx: &Context) {
        let lane = |id| self.view.lanes.get(id);
        let (member, trigger) = match event {
            Event::RunPaused {
                by: Authority::Operator { .. },
                ..
            } => {
                return self.cancel_patrols("an operator paused the run", cx.now);
            }
            Event::RunEnded(ending) if matches!(ending.state, State::Stopped | State::Limit) => {
                return self.cancel_patrols("the run ended", cx.now);
            }
            Event::RunEnded(ending)
                if ending.state == State::Done && !self.view.plan.stories.is_empty() =>
            {
                (Member::Gamma, Trigger::Finished)
            }
            Event::PlanAdvanced {
                landmark: Landmark::PrdDone(_),
            } => (Member::Gamma, Trigger::Finished),
            Event::PlanAdvanced {
                landmark: Landmark::MilestoneDone(_),
            } => (Member::Gamma, Trigger::Milestone),
            Event::GatesRan { lane: id, .. }
                if lane(id).is_some_and(|l| l.gate_failures_in_a_row == 2) =>
            {
                (Member::Beta, Trigger::GatesFailing)
            }
            Event::TurnEnded { lane: id, .. }
                if lane(id).is_some_and(|l| l.crashes_in_a_row == 1) =>
            {
                (Member::Alpha, Trigger::Crash)
            }
            _ => return,
        };
        if cx.caught_up && !self.view.is_paused_by_operator() {
            self.schedule
                .send_one(member, trigger, &self.view.settings, cx.now);
            self.touch(Unsaved::Decisions);
        }
    }

    pub(super) fn advance_patrols(&mut self, cx: &Context, rng: &mut StdRng) {
        if cx.caught_up && self.next_patrol().is_some_and(|due| due <= cx.now) {
            self.schedule.fire(&self.view.settings, cx.now, rng);
            self.touch(Unsaved::Decisions);
        }
        for member in Member::ALL {
            let Some(patrol) = self.schedule.patrol(member).cloned() else {
                continue;
            };
            if self.goes_by_rule(member, None, patrol.agent_error.as_ref(), patrol.from) {
                let agent_error = self.why_by_rule(member, patrol.agent_error.as_ref());
                let findings = measurements(&self.facts(cx), &patrol.topic, agent_error);
                self.record(member, Voice::Rules, &findings, None, None, cx.now);
            }
        }
    }

    pub(super) fn cancel_patrols(&mut self, why: &str, now: Timestamp) {
        for member in Member::ALL {
            self.record(
                member,
                Voice::Rules,
                &format!("Cut short: {why}."),
                None,
                None,
                now,
            );
        }
    }

    pub(super) fn handle_patrol_reply(
        &mut self,
        member: Member,
        reply: Result<PatrolReply, NoAnswer>,
        cx: &Context,
    ) {
        let Some(patrol) = self.schedule.patrol(member) else {
            return;
        };
        let PatrolReply {
            findings,
            proposal,
            guidance,
        } = match reply {
            Ok(reply) => reply,
            Err(no_answer) => {
                patrol.agent_error = no_answer.fault().map(|fault| text::line(fault, 200));
                patrol.from = cx.now;
                return;
            }
        };
        let mut findings = text::head(findings.trim(), FINDINGS_BYTES).into_owned();
        let vote = proposal.and_then(|suggestion| {
            let outcome = self.open_vote_for(member, &suggestion, cx);
            let wish = text::line(
                &format!("`{}` ({})", suggestion.action, suggestion.reason),
                500,
            );
            outcome
                .inspect_err(|why| findings += &format!("\nIt proposed {wish}, but {why}."))
                .ok()
        });
        let guidance = guidance
            .map(|text| text::head(text.trim(), GUIDANCE_BYTES).into_owned())
            .filter(|text| !text.is_empty());
        if let Some(text) = guidance.clone().filter(|_| self.view.why_over().is_none()) {
            self.outbox.push_back(CommitteeUpdate::Advise {
                run: self.view.run.clone(),
                member,
                text,
            });
        }
        self.record(member, Voice::Agent, &findings, guidance, vote, cx.now);
    }

    /// Ends the member's patrol, if it is on one.
    fn record(
        &mut self,
        member: Member,
        by: Voice,
        findings: &str,
        guidance: Option<String>,
        vote: Option<VoteId>,
        at: Timestamp,
    ) {
        let Some(patrol) = self.schedule.patrol(member) else {
            return;
        };
        let trigger = patrol.trigger.name().to_owned();
        let topic = patrol.topic.clone();
        let run = self.view.run.clone();
        let findings = findings.to_owned();
        let entry = PatrolEntry {
            at,
            run,
            member,
            trigger,
            topic,
            findings,
            guidance,
            vote,
            by,
        };
        self.schedule.finish(&entry);
        self.log(LogEntry::Patrol(entry));
    }
}

/// The patrol of a member who goes by rule. Whatever it finds, the watchers put to the vote.
fn measurements(facts: &Facts, topic: &str, agent_error: Option<String>) -> String {
    let alerts: Vec<_> = Cause::raised(facts)
        .iter()
        .map(|cause| cause.alert().remedy(facts).reason)
        .collect();
    let mut measured = Vec::from_iter(facts.view.why_halted().map(str::to_owned));
    measured.extend(facts.view.plan.progress());
    for (attempt, turn) in facts.view.turns() {
        let quiet = text::duration(between(turn.activity.quiet_since, facts.now));
        measured.push(format!(
            "{} ({}) was active {quiet} ago",
            attempt.subject.name(),
            turn.step
        ));
    }
    let failures = facts
        .view
        .lanes
        .values()
        .filter_map(|lane| lane.last_failure.as_ref());
    measured.extend(failures.map(|failure| format!("gate {failure}")));
    measured.push(format!("{} of work", text::duration(facts.view.worked)));
    measured.extend(
        facts
            .disk()
            .map(|disk| format!("{} MiB of disk free", disk.free_mib())),
    );
    let verdict = if alerts.is_empty() {
        "No alert".to_owned()
    } else {
        format!("Alert: {}", alerts.join("; "))
    };
    let agent_error = agent_error
        .map(|why| format!(" Its agent gave no report: {why}."))
        .unwrap_or_default();
    format!(
        "{verdict}.{agent_error} Not examined, since rules only measure and read no code, tests or output: {topic}. \
         Measured: {}.",
        measured.join("; ")
    )
}
