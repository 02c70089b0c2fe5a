//! The inbox: all that needs a person, worked out from the statuses of the runs and the queue. Nothing here does I/O.

pub mod commands;
pub mod queue;
pub mod takeover;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::path::PathBuf;

use jiff::Timestamp;
use ralph_model::mask::Mask;
use ralph_model::need::{Need, NeedKind};
use ralph_model::queue::QueueNeedKind;
use ralph_model::status::{RunState, RunStatus};
use ralph_model::{ItemId, RunId, StoryId, text};
use serde::Serialize;

use self::commands::Commands;
use self::takeover::DoneStories;

/// One thing that a person has to do.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Item {
    /// The same for as long as the need stands. A new need of the same story has another.
    pub id: String,
    pub project: PathBuf,
    /// What the queue needs may be about no run.
    pub run: Option<RunId>,
    pub story: Option<StoryId>,
    /// The item of the queue, or the pull request, that it is about.
    pub queue_item: Option<ItemId>,
    /// The story's title, or else the run's or the queued item's.
    pub title: String,
    pub kind: Kind,
    /// Printable lines. For a question, the agent's whole message.
    pub text: String,
    pub since: Timestamp,
    /// What to do, in Ralph's own words.
    pub advice: &'static str,
    /// The shell command that settles it, from any folder.
    pub command: String,
    /// The repair that a member asked for, if it is disputed.
    pub instructions: Option<String>,
    /// Whether the project's folder has been moved or deleted.
    pub project_missing: bool,
}

impl Item {
    pub fn is_about(&self, run: &RunId) -> bool {
        self.run.as_ref() == Some(run)
    }

    /// Returns the run whose own need this is, unless it is the queue's.
    pub fn own_run(&self) -> Option<&RunId> {
        self.run.as_ref().filter(|_| self.queue_item.is_none())
    }

    /// Notes that the run's branch has been merged, so that no order to the run can settle the item.
    pub fn note_merged(&mut self) {
        self.offer_dismissal("The branch has been merged, so this run cannot go on. Have a new `ralph run` do it, or leave this:");
    }

    fn offer_dismissal(&mut self, advice: &'static str) {
        self.advice = advice;
        self.command = commands::dismiss(&self.id);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// The executor is down, and a run or the queue waits for it.
    Interrupted,
    #[serde(untagged)]
    Run(NeedKind),
    #[serde(untagged)]
    Queue(QueueNeedKind),
}

impl Kind {
    /// It is part of an item's id, so another label would bring dismissed items back.
    pub fn label(self) -> String {
        match self {
            Self::Interrupted => "interrupted".to_owned(),
            Self::Run(NeedKind::Setup) => "set-up".to_owned(),
            Self::Run(NeedKind::SetAside) => "set aside".to_owned(),
            Self::Run(NeedKind::Member) => "committee".to_owned(),
            Self::Run(kind) => kind.to_string(),
            Self::Queue(QueueNeedKind::Failing) => "failing".to_owned(),
            Self::Queue(QueueNeedKind::Deadline) => "deadline".to_owned(),
            Self::Queue(QueueNeedKind::Stranded) => "stranded".to_owned(),
            Self::Queue(QueueNeedKind::Untrusted) => "untrusted".to_owned(),
            Self::Queue(QueueNeedKind::FollowUpsSpent) => "follow-ups".to_owned(),
        }
    }

    /// The most urgent is the least.
    fn urgency(self) -> impl Ord {
        match self {
            Self::Run(kind @ (NeedKind::Login | NeedKind::Setup)) => (0, Some(kind)),
            Self::Interrupted => (1, None),
            Self::Run(kind) => (2, Some(kind)),
            Self::Queue(_) => (3, None),
        }
    }
}

/// What the inbox depends on, besides the statuses.
#[derive(Default)]
pub struct Surroundings {
    pub mask: Mask,
    /// The ids of the items that a person has chosen to leave.
    pub dismissed: HashSet<String>,
    pub missing_projects: HashSet<PathBuf>,
    pub done: DoneStories,
}

/// Whether the run may have an item.
pub fn has_needs(run: &RunStatus) -> bool {
    run.state == RunState::Interrupted || !run.needs.is_empty()
}

/// Returns the items of `runs`, which are newest first, in the order of [`sort`].
pub fn items(runs: &[RunStatus], around: &Surroundings) -> Vec<Item> {
    let mut items = Vec::new();
    for (place, run) in runs.iter().enumerate() {
        // A review that only reads has told the person who asked for it, and can make no repair.
        let is_settled = |need: &Need| {
            (run.only_reads && need.kind == NeedKind::Disputed)
                || takeover::is_taken_over(run, need, &runs[..place], &around.done)
        };
        let standing = run.needs.iter().filter(|need| !is_settled(need));
        items.extend(standing.map(|need| of_need(run, need, &around.mask)));
        items.extend((run.state == RunState::Interrupted).then(|| interruption(run, &around.mask)));
    }
    items.retain(|item| !around.dismissed.contains(&item.id));
    for item in &mut items {
        if around.missing_projects.contains(&item.project) {
            item.project_missing = true;
            item.offer_dismissal(
                "The project's folder has been moved or deleted. Put it back, or leave this:",
            );
        }
    }
    sort(&mut items);
    items
}

/// Puts the most urgent first, and of those the oldest.
pub fn sort(items: &mut [Item]) {
    items.sort_by_key(|item| (item.kind.urgency(), item.since));
}

fn interruption(run: &RunStatus, mask: &Mask) -> Item {
    Item {
        id: id(run.id.as_str(), &format!("interrupted {}", run.seq)),
        project: run.project.clone(),
        run: Some(run.id.clone()),
        story: None,
        queue_item: None,
        title: text::line(&mask.text(&run.title), 200),
        kind: Kind::Interrupted,
        text: "The executor is down, as after a reboot, so the run stands still.".to_owned(),
        since: run.updated,
        advice: "Start the daemons again:",
        command: Commands::naming(&run.id).resume(),
        instructions: None,
        project_missing: false,
    }
}

fn of_need(run: &RunStatus, need: &Need, mask: &Mask) -> Item {
    let shown = |words: &str| text::printable(mask.text(words).trim());
    let kind = Kind::Run(need.kind);
    let instructions = need.instructions.as_deref().map(shown);
    let story = need.story.as_ref();
    let (advice, command) = remedy(run, need, instructions.as_deref());
    // Several of these may begin at one moment, with no story to tell them apart.
    let detail = match (need.kind, story) {
        (_, Some(story)) => story.as_str(),
        (NeedKind::Disputed | NeedKind::Blocked | NeedKind::Member, None) => &need.text,
        (_, None) => "",
    };
    let title = story_title(run, need).unwrap_or(&run.title);
    Item {
        id: id(
            run.id.as_str(),
            &format!("{} {} {detail}", kind.label(), need.since),
        ),
        project: run.project.clone(),
        run: Some(run.id.clone()),
        story: story.cloned(),
        queue_item: None,
        title: text::line(&mask.text(title), 200),
        kind,
        text: shown(&need.text),
        since: need.since,
        advice,
        command,
        instructions,
        project_missing: false,
    }
}

fn story_title<'a>(run: &'a RunStatus, need: &Need) -> Option<&'a str> {
    let story = need.story.as_ref()?;
    let mut blocked = run.blocked.iter();
    let work = blocked.find(|work| work.story.as_ref() == Some(story))?;
    Some(&work.title)
}

/// Returns what a person is to do, and the command for it.
fn remedy(run: &RunStatus, need: &Need, instructions: Option<&str>) -> (&'static str, String) {
    let ralph = Commands::naming(&run.id);
    match (need.kind, &need.story) {
        (NeedKind::Login, _) => (
            "Log the agent in, or fix what it names; then:",
            ralph.resume(),
        ),
        (NeedKind::Setup, _) => ("Fix the cause; then:", ralph.resume()),
        (NeedKind::Pause, _) => ("If the run may go on:", ralph.resume()),
        (NeedKind::Budget, _) => ("Raise the limit in ralph.yml; then:", ralph.resume()),
        (NeedKind::Question, Some(story)) => ("Put in your answer:", ralph.answer(story)),
        (NeedKind::Question, None) if run.state == RunState::NeedsAnswers => (
            "Put in your answer, in letters such as 1A 2B or in your own words:",
            ralph.answer_plan(),
        ),
        (NeedKind::Question, None) => ("Put in your answer:", ralph.answer_task()),
        (NeedKind::Approval, _) => ("Read or edit the plan; then:", ralph.approve()),
        (NeedKind::SetAside, Some(story)) => (
            "If its changes to the tests are right:",
            ralph.accept(story),
        ),
        (NeedKind::Blocked, Some(story)) => (
            "Say how to go on, and the story reopens with its draft:",
            ralph.answer(story),
        ),
        (NeedKind::SetAside | NeedKind::Blocked, None) => ("To try it again:", ralph.resume()),
        (NeedKind::Disputed, _) if let Some(instructions) = instructions => {
            let mut command = ralph.repair(instructions);
            // A repair is only queued.
            if run.state.has_ended() {
                command += &format!(" && {}", ralph.resume());
            }
            ("If you agree with the member:", command)
        }
        (NeedKind::Disputed, _) => ("Read the members' reasons:", ralph.votes()),
        (NeedKind::Member, _) => ("See what the members lack:", ralph.committee_status()),
    }
}

fn id(owner: &str, need: &str) -> String {
    let digest = text::digest(format!("{owner} {need}").as_bytes());
    // The digest's low bits depend on few of the text's, and its high bits little on the text's end.
    format!("i-{:08x}", (digest ^ (digest >> 32)) & 0xffff_ffff)
}
