//! Making a branch's commits again on another base, away from any working tree.

use std::path::Path;

use ralph_model::{Oid, forge, text};

use crate::error::Result;
use crate::path::{GitPath, names};
use crate::repo::Repo;
use crate::repo::tree_editor::TreeEditor;
use crate::repo::tree_editor::merge::{Merged, Prefer};

const MARKERS: [&str; 2] = ["<<<<<<< ", ">>>>>>> "];

pub struct Replayer<'a> {
    pub repo: &'a Repo,
    /// A folder that exists, for temporary files.
    pub scratch: &'a Path,
    /// Picks the files that stay as the base has them.
    pub is_left_out: &'a dyn Fn(&Path) -> bool,
}

pub enum Picked {
    /// The new tip, which is the old one if the commit changes nothing there.
    Tip(Oid),
    Conflict {
        files: Vec<String>,
        /// A commit with the changes to all other files.
        partial: Oid,
        /// Its tree, with conflict markers in those of the `files` that are text on both sides.
        marked: Oid,
    },
}

impl Replayer<'_> {
    /// Makes `commit` again on top of `onto`.
    pub fn pick(&self, commit: &Oid, onto: &Oid) -> Result<Picked> {
        let parent = self.repo.parent_of(commit)?;
        let parent = parent.map_or_else(|| self.repo.empty_tree(), Ok)?;
        let merged = self.merge(&parent, onto, commit)?;
        if merged.conflicts.is_empty() {
            return self.commit(commit, &merged.tree, onto).map(Picked::Tip);
        }
        let message = format!("Replay {}, but for its conflicts", commit.short());
        Ok(Picked::Conflict {
            files: names(&merged.conflicts),
            partial: self.repo.commit_tree(&merged.tree, [onto], &message)?,
            marked: self.editor().with_markers(&merged, &parent, commit)?,
        })
    }

    /// Makes `commit` again on top of `onto`, with the files of `resolved`. Returns the new tip.
    pub fn pick_resolved(&self, commit: &Oid, onto: &Oid, resolved: &Oid) -> Result<Oid> {
        self.commit(commit, &self.merge(onto, onto, resolved)?.tree, onto)
    }

    /// Makes a commit of `tree` on top of `parent`, to be picked like any other.
    pub fn commit_of(&self, tree: &Oid, parent: &Oid, message: &str) -> Result<Oid> {
        self.repo.commit_tree(tree, [parent], message)
    }

    /// Returns `commits` with one in place of all up to the last merge of a part of `onto`. Picked one by one, they
    /// would make the base's own changes again, and meet the conflicts that the merge has resolved.
    pub fn join_up_to_merge(&self, mut commits: Vec<Oid>, onto: &Oid) -> Result<Vec<Oid>> {
        let repo = self.repo;
        for (index, merge) in commits.iter().enumerate().rev() {
            if repo.resolve(&format!("{merge}^2"))?.is_none() {
                continue;
            }
            let Some((parent, shared)) = repo.parent_of(merge)?.zip(repo.merge_base(merge, onto)?)
            else {
                continue;
            };
            if !repo.is_ancestor(&shared, &parent)? {
                let joined = self.join(&commits[..index], merge, &shared)?;
                commits.splice(..=index, [joined]);
                break;
            }
        }
        Ok(commits)
    }

    /// Makes one commit of all that `earlier` and then `merge` add to the base's commit `shared`.
    fn join(&self, earlier: &[Oid], merge: &Oid, shared: &Oid) -> Result<Oid> {
        let repo = self.repo;
        let first = earlier.first().unwrap_or(merge);
        let mut parent = shared.clone();
        // What the work was built on is no part of it.
        if let Some(start) = repo.parent_of(first)?
            && let Some(fork) = repo.merge_base(&start, shared)?.filter(|it| *it != start)
        {
            let tree = self.merge(&fork, shared, &start)?.tree;
            parent = repo.commit_tree(&tree, [shared], "What the work was built on")?;
        }
        let message = match earlier {
            [] | [_] => repo.message_of(first)?,
            _ => self.joint_message(earlier)?,
        };
        repo.commit_like(first, &repo.tree_of(merge)?, &parent, &message, false)
    }

    /// Returns a message with the subjects and the trailers of `commits`.
    fn joint_message(&self, commits: &[Oid]) -> Result<String> {
        let (mut subjects, mut trailers) = (Vec::new(), Vec::new());
        for id in commits {
            for commit in self.repo.commits(&format!("{id}^!"))? {
                subjects.push(commit.subject);
                for (key, value) in commit.trailers {
                    let line = format!("{key}: {value}\n");
                    if !trailers.contains(&line) {
                        trailers.push(line);
                    }
                }
            }
        }
        let first = subjects.first().map_or("", String::as_str);
        let more = text::count(commits.len() - 1, "more commit", "more commits");
        let (list, trailers) = (subjects.join("\n- "), trailers.concat());
        let message = format!("{first}, and {more}\n\n- {list}\n\n{trailers}");
        Ok(format!("{}\n", message.trim_end()))
    }

    fn merge(&self, fork: &Oid, onto: &Oid, work: &Oid) -> Result<Merged> {
        let includes = |path: &GitPath| !(self.is_left_out)(path.as_ref());
        self.editor()
            .merge(fork, onto, work, Prefer::Ours, includes)
    }

    fn commit(&self, original: &Oid, tree: &Oid, onto: &Oid) -> Result<Oid> {
        let repo = self.repo;
        if *tree == repo.tree_of(onto)? {
            return Ok(onto.clone());
        }
        let written = repo.message_of(original)?;
        // Ralph's messages quote agents. A person may well mean to close an issue.
        let is_ralphs = written.lines().any(|line| line.starts_with("Ralph-Run: "));
        let message = match is_ralphs {
            true => forge::without_references(&written),
            false => written.clone(),
        };
        let object = repo.git("cat-file commit").oids([original]).text()?;
        let headers = || object.lines().take_while(|line| !line.is_empty());
        let parents = headers().filter_map(|line| line.strip_prefix("parent "));
        let signs = repo.signs_commits()?;
        let is_the_same = parents.eq([onto.as_str()])
            && *tree == repo.tree_of(original)?
            && message == written
            && (!signs || headers().any(|line| line.starts_with("gpgsig")));
        match is_the_same {
            true => Ok(original.clone()),
            false => repo.commit_like(original, tree, onto, &message, signs),
        }
    }

    fn editor(&self) -> TreeEditor<'_> {
        TreeEditor::new(self.repo, self.scratch)
    }
}

impl Repo {
    /// Returns the commits of `branch` after `since` whose work `onto` lacks, oldest first.
    pub fn commits_to_replay(
        &self,
        branch: &str,
        since: Option<&Oid>,
        onto: &Oid,
    ) -> Result<Vec<Oid>> {
        let Some(tip) = self.tip(branch)? else {
            return Ok(Vec::new());
        };
        let mut commits = self.commits_after(&tip, [onto].into_iter().chain(since))?;
        let finished = self.finished_tips(onto)?;
        if let Some(last) = commits.iter().rposition(|it| finished.contains(it)) {
            commits.drain(..=last);
        } else if let Some(merged) = self.merged_into(branch, "", onto, &[""; 0])? {
            commits.retain(|commit| merged.later.contains(commit));
        }
        Ok(commits)
    }

    /// Returns how many of the commits up to `since` neither are on `onto` nor were replayed there.
    pub fn count_left_out(&self, since: &Oid, onto: &Oid) -> Result<usize> {
        let finished = self.finished_tips(onto)?;
        let commits = self.commits_after(since, [onto])?;
        let newest_first = commits.iter().rev();
        Ok(newest_first.take_while(|it| !finished.contains(it)).count())
    }

    /// Returns the commits that lead up to `tip` and that `others` lack, oldest first. A merge stands for all that
    /// it has brought in.
    pub fn commits_after<'a>(
        &self,
        tip: &Oid,
        others: impl IntoIterator<Item = &'a Oid>,
    ) -> Result<Vec<Oid>> {
        let git = self.git("rev-list --reverse --first-parent").oids([tip]);
        let listed = git.arg("--not").oids(others).arg("--").text()?;
        Ok(listed.lines().map(Oid::from).collect())
    }

    /// Returns the files in which `tree` has a conflict marker that `before` has not.
    pub fn files_with_new_markers(&self, before: &Oid, tree: &Oid) -> Result<Vec<String>> {
        let known = self.search(before, &MARKERS)?;
        let mut found = self.search(tree, &MARKERS)?;
        found.retain(|it| {
            MARKERS.iter().any(|marker| it.1.starts_with(marker)) && !known.contains(it)
        });
        let mut files = Vec::from_iter(found.into_iter().map(|(path, _)| path));
        files.dedup();
        Ok(files)
    }
}
