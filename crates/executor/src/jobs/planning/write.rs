//! Committing each step of a plan.
//!
//! A person may have changed the files since an agent answered, so each step looks at them again, and does
//! nothing where it no longer applies.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use jiff::Timestamp;
use ralph_config::detect_gates;
use ralph_config::prompt::Template;
use ralph_model::planning::{Landmark, Part, Workspace};
use ralph_model::{Event, Settings, text};
use ralph_tasks::roadmap;
use ralph_tasks::roadmap::reply::{Finding, Review};
use ralph_tasks::roadmap::{RoadmapFile, reply};
use serde_json::json;

use super::{chart_of, planning, roadmap_of, vision_of, with_planned_gates};
use crate::jobs::update_plan::{self, Draft};
use crate::jobs::workdir::Workdir;
use crate::jobs::{Context, notices};
use crate::workflow::{Board, Writing};

const REPORT: Template = Template {
    name: "vision-report",
    text: include_str!("prompts/vision-report.md"),
};

/// One commit in the making.
struct Scribe<'a> {
    cx: &'a Context,
    workdir: &'a Workdir,
    workspace: &'a Workspace,
    draft: Draft,
    said: Vec<String>,
}

pub fn write(
    cx: &Context,
    workdir: &mut Workdir,
    draft: Draft,
    writing: Writing,
) -> Result<Vec<Event>> {
    let planning = planning(cx)?;
    let mut scribe = Scribe {
        cx,
        workdir,
        workspace: &planning.workspace,
        draft,
        said: Vec::new(),
    };
    let landmark = match writing {
        Writing::Answer { part, answer } => {
            scribe.answer(part, update_plan::answer(cx, answer)?)?
        }
        Writing::Archive { prd } => scribe.archive(prd)?,
        Writing::Unreviewed { milestone } => {
            let reason = "no agent gave a usable review".to_owned();
            scribe.review(
                milestone,
                Review {
                    changes: Vec::new(),
                    reason,
                },
            )?
        }
        Writing::Conclusion => scribe.conclude(&[])?,
    };
    let Scribe { draft, said, .. } = scribe;
    // Until the last of a first draft is written, the other files may be an older plan's.
    let is_whole = planning.is_drafted()
        || !matches!(
            landmark,
            Landmark::Written(Part::Vision | Part::Architecture)
        );
    let chart = is_whole.then(|| chart_of(&draft.guarded)).transpose()?;
    let settings = match landmark {
        Landmark::Written(Part::Architecture) => {
            with_planned_gates(Settings::clone(&cx.settings), &draft.guarded)?
        }
        Landmark::PrdDone(_) => with_first_gates(cx),
        _ => Settings::clone(&cx.settings),
    };

    let mut events = notices(said);
    events.extend(update_plan::commit(cx, workdir, draft)?);
    events.extend((settings != *cx.settings).then(|| Event::RunConfigured {
        settings: Box::new(settings),
    }));
    events.extend(chart.map(|chart| Event::PlanRead(Box::new(chart))));
    events.push(Event::PlanAdvanced { landmark });
    Ok(events)
}

/// A roadmap that began with no code and no gates gets those that its finished PRDs have brought.
fn with_first_gates(cx: &Context) -> Settings {
    let mut settings = Settings::clone(&cx.settings);
    if settings.gates.is_empty() && !settings.gates_configured && settings.gates_left_out.is_empty()
    {
        settings.gates = detect_gates(&cx.dir);
        settings.gates_detected = !settings.gates.is_empty();
    }
    settings
}

impl Scribe<'_> {
    fn answer(&mut self, part: Part, answer: String) -> Result<Landmark> {
        let file = self
            .workspace
            .file_of(&part)
            .context("questions are not written")?;
        self.draft.summary = format!("wrote {}", file.display());
        match &part {
            Part::Review { milestone } => {
                return self.review(milestone.clone(), serde_json::from_str(&answer)?);
            }
            Part::VisionCheck => {
                return self.conclude(&serde_json::from_str::<Vec<Finding>>(&answer)?);
            }
            Part::Stories { prd: Some(prd) } => self.begin(prd, answer)?,
            Part::Roadmap => {
                // An older plan's PRD may have the id of one of these.
                self.replace(&self.workspace.tasks, None)?;
                self.replace(&file, Some(answer))?;
            }
            _ => self.replace(&file, Some(answer))?,
        }
        Ok(Landmark::Written(part))
    }

    fn begin(&mut self, prd: &str, stories: String) -> Result<()> {
        let mut file = roadmap_of(&self.draft.guarded)?;
        if file.roadmap().prd(prd).is_none_or(|prd| prd.done) {
            self.draft.summary = format!("{prd} is no longer to be done");
            return Ok(());
        }
        self.replace(&self.workspace.tasks, Some(stories))?;
        let count = self
            .draft
            .guarded
            .plan()
            .map_or(0, |plan| plan.stories.len());
        file.begin(prd, count, Timestamp::now())?;
        self.draft.summary = format!(
            "planned {prd} as {}",
            text::count(count, "story", "stories")
        );
        self.keep(&file)
    }

    fn archive(&mut self, prd: String) -> Result<Landmark> {
        self.draft.summary = format!("{prd} is finished");
        let mut file = roadmap_of(&self.draft.guarded)?;
        if let Some(stories) = self
            .draft
            .guarded
            .stories()
            .filter(|it| file.in_hand(it.bytes()).is_some())
            .cloned()
        {
            let done = stories
                .plan()
                .stories
                .iter()
                .filter(|story| story.done)
                .count();
            let copy = self.copy(&self.workspace.tasks, &text::slug(&prd), stories.bytes())?;
            let dropped = planning(self.cx)?
                .board()
                .map(Board::dropped)
                .unwrap_or_default();
            file.note_dropped(&prd, &dropped, Timestamp::now())?;
            file.finish(&prd, done, &copy, Timestamp::now())?;
            self.draft.summary += &format!(", and archived as {}", copy.display());
            self.draft.guarded.put(&self.workspace.tasks, None)?;
            self.keep(&file)?;
        }
        Ok(Landmark::PrdDone(prd))
    }

    fn review(&mut self, milestone: String, mut review: Review) -> Result<Landmark> {
        let mut file = roadmap_of(&self.draft.guarded)?;
        if let Err(why) = reply::review(&json!(review), &file, &milestone) {
            review = Review {
                changes: Vec::new(),
                reason: format!("it has changed since its review: {why}"),
            };
        }
        let outcome = match review.changes.len() {
            0 => "the roadmap stands".to_owned(),
            changes => format!(
                "the roadmap has {}",
                text::count(changes, "change", "changes")
            ),
        };
        self.draft.summary = format!("{milestone} is finished, and {outcome}: {}", review.reason);
        let stale: Vec<_> = roadmap::stale_references(&self.cx.dir)
            .iter()
            .map(ToString::to_string)
            .collect();
        if !stale.is_empty() {
            self.said.push(format!(
                "the documents are out of date: {}",
                text::some_of(&stale)
            ));
        }
        if file
            .roadmap()
            .milestone(&milestone)
            .is_some_and(|milestone| !milestone.done)
        {
            file.review(&milestone, &review, Timestamp::now())?;
            self.keep(&file)?;
        }
        Ok(Landmark::MilestoneDone(milestone))
    }

    /// Ends the roadmap or extends it, as the vision check has found. With no findings there was no check.
    fn conclude(&mut self, findings: &[Finding]) -> Result<Landmark> {
        let mut file = roadmap_of(&self.draft.guarded)?;
        if let Some(report) = self
            .workspace
            .vision_check()
            .filter(|_| !findings.is_empty())
        {
            let text = REPORT.render(
                &Default::default(),
                &json!({"findings": findings, "commit": self.cx.base()?}),
            )?;
            self.draft.guarded.put(&report, Some(text.into_bytes()))?;
        }
        let gaps: Vec<_> = findings.iter().filter(|finding| !finding.met).collect();
        let criteria = text::count(findings.len(), "success criterion", "success criteria");
        let mut missing = Vec::new();
        self.draft.summary = match findings {
            [] => {
                "the roadmap is finished; there are no success criteria to check it by".to_owned()
            }
            _ => format!(
                "the project meets {} of {criteria}",
                findings.len() - gaps.len()
            ),
        };
        if file.roadmap().next_prd().is_some() {
            self.draft.summary += ", but the roadmap has grown since";
        } else if gaps.is_empty() {
            file.note_vision(&vision_of(&self.draft.guarded)?)?;
            file.conclude(&self.draft.summary, Timestamp::now())?;
        } else if planning(self.cx)?.progress.may_make_up_for_gaps() {
            let wanted: Vec<_> = gaps
                .iter()
                .map(|gap| format!("{} Found: {}", gap.criterion, gap.evidence))
                .collect();
            self.draft.summary += &format!(
                "; {} is for the rest",
                file.make_up_for(&wanted, Timestamp::now())?
            );
        } else {
            missing.extend(gaps.iter().map(|gap| gap.criterion.clone()));
        }
        self.keep(&file)?;
        Ok(Landmark::VisionChecked { missing })
    }

    fn keep(&mut self, roadmap: &RoadmapFile) -> Result<()> {
        self.draft
            .guarded
            .put(self.workspace.main_file(), Some(roadmap.bytes()))
    }

    /// Replaces or removes `file`, having copied what it held, unless that is a draft of this plan that git has.
    fn replace(&mut self, file: &Path, new: Option<String>) -> Result<()> {
        let new = new.map(String::into_bytes);
        if let Some(old) = self
            .draft
            .guarded
            .file(file)
            .filter(|old| Some(*old) != new.as_deref())
            .map(Vec::from)
        {
            let committed = self
                .workdir
                .checkout
                .repo()
                .blob(self.cx.base()?, &file.to_string_lossy())?;
            if !planning(self.cx)?.is_revising() || committed.as_ref() != Some(&old) {
                let copy = self.copy(file, "before-planning", &old)?;
                self.said.push(format!(
                    "{} as it was is kept as {}",
                    file.display(),
                    copy.display()
                ));
            }
        }
        self.draft.guarded.put(file, new)
    }

    /// Adds a copy of `file` under `archive/DATE-LABEL/`, with a number where that holds another.
    fn copy(&mut self, file: &Path, label: &str, bytes: &[u8]) -> Result<PathBuf> {
        let today = jiff::ZonedDateTime::now().date();
        let name = file.file_name().unwrap_or_default();
        let place = |number: u32| {
            let suffix = if number > 1 {
                format!("-{number}")
            } else {
                String::new()
            };
            self.workspace
                .archive()
                .join(format!("{today}-{label}{suffix}"))
                .join(name)
        };
        // The same copy is one that a crash has left.
        let is_free = |copy: &PathBuf| {
            let path = self.cx.dir.join(copy);
            path.symlink_metadata().is_err()
                || (path.is_file() && fs::read(path).is_ok_and(|held| held == bytes))
        };
        let copy = (1..10_000)
            .map(place)
            .find(is_free)
            .context("the archive folder is full; move it")?;
        self.draft.documents.push((copy.clone(), bytes.to_vec()));
        Ok(copy)
    }
}
