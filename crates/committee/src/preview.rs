//! Writes the prompt that a member would get now, for `ralph prompt`.

use anyhow::{Context, Result};
use jiff::Timestamp;
use ralph_git::Repo;
use ralph_ipc::Home;
use ralph_model::final_review::ReviewRound;
use ralph_model::power::Power;
use ralph_model::sandbox::Sandbox;
use ralph_model::vote::{Proposal, VoteEntry};
use ralph_model::{Env, Event, Member, Record, StoryId, text};

use crate::decide::patrol_schedule::{Patrol, PatrolTrigger, topics};
use crate::decide::run_view::RunView;
use crate::decide::vote_log;
use crate::member::{PromptInput, TurnPurpose};

/// The member whose prompt is shown. The others' differ in one paragraph.
const MEMBER: Member = Member::Alpha;

pub enum Previewed {
    Patrol,
    /// Of the branch as it stands.
    FinalReview,
    /// A ballot in this open vote. With none, it is on killing the attempt at `story`, or else the first attempt.
    Ballot {
        vote: Option<Box<VoteEntry>>,
        story: Option<StoryId>,
    },
}

/// Returns the prompt for the run that has these `records`, less what the committee measures and the member's own
/// notes. Blocking.
pub fn preview(home: &Home, env: &Env, records: &[Record], wanted: Previewed) -> Result<String> {
    let mut view = fold(records).context("the run's journal is empty")?;
    let patrol = |trigger: PatrolTrigger| {
        TurnPurpose::Patrol(Patrol {
            trigger,
            topic: trigger
                .topic(MEMBER)
                .unwrap_or(topics(MEMBER)[0])
                .to_owned(),
            from: Timestamp::now(),
            agent_error: None,
        })
    };
    let purpose = match wanted {
        Previewed::Patrol => patrol(PatrolTrigger::Wake),
        Previewed::FinalReview => {
            let ends = view.origin.clone().zip(view.base.clone());
            let (base, tip) = ends.context("the run has no branch yet")?;
            let first = ReviewRound {
                round: 1,
                base,
                tip,
                may_repair: true,
            };
            view.begin_final_review(&view.final_review.clone().map_or(first, |(_, round)| round));
            patrol(PatrolTrigger::FinalReview)
        }
        Previewed::Ballot { vote, story } => TurnPurpose::Ballot {
            entry: vote.map_or_else(|| sample_vote(&view, story.as_ref()), Ok)?,
            round: 1,
        },
    };
    let env = home.with_keys(env);
    let sandbox = view
        .sandbox
        .as_ref()
        .map(|it| Sandbox::new(it, home.root()));
    let repo = Repo::open(view.project(), &env)?.confined(sandbox)?;
    let input = PromptInput {
        member: MEMBER,
        purpose,
        view,
        measurement: None,
        notes: Vec::new(),
    };
    Ok(env
        .mask()
        .prompt(&input.prompt(home, Some(&repo), Some(&[]))?))
}

fn fold(records: &[Record]) -> Option<RunView> {
    let (first, rest) = records.split_first()?;
    let Event::RunCreated(launch) = &first.event else {
        return None;
    };
    let mut view = RunView::new(first, launch);
    rest.iter().for_each(|record| view.fold(record, record.at));
    Some(view)
}

fn sample_vote(view: &RunView, story: Option<&StoryId>) -> Result<Box<VoteEntry>> {
    let mut attempts = view.attempts();
    let attempt = attempts.find(|it| story.is_none() || it.subject.serves() == story);
    if let (Some(story), None) = (story, attempt) {
        let story = text::shown(story.as_str());
        anyhow::bail!(
            "no attempt at {story} is in flight, so there is none to vote on; leave out --story"
        );
    }
    let attempt = attempt.map(|it| it.id);
    let proposal = Proposal {
        id: "v-sample".into(),
        run: view.run.clone(),
        attempt,
        power: Power::Kill,
        reason: "no vote is open, so this one is a sample".to_owned(),
        subject: Some(view.subject(attempt)),
    };
    let entry = vote_log::entry(&proposal, Timestamp::now(), "you", "operator");
    Ok(Box::new(entry))
}
