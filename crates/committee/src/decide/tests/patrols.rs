//! When members go on patrol, and what comes of it.

use ralph_ipc::request::CommitteeUpdate;
use ralph_model::reply::{PatrolProposal, PatrolReply};
use ralph_model::turn::TurnResult;
use ralph_model::verify::{CommandFailure, GateRun};
use ralph_model::vote::DecidedBy;

use super::*;

const HOUR: Duration = Duration::from_hours(1);

fn triggers(harness: &Harness) -> Vec<(Member, &str)> {
    harness
        .patrols
        .iter()
        .map(|entry| (entry.member, entry.trigger.as_str()))
        .collect()
}

fn woken(member: Member) -> Harness {
    let mut harness = Harness::new(&Member::ALL);
    harness.work();
    harness
        .committee
        .wake(&harness.run, &[member], harness.now)
        .unwrap();
    harness.settle();
    harness
}

fn report(harness: &mut Harness, member: Member, reply: Result<PatrolReply, NoAnswer>) {
    let usage = Usage {
        output_tokens: 5,
        ..Usage::default()
    };
    harness.handle_report(JobReport::Patrolled {
        member,
        answer: MemberAnswer { reply, usage },
    });
}

fn proposing(action: &str) -> PatrolReply {
    let proposal = PatrolProposal {
        action: action.into(),
        reason: "drift".into(),
        ..PatrolProposal::default()
    };
    PatrolReply {
        concerns: Vec::new(),
        findings: "off course".into(),
        proposal: Some(proposal),
        guidance: Some("Use tabs".into()),
    }
}

#[test]
fn over_a_week_with_restarts_every_members_patrols_are_two_to_eight_hours_apart() {
    let mut harness = Harness::new(&[]);
    harness.work();
    for _ in 0..7 {
        harness.wait(HOUR * 24);
        harness.restart();
    }
    for member in Member::ALL {
        let own: Vec<_> = harness
            .patrols
            .iter()
            .filter(|p| p.member == member && p.trigger == "timer")
            .collect();
        let times: Vec<_> = [START]
            .into_iter()
            .chain(own.iter().map(|entry| entry.at))
            .collect();
        let gaps: Vec<_> = times
            .windows(2)
            .map(|pair| between(pair[0], pair[1]))
            .collect();
        assert!(
            gaps.iter().all(|gap| (HOUR * 2..=HOUR * 8).contains(gap)),
            "{gaps:?}"
        );
        assert!(
            gaps.iter().any(|gap| *gap < HOUR * 4) && gaps.iter().any(|gap| *gap > HOUR * 6),
            "{gaps:?}"
        );
        assert!(between(times[times.len() - 1], harness.now) <= HOUR * 8);
        assert!(own.windows(2).all(|pair| pair[0].topic != pair[1].topic));
    }
    assert_eq!(
        harness
            .patrols
            .iter()
            .filter(|entry| entry.trigger == "daily")
            .count(),
        7
    );
    assert!(
        harness
            .patrols
            .iter()
            .all(|entry| entry.findings.starts_with("No alert. Not examined"))
    );
    assert!(
        harness
            .patrols
            .iter()
            .all(|entry| entry.findings.contains(&entry.topic))
    );
    assert_eq!(harness.log(), []);
}

#[test]
fn due_times_survive_a_restart_and_missed_ones_fire_once() {
    let mut harness = Harness::new(&[]);
    let before = harness.supervised().members();
    harness.now = after(harness.now, HOUR);
    harness.restart();
    assert_eq!(harness.supervised().members(), before);
    harness.now = after(harness.now, HOUR * 20);
    harness.restart();
    assert_eq!(
        triggers(&harness),
        Member::ALL.map(|member| (member, "timer"))
    );
}

#[test]
fn patrols_wait_out_an_operators_pause() {
    let mut harness = woken(Member::Beta);
    harness.pause(operator(), None);
    harness.wait(HOUR * 9);
    assert_eq!(
        (harness.jobs(), triggers(&harness)),
        (vec![], vec![(Member::Beta, "wake")])
    );
    assert!(harness.patrols[0].findings.starts_with("Cut short"));
    harness.emit(Event::RunResumed {
        reopened: Vec::new(),
    });
    assert_eq!(harness.jobs(), Member::ALL.map(Job::Patrol));
}

#[test]
fn trouble_and_the_finish_each_send_one_member() {
    let mut harness = Harness::new(&[]);
    let (name, command, how) = Default::default();
    let failure = Some(CommandFailure {
        name,
        command,
        how,
        hint: None,
        log: ralph_model::StepId(1),
        symptom: None,
        tests: Default::default(),
        was_red_before: false,
    });
    let gates = GateRun {
        passed: Vec::new(),
        failure,
        elapsed: SECOND,
        tests: Default::default(),
    };
    for _ in 0..3 {
        harness.work();
        let result = TurnResult::Crashed {
            reason: "oops".into(),
        };
        let usage = Usage::default();
        harness.emit(Event::TurnEnded {
            lane: LANE,
            agent: "model".into(),
            result,
            usage,
            quota_usage: None,
        });
        harness.emit(Event::GatesRan {
            lane: LANE,
            gates: gates.clone(),
            tree: "t".into(),
            touches_tests: false,
        });
    }
    harness.end(RunState::Done);
    let expected = [
        (Member::Alpha, "crash"),
        (Member::Beta, "gates-failing"),
        (Member::Gamma, "finished"),
    ];
    assert_eq!(triggers(&harness), expected);
    assert!(harness.supervised().is_closed());
}

#[test]
fn a_finding_goes_to_a_vote_in_which_its_author_has_yet_to_vote() {
    let mut harness = woken(Member::Gamma);
    report(&mut harness, Member::Gamma, Ok(proposing("Pause")));
    assert_eq!(harness.votes[0].proposer.as_str(), "gamma");
    assert_eq!(harness.asked().len(), 3);
    assert_eq!(harness.patrols[0].vote.as_ref(), Some(&harness.votes[0].id));
    let outbox = Vec::from_iter(&harness.supervised().outbox);
    assert!(matches!(
        outbox[..],
        [
            CommitteeUpdate::Spent { .. },
            CommitteeUpdate::Advise { .. }
        ]
    ));
    assert!(harness.supervised().schedule.members[&Member::Gamma].notes[0].contains("off course"));
}

#[test]
fn a_proposal_that_makes_no_sense_is_only_noted() {
    let mut harness = woken(Member::Alpha);
    report(&mut harness, Member::Alpha, Ok(proposing("explode")));
    assert!(
        harness.votes.is_empty()
            && harness.patrols[0]
                .findings
                .contains("`explode` is no action")
    );
}

#[test]
fn patrols_do_not_pile_up_and_a_failed_one_still_leaves_a_record() {
    let mut harness = woken(Member::Alpha);
    harness.wait(HOUR * 17);
    report(
        &mut harness,
        Member::Alpha,
        Err(NoAnswer::Failed("exited with 1".into())),
    );
    assert_eq!(triggers(&harness), vec![(Member::Alpha, "wake")]);
    assert_eq!(harness.patrols[0].by, DecidedBy::Rules);
    assert!(harness.patrols[0].findings.contains("exited with 1"));
    assert!(!harness.jobs().contains(&Job::Patrol(Member::Alpha)));
}
