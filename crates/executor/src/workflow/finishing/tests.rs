use ralph_model::LaneId;
use ralph_model::settings::Gate;
use ralph_model::verify::GateRun;

use super::*;

fn settings() -> Settings {
    Settings {
        gates: vec![Gate::new("test", "true")],
        ..Settings::default()
    }
}

fn finishing(mode: FinishMode) -> Finishing {
    let request = FinishRequest {
        run: "r-1".into(),
        title: "Work".into(),
        branch: "ralph/work".into(),
        task_file: None,
        since: None,
        onto: "main".into(),
        mode,
    };
    let has_work = true;
    Finishing::new(&FinishGoal { request, has_work })
}

impl Finishing {
    fn then(&mut self, event: Event) -> &mut Self {
        let subject = WorkItem::Finish(FinishWork::RedGates);
        self.apply(&event, Some(&subject), &settings());
        self
    }

    fn advanced(&mut self, progress: FinishProgress) -> &mut Self {
        self.then(Event::FinishAdvanced { progress })
    }

    fn replayed(&mut self, tree: &str) -> &mut Self {
        self.advanced(FinishProgress::Replayed {
            replay: Replay {
                tip: "tip".into(),
                onto: "onto".into(),
            },
            commit: "commit".into(),
            tree: tree.into(),
        })
    }

    fn passed(&mut self) -> &mut Self {
        let Phase::Replayed { tree, .. } = self.phase.clone() else {
            panic!("nothing is replayed");
        };
        self.passed_and_left(tree.as_str())
    }

    fn passed_and_left(&mut self, tree: &str) -> &mut Self {
        self.then(Event::BaselineRan {
            gates: GateRun::default(),
            tree: tree.into(),
            is_replay: true,
        })
    }

    fn delivers(&self) -> bool {
        matches!(self.wants(), Some(Want::Finish(FinishStep::Deliver { .. })))
    }
}

#[test]
fn only_the_very_tree_that_passed_is_delivered() {
    for (tree, is_delivered) in [("fixed", true), ("fixed, less its notes", false)] {
        let mut run = finishing(FinishMode::Pr);
        assert!(!run.replayed("red").delivers());
        run.then(Event::WorkAccepted {
            lane: LaneId::CHECKOUT,
            story: None,
            commit: "fix".into(),
            tree: "fixed".into(),
            empty: false,
        });
        assert_eq!(run.replayed(tree).delivers(), is_delivered);
    }
}

#[test]
fn what_the_gates_write_is_checked_once_more() {
    let mut run = finishing(FinishMode::Merge);
    assert!(!run.replayed("raw").passed_and_left("first").delivers());
    assert!(!run.replayed("first").delivers());
    assert!(!run.passed_and_left("second").delivers());
    assert!(run.replayed("second").delivers());
}

#[test]
fn a_new_configuration_has_the_gates_run_again() {
    let mut run = finishing(FinishMode::Merge);
    assert!(run.replayed("tree").passed().delivers());
    let settings = Box::new(settings());
    assert!(
        !run.then(Event::RunConfigured { settings })
            .replayed("tree")
            .delivers()
    );
}

#[test]
fn a_base_that_never_stands_still_blocks_the_run_until_it_is_resumed() {
    let mut run = finishing(FinishMode::Merge);
    for round in 0..=MAX_REPEATS {
        assert!(run.replayed(&round.to_string()).passed().delivers());
        run.advanced(FinishProgress::BaseMoved);
    }
    assert_eq!((run.wants(), run.ending().state), (None, RunState::Blocked));
    let reopened = Vec::new();
    assert!(
        run.then(Event::RunResumed { reopened })
            .replayed("tree")
            .passed()
            .delivers()
    );
}
