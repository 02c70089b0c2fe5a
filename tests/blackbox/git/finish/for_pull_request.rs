//! The finishing run that the queue asks for before it opens a pull request.

use ralph_ipc::request::{Sender, StartRun};
use ralph_ipc::{Home, socket};
use ralph_model::finish::{FinishMode, FinishRequest};
use ralph_model::settings::{RunInput, RunOptions};

use super::*;

#[tokio::test]
async fn it_keeps_a_checked_commit_and_moves_no_ref_of_the_users() {
    let p = Project::new();
    done(&p, "linger; give_up 'it only keeps the daemons up'");
    let run = serde_json::from_value(p.newest()).unwrap();
    let theirs = p.write("theirs.txt", "theirs\n").commit("Their work");
    p.git(&["update-ref", "refs/remotes/origin/main", "main"]);
    p.git(&["reset", "-q", "--hard", "main^"]);
    p.ok(&["run", "Keep the checkout", "--detach"]);
    p.lingering();
    let refs = || p.git(&["for-each-ref", "refs/heads", "refs/remotes"]);
    let before = refs();

    let request = FinishRequest::of(&run, FinishMode::Pr, "refs/remotes/origin/main");
    let start = StartRun {
        options: Box::new(RunOptions {
            dir: p.dir.clone(),
            input: RunInput::Finish(request),
            ..RunOptions::default()
        }),
        env: p
            .env
            .iter()
            .map(|(name, value)| (name, value.to_string_lossy()))
            .collect(),
        sender: Sender::default(),
    };
    let id = socket::call(&Home::at(&p.state), &start).await.unwrap();
    p.ok(&["wait", "--run", id.as_str()]);

    p.git(&["gc", "-q", "--prune=now"]);
    let commit = p.newest()["finish"]["commit"].as_str().unwrap().to_owned();
    assert_eq!(p.git(&["rev-parse", &format!("{commit}~2")]), theirs);
    let files = p.git(&["diff", "--name-only", &theirs, &commit]);
    assert_eq!(files, "S1.txt\nS2.txt\nprd.json\nshared.txt");
    assert_eq!(refs(), before);
    assert_nothing_is_left(&p);
}
