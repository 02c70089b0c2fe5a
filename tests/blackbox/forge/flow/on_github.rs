//! The whole way on the mock of GitHub, which can be made to fail.

use super::*;

fn connected(agent: &str) -> (Project, GitHub) {
    let (mut p, github) = (project("github", agent), GitHub::start());
    github.connect(&mut p);
    (p, github)
}

#[test]
#[ignore = "needs bubblewrap"]
fn failures_of_the_forge_lose_nothing_and_open_no_second_pull_request() {
    let (p, github) = connected(&format!("linger\n{}", granting()));
    for (title, body, by) in [
        ("One", "WISH-A", "owner"),
        ("Two", "WISH-B", "owner"),
        ("Three", "WISH-C", "triager"),
    ] {
        github.label(by, github.open_issue("stranger", title, body));
    }
    let refusal = |status, message: &str| Response::new(status, json!({"message": message}));
    github.fail_once("GET /events", Fault::Answer(refusal(502, "Bad Gateway")));
    github.fail_once(
        "POST /statuses",
        Fault::Answer(refusal(401, "Bad credentials")),
    );
    github.fail_once("POST /pulls", Fault::LostReply);
    p.ok(&["queue", "add", "--label", "ralph"]);
    p.lingering();
    github.edit(2, "state", "closed");
    p.note("released");
    until("the pull request", || followed(&p).len() == 1);
    until("the closed issue to leave", || {
        p.ok(&["queue", "--json"]).json::<Vec<Value>>().len() == 1
    });
    assert_has(&inbox(&p), &["Issue 3", "triager, who has no write access"]);

    let pull = &github.pulls()[0];
    let failed = json!({"name": "lint", "status": "completed", "conclusion": "failure", "output": {"title": "WISH-LINT"}});
    github.add(
        &format!("check-runs/{}", text(&pull["head"]["sha"])),
        failed,
    );
    until("the follow-up", || {
        followed(&p)[0]["follow_ups"] == 1 && followed(&p)[0]["is_busy"] == false
    });
    assert_eq!(
        files(&p, &github.git_dir(), text(&pull["head"]["ref"])),
        ["WISH-A", "WISH-LINT"]
    );
    assert_eq!((github.pulls().len(), p.calls("implement").len()), (1, 2));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_run_follows_its_work_to_the_pull_request_and_spares_a_branch_of_its_name() {
    let (p, github) = connected(&granting());
    let theirs = p.head();
    p.git(&[
        "push",
        "--quiet",
        &github.git_dir(),
        "main:refs/heads/ralph/grant-wish-a",
    ]);
    p.ok(&["run", "Grant WISH-A"]).says(&["Pull request: "]);
    let branch = github.pulls()[0]["head"]["ref"].take();
    assert_eq!(branch, "ralph/grant-wish-a-2");
    assert_eq!(files(&p, &github.git_dir(), text(&branch)), ["WISH-A"]);
    assert_eq!(
        p.git(&[
            "-C",
            &github.git_dir(),
            "rev-parse",
            "ralph/grant-wish-a",
            "main"
        ]),
        format!("{theirs}\n{theirs}")
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_follow_up_that_is_blocked_says_so_and_the_next_has_both_requests() {
    let agent = format!(
        r#"if asked WISH-B && ! asked WISH-C; then give_up "Which one?"; exit; fi; {}"#,
        granting()
    );
    let (p, github) = connected(&agent);
    p.ok(&["run", "Grant WISH-A"]);
    let pull = &github.pulls()[0];
    github.comment("writer", 1, "/ralph WISH-B");
    until("the question", || {
        json!(github.list("issues/1/comments"))
            .to_string()
            .contains("Which one?")
    });
    let statuses = github.list(&format!("statuses/{}", text(&pull["head"]["sha"])));
    assert_eq!(
        Vec::from_iter(statuses.iter().map(|it| text(&it["state"]))),
        ["success", "pending", "failure"]
    );
    github.comment("writer", 1, "/ralph WISH-C");
    until("the second follow-up", || {
        files(&p, &github.git_dir(), text(&pull["head"]["ref"])).len() == 3
    });
}

#[test]
#[ignore = "needs bubblewrap"]
fn work_whose_branch_is_taken_while_it_is_checked_gets_a_pull_request_of_its_own() {
    let (p, github) = connected(&granting());
    // The gate holds the finishing run, whose branch is another.
    p.gate(". prelude; git branch --show-current | grep -q ^ralph-finish/ && linger; true")
        .commit("Hold");
    p.git(&["push", "--quiet", &github.git_dir(), "main"]);
    let run = p.spawn(&mut p.ralph_command(&["run", "--worktree", "Grant WISH-A"]));
    p.await_note("lingering");
    let forge = crate::forge::open(&p, ralph_model::forge::ForgeKind::Github).unwrap();
    let name = "ralph/grant-wish-a";
    forge
        .push(&crate::forge::commit_file(&p, "theirs"), name)
        .unwrap();
    forge.open_pull(&crate::forge::new_pull(name)).unwrap();
    p.note("released");
    run.wait().exits(DONE);
    assert_eq!(files(&p, &github.git_dir(), name), ["theirs"]);
    assert_eq!(
        files(
            &p,
            &github.git_dir(),
            text(&github.pulls()[1]["head"]["ref"])
        ),
        ["WISH-A"]
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_issue_that_is_labelled_again_while_it_waits_is_worked_on_as_it_then_reads() {
    let (p, github) = connected(&format!(
        "linger\n{}",
        granting().replace("claim", "echo \"I assumed $PWD/x.\"; claim")
    ));
    for wish in ["WISH-A", "WISH-OLD"] {
        github.label("owner", github.open_issue("owner", "Wish", wish));
    }
    p.ok(&["queue", "add", "--label", "ralph"]);
    p.lingering();
    github.edit(2, "body", "WISH-NEW");
    github.label("owner", 2);
    p.note("released");
    until("both pull requests", || github.pulls().len() == 2);
    let pulls = github.pulls();
    assert_eq!(
        files(&p, &github.git_dir(), text(&pulls[1]["head"]["ref"])),
        ["WISH-NEW"]
    );
    assert_has(text(&pulls[0]["body"]), &["I assumed RALPH_HOME/runs/"]);
    assert_lacks(
        text(&pulls[0]["body"]),
        &["Who pays", "ralph diff", p.root().to_str().unwrap()],
    );
    p.ralph(&["run", "--issue", "1"])
        .exits(ERROR)
        .says(&["issue 1 has the pull request"]);
}
