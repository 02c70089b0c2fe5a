//! The list of small tasks that agents keep for each other, in ralph-orchestrator's `tasks.jsonl`.
//!
//! Only agents use it: what a run must finish is in its task file.

use std::path::Path;

use jiff::Timestamp;
use ralph_files::shared_file::{Error, Relay, SharedFile, fresh_id};
use ralph_files::state_files::AGENT_TASKS;
use ralph_model::text;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

const MAX_BYTES: usize = 16_000;
const USUAL_PRIORITY: u8 = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    InProgress,
    #[default]
    Open,
    Closed,
    Failed,
}

impl Status {
    pub const ALL: [Self; 4] = [Self::Open, Self::InProgress, Self::Closed, Self::Failed];

    pub fn name(self) -> &'static str {
        match self {
            Self::InProgress => "in_progress",
            Self::Open => "open",
            Self::Closed => "closed",
            Self::Failed => "failed",
        }
    }

    pub fn is_over(self) -> bool {
        matches!(self, Self::Closed | Self::Failed)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: String,
    pub title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// A name by which it is found again, so that it is not added twice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(default)]
    pub status: Status,
    /// From 1, the most urgent, to 5.
    #[serde(default = "usual_priority", deserialize_with = "typed_priority")]
    pub priority: u8,
    #[serde(default)]
    pub blocked_by: Vec<String>,
    /// The run that last asked for it.
    #[serde(rename = "loop_id", skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closed: Option<Timestamp>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

fn usual_priority() -> u8 {
    USUAL_PRIORITY
}

/// Reads `2`, `2.0` and `"2"` alike. Anything that is not a number gives the usual priority.
fn typed_priority<'de, D: Deserializer<'de>>(typed: D) -> Result<u8, D::Error> {
    let typed = Value::deserialize(typed)?;
    let number = typed
        .as_f64()
        .or_else(|| typed.as_str()?.trim().parse().ok())
        .filter(|number| number.is_finite());
    Ok(number.map_or(USUAL_PRIORITY, |number| number.clamp(1.0, 5.0) as u8))
}

impl Task {
    /// Returns whether the task is open, and all of its blockers among `tasks` are closed.
    pub fn is_ready(&self, tasks: &[Self]) -> bool {
        let is_blocker =
            |other: &Self| other.status != Status::Closed && self.blocked_by.contains(&other.id);
        self.status == Status::Open && !tasks.iter().any(is_blocker)
    }

    /// Returns whether the task is `run`'s. A task that a user added outside any run belongs to every run.
    pub fn belongs_to(&self, run: &str) -> bool {
        self.run.as_ref().is_none_or(|own| own == run)
    }
}

/// One project's task list.
pub struct AgentTasks(SharedFile);

impl AgentTasks {
    pub fn of(root: &Path) -> Self {
        Self(SharedFile::at(root.join(AGENT_TASKS)))
    }

    pub fn with_relay(mut self, relay: Option<Relay>) -> Self {
        self.0.relay = relay;
        self
    }

    /// Returns the tasks, most pressing first, and a warning for each line that is none.
    pub fn list(&self) -> Result<(Vec<Task>, Vec<String>), Error> {
        let mut tasks = Vec::new();
        let mut warnings = Vec::new();
        for (index, line) in self.0.read()?.lines().enumerate() {
            match serde_json::from_str::<Task>(line) {
                Ok(task) => tasks.push(task),
                Err(_) if line.trim().is_empty() => {}
                Err(why) => warnings.push(format!(
                    "{AGENT_TASKS}:{}: this is no task ({why}); fix or remove it",
                    index + 1
                )),
            }
        }
        tasks.sort_by_key(|task| (task.status, task.priority));
        Ok((tasks, warnings))
    }

    /// Finds a task by its id or its key.
    pub fn find(&self, name: &str) -> Result<Task, Error> {
        find(&self.0.read()?, name)
    }

    /// Adds `new`, or brings the task with its key up to date.
    pub fn ensure(&self, mut new: Task) -> Result<Task, Error> {
        let bytes = [Some(&new.title), new.description.as_ref(), new.key.as_ref()];
        if bytes.into_iter().flatten().map(String::len).sum::<usize>() > MAX_BYTES {
            return Err(Error::Refused(format!(
                "the task is over {MAX_BYTES} bytes; shorten it, or name a file"
            )));
        }
        self.0.update(|text| {
            let blockers = new.blocked_by.iter().map(|name| Ok(find(text, name)?.id));
            new.blocked_by = blockers.collect::<Result<_, Error>>()?;
            let Some(known) = tasks(text).find(|known| known.key.is_some() && known.key == new.key)
            else {
                let now = Timestamp::now();
                let task = Task {
                    id: fresh_id("task", now, text),
                    created: Some(now),
                    ..new
                };
                store(text, &task);
                return Ok(task);
            };
            if waits_for(text, &new.blocked_by, &known.id) {
                return Err(Error::Refused(format!(
                    "{} would wait for itself; leave that blocker out",
                    known.id
                )));
            }
            let task = Task {
                title: new.title,
                priority: new.priority,
                description: new.description.or(known.description),
                blocked_by: if new.blocked_by.is_empty() {
                    known.blocked_by
                } else {
                    new.blocked_by
                },
                run: new.run.or(known.run),
                ..known
            };
            store(text, &task);
            Ok(task)
        })
    }

    pub fn set(&self, name: &str, status: Status) -> Result<Task, Error> {
        self.find(name)?;
        self.0.update(|text| {
            let known = find(text, name)?;
            let now = Some(Timestamp::now());
            let started = known
                .started
                .or(now.filter(|_| status == Status::InProgress));
            let task = Task {
                status,
                started,
                closed: now.filter(|_| status.is_over()),
                ..known
            };
            store(text, &task);
            Ok(task)
        })
    }
}

fn tasks(text: &str) -> impl Iterator<Item = Task> {
    text.lines()
        .filter_map(|line| serde_json::from_str(line).ok())
}

fn find(text: &str, name: &str) -> Result<Task, Error> {
    let missing = || {
        format!(
            "there is no task `{}`; `ralph tools task list --all` shows the ids",
            text::line(name, 80)
        )
    };
    let name = name.trim();
    tasks(text)
        .find(|task| task.id == name || task.key.as_deref() == Some(name))
        .ok_or_else(|| Error::Refused(missing()))
}

/// Returns whether `id` is among `blockers`, or among theirs.
fn waits_for(text: &str, blockers: &[String], id: &str) -> bool {
    let mut unseen: Vec<_> = tasks(text).collect();
    let mut reached = blockers.to_vec();
    while let Some(at) = unseen.iter().position(|task| reached.contains(&task.id)) {
        reached.extend(unseen.swap_remove(at).blocked_by);
    }
    reached.iter().any(|blocker| blocker == id)
}

/// Puts `task` on its line, or on a new one. Every other line stays as it is, a task or not.
fn store(text: &mut String, task: &Task) {
    // It was JSON, or is made of strings and numbers.
    let own = serde_json::to_string(task).unwrap_or_default();
    let mut lines: Vec<_> = text.lines().collect();
    match lines
        .iter_mut()
        .find(|line| tasks(line).any(|known| known.id == task.id))
    {
        Some(line) => *line = &own,
        None => lines.push(&own),
    }
    *text = lines.join("\n") + "\n";
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn keyed(key: &str, blocked_by: &[&str]) -> Task {
        let blocked_by = blocked_by.iter().map(ToString::to_string).collect();
        Task {
            title: key.to_uppercase(),
            key: Some(key.to_owned()),
            blocked_by,
            ..Task::default()
        }
    }

    #[test]
    fn a_task_is_ready_once_its_blockers_are_closed_and_never_waits_for_itself() {
        let root = tempfile::tempdir().unwrap();
        let list = AgentTasks::of(root.path());
        for task in [keyed("a", &[]), keyed("b", &["a"]), keyed("c", &["b"])] {
            list.ensure(task).unwrap();
        }
        let ready = || {
            let (tasks, _) = list.list().unwrap();
            tasks
                .iter()
                .filter(|task| task.is_ready(&tasks))
                .map(|task| task.title.clone())
                .collect::<String>()
        };
        assert_eq!(ready(), "A");
        assert_eq!(
            [Status::Failed, Status::Closed]
                .map(|status| list.set("a", status).map(|_| ready()).unwrap()),
            ["", "B"]
        );
        assert!(
            list.ensure(keyed("a", &["c"]))
                .unwrap_err()
                .to_string()
                .contains("wait for itself")
        );
        assert!(
            list.ensure(keyed("d", &["x"]))
                .unwrap_err()
                .to_string()
                .contains("no task `x`")
        );
        assert_eq!(list.ensure(keyed("a", &[])).unwrap().status, Status::Closed);
    }

    #[test]
    fn a_priority_may_be_typed_in_any_way() {
        let lines = ["2.0", r#"" 2""#, "null", "9"]
            .map(|typed| format!(r#"{{"id":"t","title":"T","priority":{typed}}}"#));
        assert_eq!(
            tasks(&lines.join("\n"))
                .map(|task| task.priority)
                .collect::<Vec<_>>(),
            [2, 2, 3, 5]
        );
    }

    #[test]
    fn strange_lines_and_fields_are_kept() {
        let root = tempfile::tempdir().unwrap();
        let list = AgentTasks::of(root.path());
        let file = root.path().join(AGENT_TASKS);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(
            &file,
            "oops\n{\"id\":\"t\",\"title\":\"T\",\"created\":\"2026-01-02T03:04:05+00:00\",\"owner\":1}",
        )
        .unwrap();
        list.set("t", Status::InProgress).unwrap();
        let (tasks, warnings) = list.list().unwrap();
        assert_eq!(
            (tasks[0].status, tasks[0].priority, &tasks[0].other["owner"]),
            (Status::InProgress, 3, &1.into())
        );
        assert!(
            warnings[0].starts_with(".ralph/agent/tasks.jsonl:1: "),
            "{warnings:?}"
        );
    }
}
