use super::*;

fn marked(before: &str, done: bool) -> String {
    let mut file = prd(before);
    assert_ne!(file.plan().stories[0].done, done, "{before}");
    file.mark(&file.plan().stories[0].id.clone(), done).unwrap();
    assert_eq!(prd(text(&file)).plan(), file.plan(), "{}", text(&file));
    text(&file).to_owned()
}

#[test]
fn markers_flip_both_ways_in_their_own_words() {
    for (open, done) in [
        (r#""passes":  false"#, r#""passes":  true"#),
        (r#""isComplete": false"#, r#""isComplete": true"#),
        (r#""passes": "False""#, r#""passes": "True""#),
        (r#""done": "no""#, r#""done": "yes""#),
        (r#""done": 0"#, r#""done": 1"#),
        (r#""status": "TODO""#, r#""status": "DONE""#),
        (r#""state": "Pending""#, r#""state": "Completed""#),
        (
            r#""status": "pending", "passes": false"#,
            r#""status": "completed", "passes": true"#,
        ),
        (
            r#""passes": false, "state": "Ohio""#,
            r#""passes": true, "state": "Ohio""#,
        ),
        (
            r#""passes": 3, "completed_passes": 0"#,
            r#""passes": 3, "completed_passes": 3"#,
        ),
    ] {
        let [open, done] = [open, done].map(|markers| format!(r#"[{{"id": 1, {markers}}}]"#));
        assert_eq!(marked(&open, true), done);
        assert_eq!(marked(&done, false), open);
    }
}

#[test]
fn words_come_from_the_other_stories() {
    let file = |status| {
        format!(
            r#"[{{"id": 1, "status": "{status}"}}, {{"id": 2, "status": "active"}},
                {{"id": 3, "status": "not-started"}}, {{"id": 4, "status": "Shipped"}}]"#
        )
    };
    assert_eq!(marked(&file("in_progress"), true), file("Shipped"));
    assert_eq!(marked(&file("done"), false), file("not-started"));
}

#[test]
fn a_missing_marker_is_added_in_the_style_of_the_file() {
    for (before, after) in [
        (r#"[{"id":1}]"#, r#"[{"id":1,"passes":true}]"#),
        (
            "[{\r\n\t\"id\": 1,\r\n}]",
            "[{\r\n\t\"id\": 1,\r\n\t\"passes\": true,\r\n}]",
        ),
        (
            r#"[{"id": 1}, {"id": 2, "Status": "Open"}]"#,
            r#"[{"id": 1, "Status": "Done"}, {"id": 2, "Status": "Open"}]"#,
        ),
        (
            r#"[{"passes": 2, "id": 1}]"#,
            r#"[{"passes": 2, "completed_passes": 2, "id": 1}]"#,
        ),
        (
            r#"[{"id": 1, "passes": 0}]"#,
            r#"[{"id": 1, "passes": true}]"#,
        ),
        (
            r#"[{"id": 1, "passes": null}]"#,
            r#"[{"id": 1, "passes": true}]"#,
        ),
    ] {
        assert_eq!(marked(before, true), after);
    }
}

#[test]
fn every_other_byte_survives() {
    let before = "// Plan\r\n{\"userStories\":[ /* é */\r\n\t{\"title\":\"Caf\\u00e9 🥇\", \"id\":\"A\", \"cost\":1.50, \"passes\":  false,},\r\n]}";
    let with_bom = |text: &str| format!("\u{feff}{text}").into_bytes();
    for save in [|text: &str| text.as_bytes().to_vec(), with_bom, utf16] {
        let mut file = TaskFile::parse(Path::new("PRD.JSON"), save(before)).unwrap();
        assert_eq!(titles(&file), ["Café 🥇"]);
        assert_eq!(file.bytes(), save(before));
        file.mark(&"A".into(), true).unwrap();
        assert_eq!(file.bytes(), before.replace("false", "true").as_bytes());
    }
}

#[test]
fn marking_leaves_clones_alone_and_needs_the_story() {
    let original = prd(r#"[{"id": "A", "passes": false}]"#);
    let mut file = original.clone();
    file.mark(&"A".into(), true).unwrap();
    assert_eq!((ids(&original), ids(&file)), ("A".into(), "A+".into()));
    assert!(
        file.mark(&"B".into(), true)
            .unwrap_err()
            .to_string()
            .contains("there is no story `B`")
    );
}

#[test]
fn files_that_are_read_alike_share_their_contents_until_one_is_marked() {
    let text = r#"{"userStories": [{"id": "a", "title": "A", "passes": false}]}"#;
    let layout = prd(text).plan().layout.clone();
    let read =
        |text: &str| TaskFile::parse_as(Path::new("prd.json"), text.into(), &layout).unwrap();
    // Another test may read a file between any two.
    let mut pairs = std::iter::repeat_with(|| (read(text), read(text))).take(100);
    let (mut one, other) = pairs.find(|(a, b)| Arc::ptr_eq(&a.0, &b.0)).unwrap();
    one.mark(&"a".into(), true).unwrap();
    let marked = read(str::from_utf8(one.bytes()).unwrap());
    let done = [one, marked, other, read(text)].map(|file| file.plan().stories[0].done);
    assert_eq!(done, [true, true, false, false]);
}
