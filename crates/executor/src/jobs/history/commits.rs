//! Whose each commit on the branch is, and what it does to the stories.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use jiff::Timestamp;
use ralph_config::commit_message::trailer_value;
use ralph_git::{Commit, Repo};
use ralph_ipc::request::Runs;
use ralph_model::{Event, Oid, RunId, StoryId};

use crate::jobs::context::RunFacts;
use crate::store::Journal;
use ralph_model::trailers::{DROPPED_TRAILER, RESTORED_TRAILER, RUN_TRAILER, STORY_TRAILER};

/// Whether each story that some commits touch ends up done, by its name in a trailer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Marks(BTreeMap<String, bool>);

impl Marks {
    pub fn reopening(story: &StoryId) -> Self {
        Self([(trailer_value(story.as_str()), false)].into())
    }

    /// Records that `commit` is made. Call it for the oldest commit first.
    pub fn add(&mut self, commit: &Commit) {
        self.0.extend(stories_of(commit));
    }

    /// Records that `commit` is undone. Call it for the newest commit first.
    pub fn remove(&mut self, commit: &Commit) {
        self.0
            .extend(stories_of(commit).map(|(story, done)| (story, !done)));
    }

    pub fn of(&self, story: &StoryId) -> Option<bool> {
        self.0.get(&trailer_value(story.as_str())).copied()
    }

    /// Returns the trailers of one commit that makes all these changes.
    pub fn trailers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(story, done)| match done {
            true => (RESTORED_TRAILER, story.as_str()),
            false => (DROPPED_TRAILER, story.as_str()),
        })
    }
}

fn stories_of(commit: &Commit) -> impl Iterator<Item = (String, bool)> {
    commit
        .trailers
        .iter()
        .filter_map(|(key, story)| match key.as_str() {
            STORY_TRAILER | RESTORED_TRAILER => Some((story.clone(), true)),
            DROPPED_TRAILER => Some((story.clone(), false)),
            _ => None,
        })
}

pub fn checkpoint_of(repo: &Repo, tip: &Oid, story: &StoryId) -> Result<Commit> {
    let trailer = (STORY_TRAILER.to_owned(), trailer_value(story.as_str()));
    let mut commits = repo.commits(tip.as_str())?.into_iter();
    let checkpoint = commits.find(|commit| commit.trailers.contains(&trailer));
    checkpoint.with_context(|| {
        format!("{story} has no checkpoint on the branch: it is not done, or Ralph did not do it")
    })
}

/// Returns the stories that `run` has done by the commit `tip`.
pub fn stories_done(repo: &Repo, tip: &Oid, run: &RunId) -> Result<Vec<StoryId>> {
    let mut marks = Marks::default();
    for commit in repo.commits(tip.as_str())?.iter().rev() {
        let named = commit.trailer(RUN_TRAILER);
        if named.is_none_or(|named| named == run.as_str()) {
            marks.add(commit);
        }
    }
    marks.0.retain(|_, done| *done);
    Ok(marks.0.into_keys().map(StoryId::from).collect())
}

/// Tells the commits that an order to this run may take out from those that it must keep.
pub struct CommitOwners {
    run: RunId,
    started: Timestamp,
    /// When each of the project's runs began.
    runs: BTreeMap<String, Timestamp>,
    /// The checkpoints that the run made for each story, oldest first.
    made: BTreeMap<String, Vec<Oid>>,
}

impl CommitOwners {
    pub fn read(journal: &Journal, run: &RunFacts) -> Result<Self> {
        let runs = journal.status(&Runs::Project(run.origin.project.clone()))?;
        let mut made = BTreeMap::<_, Vec<_>>::new();
        journal.archive.replay(&run.id, 0, |record| {
            if let Event::WorkAccepted {
                story: Some(story),
                commit,
                ..
            } = record.event
            {
                made.entry(trailer_value(story.as_str()))
                    .or_default()
                    .push(commit);
            }
            Ok(())
        })?;
        let runs = runs.iter().map(|run| (run.id.to_string(), run.started));
        Ok(Self {
            run: run.id.clone(),
            started: run.origin.started,
            runs: runs.collect(),
            made,
        })
    }

    /// Whether this run made `commit`, or an earlier run did and no merge brought it in.
    pub fn may_take_out(&self, commit: &Commit, is_merged_in: bool) -> bool {
        match commit.trailer(RUN_TRAILER) {
            _ if commit.parents.len() != 1 => false,
            Some(run) if run == self.run.as_str() => true,
            _ if is_merged_in => false,
            Some(run) => *self.runs.get(run).unwrap_or(&commit.at) < self.started,
            None => commit.trailer(DROPPED_TRAILER).is_some(),
        }
    }

    /// Returns the checkpoint as the run made it, if the user has amended or rebased it into `commit`.
    pub fn original_of(&self, commit: &Commit) -> Option<&Oid> {
        let story = commit
            .trailer(STORY_TRAILER)
            .filter(|_| commit.trailer(RUN_TRAILER) == Some(self.run.as_str()))?;
        let made = self.made.get(story)?;
        made.last().filter(|_| !made.contains(&commit.id))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn commit(second: i64, trailers: &[(&str, &str)]) -> Commit {
        let trailers = trailers
            .iter()
            .map(|(key, value)| ((*key).to_owned(), (*value).to_owned()))
            .collect();
        Commit {
            id: "new".into(),
            parents: vec!["old".into()],
            at: at(second),
            subject: String::new(),
            trailers,
        }
    }

    #[test]
    fn an_order_takes_out_its_own_runs_commits_and_earlier_runs_and_no_others() {
        let runs = [("r-old".to_owned(), at(10)), ("r-new".to_owned(), at(30))].into();
        let made = [("S1".to_owned(), vec!["made".into()])].into();
        let owners = CommitOwners {
            run: "r-1".into(),
            started: at(20),
            runs,
            made,
        };
        let by = |run, second| commit(second, &[(STORY_TRAILER, "S1"), (RUN_TRAILER, run)]);
        let commits = [
            by("r-1", 40),
            by("r-old", 40),
            by("r-new", 0),
            by("r-gone", 5),
            by("r-gone", 25),
            commit(0, &[]),
        ];
        let taken = |is_merged_in| {
            commits
                .each_ref()
                .map(|commit| owners.may_take_out(commit, is_merged_in))
        };
        assert_eq!(taken(false), [true, true, false, true, false, false]);
        assert_eq!(taken(true), [true, false, false, false, false, false]);
        assert_eq!(owners.original_of(&commits[0]), Some(&"made".into()));
        assert_eq!(
            owners.original_of(&Commit {
                id: "made".into(),
                ..by("r-1", 40)
            }),
            None
        );
    }

    #[test]
    fn undoing_commits_leaves_each_story_as_it_was_before_the_oldest() {
        let newest_first = [
            (STORY_TRAILER, "A"),
            (DROPPED_TRAILER, "A"),
            (DROPPED_TRAILER, "B"),
            (STORY_TRAILER, "B"),
        ];
        let mut marks = Marks::default();
        newest_first
            .iter()
            .for_each(|trailer| marks.remove(&commit(0, &[*trailer])));
        assert_eq!(
            Vec::from_iter(marks.trailers()),
            [(RESTORED_TRAILER, "A"), (DROPPED_TRAILER, "B")]
        );
    }
}
