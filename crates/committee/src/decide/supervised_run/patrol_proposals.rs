//! What a member proposes after a patrol. It means the run as it was shown it, which may be minutes old.

use jiff::Timestamp;
use ralph_model::power::{Particulars, Power};
use ralph_model::{Member, StoryId, VoteId, text};

use super::{Context, SupervisedRun};
use crate::decide::alerts::{Alert, Cause, Facts, RequestedAction};
use crate::decide::job::{Job, PatrolProposal};
use crate::decide::run_view::RunView;

const INSTRUCTIONS_BYTES: usize = 4000;

impl SupervisedRun {
    /// A patrol is started with the view in which it is first wanted.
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

    /// Opens a vote on `wish`, unless what the member saw has gone. The vote is about the run as it stands now.
    pub(super) fn open_vote_for(
        &mut self,
        member: Member,
        wish: &PatrolProposal,
        cx: &Context,
    ) -> Result<VoteId, String> {
        let shown = self
            .shown
            .get(&member)
            .ok_or("its patrol had been called off")?;
        let instructions = wish.instructions.as_ref().unwrap_or(&wish.reason);
        let given = Particulars {
            story: wish
                .story
                .as_ref()
                .or_else(|| only_story_in_flight(shown))
                .cloned(),
            retry: None,
            to: wish.to.clone(),
            instructions: text::head(instructions, INSTRUCTIONS_BYTES).into_owned(),
        };
        let power = match Power::new(wish.action.trim().parse()?, &given)? {
            Power::Pause { .. } => self.view.pause(cx.now),
            power => power,
        };
        let now = self.facts(cx);
        let then = Facts { view: shown, ..now };
        let requested = RequestedAction::new(
            &then,
            Some(member),
            power.clone(),
            wish.story.as_ref(),
            &wish.reason,
        )?;
        if let Some(why) = requested.cleared(&now) {
            return Err(why.to_owned());
        }
        if let Err(change) =
            self.view
                .revisions
                .check(&requested.subject(shown), &power, requested.attempt())
            && !requested.survives(change)
        {
            return Err(format!("{change} since the patrol began"));
        }
        Ok(self.open(Cause::RequestedAction(requested), member.name(), cx))
    }
}

fn only_story_in_flight(view: &RunView) -> Option<&StoryId> {
    let mut stories = view
        .attempts()
        .filter_map(|attempt| attempt.subject.story_id());
    stories.next().filter(|_| stories.next().is_none())
}
