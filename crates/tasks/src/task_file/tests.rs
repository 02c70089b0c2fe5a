mod checklists;
mod details;
mod finding;
mod marking;
mod properties;
mod reading;
mod reconciling;
mod revising;
mod revisions;
mod sections;
mod trackers;
mod yaml;

use std::fs;

use super::*;
use crate::{discover, other_plans_warning, read_text, why_no_task_file};

fn parse(name: &str, text: &str) -> TaskFile {
    TaskFile::parse(Path::new(name), text.into()).unwrap()
}

fn prd(text: &str) -> TaskFile {
    parse("prd.json", text)
}

fn refusal(name: &str, text: &str) -> String {
    TaskFile::parse(Path::new(name), text.into())
        .unwrap_err()
        .to_string()
}

fn text(file: &TaskFile) -> &str {
    str::from_utf8(file.bytes()).unwrap()
}

/// The ids in the order of work, with a `+` for done.
fn ids(file: &TaskFile) -> String {
    let id = |story: &ralph_model::plan::Story| {
        format!("{}{}", story.id, if story.done { "+" } else { "" })
    };
    file.plan()
        .stories
        .iter()
        .map(id)
        .collect::<Vec<_>>()
        .join(" ")
}

/// The ids of the open stories, in the order in which they will run.
fn schedule(file: &TaskFile) -> String {
    file.plan()
        .schedule()
        .iter()
        .map(|story| story.id.as_str())
        .collect::<Vec<_>>()
        .join(" ")
}

fn story<'a>(file: &'a TaskFile, id: &str) -> &'a ralph_model::plan::Story {
    &file.plan().stories[file.position(&id.into()).unwrap()]
}

/// The text with the stories `ids` done, which must read back as it was marked.
fn marked(file: &TaskFile, ids: &[&str]) -> String {
    let mut file = file.clone();
    ids.iter()
        .for_each(|&id| file.mark(&id.into(), true).unwrap());
    assert_eq!(file.with_text(text(&file)).unwrap().plan(), file.plan());
    text(&file).to_owned()
}

fn after_turn_on(file: &TaskFile, own: &str, found: &str) -> Reconciled {
    file.reconcile(Some(found.as_bytes()), Some(&own.into()))
}

fn titles(file: &TaskFile) -> Vec<&str> {
    file.plan()
        .stories
        .iter()
        .map(|story| story.title.as_str())
        .collect()
}

fn id_of(file: &TaskFile, title: &str) -> StoryId {
    file.plan()
        .stories
        .iter()
        .find(|story| story.title == title)
        .unwrap()
        .id
        .clone()
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}

#[test]
fn discovery_follows_the_documented_order() {
    let root = tempfile::tempdir().unwrap();
    assert_eq!(discover(root.path()), None);
    for file in [
        "Task.md",
        "scripts/aha-loop/prd.json",
        ".aha-loop/prd.json",
        ".aha-loop/project.roadmap.json",
        "PROMPT.md",
        "ralph.md",
        "plans/prd.json",
        "scripts/ralph/prd.json",
        "prd.json",
        "project.roadmap.json",
    ] {
        let path = root.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "").unwrap();
        assert_eq!(discover(root.path()), Some(file.into()));
    }
}

#[test]
fn a_task_in_a_text_file_reads_the_same_however_it_was_saved() {
    let root = tempfile::tempdir().unwrap();
    let path = root.path().join("TASK.md");
    let read = |bytes: Vec<u8>| {
        fs::write(&path, bytes).unwrap();
        read_text(&path).map_err(|error| error.to_string())
    };
    assert_eq!(read(utf16("Café\r\nto go\r\n")).unwrap(), "Café\nto go\n");
    assert!(
        read("\u{feff} \r\n".into())
            .unwrap_err()
            .ends_with("TASK.md: the file is empty. Describe the task in it.")
    );
    assert!(
        read(vec![b'a'; (1 << 20) + 1])
            .unwrap_err()
            .contains("limit of 1 MiB")
    );
    assert!(
        read_text(root.path())
            .unwrap_err()
            .to_string()
            .contains("not a regular file")
    );
    let missing = TaskFile::read(root.path(), Path::new("prd.json")).unwrap_err();
    assert_eq!(
        missing.to_string(),
        "prd.json: there is no such file. Check the path."
    );
}
