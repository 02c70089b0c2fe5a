//! When members go on patrol, and what comes of it.

use ralph_ipc::request::CommitteeUpdate;
use ralph_model::turn::TurnResult;
use ralph_model::verify::{CommandFailure, GateRun};
use ralph_model::vote::Voice;

use super::*;
use crate::decide::job::{PatrolReply, Suggestion};

const HOUR: Duration = Duration::from_hours(1);

fn triggers(bench: &Bench) -> Vec<(Member, &str)> {
    bench
        .patrols
        .iter()
        .map(|entry| (entry.member, entry.trigger.as_str()))
        .collect()
}

fn woken(member: Member) -> Bench {
    let mut bench = Bench::new(&Member::ALL);
    bench.work();
    bench.mind.wake(&bench.run, &[member], bench.now).unwrap();
    bench.settle();
    bench
}

fn report(bench: &mut Bench, member: Member, reply: Result<PatrolReply, Absence>) {
    let usage = Usage {
        output_tokens: 5,
        ..Usage::default()
    };
    bench.hear(Report::Patrolled {
        member,
        answer: Answer { reply, usage },
    });
}

fn proposing(action: &str) -> PatrolReply {
    let proposal = Suggestion {
        action: action.into(),
        reason: "drift".into(),
        ..Suggestion::default()
    };
    PatrolReply {
        findings: "off course".into(),
        proposal: Some(proposal),
        guidance: Some("Use tabs".into()),
    }
}

#[test]
fn over_a_week_with_restarts_every_members_patrols_are_two_to_eight_hours_apart() {
    let mut bench = Bench::new(&[]);
    bench.work();
    for _ in 0..7 {
        bench.wait(HOUR * 24);
        bench.restart();
    }
    for member in Member::ALL {
        let own: Vec<_> = bench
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
        assert!(between(times[times.len() - 1], bench.now) <= HOUR * 8);
        assert!(own.windows(2).all(|pair| pair[0].topic != pair[1].topic));
    }
    assert_eq!(
        bench
            .patrols
            .iter()
            .filter(|entry| entry.trigger == "daily")
            .count(),
        7
    );
    assert!(
        bench
            .patrols
            .iter()
            .all(|entry| entry.findings.starts_with("No alert. Not examined"))
    );
    assert!(
        bench
            .patrols
            .iter()
            .all(|entry| entry.findings.contains(&entry.topic))
    );
    assert_eq!(bench.log(), []);
}

#[test]
fn due_times_survive_a_restart_and_missed_ones_fire_once() {
    let mut bench = Bench::new(&[]);
    let before = bench.case().members();
    bench.now = after(bench.now, HOUR);
    bench.restart();
    assert_eq!(bench.case().members(), before);
    bench.now = after(bench.now, HOUR * 20);
    bench.restart();
    assert_eq!(
        triggers(&bench),
        Member::ALL.map(|member| (member, "timer"))
    );
}

#[test]
fn patrols_wait_out_an_operators_pause() {
    let mut bench = woken(Member::Beta);
    bench.pause(operator(), None);
    bench.wait(HOUR * 9);
    assert_eq!(
        (bench.jobs(), triggers(&bench)),
        (vec![], vec![(Member::Beta, "wake")])
    );
    assert!(bench.patrols[0].findings.starts_with("Cut short"));
    bench.happen(Event::RunResumed {
        reopened: Vec::new(),
    });
    assert_eq!(bench.jobs(), Member::ALL.map(Job::Patrol));
}

#[test]
fn trouble_and_the_finish_each_send_one_member() {
    let mut bench = Bench::new(&[]);
    let (name, command, how) = Default::default();
    let failure = Some(CommandFailure {
        name,
        command,
        how,
        hint: None,
        log: ralph_model::StepId(1),
        symptom: None,
    });
    let gates = GateRun {
        passed: Vec::new(),
        failure,
        elapsed: SECOND,
    };
    for _ in 0..3 {
        bench.work();
        let result = TurnResult::Crashed {
            reason: "oops".into(),
        };
        let usage = Usage::default();
        bench.happen(Event::TurnEnded {
            lane: LANE,
            agent: "model".into(),
            result,
            usage,
            allowance: None,
        });
        bench.happen(Event::GatesRan {
            lane: LANE,
            gates: gates.clone(),
            tree: "t".into(),
            touches_tests: false,
        });
    }
    bench.end(State::Done);
    let expected = [
        (Member::Alpha, "crash"),
        (Member::Beta, "gates-failing"),
        (Member::Gamma, "finished"),
    ];
    assert_eq!(triggers(&bench), expected);
    assert!(bench.case().is_closed());
}

#[test]
fn a_finding_goes_to_a_vote_in_which_its_author_has_yet_to_vote() {
    let mut bench = woken(Member::Gamma);
    report(&mut bench, Member::Gamma, Ok(proposing("Pause")));
    assert_eq!(bench.votes[0].proposer.as_str(), "gamma");
    assert_eq!(bench.asked().len(), 3);
    assert_eq!(bench.patrols[0].vote.as_ref(), Some(&bench.votes[0].id));
    let outbox = Vec::from_iter(&bench.case().outbox);
    assert!(matches!(
        outbox[..],
        [
            CommitteeUpdate::Spent { .. },
            CommitteeUpdate::Advise { .. }
        ]
    ));
    assert!(bench.case().calendar.diaries[&Member::Gamma].notes[0].contains("off course"));
}

#[test]
fn a_proposal_that_makes_no_sense_is_only_noted() {
    let mut bench = woken(Member::Alpha);
    report(&mut bench, Member::Alpha, Ok(proposing("explode")));
    assert!(bench.votes.is_empty() && bench.patrols[0].findings.contains("`explode` is no action"));
}

#[test]
fn patrols_do_not_pile_up_and_a_failed_one_still_leaves_a_record() {
    let mut bench = woken(Member::Alpha);
    bench.wait(HOUR * 17);
    report(
        &mut bench,
        Member::Alpha,
        Err(Absence::Failed("exited with 1".into())),
    );
    assert_eq!(triggers(&bench), vec![(Member::Alpha, "wake")]);
    assert_eq!(bench.patrols[0].by, Voice::Rules);
    assert!(bench.patrols[0].findings.contains("exited with 1"));
    assert!(!bench.jobs().contains(&Job::Patrol(Member::Alpha)));
}
