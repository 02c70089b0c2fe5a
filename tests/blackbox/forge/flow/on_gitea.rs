//! The whole way on a real Gitea.

use super::*;

fn await_pull(gitea: &Gitea, count: usize) -> Value {
    eventually("a pull request", || {
        let pulls = gitea.list("pulls?state=all&sort=oldest");
        pulls.into_iter().nth(count - 1)
    })
}

fn await_comment(gitea: &Gitea, number: u64, words: &str) {
    until(words, || {
        let comments = gitea.list(&format!("issues/{number}/comments"));
        comments.iter().any(|it| text(&it["body"]).contains(words))
    });
}

fn ralphs_status(gitea: &Gitea, pull: u64) -> String {
    let head = gitea.api("owner", &format!("GET pulls/{pull}"), Value::Null)["head"]["sha"].take();
    let all = gitea.api(
        "owner",
        &format!("GET commits/{}/status", text(&head)),
        Value::Null,
    );
    let mut all = all["statuses"].as_array().into_iter().flatten();
    let own = all.find(|it| it["context"] == "ralph");
    own.map(|it| text(&it["status"]).to_owned())
        .unwrap_or_default()
}

#[test]
#[ignore = "needs Gitea"]
fn an_issue_is_asked_about_answered_reviewed_and_merged() {
    let agent = format!(
        r#"if asked "WISH-A" && ! asked "WISH-BLUE"; then give_up "Which colour, @stranger? Closes #2"; exit; fi
        if asked "WISH-REVIEWED"; then linger; fi
        env >> "$SCRATCH/env"
        {GRANT_WISHES}
        echo "Fixes #2 for @stranger."; claim"#
    );
    let (mut p, gitea) = (project("gitea", &agent), Gitea::start());
    gitea.connect(&mut p, "writer");
    let url = gitea.git_url("owner");
    let issue = gitea.open_issue("owner", "Paint it", "Please do WISH-A.");
    let other = gitea.open_issue("stranger", "Unasked", "Please do WISH-UNASKED.");
    gitea.label("owner", issue);
    // Neither this commit nor this file is on the forge.
    p.write("private", "").commit("Not pushed");
    p.write("mine.txt", "uncommitted");
    p.ralph(&["queue", "add", "--label", "ralf"])
        .exits(ERROR)
        .says(&["no label `ralf`"]);
    p.ok(&["queue", "add", "--label", "ralph"]);

    await_comment(&gitea, issue, "Which colour");
    gitea.comment("stranger", issue, "/ralph WISH-BLUE and WISH-STRANGER");
    gitea.comment("owner", issue, "/ralph WISH-BLUE");
    let pull = await_pull(&gitea, 1);
    let (number, branch) = (pull["number"].as_u64().unwrap(), text(&pull["head"]["ref"]));
    assert_has(
        text(&pull["body"]),
        &[
            "Closes #1",
            "The gates have passed there",
            "passed gates",
            "on the forge, by owner",
        ],
    );
    assert_eq!(pull["title"], "Paint it");
    assert_eq!(files(&p, &url, branch), ["WISH-A", "WISH-BLUE"]);
    assert_eq!(ralphs_status(&gitea, number), "success");

    // A person pushes to the branch while the follow-up is under way.
    let review = json!({"event": "REQUEST_CHANGES", "body": "Also WISH-REVIEWED."});
    gitea.api("owner", &format!("POST pulls/{number}/reviews"), review);
    p.lingering();
    assert_eq!(ralphs_status(&gitea, number), "pending");
    gitea.api(
        "owner",
        "POST contents/theirs",
        json!({"branch": branch, "content": "eAo="}),
    );
    p.note("released");
    await_comment(&gitea, number, "has pushed more work");
    assert_eq!(
        files(&p, &url, branch),
        ["WISH-A", "WISH-BLUE", "WISH-REVIEWED", "theirs"]
    );
    until("the status", || ralphs_status(&gitea, number) == "success");

    gitea.merge(number);
    until("Ralph to let it go", || followed(&p).is_empty());
    let state =
        |number| gitea.api("owner", &format!("GET issues/{number}"), Value::Null)["state"].take();
    until("the issue to close", || state(issue) == "closed");
    assert_eq!(state(other), "open");
    assert_eq!(
        gitea.list("issues?state=all&mentioned_by=stranger"),
        [Value::Null; 0]
    );
    assert_eq!(
        (
            gitea.list("pulls?state=all").len(),
            p.calls("implement").len()
        ),
        (1, 3)
    );
    assert_eq!(
        (p.branch(), p.uncommitted()),
        ("main".to_owned(), vec!["?? mine.txt".to_owned()])
    );
    let logs = p.daemon_log(ralph_ipc::DaemonKind::Executor) + &p.ok(&["events", "--json"]).stdout;
    let seen = logs + &p.noted("env").unwrap() + &p.read(".git/config");
    assert_lacks(&seen, &[gitea.token("writer")]);
    p.assert_no_worktrees();
}

#[test]
#[ignore = "needs Gitea"]
fn a_command_pushes_only_when_asked_and_a_refused_push_loses_nothing() {
    let (mut p, gitea) = (project("gitea", &granting()), Gitea::start());
    p.set("finish", "none")
        .set("sandbox", false)
        .commit("Finish by hand");
    gitea.connect(&mut p, "writer");
    let url = gitea.git_url("owner");
    let closed = gitea.open_issue("owner", "Closed", "");
    gitea.api(
        "owner",
        &format!("PATCH issues/{closed}"),
        json!({"state": "closed"}),
    );
    p.ralph(&["run", "--issue", "1"])
        .exits(ERROR)
        .says(&["is closed"]);
    gitea.open_issue("stranger", "Wish", "Please do WISH-A.");
    p.ok(&["run", "--issue", "#2"]);
    assert_eq!(p.newest()["sandbox"], "bubblewrap");
    assert_eq!(gitea.list("branches").len(), 1);

    p.ralph(&["finish", "--pr", "--base", "nowhere"])
        .exits(ERROR)
        .says(&["no branch nowhere"]);
    let has_pulls = |on: bool| {
        gitea.api(
            "owner",
            "PATCH /repos/owner/shop",
            json!({"has_pull_requests": on}),
        )
    };
    has_pulls(false);
    p.ralph(&["finish", "--pr"])
        .exits(ERROR)
        .says(&["takes no pull requests"]);
    has_pulls(true);
    gitea.api(
        "owner",
        "POST branch_protections",
        json!({"rule_name": "ralph/*"}),
    );
    p.ralph(&["finish", "--pr"])
        .exits(ERROR)
        .says(&["protected", "ralph queue resume"]);
    assert_has(&inbox(&p), &["protected"]);
    gitea.api("owner", "DELETE branch_protections/ralph%2F*", Value::Null);
    let item: Value = p.ok(&["queue", "--json"]).json();
    p.ok(&["queue", "resume", text(&item[0]["id"])]);
    let pull = await_pull(&gitea, 1);
    assert_has(text(&pull["body"]), &["Closes #2"]);
    until("it to be followed", || followed(&p).len() == 1);

    // The person adds to the run's branch, and finishes it again.
    p.ok(&["finish", "--pr"])
        .says(&["Pull request: ", "/pulls/3"]);
    p.write("by-hand", "").commit("Add by hand");
    p.ok(&["finish", "--pr"]).says(&["/pulls/3"]);
    assert_eq!(
        files(&p, &url, text(&pull["head"]["ref"])),
        ["WISH-A", "by-hand"]
    );
    p.write("while-down", "")
        .commit("Add while the forge is down");
    gitea.kill();
    p.ok(&["finish", "--pr", "--detach"]);
    gitea.restart();
    until("the push", || {
        files(&p, &url, text(&pull["head"]["ref"])).len() == 3 && followed(&p).len() == 1
    });
    until("the item to leave", || {
        p.ok(&["queue", "--json"]).json::<Vec<Value>>().is_empty()
    });
    p.ok(&["queue", "remove", text(&followed(&p)[0]["id"])]);
    p.ralph(&["finish", "--pr"])
        .exits(ERROR)
        .says(&["no longer follows it"]);
    assert_eq!(gitea.list("pulls?state=all").len(), 1);
}
