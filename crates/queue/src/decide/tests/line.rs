//! Who starts when.

use super::*;

fn after(id: &str) -> Task {
    Task {
        after: Some(id.into()),
        ..waiting()
    }
}

#[test]
fn tasks_run_in_order_within_the_slots_and_leave_when_done() {
    let mut sim = Sim::new();
    sim.world.limits.runs = 2;
    sim.add_tasks(&["a", "b", "c"]);
    assert_eq!(sim.rows(), ["a running", "b running", "c waiting"]);
    sim.run("b", RunState::Done);
    assert_eq!(sim.rows(), ["a running", "c running"]);
    sim.run("a", RunState::Done);
    sim.run("c", RunState::Done);
    assert!(sim.rows().is_empty() && !sim.has_work());
    sim.wait(DAY);
    assert_eq!(sim.state, State::default());
}

#[test]
fn a_persons_own_run_takes_a_slot_unless_it_is_paused() {
    let mut sim = Sim::new();
    sim.world
        .runs
        .insert("r-own".into(), run_view(RunState::Waiting, None));
    sim.add_tasks(&["a"]);
    assert_eq!(
        sim.status().items[0].reason,
        "no slot is free (queue.runs is 1)"
    );
    sim.world
        .runs
        .insert("r-own".into(), run_view(RunState::Paused, None));
    sim.decide();
    assert_eq!(sim.rows(), ["a running"]);
}

#[test]
fn only_a_voted_pause_frees_a_slot_and_three_of_them_stop_the_queue() {
    let mut sim = Sim::new();
    sim.add_tasks(&["a", "b", "c", "d"]);
    for (id, next) in [("a", "b"), ("b", "c"), ("c", "d")] {
        sim.run(id, RunState::Paused);
        assert_eq!(sim.job(next), None);
        sim.run_of(id).is_paused_by_vote = true;
        sim.decide();
    }
    assert!(sim.status().items[3].reason.contains("has paused 3"));
    assert_eq!(sim.job("d"), None);
}

#[test]
fn once_the_day_is_spent_work_is_finished_but_none_begins() {
    let mut sim = Sim::new();
    sim.finish = Some(FinishMode::Merge);
    sim.add_tasks(&["a", "b"]);
    sim.world.limits.day_spent = Some("the day is spent".to_owned());
    sim.run("a", RunState::Done);
    sim.succeed("a");
    sim.run("a", RunState::Done);
    assert_eq!(sim.rows(), ["b waiting"]);
    sim.world.limits.day_spent = None;
    sim.decide();
    assert_eq!(sim.rows(), ["b running"]);
}

#[test]
fn the_next_task_starts_only_once_the_last_is_merged() {
    let mut sim = Sim::new();
    sim.finish = Some(FinishMode::Merge);
    sim.add_tasks(&["a", "b"]);
    sim.run("a", RunState::Done);
    for _ in ["find the target", "start the finishing run"] {
        assert_eq!(sim.rows(), ["a running", "b waiting"]);
        sim.succeed("a");
    }
    sim.set_run("a", RunState::Done);
    assert_eq!(sim.rows(), ["b running"]);
}

#[test]
fn a_task_for_later_lets_others_pass() {
    let mut sim = Sim::new();
    let at = sim.world.now + DAY;
    sim.add(
        "late",
        Task {
            at: Some(at),
            ..waiting()
        },
    );
    sim.add_tasks(&["a"]);
    sim.run("a", RunState::Done);
    assert_eq!(sim.status().items[0].state, ItemState::Scheduled);
    assert_eq!(wake_at(&sim.state, &sim.world), Some(at));
    sim.wait(DAY);
    assert_eq!(sim.rows(), ["late running"]);
}

#[test]
fn what_comes_after_a_blocked_task_waits_until_a_person_gets_that_done() {
    let mut sim = Sim::new();
    sim.world.limits.runs = 2;
    sim.add_tasks(&["a"]);
    sim.add("b", after("a"));
    sim.run("a", RunState::Blocked);
    assert_eq!(
        (sim.rows(), sim.needs()),
        (vec!["b waiting".to_owned()], vec![QueueNeedKind::Stranded])
    );
    assert!(!sim.has_work());
    sim.set_run("a", RunState::Running);
    assert_eq!(sim.needs(), []);
    sim.set_run("a", RunState::Done);
    assert_eq!(sim.rows(), ["b running"]);
    sim.add("c", after("a"));
    assert_eq!(sim.rows(), ["b running", "c running"]);
}

#[test]
fn what_comes_after_a_removed_task_starts_only_on_a_persons_word() {
    let mut sim = Sim::new();
    sim.add(
        "a",
        Task {
            at: Some(Timestamp::MAX),
            ..waiting()
        },
    );
    sim.add("b", after("a"));
    sim.save(remove(&sim.state, &"a".into()).unwrap());
    sim.wait(DAY);
    assert_eq!(sim.needs(), [QueueNeedKind::Stranded]);
    sim.resume("b");
    assert_eq!(sim.rows(), ["b running"]);
    assert!(
        add(&sim.state, &sim.world, sim.item("c", after("a")))
            .unwrap_err()
            .contains("no item a")
    );
}

#[test]
fn a_task_that_cannot_start_backs_off_and_reaches_the_inbox() {
    let mut sim = Sim::new();
    sim.add_tasks(&["a", "b"]);
    sim.fail_job("a");
    sim.run("b", RunState::Done);
    let mut waits = Vec::new();
    for _ in 0..12 {
        assert_eq!(sim.needs().len(), usize::from(waits.len() >= 2));
        let wait = sim
            .world
            .now
            .duration_until(sim.status().items[0].next.unwrap());
        waits.push(wait.as_secs());
        sim.wait(wait.unsigned_abs() - SECOND / 2);
        assert_eq!(sim.job("a"), None);
        sim.wait(SECOND / 2);
        sim.fail_job("a");
    }
    assert_eq!(waits, [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 900, 900]);
    sim.resume("a");
    sim.succeed("a");
    assert_eq!(sim.needs(), []);
}

#[test]
fn setting_the_clock_back_does_not_prolong_a_back_off() {
    let mut sim = Sim::new();
    sim.add_tasks(&["a"]);
    sim.fail_job("a");
    sim.world.now -= DAY;
    sim.decide();
    assert!(sim.job("a").is_some());
}

#[test]
fn a_deadline_holds_all_that_was_queued_before_it_until_one_order() {
    let mut sim = Sim::new();
    sim.add_tasks(&["a", "b", "c"]);
    sim.wait(DAY);
    sim.end_job("a", Err(Failure::PastDeadline(sim.world.now - SECOND)));
    sim.wait(DAY);
    assert_eq!(sim.needs(), [QueueNeedKind::Deadline]);
    assert!(!sim.has_work());
    sim.add_tasks(&["new"]);
    sim.run("new", RunState::Done);
    sim.resume("a");
    assert_eq!(sim.rows(), ["a running", "b waiting", "c waiting"]);
    assert!(
        sim.state
            .tasks()
            .all(|(item, _)| item.options.asked_at == Some(sim.world.now))
    );
}

#[test]
fn an_order_that_is_sent_twice_adds_one_item() {
    let mut sim = Sim::new();
    sim.add_tasks(&["a", "a"]);
    sim.run("a", RunState::Done);
    sim.add_tasks(&["a"]);
    assert_eq!((sim.rows().len(), sim.made.len()), (0, 1));
}

#[test]
fn disputed_work_is_not_merged_until_the_dispute_is_settled() {
    let mut sim = Sim::new();
    sim.finish = Some(FinishMode::Merge);
    sim.add_tasks(&["a"]);
    sim.succeed("a");
    sim.run_of("a").is_disputed = true;
    sim.set_run("a", RunState::Done);
    let run = sim.made[0].0.clone();
    assert_eq!(
        (sim.job("a"), queued_finish(&sim.state, &sim.world, &run)),
        (None, QueuedFinish::Disputed)
    );
    sim.run_of("a").is_disputed = false;
    sim.decide();
    assert!(matches!(sim.job("a"), Some(Job::FindTarget { .. })));
}

#[test]
fn what_was_to_build_on_a_branch_starts_from_the_base_that_it_was_merged_into() {
    let mut sim = Sim::new();
    sim.finish = Some(FinishMode::Merge);
    sim.add_tasks(&["a"]);
    let mut next = sim.item("b", after("a"));
    next.options.base = Some("ralph/a".to_owned());
    sim.save(add(&sim.state, &sim.world, next).unwrap());
    sim.run("a", RunState::Done);
    sim.succeed("a");
    sim.run("a", RunState::Done);
    assert_eq!(
        sim.state.get(&"b".into()).unwrap().options.base.as_deref(),
        Some("main")
    );
}

#[test]
fn finishing_by_hand_ends_a_task_whose_own_finishing_is_blocked() {
    let mut sim = Sim::new();
    sim.finish = Some(FinishMode::Merge);
    sim.add_tasks(&["a"]);
    sim.add("b", after("a"));
    sim.run("a", RunState::Done);
    sim.succeed("a");
    sim.run("a", RunState::Blocked);
    sim.world
        .runs
        .insert("r-own".into(), run_view(RunState::Running, None));
    sim.save(take_over(
        &sim.state,
        &sim.world,
        &sim.made[0].0,
        "r-own".into(),
    ));
    sim.set_run("a", RunState::Done);
    assert_eq!(sim.rows(), ["b running"]);
}
