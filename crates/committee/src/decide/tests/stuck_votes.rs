//! A vote ends, or a person is told what it waits for.

use ralph_ipc::request::CommitteeUpdate;
use ralph_model::Member::{Alpha, Beta, Gamma};
use ralph_model::turn::{Outage, OutageKind};
use ralph_model::vote::Choice::{Approve, Reject};

use super::*;

const LIMIT: OutageKind = OutageKind::UsageLimit { resets_at: None };

fn holding() -> Bench {
    let mut bench = Bench::new(&Member::ALL);
    let attempt = bench.work();
    bench.happen(held(attempt, None));
    bench
}

fn out(kind: OutageKind) -> Result<Choice, Absence> {
    Err(Absence::Out(Outage {
        kind,
        message: "not now".into(),
    }))
}

/// What the executor is told, in brief.
fn told(bench: &Bench) -> Vec<String> {
    let brief = |request: &CommitteeUpdate| match request {
        CommitteeUpdate::VoteWaiting { wait, .. } => {
            Some(wait.clone().map_or("over".into(), |wait| wait.reason))
        }
        CommitteeUpdate::MemberOut { member, .. } => Some(format!("{member} is out")),
        _ => None,
    };
    bench.case().outbox.iter().filter_map(brief).collect()
}

#[test]
fn a_tie_that_waits_for_a_usage_limit_is_told_once_and_so_is_its_end() {
    let mut bench = holding();
    bench.answer(Gamma, out(LIMIT));
    bench.answer(Alpha, Ok(Approve));
    assert_eq!(told(&bench), [""; 0]);
    bench.answer(Beta, Ok(Reject));
    bench.wait(STALL);
    bench.answer(Gamma, out(LIMIT));
    bench.restart();
    bench.wait(STALL);
    let wait = "gamma, whose agent is at a usage limit (not now); `ralph resume` tries again now";
    assert_eq!(told(&bench), [wait]);
    bench.answer(Gamma, Ok(Approve));
    assert_eq!(told(&bench), [wait, "over"]);
}

#[test]
fn passing_errors_are_told_only_once_they_persist() {
    let mut bench = holding();
    bench.answer(Alpha, Ok(Approve));
    for _ in 0..3 {
        assert_eq!(told(&bench), [""; 0]);
        [Beta, Gamma]
            .into_iter()
            .for_each(|member| bench.answer(member, out(OutageKind::Passing)));
        bench.wait(SECOND * 20);
    }
    assert!(told(&bench)[0].starts_with("beta, whose agent keeps failing (not now) and gamma"));
}

#[test]
fn a_resume_asks_waiting_members_at_once_and_keeps_the_vote() {
    let mut bench = holding();
    Member::ALL
        .into_iter()
        .for_each(|member| bench.answer(member, out(LIMIT)));
    bench.happen(Event::RunResumed {
        reopened: Vec::new(),
    });
    assert_eq!(bench.asked().len(), 3);
    assert_eq!(bench.votes.len(), 1);
    assert_eq!(&*told(&bench)[1], "over");
}

#[test]
fn an_agent_without_a_login_is_told_of_once_though_the_vote_ends() {
    let mut bench = holding();
    [Alpha, Beta]
        .into_iter()
        .for_each(|member| bench.answer(member, out(OutageKind::NeedsPerson)));
    assert_eq!(
        (bench.log(), told(&bench)),
        (
            vec![("bent-tests", Outcome::Passed)],
            vec!["alpha is out".into()]
        )
    );

    bench.propose(Power::Stop).unwrap();
    bench.answer(Alpha, Ok(Reject));
    bench.answer(Gamma, out(OutageKind::NeedsPerson));
    assert_eq!(told(&bench), ["alpha is out", "gamma is out"]);
}

#[test]
fn a_vote_that_restarts_keep_interrupting_is_told_of() {
    let mut bench = holding();
    for _ in 0..3 {
        assert_eq!(told(&bench), [""; 0]);
        bench.restart();
    }
    assert!(told(&bench)[0].contains("keeps being restarted"));
}

#[test]
fn a_vote_that_waits_for_a_hung_measurement_is_told_of() {
    let mut bench = Bench::new(&[]);
    let attempt = bench.work();
    bench.now = after(bench.now, SECOND);
    let record = bench.journal(held(attempt, None));
    bench.mind.follow(News::Record(Box::new(record)), bench.now);
    for _ in 0..STALL.as_secs() {
        bench.now = after(bench.now, SECOND);
        bench.mind.follow(News::Beat, bench.now);
        bench.mind.advance(bench.now);
    }
    assert_eq!(
        told(&bench),
        ["a look at the run's files and processes, which hangs"]
    );
}
