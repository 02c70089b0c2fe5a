use ralph_git::{Error, Screener};
use ralph_model::Env;

use crate::project::{Project, Run};

const SECRET: &str = "made-up-0123456789";

/// Defines `key NAME`, which prints a made-up private key.
const KEY: &str = r#"key() { printf -- '-----BEGIN %s-----\n%s\n%s\n-----END %s-----\n' 'PRIVATE KEY' \
    madeUp0123456789madeUp0123456789madeUp0123456789 "madeUp0123456789madeUp0123456789madeUp01$1" 'PRIVATE KEY'; }"#;

fn after(script: &str) -> Run {
    let mut project = Project::new();
    project.env.set("SHOP_KEY", SECRET);
    project.sh(script);
    project.take()
}

fn is_in_the_object_store(run: &Run) -> bool {
    run.sh("git cat-file --batch --batch-all-objects")
        .contains(SECRET)
}

#[test]
fn a_secret_reaches_no_object_and_is_moved_away_when_the_work_is_dropped() {
    let mut run = after(":");
    run.turn("mkdir conf; echo $SHOP_KEY | tee -a code conf/new private.txt; echo $SHOP_KEY > prd.json; touch fine");
    assert_eq!(run.work(), "+fine");
    let files = ["code", "conf/new"];
    assert_eq!(
        run.checkout.withheld(),
        files.map(|file| format!("{file} (the value of SHOP_KEY)"))
    );

    run.checkout.rescue("x", "Save").unwrap();
    run.reset();
    assert!(!is_in_the_object_store(&run) && run.checkout.withheld().is_empty());
    assert_eq!(
        [run.status(), run.read("private.txt")],
        ["?? private.txt", "mine"]
    );
    let kept = run.sh("cd .git/ralph/withheld; grep -rl $SHOP_KEY | cut -d/ -f2- | sort | xargs");
    assert_eq!(kept, "code conf/new prd.json private.txt");
    let notes = run.checkout.take_notes().join("\n");
    assert!(
        notes.contains(".git/ralph/withheld/") && !notes.contains(SECRET) && !run.has("conf"),
        "{notes}"
    );
}

#[test]
fn an_agents_own_commit_does_not_make_a_secret_the_repositorys() {
    for then in [":", "git switch -qc other", "git switch -q main"] {
        let mut run = after(":");
        run.turn(&format!(
            "echo $SHOP_KEY >> code; touch fine; git add code fine; git commit -qm Mine; {then}"
        ));
        assert_eq!(run.work(), "+fine", "{then}");
        assert_eq!(
            run.checkout.withheld(),
            ["code (the value of SHOP_KEY)"],
            "{then}"
        );
    }
}

#[test]
fn an_agents_commit_with_a_secret_is_under_no_ref_and_can_be_had_back() {
    let in_a_file = "echo $SHOP_KEY > leak; git add leak; git commit -qm Mine";
    let scripts = [
        in_a_file.to_owned(),
        format!("{in_a_file}; git rm -q leak; git commit -qm Oops"),
        format!("git switch -q main; {in_a_file}; git switch -q -"),
        "git commit -q --allow-empty -m \"Mine, with $SHOP_KEY\"".to_owned(),
    ];
    for script in scripts {
        let mut run = after(":");
        run.turn(&format!(
            "{script}; touch fine; git add fine; git commit -qm More"
        ));
        assert_eq!(run.work(), "+fine", "{script}");
        let history = run.sh("git log --all --patch");
        assert!(
            !history.contains(SECRET) && history.contains("hold the value of SHOP_KEY"),
            "{history}"
        );

        let file = history
            .lines()
            .map(str::trim)
            .find(|line| line.ends_with(".pack"))
            .unwrap();
        let tip = history
            .split_once("make a branch at ")
            .unwrap()
            .1
            .split(['.', ' '])
            .next()
            .unwrap();
        run.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
        assert!(!is_in_the_object_store(&run), "{script}");
        assert!(
            run.sh(&format!(
                "git unpack-objects -q < '{file}'; git log --patch {tip}"
            ))
            .contains(SECRET)
        );
    }
}

#[test]
fn what_the_repository_holds_already_is_not_withheld() {
    let mut run = after(&format!(
        "{KEY}; key A > old.pem; echo $SHOP_KEY > example; git add old.pem example; git commit -qm Add"
    ));
    run.turn(&format!(
        "{KEY}; mv old.pem moved.pem; cp example copy; key B > new.pem"
    ));
    assert_eq!(run.work(), "+copy +moved.pem -old.pem");
    assert_eq!(run.checkout.withheld(), ["new.pem (a private key)"]);
}

#[test]
fn a_file_is_work_again_once_it_is_clean_ignored_or_allowed() {
    let mut run = after(":");
    run.turn("mkdir -p keys node_modules; for f in a b keys/c; do echo $SHOP_KEY > $f; done");
    assert_eq!(run.work(), "");
    run.checkout.screen_with(&Env::default(), &[]).unwrap();
    assert_eq!(
        run.work(),
        "",
        "it is a secret still when the variable has gone"
    );

    let env = run.env.clone();
    run.checkout
        .screen_with(&env, &["keys/".into(), "node_modules".into()])
        .unwrap();
    run.turn("echo clean > a; echo b >> .gitignore; touch node_modules/d");
    assert_eq!(run.work(), "~.gitignore +a +keys/c +node_modules/d");
    assert!(run.checkout.withheld().is_empty());
}

#[test]
fn a_huge_file_is_never_hashed_unless_git_lfs_takes_it() {
    let mut run = after(
        "echo '*.big filter=lfs' > .gitattributes; git add .gitattributes; git commit -qm Add",
    );
    run.turn("truncate -s 105M dump.bin code a.big");
    assert_eq!(run.work(), "");
    assert_eq!(
        run.checkout.withheld()[2],
        "dump.bin (105 MiB, where the limit is 50)"
    );
    assert_eq!(
        run.sh("git cat-file --batch-check='%(objectsize)' --batch-all-objects | awk '$1 > 1000'"),
        ""
    );

    run.sh("git config filter.lfs.clean 'wc -c'");
    assert_eq!(run.work(), "+a.big");
}

#[test]
fn a_huge_file_that_is_tracked_may_change_or_move() {
    let run = after(
        "git config core.compression 0; truncate -s 51M data; git add data; git commit -qm Add",
    );
    let mut screen = Screener::new(&run.env);
    run.sh("mv data moved; truncate -s 52M data other");
    let refused = screen
        .refused(run.checkout.repo(), &["data", "moved", "other"])
        .unwrap();
    assert_eq!(refused, ["other (52 MiB, where the limit is 50)"]);
}

#[test]
fn a_new_folder_of_very_many_files_is_withheld_as_one() {
    let mut run = after(":");
    run.turn("mkdir -p app/store/a app/store/b; touch app/main; cd app/store; seq 5001 | sed 's,.*,a/& b/&,' | xargs touch");
    assert_eq!(run.work(), "+app/main");
    assert_eq!(run.checkout.withheld(), ["app/store (10002 new files)"]);
}

#[test]
fn a_cache_is_named_once_and_not_walked_again() {
    let mut run = after(":");
    run.turn("mkdir -p web/node_modules/a/node_modules .pnpm-store; touch web/node_modules/a/node_modules/b .pnpm-store/c web/d");
    assert_eq!(run.work(), "+web/d");
    let caches = [".pnpm-store (a cache)", "web/node_modules (a cache)"];
    assert_eq!(run.checkout.left_out(), caches);
    assert!(run.checkout.take_notes()[0].contains(&caches.join(", ")));

    run.wrap_git(r#"case "$*" in *ls-files*) "$git" "$@" >> ~/listed;; esac"#);
    run.reopen();
    assert_eq!(run.work(), "+web/d");
    assert!(
        run.checkout.take_notes().is_empty() && !run.read("../listed").contains("node_modules")
    );
}

#[test]
fn what_the_gates_write_counts_as_ignored_unless_it_is_tracked() {
    let mut run = after(":");
    run.turn("echo $SHOP_KEY | tee -a code report.txt");
    run.work();
    run.checkout.ignore_withheld_output().unwrap();
    run.sh("echo more >> report.txt");
    assert_eq!(run.work(), "");
    assert_eq!(run.checkout.withheld(), ["code (the value of SHOP_KEY)"]);
    assert_eq!(
        run.checkout.left_out(),
        ["report.txt (the value of SHOP_KEY)"]
    );
}

#[test]
fn a_pause_makes_neither_the_attempts_secret_the_users_nor_the_users_the_attempts() {
    let mut run = after(":");
    run.turn("echo $SHOP_KEY > agents");
    run.hand_to_user("echo $SHOP_KEY > persons");
    assert_eq!(run.checkout.withheld(), ["agents (the value of SHOP_KEY)"]);

    let (head, tree) = run.leave();
    run.sh("echo $SHOP_KEY >> code");
    let base = run.base.clone();
    for _ in 0..2 {
        let refusal = run.checkout.adopt(&base, &head, &tree).unwrap_err();
        assert!(
            matches!(&refusal, Error::NotCommittable { files } if files[0].starts_with("code ")),
            "{refusal}"
        );
    }
    assert!(!is_in_the_object_store(&run));
    run.sh("git commit -qm Meant code");
    assert_eq!(
        run.checkout.adopt(&base, &head, &tree).unwrap().base,
        run.rev("HEAD")
    );
}

#[test]
fn an_ignored_file_is_not_redacted() {
    let mut run = after(
        "mkdir -p .ralph/agent; echo kept > .ralph/agent/memories.md; git add .ralph; git commit -qm Add",
    );
    let mut redact = |file: &str| {
        run.checkout
            .redact_file(file.as_ref(), SECRET.as_bytes())
            .unwrap()
    };
    assert_eq!(
        [redact("prd.json"), redact("ignored.log")],
        [Some(b"REDACTED_SHOP_KEY".to_vec()), None]
    );

    run.sh("echo $SHOP_KEY >> .ralph/agent/memories.md");
    let root = run.root.clone();
    run.checkout
        .redact_shared(&root, ".ralph/agent/memories.md".as_ref())
        .unwrap();
    assert_eq!(
        run.read(".ralph/agent/memories.md"),
        "kept REDACTED_SHOP_KEY"
    );
}

#[test]
fn a_secret_in_a_file_that_cannot_be_decoded_keeps_the_file_out_of_the_commit() {
    let utf16: Vec<_> = SECRET.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for (bytes, is_committed) in [
        (b"caf\xe9".to_vec(), true),
        ([b"caf\xe9 ", SECRET.as_bytes()].concat(), false),
        (utf16, false),
    ] {
        let mut run = after(":");
        let file = std::path::PathBuf::from("prd.json");
        let without = run.checkout.stage(&[]).unwrap();
        std::fs::write(run.root.join(&file), &bytes).unwrap();
        assert_eq!(run.checkout.redact_file(&file, &bytes).unwrap(), None);
        assert_eq!(
            run.checkout.stage(&[file]).unwrap() != without,
            is_committed
        );
        let notes = run.checkout.take_notes().concat();
        assert_eq!(notes.contains("Left prd.json out"), !is_committed);
    }
}

#[test]
fn a_secret_in_a_files_name_counts_unless_the_repository_has_such_a_name() {
    let mut run = after(":");
    run.turn("touch fine $SHOP_KEY.txt");
    assert_eq!(run.work().as_str(), "+fine");
    assert_eq!(run.checkout.withheld().len(), 1);

    let mut run =
        after("mkdir $SHOP_KEY; touch $SHOP_KEY/old; git add $SHOP_KEY; git commit -qm Add");
    run.turn("touch $SHOP_KEY/new");
    assert_eq!(run.work(), format!("+{SECRET}/new"));
}

#[test]
fn a_package_store_stays_out_and_the_settings_beside_it_do_not() {
    let mut run = after(":");
    run.turn(
        "mkdir -p .m2/repository web/.yarn/cache repository
        touch .m2/repository/a.jar .m2/settings.xml web/.yarn/cache/a.zip repository/a",
    );
    assert_eq!(run.work(), "+.m2/settings.xml +repository/a");
    assert_eq!(
        run.checkout.left_out(),
        [".m2/repository (a cache)", "web/.yarn/cache (a cache)"]
    );
}
