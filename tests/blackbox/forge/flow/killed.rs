//! Many issues, while the daemons and Gitea are killed at random. `SOAK_SEED` picks other moments.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use ralph_ipc::DaemonKind;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

const ISSUES: u64 = 20;
/// Only a failing test takes this long.
const LIMIT: Duration = Duration::from_mins(10);

#[test]
#[ignore = "needs Gitea"]
fn twenty_issues_become_exactly_twenty_pull_requests() {
    let (mut p, gitea) = (project("gitea", &granting()), Gitea::start());
    p.set_user_key("queue", json!({"runs": 2}));
    gitea.connect(&mut p, "writer");
    for n in 1..=ISSUES {
        gitea.label(
            "owner",
            gitea.open_issue("owner", "Grant a wish", &format!("WISH-{n}")),
        );
    }
    p.ok(&["queue", "add", "--label", "ralph"]);

    let mut random = StdRng::seed_from_u64(soak_seed());
    let (began, mut kills) = (Instant::now(), [0; 4]);
    while followed(&p).len() < ISSUES as usize {
        assert!(
            began.elapsed() < LIMIT,
            "{}\n{}",
            p.ok(&["queue"]),
            inbox(&p)
        );
        // This waits for nothing: it only picks the moment.
        std::thread::sleep(Duration::from_millis(random.random_range(0..4_000)));
        // Gitea takes seconds to start, and would otherwise be down most of the time.
        let victim = random.random_range(0..10) / 3;
        kills[victim] += 1;
        match victim {
            0 => p.crash(&[DaemonKind::Executor]),
            1 => p.crash(&[DaemonKind::Committee]),
            2 => p.crash(&DaemonKind::BOTH),
            _ => gitea.restart(),
        }
        p.ok(&["queue", "resume"]);
    }
    println!(
        "kills of the executor, the committee, both and Gitea: {kills:?} in {:?}",
        began.elapsed()
    );

    let pulls = gitea.list("pulls?state=all");
    let closed_by = |pull: &Value| {
        let issue = text(&pull["body"])
            .lines()
            .next()
            .unwrap()
            .strip_prefix("Closes #")
            .unwrap();
        let branch = text(&pull["head"]["ref"]);
        assert_eq!(
            files(&p, &gitea.git_url("owner"), branch),
            [format!("WISH-{issue}")]
        );
        issue.parse::<u64>().unwrap()
    };
    assert_eq!(
        BTreeSet::from_iter(pulls.iter().map(closed_by)),
        BTreeSet::from_iter(1..=ISSUES)
    );
    // Gitea's own list may lack a branch that it was killed while taking.
    let branches = p.git(&["ls-remote", &gitea.git_url("owner"), "refs/heads/ralph/*"]);
    let runs = p.status()["runs"].take();
    let work_runs = runs
        .as_array()
        .unwrap()
        .iter()
        .filter(|run| run["finish"].is_null());
    assert_eq!(
        [pulls.len(), work_runs.count(), branches.lines().count()],
        [ISSUES as usize; 3]
    );
    assert_eq!(p.ok(&["queue", "--json"]).json::<Vec<Value>>().len(), 1);
}
