//! Finds the commits that `ralph review` is about, and what they are for.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use ralph_files::encoding;
use ralph_git::Repo;
use ralph_model::final_review::{BranchReview, ReviewRequest};
use ralph_model::fit::{self, Keep};
use ralph_model::goal::Goal;
use ralph_model::{Env, Oid, text};

const SUBJECTS_BYTES: usize = 4_000;
const PLAN_BYTES: usize = 11_000;

pub fn goal(project: &Path, request: &ReviewRequest, env: &Env) -> Result<Goal> {
    ensure!(
        ralph_git::find_root(project).is_some(),
        "{} is not a git repository, so it has no branch to review",
        project.display()
    );
    let repo = Repo::open(project, env)?;
    let ReviewRequest { branch, base, fix } = request.clone();
    let name = text::shown(&branch);
    let local = repo.resolve(&format!("refs/heads/{branch}"))?;
    let tip = local.clone().or(repo.resolve(&branch)?);
    let tip =
        tip.with_context(|| format!("there is no branch {name}; `git branch --all` lists them"))?;
    ensure!(
        local.is_some() || !fix,
        "{name} is no local branch, so no repair could be committed to it; make one with `git switch`, or leave out --fix"
    );
    let base_name = match base {
        Some(base) => base,
        None => repo.trunk_for(&branch)?.with_context(|| {
            format!("cannot tell what {name} is to be merged into; name that with --base")
        })?,
    };
    let into = text::shown(&base_name);
    let target = repo.resolve(&base_name)?;
    let target = target.with_context(|| {
        format!("there is no {into} to compare with; give --base a branch or a commit")
    })?;
    let base = repo.merge_base(&target, &tip)?;
    let base = base.with_context(|| {
        format!("{name} and {into} have no commit in common; give another --base")
    })?;
    ensure!(
        base != tip,
        "{name} has no commit that {into} lacks, so there is nothing to review; commit the work, or give another --base"
    );
    Ok(Goal::Review(Box::new(BranchReview {
        purpose: purpose(&repo, &base, &tip)?,
        branch,
        base_name,
        base,
        tip,
        fix,
    })))
}

fn purpose(repo: &Repo, base: &Oid, tip: &Oid) -> Result<String> {
    let commits = repo.commits(&format!("{base}..{tip}"))?;
    let subjects = String::from_iter(commits.iter().rev().map(|it| format!("- {}\n", it.subject)));
    let mut purpose = format!(
        "A branch that is up for review. Its commits say what it sets out to do:\n{}",
        fit::cut(
            &subjects,
            SUBJECTS_BYTES,
            Keep::Start,
            "`git log` has all of it"
        )
    );
    // A task file that the branch leaves alone is some other work's.
    for change in repo.changes(base, tip)? {
        if ralph_tasks::is_usual_file(Path::new(&change.path))
            && let Some(plan) = repo.blob(tip, &change.path)?
        {
            let rest = "the file has all of it";
            let plan = fit::cut(
                &encoding::decode_lossy(&plan),
                PLAN_BYTES,
                Keep::Start,
                rest,
            );
            purpose += &format!("\nIts plan, from {}:\n{plan}", change.path);
            break;
        }
    }
    Ok(text::printable(&purpose))
}
