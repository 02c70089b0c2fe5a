//! Commits each step of a plan.
//!
//! The user may have changed the files since an agent answered, so each step looks at them again, and does
//! nothing where it no longer applies.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use ralph_config::detect_gates;
use ralph_git::Repo;
use ralph_model::planning::{PlanPart, PlanProgress};
use ralph_model::{Event, Settings, StepId, text};
use ralph_tasks::roadmap::reply::{self, CriterionFinding, Review};
use ralph_tasks::roadmap::{self, RoadmapFile};
use serde_json::json;

use crate::jobs::context::{LaneHandle, RecordedPlan, Workdir, notice};
use crate::jobs::own_commit::OwnCommit;
use crate::workflow::{Backlog, PlanWrite, Planning};

const REPORT: &str = include_str!("vision-report.md");

/// Fills in one commit of the plan's files.
struct PlanWriter<'a> {
    lane: &'a LaneHandle,
    repo: &'a Repo,
    planning: &'a Planning,
    draft: OwnCommit,
    notices: Vec<Event>,
}

pub fn write(
    lane: &LaneHandle,
    workdir: &mut Workdir,
    plan: &RecordedPlan,
    step: StepId,
    writing: PlanWrite,
) -> Result<Vec<Event>> {
    let planning = plan.require_planning()?;
    let mut writer = PlanWriter {
        lane,
        repo: workdir.checkout.repo(),
        planning,
        draft: OwnCommit::of(workdir.guarded.clone()),
        notices: Vec::new(),
    };
    let progress = match writing {
        PlanWrite::Answer { part, answer } => writer.answer(part, lane.run.read_answer(answer)?)?,
        PlanWrite::Archive { prd } => writer.archive(prd)?,
        PlanWrite::Unreviewed { milestone } => {
            let review = no_changes("no agent gave a usable review".to_owned());
            writer.review(milestone, review)?
        }
        PlanWrite::Conclusion => writer.conclude(&[])?,
    };
    let draft = writer.draft;
    let mut events = writer.notices;
    // Until the last of a first draft is written, the other files may be an older plan's.
    let is_early = matches!(
        progress,
        PlanProgress::Written(PlanPart::Vision | PlanPart::Architecture)
    );
    let is_whole = planning.is_drafted() || !is_early;
    let snapshot = is_whole
        .then(|| draft.guarded.plan_snapshot())
        .transpose()?;
    let mut settings = Settings::clone(&lane.run.settings);
    match progress {
        PlanProgress::Written(PlanPart::Architecture) => {
            draft.guarded.apply_planned_gates(&mut settings)?
        }
        PlanProgress::PrdDone(_) => detect_first_gates(&mut settings, &lane.dir),
        _ => {}
    }

    events.extend(draft.commit(lane, workdir, plan, step)?);
    events.extend(lane.run.settings_changed(settings));
    events.extend(snapshot.map(|snapshot| Event::PlanRead(Box::new(snapshot))));
    events.push(Event::PlanAdvanced { progress });
    Ok(events)
}

/// Gives a roadmap that still has no gates those that its finished PRDs have brought. Unlike a gate that a story
/// brings, these need not have passed yet, so a check that was red all through one PRD binds the next.
fn detect_first_gates(settings: &mut Settings, root: &Path) {
    if settings.gates.is_empty() && !settings.gates_configured && settings.gates_left_out.is_empty()
    {
        settings.gates = detect_gates(root);
        settings.gates_detected = !settings.gates.is_empty();
    }
}

fn no_changes(reason: String) -> Review {
    Review {
        changes: Vec::new(),
        reason,
    }
}

impl PlanWriter<'_> {
    fn answer(&mut self, part: PlanPart, answer: String) -> Result<PlanProgress> {
        let workspace = &self.planning.workspace;
        let file = workspace
            .file_of(&part)
            .context("questions are not written")?;
        self.draft.summary = format!("wrote {}", file.display());
        match &part {
            PlanPart::Review { milestone } => {
                return self.review(milestone.clone(), serde_json::from_str(&answer)?);
            }
            PlanPart::VisionCheck => {
                return self.conclude(&serde_json::from_str::<Vec<CriterionFinding>>(&answer)?);
            }
            PlanPart::Stories { prd: Some(prd) } => self.begin(prd, answer)?,
            PlanPart::Roadmap => {
                // An older plan's PRD may have the id of one of these.
                self.replace(&workspace.tasks, None)?;
                self.replace(&file, Some(answer))?;
            }
            _ => self.replace(&file, Some(answer))?,
        }
        Ok(PlanProgress::Written(part))
    }

    fn begin(&mut self, prd: &str, stories: String) -> Result<()> {
        let mut file = self.draft.guarded.roadmap()?;
        if file.roadmap().prd(prd).is_none_or(|prd| prd.done) {
            self.draft.summary = format!("{prd} is no longer to be done");
            return Ok(());
        }
        self.replace(&self.planning.workspace.tasks, Some(stories))?;
        let count = self.draft.guarded.stories().len();
        file.begin(prd, count, Timestamp::now())?;
        let stories = text::count(count, "story", "stories");
        self.draft.summary = format!("planned {prd} as {stories}");
        self.put_roadmap(&file)
    }

    fn archive(&mut self, prd: String) -> Result<PlanProgress> {
        self.draft.summary = format!("{prd} is finished");
        let guarded = &self.draft.guarded;
        let mut file = guarded.roadmap()?;
        let current = guarded
            .task_file()
            .filter(|it| file.current_prd(it.bytes()).is_some());
        if let Some(stories) = current.cloned() {
            let done = guarded.stories().iter().filter(|it| it.done).count();
            let tasks = &self.planning.workspace.tasks;
            let copy = self.copy(tasks, &text::slug(&prd), stories.bytes())?;
            let dropped = self.planning.backlog().map(Backlog::dropped);
            file.note_dropped(&prd, &dropped.unwrap_or_default(), Timestamp::now())?;
            file.finish(&prd, done, &copy, Timestamp::now())?;
            self.draft.summary += &format!(", and archived as {}", copy.display());
            self.draft.guarded.put(tasks, None)?;
            self.put_roadmap(&file)?;
        }
        Ok(PlanProgress::PrdDone(prd))
    }

    fn review(&mut self, milestone: String, mut review: Review) -> Result<PlanProgress> {
        let mut file = self.draft.guarded.roadmap()?;
        if let Err(why) = reply::review(&json!(review), &file, &milestone) {
            review = no_changes(format!("it has changed since its review: {why}"));
        }
        let outcome = match review.changes.len() {
            0 => "stands".to_owned(),
            changes => format!("has {}", text::count(changes, "change", "changes")),
        };
        let reason = &review.reason;
        self.draft.summary =
            format!("{milestone} is finished, and the roadmap {outcome}: {reason}");
        let stale = roadmap::stale_references(&self.lane.dir);
        if !stale.is_empty() {
            let stale = text::first_few(&Vec::from_iter(stale.iter().map(ToString::to_string)));
            self.notices
                .push(notice(&format!("the documents are out of date: {stale}")));
        }
        let listed = file.roadmap().milestone(&milestone);
        if listed.is_some_and(|milestone| !milestone.done) {
            file.review(&milestone, &review, Timestamp::now())?;
            self.put_roadmap(&file)?;
        }
        Ok(PlanProgress::MilestoneDone(milestone))
    }

    /// Ends the roadmap or extends it, as the vision check has found. With no findings there was no check.
    fn conclude(&mut self, findings: &[CriterionFinding]) -> Result<PlanProgress> {
        let mut file = self.draft.guarded.roadmap()?;
        let gaps: Vec<_> = findings.iter().filter(|finding| !finding.met).collect();
        if findings.is_empty() {
            self.draft.summary =
                "the roadmap is finished; there are no success criteria to check it by".to_owned();
        } else {
            if let Some(report) = self.planning.workspace.vision_check() {
                let variables = json!({"findings": findings, "commit": self.lane.base()?});
                let text = ralph_briefing::render(REPORT, &variables)?;
                self.draft.guarded.put(&report, Some(text.into_bytes()))?;
            }
            let criteria = text::count(findings.len(), "success criterion", "success criteria");
            let met = findings.len() - gaps.len();
            self.draft.summary = format!("the project meets {met} of {criteria}");
        }
        let mut missing = Vec::new();
        if file.roadmap().next_prd().is_some() {
            self.draft.summary += ", but the roadmap has grown since";
        } else if gaps.is_empty() {
            file.note_vision(&self.draft.guarded.vision()?)?;
            file.conclude(&self.draft.summary, Timestamp::now())?;
        } else if self.planning.progress.may_make_up_for_gaps() {
            let describe =
                |gap: &&CriterionFinding| format!("{} Found: {}", gap.criterion, gap.evidence);
            let unmet: Vec<_> = gaps.iter().map(describe).collect();
            let added = file.add_prd_for_gaps(&unmet, Timestamp::now())?;
            self.draft.summary += &format!("; {added} is for the rest");
        } else {
            missing.extend(gaps.iter().map(|gap| gap.criterion.clone()));
        }
        self.put_roadmap(&file)?;
        Ok(PlanProgress::VisionChecked { missing })
    }

    fn put_roadmap(&mut self, roadmap: &RoadmapFile) -> Result<()> {
        let path = self.planning.workspace.main_file();
        self.draft.guarded.put(path, Some(roadmap.bytes()))
    }

    /// Replaces or removes `file`, having copied what it held, unless that is a draft of this plan that git has.
    fn replace(&mut self, file: &Path, new: Option<String>) -> Result<()> {
        let new = new.map(String::into_bytes);
        let old = self.draft.guarded.file(file).map(Vec::from);
        if let Some(old) = old.filter(|old| Some(old) != new.as_ref()) {
            let committed = self.repo.blob(self.lane.base()?, &file.to_string_lossy())?;
            if !self.planning.is_revising() || committed.as_ref() != Some(&old) {
                let copy = self.copy(file, "before-planning", &old)?;
                let text = format!("{} as it was is kept as {}", file.display(), copy.display());
                self.notices.push(notice(&text));
            }
        }
        self.draft.guarded.put(file, new)
    }

    /// Adds a copy of `file` under `archive/DATE-LABEL/`, with a number where that holds another.
    fn copy(&mut self, file: &Path, label: &str, bytes: &[u8]) -> Result<PathBuf> {
        let today = jiff::ZonedDateTime::now().date();
        let archive = self.planning.workspace.archive();
        let name = file.file_name().unwrap_or_default();
        let place = |number| match number {
            1 => archive.join(format!("{today}-{label}")).join(name),
            _ => archive.join(format!("{today}-{label}-{number}")).join(name),
        };
        // A file with the same contents is a copy that a crash has left.
        let is_free = |copy: &PathBuf| {
            let path = self.lane.dir.join(copy);
            path.symlink_metadata().is_err()
                || (path.is_file() && fs::read(path).is_ok_and(|held| held == bytes))
        };
        let copy = (1..10_000).map(place).find(is_free);
        let copy = copy.context("the archive folder is full; move it")?;
        self.draft.documents.push((copy.clone(), bytes.to_vec()));
        Ok(copy)
    }
}
