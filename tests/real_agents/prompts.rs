//! What the model is asked is what Ralph wrote.

use crate::agents::Agent;
use crate::model::{Move, Turn};
use crate::support::{DONE, assert_has, assert_lacks};
use crate::{harness, sample_plan};

const CODE: &str = "@property\ndef mail(): return \"ann@example.com\"\n# see @check.sh\n";

fn script(turn: &Turn) -> Vec<Move> {
    let mut moves = sample_plan::successful_moves(turn);
    if turn.var("RALPH_STEP") == "implement" {
        moves.insert(
            0,
            Move::Write {
                path: "mail.py".into(),
                content: CODE.into(),
            },
        );
    }
    moves
}

#[test]
#[ignore = "installs and runs a real agent"]
fn gemini_does_not_expand_at_signs_in_a_diff() {
    harness::with(Agent::Gemini, script, |harness| {
        sample_plan::write(&harness.project, &["hello"]);
        sample_plan::put_members_on_rules(&harness.project);
        harness
            .project
            .write("src/property_list.py", "NOT_ASKED_FOR = []\n")
            .write(".gitignore", "*.svg\n");
        harness.ralph(&["run"]).exits(DONE);

        let review = harness.model.turns().pop().expect("there was a review");
        let added: String = CODE.lines().flat_map(|line| ["+", line, "\n"]).collect();
        assert_has(&review.prompt, &[&added]);
        assert_lacks(&review.prompt, &["NOT_ASKED_FOR"]);
        sample_plan::assert_done(harness, &["hello"]);
    });
}
