//! A whole plan through Claude Code, which is the implementer, the reviewer and all three members.

use ralph_model::Event;
use ralph_model::turn::Usage;
use ralph_model::verify::RetryReason;
use ralph_model::vote::QUORUM;
use serde_json::json;

use crate::agents::Agent;
use crate::harness::{self, Harness};
use crate::model::{Move, Turn};
use crate::sample_plan::{self, CLAIM};
use crate::support::{DONE, assert_has};

const STORIES: [&str; 3] = ["one", "two", "three"];

fn script(turn: &Turn) -> Vec<Move> {
    match turn.position() {
        ("implement", "two", "1") => {
            vec![
                sample_plan::write_script("two", "too"),
                Move::Say(CLAIM.into()),
            ]
        }
        ("implement", "two", _) => {
            vec![
                Move::Run("sed -i s/too/two/ say-two.sh".into()),
                Move::Say(CLAIM.into()),
            ]
        }
        ("implement", "three", "1") => vec![Move::Hang],
        ("ballot", ..) => {
            let is_stall = turn.var("RALPH_ACTION") == "kill" && turn.prompt.contains("stalled");
            let vote = if is_stall { "approve" } else { "reject" };
            let ballot =
                json!({"vote": vote, "reason": format!("So says {}.", turn.var("RALPH_MEMBER"))});
            vec![Move::Say(format!(
                "I have looked.\n\n```json\n{ballot:#}\n```"
            ))]
        }
        _ => sample_plan::successful_moves(turn),
    }
}

#[test]
#[ignore = "installs and runs a real agent"]
fn claude_finishes_a_plan_despite_a_false_claim_and_a_hung_stream() {
    harness::with(Agent::Claude, script, |harness| {
        sample_plan::write(&harness.project, &STORIES);
        harness.project.set("committee.stall", "10s");
        harness.ralph(&["run"]).exits(DONE);

        let retry_reasons = retry_reasons(harness);
        assert!(
            matches!(
                retry_reasons[..],
                [RetryReason::GateFailed(_), RetryReason::Killed { .. }]
            ),
            "{retry_reasons:#?}"
        );
        let turns = harness.model.turns();
        let retry = turns
            .iter()
            .find(|turn| turn.position() == ("implement", "two", "2"))
            .unwrap();
        assert_has(&retry.prompt, &["say-two.sh printed too"]);
        let reviewed = turns
            .iter()
            .map(Turn::position)
            .filter(|(step, ..)| *step == "review");
        assert_eq!(
            reviewed.map(|(_, story, _)| story).collect::<Vec<_>>(),
            STORIES
        );

        assert_the_members_voted_to_kill(harness);
        sample_plan::assert_done(harness, &STORIES);
        assert_all_spending_is_recorded(harness);
    });
}

fn retry_reasons(harness: &Harness) -> Vec<RetryReason> {
    let setback = |event| match event {
        Event::AttemptEnded { setback, .. } => setback,
        _ => None,
    };
    harness
        .journal()
        .into_iter()
        .filter_map(|entry| setback(entry.event))
        .collect()
}

fn assert_the_members_voted_to_kill(harness: &Harness) {
    assert_eq!(harness.project.outcomes(), ["kill passed"]);
    let vote = harness.project.await_applied("kill");
    eprintln!("{}", harness.project.ok(&["votes", &vote.id]));
    assert!(vote.ballots.len() >= QUORUM);
    for ballot in &vote.ballots {
        assert_eq!(ballot.vote, "approve");
        assert_eq!(ballot.by, "agent");
        assert_eq!(ballot.reason, format!("So says {}.", ballot.member));
    }
}

fn assert_all_spending_is_recorded(harness: &Harness) {
    // Members patrol a finished plan, so the totals stand still only once the daemons have gone.
    harness.project.ralph(&["shutdown"]).exits(DONE);
    let mut turns = Usage::default();
    let mut members = Usage::default();
    for entry in harness.journal() {
        match entry.event {
            Event::TurnEnded { usage, .. } => turns += usage,
            Event::MemberSpent { usage, .. } => members += usage,
            _ => {}
        }
    }
    for spent in [turns, members] {
        assert!(spent.tokens() > 0 && spent.cost_usd > 0.0, "{spent:?}");
    }
    let total = harness.status().usage;
    assert_eq!(total.tokens(), turns.tokens() + members.tokens());
    assert!(
        (total.cost_usd - turns.cost_usd - members.cost_usd).abs() < 1e-9,
        "{total:?}"
    );
}
