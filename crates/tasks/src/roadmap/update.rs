//! Recording progress in a roadmap. Every change is a splice, so all other bytes stay as they were.

use std::path::Path;

use jiff::Timestamp;
use jsonc_parser::ast::Value;
use ralph_model::planning::{AddedBy, DroppedStory, Milestone};
use ralph_model::text;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::reply::{Change, PrdOutline, Review};
use super::{Error, RoadmapFile, VISION_DIGEST, read, vision_digest};
use crate::edit::{self, Edit};
use crate::error::{Problem, named};
use crate::syntax::{Editor, Syntax, jsonc};

/// An object in the roadmap.
#[derive(Clone, Copy)]
enum Place<'a> {
    Top,
    Milestone(&'a str),
    Prd(&'a str),
}

impl RoadmapFile {
    /// Records that the PRD has been written, with this many stories.
    pub fn begin(&mut self, prd: &str, stories: usize, now: Timestamp) -> Result<(), Error> {
        let holds_it = |milestone: &&Milestone| milestone.prds.iter().any(|p| p.id == prd);
        let milestone = self.roadmap.milestones.iter().find(holds_it);
        let milestone = milestone.map(|it| it.id.clone()).unwrap_or_default();
        self.set(Place::Prd(prd), "stories", stories)?;
        for place in [Place::Prd(prd), Place::Milestone(&milestone), Place::Top] {
            self.set(place, "status", "in_progress")?;
        }
        self.set(Place::Top, "currentMilestone", &milestone)?;
        self.set(Place::Top, "currentPRD", prd)?;
        self.log(
            now,
            "prd_started",
            &format!("{prd} has {}", text::count(stories, "story", "stories")),
        )
    }

    /// Records that the PRD is finished with this many stories done, and that its task file has gone to `archived`.
    pub fn finish(
        &mut self,
        prd: &str,
        stories: usize,
        archived: &Path,
        now: Timestamp,
    ) -> Result<(), Error> {
        self.set(Place::Prd(prd), "stories", stories)?;
        self.complete(Place::Prd(prd), now)?;
        self.set(Place::Top, "currentPRD", Json::Null)?;
        self.log(
            now,
            "prd_completed",
            &format!("{prd} is archived as {}", archived.display()),
        )
    }

    /// Records that the PRD is finished without these stories.
    pub fn note_dropped(
        &mut self,
        prd: &str,
        stories: &[DroppedStory],
        now: Timestamp,
    ) -> Result<(), Error> {
        // A PRD that was opened again may still list those of its first time.
        let listed = self.roadmap.prd(prd).map(|prd| &prd.dropped);
        if stories.is_empty() && listed.is_none_or(Vec::is_empty) {
            return Ok(());
        }
        self.set(Place::Prd(prd), "dropped", stories)?;
        for DroppedStory { id, reason, .. } in stories {
            self.log(now, "story_dropped", &format!("{id}: {reason}"))?;
        }
        self.read_again()
    }

    /// Records that the project has been checked against `vision`, which is empty if there is none.
    pub fn note_vision(&mut self, vision: &str) -> Result<(), Error> {
        self.set(Place::Top, VISION_DIGEST, vision_digest(vision))
    }

    /// Records that the milestone is finished, and applies `review` to the rest of the roadmap.
    pub fn review(
        &mut self,
        milestone: &str,
        review: &Review,
        now: Timestamp,
    ) -> Result<(), Error> {
        self.complete(Place::Milestone(milestone), now)?;
        self.log(
            now,
            "milestone_completed",
            &format!("{milestone}: {}", review.reason),
        )?;
        let mut follow_ups = Vec::new();
        for change in &review.changes {
            match change {
                Change::Add {
                    milestone,
                    prd,
                    reason,
                } => {
                    match milestone {
                        Some(id) => self.push(Place::Milestone(id), "prds", prd.entry())?,
                        None => follow_ups.push(prd.clone()),
                    }
                    self.log(now, "prd_added", &format!("{}: {reason}", prd.id))?;
                }
                Change::Modify {
                    id,
                    title,
                    description,
                    depends_on,
                    reason,
                } => {
                    let fields = [
                        ("title", json!(title)),
                        ("description", json!(description)),
                        ("dependsOn", json!(depends_on)),
                    ];
                    for (key, value) in fields.into_iter().filter(|(_, value)| !value.is_null()) {
                        self.set(Place::Prd(id), key, value)?;
                    }
                    self.log(now, "prd_modified", &format!("{id}: {reason}"))?;
                }
            }
        }
        if !follow_ups.is_empty() {
            self.add_milestone(
                &format!("Follow-ups to {milestone}"),
                AddedBy::RoadmapReview,
                &follow_ups,
            )?;
        }
        self.read_again()
    }

    /// Adds one more PRD, for what the vision asks for and the project lacks. Returns its id.
    pub fn add_prd_for_gaps(&mut self, gaps: &[String], now: Timestamp) -> Result<String, Error> {
        let title = "What the vision asks for and is still missing";
        let prd = PrdOutline {
            id: unused(
                "PRD-",
                self.roadmap.prds().map(|prd| prd.id.as_str()).collect(),
            ),
            title: title.to_owned(),
            description: gaps.iter().map(|gap| format!("- {gap}\n")).collect(),
            ..PrdOutline::default()
        };
        self.add_milestone(title, AddedBy::VisionCheck, std::slice::from_ref(&prd))?;
        let unmet = text::count(gaps.len(), "success criterion", "success criteria");
        self.log(
            now,
            "prd_added",
            &format!("{}: the project falls short of {unmet}", prd.id),
        )?;
        Ok(prd.id)
    }

    /// Records that the whole project is finished.
    pub fn conclude(&mut self, how: &str, now: Timestamp) -> Result<(), Error> {
        self.set(Place::Top, "status", "completed")?;
        self.set(Place::Top, "currentMilestone", Json::Null)?;
        self.log(now, "project_completed", how)
    }

    fn add_milestone(
        &mut self,
        title: &str,
        by: AddedBy,
        prds: &[PrdOutline],
    ) -> Result<(), Error> {
        let taken = self.roadmap.milestones.iter().map(|it| it.id.as_str());
        let id = unused("M", taken.collect());
        let prds: Vec<_> = prds.iter().map(PrdOutline::entry).collect();
        let milestone =
            json!({"id": id, "title": title, "status": "pending", "addedBy": by, "prds": prds});
        self.push(Place::Top, "milestones", milestone)
    }

    fn complete(&mut self, place: Place, now: Timestamp) -> Result<(), Error> {
        self.set(place, "status", "completed")?;
        self.set(place, "completedAt", format!("{now:.0}"))
    }

    fn log(&mut self, now: Timestamp, action: &str, description: &str) -> Result<(), Error> {
        let description = text::line(description, 2_000);
        let entry =
            json!({"timestamp": format!("{now:.0}"), "action": action, "description": description});
        self.push(Place::Top, "changelog", entry)?;
        // Half way through a review's changes the roadmap need not be valid, and its end checks again.
        self.read_again().ok();
        Ok(())
    }

    fn read_again(&mut self) -> Result<(), Error> {
        self.roadmap =
            read::roadmap(&self.text).map_err(|problem| problem.in_file(&self.shown, ""))?;
        Ok(())
    }

    fn set(&mut self, place: Place, key: &str, value: impl Serialize) -> Result<(), Error> {
        self.splice(place, |editor, object| {
            editor.put(object, read::member(object, key), key, &json!(value))
        })
    }

    /// Adds to the end of a list, which is made if it is not there.
    fn push(&mut self, place: Place, key: &str, value: Json) -> Result<(), Error> {
        self.splice(place, |editor, object| {
            editor.push(object, read::member(object, key), key, &value)
        })
    }

    fn splice(
        &mut self,
        place: Place,
        change: impl Fn(&Editor, &Value) -> Option<Edit>,
    ) -> Result<(), Error> {
        let located = |problem: Problem| problem.in_file(&self.shown, "");
        let root = jsonc::parse(&self.text).map_err(located)?;
        let editor = Editor::new(Syntax::Json, &self.text, &root);
        let Some(edit) = find(&root, place).and_then(|object| change(&editor, object)) else {
            let missing = match place {
                Place::Top => "roadmap".to_owned(),
                Place::Milestone(id) => format!("milestone {}", named(id)),
                Place::Prd(id) => format!("PRD {}", named(id)),
            };
            return Err(located(Problem::new(format!("there is no {missing}"), "")));
        };
        self.text = edit::apply(&self.text, vec![edit]);
        Ok(())
    }
}

fn find<'a>(root: &'a Value<'a>, place: Place) -> Option<&'a Value<'a>> {
    let listed = |object: &'a Value<'a>, key| read::list(object, key).unwrap_or_default().iter();
    let is = |id: &str, object: &Value| read::text(object, "id").as_deref() == Some(id);
    match place {
        Place::Top => Some(root),
        Place::Milestone(id) => listed(root, "milestones").find(|milestone| is(id, milestone)),
        Place::Prd(id) => listed(root, "milestones")
            .flat_map(|milestone| listed(milestone, "prds"))
            .find(|prd| is(id, prd)),
    }
}

/// Returns the next numbered id that is not `taken`.
fn unused(prefix: &str, taken: Vec<&str>) -> String {
    let ids = (taken.len() + 1..).map(|number| format!("{prefix}{number}"));
    ids.take(taken.len() + 1)
        .find(|id| !taken.contains(&id.as_str()))
        .unwrap_or_default()
}
