//! The calls to GitHub's API, on a mock that checks them against its description.

use jiff::Timestamp;
use ralph_forge::{CommitState, PullState};
use serde_json::json;

use super::*;

fn answer(status: u16, message: &str) -> Response {
    Response::new(status, json!({"message": message}))
}

#[test]
fn the_mock_refuses_what_the_description_does_not_name() {
    for (request, body, why) in [
        (
            "POST pulls",
            r#"{"head": "a", "base": "b", "titel": "c"}"#,
            "body.titel is unknown",
        ),
        ("POST pulls", r#"{"head": "a"}"#, "body.base is missing"),
        (
            "POST pulls",
            r#"{"head": "a", "base": 1}"#,
            "body.base cannot be 1",
        ),
        (
            "POST statuses/a",
            r#"{"state": "failed"}"#,
            "body.state cannot be \"failed\"",
        ),
        ("GET issues?limit=50", "", "limit is unknown"),
        ("GET issues?state=opened", "", "state cannot be \"opened\""),
        ("GET issues/one", "", "issue_number cannot be \"one\""),
        ("GET pulls/main/a", "", "there is no such operation"),
        ("PUT pulls", "", "there is no such operation"),
    ] {
        let (method, path) = request.split_once(' ').unwrap();
        let objection = GitHub::objection(method, &format!("/repos/a/b/{path}"), body);
        assert_eq!(objection.as_deref(), Some(why));
    }
}

#[test]
fn every_page_of_open_labelled_issues_is_listed() {
    let (p, github, forge) = on_github();
    for n in 1..=230 {
        github.label(
            "owner",
            github.open_issue("owner", &format!("Wish {n}"), ""),
        );
    }
    github.edit(1, "state", "closed");
    github.open_issue("owner", "Unlabelled", "");
    forge.push(&commit_file(&p, "a"), "ralph/a").unwrap();
    let pull = forge.open_pull(&new_pull("ralph/a")).unwrap().number;
    github.label("owner", pull);

    let listed = forge.labelled_issues("ralph").unwrap();
    assert!(listed.iter().map(|it| it.number).eq(2..=230));
    assert_eq!(listed[0].title, "Wish 2");
    assert!(!forge.issue(1).unwrap().is_open);
    assert_fails(forge.issue(pull), ErrorKind::Refused, &["pull request"]);
    assert_fails(forge.issue(999), ErrorKind::NotFound, &["issues/999"]);

    for n in 0..120 {
        github.add("labels", json!({"name": format!("area {n}")}));
    }
    forge.require_label("area 119").unwrap();
    assert_fails(
        forge.require_label("Ralf"),
        ErrorKind::NotFound,
        &["`Ralf`", "has: ralph, "],
    );
}

#[test]
fn only_the_latest_label_counts_and_only_from_a_writer() {
    let (_p, github, forge) = on_github();
    let issue = github.open_issue("stranger", "Wish", "Do it.<!-- And more. -->\u{e0041}");
    assert_has(
        &vetted(&forge, issue).unwrap_err(),
        &["does not have the label"],
    );
    // A template's label is put on in the author's name.
    for who in ["stranger", "triager", "labeller[bot]"] {
        github.label("writer", issue);
        assert_eq!(vetted(&forge, issue).unwrap(), "Do it.");
        github.label(who, issue);
        assert_has(
            &vetted(&forge, issue).unwrap_err(),
            &[who, "no write access", "put it on again"],
        );
    }
    github.label("owner", issue);
    github.edit(issue, "state", "closed");
    assert_has(&vetted(&forge, issue).unwrap_err(), &["closed"]);
}

#[test]
fn a_strangers_edit_after_the_label_takes_a_new_label() {
    let (_p, github, forge) = on_github();
    let issue = github.open_issue("stranger", "Wish", "Do it.");
    for (field, words) in [("title", "title was changed"), ("body", "text was edited")] {
        github.label("owner", issue);
        github.comment("stranger", issue, "Thanks!");
        let labelled_at = forge.vet(issue, "ralph").unwrap().labelled_at;
        assert_eq!(vetted(&forge, issue).unwrap(), "Do it.");
        github.edit(issue, field, "Do more.");
        assert_has(
            &vetted(&forge, issue).unwrap_err(),
            &[words, "put it on again"],
        );
        assert_eq!(forge.vet(issue, "ralph").unwrap().labelled_at, labelled_at);
    }
    github.label("owner", issue);
    assert_eq!(vetted(&forge, issue).unwrap(), "Do more.");

    // With no word on edits, any later change is one.
    github.comment("stranger", issue, "Thanks!");
    let partial =
        json!({"data": {"repository": {"issue": {"lastEditedAt": null}}}, "errors": [{}]});
    for response in [answer(403, "Forbidden"), Response::new(200, partial)] {
        github.fail_once("POST /graphql", Fault::Answer(response));
        assert_has(
            &vetted(&forge, issue).unwrap_err(),
            &["may have been edited"],
        );
    }
    // An outage is no verdict.
    github.fail_once("GET /permission", Fault::Answer(answer(502, "")));
    assert_fails(forge.vet(issue, "ralph"), ErrorKind::Unavailable, &["502"]);

    let own = github.open_issue("writer", "Wish", "Do it.");
    github.label("owner", own);
    github.edit(own, "body", "Do more.");
    assert_eq!(vetted(&forge, own).unwrap(), "Do more.");
}

#[test]
fn remarks_are_the_requests_of_writers() {
    let (p, github, forge) = on_github();
    forge.push(&commit_file(&p, "a"), "ralph/a").unwrap();
    let pull = forge.open_pull(&new_pull("ralph/a")).unwrap().number;
    for _ in 0..110 {
        github.comment("stranger", pull, "/ralph do harm");
    }
    github.review("stranger", pull, "CHANGES_REQUESTED", "Do harm.", &[]);
    github.review("writer", pull, "CHANGES_REQUESTED", "Withdrawn.", &[]);
    github.review("writer", pull, "APPROVED", "Fine.", &[]);
    github.review(
        "writer",
        pull,
        "CHANGES_REQUESTED",
        "Nearly.",
        &[("a", 3, "Rename it.")],
    );
    github.comment("owner", pull, "Ask /ralph later");
    github.comment("owner", pull, "/ralph add a test<!-- hidden -->");
    github.review("owner", pull, "COMMENTED", "/ralph and docs", &[]);
    forge
        .comment_once(pull, "echo", "/ralph go round in circles")
        .unwrap();

    let expected = [
        "writer: Nearly.\n\na:3: Rename it.",
        "owner: add a test",
        "owner: and docs",
    ];
    assert_eq!(remarks(&forge, pull, &[]), expected);
    let all = forge.remarks(pull, true, &BTreeSet::new()).unwrap();
    assert_eq!(
        remarks(&forge, pull, &[&all[0].id, &all[1].id]),
        expected[2..]
    );
    assert_eq!(
        forge.remarks(pull, false, &BTreeSet::new()).unwrap(),
        all[1..2]
    );
}

#[test]
fn a_comment_is_made_once_though_its_reply_is_lost_or_its_marker_copied() {
    let (_p, github, forge) = on_github();
    let issue = github.open_issue("owner", "Wish", "");
    let comments = || github.list("issues/1/comments");
    github.comment("stranger", issue, "<!-- ralph:asked -->");
    forge
        .comment_once(issue, "first", "<!-- ralph:asked -->")
        .unwrap();
    github.fail_once("POST /comments", Fault::LostReply);
    let text = format!("Is {} right?\n{}", GitHub::TOKEN, "long\n".repeat(20_000));
    assert_fails(
        forge.comment_once(issue, "asked", &text),
        ErrorKind::Unavailable,
        &[],
    );

    let at = forge.comment_once(issue, "asked", &text).unwrap();
    assert_eq!(
        (comments().len(), &comments()[2]["created_at"]),
        (3, &json!(at))
    );
    let body = comments()[2]["body"].as_str().unwrap().to_owned();
    assert!(body.len() < 65_536 && body.contains("Is REDACTED_RALPH_FORGE_TOKEN right?"));
}

#[test]
fn a_branch_gets_one_pull_request_whatever_goes_wrong() {
    let (p, github, forge) = on_github();
    let new = NewPull {
        title: format!("Fixes #7\nfor @ada {}", "任務".repeat(200)),
        body: "Closes #8".to_owned(),
        closes: Some(5),
        ..new_pull("ralph/a+b")
    };
    assert_fails(forge.open_pull(&new), ErrorKind::Refused, &["422", "head"]);
    let head = commit_file(&p, "a");
    forge.push(&head, &new.branch).unwrap();
    assert_eq!(forge.find_pull(&new.branch, "main").unwrap(), None);
    github.fail_once("POST /pulls", Fault::Answer(answer(502, "")));
    assert_fails(forge.open_pull(&new), ErrorKind::Unavailable, &["502"]);

    github.fail_once("POST /pulls", Fault::LostReply);
    let pull = forge.open_pull(&new).unwrap();
    assert_eq!(
        (&pull.head, &pull.branch, pull.state),
        (&head, &new.branch, PullState::Open)
    );
    assert_eq!(forge.open_pull(&new).unwrap(), pull);
    // The list lags behind, so GitHub is asked for a second.
    github.fail_once("GET /pulls", Fault::Answer(Response::new(200, "[]")));
    assert_eq!(forge.open_pull(&new).unwrap(), pull);
    let [sent] = &github.pulls()[..] else {
        panic!("{:?}", github.pulls())
    };
    assert_eq!(sent["body"], "Closes #5\n\nCloses #\u{200b}8");
    let title = sent["title"].as_str().unwrap();
    assert!(title.starts_with("Fixes #\u{200b}7 for @\u{200b}ada") && title.len() < 256);

    let found = || {
        forge
            .find_pull(&new.branch, "main")
            .unwrap()
            .map(|it| (it.number, it.state))
    };
    github.edit(pull.number, "state", "closed");
    assert_eq!(found(), Some((pull.number, PullState::Closed)));
    let second = forge.open_pull(&new).unwrap().number;
    github.merge(second);
    assert_eq!(found(), Some((second, PullState::Merged)));
    assert_eq!(forge.pull(second).unwrap().state, PullState::Merged);
}

#[test]
fn the_latest_result_of_each_check_counts_but_not_ralphs_own() {
    let (p, github, forge) = on_github();
    let commit = Oid::from(p.head());
    let (statuses, runs) = (format!("statuses/{commit}"), format!("check-runs/{commit}"));
    for (context, state) in [
        ("lint", "failure"),
        ("lint", "success"),
        ("deploy", "pending"),
        ("deploy", "error"),
    ] {
        github.add(
            &statuses,
            json!({"context": context, "state": state, "description": "No room"}),
        );
    }
    for n in 0..100 {
        github.add(
            &runs,
            json!({"name": format!("shard {n}"), "conclusion": "success"}),
        );
    }
    for (name, conclusion) in [
        ("docs", json!("failure")),
        ("docs", json!(null)),
        ("test", json!("timed_out")),
    ] {
        let output = json!({"title": "Slow", "summary": "\u{1b}[31mtest_cart", "text": null});
        github.add(
            &runs,
            json!({"name": name, "conclusion": conclusion, "output": output}),
        );
    }
    forge
        .set_status(&commit, CommitState::Failure, &"Blocked 🙁\n".repeat(50))
        .unwrap();
    let own = github.list(&statuses).pop().unwrap();
    assert_eq!([&own["context"], &own["state"]], ["ralph", "failure"]);
    assert!(own["description"].as_str().unwrap().len() <= 140);

    let failed = || {
        Vec::from_iter(
            forge
                .failed_checks(&commit)
                .unwrap()
                .into_iter()
                .map(|it| format!("{}: {}", it.name, it.text)),
        )
    };
    assert_eq!(failed(), ["deploy: No room", "test: Slow\ntest_cart"]);
    github.fail_once(
        "GET /check-runs",
        Fault::Answer(answer(403, "Resource not accessible")),
    );
    assert_eq!(failed(), ["deploy: No room"]);
    assert_fails(
        forge.failed_checks(&"../../user".into()),
        ErrorKind::Refused,
        &["id of a commit"],
    );
}

#[test]
fn each_failure_has_its_kind() {
    let (_p, github, forge) = on_github();
    let fail = |response| {
        github.fail_once("GET /issues", Fault::Answer(response));
        forge.labelled_issues("ralph")
    };
    let echo = format!("Bad credentials: {}", GitHub::TOKEN);
    assert_fails(
        fail(answer(401, &echo)),
        ErrorKind::Login,
        &["expired", "RALPH_FORGE_TOKEN"],
    );
    assert_fails(
        fail(answer(403, "Not accessible")),
        ErrorKind::Refused,
        &["Not accessible", "scopes"],
    );
    assert_fails(
        fail(Response::new(503, "<html>")),
        ErrorKind::Unavailable,
        &["503"],
    );
    assert_fails(
        fail(Response::new(200, "[{\"numb")),
        ErrorKind::Unavailable,
        &["cannot be read"],
    );
    assert_fails(
        fail(Response::lost()),
        ErrorKind::Unavailable,
        &["not available"],
    );

    let now = Timestamp::now().as_second();
    let budget = |response: Response, left: u32, reset: i64| {
        let response = response.header(&format!("X-RateLimit-Remaining: {left}"));
        response.header(&format!("X-RateLimit-Reset: {reset}"))
    };
    let secondary = || answer(403, "You have exceeded a secondary rate limit");
    for (response, wait) in [
        (budget(answer(403, ""), 0, now + 900), 900),
        (budget(answer(429, ""), 0, now + 1_000_000), 3600),
        (budget(secondary(), 4000, now + 900), 60),
        (secondary().header("Retry-After: 300"), 300),
    ] {
        let kind = fail(response).unwrap_err().kind;
        let expected = now + wait..=Timestamp::now().as_second() + wait;
        assert!(
            matches!(kind, ErrorKind::RateLimited { until } if expected.contains(&until.as_second())),
            "{kind:?}"
        );
    }
}

#[test]
fn pages_and_redirects_stay_on_the_forge_and_come_to_an_end() {
    let (_p, github, forge) = on_github();
    let elsewhere = Server::start(|_| Response::new(200, "[]"));
    let page = |next: &str| {
        Response::new(200, r#"[{"name": "a"}]"#).header(&format!("Link: <{next}>; rel=\"next\""))
    };
    let moved = |to: &str| Response::new(301, "").header(&format!("Location: {to}"));
    for response in [page(&elsewhere.url("/")), moved(&elsewhere.url("/"))] {
        github.fail_once("GET /labels", Fault::Answer(response));
        assert_fails(
            forge.require_label("ralph"),
            ErrorKind::Refused,
            &["the token is not sent"],
        );
    }
    assert_eq!(elsewhere.requests().len(), 0);

    let labels = "/api/v3/repos/owner/shop/labels";
    github.fail_once("GET /labels", Fault::Answer(moved(labels)));
    forge.require_label("ralph").unwrap();
    for _ in 0..100 {
        github.fail_once(
            "GET /labels",
            Fault::Answer(page(&github.server.url(labels))),
        );
    }
    assert_fails(
        forge.require_label("ralph"),
        ErrorKind::Refused,
        &["100 pages"],
    );
}
