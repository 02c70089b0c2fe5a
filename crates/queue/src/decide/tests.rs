//! The queue's decisions, on a simulated executor and clock.

mod crashes;
mod forge;
mod line;
mod schedules;

use std::time::Duration;

use jiff::Timestamp;
use ralph_model::finish::FinishMode;
use ralph_model::forge::ForgeSettings;
use ralph_model::queue::{ItemState, QueueNeedKind, QueueStatus, QueuedFinish};
use ralph_model::settings::RunOptions;
use ralph_model::status::RunState;
use ralph_model::{ItemId, RunId};

use super::*;
use crate::item::{Cause, Destination, Origin, Source, Stage, Target, Task};

const SECOND: Duration = Duration::from_secs(1);

struct Sim {
    state: State,
    world: World,
    ids: u32,
    /// Every run that has been made, with its item and the time.
    made: Vec<(RunId, ItemId, Timestamp)>,
    /// What the runs' settings say.
    finish: Option<FinishMode>,
}

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

impl Sim {
    fn new() -> Self {
        Self::at(time("2027-01-01T12:00:00Z"))
    }

    fn at(now: Timestamp) -> Self {
        Self {
            state: State::default(),
            world: World::new(now, "r-0".into()),
            ids: 0,
            made: Vec::new(),
            finish: None,
        }
    }

    /// Stores the changes as the driver does, through their stored form.
    fn save(&mut self, changes: Vec<Change>) {
        let stored: Vec<Change> = serde_json::from_value(serde_json::json!(changes)).unwrap();
        stored
            .into_iter()
            .for_each(|change| self.state.apply(change));
        self.ids += 1;
        self.world.new_run = format!("r-{}", self.ids).into();
    }

    fn item(&self, id: &str, kind: impl Into<Kind>) -> Item {
        Item {
            id: id.into(),
            place: 0,
            added: self.world.now,
            project: "/shop".into(),
            title: id.to_owned(),
            options: RunOptions {
                asked_at: Some(self.world.now),
                ..RunOptions::default()
            },
            env: "env".to_owned(),
            forge: ForgeSettings::default(),
            trouble: None,
            kind: kind.into(),
        }
    }

    fn add(&mut self, id: &str, kind: impl Into<Kind>) {
        self.save(add(&self.state, &self.world, self.item(id, kind)).unwrap());
        self.decide();
    }

    fn add_tasks(&mut self, ids: &[&str]) {
        for id in ids {
            self.add(id, waiting());
        }
    }

    fn resume(&mut self, id: &str) {
        self.save(
            resume(
                &self.state,
                &id.into(),
                "env",
                &ForgeSettings::default(),
                self.world.now,
            )
            .unwrap(),
        );
        self.decide();
    }

    /// Takes one action, if there is one.
    fn step(&mut self) -> bool {
        match next(&self.state, &self.world) {
            None => return false,
            Some(Action::Save(changes)) => self.save(changes),
            Some(Action::Start(id, job)) => assert!(self.world.jobs.insert(id, *job).is_none()),
        }
        true
    }

    fn decide(&mut self) {
        assert!(
            (0..1_000).any(|_| !self.step()),
            "the queue never comes to rest"
        );
    }

    fn wait(&mut self, span: Duration) {
        self.world.now += span;
        self.decide();
    }

    fn job(&self, id: &str) -> Option<&Job> {
        self.world.jobs.get(&id.into())
    }

    fn end_job(&mut self, id: &str, result: Result<Outcome, Failure>) {
        let id = id.into();
        let job = self.world.jobs.remove(&id).expect("a job is under way");
        if let Some(item) = self.state.get(&id) {
            let delay = job.is_poll().then(|| poll_delay(item, self.world.now));
            self.world.polls.extend(delay.map(|delay| (id, delay)));
            self.save(after_job(&self.state, &self.world, item, result));
        }
        self.decide();
    }

    fn fail_job(&mut self, id: &str) {
        self.end_job(
            id,
            Err(Failure::Error(Cause::Other, "it is broken".to_owned())),
        );
    }

    /// Does to the world what the item's job would, and returns its outcome.
    fn do_job(&mut self, id: &str) -> Outcome {
        match self.job(id).expect("a job is under way").clone() {
            Job::StartWork { run, .. } | Job::StartFinish { run, .. } => {
                self.made.push((run.clone(), id.into(), self.world.now));
                let view = run_view(RunState::Running, self.finish);
                assert!(
                    self.world.runs.insert(run, view).is_none(),
                    "a run is made twice"
                );
                Outcome::Started
            }
            Job::FindTarget {
                work,
                pulls,
                is_follow_up,
            } => Outcome::Found(Target {
                source: Source {
                    branch: format!("ralph/{id}"),
                    tip: "aaaa".into(),
                },
                since: None,
                onto: "main".to_owned(),
                destination: match (work.mode, pulls.into_iter().next()) {
                    (FinishMode::Merge, _) => Destination::LocalBase,
                    (
                        _,
                        Some(FollowedPull {
                            item,
                            number,
                            branch,
                            ..
                        }),
                    ) if is_follow_up => Destination::OpenPull {
                        item,
                        number,
                        branch,
                    },
                    _ => Destination::NewPull {
                        branch: format!("ralph/{id}"),
                        base: "main".to_owned(),
                    },
                },
            }),
            Job::Publish { target, .. } => match target.destination {
                Destination::NewPull { .. } => Outcome::Opened {
                    number: 7,
                    url: "https://forge.example/pulls/7".to_owned(),
                },
                _ => Outcome::Published,
            },
            other => panic!("the test must give the outcome of {other:?}"),
        }
    }

    fn succeed(&mut self, id: &str) {
        let outcome = self.do_job(id);
        self.end_job(id, Ok(outcome));
    }

    fn run_of(&mut self, id: &str) -> &mut RunView {
        let task = self
            .state
            .get(&id.into())
            .and_then(Item::task)
            .expect("a task");
        self.world
            .runs
            .get_mut(task.run().expect("a run"))
            .expect("it was made")
    }

    fn set_run(&mut self, id: &str, state: RunState) {
        self.run_of(id).state = state;
        self.decide();
    }

    /// Makes the item's next run, which then ends in `state`.
    fn run(&mut self, id: &str, state: RunState) {
        self.succeed(id);
        self.set_run(id, state);
    }

    fn status(&self) -> QueueStatus {
        status(&self.state, &self.world, None)
    }

    fn rows(&self) -> Vec<String> {
        let items = self.status().items;
        items
            .iter()
            .map(|it| format!("{} {}", it.title, it.state))
            .collect()
    }

    fn needs(&self) -> Vec<QueueNeedKind> {
        self.status().needs.iter().map(|need| need.kind).collect()
    }

    fn has_work(&self) -> bool {
        has_work(&self.state, &self.world)
    }

    /// The id of the task that was added last.
    fn newest(&self) -> String {
        self.state.items().next_back().unwrap().id.to_string()
    }
}

fn waiting() -> Task {
    Task::new(Origin::Added, Stage::Waiting)
}

fn run_view(state: RunState, finish: Option<FinishMode>) -> RunView {
    RunView {
        state,
        reason: String::new(),
        is_paused_by_vote: false,
        is_disputed: false,
        question: None,
        finish,
        finishes: None,
        commit: Some("bbbb".into()),
    }
}
