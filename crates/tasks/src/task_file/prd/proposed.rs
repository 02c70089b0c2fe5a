//! Which further keys of a plan or story that an agent proposes go into the file: those that say something, and not
//! those that steer the run.

use jsonc_parser::ast::Value;
use serde_json::{Map, Value as Json};

use super::bookkeeping::is_bookkeeping;
use super::head;
use super::keys::{self, Field, ListKind};
use crate::syntax::jsonc;
use crate::task_file::keywords::Folded;

pub type JsonFields = Map<String, Json>;

pub fn plan_fields(mut fields: JsonFields) -> JsonFields {
    fields.retain(|key, _| {
        let folded = Folded::new(key);
        !(head::BRANCHES.contains(&folded.as_str())
            || folded.as_str() == "prdid"
            || ListKind::of(key) == Some(ListKind::Stories))
    });
    fields
}

/// Returns the keys of a story's `object` that Ralph only passes on, to be written in another story.
pub fn details<'a>(object: &'a Value<'a>) -> JsonFields {
    keys::unknown(object)
        .filter(|property| !is_bookkeeping(property))
        .map(|property| (property.name().to_owned(), jsonc::to_json(property.value)))
        .collect()
}

pub fn story_fields(mut fields: JsonFields) -> JsonFields {
    fields.retain(|key, _| {
        matches!(
            Field::of(key),
            Field::Description | Field::Criteria | Field::Notes | Field::Gates | Field::Other
        )
    });
    fields
}
