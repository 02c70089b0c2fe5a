//! A run's patrols, from what prompts them to the record that each leaves.

use jiff::Timestamp;
use ralph_ipc::request::CommitteeUpdate;
use ralph_model::planning::Landmark;
use ralph_model::power::Authority;
use ralph_model::status::{PatrolEntry, State};
use ralph_model::vote::Voice;
use ralph_model::{Event, Member, VoteId, text};
use rand::rngs::StdRng;

use super::{Case, Moment, Unsaved};
use crate::decide::alerts::{Cause, Scene};
use crate::decide::job::{Absence, PatrolReply};
use crate::decide::patrol_schedule::Trigger;
use crate::decide::vote_log::Minute;
use crate::time::between;

const FINDINGS_BYTES: usize = 4000;
const GUIDANCE_BYTES: usize = 2000;

impl Case {
    pub fn wake(&mut self, members: &[Member], now: Timestamp) {
        members
            .iter()
            .for_each(|member| self.calendar.send(*member, Trigger::Wake, now));
        self.touch(Unsaved::Decisions);
    }

    /// When the calendar next has something, unless it is suspended.
    pub fn next_patrol(&self) -> Option<Timestamp> {
        self.view
            .out_of_reach()
            .is_none()
            .then(|| self.calendar.next())
    }

    pub(super) fn patrol_after(&mut self, event: &Event, moment: &Moment) {
        let lane = |id| self.view.lanes.get(id);
        let (member, trigger) = match event {
            Event::RunPaused {
                by: Authority::Operator { .. },
                ..
            } => {
                return self.call_back("an operator paused the run", moment.now);
            }
            Event::RunEnded(ending) if matches!(ending.state, State::Stopped | State::Limit) => {
                return self.call_back("the run ended", moment.now);
            }
            Event::RunEnded(ending)
                if ending.state == State::Done && !self.view.outline.stories.is_empty() =>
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
        if moment.caught_up && !self.view.is_paused_by_operator() {
            self.calendar
                .send_one(member, trigger, &self.view.settings, moment.now);
            self.touch(Unsaved::Decisions);
        }
    }

    pub(super) fn advance_patrols(&mut self, moment: &Moment, rng: &mut StdRng) {
        if moment.caught_up && self.next_patrol().is_some_and(|due| due <= moment.now) {
            self.calendar.fire(&self.view.settings, moment.now, rng);
            self.touch(Unsaved::Decisions);
        }
        for member in Member::ALL {
            let Some(errand) = self.calendar.errand(member).cloned() else {
                continue;
            };
            if self.goes_by_rule(member, None, errand.excuse.as_ref(), errand.from) {
                let excuse = self.excuse(member, errand.excuse.as_ref());
                let findings = measurements(&self.scene(moment), &errand.topic, excuse);
                self.record(member, Voice::Rules, &findings, None, None, moment.now);
            }
        }
    }

    pub(super) fn call_back(&mut self, why: &str, now: Timestamp) {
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

    pub(super) fn patrolled(
        &mut self,
        member: Member,
        reply: Result<PatrolReply, Absence>,
        moment: &Moment,
    ) {
        let Some(errand) = self.calendar.errand(member) else {
            return;
        };
        let PatrolReply {
            findings,
            proposal,
            guidance,
        } = match reply {
            Ok(reply) => reply,
            Err(absence) => {
                errand.excuse = absence.fault().map(|fault| text::line(fault, 200));
                errand.from = moment.now;
                return;
            }
        };
        let mut findings = text::head(findings.trim(), FINDINGS_BYTES).into_owned();
        let vote = proposal.and_then(|suggestion| {
            let outcome = self.move_for(member, &suggestion, moment);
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
        if let Some(text) = guidance.clone().filter(|_| self.view.over().is_none()) {
            self.outbox.push_back(CommitteeUpdate::Advise {
                run: self.view.run.clone(),
                member,
                text,
            });
        }
        self.record(member, Voice::Agent, &findings, guidance, vote, moment.now);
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
        let Some(errand) = self.calendar.errand(member) else {
            return;
        };
        let trigger = errand.trigger.name().to_owned();
        let topic = errand.topic.clone();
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
        self.calendar.come_back(&entry);
        self.minute(Minute::Patrol(entry));
    }
}

/// The patrol of a member who goes by rule. Whatever it finds, the watchers put to the vote.
fn measurements(scene: &Scene, topic: &str, excuse: Option<String>) -> String {
    let alerts: Vec<_> = Cause::raised(scene)
        .iter()
        .map(|cause| cause.alert().motion(scene).reason)
        .collect();
    let mut facts = Vec::from_iter(scene.view.halted().map(str::to_owned));
    facts.extend(scene.view.outline.progress());
    for (attempt, turn) in scene.view.turns() {
        let quiet = text::duration(between(turn.signs.quiet_since, scene.now));
        facts.push(format!(
            "{} ({}) was active {quiet} ago",
            attempt.subject.name(),
            turn.step
        ));
    }
    let failures = scene
        .view
        .lanes
        .values()
        .filter_map(|lane| lane.last_failure.as_ref());
    facts.extend(failures.map(|failure| format!("gate {failure}")));
    facts.push(format!("{} of work", text::duration(scene.view.worked)));
    facts.extend(
        scene
            .disk()
            .map(|disk| format!("{} MiB of disk free", disk.free_mib())),
    );
    let verdict = if alerts.is_empty() {
        "No alert".to_owned()
    } else {
        format!("Alert: {}", alerts.join("; "))
    };
    let excuse = excuse
        .map(|why| format!(" Its agent gave no report: {why}."))
        .unwrap_or_default();
    format!(
        "{verdict}.{excuse} Not examined, since rules only measure and read no code, tests or output: {topic}. \
         Measured: {}.",
        facts.join("; ")
    )
}
