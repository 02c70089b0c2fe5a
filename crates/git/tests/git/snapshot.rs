use crate::project::{Project, Run};

#[test]
fn a_snapshot_holds_the_work_and_nothing_else() {
    let mut run = Run::new();
    run.sh(
        "echo x >> code; echo y > new; echo z > new.log; echo done > prd.json; touch progress.txt private.txt
        mkdir -p .ralph/prompts; touch .ralph/prompts/review.md",
    );
    let before = run.status();
    assert_eq!(run.work(), "~code +new");
    assert_eq!(run.status(), before);
}

#[test]
fn what_an_agent_does_to_the_index_changes_nothing() {
    let mut run = Run::new();
    run.turn(
        "git add -f .env private.txt; git update-index --assume-unchanged code; echo x >> code
        git update-index --skip-worktree .gitignore; echo y >> .gitignore",
    );
    assert_eq!(run.work(), "~.gitignore ~code");
    assert_eq!(run.status(), "M .gitignore, M code, ?? private.txt");
}

#[test]
fn what_was_ignored_stays_so_whatever_becomes_of_the_patterns() {
    let mut run = Project::after(
        "mkdir -p sub/build logs ~/.config/git; printf '/build/\\n!keep.log\\n*.{a,b}\\n' > sub/.gitignore; git add sub
        git commit -qm Sub; touch sub/build/old logs/old.log; echo '*.swp' > ~/.config/git/ignore; echo tmp > .git/info/exclude",
    )
    .take();
    run.turn(
        "rm .gitignore sub/.gitignore .git/info/exclude ~/.config/git/ignore; mkdir build
        touch sub/build/new sub/keep.log sub/x.a sub/new.log logs/code build/x a.swp tmp",
    );
    run.reopen();
    assert_eq!(
        run.work(),
        "-.gitignore +build/x +logs/code -sub/.gitignore +sub/keep.log +sub/x.a"
    );
    let saved = run.checkout.rescue("x", "Save").unwrap();
    assert!(!run.sh(&format!("git ls-tree -r {saved}")).contains(".env"));
    run.reset();
    assert!(run.read(".env") == "secret" && run.has("sub/build/old") && run.has("sub/build/new"));
}

#[test]
fn files_that_a_later_attempt_ignores_are_not_work() {
    let mut run = Run::new();
    run.turn("mkdir deps; touch deps/a");
    assert_eq!(run.work(), "+deps/a");
    run.turn("echo deps >> .gitignore");
    assert_eq!(run.work(), "~.gitignore");
}

#[test]
fn an_edit_of_the_same_size_in_the_same_second_is_seen() {
    let mut run = Run::new();
    for n in 0..5 {
        run.turn(&format!("echo {n} > count"));
        run.checkpoint();
        assert_eq!(run.sh("git show HEAD:count"), n.to_string());
    }
}

#[test]
fn any_name_works() {
    let names = r#"for n in "-f" ":(top)x" "*" "$(printf 'a\nb')" "$(printf '\377')" '"q" '; do echo x$1 > "./$n$1"; done"#;
    let mut run = Project::after(&format!("set -- mine; {names}")).take();
    let before = run.status();
    run.reopen();
    run.turn(&format!("git clean -qf; {names}"));
    assert_eq!(run.work().matches('+').count(), 6);
    run.reset();
    assert_eq!(run.status(), before);
}

#[test]
fn files_folders_and_links_may_take_each_others_places() {
    let shapes = [
        "echo x > it",
        "mkdir it; echo x > it/a",
        "ln -s ../outside it",
        "mkdir -p it/a; echo x > it/a/b",
        "mkfifo it",
    ];
    let expected = ["it", "it/a", "it", "it/a/b", ""];
    for from in &shapes[..4] {
        let mut run = Project::after(&format!(
            "mkdir ../outside; echo precious > ../outside/a; {from}; git add it; git commit -qm It"
        ))
        .take();
        for (to, expected) in shapes.iter().zip(expected) {
            run.turn(&format!("rm -r it; {to}"));
            let tree = run.checkout.snapshot().unwrap();
            assert_eq!(
                run.sh(&format!("git ls-tree -r --name-only {tree} it")),
                expected,
                "{from} -> {to}"
            );
            run.reset();
            assert_eq!(
                [run.status(), run.read("../outside/a")],
                ["?? private.txt", "precious"],
                "{from} -> {to}"
            );
            run.sh("rm -rf it.ralph-kept");
        }
    }
}

#[test]
fn nested_repositories_are_in_no_snapshot() {
    let mut run = Project::after("git init -q theirs; touch theirs/a").take();
    run.turn("git init -q cloned; touch cloned/a new");
    assert_eq!(run.work(), "+new");
    run.reset();
    assert!(run.has("theirs/a") && run.has("cloned/a"));
}

#[test]
fn submodules_are_added_moved_and_put_back() {
    let mut run = Project::after("git clone -q . ../library").take();
    run.turn("git -c protocol.file.allow=always submodule -q add ../library lib");
    assert_eq!(run.work(), "+.gitmodules +lib");
    run.checkpoint();
    run.turn("cd lib; touch scrap; git commit -q --allow-empty -m Bump");
    assert_eq!(run.work(), "~lib");
    run.reset();
    assert_eq!(run.work(), "");
    assert_eq!(
        run.sh("cd lib; test -e scrap; git log -1 --format=%s --glob=refs/ralph"),
        "Bump"
    );
}

#[test]
fn the_users_file_too_large_to_copy_is_never_touched() {
    let mut run = Project::after("truncate -s 1G data").take();
    run.turn("echo x >> data");
    assert_eq!(run.work(), "");
    run.reset();
    assert!(run.has("data"));
}

#[test]
fn pruned_objects_and_a_torn_index_are_survived() {
    let mut run = Run::new();
    run.turn("echo x > new");
    run.work();
    run.turn("git gc -q --prune=now");
    run.checkpoint();
    run.sh(
        "echo y > newer; rm ../state/index; echo torn > ../state/index; touch ../state/index.lock",
    );
    run.reopen();
    assert_eq!(run.work(), "+newer");
}
