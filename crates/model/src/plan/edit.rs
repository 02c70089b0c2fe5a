//! The difference between two plans, so that the journal grows with an edit and not with the plan.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{Plan, Story};
use crate::StoryId;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PlanEdit {
    /// Stories that keep their places.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<Story>,
    /// New stories, in the order of work.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub added: Vec<AddedStory>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<StoryId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AddedStory {
    pub story: Story,
    /// The next of the stories that were there already. With none, it goes at the end.
    pub before: Option<StoryId>,
}

impl PlanEdit {
    /// The edit that turns `old` into `new`, or `None` if there is none, as after a reordering or a renaming.
    pub fn between(old: &Plan, new: &Plan) -> Option<Self> {
        let known: HashMap<_, _> = old.stories.iter().map(|story| (&story.id, story)).collect();
        let listed: HashSet<_> = new.stories.iter().map(|story| &story.id).collect();
        let gone = old
            .stories
            .iter()
            .filter(|story| !listed.contains(&story.id));
        let mut edit = Self {
            removed: gone.map(|story| story.id.clone()).collect(),
            ..Self::default()
        };
        let mut next: Option<&StoryId> = None;
        for story in new.stories.iter().rev() {
            match known.get(&story.id) {
                None => edit.added.push(AddedStory {
                    story: story.clone(),
                    before: next.cloned(),
                }),
                Some(&was) => {
                    edit.changed.extend((was != story).then(|| story.clone()));
                    next = Some(&story.id);
                }
            }
        }
        edit.changed.reverse();
        edit.added.reverse();
        let mut edited = old.clone();
        edited.edit(&edit);
        (edited == *new).then_some(edit)
    }

    /// Edits any list of a plan's stories. `make` gives a story's item, from the one that it had, if any.
    pub fn apply<T>(
        &self,
        items: &mut Vec<T>,
        id: fn(&T) -> &StoryId,
        make: impl Fn(&Story, Option<&T>) -> T,
    ) {
        let changed: HashMap<_, _> = self
            .changed
            .iter()
            .map(|story| (&story.id, story))
            .collect();
        let gone: HashSet<_> = self
            .removed
            .iter()
            .chain(self.added.iter().map(|new| &new.story.id))
            .collect();
        let mut added = self.added.iter().peekable();
        for item in std::mem::take(items)
            .into_iter()
            .filter(|item| !gone.contains(id(item)))
        {
            while let Some(new) = added.next_if(|new| new.before.as_ref() == Some(id(&item))) {
                items.push(make(&new.story, None));
            }
            let edited = changed.get(id(&item)).map(|story| make(story, Some(&item)));
            items.push(edited.unwrap_or(item));
        }
        items.extend(added.map(|new| make(&new.story, None)));
    }
}

impl Plan {
    pub fn edit(&mut self, edit: &PlanEdit) {
        edit.apply(
            &mut self.stories,
            |story| &story.id,
            |story, _| story.clone(),
        );
    }
}

/// `changed S1; added S7, S8`
impl std::fmt::Display for PlanEdit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let changed = self.changed.iter().map(|story| story.id.as_str());
        let added = self.added.iter().map(|new| new.story.id.as_str());
        let removed = self.removed.iter().map(StoryId::as_str);
        let part = |verb: &str, ids: Vec<&str>| {
            (!ids.is_empty()).then(|| format!("{verb} {}", crate::text::first_few(&ids)))
        };
        let parts = [
            part("changed", changed.collect()),
            part("added", added.collect()),
            part("removed", removed.collect()),
        ];
        f.write_str(&Vec::from_iter(parts.into_iter().flatten()).join("; "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A story for each letter. A capital is the same story with a note.
    fn plan(letters: &str) -> Plan {
        let story = |letter: char| Story {
            notes: if letter.is_uppercase() {
                "noted".to_owned()
            } else {
                String::new()
            },
            ..Story::new(letter.to_lowercase().to_string(), "A story")
        };
        Plan {
            stories: letters.chars().map(story).collect(),
            ..Plan::default()
        }
    }

    #[test]
    fn an_edit_holds_only_what_differs() {
        for (new, summary) in [
            ("aBcd", "changed b"),
            ("xabyzcdw", "added x, y, z, w"),
            ("Axd", "changed a; added x; removed b, c"),
        ] {
            let edit = PlanEdit::between(&plan("abcd"), &plan(new)).unwrap();
            let mut edited = plan("abcd");
            edited.edit(&edit);
            assert_eq!(edited, plan(new));
            assert_eq!(edit.to_string().as_str(), summary);
        }
        assert_eq!(
            PlanEdit::between(&plan("ab"), &plan("ab")),
            Some(PlanEdit::default())
        );
    }

    #[test]
    fn another_order_or_name_takes_the_whole_plan() {
        assert_eq!(PlanEdit::between(&plan("abc"), &plan("acb")), None);
        assert_eq!(
            PlanEdit::between(
                &plan("ab"),
                &Plan {
                    name: Some("Shop".into()),
                    ..plan("ab")
                }
            ),
            None
        );
    }
}
