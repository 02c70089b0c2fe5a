use std::fs;
use std::path::Path;

use jiff::civil::date;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ralph_files::state_files::PROGRESS;

use super::*;

const LOG: &str =
    "## Codebase Patterns\n- Use cents\n\n---\n\n## 2026-01-02 03:04 - US-1\n- Cart\n---\n";

fn entry(words: &str) -> ProgressEntry<'_> {
    ProgressEntry {
        date: date(2026, 1, 2).at(3, 4, 5, 0),
        id: words,
        title: words,
        summary: words,
        files: &[],
    }
}

fn after_turn(found: &str) -> (String, bool) {
    let (notes, restored) = reconcile(Some(LOG.as_bytes()), Some(found.as_bytes()));
    (String::from_utf8(notes.unwrap()).unwrap(), restored)
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}

fn latin1(text: &str) -> Vec<u8> {
    text.chars().map(|c| u8::try_from(c).unwrap()).collect()
}

#[test]
fn notes_in_utf16_become_utf8_with_what_a_turn_adds() {
    let log = LOG.replace("cents", "céntimos");
    let kept = utf16(&log);
    for (found, expected, is_restored) in [
        (
            [&kept[..], b"a note.\n"].concat(),
            format!("{log}a note.\n"),
            false,
        ),
        (
            format!("{log}a note\n").into(),
            format!("{log}a note\n"),
            false,
        ),
        (b"a note\n".to_vec(), format!("{log}\na note\n---\n"), true),
    ] {
        assert_eq!(
            reconcile(Some(&kept), Some(&found)),
            (Some(expected.into()), is_restored)
        );
    }
    assert_eq!(
        append(&kept, &entry("A")),
        Ok(with_entry(&log, &entry("A")))
    );
}

#[test]
fn notes_that_cannot_be_decoded_keep_every_byte() {
    let log = LOG.replace("cents", "céntimos");
    for kept in [latin1(&log), utf16(&log)[2..].to_vec()] {
        assert!(append(&kept, &entry("A")).is_err());
        for longer in [
            [&kept[..], b"a note\n"].concat(),
            [b"a note\n", &kept[..]].concat(),
        ] {
            assert_eq!(
                reconcile(Some(&kept), Some(&longer)),
                (Some(longer.clone()), false)
            );
        }
        let garbled = String::from_utf8_lossy(&kept);
        for found in [None, Some(&b"a note\n"[..]), Some(garbled.as_bytes())] {
            assert_eq!(reconcile(Some(&kept), found), (Some(kept.clone()), true));
        }
    }
    let mixed = [LOG.as_bytes(), b"caf\xe9\n"].concat();
    assert_eq!(
        reconcile(Some(LOG.as_bytes()), Some(&mixed)),
        (Some(mixed.clone()), false)
    );
}

#[test]
fn the_archive_has_the_notes_bytes_and_only_text_is_shortened() {
    let log = LOG.replace("cents", "céntimos").replace('\n', "\r\n");
    let fresh = "## Codebase Patterns\r\n- Use céntimos\r\n\r\n---\r\n";
    for (notes, left) in [(utf16(&log), fresh.into()), (latin1(&log), latin1(&log))] {
        let root = tempfile::tempdir().unwrap();
        let file = |name| root.path().join(name);
        fs::write(file(PROGRESS), &notes).unwrap();
        fs::write(file(".last-branch"), utf16("old\r\n")).unwrap();
        archive_if_new_branch(
            root.path(),
            Path::new("prd.json"),
            "new",
            date(2026, 1, 2),
            |_| None,
        )
        .unwrap();
        assert_eq!(
            fs::read(file("archive/2026-01-02-old/progress.txt")).unwrap(),
            notes
        );
        assert_eq!(fs::read(file(PROGRESS)).unwrap(), left);
    }
}

#[test]
fn the_first_entry_makes_the_frame() {
    let files = ["cart.rs".to_owned(), "a b.rs".to_owned()];
    let entry = ProgressEntry {
        title: "Cart",
        summary: "Added it.\n\n## Next\n",
        files: &files,
        ..entry("US-1")
    };
    assert_eq!(
        append(b"", &entry).unwrap(),
        "## Codebase Patterns\n\n---\n\n## 2026-01-02 03:04 - US-1\n- Cart\n- Files changed: cart.rs, a b.rs\n\
         > Added it.\n>\n> ## Next\n---\n"
    );
}

#[test]
fn an_entry_follows_the_line_endings_and_closes_a_loose_note() {
    assert_eq!(
        with_entry("# Log\r\nnote", &entry("A")),
        "# Log\r\nnote\r\n---\r\n\r\n## 2026-01-02 03:04 - A\r\n- A\r\n> A\r\n---\r\n"
    );
}

#[test]
fn patterns_come_from_every_section_within_the_budget() {
    let log =
        format!("{LOG}## codebase patterns:\r\n### Shell\r\n```\n# quiet\n```\n# Other\n- no\n");
    assert_eq!(
        patterns(&log, 100),
        "- Use cents\n### Shell\n```\n# quiet\n```"
    );
    let long = format!("{PATTERNS}\n- first\n{}- last\n", "- 任務\n".repeat(1000));
    assert!(
        patterns(&long, 40).starts_with("- first\n") && patterns(&long, 40).ends_with("\n- last")
    );
    assert!((0..40).all(|budget| patterns(&long, budget).len() <= budget));
}

#[test]
fn notes_and_edits_of_patterns_are_kept_as_written() {
    for found in [
        format!("{LOG}a note"),
        LOG.replace("- Use cents", "- Use pence\n- Test first"),
        LOG.replace("- Cart\n", "- Cart\n- It was slow\n"),
        LOG.replace('\n', "\r\n"),
    ] {
        assert_eq!(after_turn(&found), (found, false));
    }
    assert_eq!(
        reconcile(None, Some(b"first \xff")),
        (Some(b"first \xff".to_vec()), false)
    );
    assert_eq!(reconcile(None, None), (None, false));
}

#[test]
fn what_was_lost_comes_back_beside_what_is_new() {
    assert_eq!(
        reconcile(Some(LOG.as_bytes()), None),
        (Some(LOG.into()), true)
    );
    for found in [
        "",
        "\0\0\0\0",
        &LOG.replace("- Use cents\n", ""),
        &LOG.replace("- Cart\n", ""),
    ] {
        assert_eq!(after_turn(found), (LOG.into(), true), "{found:?}");
    }
    let expected = LOG.replace("cents\n", "cents\n- Test first\n") + "\n## Today\n- Pay\n---\n";
    assert_eq!(
        after_turn("## Codebase Patterns\n- Test first\n## Today\n- Pay\n---\n"),
        (expected, true)
    );
}

#[test]
fn a_long_history_of_like_lines_is_restored_whole() {
    let kept = format!("{LOG}{}", "## entry\n- same\n---\n".repeat(50_000));
    let found = kept.replacen("- same\n", "", 1) + "note\n";
    assert_eq!(
        reconcile(Some(kept.as_bytes()), Some(found.as_bytes())),
        (Some((kept + "\nnote\n---\n").into()), true)
    );
}

#[test]
fn a_new_branch_archives_the_last_ones_notes_once() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("scripts/ralph");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("prd.json"), "{}").unwrap();
    let start = |branch| {
        archive_if_new_branch(
            root.path(),
            Path::new("scripts/ralph/prd.json"),
            branch,
            date(2026, 1, 2),
            |_| None,
        )
        .unwrap()
    };
    let read = |file| fs::read_to_string(folder.join(file)).unwrap();
    fs::write(folder.join(PROGRESS), LOG).unwrap();

    let first = start("ralph/shop/cart");
    assert_eq!(
        first,
        Archived {
            folder: None,
            touched: vec!["scripts/ralph/.last-branch".into()]
        }
    );
    assert_eq!(start("ralph/shop/cart"), Archived::default());

    assert_eq!(
        start("ralph/pay").folder,
        Some("scripts/ralph/archive/2026-01-02-shop-cart".into())
    );
    assert_eq!(read("archive/2026-01-02-shop-cart/progress.txt"), LOG);
    assert_eq!(read(PROGRESS), "## Codebase Patterns\n- Use cents\n\n---\n");
    assert_eq!(read(".last-branch"), "ralph/pay\n");

    start("ralph/shop/cart");
    assert_eq!(
        start("ralph/pay").folder,
        Some("scripts/ralph/archive/2026-01-02-shop-cart-2".into())
    );
}

#[test]
fn the_archived_plan_is_the_last_branchs_own() {
    let root = tempfile::tempdir().unwrap();
    let root = root.path();
    let plan =
        |branch: &str| format!(r#"{{"branchName": "{branch}", "userStories": [{{"id": 1}}]}}"#);
    let committed = |revision: &str| match revision {
        "HEAD" => Some(plan("ralph/pay").into()),
        "HEAD^" => Some(plan("ralph/cart").into()),
        _ => None,
    };
    fs::write(root.join("prd.json"), plan("ralph/pay")).unwrap();
    fs::write(root.join(".last-branch"), "ralph/cart\r\n").unwrap();

    archive_if_new_branch(
        root,
        Path::new("prd.json"),
        "ralph/pay",
        date(2026, 1, 2),
        committed,
    )
    .unwrap();
    assert_eq!(
        fs::read_to_string(root.join("archive/2026-01-02-cart/prd.json")).unwrap(),
        plan("ralph/cart")
    );
}

#[test]
fn another_folder_gets_no_archive() {
    let root = tempfile::tempdir().unwrap();
    let archived = archive_if_new_branch(
        root.path(),
        Path::new("prd.json"),
        "ralph/pay",
        date(2026, 1, 2),
        |_| None,
    );
    assert_eq!(archived.unwrap(), Archived::default());
    assert_eq!(fs::read_dir(root.path()).unwrap().count(), 0);
}

const WORDS: &str =
    "(## Codebase Patterns|---|## x|# y|- Cart|- p|```|\n|\n|\n|\r|\u{2028}|\x1b| |é){0,16}";

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_words_can_forge_a_heading_or_separator(words in WORDS) {
        let log = with_entry(LOG, &entry(&words));
        let count = |start| log.split(['\n', '\r', '\u{2028}']).filter(|line| line.trim().starts_with(start)).count();
        prop_assert_eq!((count("#"), count(SEPARATOR)), (3, 3));
        prop_assert_eq!(patterns(&log, 1000), "- Use cents");
    }

    #[test]
    fn history_survives_any_turn(kept in WORDS, found in WORDS) {
        let kept = kept + "\n" + LOG;
        let notes = reconcile(Some(kept.as_bytes()), Some(found.as_bytes())).0.unwrap();
        prop_assert!(Parts::of(str::from_utf8(&notes).unwrap()).has_history_of(&Parts::of(&kept)));
    }
}
