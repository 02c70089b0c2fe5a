//! Where the token comes from, and that it goes nowhere but to the forge.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use super::*;

#[test]
fn gh_is_asked_only_for_github_and_only_without_a_token() {
    let (mut p, github, _) = on_github();
    p.env.insert("RALPH_FORGE_TOKEN".into(), "two words".into());
    assert_fails(open(&p, ForgeKind::Github), ErrorKind::Login, &["one word"]);
    p.env.remove("RALPH_FORGE_TOKEN");
    assert_fails(
        open(&p, ForgeKind::Github),
        ErrorKind::Login,
        &["RALPH_FORGE_TOKEN", "gh is not installed"],
    );
    p.script("gh", "text", "exit 1");
    assert_fails(
        open(&p, ForgeKind::Github),
        ErrorKind::Login,
        &["gh auth login"],
    );

    let gh = format!(
        "#!/bin/sh\necho \"$*\" > \"$SCRATCH/asked\"; echo {}\n",
        GitHub::TOKEN
    );
    p.write_program(p.bin().join("gh"), &gh);
    assert_fails(open(&p, ForgeKind::Gitea), ErrorKind::Login, &["no token"]);
    assert_eq!(p.noted("asked"), None);
    open(&p, ForgeKind::Github)
        .unwrap()
        .require_label("ralph")
        .unwrap();
    let host = github.server.url("").replace("http://", "");
    assert_eq!(
        p.noted("asked").unwrap().trim(),
        format!("auth token --hostname {host}")
    );
}

#[test]
fn no_hook_helper_argument_or_file_gets_the_token_from_git() {
    let (mut p, github, _) = on_github();
    let commit = commit_file(&p, "a");
    let spy = p.bin().join("spy");
    let script = "#!/bin/sh\necho \"$0\" >> \"$SCRATCH/spied\"\n";
    for hook in [
        "pre-push",
        "reference-transaction",
        "post-index-change",
        "pre-auto-gc",
    ] {
        p.write_program(format!(".git/hooks/{hook}"), script);
    }
    p.write_program(&spy, script);
    let helper = format!("credential.{}.helper", github.server.url(""));
    for key in [
        "core.fsmonitor",
        "core.askPass",
        "credential.helper",
        &helper,
    ] {
        p.git(&["config", key, spy.to_str().unwrap()]);
    }
    p.git(&["config", "--global", "trace2.configParams", "*"]);
    p.git(&[
        "config",
        "--global",
        "trace2.eventTarget",
        p.scratch("events").to_str().unwrap(),
    ]);
    // The trace has every program's arguments.
    for name in ["GIT_TRACE", "GIT_TRACE_CURL"] {
        p.env.insert(name.into(), p.scratch("trace").into());
    }
    p.env.insert("GIT_TRACE_REDACT".into(), "0".into());
    p.env.insert("SSH_ASKPASS".into(), spy.into());

    let forge = open(&p, ForgeKind::Github).unwrap();
    forge.push(&commit, "ralph/a").unwrap();
    forge.fetch("main").unwrap();
    github.fail_once("GET /info/refs", Fault::Answer(Response::new(401, "")));
    assert_fails(forge.fetch("main"), ErrorKind::Login, &["expired"]);

    assert_eq!(p.noted("spied"), None);
    assert_has(&p.read(p.scratch("trace")), &["git push", "Authorization"]);
    let encoded = STANDARD.encode(format!("x-access-token:{}", GitHub::TOKEN));
    let mut grep = p.command("grep");
    let found = grep
        .args(["-rlF", "-e", GitHub::TOKEN, "-e", &encoded])
        .arg(p.root())
        .output();
    assert_eq!(String::from_utf8_lossy(&found.unwrap().stdout), "");
}

#[test]
fn git_takes_the_token_to_no_other_server() {
    let (p, github, forge) = on_github();
    let elsewhere = Server::start(|_| Response::new(404, ""));
    let location = format!(
        "Location: {}",
        elsewhere.url("/owner/shop.git/info/refs?service=git-upload-pack")
    );
    p.git(&[
        "config",
        &format!("http.{}.followRedirects", github.server.url("/owner")),
        "true",
    ]);
    github.fail_once(
        "GET /info/refs",
        Fault::Answer(Response::new(301, "").header(&location)),
    );
    assert_fails(forge.fetch("main"), ErrorKind::NotFound, &["301"]);
    assert_eq!(elsewhere.requests().len(), 0);

    // The remote changes after the forge was opened.
    p.git(&[
        "remote",
        "set-url",
        "origin",
        &elsewhere.url("/owner/shop.git"),
    ]);
    assert_fails(
        forge.push(&commit_file(&p, "a"), "ralph/a"),
        ErrorKind::NotFound,
        &[],
    );
    let requests = elsewhere.requests();
    assert!(
        !requests.is_empty()
            && requests
                .iter()
                .all(|it| !it.headers.contains_key("authorization"))
    );
}

/// Runs a story, and returns the environments of its agent, gate, git hook and notifier, and what the agent read.
fn seen_in_a_run(p: &mut Project) -> String {
    p.env
        .insert("RALPH_FORGE_TOKEN".into(), GitHub::TOKEN.into());
    let note = |name: &str| format!("env > \"$SCRATCH/{name}\"");
    p.stories(1).gate(&note("gate"));
    p.agent(&format!(
        "{}; cat ~/.config/gh/hosts.yml >> \"$SCRATCH/agent\"; work; claim",
        note("agent")
    ));
    p.set("notify", json!([{"command": note("notifier")}]));
    p.write_program(
        ".git/hooks/pre-commit",
        &format!("#!/bin/sh\n{}\n", note("hook")),
    );
    p.run(&[]).exits(DONE);
    p.await_note("notifier");
    p.ok(&["shutdown"]);
    let seen = ["agent", "gate", "hook", "notifier"].map(|name| p.noted(name).unwrap());
    seen.iter().for_each(|it| assert_has(it, &["RALPH_RUN="]));
    assert_lacks(&seen.concat(), &[GitHub::TOKEN]);
    seen[..3].concat()
}

#[test]
fn no_unconfined_program_of_a_run_gets_the_token() {
    let mut p = Project::new();
    p.unconfined();
    assert_lacks(&seen_in_a_run(&mut p), &["RALPH_FORGE_TOKEN"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_confined_step_gets_neither_the_token_nor_the_login_of_gh() {
    let mut p = Project::new();
    p.confined().passing(&["RALPH_FORGE_TOKEN"]);
    p.write(
        p.home().join(".config/gh/hosts.yml"),
        "oauth_token: made-up-for-gh",
    );
    for name in ["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN"] {
        p.env.insert(name.into(), "made-up-for-gh".into());
    }
    assert_lacks(&seen_in_a_run(&mut p), &["made-up-for-gh"]);
}
