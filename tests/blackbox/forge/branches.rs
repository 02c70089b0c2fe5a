//! Fetching and pushing, over HTTP to the mock of GitHub.

use std::thread;

use super::*;

fn remote_refs(p: &Project, github: &GitHub) -> String {
    p.git(&[
        "--git-dir",
        &github.git_dir(),
        "for-each-ref",
        "--format=%(refname)",
    ])
}

#[test]
fn a_push_moves_one_branch_forward_whatever_is_configured() {
    let (p, github, forge) = on_github();
    let start = p.head();
    let (first, second) = (commit_file(&p, "a"), commit_file(&p, "b"));
    p.git(&["tag", "-a", "-m", "One", "v1"]);
    for (key, value) in [
        ("push.followTags", "true"),
        ("push.gpgSign", "true"),
        ("push.pushOption", "merge"),
        ("remote.origin.mirror", "true"),
        ("remote.origin.push", "+refs/*:refs/*"),
    ] {
        p.git(&["config", key, value]);
    }
    for commit in [&first, &second, &second, &first] {
        forge.push(commit, "ralph/a").unwrap();
    }
    assert_eq!(
        remote_refs(&p, &github),
        "refs/heads/main\nrefs/heads/ralph/a"
    );

    p.git(&["reset", "--quiet", "--hard", &start]);
    let other = commit_file(&p, "c");
    assert_fails(
        forge.push(&other, "ralph/a"),
        ErrorKind::Behind,
        &["never forces"],
    );
    assert_eq!(forge.fetch("ralph/a").unwrap().unwrap().commit, second);
    assert_fails(
        forge.push(&"".into(), "ralph/a"),
        ErrorKind::Refused,
        &["id of a commit"],
    );
    assert_fails(
        forge.push(&other, "a:b"),
        ErrorKind::Refused,
        &["name of a git branch"],
    );

    github.fail_once("POST /git-receive-pack", Fault::LostReply);
    assert_fails(
        forge.push(&other, "ralph/b"),
        ErrorKind::Unavailable,
        &["origin/ralph/b"],
    );
    forge.push(&other, "ralph/b").unwrap();
}

#[test]
fn a_fetch_gets_one_branch_past_a_stale_lock_and_beside_others() {
    let (p, github, forge) = on_github();
    assert_eq!(forge.fetch("nowhere").unwrap(), None);
    p.write(".git/refs/remotes/origin/main.lock", "");
    p.git(&["config", "remote.origin.tagOpt", "--tags"]);
    p.git(&[
        "config",
        "--add",
        "remote.origin.fetch",
        "+refs/heads/main:refs/heads/copy",
    ]);
    for name in ["a", "b", "c"] {
        let commit = commit_file(&p, name);
        p.git(&[
            "push",
            "--quiet",
            &github.git_dir(),
            "main",
            &format!("main:refs/tags/{name}"),
        ]);
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    let fetched = forge.fetch("main").unwrap().unwrap();
                    assert_eq!(
                        (&*fetched.name, &fetched.commit),
                        ("refs/remotes/origin/main", &commit)
                    );
                });
            }
        });
    }
    assert_eq!(
        p.git(&["for-each-ref", "--format=%(refname)"]),
        "refs/heads/main\nrefs/remotes/origin/main"
    );
}

#[test]
fn each_failure_of_git_has_its_kind() {
    let (_p, github, forge) = on_github();
    for (status, kind) in [
        (401, ErrorKind::Login),
        (403, ErrorKind::Refused),
        (404, ErrorKind::NotFound),
        (502, ErrorKind::Unavailable),
    ] {
        github.fail_once("GET /info/refs", Fault::Answer(Response::new(status, "")));
        assert_fails(
            forge.fetch("main"),
            kind,
            &["origin/main cannot be fetched"],
        );
    }
}

#[test]
fn an_ssh_remote_uses_the_users_ssh_with_no_prompt_and_no_token() {
    let (p, github, _) = on_github();
    let script = format!(
        "#!/bin/sh\nenv > \"$SCRATCH/ssh\"\n[ ! -e \"$SCRATCH/locked\" ] || {{ echo 'Permission denied (publickey).' >&2; exit 255; }}\n\
         exec git receive-pack {}\n",
        github.git_dir()
    );
    p.write_program(p.bin().join("own-ssh"), &script);
    p.git(&["config", "core.sshCommand", "own-ssh"]);
    p.git(&["config", "ssh.variant", "simple"]);
    p.git(&[
        "config",
        "url.git@127.0.0.1:.pushInsteadOf",
        &github.server.url("/"),
    ]);
    let forge = open(&p, ForgeKind::Github).unwrap();
    forge.push(&commit_file(&p, "a"), "ralph/a").unwrap();
    assert_has(&remote_refs(&p, &github), &["ralph/a"]);
    let seen = p.noted("ssh").unwrap();
    assert_has(&seen, &["SSH_ASKPASS=false", "SSH_ASKPASS_REQUIRE=force"]);
    assert_lacks(&seen, &[GitHub::TOKEN, "Authorization"]);

    p.note("locked");
    assert_fails(
        forge.push(&commit_file(&p, "b"), "ralph/a"),
        ErrorKind::Login,
        &["without a prompt"],
    );
}

#[test]
fn the_remote_is_origin_or_the_only_one() {
    let (p, github, _) = on_github();
    let url = github.server.url("/owner/shop.git");
    p.git(&["remote", "remove", "origin"]);
    assert_fails(
        open(&p, ForgeKind::Github),
        ErrorKind::Refused,
        &["git remote add"],
    );
    p.git(&[
        "config",
        &format!("url.{}.insteadOf", github.server.url("/")),
        "work:",
    ]);
    p.git(&["remote", "add", "upstream", "work:owner/shop.git"]);
    let fetched = open(&p, ForgeKind::Github).unwrap().fetch("main").unwrap();
    assert_eq!(fetched.unwrap().name, "refs/remotes/upstream/main");
    p.git(&["remote", "add", "backup", &url]);
    assert_fails(
        open(&p, ForgeKind::Github),
        ErrorKind::Refused,
        &["backup, upstream"],
    );
}
