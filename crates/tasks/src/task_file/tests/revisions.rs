//! Random plan reviews of random files.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::revising::revise;
use super::*;

fn plan() -> impl Strategy<Value = String> {
    let container = select(
        &[
            "[~@]",
            "{~\"tasks\":[@,~]}",
            "{\"phases\":[{\"stories\":~[@~]~}],\"changeLog\":[]}",
        ][..],
    );
    let gap = select(&["", " ", "\n  ", "\r\n\t", " /* , */ ", " // ],\n"][..]);
    let criteria = select(
        &[
            "",
            r#","criteria":"p""#,
            r#","criteria":[~"p",~"q"~,"p"~]"#,
            r#","steps":[{"text":"p"},~{"text":"q"},],"tests":["r"]"#,
        ][..],
    );
    let priority = select(&["", r#","priority":1"#, r#",~"priority":"low""#][..]);
    let marker = select(
        &[
            "",
            r#","passes":true"#,
            r#","status":"todo""#,
            r#","passes":2"#,
        ][..],
    );
    let stories = prop::collection::vec((any::<bool>(), criteria, priority, marker), 1..5);
    (container, gap, stories).prop_map(|(container, gap, stories)| {
        let story = |(n, (has_id, criteria, priority, marker))| {
            let id = if has_id {
                format!("\"id\":{n},")
            } else {
                String::new()
            };
            format!("{{~{id}\"title\":\"t\"{criteria}{priority}{marker}~}}")
        };
        let stories: Vec<_> = stories.into_iter().enumerate().map(story).collect();
        container
            .replace('@', &stories.join(",~"))
            .replace('~', gap)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_review_does_what_it_says_and_loses_nothing(
        plan in plan(),
        steps in prop::collection::vec((0..4, any::<Index>(), any::<Index>(), any::<bool>()), 1..4),
    ) {
        let mut file = prd(&plan);
        for (n, (kind, subject, neighbour, after)) in steps.into_iter().enumerate() {
            let old = file.plan().stories.clone();
            let subject = subject.get(&old);
            let neighbour = &neighbour.get(&old).id;
            let side = if after { "after" } else { "before" };
            let new = StoryId::from(format!("new{n}"));
            let part = json!({"id": new, "title": "\"é\n任", "criteria": ["p"]});
            let change = match kind {
                0 => json!({"action": "add", "story": part, side: neighbour}),
                1 => json!({"action": "reorder", "storyId": subject.id, side: neighbour}),
                2 => json!({"action": "split", "storyId": subject.id, "stories": [{"criteria": ["s"]}, part]}),
                _ => json!({"action": "modify", "storyId": subject.id, "title": "u", "criteria": ["q", "s"]}),
            };
            let revised = revise(&file, json!([change]));
            if (kind > 0 && subject.done) || (kind == 1 && subject.id == *neighbour) {
                prop_assert!(revised.is_err());
                continue;
            }
            let Revised { file: next, drops, .. } = revised.unwrap();
            let stories = &next.plan().stories;

            let mut order: Vec<_> = old.iter().map(|story| &story.id).collect();
            let placed = [(&new, neighbour, after), (&subject.id, neighbour, after), (&new, &subject.id, true)];
            if let Some(&(id, beside, after)) = placed.get(kind as usize) {
                order.retain(|other| *other != id);
                order.insert(order.iter().position(|other| *other == beside).unwrap() + usize::from(after), id);
            }
            prop_assert_eq!(stories.iter().map(|story| &story.id).collect::<Vec<_>>(), order);
            let heirs = || stories.iter().filter(|story| story.id == subject.id || story.id == new);
            prop_assert!(subject.criteria.iter().all(|text| heirs().any(|heir| heir.criteria.contains(text))));
            prop_assert!(old.iter().all(|story| stories.contains(story) || (kind > 1 && story == subject)));

            file = next;
            for Removal { story, criterion, .. } in drops {
                let criterion = criterion.unwrap();
                let criteria = |file: &TaskFile| file.plan().stories[file.position(&story).unwrap()].criteria.clone();
                let mut expected = criteria(&file);
                expected.retain(|other| *other != criterion);
                file.remove_criterion(&story, &criterion, "voted", Timestamp::UNIX_EPOCH).unwrap();
                prop_assert_eq!(criteria(&file), expected);
            }
        }
    }
}
