use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ralph_model::memory::MemoryKind::{Context, Decision, Fix, Pattern};
use tempfile::TempDir;

use super::*;

const THEIRS: &str = "# Memories\n\n## Patterns\n\n### mem-1737372000-a1b2\n> Handlers return\n> a Result\n\
                      <!-- tags: api, errors | created: 2025-01-20 -->\n\n## Decisions\n\n## Fixes\n\n## Context\n";

fn project(bytes: impl AsRef<[u8]>) -> (TempDir, Memories) {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir_all(root.path().join(".ralph/agent")).unwrap();
    fs::write(root.path().join(MEMORIES), bytes).unwrap();
    let memories = Memories::of(root.path());
    (root, memories)
}

fn contents(memories: &Memories) -> Vec<String> {
    memories
        .list()
        .unwrap()
        .into_iter()
        .map(|memory| memory.content)
        .collect()
}

fn bullets(items: &[&str]) -> Vec<Memory> {
    parse(
        &items
            .iter()
            .map(|item| format!("- {item}\n"))
            .collect::<String>(),
    )
}

#[test]
fn ralph_orchestrators_file_is_read_and_written_in_its_own_form() {
    let (root, memories) = project(THEIRS);
    let theirs = Memory {
        id: "mem-1737372000-a1b2".into(),
        kind: Pattern,
        content: "Handlers return\na Result".into(),
        tags: vec!["api".into(), "errors".into()],
        created: Some(jiff::civil::date(2025, 1, 20)),
    };
    assert_eq!(memories.list().unwrap(), [theirs]);

    let (Memory { id, .. }, _) = memories
        .add(Fix, "Restart the pool", &["db".into()])
        .unwrap();
    assert!(
        regex::Regex::new("^mem-[0-9]{10}-[0-9a-f]{4}$")
            .unwrap()
            .is_match(&id),
        "{id}"
    );
    let entry = format!(
        "## Fixes\n\n### {id}\n> Restart the pool\n<!-- tags: db | created: {} -->\n",
        today()
    );
    assert_eq!(
        fs::read_to_string(root.path().join(MEMORIES)).unwrap(),
        THEIRS.replace("## Fixes\n", &entry)
    );
    assert!(!memories.add(Fix, " Restart the pool\n", &[]).unwrap().1);
}

#[test]
fn what_people_type_is_read() {
    let typed = "# My notes\n<!-- a comment\nof two lines -->\n## 🔧 fixes:\n- one\n  goes on\n* two\n1. three\n\n\
                 ### Use pnpm\nNever npm.\n```sh\n# not a heading\n```\n\n\
                 <<<<<<< HEAD\n###mem-5-aaaa\n>tight\n<!--Created:2025/1/2|TAGS:a;b-->\n=======\n\
                 ### mem-5-aaaa\n<!-- tags: c -->\n> copied\n>>>>>>> other\n## Gotchas\nplain words\n## Decision\n> quoted";
    let entries = document::entries(typed);
    let read: Vec<_> = entries
        .iter()
        .map(|entry| (entry.memory.kind, entry.memory.content.as_str()))
        .collect();
    let expected = [
        (Fix, "one\n  goes on"),
        (Fix, "two"),
        (Fix, "three"),
        (Fix, "Use pnpm\nNever npm.\n```sh\n# not a heading\n```"),
        (Fix, "tight"),
        (Fix, "copied"),
        (Context, "plain words"),
        (Decision, "quoted"),
    ];
    assert_eq!(read, expected);
    let [tight, copied] = [4, 5].map(|n| &entries[n].memory);
    assert_eq!(
        (tight.tags.join("+"), tight.created),
        ("a+b".into(), Some(jiff::civil::date(2025, 1, 2)))
    );
    assert_eq!([&tight.id, &copied.id], ["mem-5-aaaa", "mem-5-aaaa-2"]);
}

#[test]
fn an_unclosed_fence_or_comment_hides_no_later_entry() {
    for opening in ["```", "~~~", "<!--"] {
        let memories = parse(&format!(
            "{opening}\n### mem-1-a\n> one\n### mem-2-a\n> two"
        ));
        let contents: Vec<_> = memories.iter().map(|memory| &*memory.content).collect();
        assert!(contents.ends_with(&["one", "two"]), "{contents:?}");
    }
}

#[test]
fn a_file_is_written_back_as_utf8_with_its_line_ends() {
    let windows = THEIRS.replace('\n', "\r\n");
    let marked = format!("\u{feff}{windows}");
    let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [marked.into_bytes(), utf16] {
        let (root, memories) = project(&bytes);
        let (added, _) = memories.add(Context, "任務", &[]).unwrap();
        assert_eq!(contents(&memories), ["Handlers return\na Result", "任務"]);
        memories.delete(&added.id).unwrap();
        assert_eq!(
            fs::read_to_string(root.path().join(MEMORIES)).unwrap(),
            windows
        );
    }
}

#[test]
fn entries_from_another_file_are_merged_whatever_their_size() {
    let (_root, memories) = project(THEIRS);
    let long = "word ".repeat(MAX_BYTES) + "end";
    memories.merge(bullets(&[&long, "short"])).unwrap();
    assert_eq!(contents(&memories)[1..], [long.as_str(), "short"]);
}

#[test]
fn a_file_that_cannot_be_decoded_is_never_changed_and_outlives_its_removal() {
    for bytes in [&b"\0\0\xff\0\0"[..], b"- caf\xe9\n", b"-\0 \0a\0\n\0"] {
        let (root, memories) = project(bytes);
        let file = root.path().join(MEMORIES);
        let memories = memories.with_backup(root.path().join("backup"));
        let message = memories.add(Fix, "x", &[]).unwrap_err().to_string();
        assert!(
            message.contains("memories.md: line 1 ") && message.ends_with("save the file as UTF-8")
        );
        memories.refresh_backup().unwrap();
        assert_eq!(fs::read(&file).unwrap(), bytes);

        fs::remove_file(&file).unwrap();
        assert!(memories.recover(|| None).unwrap());
        assert_eq!(fs::read(&file).unwrap(), bytes);
    }
}

#[test]
fn lessons_make_way_for_newer_ones_and_other_entries_do_not() {
    let old = |n| format!("### mem-{n}-0000\n> old {n}\n<!-- tags: {LESSON_TAG}, s{n} -->\n");
    let (_root, memories) =
        project(THEIRS.to_owned() + &(1..=LESSONS_KEPT).map(old).collect::<String>());
    for n in 0..5 {
        memories.learn(&format!("new {n}"), &["s0".into()]).unwrap();
    }
    let kept = contents(&memories);
    assert_eq!(kept.len(), LESSONS_KEPT + 1);
    assert_eq!(kept[0].as_str(), "old 4");
    assert_eq!(
        kept[kept.len() - 4..],
        ["Handlers return\na Result", "new 2", "new 3", "new 4"]
    );
}

#[test]
fn rare_words_in_any_form_or_script_find_an_entry() {
    let memories = bullets(&[
        "Run the migrations first",
        "The tests are slow",
        "数据库需要迁移",
        "Slow queries",
    ]);
    let found = |query| {
        search(&memories, query)
            .iter()
            .map(|memory| &*memory.content)
            .collect::<Vec<_>>()
    };
    assert_eq!(found("a slow MIGRATION")[0], "Run the migrations first");
    assert_eq!(found("slow query"), ["Slow queries", "The tests are slow"]);
    assert_eq!(found("先迁移"), ["数据库需要迁移"]);
    assert_eq!(found("migr"), ["Run the migrations first"]);
    assert!(found("the zebra").is_empty());
}

#[test]
fn recall_keeps_to_its_budget_and_puts_what_matters_first() {
    let filler: Vec<_> = (0..2_000)
        .map(|n| format!("Module {n} has its own helpers"))
        .collect();
    let mut memories = bullets(
        &[
            vec!["Invoices round half up"],
            filler.iter().map(String::as_str).collect(),
        ]
        .concat(),
    );
    memories.extend(parse(&format!(
        "> Elsewhere, a gate failed\n<!-- tags: {LESSON_TAG} -->"
    )));
    let recalled = recall(&memories, "Total the invoice", 100);
    let lines: Vec<_> = recalled.lines().collect();
    assert!(
        recalled.len() <= 400 && lines[0].ends_with("half up") && lines[1].contains("Module 1999"),
        "{recalled}"
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_words_read_back_as_one_entry_and_leave_no_trace(
        words in r"x(\n|\n\n| |## Fixes|### mem-1-abcd|> |<!--|-->|tags: a|\||```|---|>>>>>>>|- |é|\r){0,12}",
        tag in r"(a|\||-->|,|\n|created: 1){0,4}",
        kind in 0..4_usize,
    ) {
        let mut text = THEIRS.to_owned();
        let (added, _) = add(&mut text, MemoryKind::ALL[kind], document::normalize(&words), document::normalize_tags(&[tag]));
        prop_assert_eq!(parse(&text), [parse(THEIRS), vec![added.clone()]].concat());
        document::remove(&mut text, |memory| *memory == added);
        prop_assert_eq!(text, THEIRS);
    }
}
