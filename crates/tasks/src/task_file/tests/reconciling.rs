use serde_json::{Value, json};

use super::*;

const PRD: &str = r#"{
	// Ours
	"branchName": "ralph/shop",
	"userStories": [
		{
			"id": "A",
			"title": "Cart",
			"acceptanceCriteria": ["adds", "removes"],
			"cost": 1.50,
			"passes": false,
			"notes": ""
		},
		{
			"id": "B",
			"title": "Pay",
			"passes": false
		}
	]
}"#;

/// After a turn on `A` whose agent sent the file through a tool like jq.
fn rewritten(change: impl FnOnce(&mut Vec<Value>)) -> Reconciled {
    let mut json = jsonc::to_json(&jsonc::parse(PRD).unwrap());
    change(json["userStories"].as_array_mut().unwrap());
    json["userStories"][0].sort_all_objects();
    prd(PRD).reconcile(Some(format!("{json:#}\n").as_bytes()), Some(&"A".into()))
}

fn after_turn(file: &TaskFile, own: &str, found: &str) -> Reconciled {
    file.reconcile(Some(found.as_bytes()), Some(&id_of(file, own)))
}

#[test]
fn an_untouched_file_is_not_even_copied() {
    let file = prd(PRD);
    let turn = file.reconcile(Some(PRD.as_bytes()), None);
    assert!(Arc::ptr_eq(&turn.file.0, &file.0) && !turn.claimed && turn.undone.is_empty());
}

#[test]
fn a_note_is_kept_only_if_the_file_can_be_decoded() {
    let noted = PRD.replace(r#""notes": """#, r#""notes": "café""#);
    let after_turn = |found: &[u8]| prd(PRD).reconcile(Some(found), Some(&"A".into()));
    let turn = after_turn(&utf16(&noted));
    assert_eq!((text(&turn.file), turn.undone), (noted.as_str(), vec![]));

    let latin1: Vec<_> = noted.chars().map(|c| u8::try_from(c).unwrap()).collect();
    for found in [&latin1, &utf16(&noted)[2..]] {
        let turn = after_turn(found);
        assert_eq!(text(&turn.file), PRD);
        assert!(turn.undone[0].contains("save the file as UTF-8"));
    }
}

#[test]
fn its_own_mark_is_a_claim_and_layout_is_nothing() {
    let turn = rewritten(|stories| stories[0]["passes"] = true.into());
    assert_eq!(
        (text(&turn.file), turn.claimed, turn.undone),
        (PRD, true, vec![])
    );
    assert!(!rewritten(|_| {}).claimed);
    assert!(rewritten(|stories| stories[0]["status"] = "done".into()).claimed);
}

#[test]
fn every_other_edit_is_undone_and_reported() {
    type Change = fn(&mut Vec<Value>);
    let cases: [(Change, &str); 7] = [
        (
            |stories| stories[1]["passes"] = true.into(),
            "Undid the new marker of B in prd.json.",
        ),
        (
            |stories| drop(stories.pop()),
            "Undid the removal of B in prd.json.",
        ),
        (
            |stories| stories[0]["acceptanceCriteria"] = json!(["adds"]),
            "Undid the changes to A in prd.json.",
        ),
        (
            |stories| stories[0]["cost"] = 2.into(),
            "Undid the changes to A in prd.json.",
        ),
        (
            |stories| stories[1]["notes"] = "not mine".into(),
            "Undid the changes to B in prd.json.",
        ),
        (
            |stories| stories[1]["id"] = "C".into(),
            "Undid the changes to B in prd.json.",
        ),
        (
            |stories| stories.reverse(),
            "Undid the new order of the stories in prd.json.",
        ),
    ];
    for (change, report) in cases {
        let turn = rewritten(change);
        assert_eq!(text(&turn.file), PRD);
        assert!(!turn.claimed);
        assert_eq!(turn.undone, vec![report.to_owned()]);
    }
    let turn = after_turn(&prd(PRD), "Cart", &PRD.replace("ralph/shop", "main"));
    assert_eq!(
        turn.undone,
        ["Undid the changes to prd.json outside its stories."]
    );
}

#[test]
fn a_deleted_or_garbled_file_comes_back() {
    for found in [
        None,
        Some(&b""[..]),
        Some(b"{\"userStories\": ["),
        Some(b"{\"userStories\": []}"),
        Some(b"\xff\xff"),
    ] {
        let turn = prd(PRD).reconcile(found, Some(&"A".into()));
        assert_eq!(text(&turn.file), PRD);
        assert!(!turn.claimed);
        assert!(
            turn.undone[0].ends_with("and was put back."),
            "{:?}",
            turn.undone
        );
    }
}

#[test]
fn its_own_notes_are_kept_even_beside_a_cheat() {
    let turn = rewritten(|stories| {
        stories[0]["notes"] = "Uses \"cents\"\n".into();
        stories[0]["learnings"] = json!(["one"]);
        stories[0]["acceptanceCriteria"] = json!([]);
    });
    let notes =
        "\"notes\": \"Uses \\\"cents\\\"\\n\",\n\t\t\t\"learnings\": [\n\t\t\t\t\"one\"\n\t\t\t]";
    assert_eq!(text(&turn.file), PRD.replace("\"notes\": \"\"", notes));
    assert_eq!(turn.undone, ["Undid the changes to A in prd.json."]);
}

#[test]
fn a_new_story_is_kept_in_its_place_open_and_in_our_style() {
    let turn = rewritten(|stories| {
        stories.insert(1, json!({"id": "N", "dependsOn": ["A"], "passes": true}))
    });
    let new = "\t\t{\n\t\t\t\"id\": \"N\",\n\t\t\t\"dependsOn\": [\n\t\t\t\t\"A\"\n\t\t\t],\n\t\t\t\"passes\": false\n\t\t},\n";
    let next = "\t\t{\n\t\t\t\"id\": \"B\"";
    assert_eq!(text(&turn.file), PRD.replace(next, &format!("{new}{next}")));
    assert_eq!((turn.added, turn.undone), (vec!["N".into()], vec![]));
}

#[test]
fn invalid_new_stories_are_reported_and_cost_the_valid_ones_nothing() {
    let turn = rewritten(|stories| {
        stories.extend([
            json!({"id": "late", "deps": ["early"]}),
            json!({"id": "early"}),
            json!({"id": "B", "title": "Taken"}),
            json!({"id": "lost", "deps": ["nowhere"]}),
            json!({"id": "loop", "deps": ["loop"]}),
            json!({"passes": true}),
        ]);
    });
    assert_eq!(ids(&turn.file), "A B late early");
    assert_eq!(turn.undone.len(), 4);
    for cause in [
        "no title",
        "`B` repeats",
        "`lost` depends on `nowhere`",
        "`loop` depends on `loop`",
    ] {
        assert!(
            turn.undone.iter().any(|sentence| sentence.contains(cause)),
            "{:?}",
            turn.undone
        );
    }
    let flood = rewritten(|stories| stories.extend((0..201).map(|id| json!({"id": id}))));
    assert_eq!(text(&flood.file), PRD);
    assert!(flood.undone[0].contains("one turn may add 200"));
}

#[test]
fn a_new_story_goes_into_its_own_phase_or_map() {
    let file = |new| {
        format!(r#"{{"phases":[{{"tasks":[{{"id":"A"}}]}},{{"tasks":[{new}{{"id":"B"}}]}}]}}"#)
    };
    let turn = after_turn(&prd(&file("")), "A", &file(r#"{ "id": "N" }, "#));
    assert_eq!(text(&turn.file), file(r#"{"id":"N","passes":false},"#));

    let file = |new| format!(r#"{{"tasks": {{"A": {{"done": false}}{new}}}}}"#);
    let turn = after_turn(&prd(&file("")), "A", &file(r#","N":{"done":true}"#));
    assert_eq!(text(&turn.file), file(r#", "N": {"done": false}"#));
}

#[test]
fn a_reworded_story_without_an_id_is_not_a_new_one() {
    let before = r#"[{"story": "Validate every field of the form"}, {"story": "Send mail"}]"#;
    let turn = after_turn(&prd(before), "Send mail", &before.replace("every", "one"));
    assert_eq!((text(&turn.file), turn.added), (before, vec![]));
    assert!(turn.undone[0].starts_with("Undid the changes to validate-every-field-of-"));
}

#[test]
fn a_checklist_keeps_notes_and_new_boxes() {
    let file = parse(
        "plan.md",
        "## High\r\n- [ ] Cart\r\n  in cents\r\n- [ ] Pay\r\n## Low\r\n- [ ] Mail",
    );
    let found = "## High\n- [x] Cart: see cart.rs\n  in cents\n  - slow\n- [x] Pay\n## Low\n- [x] Logo\n  blue\n- [ ] Mail\n";
    let turn = after_turn(&file, "Cart", found);
    assert_eq!(
        text(&turn.file),
        "## High\r\n- [ ] Cart — note: see cart.rs slow\r\n  in cents\r\n- [ ] Pay\r\n## Low\r\n- [ ] Logo\r\n  blue\r\n- [ ] Mail"
    );
    assert_eq!(id_of(&turn.file, "Cart"), id_of(&file, "Cart"));
    assert!(turn.claimed);
    assert_eq!(turn.added, vec![id_of(&turn.file, "Logo")]);
    assert_eq!(
        turn.undone,
        [format!(
            "Undid the new marker of {} in plan.md.",
            id_of(&file, "Pay")
        )]
    );
}

#[test]
fn a_box_that_is_moved_or_copied_to_a_completed_section_is_not_new() {
    let before = "- [ ] Cart\n- [ ] Pay\n## Completed\n";
    let file = parse("plan.md", before);
    let moved = after_turn(
        &file,
        "Cart",
        "- [ ] Pay\n## Completed\n- [x] Cart (with tests)\n",
    );
    assert_eq!(
        text(&moved.file),
        before.replace("Cart", "Cart — note: (with tests)")
    );
    let copied = after_turn(
        &file,
        "Cart",
        "- [x] Cart\n- [ ] Pay\n## Completed\n- [x] Cart\n",
    );
    assert_eq!(text(&copied.file), before);
    assert!(moved.claimed && copied.claimed);
}

#[test]
fn a_checklist_story_cannot_be_weakened() {
    let before = "- [ ] Cart\n  with tests\n";
    let turn = after_turn(
        &parse("plan.md", before),
        "Cart",
        "- [x] Cart\n  tests can wait\n",
    );
    assert_eq!(text(&turn.file), before);
    assert!(turn.claimed);
    assert_eq!(turn.undone.len(), 1);
}
