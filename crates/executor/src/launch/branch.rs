//! Chooses the branch that a run works on, which is never one that was merged.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use ralph_git::{MergedBranch, Repo};
use ralph_model::event::EarlierWork;
use ralph_model::goal::Goal;
use ralph_model::settings::RunOptions;
use ralph_model::{Env, Oid, RunId, text};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::base::{self, Base};
use crate::run::GuardedPaths;
use ralph_model::trailers::RUN_TRAILER;

pub struct BranchChoice {
    pub branch: String,
    pub base: Option<String>,
    pub start: Option<Oid>,
    /// The plan is finished and the branch has nothing to add, so there is no reason to switch to it.
    pub nothing_to_do: bool,
    pub earlier: Option<EarlierWork>,
    pub warnings: Vec<String>,
}

pub fn choose(
    goal: &Goal,
    project: &Path,
    options: &RunOptions,
    base: Option<Base>,
    taken: &[String],
    env: &Env,
) -> Result<BranchChoice> {
    let as_it_is = |branch| BranchChoice {
        branch,
        base: None,
        start: None,
        nothing_to_do: false,
        earlier: None,
        warnings: Vec::new(),
    };
    if let Some(review) = goal.review() {
        return Ok(as_it_is(review.branch.clone()));
    }
    let named = match &options.branch {
        Some(_) => None,
        None => named_by(goal)?,
    };
    let name = match (&options.branch, named, goal) {
        (Some(branch), ..) => require_valid(branch)?.to_owned(),
        (_, Some((branch, _)), _) => branch.clone(),
        (.., Goal::Finish(finish)) => format!("ralph-finish/{}", finish.request.run),
        _ => branch_name(&env.name_secrets_in(&title(goal))),
    };
    if ralph_git::find_root(project).is_none() {
        return Ok(as_it_is(name));
    }
    let repo = Repo::open(project, env)?;
    let chooser = Chooser {
        current: repo.current_branch()?,
        head: match &base {
            Some(base) => Some(base.commit.clone()),
            None => repo.head()?,
        },
        base,
        taken: taken.to_vec(),
        existing: repo.numbered_branches(&name)?,
        ours: GuardedPaths::of(goal, project, options).paths(),
        is_finished: is_finished(goal),
        repo,
        name,
    };
    let continued = match named {
        Some(_) if options.new_branch => Continued::None,
        Some((_, file)) => chooser.unmerged_branch_of(file)?,
        None if options.branch.is_some() => chooser.requested_branch()?,
        None => chooser.unmerged_current_branch(options.worktree)?,
    };
    chooser.conclude(continued)
}

fn require_valid(branch: &str) -> Result<&str> {
    ensure!(
        ralph_git::is_valid_branch(branch)
            && branch.len() <= base::LONGEST_NAME
            && !branch.starts_with("refs/"),
        "git allows no branch called `{}`; give --branch a name such as ralph/search",
        text::line(branch, 200)
    );
    Ok(branch)
}

/// The earlier branch that a run would go on with.
enum Continued {
    Branch(String),
    /// The branch has commits that were not merged, although its checkpoints were.
    Partly(String, MergedBranch),
    /// The last branch of this plan was merged.
    Merged(String, MergedBranch),
    None,
}

struct Chooser {
    repo: Repo,
    name: String,
    current: Option<String>,
    /// What `--base` names.
    base: Option<Base>,
    /// The commit of that base, or else of the checkout.
    head: Option<Oid>,
    /// The branches of live runs, which may be yet to be made.
    taken: Vec<String>,
    /// Those of `name`, `name-2`, `name-3` and so on that exist, in that order.
    existing: Vec<(u32, String)>,
    ours: Vec<PathBuf>,
    is_finished: bool,
}

impl Chooser {
    /// Finds the first of the plan's branches that was not merged. `file` names the first; the rest followed merges.
    fn unmerged_branch_of(&self, file: &Path) -> Result<Continued> {
        let mut last = Continued::None;
        let mut branches = Vec::new();
        for (number, branch) in &self.existing {
            if *number == 1 || !self.is_of_another_plan(branch, file)? {
                branches.push(branch.clone());
            }
        }
        for branch in &branches {
            let is_last = Some(branch) == branches.last();
            let (merged, is_in_head) = match self.merged_into_head(branch)? {
                None => (self.repo.merged_into_trunk(branch, &self.ours)?, false),
                merged => (merged, true),
            };
            let Some(merged) = merged else {
                return Ok(Continued::Branch(branch.clone()));
            };
            if is_last && self.current.as_ref() != Some(branch) {
                if !merged.later.is_empty() {
                    return Ok(Continued::Partly(branch.clone(), merged));
                } else if !is_in_head {
                    let into = merged.into;
                    bail!(
                        "the branch {branch} was merged into {into}, and this checkout lacks that; pull or switch \
                         to it, or give {} a new branchName",
                        file.display()
                    );
                } else if !self.is_finished && self.repo.is_checked_out_elsewhere(branch)? {
                    // Another run may be at these very stories there, and git will say so.
                    return Ok(Continued::Branch(branch.clone()));
                }
            }
            last = Continued::Merged(branch.clone(), merged);
        }
        Ok(last)
    }

    fn merged_into_head(&self, branch: &str) -> Result<Option<MergedBranch>> {
        Ok(match &self.base {
            Some(Base { name, commit }) => {
                self.repo.merged_into(branch, name, commit, &self.ours)?
            }
            None => self.repo.merged_into_head(branch, &self.ours)?,
        })
    }

    /// Goes on with the branch that `--branch` names, unless it has commits that were merged as others.
    fn requested_branch(&self) -> Result<Continued> {
        let branch = &self.name;
        let is_checked_out = self.current.as_ref() == Some(branch);
        ensure!(
            self.base.is_some() || !is_checked_out || is_ralphs(branch),
            "{branch} is checked out, and so is the run's base; give --branch another name, or name the base with --base"
        );
        self.require_not_the_base(branch)?;
        if let Some(place) = self.repo.checkout_of(branch)?.filter(|_| !is_checked_out) {
            let branch = branch.clone();
            bail!(ralph_git::Error::BranchInUse { branch, place });
        }
        let nested = self.repo.branch_in_the_way_of(branch)?;
        if let Some(other) = nested {
            bail!("git cannot have a branch {branch} beside {other}; give --branch another name");
        }
        if self
            .repo
            .tip_ahead_of(branch, self.head.as_ref())?
            .is_some()
            && let Some(merged) = self.merged_into_head(branch)?
            && merged.later.is_empty()
        {
            return Ok(Continued::Merged(branch.clone(), merged));
        }
        Ok(Continued::Branch(branch.clone()))
    }

    fn require_not_the_base(&self, branch: &str) -> Result<()> {
        ensure!(
            self.base
                .as_ref()
                .is_none_or(|it| base::as_branch(&it.name) != branch),
            "{branch} cannot be both the run's base and its branch; name another with --branch"
        );
        Ok(())
    }

    /// Returns the name of what the work on `branch` begins on, and the commit after which the branch has that work.
    fn beginning(
        &self,
        branch: &str,
        merged: Option<&(String, MergedBranch)>,
    ) -> Result<(Option<String>, Option<Oid>)> {
        let name = match (&self.base, &self.current) {
            (Some(base), _) => Some(base.name.clone()),
            (_, Some(current)) if current != branch && !is_ralphs(current) => Some(current.clone()),
            (_, Some(current)) => self.repo.source_of(current, |it| !is_ralphs(it))?,
            (_, None) => self.repo.trunk_for(branch)?,
        };
        let commit = match (&self.base, &name) {
            (None, Some(name)) => self.repo.resolve(name)?,
            _ => self.head.clone(),
        };
        let head = match merged {
            Some((old, it)) if self.base.is_none() && self.current.as_ref() == Some(old) => {
                self.repo.resolve(&it.into)?
            }
            _ => self.head.clone(),
        };
        let tip = self.repo.tip_ahead_of(branch, head.as_ref())?.or(head);
        let start = tip
            .zip(commit)
            .map(|(tip, base)| self.repo.merge_base(&tip, &base));
        Ok((name, start.transpose()?.flatten()))
    }

    /// Whether another plan asked for a name such as `ralph/phase-2`, which may also follow `ralph/phase`.
    fn is_of_another_plan(&self, branch: &str, file: &Path) -> Result<bool> {
        let Some(tip) = self.repo.resolve(&format!("refs/heads/{branch}"))? else {
            return Ok(false);
        };
        let Some(plan) = self.repo.blob(&tip, &file.to_string_lossy())? else {
            return Ok(false);
        };
        let plan = String::from_utf8_lossy(&plan);
        let mut words = plan.split(|c: char| c.is_whitespace() || "\"'`".contains(c));
        Ok(!words.any(|word| word == self.name))
    }

    /// Finds the branch for a name that nobody asked for. An older branch of that name counts only if it is checked out.
    fn unmerged_current_branch(&self, in_worktree: bool) -> Result<Continued> {
        if let Some(branch) = &self.current
            && !in_worktree
            && self.base.is_none()
            && self.existing.iter().any(|(_, it)| it == branch)
            && self.repo.merged_into_trunk(branch, &self.ours)?.is_none()
        {
            return Ok(Continued::Branch(branch.clone()));
        }
        Ok(Continued::None)
    }

    fn conclude(&self, continued: Continued) -> Result<BranchChoice> {
        let mut warnings = Vec::new();
        let (branch, merged) = match continued {
            Continued::Branch(branch) => (branch, None),
            Continued::Partly(branch, MergedBranch { into, later, .. }) => {
                let later = text::count(later.len(), "later commit", "later commits");
                warnings.push(format!(
                    "{branch} was merged into {into} but for {later}, so the run goes on there; start it from \
                     {branch} to have a new branch made of {into} and what is left"
                ));
                (branch, None)
            }
            Continued::Merged(old, merged) => {
                let last = self.existing.last().map_or(1, |(number, _)| *number);
                let next = format!("{}-{}", self.name, last.saturating_add(1));
                (next, Some((old, merged)))
            }
            Continued::None => (self.first_free_name(), self.merged_current_branch()?),
        };
        let nothing_to_do = self.is_finished
            && self.current.as_ref() != Some(&branch)
            && self
                .repo
                .tip_ahead_of(&branch, self.head.as_ref())?
                .is_none();
        self.require_not_the_base(&branch)?;
        let (base, start) = self.beginning(&branch, merged.as_ref())?;
        warnings.extend(merged.map(|(old, MergedBranch { into, .. })| match nothing_to_do {
            true => format!("{old} was merged into {into}"),
            false => format!(
                "{old} was merged into {into}, so the work goes on a new branch, {branch}, from there"
            ),
        }));
        if nothing_to_do {
            warnings.push("there is nothing to do, so the checkout stays where it is".to_owned());
        }
        Ok(BranchChoice {
            earlier: self.earlier_work(&branch)?,
            branch,
            base,
            start,
            nothing_to_do,
            warnings,
        })
    }

    fn earlier_work(&self, branch: &str) -> Result<Option<EarlierWork>> {
        if self.existing.iter().all(|(_, it)| it != branch) {
            return Ok(None);
        }
        let base = self.base.as_ref().map(|base| base.commit.to_string());
        let Some(trunk) = base.or(self.repo.trunk_for(branch)?) else {
            return Ok(None);
        };
        let commits = self
            .repo
            .commits(&format!("{trunk}..refs/heads/{branch}"))?;
        let mut fork = None;
        let mut runs = Vec::new();
        for commit in commits.iter().rev() {
            if let Some(run) = commit
                .trailer(RUN_TRAILER)
                .map(RunId::from)
                .filter(|it| !runs.contains(it))
            {
                fork = fork.or(commit.parents.first().cloned());
                runs.push(run);
            }
        }
        Ok(fork.map(|fork| EarlierWork { fork, runs }))
    }

    fn first_free_name(&self) -> String {
        let is_free = |name: &String| {
            !self.taken.contains(name) && self.existing.iter().all(|(_, it)| it != name)
        };
        let numbered = (2..).map(|number: u32| format!("{}-{number}", self.name));
        let mut names = [self.name.clone()].into_iter().chain(numbered);
        names.find(is_free).unwrap_or_default()
    }

    /// Returns the branch that is checked out, if a new one will not start from it.
    fn merged_current_branch(&self) -> Result<Option<(String, MergedBranch)>> {
        let current = self.current.as_ref().filter(|_| self.base.is_none());
        let Some(current) = current.filter(|it| is_ralphs(it)) else {
            return Ok(None);
        };
        let merged = self.repo.merged_into_trunk(current, &self.ours)?;
        Ok(merged.map(|merged| (current.clone(), merged)))
    }
}

fn is_ralphs(branch: &str) -> bool {
    branch.starts_with(ralph_git::BRANCH_PREFIX)
}

/// Returns the branch that the plan asks for, and the file in which it does.
fn named_by(goal: &Goal) -> Result<Option<(&String, &PathBuf)>> {
    let named = match goal {
        Goal::Stories { plan, .. } => plan.branch.as_ref(),
        // A finished roadmap's branch may have been left behind long ago.
        Goal::Planned(goal) => goal
            .roadmap()
            .filter(|it| !it.done)
            .and_then(|it| it.branch.as_ref()),
        _ => None,
    };
    let Some((branch, file)) = named.zip(goal.file()) else {
        return Ok(None);
    };
    ensure!(
        ralph_git::is_valid_branch(branch),
        "{}: git allows no branch called `{}`; change branchName",
        file.display(),
        text::line(branch, 200)
    );
    Ok(Some((branch, file)))
}

fn is_finished(goal: &Goal) -> bool {
    match goal {
        Goal::Stories { plan, .. } => plan.stories.iter().all(|story| story.done),
        Goal::Planned(goal) => goal.roadmap().is_some_and(|roadmap| roadmap.done),
        Goal::Finish(finish) => !finish.has_work,
        Goal::Task { .. } | Goal::Explore(_) | Goal::Review(_) => false,
    }
}

fn title(goal: &Goal) -> String {
    match goal {
        Goal::Stories { file, plan } => plan
            .name
            .clone()
            .or_else(|| Some(file.file_stem()?.to_string_lossy().into_owned()))
            .unwrap_or_default(),
        Goal::Planned(goal) => goal.name(),
        Goal::Explore(topic) => topic.question.clone(),
        Goal::Review(review) => review.branch.clone(),
        Goal::Finish(finish) => finish.request.branch.clone(),
        Goal::Task { text, .. } => text
            .lines()
            .find(|line| !line.trim().is_empty())
            .unwrap_or_default()
            .to_owned(),
    }
}

/// Makes a branch name of a title. Letters lose only their accents, however an editor has encoded them.
fn branch_name(about: &str) -> String {
    let plain: String = text::printable(about)
        .nfkd()
        .filter(|c| !is_combining_mark(*c))
        .collect();
    format!("{}{}", ralph_git::BRANCH_PREFIX, text::slug(&plain))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_gives_one_branch_however_it_was_saved() {
        for title in [
            "# Crème café",
            "# Cre\u{300}me\u{a0}cafe\u{301}",
            "\x1b[32m# Crème café\x1b[0m",
        ] {
            assert_eq!(branch_name(title), "ralph/creme-cafe");
        }
    }
}
