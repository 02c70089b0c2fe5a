//! A run's patrols, from what prompts them to the record that each leaves.

use jiff::Timestamp;
use ralph_ipc::request::CommitteeUpdate;
use ralph_model::planning::PlanProgress;
use ralph_model::power::Authority;
use ralph_model::reply::{self, PatrolReply};
use ralph_model::status::{PatrolEntry, RunState};
use ralph_model::vote::DecidedBy;
use ralph_model::{Event, Member, VoteId, text};

use super::{Context, SupervisedRun};
use crate::decide::alerts::{Cause, Facts};
use crate::decide::job::NoAnswer;
use crate::decide::patrol_schedule::PatrolTrigger;
use crate::decide::vote_log::LogEntry;
use crate::time::between;

const FINDINGS_BYTES: usize = 4000;
const GUIDANCE_BYTES: usize = 2000;

/// What came of a patrol.
struct Outcome {
    by: DecidedBy,
    findings: String,
    concerns: Vec<String>,
    guidance: Option<String>,
    vote: Option<VoteId>,
}

impl Outcome {
    fn by_rule(findings: String) -> Self {
        Self {
            by: DecidedBy::Rules,
            findings,
            concerns: Vec::new(),
            guidance: None,
            vote: None,
        }
    }
}

impl SupervisedRun {
    pub fn wake(&mut self, members: &[Member], now: Timestamp) {
        for member in members {
            self.schedule.start(*member, PatrolTrigger::Wake, now);
        }
        self.must_save();
    }

    /// Returns when the next patrol is due, unless patrols are suspended.
    pub fn next_patrol(&self) -> Option<Timestamp> {
        let is_scheduled = self.view.why_uncontrollable().is_none();
        is_scheduled.then(|| self.schedule.next())
    }

    /// Starts or cancels the patrols that `event` calls for.
    pub(super) fn patrol_after(&mut self, event: &Event, cx: &Context) {
        let lane = |id| self.view.lanes.get(id);
        let (member, trigger) = match event {
            Event::RunPaused {
                by: Authority::Operator { .. },
                ..
            } => {
                return self.cancel_patrols("an operator paused the run", cx.now);
            }
            Event::RunEnded(ending)
                if matches!(ending.state, RunState::Stopped | RunState::Limit) =>
            {
                return self.cancel_patrols("the run ended", cx.now);
            }
            Event::RunEnded(ending)
                if ending.state == RunState::Done
                    && !self.view.plan.stories.is_empty()
                    && !self.view.settings.has_final_review() =>
            {
                (Member::Gamma, PatrolTrigger::Finished)
            }
            Event::PlanAdvanced {
                progress: PlanProgress::PrdDone(_),
            } => (Member::Gamma, PatrolTrigger::Finished),
            Event::PlanAdvanced {
                progress: PlanProgress::MilestoneDone(_),
            } => (Member::Gamma, PatrolTrigger::Milestone),
            Event::GatesRan { lane: id, .. }
                if lane(id).is_some_and(|l| l.gate_failures_in_a_row == 2) =>
            {
                (Member::Beta, PatrolTrigger::GatesFailing)
            }
            Event::TurnEnded { lane: id, .. }
                if lane(id).is_some_and(|l| l.crashes_in_a_row == 1) =>
            {
                (Member::Alpha, PatrolTrigger::Crash)
            }
            _ => return,
        };
        if cx.caught_up && !self.view.is_paused_by_operator() {
            self.schedule
                .start_one(member, trigger, &self.view.settings, cx.now);
            self.must_save();
        }
    }

    pub(super) fn advance_patrols(&mut self, cx: &mut Context) {
        if cx.caught_up && self.next_patrol().is_some_and(|due| due <= cx.now) {
            self.schedule.start_due(&self.view.settings, cx.now, cx.rng);
            self.must_save();
        }
        for member in Member::ALL {
            let Some(patrol) = self.schedule.patrol_mut(member).cloned() else {
                continue;
            };
            if self.goes_by_rule(member, None, patrol.agent_error.as_ref(), patrol.from) {
                let agent_error = self.why_by_rule(member, patrol.agent_error.as_ref());
                let findings = findings_by_rule(&self.facts(cx), &patrol.topic, agent_error);
                self.record(member, Outcome::by_rule(findings), cx.now);
                if patrol.trigger == PatrolTrigger::FinalReview {
                    self.note_final_report(member, DecidedBy::Rules);
                }
            }
        }
    }

    pub(super) fn cancel_patrols(&mut self, why: &str, now: Timestamp) {
        for member in Member::ALL {
            let findings = format!("Cut short: {why}.");
            self.record(member, Outcome::by_rule(findings), now);
        }
    }

    pub(super) fn handle_patrol_reply(
        &mut self,
        member: Member,
        reply: Result<PatrolReply, NoAnswer>,
        cx: &mut Context,
    ) {
        let Some(patrol) = self.schedule.patrol_mut(member) else {
            return;
        };
        let is_final = patrol.trigger == PatrolTrigger::FinalReview;
        let reply = match reply {
            Ok(reply) => reply,
            Err(no_answer) => {
                patrol.agent_error = no_answer.fault().map(|fault| text::line(fault, 200));
                patrol.from = cx.now;
                return;
            }
        };
        let mut findings = text::head(reply.findings.trim(), FINDINGS_BYTES).into_owned();
        let vote = reply.proposal.and_then(|proposal| {
            let opened = match is_final {
                true => self.propose_repair(member, &proposal, cx),
                false => self.open_vote_for(member, &proposal, cx),
            };
            if let Err(why) = &opened {
                let asked = format!("`{}` ({})", proposal.action, proposal.reason);
                findings += &format!("\nIt proposed {}, but {why}.", text::line(&asked, 500));
            }
            opened.ok()
        });
        let guidance = reply
            .guidance
            .map(|text| text::head(text.trim(), GUIDANCE_BYTES).into_owned())
            .filter(|text| !text.is_empty());
        if let Some(text) = guidance.clone().filter(|_| self.view.why_over().is_none()) {
            let run = self.view.run.clone();
            self.send(CommitteeUpdate::Advise { run, member, text });
        }
        let outcome = Outcome {
            by: DecidedBy::Agent,
            findings,
            concerns: reply::bounded_concerns(&reply.concerns),
            guidance,
            vote,
        };
        self.record(member, outcome, cx.now);
        if is_final {
            self.note_final_report(member, DecidedBy::Agent);
        }
    }

    /// Ends the member's patrol, if it is on one.
    fn record(&mut self, member: Member, outcome: Outcome, at: Timestamp) {
        let Some(patrol) = self.schedule.patrol_mut(member) else {
            return;
        };
        let entry = PatrolEntry {
            at,
            run: self.view.run.clone(),
            member,
            trigger: patrol.trigger.to_string(),
            topic: patrol.topic.clone(),
            findings: outcome.findings,
            concerns: outcome.concerns,
            guidance: outcome.guidance,
            vote: outcome.vote,
            by: outcome.by,
        };
        self.schedule.finish(&entry);
        self.log(LogEntry::Patrol(entry));
    }
}

/// Returns the findings of a patrol by rule. It proposes nothing, since an alert gets its own vote.
fn findings_by_rule(facts: &Facts, topic: &str, agent_error: Option<String>) -> String {
    let alerts: Vec<_> = Cause::detect(facts)
        .iter()
        .map(|cause| cause.alert().remedy(facts).reason)
        .collect();
    let mut measured = Vec::from_iter(facts.view.why_halted().map(str::to_owned));
    measured.extend(facts.view.plan.progress());
    for (attempt, turn) in facts.view.turns() {
        let quiet = text::duration(between(turn.activity.quiet_since, facts.now));
        let name = attempt.subject.name();
        measured.push(format!("{name} ({}) was active {quiet} ago", turn.step));
    }
    let lanes = facts.view.lanes.values();
    let failures = lanes.flat_map(|lane| &lane.last_failure);
    measured.extend(failures.map(|failure| format!("gate {failure}")));
    measured.push(format!("{} of work", text::duration(facts.view.worked)));
    let free_mib = facts.disk().map(|disk| disk.free_mib());
    measured.extend(free_mib.map(|mib| format!("{mib} MiB of disk free")));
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
