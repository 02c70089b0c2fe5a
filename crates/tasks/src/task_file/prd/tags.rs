//! Task Master's tags: separate lists of tasks in one file, of which a run takes one.

use std::path::Path;

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use ralph_model::text;

use super::keys::{get, scalar};
use crate::error::{Problem, Result, named};
use crate::input;
use crate::syntax::jsonc::{self, Member};
use crate::task_file::keywords::means_done;

/// The tag that Task Master uses until it is told another.
pub const DEFAULT: &str = "master";

/// Returns the tags of `root`; none if it is not Task Master's.
fn all<'a>(root: &'a Value<'a>) -> Vec<Member<'a>> {
    let tags: Vec<_> = jsonc::properties(root).filter(has_tasks).collect();
    let is_tagged = tags
        .iter()
        .any(|tag| tag.name() == DEFAULT || get(tag.value, &["metadata"]).is_some());
    if is_tagged { tags } else { Vec::new() }
}

fn has_tasks(tag: &Member) -> bool {
    get(tag.value, &["tasks"]).is_some_and(|tasks| tasks.as_array().is_some())
}

/// Returns the tag to run, if the task `file` has tags. Task Master's state is read if a `project` is given.
pub fn choose(root: &Value, file: &Path, project: Option<&Path>) -> Result<Option<String>> {
    let current = || project.map_or(Ok(None), |project| current(project, file));
    Ok(match &all(root)[..] {
        [] => None,
        [only] => Some(only.name().to_owned()),
        _ => Some(current()?.unwrap_or_else(|| DEFAULT.to_owned())),
    })
}

/// Returns the tag that Task Master has in use for `file`, which is in its own folder or elsewhere in `project`.
fn current(project: &Path, file: &Path) -> Result<Option<String>> {
    let own = file.ancestors().find(|it| it.ends_with(".taskmaster"));
    let state = own.unwrap_or(Path::new(".taskmaster")).join("state.json");
    if !project.join(&state).exists() {
        return Ok(None);
    }
    let json = input::text(&project.join(&state), 1 << 20)
        .and_then(|text| Ok(jsonc::to_json(&jsonc::parse(&text)?)))
        .map_err(|Problem { cause, .. }| {
            let state = state.display();
            let cause = format!("{state} should say which tag to run, but: {cause}");
            Problem::new(cause, "Fix or remove it")
        })?;
    Ok(json["currentTag"].as_str().map(str::to_owned))
}

/// Returns the part of `root` that holds the stories.
pub fn scope<'a>(root: &'a Value<'a>, tag: Option<&str>) -> Result<&'a Value<'a>> {
    let Some(tag) = tag else { return Ok(root) };
    let found = jsonc::property(root, |name| name == tag);
    found.map(|found| found.value).ok_or_else(|| {
        let cause = format!("there is no tag {}, only {}", named(tag), names(&all(root)));
        Problem::at(root.start(), cause, SWITCH)
    })
}

/// Returns the properties of `root` that are no tags, if the stories are those of a `tag`.
pub fn beside<'a>(root: &'a Value<'a>, tag: Option<&str>) -> impl Iterator<Item = Member<'a>> {
    jsonc::properties(root).filter(move |it| tag.is_some() && !has_tasks(it))
}

/// Returns the other tags that have open tasks.
pub fn left_out(root: &Value, tag: &str) -> Option<Problem> {
    let is_open = |task: &Value| {
        scalar(task, "status").is_some_and(|status| means_done(status) == Some(false))
    };
    let mut others = all(root);
    others.retain(|other| {
        let mut tasks = get(other.value, &["tasks"])
            .into_iter()
            .flat_map(jsonc::members);
        other.name() != tag && tasks.any(|task| is_open(task.value))
    });
    let cause = format!(
        "only the tag {} is run, and not the open tasks of {}",
        named(tag),
        names(&others)
    );
    Some(Problem::at(others.first()?.start, cause, SWITCH))
}

const SWITCH: &str =
    "`task-master use-tag NAME` chooses one, as `currentTag` in .taskmaster/state.json";

fn names(tags: &[Member]) -> String {
    text::first_few(&Vec::from_iter(tags.iter().map(|tag| named(tag.name()))))
}
