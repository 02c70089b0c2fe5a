//! Each operation is cut short at its git commands in turn, and then run again.

use ralph_git::{Checkout, Result};

use crate::project::{BRANCH, Project, Run, guarded};

/// Once `~/fuse` has counted down, git dies as if killed while it held the index.
const FUSE: &str = r#"if [ -e ~/fuse ]; then
    read left < ~/fuse
    if [ $left = 0 ]; then [ -z "$GIT_INDEX_FILE" ] || : > "$GIT_INDEX_FILE.lock"; exit 137; fi
    echo $((left - 1)) > ~/fuse
fi"#;

/// Everything that a user would look at.
const OUTCOME: &str =
    "git branch --show-current; git log --branches --format='%T %s %D' | sort; git status --porcelain
    grep -r --exclude-dir=.git . | sort";

fn wrapped(script: &str) -> Project {
    let mut project = Project::after(script);
    project.wrap_git(FUSE);
    project
}

fn underway() -> Run {
    let mut run = wrapped(":").take();
    run.turn("echo 1 > first; sed -i s/1/one/ code");
    run.checkpoint();
    run
}

/// Cutting `operation` short and running it again ends as the uncut one does. It is cut at every fourth
/// command, or with `EVERY_CUT` set, at each.
fn survives(mut run: Run, operation: impl Fn(&mut Run) -> Result<()>) {
    run.sh("mkdir ~/before; cp -a . ~/before/tree; cp -a ~/state ~/before/state");
    let outcome = |run: &mut Run| {
        let tree = run.checkout.snapshot().unwrap();
        format!("{tree}\n{}", run.sh(OUTCOME))
    };
    operation(&mut run).unwrap();
    let expected = outcome(&mut run);
    let stride = if std::env::var_os("EVERY_CUT").is_some() {
        1
    } else {
        4
    };
    for commands in (0..).step_by(stride) {
        run.sh("find . -mindepth 1 -delete; rm -r ~/state; cp -a ~/before/tree/. .; cp -a ~/before/state ~/state");
        run.reopen();
        run.sh(&format!("echo {commands} > ~/fuse"));
        let was_cut = operation(&mut run).is_err();
        run.sh("rm ~/fuse");
        run.reopen();
        operation(&mut run).unwrap();
        assert_eq!(outcome(&mut run), expected, "cut after {commands} commands");
        if !was_cut {
            assert!(commands > 5, "the fuse never blew");
            break;
        }
    }
}

#[test]
fn take() {
    let run = wrapped(
        "git switch -qc ralph/work; echo 1 | tee first prd.json; git add first prd.json; git commit -qm Old",
    )
    .take();
    run.sh("git switch -q main; echo new > prd.json");
    let repo = run.repo();
    survives(run, |run| {
        (run.checkout, run.base) =
            Checkout::take(repo.clone(), &run.state_dir(), BRANCH, guarded())?;
        Ok(())
    });
}

#[test]
fn repair() {
    let run = underway();
    run.agent("git switch -q main; echo 2 > second; sed -i s/9/nine/ code; git add -A; git commit -qm Mine");
    survives(run, |run| run.checkout.repair(&run.base, "turn").map(drop));
}

#[test]
fn reset() {
    let mut run = underway();
    run.turn("echo deps >> .gitignore; echo x | tee deps new private.txt; rm code");
    run.base = run.rev("main");
    survives(run, |run| run.checkout.reset(&run.base).map(drop));
}

fn adopts(agent: &str) {
    let mut run = underway();
    run.agent(agent);
    let (head, tree) = run.leave();
    run.sh("sed -i s/5/five/ code; echo idea > todo; git mv first moved");
    survives(run, |run| {
        run.checkout.adopt(&run.base, &head, &tree).map(drop)
    });
}

#[test]
fn adopt() {
    adopts("echo x > new; sed -i s/9/nine/ code");
}

#[test]
fn adopt_over_an_agents_commit() {
    adopts("echo x > new; sed -i s/9/nine/ code; git add new code; git commit -qm Agents");
}

#[test]
fn commit_all() {
    let run = underway();
    run.sh("echo x | tee new prd.json private.txt");
    survives(run, |run| {
        run.checkout.commit_all("All", &guarded()).map(drop)
    });
}
