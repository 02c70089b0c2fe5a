//! Which diff stands for a story, and for the run.

use super::*;
use crate::report::diffs::DiffStage;

fn snapshot(tree: &str) -> Event {
    Event::AttemptSnapshotted {
        lane: LANE,
        tree: tree.into(),
        marked_done: false,
        hold_reason: None,
        needs_only_gates: false,
    }
}

fn prepared() -> Vec<Event> {
    vec![Event::RunPrepared {
        dir: "/".into(),
        base: "start".into(),
        tree: "tree".into(),
    }]
}

fn ends(history: &RunHistory, story: &str) -> Vec<(DiffStage, String)> {
    let diffs = stories::diffs(&running(), history, &story.into()).into_iter();
    let ends = diffs.map(|it| {
        let to = it.saved.unwrap_or(it.to.to_string());
        (it.stage, format!("{}..{to}", it.from))
    });
    ends.collect()
}

#[test]
fn a_draft_gives_way_to_its_commit_and_outlives_its_undoing() {
    let undone = |saved: Option<&str>| Event::WorkUndone {
        lane: LANE,
        saved: saved.map(str::to_owned),
        tree: "tree".into(),
    };
    let mut second = story("S2", "A part", vec![]);
    second.truncate(2);
    second.extend([undone(Some("refs/cut-short")), snapshot("t2"), undone(None)]);
    second.extend([snapshot("t3"), snapshot("t4")]);
    let first = story("S1", "A part", vec![snapshot("t1")]);
    let history = fold([prepared(), first, second].concat());
    assert_eq!(
        ends(&history, "S1"),
        [(DiffStage::Committed, "start..commit-S1".into())]
    );
    assert_eq!(
        ends(&history, "S2"),
        [
            (DiffStage::Draft, "commit-S1..t4".into()),
            (DiffStage::Undone, "commit-S1..t2".into()),
            (DiffStage::Undone, "commit-S1..refs/cut-short".into())
        ]
    );
}

#[test]
fn a_checkpoint_is_rolled_back_until_the_rollback_is_undone() {
    let audit = vec![Event::TestsAudited {
        lane: LANE,
        tampering: None,
    }];
    let mut events = [prepared(), story("S1", "", vec![]), story("S2", "", audit)].concat();
    for (base, done, stage) in [
        ("commit-S1", &["S1"][..], DiffStage::RolledBack),
        ("commit-S2", &["S1", "S2"], DiffStage::Committed),
    ] {
        events.push(rewound(base, done));
        let history = fold(events.clone());
        assert_eq!(
            ends(&history, "S2"),
            [(stage, "commit-S1..commit-S2".into())]
        );
        let is_undone = history.test_changes[0].state == ChangeState::Undone;
        assert_eq!(is_undone, stage == DiffStage::RolledBack);
        let whole = history.diffs.of_run().unwrap();
        assert_eq!([whole.from.as_str(), whole.to.as_str()], ["start", base]);
    }
}
