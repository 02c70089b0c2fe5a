//! Checks requests, and the mock's own answers, against the facts that `extract.sh` took from GitHub's OpenAPI
//! description. Unlike that description, it allows no field that is not named.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use serde_json::Value;

static OPERATIONS: LazyLock<Vec<Value>> =
    LazyLock::new(|| serde_json::from_str(include_str!("api.json")).expect("valid JSON"));

/// A request that the description allows.
pub struct Call {
    /// Such as `GET issues/{issue_number}`.
    pub operation: String,
    /// Those of the path and of the query.
    pub parameters: BTreeMap<String, String>,
    pub body: Value,
    answer: &'static Value,
}

impl Call {
    pub fn check(method: &str, target: &str, body: &str) -> Result<Self, String> {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let operations = OPERATIONS.iter().filter(|it| it["method"] == method);
        let mut matches = operations.filter_map(|it| Some((it, fill(it["path"].as_str()?, path)?)));
        let (operation, in_path) = matches.next().ok_or("there is no such operation")?;
        let in_query = query.split('&').filter(|it| !it.is_empty());
        let in_query = in_query.map(|it| ("query", it.split_once('=').unwrap_or((it, ""))));
        let mut parameters = BTreeMap::new();
        for (place, (name, text)) in in_path.into_iter().map(|it| ("inPath", it)).chain(in_query) {
            let text = percent_decode_str(text).decode_utf8_lossy().into_owned();
            let schema = &operation[place][name];
            let value = match text.parse::<u64>() {
                Ok(number) if schema["type"] == "integer" => number.into(),
                _ => Value::from(&*text),
            };
            check(schema, &value, name)?;
            parameters.insert(name.to_owned(), text);
        }
        let body = match (&operation["body"], body) {
            (Value::Null, "") => Value::Null,
            (schema, text) => {
                let body = serde_json::from_str(text).map_err(|error| format!("body: {error}"))?;
                check(schema, &body, "body")?;
                body
            }
        };
        let path = operation["path"].as_str().unwrap_or_default();
        Ok(Self {
            operation: format!(
                "{method} {}",
                path.trim_start_matches("/repos/{owner}/{repo}/")
            ),
            parameters,
            body,
            answer: &operation["answer"],
        })
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str)
    }

    pub fn number(&self, name: &str) -> Option<usize> {
        self.get(name)?.parse().ok()
    }

    /// Fails if `answer` has a field that GitHub's would not. It may lack some.
    pub fn check_answer(&self, answer: &Value) -> Result<(), String> {
        check(self.answer, answer, "answer")
    }
}

/// Returns what `path` has in the places of the template's `{names}`.
fn fill<'a>(template: &'a str, path: &'a str) -> Option<Vec<(&'a str, &'a str)>> {
    let mut parameters = Vec::new();
    for (wanted, part) in template.split('/').zip(path.split('/')) {
        match wanted.strip_prefix('{') {
            Some(name) => parameters.push((name.trim_end_matches('}'), part)),
            None if wanted == part => {}
            None => return None,
        }
    }
    (template.split('/').count() == path.split('/').count()).then_some(parameters)
}

fn check(schema: &Value, value: &Value, place: &str) -> Result<(), String> {
    let list = |key: &str| schema[key].as_array();
    if schema.is_null() {
        return Err(format!("{place} is unknown"));
    }
    if value.is_null() && schema["nullable"] == true {
        return Ok(());
    }
    let has_type = match schema["type"].as_str() {
        Some("string") => value.is_string(),
        Some("integer") => value.is_i64(),
        Some("number") => value.is_number(),
        Some("boolean") => value.is_boolean(),
        Some("array") => value.is_array(),
        Some("object") => value.is_object(),
        _ => true,
    };
    let fits = |one: &Value| check(one, value, place).is_ok();
    if !has_type
        || list("enum").is_some_and(|all| !all.contains(value))
        || list("anyOf").is_some_and(|all| !all.iter().any(fits))
    {
        return Err(format!("{place} cannot be {value}"));
    }
    let required = list("required")
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    if let Some(name) = required.into_iter().find(|name| value.get(name).is_none()) {
        return Err(format!("{place}.{name} is missing"));
    }
    if list("anyOf").is_none() {
        for item in value.as_array().into_iter().flatten() {
            check(&schema["items"], item, place)?;
        }
        for (name, field) in value.as_object().into_iter().flatten() {
            check(
                &schema["properties"][name],
                field,
                &format!("{place}.{name}"),
            )?;
        }
    }
    Ok(())
}
