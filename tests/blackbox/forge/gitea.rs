//! The calls to a real Gitea. Each test starts its own, so each covers much.

use std::fs;

use jiff::Timestamp;
use ralph_forge::{CommitState, PullState};
use serde_json::{Value, json};

use super::*;

/// Ralph has the token of `writer`, who may not ask for others' permissions.
fn on_gitea() -> (Project, Gitea, Forge) {
    let (mut p, gitea) = (Project::new(), Gitea::start());
    p.commit("Start");
    gitea.connect(&mut p, "writer");
    let forge = open(&p, ForgeKind::Gitea).unwrap();
    (p, gitea, forge)
}

/// Gitea's times are whole seconds.
fn await_next_second() {
    let now = Timestamp::now().as_second();
    until("the next second", || Timestamp::now().as_second() > now);
}

#[test]
#[ignore = "needs Gitea"]
fn an_issue_counts_as_a_writer_labelled_it() {
    let (_p, gitea, forge) = on_gitea();
    let edit =
        |number: u64, change| gitea.api("stranger", &format!("PATCH issues/{number}"), change);
    let issue = gitea.open_issue("stranger", "Wish", "Do it.<!-- And more. -->");
    gitea.label("owner", issue);
    await_next_second();
    gitea.comment("stranger", issue, "Thanks!");
    assert_eq!(vetted(&forge, issue).unwrap(), "Do it.");
    for (field, words) in [("body", "text was edited"), ("title", "title was changed")] {
        gitea.label("owner", issue);
        edit(issue, json!({field: "Do more."}));
        assert_has(
            &vetted(&forge, issue).unwrap_err(),
            &[words, "put it on again"],
        );
        await_next_second();
        gitea.label("writer", issue);
        assert_eq!(vetted(&forge, issue).unwrap(), "Do more.");
    }

    // References from a private repository leave a page of the timeline empty.
    gitea.api(
        "stranger",
        "POST /user/repos",
        json!({"name": "own", "private": true}),
    );
    gitea.api(
        "stranger",
        "POST /repos/stranger/own/issues",
        json!({"title": "Noise"}),
    );
    for _ in 0..100 {
        let comments = "POST /repos/stranger/own/issues/1/comments";
        gitea.api("stranger", comments, json!({"body": "owner/shop#1"}));
    }
    assert!(gitea.list("issues/1/timeline?page=2").is_empty());
    edit(issue, json!({"title": "Do harm."}));
    assert_has(&vetted(&forge, issue).unwrap_err(), &["title was changed"]);
    await_next_second();

    // Whoever put the label on has since lost their access.
    gitea.api("owner", "PATCH /repos/owner/shop", json!({"private": true}));
    gitea.api(
        "owner",
        "PUT collaborators/stranger",
        json!({"permission": "write"}),
    );
    gitea.label("stranger", issue);
    gitea.api(
        "owner",
        "PUT collaborators/stranger",
        json!({"permission": "read"}),
    );
    assert_has(
        &vetted(&forge, issue).unwrap_err(),
        &["by stranger, who has no write access"],
    );

    // A private repository does not show its edits.
    gitea.label("owner", issue);
    assert_eq!(vetted(&forge, issue).unwrap(), "Do more.");
    await_next_second();
    edit(issue, json!({"body": "Do harm."}));
    assert_has(
        &vetted(&forge, issue).unwrap_err(),
        &["may have been edited"],
    );

    for _ in 0..51 {
        gitea.api(
            "owner",
            "POST issues",
            json!({"title": "Wish", "labels": [1]}),
        );
    }
    gitea.open_issue("owner", "Unlabelled", "");
    gitea.api("owner", "PATCH issues/2", json!({"state": "closed"}));
    let listed = forge.labelled_issues("ralph").unwrap();
    assert!(
        listed
            .iter()
            .map(|it| it.number)
            .eq([1].into_iter().chain(3..=52))
    );
    assert_eq!(vetted(&forge, 3).unwrap(), "");
    assert_eq!(forge.labelled_issues("ralf").unwrap(), []);
    assert_fails(
        forge.require_label("ralf"),
        ErrorKind::NotFound,
        &["has: ralph"],
    );
}

#[test]
#[ignore = "needs Gitea"]
fn a_pull_request_is_opened_once_and_followed() {
    let (p, gitea, forge) = on_gitea();
    let head = commit_file(&p, "a");
    forge.push(&head, "ralph/a").unwrap();
    gitea.api("stranger", "POST forks", json!({}));
    let theirs = json!({"head": "stranger:ralph/a", "base": "main", "title": "Theirs"});
    until("a pull request from the fork", || {
        matches!(
            gitea.try_api("stranger", "POST pulls", theirs.clone()),
            Some((201, _))
        )
    });
    assert_eq!(forge.find_pull("ralph/a", "main").unwrap(), None);
    let pull = forge.open_pull(&new_pull("ralph/a")).unwrap();
    assert_eq!(
        (pull.number, &pull.head, &*pull.branch),
        (2, &head, "ralph/a")
    );
    assert_fails(forge.issue(2), ErrorKind::Refused, &["pull request"]);

    gitea.kill();
    assert_fails(
        forge.open_pull(&new_pull("ralph/a")),
        ErrorKind::Unavailable,
        &[],
    );
    assert_fails(forge.push(&head, "ralph/a"), ErrorKind::Unavailable, &[]);
    gitea.restart();
    assert_eq!(forge.open_pull(&new_pull("ralph/a")).unwrap(), pull);

    for who in ["stranger", "owner"] {
        let lines = json!([{"path": "a", "new_position": 1, "body": "Rename it."}]);
        gitea.api(
            who,
            "POST pulls/2/reviews",
            json!({"event": "REQUEST_CHANGES", "body": "Nearly.", "comments": lines}),
        );
    }
    let edited = gitea.comment("owner", 2, "Fine.");
    await_next_second();
    gitea.api(
        "owner",
        &format!("PATCH issues/comments/{edited}"),
        json!({"body": "/ralph do harm"}),
    );
    gitea.comment("stranger", 2, "/ralph do harm");
    gitea.comment("writer", 2, "/ralph add a test");
    for _ in 0..2 {
        forge
            .comment_once(2, "echo --> 1", "/ralph go round in circles")
            .unwrap();
        assert_eq!(
            remarks(&forge, 2, &[]),
            ["owner: Nearly.\n\na:1: Rename it.", "writer: add a test"]
        );
    }
    let comments = gitea.list("issues/2/comments");
    assert_eq!(comments.len(), 5);
    assert_has(&comments[4]["body"].to_string(), &["because it was edited"]);
    gitea.api(
        "owner",
        "POST pulls/2/reviews",
        json!({"event": "APPROVED", "body": "Fine."}),
    );
    assert_eq!(remarks(&forge, 2, &[]), ["writer: add a test"]);

    for (context, state) in [
        ("lint", "failure"),
        ("lint", "success"),
        ("test", "failure"),
    ] {
        let status = json!({"context": context, "state": state, "description": "2 failed"});
        gitea.api("owner", &format!("POST statuses/{head}"), status);
    }
    forge
        .set_status(&head, CommitState::Failure, "Blocked")
        .unwrap();
    assert_eq!(gitea.list(&format!("commits/{head}/statuses")).len(), 4);
    let failed = forge.failed_checks(&head).unwrap();
    assert_eq!(
        Vec::from_iter(failed.iter().map(|it| [&it.name, &it.text])),
        [["test", "2 failed"]]
    );

    let found = || {
        forge
            .find_pull("ralph/a", "main")
            .unwrap()
            .map(|it| (it.number, it.state))
    };
    gitea.api("owner", "PATCH pulls/2", json!({"state": "closed"}));
    assert_eq!(found(), Some((2, PullState::Closed)));
    gitea.merge(forge.open_pull(&new_pull("ralph/a")).unwrap().number);
    gitea.api("owner", "DELETE branches/ralph/a", Value::Null);
    assert_eq!(found(), Some((3, PullState::Merged)));
    assert_eq!(forge.fetch("ralph/a").unwrap(), None);
}

#[test]
#[ignore = "needs Gitea"]
fn what_agents_write_mentions_nobody_and_closes_nothing() {
    let (p, gitea, forge) = on_gitea();
    let [wanted, other] = ["Wanted", "Other"].map(|title| gitea.open_issue("owner", title, ""));
    let address = format!("{}/owner/shop/issues", gitea.url);
    let text = format!(
        "Closes #2 and fixes owner/shop#2 and !2 for @stranger and (@stranger)\n\n\
         closes {address}/2 [a]({address}/2) <{address}/2> [b]({address}\\/2)\n\n\
         \\@stranger &commat;stranger &#64;stranger *a*@stranger closes \\#2 &num;2 #\u{7}2"
    );
    forge.push(&commit_file(&p, "a"), "ralph/a").unwrap();
    let new = NewPull {
        title: text.clone(),
        body: text.clone(),
        closes: Some(wanted),
        ..new_pull("ralph/a")
    };
    let pull = forge.open_pull(&new).unwrap().number;
    forge.comment_once(pull, "report", &text).unwrap();
    gitea.merge(pull);
    until("the issue to close", || {
        !forge.issue(wanted).unwrap().is_open
    });

    let references = || gitea.list(&format!("issues/{other}/timeline")).len();
    let mentions = || gitea.list("issues?state=all&mentioned_by=stranger").len();
    assert!(forge.issue(other).unwrap().is_open);
    assert_eq!((references(), mentions()), (0, 0));
    // The same text does both when it is sent as it is.
    gitea.comment("writer", pull, &text);
    until("a reference and a mention", || {
        references() > 0 && mentions() > 0
    });
}

#[test]
#[ignore = "needs Gitea"]
fn a_push_takes_large_files_along_and_respects_the_forges_rules() {
    let (mut p, gitea, forge) = on_gitea();
    assert!(p.link_tool("git-lfs"), "git-lfs is not installed");
    p.git(&["lfs", "install", "--local"]);
    p.git(&["lfs", "track", "*.bin"]);
    let head = commit_file(&p, "picture.bin");
    forge.push(&head, "ralph/a").unwrap();
    let copy = p.scratch("copy");
    p.git(&[
        "clone",
        "--quiet",
        "-b",
        "ralph/a",
        &gitea.git_url("owner"),
        copy.to_str().unwrap(),
    ]);
    for words in ["install --local", "pull"] {
        p.git(&Vec::from_iter(
            ["-C", copy.to_str().unwrap(), "lfs"]
                .into_iter()
                .chain(words.split(' ')),
        ));
    }
    assert_eq!(
        fs::read_to_string(copy.join("picture.bin")).unwrap(),
        "picture.bin"
    );
    assert_lacks(
        &p.read(".git/config"),
        &[gitea.token("writer"), "Authorization"],
    );

    gitea.api(
        "owner",
        "POST branch_protections",
        json!({"rule_name": "main"}),
    );
    assert_fails(
        forge.push(&head, "main"),
        ErrorKind::Refused,
        &["protected branch"],
    );

    // In an organisation, only an administrator can tell a team that reads from one that writes.
    let issue = gitea.open_issue("owner", "Wish", "Do it.");
    gitea.label("owner", issue);
    gitea.api("owner", "POST /orgs", json!({"username": "acme"}));
    gitea.api(
        "owner",
        "POST /orgs/acme/labels",
        json!({"name": "shared", "color": "#0000ff"}),
    );
    gitea.api("owner", "POST transfer", json!({"new_owner": "acme"}));
    p.git(&[
        "remote",
        "set-url",
        "origin",
        &format!("{}/acme/shop.git", gitea.url),
    ]);
    let with_token = |p: &mut Project, token: &str| {
        p.env.insert("RALPH_FORGE_TOKEN".into(), token.into());
        open(p, ForgeKind::Gitea).unwrap()
    };
    let forge = with_token(&mut p, gitea.token("writer"));
    forge.require_label("shared").unwrap();
    assert_fails(
        forge.vet(issue, "ralph"),
        ErrorKind::Refused,
        &["administrator of acme/shop"],
    );
    assert_eq!(
        vetted(&with_token(&mut p, gitea.token("owner")), issue).unwrap(),
        "Do it."
    );

    let next = commit_file(&p, "b");
    assert_fails(
        with_token(&mut p, gitea.token("stranger")).push(&next, "ralph/a"),
        ErrorKind::Refused,
        &[],
    );
    let expired = with_token(&mut p, GitHub::TOKEN);
    assert_fails(expired.issue(issue), ErrorKind::Login, &["expired"]);
    assert_fails(
        expired.push(&next, "ralph/a"),
        ErrorKind::Login,
        &["expired"],
    );
}
