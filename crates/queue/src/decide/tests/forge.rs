//! Issues, questions and follow-ups.

use ralph_model::settings::RunInput;

use super::pulls::MAX_FOLLOW_UPS;
use super::world::Question;
use super::*;
use crate::item::{Asked, Label, Reply};

const EVERY: Duration = Duration::from_mins(1);

fn issue(number: u64, labelled: i64, is_trusted: bool) -> LabelledIssue {
    let labelled_at = Timestamp::from_second(labelled).unwrap();
    let text = (format!("Wish {number}"), "Please".to_owned());
    LabelledIssue {
        number,
        updated: labelled_at,
        labelled_at,
        text: is_trusted
            .then_some(text)
            .ok_or("a stranger has labelled it".to_owned()),
    }
}

fn label() -> Label {
    Label {
        name: "ralph".to_owned(),
        issues: [].into(),
    }
}

fn remark(id: &str) -> Remark {
    Remark {
        id: id.to_owned(),
        author: "owner".to_owned(),
        text: format!("do {id}"),
    }
}

impl Sim {
    fn with_label() -> Self {
        let mut sim = Self::new();
        sim.finish = Some(FinishMode::Pr);
        sim.add("label", Kind::Label(label()));
        sim
    }

    /// Has the task `pull`, which has become a pull request.
    fn with_pull() -> Self {
        let mut sim = Self::new();
        sim.finish = Some(FinishMode::Pr);
        sim.add_tasks(&["pull"]);
        sim.deliver("pull");
        sim
    }

    fn deliver(&mut self, id: &str) {
        self.run(id, RunState::Done);
        self.succeed(id);
        self.run(id, RunState::Done);
        self.succeed(id);
    }

    fn list(&mut self, changed: Vec<LabelledIssue>) {
        let open = changed.iter().map(|issue| issue.number).collect();
        self.wait(EVERY);
        self.end_job("label", Ok(Outcome::Issues { open, changed }));
    }

    fn hear(&mut self, remarks: &[&str], failed_check: bool) {
        let news = PullNews {
            head: "cccc".into(),
            remarks: remarks.iter().copied().map(remark).collect(),
            failed_checks: Vec::from_iter(
                failed_check.then(|| ("lint".to_owned(), "red".to_owned())),
            ),
        };
        self.wait(EVERY);
        self.end_job("pull", Ok(Outcome::Pull(Some(news))));
    }

    fn block(&mut self, id: &str, key: &str) {
        self.run_of(id).question = Some(Question {
            key: key.to_owned(),
            story: None,
            text: "Which colour?".to_owned(),
        });
        self.set_run(id, RunState::Blocked);
    }

    fn told(&mut self, id: &str, reply: Reply) {
        let Some(Job::Tell { key, text, .. }) = self.job(id).cloned() else {
            panic!("nothing is told: {:?}", self.job(id));
        };
        assert!(text.contains("Which colour?"), "{text}");
        let at = self.world.now;
        self.end_job(id, Ok(Outcome::Told(Asked { key, at, reply })));
    }

    fn newest_text(&self) -> String {
        match &self.state.items().next_back().unwrap().options.input {
            RunInput::Text(text) => text.clone(),
            other => panic!("{other:?} is no task"),
        }
    }
}

#[test]
fn each_trusted_labelling_has_one_confined_run() {
    let mut sim = Sim::with_label();
    sim.list(vec![issue(1, 10, true), issue(2, 10, false)]);
    assert_eq!(sim.rows(), ["label scheduled", "Wish 1 running"]);
    assert_eq!(sim.needs(), [QueueNeedKind::Untrusted]);
    let first = sim.newest();
    assert!(
        sim.state
            .get(&first.as_str().into())
            .unwrap()
            .options
            .from_forge
    );
    sim.run(&first, RunState::Failed);
    assert!(matches!(
        sim.job(&first),
        Some(Job::Tell {
            awaits_reply: false,
            ..
        })
    ));
    sim.world.jobs.clear();

    // Closed, and opened again by its author.
    sim.list(Vec::new());
    sim.list(vec![issue(1, 10, true)]);
    assert_eq!((sim.rows().len(), sim.needs()), (1, Vec::new()));

    sim.list(vec![issue(1, 20, true)]);
    assert_eq!(sim.rows(), ["label scheduled", "Wish 1 running"]);
    assert_eq!(sim.state.get(&first.as_str().into()), None);
}

#[test]
fn an_issue_with_a_pull_request_gets_no_second() {
    let mut sim = Sim::with_label();
    sim.list(vec![issue(1, 10, true)]);
    let pull = sim.newest();
    sim.deliver(&pull);
    sim.list(vec![issue(1, 20, true)]);
    sim.end_job(&pull, Ok(Outcome::Withdrawn("it was closed".to_owned())));
    sim.list(vec![issue(1, 20, true)]);
    assert_eq!(sim.state.items().count(), 1);
}

#[test]
fn while_the_forge_is_down_only_the_first_issue_is_tried() {
    let mut sim = Sim::with_label();
    sim.list(vec![issue(1, 10, true), issue(2, 10, true)]);
    let first = sim.status().items[1].id.to_string();
    let until = sim.world.now + 30 * SECOND;
    let text = "slow down".to_owned();
    sim.end_job(&first, Err(Failure::RateLimited { text, until }));
    sim.wait(29 * SECOND);
    assert_eq!(
        sim.rows(),
        ["label scheduled", "Wish 1 waiting", "Wish 2 waiting"]
    );
    sim.wait(SECOND);
    assert_eq!(
        sim.rows(),
        ["label scheduled", "Wish 1 running", "Wish 2 waiting"]
    );
}

#[test]
fn a_label_that_is_added_again_takes_only_the_issues_that_have_had_no_run() {
    let mut sim = Sim::with_label();
    let both = || vec![issue(1, 10, true), issue(2, 10, true)];
    sim.list(both());
    sim.succeed(sim.status().items[1].id.as_str());
    sim.save(remove(&sim.state, &"label".into()).unwrap());
    assert!(sim.rows().is_empty() && !sim.has_work());
    sim.add("again", Kind::Label(label()));
    let (open, changed) = ([1, 2].into(), both());
    sim.end_job("again", Ok(Outcome::Issues { open, changed }));
    assert_eq!(sim.rows(), ["again scheduled", "Wish 2 waiting"]);
}

#[test]
fn an_issue_that_is_withdrawn_before_its_run_is_looked_at_afresh() {
    let mut sim = Sim::with_label();
    sim.list(vec![issue(1, 10, true)]);
    let first = sim.newest();
    sim.list(vec![issue(1, 20, true)]);
    sim.end_job(&first, Ok(Outcome::Withdrawn("labelled again".to_owned())));
    sim.list(vec![issue(1, 20, true)]);
    let job = sim.job(&sim.newest());
    assert!(matches!(job, Some(Job::StartWork { label: Some(it), .. }) if it.at.as_second() == 20));
}

#[test]
fn a_command_is_refused_an_issue_that_is_being_worked_on_or_has_a_pull_request() {
    let mut sim = Sim::with_label();
    sim.list(vec![issue(1, 10, true)]);
    let mut own = sim.item(
        "own",
        Task::new(
            Origin::Command,
            Stage::Working {
                run: "r-own".into(),
            },
        ),
    );
    own.options.issue = Some(1);
    let refusal = |sim: &Sim| add(&sim.state, &sim.world, own.clone()).unwrap_err();
    assert!(refusal(&sim).contains("is being worked on"));
    sim.deliver(&sim.newest());
    assert!(refusal(&sim).contains("pulls/7"));
}

#[test]
fn a_pull_request_that_is_closed_and_opened_again_is_still_followed() {
    let mut sim = Sim::with_pull();
    sim.end_job("pull", Ok(Outcome::Pull(None)));
    assert_eq!(sim.status().pull_requests, []);
    sim.hear(&[], false);
    assert_eq!(sim.status().pull_requests.len(), 1);
    sim.wait(EVERY);
    sim.end_job("pull", Ok(Outcome::Pull(None)));
    sim.wait(60 * EVERY);
    assert!(!sim.has_work());
}

#[test]
fn a_question_is_asked_once_and_its_answer_waits_for_a_slot() {
    let mut sim = Sim::with_label();
    sim.list(vec![issue(1, 10, true), issue(2, 10, true)]);
    let (first, second) = (sim.status().items[1].id.to_string(), sim.newest());
    sim.succeed(&first);
    sim.block(&first, "q1");
    sim.told(&first, Reply::Awaited);
    let replies = Some(vec![remark("blue")]);
    sim.end_job(&first, Ok(Outcome::Replies(replies)));
    assert_eq!(sim.job(&first), None);
    sim.run(&second, RunState::Failed);
    assert!(matches!(sim.job(&first), Some(Job::Answer { text, .. }) if text == "do blue"));

    // The daemon dies after passing the answer on, and the run has another question by the time that it is back.
    sim.world.jobs.clear();
    sim.block(&first, "q2");
    sim.told(&first, Reply::Awaited);
}

#[test]
fn follow_ups_go_to_the_same_pull_request_one_at_a_time_up_to_the_limit() {
    let mut sim = Sim::with_pull();
    for round in 0..MAX_FOLLOW_UPS {
        sim.hear(&[&format!("c{round}")], false);
        assert!(sim.newest_text().contains(&format!("do c{round}")));
        sim.wait(10 * EVERY);
        assert_eq!(sim.job("pull"), None);
        sim.deliver(&sim.newest());
    }
    sim.hear(&["more"], false);
    assert_eq!(
        (sim.rows().len(), sim.needs()),
        (0, vec![QueueNeedKind::FollowUpsSpent])
    );
    sim.resume("pull");
    sim.hear(&["more"], false);
    assert_eq!((sim.rows().len(), sim.needs()), (1, Vec::new()));
    assert_eq!(sim.status().pull_requests.len(), 1);
}

#[test]
fn the_failed_checks_of_a_commit_have_one_follow_up() {
    let mut sim = Sim::with_pull();
    sim.hear(&[], true);
    assert!(sim.newest_text().contains("lint"));
    sim.deliver(&sim.newest());
    sim.wait(EVERY);
    assert!(
        matches!(sim.job("pull"), Some(Job::PollPull { checked: Some(it), .. }) if it.as_str() == "cccc")
    );
}

#[test]
fn a_reply_to_a_blocked_follow_up_has_its_request_too() {
    let mut sim = Sim::with_pull();
    sim.hear(&["paint"], false);
    let blocked = sim.newest();
    sim.succeed(&blocked);
    sim.block(&blocked, "q1");
    sim.told(&blocked, Reply::Over);
    sim.hear(&["blue"], false);
    let text = sim.newest_text();
    assert!(
        text.contains("do paint") && text.contains("do blue"),
        "{text}"
    );
    assert_eq!(sim.state.tasks().count(), 1);
}

#[test]
fn work_that_a_push_has_overtaken_is_checked_again() {
    let mut sim = Sim::with_pull();
    sim.hear(&["paint"], false);
    let id = sim.newest();
    sim.run(&id, RunState::Done);
    sim.succeed(&id);
    sim.run(&id, RunState::Done);
    sim.end_job(
        &id,
        Err(Failure::Overtaken("someone has pushed".to_owned())),
    );
    sim.wait(SECOND);
    assert!(matches!(
        sim.job(&id),
        Some(Job::FindTarget {
            is_follow_up: true,
            ..
        })
    ));
}

#[test]
fn a_quiet_pull_request_is_asked_about_less_often_and_then_let_go() {
    let mut sim = Sim::with_pull();
    sim.wait(DAY);
    sim.hear(&[], false);
    assert_eq!(
        wake_at(&sim.state, &sim.world),
        Some(sim.world.now + 10 * EVERY)
    );
    sim.wait(FOLLOWED_FOR);
    assert!(!sim.has_work());
}

#[test]
fn a_forge_that_fails_is_one_need_and_its_first_answer_ends_every_wait() {
    for is_by_order in [false, true] {
        let mut sim = Sim::with_label();
        sim.list(vec![issue(1, 10, true)]);
        let task = sim.newest();
        for _ in 0..8 {
            sim.wait(15 * EVERY);
            for id in ["label", &task] {
                sim.end_job(
                    id,
                    Err(Failure::Error(Cause::Login, format!("401 for {id}"))),
                );
            }
        }
        assert_eq!(sim.needs(), [QueueNeedKind::Failing]);
        if is_by_order {
            sim.resume(&task);
            assert!(sim.state.items().all(|item| item.trouble.is_none()));
        } else {
            sim.wait(128 * SECOND);
            sim.end_job(&task, Err(Failure::Error(Cause::Login, String::new())));
            sim.list(Vec::new());
        }
        assert!(matches!(sim.job(&task), Some(Job::StartWork { .. })));
    }
}
