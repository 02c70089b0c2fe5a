//! One whole prompt of each kind, as it was sent, so that a change to any is seen in review.
//!
//! `INSTA_UPDATE=always cargo test --test blackbox prompts::snapshots` writes them again.

use regex::Regex;
use serde_json::json;

use crate::support::*;

/// Compares `prompt` with the snapshot `name`, less what differs from run to run.
fn assert_prompt(p: &Project, name: &str, prompt: &str) {
    let varying = [
        (r"\br-[0-9a-z]+\b", "RUN"),
        (r"\b[0-9a-f]{10,64}\b", "OID"),
        (r"(?m)^index \w+\.\.\w+", "index OID..OID"),
        (r"\b\d{4}-\d\d-\d\d[T ][\d:]+Z?", "TIME"),
        (r"/\d+\.log", "/STEP.log"),
        (r"(?m)^.* of work$", "SOME of work"),
        (r"(?m)^reported spend: .*$", "reported spend: SOME"),
        (r"(?m)^\d+ MiB of disk free\n", ""),
        (r"by process \d+", "by process PID"),
        // The tests run with and without the sandbox.
        (r"(?m)^- You are in a sandbox.*\n.*\n", ""),
    ];
    let prompt = prompt.replace(&*p.root().to_string_lossy(), "ROOT");
    let prompt = varying.iter().fold(prompt, |prompt, (pattern, stand_in)| {
        let pattern = Regex::new(pattern).unwrap();
        pattern.replace_all(&prompt, *stand_in).into_owned()
    });
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, prompt);
    });
}

/// A shop with conventions, one test, and a plan of two stories.
fn shop() -> Project {
    let p = Project::new();
    p.write("AGENTS.md", "# Rules\n\nMoney is in cents.\n")
        .write("shop.sh", "total() { echo 300; }\n")
        .write("tests/test_total.sh", ". ./shop.sh\ntest_total() {\n  [ \"$(total)\" = 300 ]\n}\ntest_total\n")
        .write("check.sh", "for file in tests/test_*.sh; do\n  sh $file || { echo \"FAIL: $file\"; exit 1; }\ndone\n");
    p.gate("sh check.sh")
        .stories(2)
        .plan_field("description", "A shop for the terminal.")
        .plan_field(
            "constraints",
            json!(["POSIX sh only", "No new files at the top"]),
        )
        .story(1, "title", "Add tax")
        .story(1, "description", "Customers want to see the tax.")
        .story(1, "acceptanceCriteria", json!(["`tax` prints 30"]))
        .story(1, "outOfScope", json!(["Rates by country"]))
        .story(1, "notes", "See how `total` does it.");
    p
}

#[test]
fn a_story_with_its_retries_and_reviews() {
    let p = shop();
    p.reviewed_agent(
        r#"case $RALPH_STORY$RALPH_ATTEMPT in
            S11) linger; echo 'total() { echo 330; }' > shop.sh; echo 'Put the tax into the total.' ;;
            S12) printf 'total() { echo 300; }\nvat() { echo 0.3; }\n' > shop.sh; echo 'Left the total alone.' ;;
            S13) sed -i s/0.3/30/ shop.sh; echo 'Made it cents.' ;;
        esac; claim"#,
        "if first_time; then verdict fail 'shop.sh: vat is not in cents'; else verdict pass; fi",
    );
    p.start_lingering();
    p.ok(&["guide", "--story", "S1", "Call it `vat`."]);
    p.finish().exits(DONE);
    assert_prompt(&p, "implement", &p.turn(1).prompt);
    assert_prompt(&p, "implement-after-a-red-gate", &p.turn(2).prompt);
    assert_prompt(&p, "implement-after-a-review", &p.turn(3).prompt);
    assert_prompt(&p, "review", &p.calls("review")[1].prompt);
}

#[test]
fn a_ballot_and_a_patrol() {
    let p = shop();
    p.members(["vote reject"; 3]).agent(
        "if on S1; then sed -i s/300/330/ shop.sh tests/test_total.sh; echo 'The total has tax now.'; else echo 'Reading the plan' >&2; hang; fi
         claim",
    );
    p.start().await_note("hanging");
    let ballot = p.calls("ballot").remove(0);
    let charter = Regex::new(r"(?s)You are (Alpha|Beta|Gamma)\..*?\n\n").unwrap();
    assert_prompt(
        &p,
        "ballot",
        &charter.replace(&ballot.prompt, "CHARTER\n\n"),
    );
    until("the turn's output", || {
        p.ok(&["logs"]).stdout.contains("Reading the plan")
    });
    assert_prompt(&p, "patrol", &p.ok(&["prompt", "patrol"]).stdout);
}

#[test]
fn an_answer_and_the_final_review() {
    let p = shop();
    p.members(["vote reject"; 3]).agent(
        r#"if on S1 && first_time; then echo 'tax() { :; }' >> shop.sh; printf 'A) 10%%\nB) 20%%\n'; give_up 'Which rate?'; else claim; fi"#,
    );
    p.run(&[]).exits(BLOCKED);
    p.ok(&["prompt", "final-review"])
        .says(&["# The final review", "[blocked] S1"]);
    p.ralph(&["answer", "--story", "S1", "A"]).exits(DONE);
    assert_prompt(&p, "implement-after-an-answer", &p.turn(3).prompt);
    let review = p
        .calls("patrol")
        .into_iter()
        .rfind(|it| it.script == "beta");
    assert_prompt(&p, "final-review", &review.unwrap().prompt);
}

#[test]
fn research_and_exploration() {
    let p = shop();
    p.story(1, "researchTopics", json!(["How does sh round?"]))
        .story(
            1,
            "explorationTopics",
            json!([{"topic": "Where is the rate kept?"}]),
        );
    p.agent(
        r#"case $RALPH_STEP in
            research) echo 'It rounds down.' ;;
            approaches) echo '{"approaches": ["file", "variable"]}' ;;
            explore) echo "rate: $RALPH_APPROACH" > rate; echo 'It works.'; claim ;;
            judge) echo '{"ranking": ["file", "variable"], "reason": "simple"}' ;;
            plan-review) echo '{"changes": [], "reason": "it stands"}' ;;
            *) work; claim ;;
        esac"#,
    );
    p.run(&[]).exits(DONE);
    for step in ["research", "approaches", "plan-review"] {
        assert_prompt(&p, step, &p.calls(step)[0].prompt);
    }
    let first_is_file =
        |call: &Call| call.prompt.find("Name: file") < call.prompt.find("Name: variable");
    assert_prompt(
        &p,
        "judge",
        &p.calls("judge")
            .into_iter()
            .find(first_is_file)
            .unwrap()
            .prompt,
    );
    let builds_file = |call: &Call| call.prompt.contains("```\nfile\n```");
    assert_prompt(
        &p,
        "explore",
        &p.calls("explore")
            .into_iter()
            .find(builds_file)
            .unwrap()
            .prompt,
    );
}

#[test]
fn a_hat() {
    let p = Project::new();
    p.set("event_loop.starting_event", "build.start").set(
        "hats.builder",
        json!({"triggers": "build.start", "publishes": ["LOOP_COMPLETE"], "instructions": "Use nails."}),
    );
    p.agent("work; ralph emit LOOP_COMPLETE");
    p.run(&["Build a shed"]).exits(DONE);
    assert_prompt(&p, "hat", &p.calls("hat")[0].prompt);
}

#[test]
fn the_steps_of_planning() {
    let p = Project::bare("notebook", "state");
    p.set("review", false).planner("");
    p.reply("roadmap", roadmap_of(&[&["PRD-1"], &["PRD-2"]]));
    p.ralph(&["plan", "A notebook with search"])
        .exits(NEEDS_YOU);
    p.ralph(&["answer", "1B, and keep it small"])
        .exits(NEEDS_YOU);
    p.ralph(&["approve"]).exits(DONE);
    let steps = "questions vision architecture roadmap prd roadmap-review vision-check";
    for step in steps.split(' ') {
        assert_prompt(&p, step, &p.calls(step)[0].prompt);
    }
}
