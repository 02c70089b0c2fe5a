//! Splits a TOML or INI file into entries, whose texts join to give the file again.

use std::ops::Range;

use regex::regex;
use toml_edit::{Document, Item, Key, Table};

#[derive(Clone, Default, PartialEq)]
pub struct SettingsSection {
    /// What the header has between its brackets, such as `tool.ruff`.
    pub path: String,
    /// The `name` of one of an array of tables, such as `[[test]]`.
    pub name: Option<String>,
}

#[derive(Clone)]
pub struct SettingsEntry {
    pub section: SettingsSection,
    /// `None` for a header, a comment or a blank line.
    pub key: Option<String>,
    /// Whole lines.
    pub text: String,
}

/// Returns `None` if `text` is not valid TOML.
pub fn from_toml(text: &str) -> Option<Vec<SettingsEntry>> {
    let text: String = text.lines().flat_map(|line| [line, "\n"]).collect();
    let mut places = Vec::new();
    locate(
        Document::parse(&text).ok()?.as_table(),
        &SettingsSection::default(),
        &mut places,
    );
    places.sort_by_key(|place| place.span.start);

    let mut places = places.into_iter().peekable();
    let mut entries = Vec::new();
    let mut section = SettingsSection::default();
    let line_end = |from: usize| Some(from + text.get(from..)?.find('\n')? + 1);
    let mut start = 0;
    while let Some(mut end) = line_end(start) {
        let mut key = None;
        if let Some(place) = places.next_if(|place| place.span.start < end) {
            end = line_end(place.span.end)?;
            section = place.section;
            key = place.key;
        }
        entries.push(SettingsEntry {
            section: section.clone(),
            key,
            text: text[start..end].to_owned(),
        });
        start = end;
    }
    Some(entries)
}

/// Where a header starts, or where a key's value is.
struct KeySpan {
    span: Range<usize>,
    section: SettingsSection,
    key: Option<String>,
}

fn locate(table: &Table, section: &SettingsSection, places: &mut Vec<KeySpan>) {
    let place = |span, key| KeySpan {
        span,
        section: section.clone(),
        key,
    };
    // The values under a dotted key belong to the section in which the key is written.
    if !table.is_dotted() && !table.is_implicit() {
        let header = table.span().filter(|_| !section.path.is_empty());
        places.extend(header.map(|span| place(span.start..span.start, None)));
        for (keys, value) in table.get_values() {
            let key = Vec::from_iter(keys.into_iter().map(Key::get)).join(".");
            places.extend(value.span().map(|span| place(span, Some(key))));
        }
    }
    for (key, item) in table {
        let inner = |name: Option<&str>| SettingsSection {
            path: format!("{}.{key}", section.path)
                .trim_start_matches('.')
                .to_owned(),
            name: name.map(str::to_owned),
        };
        if let Some(table) = item.as_table() {
            locate(table, &inner(None), places);
        }
        for table in item.as_array_of_tables().into_iter().flatten() {
            locate(
                table,
                &inner(table.get("name").and_then(Item::as_str)),
                places,
            );
        }
    }
}

/// Whether a TOML entry ends inside a string or brackets.
pub fn is_unfinished_toml(entry: &str) -> bool {
    let bare = regex!(r#"(?s)""".*?"""|'''.*?'''|("""|''').*|"(\\.|[^"\\\n])*"|'[^'\n]*'|#[^\n]*"#)
        .replace_all(entry, "$1");
    bare.contains(['"', '\'']) || bare.bytes().map(crate::code::nesting).sum::<isize>() > 0
}

/// Splits INI, or TOML that has a mistake in it. `continues` says whether an entry's text goes on in
/// the next line.
pub fn from_lines(text: &str, continues: fn(&str, &str) -> bool) -> Vec<SettingsEntry> {
    let mut entries = Vec::<SettingsEntry>::new();
    let mut section = SettingsSection::default();
    let mut array_header = None;
    for line in text.lines() {
        if let Some(last) = entries.last_mut()
            && last.key.is_some()
            && continues(&last.text, line)
        {
            last.text += &format!("{line}\n");
            continue;
        }
        let mut key = None;
        if let Some(found) = regex!(r"^\s*\[(\[?)([^\]]+)\]").captures(line) {
            section = SettingsSection {
                path: found[2].replace([' ', '"'], ""),
                name: None,
            };
            array_header = (!found[1].is_empty()).then_some(entries.len());
        } else if let Some(found) = regex!(r"^\s*([^#;=:\s][^=:]*?)\s*[=:]\s*(.*)").captures(line) {
            key = Some(found[1].replace('"', ""));
            if let Some(header) = array_header
                && &found[1] == "name"
            {
                section.name = Some(found[2].trim_matches('"').to_owned());
                for entry in &mut entries[header..] {
                    entry.section.clone_from(&section);
                }
            }
        }
        entries.push(SettingsEntry {
            section: section.clone(),
            key,
            text: format!("{line}\n"),
        });
    }
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn toml_is_split_at_its_keys_and_joins_to_the_same_text() {
        let text = "top = 1\n[a.b] # é\nlist = [\n[1],\n] # ]\n\nc.d = \"\"\"\n[no]\n\"\"\"\n[a]\n\"e\" = {f = 1}\n\
                    [[test]]\nharness = false\nname = 'ui'\n[a.b.c.g]\nh = 1\n";
        let entries = from_toml(&text.replace('\n', "\r\n")).unwrap();
        assert_eq!(
            String::from_iter(entries.iter().map(|entry| &*entry.text)),
            text
        );
        let key = |entry: &SettingsEntry| {
            let name = entry.section.name.as_deref().unwrap_or_default();
            Some(format!(
                "{}/{name}/{}",
                entry.section.path,
                entry.key.as_ref()?
            ))
        };
        assert_eq!(
            Vec::from_iter(entries.iter().filter_map(key)),
            [
                "//top",
                "a.b//list",
                "a.b//c.d",
                "a//e",
                "test/ui/harness",
                "test/ui/name",
                "a.b.c.g//h"
            ]
        );
    }
}
