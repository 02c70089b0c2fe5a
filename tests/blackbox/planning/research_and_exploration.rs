//! The steps before a story is built: research, exploration and plan review.

use serde_json::json;

use crate::support::*;

/// Sets an agent that runs these arms of a `case` on its step, and succeeds in every other step.
fn set_agent(p: &Project, arms: &str) {
    p.agent(&format!(
        r#"rank() {{ echo "{{\"ranking\": [$1], \"reason\": \"taste\"}}"; }}
        build() {{ echo "code of $RALPH_APPROACH" > "$RALPH_APPROACH.impl"; }}
        case $RALPH_STEP in
            {arms}
            research) echo "the library is lazy" ;;
            explore) build; claim ;;
            judge) rank '"b", "a"' ;;
            plan-review) echo '{{"changes": [], "reason": "it stands"}}' ;;
            *) work; claim ;;
        esac"#
    ));
}

fn with_approaches(approaches: &[&str]) -> Project {
    let p = Project::new();
    p.stories(1).story(
        1,
        "explorationTopics",
        json!([{"topic": "storage", "approaches": approaches}]),
    );
    p
}

#[test]
fn a_report_is_kept_reaches_the_later_steps_and_is_all_that_research_leaves() {
    let p = Project::new();
    p.stories(2)
        .story(1, "researchTopics", json!(["Is the library lazy?"]));
    set_agent(&p, "research) touch scribble; echo 'It is lazy.' ;;");
    p.run(&[]).exits(DONE);

    assert_eq!(
        p.steps(),
        ["research", "plan-review", "implement", "implement"]
    );
    assert_has(
        &p.calls("research")[0].prompt,
        &["Is the library lazy?", "ralph source"],
    );
    assert_has(&p.calls("plan-review")[0].prompt, &["It is lazy."]);
    assert_has(&p.turn(1).prompt, &["It is lazy."]);
    assert_eq!(
        p.git(&["show", "HEAD:research/S1-research.md"]),
        "It is lazy."
    );
    assert_eq!(
        p.json("prd.json")["userStories"][0]["researchCompleted"],
        true
    );
    assert!(!p.has("scribble"));
}

#[test]
fn a_bad_change_of_plan_is_asked_for_again_and_a_good_one_is_logged() {
    let p = Project::new();
    p.stories(2).story(1, "researchTopics", json!(["anything"]));
    let change = |before| {
        let story = json!({"id": "S0", "title": "Groundwork"});
        json!({"changes": [{"action": "add", "story": story, "before": before, "reason": "it is needed first"}]})
    };
    let bad = change("S9");
    let good = change("S1");
    set_agent(
        &p,
        &format!("plan-review) if first_time; then echo '{bad}'; else echo '{good}'; fi ;;"),
    );
    p.run(&[]).exits(DONE);

    assert_has(&p.calls("plan-review")[1].prompt, &["S9"]);
    assert_eq!(p.checkpoints(), ["S0", "S1", "S2"]);
    assert_eq!(
        p.json("prd.json")["changeLog"][0]["reason"],
        "it is needed first"
    );
}

#[test]
fn a_plan_review_removes_a_story_only_by_vote() {
    for (ballot, exit, done) in [
        ("vote reject", DONE, &["S1", "S2"][..]),
        ("vote approve", BLOCKED, &["S1"]),
    ] {
        let p = Project::new();
        p.stories(2)
            .story(1, "researchTopics", json!(["anything"]))
            .members([ballot; 3]);
        let removal =
            json!({"changes": [{"action": "remove", "storyId": "S2", "reason": "too hard"}]});
        set_agent(
            &p,
            &format!("plan-review) echo '{removal}' ;; implement) linger; work; claim ;;"),
        );
        assert_has(&p.start().await_closed("drop").reason, &["too hard"]);
        if exit == BLOCKED {
            p.await_applied("drop");
        }
        p.finish().exits(exit);
        assert_eq!(p.checkpoints(), done);
    }
}

#[test]
fn judges_see_the_passing_approaches_in_three_orders_and_points_pick_the_winner() {
    let p = with_approaches(&["a", "b", "c", "red"]);
    p.set("limits.attempts", 1);
    set_agent(
        &p,
        r#"explore) meet 4; build; [ $RALPH_APPROACH = red ] && touch broken; claim ;;
        judge) if first_time 1; then rank '"a", "b", "c"'; elif first_time 2; then rank '"c", "b", "a"';
            else rank '"red", "b", "a", "c"'; fi ;;"#,
    );
    p.run(&[]).exits(DONE);

    assert!(p.has("b.impl"));
    assert!(
        ["a.impl", "c.impl", "red.impl"]
            .iter()
            .all(|file| !p.ever_committed(file) && p.is_saved(file))
    );
    let first_seen = |call: &Call| {
        assert_lacks(&call.prompt, &["code of red"]);
        ["a", "b", "c"]
            .into_iter()
            .min_by_key(|name| call.prompt.find(&format!("code of {name}")).unwrap())
    };
    let mut firsts: Vec<_> = p.calls("judge").iter().filter_map(first_seen).collect();
    firsts.sort_unstable();
    assert_eq!(firsts, ["a", "b", "c"]);
    assert_has(
        &p.read("exploration/S1/storage.md"),
        &["taste", "red", "refs/ralph/"],
    );
    assert_has(&p.turn(1).prompt, &["exploration/S1/storage.md"]);
    p.assert_no_worktrees();
}

#[test]
fn research_and_exploration_are_repeated_after_a_rollback() {
    let p = Project::new();
    p.stories(2).story(2, "researchTopics", json!(["anything"]));
    p.story(
        2,
        "explorationTopics",
        json!([{"topic": "storage", "approaches": ["b"]}]),
    );
    set_agent(&p, "");
    p.run(&[]).exits(DONE);
    p.ok(&["rollback", "--to", "S1"]);
    assert!(!p.has("b.impl") && !p.has("research"));

    p.ok(&["resume"]);
    p.finish().exits(DONE);
    assert!(p.has("b.impl") && p.has("research/S2-research.md"));
}

#[test]
fn with_no_passing_approach_the_story_goes_on_with_what_was_learnt() {
    let p = with_approaches(&["a", "b"]);
    set_agent(
        &p,
        r#"explore) build; give_up "$RALPH_APPROACH needs a server" ;;"#,
    );
    p.run(&[]).exits(DONE);

    assert_eq!(
        p.steps(),
        ["explore", "explore", "plan-review", "implement"]
    );
    assert_has(&p.turn(1).prompt, &["a needs a server", "b needs a server"]);
    assert!(!p.ever_committed("a.impl"));
}

#[test]
fn a_winner_that_fails_when_merged_gives_way_to_the_next() {
    let p = with_approaches(&["a", "b"]);
    p.gate(r#"[ ! -e b.impl ] || [ ! -e "$SCRATCH/judged" ]"#);
    set_agent(&p, r#"judge) note judged; rank '"b", "a"' ;;"#);
    p.run(&[]).exits(DONE);
    assert!(p.has("a.impl") && !p.ever_committed("b.impl"));
}

#[test]
fn explore_takes_the_approaches_that_an_agent_proposes_whatever_their_names() {
    let p = Project::new();
    let names = json!(["../up; $(touch x)", "refs..lock ~^:*"]);
    set_agent(
        &p,
        &format!(
            r#"approaches) echo '{{"approaches": {names}}}' ;;
            explore) printf %s "$RALPH_APPROACH" > choice; claim ;;
            judge) echo '{{"ranking": {names}}}' ;;"#
        ),
    );
    p.commit("Start");
    p.ok(&["explore", "Which way / at all?"]).says(&["won"]);

    assert_eq!(p.read("choice"), "../up; $(touch x)");
    assert!(p.is_saved("choice") && !p.has("x"));
    assert_eq!(p.uncommitted(), [""; 0]);
    p.assert_no_worktrees();
}

/// Runs research, an exploration and two parallel stories, while the executor dies at its `n`th
/// boundary. Returns that boundary's name, or `None` if the run has fewer.
fn crash_at(n: usize) -> Option<String> {
    let p = Project::new();
    p.stories(2)
        .set("parallel", 2)
        .story(1, "researchTopics", json!(["anything"]));
    p.story(
        1,
        "explorationTopics",
        json!([{"topic": "storage", "approaches": ["a", "b"]}]),
    );
    set_agent(&p, "");
    p.fail_at(n).start().finish().exits(DONE);

    assert_eq!(p.checkpoints().len(), 2);
    assert_eq!(p.marked().len(), 2);
    assert!(p.has("b.impl") && !p.ever_committed("a.impl") && p.is_saved("a.impl"));
    assert!(p.has("research/S1-research.md") && p.has("exploration/S1/storage.md"));
    assert_eq!(
        p.git(&["rev-list", "--count", "main..HEAD"]),
        "5",
        "two stories, the winner and two reports"
    );
    assert_eq!(p.uncommitted(), [""; 0]);
    p.assert_no_worktrees();
    p.failed_at()
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "a release build has no fail points")]
fn a_crash_at_a_sample_of_boundaries_repeats_nothing_and_leaks_no_worktree() {
    assert!(sweep(20, 37, crash_at).len() >= 2);
}

#[test]
#[ignore = "takes minutes"]
fn a_crash_at_every_boundary_repeats_nothing_and_leaks_no_worktree() {
    let survived = sweep(1, 1, crash_at).len();
    println!("survived a crash at each of {survived} boundaries");
    assert!(survived > 50);
}

#[test]
fn a_winner_that_the_reviewer_refuses_gives_way_to_the_next_best() {
    let p = with_approaches(&["a", "b"]);
    set_agent(
        &p,
        "review) if [ -e b.impl ]; then verdict fail 'a stub'; else verdict pass; fi ;;",
    );
    p.set("review", true).run(&[]).exits(DONE);

    assert!(p.ever_committed("a.impl") && !p.ever_committed("b.impl"));
    assert_has(
        &p.calls("review")[0].prompt,
        &["```\nb\n\nstorage\n```", "code of b"],
    );
    assert_has(&p.read("exploration/S1/storage.md"), &["a stub"]);
}
