use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::Value;

use super::*;

const MARKERS: [&str; 10] = [
    "",
    r#","passes":~false"#,
    r#",~"Passes":true"#,
    r#","status":~"todo""#,
    r#","status":"Completed"~"#,
    r#","done":"false",~"status":"active""#,
    r#","passes":~2"#,
    r#","completed_passes":2,~"passes":2"#,
    r#","passes":false,"completed":true"#,
    r#","notes":"é",~"done":null"#,
];

/// The name and text of a valid task file.
fn task_file() -> impl Strategy<Value = (&'static str, String)> {
    prop_oneof![2 => json(), 2 => checklist(), 1 => sections(), 1 => yaml(), 1 => json_lines()]
}

const TITLE: &str = "[a-cé任\"\\\\{,]{1,4}( [a-c]{1,3})?";

fn json() -> impl Strategy<Value = (&'static str, String)> {
    let container = select(
        &[
            "[~@]",
            "{~\"tasks\":[@,~]}",
            "{\"phases\":[{\"stories\":~[@]~}]}\n",
        ][..],
    );
    let gap = select(
        &[
            "",
            " ",
            "\n  ",
            "\r\n\t",
            " /* \"passes\": false, */ ",
            " // }\n",
        ][..],
    );
    let stories = prop::collection::vec((TITLE, any::<bool>(), select(&MARKERS[..])), 1..6);
    (container, gap, stories).prop_map(|(container, gap, stories)| {
        let story = |(n, (title, has_id, markers)): (usize, (String, bool, &str))| {
            let id = if has_id {
                format!("\"id\":{n},")
            } else {
                String::new()
            };
            format!("{{~{id}\"title\":{}{markers}~}}", Value::from(title))
        };
        let stories: Vec<_> = stories.into_iter().enumerate().map(story).collect();
        (
            "prd.json",
            container
                .replace('@', &stories.join(",~"))
                .replace('~', gap),
        )
    })
}

fn checklist() -> impl Strategy<Value = (&'static str, String)> {
    let start = select(
        &[
            "- [ ]",
            "* [x]",
            "  - []",
            "\t1. [X]",
            "## Low\n- [ ]",
            "```\n- [ ] no\n```\n- [/]",
        ][..],
    );
    let end = select(&["\n", "\r\n", " ✅ ok\n", "\n\n      more\n"][..]);
    prop::collection::vec((start, TITLE, end), 1..6).prop_map(|items| {
        (
            "plan.md",
            items
                .into_iter()
                .map(|(start, title, end)| format!("{start} {title}{end}"))
                .collect(),
        )
    })
}

fn sections() -> impl Strategy<Value = (&'static str, String)> {
    let heading = select(
        &[
            "### Task #:",
            "## [ ] US-#:",
            "**Story #: t**\n",
            "#### Task # ✅\n",
        ][..],
    );
    let body = select(
        &[
            "",
            "- [ ] a\n- [x] b\n",
            "Status: todo\n",
            "\r\n  * [X] a\r\n---\n",
            "```\n# a\n```\n",
        ][..],
    );
    prop::collection::vec((heading, TITLE, body), 0..5).prop_map(|sections| {
        let section = |(n, (heading, title, body)): (usize, (&str, String, &str))| {
            format!(
                "{} {title}\n{body}",
                heading
                    .replace(" #", &format!(" {n}"))
                    .replace("-#", &format!("-{n}"))
            )
        };
        let rest: String = sections.into_iter().enumerate().map(section).collect();
        ("plan.md", format!("# Task 9: z\n- [ ] z\n# Rest\n{rest}"))
    })
}

fn yaml() -> impl Strategy<Value = (&'static str, String)> {
    let fields = select(
        &[
            "",
            "  completed: false # no\n",
            "  status: 'todo'\n",
            "  done:\n",
            "  details: |\n    a\n\n",
            "  steps:\n  - a\n",
        ][..],
    );
    prop::collection::vec((TITLE, fields), 1..6).prop_map(|stories| {
        let story =
            |(title, fields): (String, &str)| format!("- title: {}\n{fields}", Value::from(title));
        (
            "tasks.yaml",
            format!(
                "tasks:\n{}",
                stories.into_iter().map(story).collect::<String>()
            ),
        )
    })
}

fn json_lines() -> impl Strategy<Value = (&'static str, String)> {
    let status = select(
        &[
            "",
            r#","status":"open""#,
            r#", "status": "closed""#,
            r#","status":"in_progress""#,
        ][..],
    );
    prop::collection::vec((TITLE, status), 1..6).prop_map(|issues| {
        let issue = |(n, (title, status)): (usize, (String, &str))| {
            format!(
                "{{\"id\":\"b-{n}\",\"title\":{}{status}}}\n",
                Value::from(title)
            )
        };
        (
            "issues.jsonl",
            issues.into_iter().enumerate().map(issue).collect(),
        )
    })
}

/// Each replaces a few characters with something that means much to a parser.
fn damage() -> impl Strategy<Value = Vec<(Index, usize, &'static str)>> {
    const PIECES: &[&str] = &[
        "",
        "\"",
        "{",
        "]",
        ",",
        "\n",
        "x",
        "true",
        "\\u",
        "/*",
        "```",
        " - done",
        "\n- [x] new\n",
        "\n  - [ ] a\n",
        r#"{"title":"new","passes":true},"#,
        r#""notes":"n","#,
        r#""deps":[0],"#,
    ];
    prop::collection::vec(
        (
            any::<Index>(),
            prop_oneof![Just(0), 0..6_usize],
            select(PIECES),
        ),
        1..3,
    )
}

fn damaged(text: &str, damage: Vec<(Index, usize, &str)>) -> String {
    damage
        .into_iter()
        .fold(text.to_owned(), |mut text, (at, length, piece)| {
            let start = text.floor_char_boundary(at.index(text.len() + 1));
            text.replace_range(start..text.floor_char_boundary(start + length), piece);
            text
        })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_marked_file_reads_as_before_but_for_the_marks(
        (name, source) in task_file(),
        wide: bool,
        marks in prop::collection::vec(any::<(Index, bool)>(), 1..8),
    ) {
        let bytes = if wide { utf16(&source) } else { source.clone().into_bytes() };
        let mut file = TaskFile::parse(Path::new(name), bytes).unwrap();
        let mut expected = parse(name, &source).plan().clone();
        for (index, done) in marks {
            let story = index.get_mut(&mut expected.stories);
            story.done = done;
            file.mark(&story.id, done).unwrap();
            let reread = TaskFile::parse(Path::new(name), file.bytes().to_vec()).unwrap();
            prop_assert_eq!(file.plan(), &expected);
            prop_assert_eq!(reread.plan(), &expected);
        }
    }

    #[test]
    fn a_mark_changes_no_byte_outside_its_story((name, source) in task_file(), index: Index) {
        let mut file = parse(name, &source);
        let index = index.index(file.0.entries.len());
        let story = file.plan().stories[index].clone();
        let span = file.0.entries[index].span.clone();
        file.mark(&story.id, !story.done).unwrap();
        prop_assert!(text(&file).starts_with(&source[..span.start]) && text(&file).ends_with(&source[span.end..]));
        let turn = parse(name, &source).reconcile(Some(file.bytes()), Some(&story.id));
        prop_assert_eq!((text(&turn.file), turn.claimed, turn.undone), (source.as_str(), !story.done, vec![]));
    }

    #[test]
    fn a_damaged_file_is_refused_by_name_or_can_be_finished((name, source) in task_file(), damage in damage()) {
        match TaskFile::parse(Path::new(name), damaged(&source, damage).into()) {
            Err(error) => prop_assert!(error.to_string().starts_with(name)),
            Ok(mut file) => {
                for story in file.plan().stories.clone() {
                    file.mark(&story.id, true).unwrap();
                }
                let reread = file.with_text(text(&file)).unwrap();
                prop_assert_eq!(reread.plan(), file.plan());
            }
        }
    }

    #[test]
    fn no_edit_loses_weakens_or_finishes_a_story((name, source) in task_file(), own: Index, damage in damage()) {
        let file = parse(name, &source);
        let own = &own.get(&file.plan().stories).id;
        let turn = file.reconcile(Some(damaged(&source, damage).as_bytes()), Some(own));
        let reread = file.with_text(text(&turn.file)).unwrap();
        prop_assert_eq!(reread.plan(), turn.file.plan());
        prop_assert_eq!(reread.plan().stories.len(), file.plan().stories.len() + turn.added.len());
        for story in &reread.plan().stories {
            match file.position(&story.id).map(|index| &file.plan().stories[index]) {
                Ok(old) => prop_assert_eq!((&story.title, story.done), (&old.title, old.done)),
                Err(_) => prop_assert!(!story.done && turn.added.contains(&story.id)),
            }
        }
    }
}
