//! What tools write in a task file for their own use, and no agent needs.

use jsonc_parser::ast::Value;
use regex::regex;

use super::keys::Field;
use crate::syntax::jsonc::{self, Member};
use crate::task_file::keywords::{Folded, means_done};

/// Returns whether a property of a plan, a group or a story is a stamp, a hash, a count or a schema's address.
pub fn is_bookkeeping(property: &Member) -> bool {
    match Folded::new(property.name()).as_str() {
        "schema" => property.name().starts_with('$'),
        "created" | "createdat" | "updated" | "lastupdated" | "modified" | "lastmodified"
        | "generated" | "generatedat" | "timestamp" => is_time(property.value),
        "createdby" | "contenthash" | "sourcerepo" | "closedbysession" | "compactionlevel"
        | "compactedat" | "compactedatcommit" | "originalsize" | "dependencycount"
        | "dependentcount" | "commentcount" | "taskcount" | "completedcount" => true,
        _ => Field::of(property.name()) == Field::Stamp,
    }
}

/// Returns whether a property says how far work has come. `"status": 404` has only the key of one that does.
pub fn is_progress(property: &Member) -> bool {
    let field = Field::of(property.name());
    field.is_marker()
        && match property.value {
            Value::BooleanLit(_) | Value::NullKeyword(_) => true,
            Value::NumberLit(_) => field != Field::Status,
            Value::StringLit(word) => {
                let word = word.value.trim();
                let is_set_aside = matches!(
                    Folded::new(word).as_str(),
                    "deferred" | "cancelled" | "canceled" | "skipped"
                );
                means_done(word).is_some() || is_set_aside || is_time(property.value)
            }
            Value::Array(_) | Value::Object(_) => false,
        }
}

/// Returns whether an entry of the `changeLog` is one that Ralph writes.
pub fn is_own_log_entry(entry: &Value) -> bool {
    let keys = jsonc::properties(entry).map(|property| Folded::new(property.name()));
    keys.eq(["timestamp", "storyId", "action", "reason"].map(Folded::new))
}

/// Recognises a date, and seconds since 1970.
fn is_time(value: &Value) -> bool {
    let time = regex!(r"^(?:[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9][0-9:.+Z -]*)?|[0-9]{10,13})$");
    jsonc::scalar(value).is_some_and(|text| time.is_match(text))
}
