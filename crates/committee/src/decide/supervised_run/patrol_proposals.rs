//! What a member proposes after a patrol. A proposal is about the run as the member saw it, maybe minutes ago.

use jiff::Timestamp;
use ralph_model::power::{Power, PowerArgs};
use ralph_model::reply::PatrolProposal;
use ralph_model::{Member, StoryId, VoteId, text};

use super::{Context, SupervisedRun};
use crate::decide::alerts::{Alert, Cause, Facts, RequestedAction};
use crate::decide::job::Job;
use crate::decide::run_view::RunView;

const INSTRUCTIONS_BYTES: usize = 4000;

impl SupervisedRun {
    /// Keeps the view with which each patrol job starts.
    pub(super) fn remember_views_shown(&mut self, now: Timestamp) {
        let jobs = self.jobs(now);
        for member in Member::ALL {
            if jobs.contains(&Job::Patrol(member)) {
                self.shown
                    .entry(member)
                    .or_insert_with(|| self.view.clone());
            } else {
                self.shown.remove(&member);
            }
        }
    }

    /// Opens a vote on `proposal`, unless what the member saw has gone. The vote is about the run as it is now.
    pub(super) fn open_vote_for(
        &mut self,
        member: Member,
        proposal: &PatrolProposal,
        cx: &mut Context,
    ) -> Result<VoteId, String> {
        let shown = self
            .shown
            .get(&member)
            .ok_or("its patrol had been cancelled")?;
        let story = proposal.story.as_ref();
        let given = PowerArgs {
            story: story.or_else(|| only_story_in_flight(shown)).cloned(),
            retry: None,
            to: proposal.to.clone(),
            instructions: instructions(proposal),
        };
        let power = match Power::new(proposal.action.trim().parse()?, &given)? {
            Power::Pause { .. } => self.view.pause(cx.now),
            power => power,
        };
        let now = self.facts(cx);
        let then = Facts { view: shown, ..now };
        let requested =
            RequestedAction::new(&then, Some(member), power.clone(), story, &proposal.reason)?;
        if let Some(why) = requested.why_cleared(&now) {
            return Err(why.to_owned());
        }
        let subject = requested.subject(shown);
        let revisions = &self.view.revisions;
        if let Err(change) = revisions.check(&subject, &power, requested.attempt())
            && !requested.survives(change)
        {
            return Err(format!("{change} since the patrol began"));
        }
        Ok(self.open(Cause::Requested(requested), member.name(), cx))
    }
}

/// What a repair's agent would be told.
pub(super) fn instructions(proposal: &PatrolProposal) -> String {
    let given = proposal
        .instructions
        .as_ref()
        .filter(|it| !it.trim().is_empty());
    text::head(given.unwrap_or(&proposal.reason), INSTRUCTIONS_BYTES).into_owned()
}

fn only_story_in_flight(view: &RunView) -> Option<&StoryId> {
    let mut stories = view
        .attempts()
        .filter_map(|attempt| attempt.subject.story_id());
    stories.next().filter(|_| stories.next().is_none())
}
