//! What a file of data says of the project as a whole.

use jsonc_parser::ast::Value;
use ralph_model::plan::{Detail, Plan};

use super::bookkeeping::{is_bookkeeping, is_own_log_entry, is_progress};
use super::keys::{self, get};
use crate::syntax::jsonc::{self, Member};
use crate::syntax::plain;
use crate::task_file::details;
use crate::task_file::keywords::Folded;

const NAMES: [&str; 4] = ["project", "projectname", "name", "title"];
const DESCRIPTIONS: [&str; 4] = ["description", "projectdescription", "overview", "goal"];
pub const BRANCHES: [&str; 2] = ["branchname", "branch"];
/// The objects in which those keys are read too.
const NESTED: [&str; 2] = ["project", "metadata"];

/// Returns the plan's name, description and branch, each from the first of `objects` that says it.
pub fn read(objects: &[&Value]) -> Plan {
    let nested = objects
        .iter()
        .flat_map(|&object| NESTED.map(|key| get(object, &[key])))
        .flatten();
    let objects: Vec<_> = objects.iter().copied().chain(nested).collect();
    let first = |keys: &[&str]| {
        let word = objects.iter().find_map(|object| keys::word(object, keys));
        word.map(str::to_owned)
    };
    Plan {
        name: first(&NAMES),
        description: first(&DESCRIPTIONS).unwrap_or_default(),
        branch: first(&BRANCHES),
        ..Plan::default()
    }
}

/// Returns what a `property` outside the stories says that `plan` does not have.
pub fn detail(plan: &Plan, property: Member) -> Option<Detail> {
    let is_new = |it: &Member| !(is_read(plan, it) || is_bookkeeping(it) || is_progress(it));
    let inner = jsonc::members(property.value);
    let is_container = jsonc::members(property.value).next().is_some();
    let text = match Folded::new(property.name()).as_str() {
        _ if !is_new(&property) => return None,
        "prdid" => return None,
        "changelog" if is_container => {
            plain::members(inner.filter(|entry| !is_own_log_entry(entry.value)))
        }
        key if is_container && NESTED.contains(&key) => plain::members(inner.filter(is_new)),
        _ => plain::text(property.value),
    };
    details::detail(property.name(), &text)
}

fn is_read(plan: &Plan, property: &Member) -> bool {
    let key = Folded::new(property.name());
    let says = |keys: &[&str], taken: Option<&str>| {
        keys.contains(&key.as_str()) && taken.is_some() && jsonc::scalar(property.value) == taken
    };
    says(&NAMES, plan.name.as_deref())
        || says(&DESCRIPTIONS, Some(&plan.description))
        || says(&BRANCHES, plan.branch.as_deref())
}
