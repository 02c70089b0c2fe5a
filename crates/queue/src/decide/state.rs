//! All the items, in their order.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use ralph_model::settings::RunOptions;
use ralph_model::{ItemId, text};

use crate::item::{Change, Item, Task};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    items: BTreeMap<u64, Item>,
    places: HashMap<ItemId, u64>,
}

impl State {
    pub fn items(&self) -> impl DoubleEndedIterator<Item = &Item> + Clone {
        self.items.values()
    }

    pub fn tasks(&self) -> impl Iterator<Item = (&Item, &Task)> {
        self.items().filter_map(|item| Some((item, item.task()?)))
    }

    pub fn get(&self, id: &ItemId) -> Option<&Item> {
        self.items.get(self.places.get(id)?)
    }

    /// Returns the item that a person has named.
    pub fn find(&self, id: &ItemId) -> Result<&Item, String> {
        let shown = text::line(id.as_str(), 60);
        let missing = || format!("the queue has no item {shown}; `ralph queue --all` lists them");
        self.get(id).ok_or_else(missing)
    }

    /// Returns the task that a schedule or a pull request has added, unless it has ended or halted.
    pub fn active(&self, task: Option<&ItemId>) -> Option<&Item> {
        self.get(task?).filter(|item| item.is_active())
    }

    pub fn apply(&mut self, change: Change) {
        match change {
            Change::Put(item) => {
                self.places.insert(item.id.clone(), item.place);
                self.items.insert(item.place, *item);
            }
            Change::Remove(id) => {
                if let Some(place) = self.places.remove(&id) {
                    self.items.remove(&place);
                }
            }
        }
    }

    pub(super) fn next_place(&self) -> u64 {
        self.items.last_key_value().map_or(1, |(last, _)| last + 1)
    }

    /// Makes the task that `parent` adds as the `nth` of one action, counted from 0.
    pub(super) fn child(&self, parent: &Item, nth: usize, task: Task, now: Timestamp) -> Item {
        let place = self.next_place() + nth as u64;
        let digest = text::digest(format!("{place} {now} {}", parent.id).as_bytes());
        Item {
            id: format!("q-{:010x}", (digest ^ (digest >> 32)) & 0xff_ffff_ffff).into(),
            place,
            added: now,
            options: RunOptions {
                asked_at: Some(now),
                ..parent.options.clone()
            },
            ..parent.with(task).without_trouble()
        }
    }
}

impl FromIterator<Change> for State {
    fn from_iter<I: IntoIterator<Item = Change>>(changes: I) -> Self {
        let mut state = Self::default();
        changes.into_iter().for_each(|change| state.apply(change));
        state
    }
}
