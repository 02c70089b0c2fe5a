//! Recognising our stories in an agent's copy of the file.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

use ralph_model::plan::Story;
use ralph_model::text;

use crate::task_file::outline::{StoryDraft, StoryEntry};

/// Indexes both ways between our stories and theirs, each in the order of its file.
#[derive(Debug)]
pub struct Pairing {
    pub theirs_of: Vec<Option<usize>>,
    pub ours_of: Vec<Option<usize>>,
}

impl Pairing {
    pub fn new(ours: &[(&Story, &StoryEntry)], theirs: &[StoryDraft]) -> Self {
        let mut pairing = Self {
            theirs_of: vec![None; ours.len()],
            ours_of: vec![None; theirs.len()],
        };
        pairing.pair_by(ours, theirs, |story| (&story.id, &story.title));
        // Titles first: an agent that inserts a story may renumber all that follow.
        pairing.pair_by(ours, theirs, |story| &story.title);
        pairing.pair_by(ours, theirs, |story| &story.id);
        pairing.pair_reworded(ours, theirs);
        pairing
    }

    fn pair(&mut self, ours: usize, theirs: usize) {
        self.theirs_of[ours] = Some(theirs);
        self.ours_of[theirs] = Some(ours);
    }

    fn pair_by<'a, K: Hash + Eq>(
        &mut self,
        ours: &[(&'a Story, &StoryEntry)],
        theirs: &'a [StoryDraft],
        key: impl Fn(&'a Story) -> K,
    ) {
        let mut free: HashMap<K, VecDeque<usize>> = HashMap::new();
        for (index, draft) in theirs
            .iter()
            .enumerate()
            .filter(|(index, _)| self.ours_of[*index].is_none())
        {
            free.entry(key(&draft.story)).or_default().push_back(index);
        }
        for (index, (story, _)) in ours.iter().enumerate() {
            if self.theirs_of[index].is_none()
                && let Some(other) = free.get_mut(&key(story)).and_then(VecDeque::pop_front)
            {
                self.pair(index, other);
            }
        }
    }

    /// Pairs stories whose derived id has changed with their title, which would otherwise come back as new ones.
    fn pair_reworded(&mut self, ours: &[(&Story, &StoryEntry)], theirs: &[StoryDraft]) {
        const SEARCHED: usize = 200;
        let unpaired: Vec<_> = (0..theirs.len())
            .filter(|&index| self.ours_of[index].is_none())
            .collect();
        let mut next = 0;
        for (index, (story, entry)) in ours.iter().enumerate() {
            if self.theirs_of[index].is_none() && entry.derived_id {
                let is_free = |other: &usize| self.ours_of.get(*other) == Some(&None);
                let in_its_place = Some(next)
                    .filter(is_free)
                    .filter(|&n| is_alike(story, &theirs[n].story));
                let extended = || {
                    let mut free = unpaired.iter().copied().take(SEARCHED).filter(is_free);
                    free.find(|&other| extends(&theirs[other].story.title, &story.title))
                };
                if let Some(other) = in_its_place.or_else(extended) {
                    self.pair(index, other);
                }
            }
            next = self.theirs_of[index].map_or(next, |other| other + 1);
        }
    }
}

fn extends(longer: &str, title: &str) -> bool {
    longer
        .strip_prefix(title)
        .is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
}

fn is_alike(ours: &Story, theirs: &Story) -> bool {
    extends(&theirs.title, &ours.title)
        || extends(&ours.title, &theirs.title)
        || (!ours.criteria.is_empty() && ours.criteria == theirs.criteria)
        || strsim::sorensen_dice(
            &text::head(&ours.title, 200),
            &text::head(&theirs.title, 200),
        ) >= 0.6
}
