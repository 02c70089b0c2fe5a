//! The plan that the agents are given: for each story, a script that prints one word.

use serde_json::json;

use crate::harness::Harness;
use crate::model::{Move, Turn};
use crate::support::Project;

pub const CLAIM: &str = "The script is there.\n\n<promise>COMPLETE</promise>";

const GATE: &str = r#"for script in say-*.sh; do
    [ -e "$script" ] || continue
    printed=$(sh "$script")
    [ "say-$printed.sh" = "$script" ] || { echo "$script printed $printed"; exit 1; }
done
"#;

/// Gives the project a story for each word, which is also its id, with a gate and reviews.
pub fn write(project: &Project, words: &[&str]) {
    let story = |word| {
        json!({
            "id": word,
            "title": format!("Say {word}"),
            "acceptanceCriteria": [format!("say-{word}.sh prints {word}")],
            "passes": false,
        })
    };
    let plan = json!({"branchName": "ralph/words", "userStories": words.iter().map(story).collect::<Vec<_>>()});
    project
        .write("prd.json", format!("{plan:#}\n"))
        .write("check.sh", GATE);
    project.gate("sh check.sh").set("review", true);
}

/// Makes the members vote by rules, so that only the implementer and the reviewer use the model.
pub fn put_members_on_rules(project: &Project) {
    project.set(
        "committee.members",
        json!({"alpha": "rules", "beta": "rules", "gamma": "rules"}),
    );
}

/// Returns the moves of an implementer, a reviewer or a member on patrol when all goes well.
pub fn successful_moves(turn: &Turn) -> Vec<Move> {
    match turn.position() {
        ("implement", word, _) => vec![write_script(word, word), Move::Say(CLAIM.into())],
        ("review", word, _) => {
            let verdict = if turn.has_seen(&format!("It says {word}")) {
                "pass"
            } else {
                "fail"
            };
            let answer = json!({"verdict": verdict, "reason": format!("I ran say-{word}.sh.")});
            vec![
                Move::Run(format!("sh say-{word}.sh | sed 's/^/It says /'")),
                Move::Say(answer.to_string()),
            ]
        }
        ("patrol", ..) => vec![Move::Say(
            json!({"findings": "All is well.", "proposal": null}).to_string(),
        )],
        _ => Vec::new(),
    }
}

pub fn write_script(story: &str, prints: &str) -> Move {
    Move::Write {
        path: format!("say-{story}.sh"),
        content: format!("echo {prints}\n"),
    }
}

/// Checks that each word has one checkpoint, in order, with a script that is right, and nothing
/// else was left.
pub fn assert_done(harness: &Harness, words: &[&str]) {
    let status = harness.status();
    assert_eq!(status.stories.done, words.len());
    assert!(status.verified);
    assert_eq!(harness.project.checkpoints(), words);
    for word in words {
        assert_eq!(
            harness.project.read(format!("say-{word}.sh")),
            format!("echo {word}\n")
        );
    }
    assert_eq!(harness.project.uncommitted(), [""; 0]);
}
