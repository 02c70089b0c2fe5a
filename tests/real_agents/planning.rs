//! From a paragraph to a finished project through Claude Code, which plans, researches, builds and
//! checks.

use serde_json::{Value, json};

use crate::agents::Agent;
use crate::harness;
use crate::model::{Move, Turn};
use crate::sample_plan::{self, CLAIM};
use crate::support::{
    ARCHITECTURE, DONE, NEEDS_YOU, VISION, assert_has, findings, prd_of, roadmap_of,
};

const GATE: &str = "test \"$(sh say-hello.sh)\" = hello";

fn fenced(answer: &Value) -> Move {
    Move::Say(format!("Here it is.\n\n```json\n{answer:#}\n```"))
}

fn script(turn: &Turn) -> Vec<Move> {
    match turn.var("RALPH_STEP") {
        "questions" => {
            let question =
                |n| json!({"question": format!("Question {n}?"), "options": ["loud", "polite"]});
            vec![fenced(&json!({"questions": ([1, 2, 3].map(question))}))]
        }
        "vision" => vec![
            Move::Run("touch scribbled".into()),
            Move::Say(VISION.into()),
        ],
        "architecture" => {
            let (decisions, _) = ARCHITECTURE.split_once("- check:").unwrap();
            vec![Move::Say(format!("{decisions}- greets: `{GATE}`\n"))]
        }
        "roadmap" => vec![fenced(&roadmap_of(&[&["PRD-1"]]))],
        "prd" => {
            let mut prd = prd_of(&["PRD-1.1"]);
            prd["userStories"][0]["researchTopics"] = json!(["how to print"]);
            vec![fenced(&prd)]
        }
        "research" => vec![Move::Say("# Printing\n\nEcho will do.".into())],
        "plan-review" | "roadmap-review" => {
            vec![fenced(&json!({"changes": [], "reason": "It stands."}))]
        }
        "implement" => vec![
            sample_plan::write_script("hello", "hello"),
            Move::Say(CLAIM.into()),
        ],
        "review" => vec![fenced(&json!({"verdict": "pass", "reason": "It greets."}))],
        "vision-check" => {
            let works = turn.has_seen("It says hello");
            vec![
                Move::Run("sh say-hello.sh | sed 's/^/It says /'".into()),
                fenced(&findings([works; 2])),
            ]
        }
        _ => Vec::new(),
    }
}

#[test]
#[ignore = "installs and runs a real agent"]
fn claude_turns_a_paragraph_into_a_project() {
    harness::with(Agent::Claude, script, |harness| {
        let p = &harness.project;
        sample_plan::put_members_on_rules(p.remove("ralph.yml"));
        harness
            .follow(&["plan", "A script that greets"])
            .exits(NEEDS_YOU)
            .says(&["Question 3?"]);
        harness
            .follow(&["answer", "1B, and in English"])
            .exits(NEEDS_YOU)
            .says(&[GATE]);
        assert_eq!(
            p.git(&["ls-files"]),
            "project.architecture.md\nproject.roadmap.json\nproject.vision.md"
        );
        harness.follow(&["approve"]).exits(DONE);

        let turns = harness.model.turns();
        let steps: Vec<_> = turns.iter().map(|turn| turn.var("RALPH_STEP")).collect();
        assert_eq!(
            steps.join(" "),
            "questions vision architecture roadmap prd research plan-review implement review roadmap-review \
             vision-check"
        );
        assert_has(&turns[1].prompt, &["They chose: polite", "in English"]);
        assert_has(&turns[7].prompt, &["Echo will do.", GATE]);
        assert_eq!(p.checkpoints(), ["PRD-1.1"]);
        assert_eq!(p.json("project.roadmap.json")["status"], "completed");
        assert_eq!(p.uncommitted(), ["?? ralph.yml"]);
        assert!(!p.has("scribbled"), "a planner works in a copy");
    });
}
