//! The thought log, `logs/ai-thoughts.md`.

use serde_json::json;

use crate::support::*;

const LOG: &str = "logs/ai-thoughts.md";

/// The task and phase of each entry, but for those about the run as a whole.
fn headings(log: &str) -> Vec<String> {
    let entries = log
        .lines()
        .filter_map(|line| line.strip_prefix("## ")?.split_once(" | Task: "));
    entries
        .map(|(_, rest)| rest.replace(" | Phase:", ""))
        .filter(|heading| !heading.ends_with(" run"))
        .collect()
}

#[test]
fn every_step_has_an_entry_which_no_rollback_erases() {
    let p = Project::new();
    p.stories(2).reviewed_agent(
        r#"work; echo "Sawed $RALPH_STORY"; claim"#,
        "verdict pass 'It is square'",
    );
    p.run(&[]).exits(DONE);
    p.ok(&["rollback", "--to", "S1", "--reason", "wrong wood"]);

    let log = p.read(LOG);
    let story =
        |id| ["implement", "gates", "review", "checkpoint"].map(|phase| format!("{id} {phase}"));
    assert_eq!(
        headings(&log),
        [
            &story("S1")[..],
            &story("S2"),
            &["Parts operator".to_owned()]
        ]
        .concat()
    );
    assert_has(
        &log,
        &["> Sawed S2", "- Why: It is square", "- Why: wrong wood"],
    );
    assert!(p.uncommitted().is_empty() && !p.ever_committed(LOG));
}

#[test]
fn a_vote_stands_between_the_turn_that_it_ends_and_the_next() {
    let p = Project::new();
    p.stories(1)
        .agent("first_time && linger; work; claim")
        .members(["vote approve 'It goes round'"; 3]);
    p.start_lingering();
    p.ok(&["committee", "propose", "kill", "--reason", "no progress"]);
    p.ralph(&["wait"]).exits(DONE);

    let log = p.read(LOG);
    assert_eq!(
        headings(&log)[..4],
        [
            "S1 committee",
            "S1 implement",
            "S1 committee",
            "S1 implement"
        ]
    );
    assert_has(
        &log,
        &[
            "> no progress",
            "to kill: passed",
            "round 1: approve. It goes round",
        ],
    );
}

#[test]
fn a_log_that_is_removed_or_overwritten_comes_back_whole() {
    let p = Project::new();
    p.stories(3).agent(&format!(
        r#"on S2 && echo junk > {LOG}; on S3 && rm -r logs; work; echo "Made $RALPH_STORY"; claim"#
    ));
    p.run(&[]).exits(DONE);
    let log = p.read(LOG);
    assert_eq!(
        ["Made S1", "Made S2", "Made S3", "junk"].map(|words| log.matches(words).count()),
        [1, 1, 1, 0]
    );
}

#[test]
fn a_restart_repeats_no_entry_and_a_projects_own_log_is_left_alone() {
    let p = Project::new();
    p.write(LOG, "Ours\n")
        .stories(2)
        .agent(r#"on S2 && linger; work; echo "Made $RALPH_STORY"; claim"#);
    p.start_lingering();
    p.ok(&["shutdown"]);
    p.note("released").ok(&["resume"]);
    p.finish().exits(DONE);

    let log = p.read("logs/ai-thoughts.ralph.md");
    assert_eq!(
        ["Made S1", "Made S2", "began"].map(|words| log.matches(words).count()),
        [1, 1, 1]
    );
    assert_eq!(p.read(LOG), "Ours\n");
    assert_eq!(p.uncommitted(), [""; 0]);
}

#[test]
fn notes_from_parallel_lanes_each_go_under_their_own_story() {
    let p = Project::new();
    p.stories(2).set("parallel", 2).agent(
        r#"ralph note "Wood for $RALPH_STORY" --option oak --option pine --choice oak --why '-5% warp' --next Saw
           work; claim"#,
    );
    p.run(&[]).exits(DONE).says(&["Wood for S1; chose oak"]);
    let log = p.read(LOG);
    for id in ["S1", "S2"] {
        let entry = log
            .split("\n---\n")
            .find(|entry| entry.contains(&format!("Wood for {id}")))
            .unwrap();
        let heading = format!("Task: {id} | Phase: implement");
        assert_has(
            entry,
            &[
                &heading,
                "- Option: pine\n- Chosen: oak\n- Why: -5% warp",
                "Next Action\n\nSaw",
            ],
        );
    }
}

#[test]
fn a_note_that_is_out_of_place_or_too_much_is_refused_with_the_reason() {
    let p = Project::new();
    p.ralph(&["note", "Hello"])
        .exits(ERROR)
        .says(&["only inside an agent's turn", "ralph guide"]);
    p.gate(r#"! ralph note "From a gate" 2>> "$SCRATCH/refusals""#)
        .stories(1)
        .agent(
            r#"exec 2>> "$SCRATCH/refusals"; ralph note " "; ralph note "$(seq 3000)"
           for n in $(seq 51); do ralph note "Round $n"; done; work; claim"#,
        );
    p.run(&[]).exits(DONE);
    let refusals = [
        "a gate or a hook cannot",
        "is empty",
        "limit is 8000",
        "takes 50 notes",
    ];
    assert_has(&p.noted("refusals").unwrap(), &refusals);
    assert_eq!(p.read(LOG).matches("> Round").count(), 50);
}

#[test]
fn hats_get_memories_and_their_events_are_logged() {
    let p = Project::new();
    let hat = |trigger, topic| json!({"triggers": [trigger], "publishes": [topic]});
    p.set(
        "hats",
        json!({"sawyer": hat("wood.came", "wood.cut"), "joiner": hat("wood.cut", "LOOP_COMPLETE")}),
    );
    p.set("event_loop.starting_event", "wood.came").agent(
        "if [ $RALPH_HAT = joiner ]; then ralph note 'Glue or nails'; ralph emit LOOP_COMPLETE; exit; fi
         ralph tools memory add 'The saw pulls left'; work; ralph emit wood.cut 'four legs'",
    );
    p.run(&["Make a table"]).exits(DONE);
    assert_has(
        &p.calls("hat")[1].prompt,
        &["The saw pulls left", "ralph note"],
    );
    let entries = [
        "Phase: hat joiner",
        "> Glue or nails",
        "> four legs",
        "Published `wood.cut`",
        "It goes to joiner",
    ];
    assert_has(&p.read(LOG), &entries);
    assert_eq!(p.uncommitted(), [""; 0]);
}
