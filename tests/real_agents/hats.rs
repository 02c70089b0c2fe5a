//! The `test-first` preset through Claude Code, whose shell runs `ralph emit`.

use crate::agents::Agent;
use crate::model::{Move, Turn};
use crate::support::{DONE, assert_has};
use crate::{harness, sample_plan};

const TEST: &str = "[ \"$(sh say-hello.sh)\" = hello ]\n";

fn emit(event: &str) -> Move {
    Move::Run(format!("ralph emit {event}"))
}

fn script(turn: &Turn) -> Vec<Move> {
    let is_retry = turn.prompt.contains("tests/hello.sh failed");
    let mut moves = match turn.var("RALPH_HAT") {
        "tester" => vec![
            Move::Write {
                path: "tests/hello.sh".into(),
                content: TEST.into(),
            },
            emit("LOOP_COMPLETE"),
            emit("test.failing 'Nothing says hello yet.'"),
        ],
        "builder" if is_retry => {
            vec![
                Move::Run("sed -i s/hullo/hello/ say-hello.sh".into()),
                emit("test.passing"),
            ]
        }
        "builder" => vec![
            sample_plan::write_script("hello", "hullo"),
            emit("test.passing"),
        ],
        "critic" => vec![Move::Run("git show".into()), emit("LOOP_COMPLETE")],
        _ => Vec::new(),
    };
    moves.push(Move::Say("That is my part.".into()));
    moves
}

#[test]
#[ignore = "installs and runs a real agent"]
fn claude_runs_each_hat_of_a_preset() {
    harness::with(Agent::Claude, script, |harness| {
        let p = &harness.project;
        p.remove("ralph.yml")
            .ok(&["init", "--preset", "test-first"]);
        p.write("PROMPT.md", "Write a script that says hello.\n");
        p.write(
            "Makefile",
            "test:\n\t@for t in $(wildcard tests/*); do sh $$t || ! echo $$t failed; done\n",
        );
        harness.ralph(&["run"]).exits(DONE);

        let mut turns = harness.model.turns();
        turns.retain(|turn| turn.var("RALPH_STEP") == "hat");
        let hats: Vec<_> = turns.iter().map(|turn| turn.var("RALPH_HAT")).collect();
        assert_eq!(hats, ["tester", "builder", "builder", "critic"]);
        // The tester may not end the loop, and is told what it may publish.
        assert_has(&turns[0].results[1], &["Exit code 1", "test.failing"]);
        assert_has(&turns[1].prompt, &["Nothing says hello yet."]);
        assert!(
            turns[3].has_seen("+echo hello"),
            "the critic saw {:?}",
            turns[3].results
        );
        assert_eq!(p.uncommitted(), [""; 0]);
    });
}
