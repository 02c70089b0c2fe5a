//! What a reviewer is shown of a change.

use crate::project::{Project, strings};

/// Commits what `script` does.
fn changed(project: Project, script: &str) -> Project {
    project.sh(&format!(
        "rm -f private.txt; {script}; git add -A; git commit -qm Work"
    ));
    project
}

#[track_caller]
fn diff(project: &Project, first: &[&str], bytes: usize) -> String {
    let (from, to) = (project.rev("HEAD~"), project.rev("HEAD^{tree}"));
    let diff = project.repo().diff(&from, &to, &strings(first), bytes);
    let diff = diff.unwrap();
    assert!(diff.len() <= bytes, "{diff}");
    diff
}

#[track_caller]
fn assert_in_order(mut text: &str, parts: &[&str]) {
    let whole = text;
    for part in parts {
        let found = text.split_once(part);
        text = found
            .unwrap_or_else(|| panic!("no `{part}` in its place in:\n{whole}"))
            .1;
    }
}

#[test]
fn source_comes_first_and_lock_files_and_the_like_are_only_listed() {
    let project = changed(
        Project::new(),
        r"seq -f hidden%g 20000 > Cargo.lock; echo hidden > a.min.js; echo hidden > a.snap; printf 'hidden\0' > a.png
        echo words > A.md; echo check > a_test.go; echo source > b.go; echo wanted > 'z*'; echo other > zz; rm code",
    );
    let shown = diff(&project, &["z*"], 4000);
    let list = [
        "10 files changed, +20007 -9:\n z* | +1 -0, new\n",
        " code | +0 -9, deleted, not shown\n",
        " Cargo.lock | +20000 -0, new, lock file, not shown\n",
        " a.png | new, binary, not shown\n",
        " a.snap ",
        " a.min.js ",
    ];
    assert_in_order(&shown, &list);
    assert_in_order(
        &shown,
        &["+wanted", "+source", "+other", "+check", "+words"],
    );
    assert!(
        !shown.contains("hidden") && !shown.contains("[Cut"),
        "{shown}"
    );

    let asked = diff(&project, &["Cargo.lock", "code"], 4000);
    assert_in_order(&asked, &["+hidden1\n", "\n-9\n", "+source"]);
    for bytes in [0, 1, 50, 200, 500, 900] {
        diff(&project, &["Cargo.lock"], bytes);
    }
    let head = project.rev("HEAD");
    assert_eq!(project.repo().diff(&head, &head, &[], 2000).unwrap(), "");
}

#[test]
fn a_long_patch_is_cut_at_a_line_with_a_command_that_prints_it() {
    let script = "seq -f 'a%g.' 9000 > 'a b.c'; seq -f 'b%g.' 8000 > b.c; echo small > c.c";
    let project = changed(Project::new(), script);
    let shown = diff(&project, &[], 6000);
    assert_in_order(
        &shown,
        &["+a300.", ".\n[Cut: ", "+b300.", ".\n[Cut: ", "+small"],
    );
    let command = shown.split('`').nth(1).unwrap();
    assert!(project.sh(command).ends_with("+a9000."), "{command}");
}

#[test]
fn of_hundreds_of_files_the_largest_changes_get_a_useful_amount() {
    let project = changed(
        Project::new(),
        "mkdir vendor; for n in $(seq 300); do seq 500 > f$n.c; echo $n > vendor/$n.c; done
        seq -f main%g 900 > z.c; echo 1 > yarn.lock; echo check > z_test.c",
    );
    let shown = diff(&project, &[], 20_000);
    let list = [
        " z.c |",
        "more (source)",
        " yarn.lock |",
        "more (vendored)",
        "lists all files",
    ];
    assert_in_order(&shown, &list);
    assert_in_order(&shown, &["+main100\n", "+check", "more files are left out"]);
    assert!(
        (8..14).contains(&shown.matches("diff --git").count()),
        "{shown}"
    );
}

#[test]
fn only_the_base_can_call_a_file_generated() {
    let base = changed(
        Project::new(),
        r"printf 'api/* linguist-generated\n*.dat -diff\n' > .gitattributes
        mkdir api; echo 'own.go -linguist-generated' > api/.gitattributes; seq 50 > old.js",
    );
    let project = changed(
        base,
        r"printf 'a -diff\nb.go linguist-generated\n' >> .gitattributes; echo one > a; echo two > b.go
        echo '// Code generated. DO NOT EDIT.' > c.go; printf '//\0\nthree\n' > d.js; echo four > api/own.go
        mv old.js old.min.js; echo five >> old.min.js; echo hidden > api/made.go; echo hidden > api/x.dat",
    );
    let shown = diff(&project, &[], 8000);
    for part in [
        "+one", "+two", "+// Code", "+three", "+four", "+five", "+a -diff",
    ] {
        assert_in_order(&shown, &[part]);
    }
    assert_in_order(&shown, &[" api/made.go | +1 -0, new, generated, not shown"]);
    assert!(
        !shown.contains("hidden") && !shown.contains('\0'),
        "{shown}"
    );
}

#[test]
fn odd_paths_renames_and_links_have_their_patches() {
    let project = changed(
        Project::new(),
        r#"seq 9000 > "$(printf 'caf\351\n\001.c')"; echo two > ':"a" b\c'; mv code 'new code'; echo three >> 'new code'
        rm prd.json; ln -s four prd.json; mv .gitignore moved; rm .env"#,
    );
    let shown = diff(&project, &[], 6000);
    for part in [
        r" caf\xE9\x0A\x01.c |",
        "+two",
        "+three",
        "-open",
        "+four",
        "was .gitignore",
    ] {
        assert_in_order(&shown, &[part]);
    }
    assert_in_order(&shown, &["+100\n", r"-- $'caf\xe9\n\x01.c'` has all"]);
}

#[test]
fn a_huge_file_hides_no_other_and_the_usual_change_takes_two_commands() {
    let mut project = changed(Project::new(), "echo small > z.c");
    project.wrap_git(r#"case "$*" in *diff-tree*|*grep*) echo >> ~/calls; esac"#);
    diff(&project, &[], 4000);
    assert_eq!(project.sh("wc -l < ~/calls"), "2");

    let script = "head -c 50000000 /dev/zero | tr '\\0' x > a.c; echo more >> z.c";
    let shown = diff(&changed(project, script), &[], 4000);
    assert_in_order(&shown, &["+xxx", "more after them", "-- a.c`", "+more"]);
}
