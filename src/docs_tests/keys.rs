//! The keys of `ralph.yml`, and the examples of files.

use std::fs;
use std::path::Path;

use ralph_config::Config;
use ralph_model::Env;
use ralph_model::settings::RunOptions;
use ralph_tasks::TaskFile;

use super::assert_none;
use super::page::{Page, Section};

/// Begins an example in YAML that is a plan, and not configuration.
const YAML_PLAN: &str = "# tasks.yaml";

/// Whether `written`, such as `roles.NAME.agent` or `patrol`, is the end of the path of `key`.
fn is_end_of(written: &str, key: &[String]) -> bool {
    let key = key.join(".");
    let written: Vec<_> = written.split('.').collect();
    let is_placeholder = |word: &str| word.chars().all(|c| c.is_ascii_uppercase());
    let fits = |(word, segment): (&&str, &str)| *word == segment || is_placeholder(word);
    written.len() <= key.split('.').count() && written.iter().rev().zip(key.rsplit('.')).all(fits)
}

#[test]
fn every_key_is_documented() {
    let pages = Page::all();
    let keys = ralph_config::keys();
    assert!(
        keys.iter().any(|key| key.join(".") == "hats.*.triggers"),
        "{keys:?}"
    );
    let is_in = |page: &Page, section: &Section, key: &[String]| {
        let is_about = |section: &Section| {
            section.names(&key[0]) || section.heading.to_lowercase().contains(&key[0])
        };
        key[key.len() - 1]
            .split('.')
            .all(|word| section.names(word))
            && (is_about(section) || is_about(&page.sections[0]))
    };
    let is_documented = |key: &[String]| {
        pages.iter().any(|page| {
            page.sections
                .iter()
                .any(|section| is_in(page, section, key))
        })
    };
    let missing = keys
        .iter()
        .filter(|key| key[key.len() - 1] != "*" && !is_documented(key));
    assert_none(missing.map(|key| format!("no section on `{}` has `{}`", key[0], key.join("."))));
}

#[test]
fn every_key_in_a_table_of_keys_exists() {
    let pages = Page::all();
    let keys = ralph_config::keys();
    assert_none(pages.iter().flat_map(|page| {
        let listed = page.sections.iter().flat_map(|section| &section.listed);
        let written = listed
            .filter(|(title, _)| title.starts_with("Key"))
            .map(|(_, span)| span.split(':').next().unwrap());
        let unknown = written.filter(|written| !keys.iter().any(|key| is_end_of(written, key)));
        unknown.map(move |written| format!("{page}: ralph.yml has no key `{written}`"))
    }));
}

/// Its errors, and its warnings too: an example should show nothing that has no effect.
fn errors_and_warnings(yaml: &str) -> Vec<String> {
    let root = tempfile::tempdir().unwrap();
    // An example of the user's own file says so in a comment.
    let file = if yaml.contains("# ~/.config/ralph/config.yml") {
        "ralph/config.yml"
    } else {
        "ralph.yml"
    };
    fs::create_dir(root.path().join("ralph")).unwrap();
    fs::write(root.path().join(file), yaml).unwrap();
    // Found and never run, so that an example need not name an agent.
    std::os::unix::fs::symlink("/bin/sh", root.path().join("claude")).unwrap();
    let env = Env::from_iter(
        ["PATH", "XDG_CONFIG_HOME"].map(|name| (name, root.path().to_string_lossy())),
    );
    let resolved = Config::load(root.path(), &env).and_then(|config| {
        config.settings(
            root.path(),
            &RunOptions::default(),
            config.likely_kind(),
            &env,
        )
    });
    let mut complaints = resolved.map_or_else(
        |error| vec![error.to_string()],
        |resolved| resolved.warnings,
    );
    // A variable is the reader's to export.
    complaints.retain(|complaint| !complaint.contains("is not set; export it"));
    complaints
}

#[test]
fn every_yaml_example_loads_without_a_warning() {
    let pages = Page::all();
    let examples: Vec<_> = pages
        .iter()
        .flat_map(|page| {
            page.blocks_in(&["yaml", "yml"])
                .map(move |yaml| (page, yaml))
        })
        .filter(|(_, yaml)| !yaml.starts_with(YAML_PLAN))
        .collect();
    assert!(
        examples.len() > 5,
        "only {} examples were found",
        examples.len()
    );
    assert_none(examples.into_iter().flat_map(|(page, yaml)| {
        let start = yaml.lines().next().unwrap_or_default();
        errors_and_warnings(yaml)
            .into_iter()
            .map(move |complaint| format!("{page}, the example `{start}`: {complaint}"))
    }));
}

#[test]
fn every_example_of_a_task_file_loads() {
    let pages = Page::all();
    assert_none(pages.iter().flat_map(|page| {
        let json = page
            .blocks_in(&["json"])
            .filter(|json| json.contains("\"userStories\""));
        let yaml = page
            .blocks_in(&["yaml"])
            .filter(|yaml| yaml.starts_with(YAML_PLAN));
        let examples = json
            .map(|text| ("prd.json", text))
            .chain(yaml.map(|text| ("tasks.yaml", text)));
        let problems = examples.filter_map(|(name, text)| {
            TaskFile::parse(Path::new(name), text.clone().into_bytes()).err()
        });
        problems.map(move |problem| format!("{page}: {problem}"))
    }));
}
