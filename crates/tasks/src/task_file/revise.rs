//! A plan review's changes: all of them or none, only to open stories, and never taking work away.

use std::collections::BTreeMap;

use jiff::Timestamp;
use ralph_model::plan::Story;
use ralph_model::{Event, StoryId, text};
use serde::{Deserialize, Serialize};

use super::outline::derive_id;
use super::prd::Document;
use super::prd::change::{ChangeKind, Place, StoryChange, Wording, fault, missing_key};
use super::{Format, TaskFile, dependencies};
use crate::edit::Side;
use crate::error::{Problem, Result, named};
use crate::syntax::Syntax;

/// The most changes in one review, counting each part of a split.
const MAX_CHANGES: usize = 100;

/// One element of a plan review's `changes`. Any JSON is one; [`TaskFile::revise`] says what is wrong with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revision(serde_json::Value);

#[derive(Clone, Debug)]
pub struct Revised {
    pub file: TaskFile,
    /// What was changed and why, in sentences.
    pub applied: Vec<String>,
    /// A [`Event::StoryAdded`] for each new story, and a [`Event::StorySplit`] for each split.
    pub events: Vec<Event>,
    /// What the review would take away. It is still in the file.
    pub drops: Vec<Removal>,
}

/// A story, or one criterion of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Removal {
    pub story: StoryId,
    pub criterion: Option<String>,
    pub reason: String,
}

impl TaskFile {
    /// Returns the file after all of a plan review's `revisions`. The error tells the agent what to fix.
    pub fn revise(&self, revisions: &[Revision], now: Timestamp) -> Result<Revised, String> {
        let numbered = |index: usize| {
            move |problem: Problem| format!("change {}: {}", index + 1, problem.cause)
        };
        let changes = revisions
            .iter()
            .enumerate()
            .map(|(n, Revision(json))| StoryChange::read(json).map_err(numbered(n)));
        let changes = changes.collect::<Result<Vec<_>, _>>()?;
        let size = |change: &StoryChange| match &change.action {
            ChangeKind::Split(_, parts) => parts.len(),
            _ => 1,
        };
        if changes.iter().map(size).sum::<usize>() > MAX_CHANGES {
            return Err(format!(
                "one review may make {MAX_CHANGES} changes, counting each part of a split"
            ));
        }
        let mut review = Reviser::of(self, now);
        for (index, change) in changes.into_iter().enumerate() {
            review.apply(change).map_err(numbered(index))?;
        }
        review.finish(self)
    }
}

struct Reviser {
    /// Whether the file can take changes other than `remove`.
    is_editable: bool,
    document: Document,
    now: Timestamp,
    /// As the changes so far have left them, in the order of work.
    stories: Vec<Story>,
    /// Which stories the file must have in the end, and whether each is done.
    expected: BTreeMap<StoryId, bool>,
    applied: Vec<String>,
    events: Vec<Event>,
    drops: Vec<Removal>,
}

impl Reviser {
    fn of(file: &TaskFile, now: Timestamp) -> Self {
        let syntax = match Format::of(&file.0.shown) {
            Format::Data(syntax @ (Syntax::Json | Syntax::Yaml)) => Some(syntax),
            Format::Data(Syntax::JsonLines) | Format::Markdown => None,
        };
        Self {
            is_editable: syntax.is_some(),
            document: Document::new(
                &file.0.text,
                syntax.unwrap_or(Syntax::Json),
                &file.plan().layout,
            ),
            now,
            stories: file.plan().stories.clone(),
            expected: done_states(file),
            applied: Vec::new(),
            events: Vec::new(),
            drops: Vec::new(),
        }
    }

    fn apply(&mut self, StoryChange { action, reason }: StoryChange) -> Result<()> {
        match action {
            ChangeKind::Remove(id) => {
                self.drops.push(Removal {
                    story: self.open(&id)?.id,
                    criterion: None,
                    reason,
                });
                Ok(())
            }
            _ if !self.is_editable => Err(fault(
                "a plan in Markdown or JSON lines allows only `remove`",
            )),
            ChangeKind::Modify(id, wording) => {
                let story = self.open(&id)?;
                let id = &story.id;
                if let Some(kept) = &wording.criteria {
                    self.propose_drops(id, &missing(&story.criteria, kept), &reason);
                }
                if self.reword(&story, &wording)? {
                    self.record(id, "modified", &format!("Modified {id}"), &reason)?;
                }
                Ok(())
            }
            ChangeKind::Add(wording, place) => {
                let last = self.stories.last().map(|it| (Side::After, it.id.clone()));
                let place = self.place(place.or(last).ok_or_else(|| missing_key("after"))?)?;
                let id = self.add(wording, &place)?;
                let (side, neighbour) = place;
                let needed_by = matches!(side, Side::Before).then_some(neighbour);
                self.events.push(Event::StoryAdded {
                    story: id.clone(),
                    needed_by,
                });
                self.record(&id, "added", &format!("Added {id}"), &reason)
            }
            ChangeKind::Split(id, parts) => {
                let story = self.open(&id)?;
                let ids = self.split(&story, parts, &reason)?;
                self.events.push(Event::StorySplit {
                    story: story.id.clone(),
                    parts: ids.clone(),
                });
                let ids = text::first_few(&ids.iter().map(StoryId::as_str).collect::<Vec<_>>());
                let summary = format!("Split {} into {ids}", story.id);
                self.record(&story.id, "split", &summary, &reason)
            }
            ChangeKind::Reorder(id, place) => {
                let id = self.open(&id)?.id;
                let place = self.place(place)?;
                let summary = match &place {
                    (_, other) if *other == id => {
                        return Err(fault("a story cannot go before or after itself"));
                    }
                    (Side::Before, other) => format!("Moved {id} before {other}"),
                    (Side::After, other) => format!("Moved {id} after {other}"),
                };
                self.document.pin_id(&id)?;
                self.document.reorder(&id, &place)?;
                self.record(&id, "reordered", &summary, &reason)
            }
        }
    }

    /// Logs a change that has been made, and reads the stories again.
    fn record(&mut self, id: &StoryId, action: &str, summary: &str, reason: &str) -> Result<()> {
        self.document.log(self.now, id, action, reason)?;
        let sentence = format!("{summary}: {}.", reason.trim_end_matches('.'));
        self.applied.push(text::line(&sentence, 1000));
        self.stories = self.document.stories()?;
        Ok(())
    }

    fn find(&self, name: &StoryId) -> Result<&Story> {
        let loosely = || {
            let name = dependencies::loose(name.as_str());
            let mut alike = self
                .stories
                .iter()
                .filter(|story| dependencies::loose_names(story).contains(&name));
            alike.next().filter(|_| alike.next().is_none())
        };
        let story = self
            .stories
            .iter()
            .find(|story| story.id == *name)
            .or_else(loosely);
        story.ok_or_else(|| fault(format!("there is no story {}", named(name.as_str()))))
    }

    fn open(&self, name: &StoryId) -> Result<Story> {
        match self.find(name)? {
            story if story.done => Err(fault(format!(
                "{} is done; only open stories can change",
                named(name.as_str())
            ))),
            story => Ok(story.clone()),
        }
    }

    fn place(&self, (side, name): Place) -> Result<Place> {
        Ok((side, self.find(&name)?.id.clone()))
    }

    fn propose_drops(&mut self, story: &StoryId, criteria: &[&String], reason: &str) {
        self.drops.extend(criteria.iter().map(|&criterion| Removal {
            story: story.clone(),
            criterion: Some(criterion.clone()),
            reason: reason.to_owned(),
        }));
    }

    /// Applies `wording` to `story`, and returns whether anything changed. Criteria are only ever added.
    fn reword(&mut self, story: &Story, wording: &Wording) -> Result<bool> {
        let title = wording.title.as_ref().filter(|new| **new != story.title);
        let description = wording
            .description
            .as_ref()
            .filter(|new| **new != story.description);
        let role = wording
            .role
            .as_ref()
            .filter(|&new| Some(new) != story.role.as_ref());
        let depends_on = wording
            .depends_on
            .as_ref()
            .filter(|new| **new != story.depends_on);
        let criteria = missing(
            wording.criteria.as_deref().unwrap_or_default(),
            &story.criteria,
        );

        if title.or(description).is_some() {
            self.redirect(story, std::slice::from_ref(&story.id))?;
            self.document.pin_id(&story.id)?;
        }
        let document = &mut self.document;
        let id = &story.id;
        document.set_texts(id, title, description, role)?;
        depends_on.map_or(Ok(()), |others| document.set_dependencies(id, others))?;
        criteria
            .iter()
            .try_for_each(|criterion| document.add_criterion(id, criterion))?;
        Ok(
            title.or(description).or(role).is_some()
                || depends_on.is_some()
                || !criteria.is_empty(),
        )
    }

    /// Makes the stories that depend on `story`, by whichever name, depend on `successors`.
    fn redirect(&mut self, story: &Story, successors: &[StoryId]) -> Result<()> {
        for other in self.document.stories()? {
            let mut names = Vec::new();
            for name in &other.depends_on {
                let stays = other.done && *name == story.id && successors.contains(name);
                let moves = !stays && self.find(name).is_ok_and(|meant| meant.id == story.id);
                match moves {
                    true => names.extend_from_slice(successors),
                    false => names.push(name.clone()),
                }
            }
            if names != other.depends_on && !successors.contains(&other.id) {
                self.document.set_dependencies(&other.id, &names)?;
            }
        }
        Ok(())
    }

    fn expect_new(&mut self, id: &StoryId) -> Result<()> {
        match self.expected.insert(id.clone(), false) {
            Some(_) => Err(fault(format!("the id {} is taken", named(id.as_str())))),
            None => Ok(()),
        }
    }

    fn add(&mut self, mut wording: Wording, place: &Place) -> Result<StoryId> {
        let details = std::mem::take(&mut wording.details);
        let story = new_story(wording)?;
        self.expect_new(&story.id)?;
        self.document.add(&story, place)?;
        self.document.add_details(&story.id, &details)?;
        Ok(story.id)
    }

    /// Splits `whole`, which becomes the first part and keeps its notes. Every part inherits its dependencies, role
    /// and details.
    fn split(
        &mut self,
        whole: &Story,
        mut parts: Vec<Wording>,
        reason: &str,
    ) -> Result<Vec<StoryId>> {
        let mut ids = Vec::new();
        let details = self.document.details(&whole.id)?;
        let mut numbered = (2..).map(|n| StoryId::from(format!("{}.{n}", whole.id)));
        for part in &mut parts {
            let own = ids.is_empty().then(|| whole.id.clone());
            let free = || numbered.find(|id| !self.expected.contains_key(id));
            let id = part.id.clone().or(own).or_else(free);
            ids.push(id.ok_or_else(|| missing_key("id"))?);
            let mut depends_on = whole.depends_on.clone();
            let stated = part.depends_on.iter().flatten().cloned();
            depends_on.extend(stated.filter(|id| !whole.depends_on.contains(id)));
            part.depends_on = Some(depends_on);
            part.role = part.role.take().or_else(|| whole.role.clone());
            part.details.extend(details.clone());
        }
        let kept: Vec<_> = parts
            .iter()
            .flat_map(|part| part.criteria.iter().flatten())
            .cloned()
            .collect();
        let first = parts.remove(0);
        let left_out = missing(&whole.criteria, &kept);
        if first.criteria.is_some() {
            self.propose_drops(&ids[0], &left_out, reason);
        }
        self.document.pin_id(&whole.id)?;
        self.reword(whole, &first)?;
        self.document.add_details(&whole.id, &first.details)?;
        for moved in missing(
            &whole.criteria,
            first.criteria.as_deref().unwrap_or_default(),
        ) {
            if !left_out.contains(&moved) {
                self.document.remove_criterion(&whole.id, moved)?;
            }
        }
        self.redirect(whole, &ids)?;
        if ids[0] != whole.id {
            self.expected.remove(&whole.id);
            self.expect_new(&ids[0])?;
            self.document.set_id(&whole.id, &ids[0])?;
        }
        for (part, pair) in parts.into_iter().zip(ids.windows(2)) {
            let part = Wording {
                id: Some(pair[1].clone()),
                ..part
            };
            self.add(part, &(Side::After, pair[0].clone()))?;
        }
        Ok(ids)
    }

    fn finish(self, old: &TaskFile) -> Result<Revised, String> {
        let invalid = |cause: &str| format!("after these changes the plan is not valid: {cause}");
        let file = old
            .with_text(self.document.text())
            .map_err(|error| invalid(error.cause()))?;
        if done_states(&file) != self.expected {
            return Err(invalid(
                "the file would read as other stories; leave no group of stories empty",
            ));
        }
        let mut drops: Vec<Removal> = Vec::new();
        for drop in self.drops {
            // A later change may have split the story.
            let has_it = |story: &Story| {
                story.id == drop.story
                    && drop
                        .criterion
                        .iter()
                        .all(|text| story.criteria.contains(text))
            };
            let repeats =
                |other: &Removal| other.story == drop.story && other.criterion == drop.criterion;
            if file.plan().stories.iter().any(has_it) && !drops.iter().any(repeats) {
                drops.push(drop);
            }
        }
        Ok(Revised {
            file,
            applied: self.applied,
            events: self.events,
            drops,
        })
    }
}

fn done_states(file: &TaskFile) -> BTreeMap<StoryId, bool> {
    file.plan()
        .stories
        .iter()
        .map(|story| (story.id.clone(), story.done))
        .collect()
}

fn new_story(wording: Wording) -> Result<Story> {
    let title = wording
        .title
        .ok_or_else(|| fault("a new story has no `title`"))?;
    Ok(Story {
        description: wording.description.unwrap_or_default(),
        criteria: wording.criteria.unwrap_or_default(),
        depends_on: wording.depends_on.unwrap_or_default(),
        role: wording.role,
        ..Story::new(wording.id.unwrap_or_else(|| derive_id(&title)), title)
    })
}

/// Returns those of `criteria` that are not among `others`. Spacing and a final full stop make no difference.
fn missing<'a>(criteria: &'a [String], others: &[String]) -> Vec<&'a String> {
    let normalize = |text: &str| {
        text.trim_end_matches('.')
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    };
    let others: Vec<_> = others.iter().map(|other| normalize(other)).collect();
    criteria
        .iter()
        .filter(|criterion| !others.contains(&normalize(criterion)))
        .collect()
}
