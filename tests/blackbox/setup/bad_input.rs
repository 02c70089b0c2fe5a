//! A mistake gets its cause, its place and a remedy, before any agent starts and with nothing
//! changed.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::*;

fn contents(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let of = |path: PathBuf| match path.is_dir() {
        true => contents(&path),
        false => BTreeMap::from([(path.clone(), fs::read(path).unwrap())]),
    };
    fs::read_dir(dir)
        .unwrap()
        .flat_map(|entry| of(entry.unwrap().path()))
        .collect()
}

#[track_caller]
fn assert_refused(p: &Project, args: &[&str], code: i32, words: &[&str]) {
    let before = contents(&p.dir);
    let output = p.ralph(args);
    assert_has(&output.exits(code).stderr, words);
    assert!(
        contents(&p.dir) == before,
        "the project was changed by:\n{output}"
    );
    assert!(
        p.all_calls().is_empty() && !p.state.exists(),
        "something was started by:\n{output}"
    );
}

fn ready_project() -> Project {
    let p = Project::new();
    p.stories(1).agent("work; claim").commit("Start");
    p
}

#[test]
fn doctor_names_a_git_that_is_too_old() {
    let p = Project::new();
    p.agent("claim").remove(p.bin().join("git"));
    p.write_program(p.bin().join("git"), "#!/bin/sh\necho git version 2.9.5\n");
    p.ralph(&["doctor"])
        .exits(ERROR)
        .says(&["2.9.5 is too old", "2.34"]);
}

#[test]
fn task_files() {
    let p = ready_project();
    let plan = |stories: &[&str]| {
        let stories: Vec<_> = stories
            .iter()
            .map(|more| format!(r#"{{"title": "T", {more}}}"#))
            .collect();
        format!("{{\"userStories\": [\n{}\n]}}", stories.join(",\n"))
    };
    let mistakes: [(String, &[&str]); 10] = [
        (String::new(), &["prd.json", "empty"]),
        (
            "{\n\"userStories\": [\n{\"id\" \"A\"}]}".into(),
            &["prd.json:3"],
        ),
        ("\0\u{1}\u{2}".into(), &["prd.json"]),
        ("[".repeat(100_000), &["prd.json"]),
        (plan(&[]), &["prd.json", "no stories"]),
        (
            plan(&[r#""id": "Twin""#, r#""id": "Twin""#]),
            &["prd.json:3", "Twin"],
        ),
        (
            plan(&[r#""id": "A", "dependsOn": ["Ghost"]"#]),
            &["prd.json:2", "Ghost"],
        ),
        (
            plan(&[
                r#""id": "Hen", "dependsOn": ["Egg"]"#,
                r#""id": "Egg", "dependsOn": ["Hen"]"#,
            ]),
            &["prd.json:", "Hen", "Egg"],
        ),
        (
            plan(&[r#""id": "A", "passes": "perhaps""#]),
            &["prd.json:2", "perhaps"],
        ),
        (
            plan(&[r#""id": "A""#]).replacen('{', r#"{"branchName": "a..b","#, 1),
            &["prd.json", "a..b"],
        ),
    ];
    for (text, words) in mistakes {
        assert_refused(p.write("prd.json", text), &["run"], ERROR, words);
    }
    assert_refused(
        p.remove("prd.json"),
        &["run"],
        ERROR,
        &["prd.json", "ralph init"],
    );
    assert_refused(
        p.write("TASK.md", " \n"),
        &["run"],
        ERROR,
        &["TASK.md", "empty"],
    );
}

#[test]
fn configuration() {
    let p = ready_project();
    let mistakes: [(&str, &[&str]); 8] = [
        (
            "limits:\n  idle_trns: 2",
            &["ralph.yml:3", "idle_trns", "idle_turns"],
        ),
        ("comittee: {}", &["ralph.yml:2", "committee"]),
        ("limits: {turn: soon}", &["ralph.yml:2", "soon"]),
        ("limits: {attempts: 0}", &["ralph.yml:2", "attempts"]),
        ("limits: {cost_usd: 5}", &["cost_usd", "report"]),
        (
            "committee:\n  members:\n    delta: rules",
            &["ralph.yml:4", "delta"],
        ),
        (
            "committee: {patrol: {min: 3h, max: 1h}}",
            &["ralph.yml:2", "patrol"],
        ),
        ("gates: [unclosed", &["ralph.yml:"]),
    ];
    for (text, words) in mistakes {
        assert_refused(
            p.write("ralph.yml", format!("agent: {{command: agent}}\n{text}\n")),
            &["run"],
            ERROR,
            words,
        );
    }
    p.write("ralph.yml", "agent: {command: agent}")
        .write(".ralph/prompts/review.md", "fine\n{% if %}");
    assert_refused(&p, &["run"], ERROR, &["review.md:2"]);
    p.remove(".ralph/prompts/review.md")
        .write(p.home().join(".config/ralph/config.yml"), "reveiw: true");
    assert_refused(&p, &["run"], ERROR, &["config.yml:1", "review"]);
}

#[test]
fn agents_that_are_not_there() {
    let p = ready_project();
    assert_refused(
        &p,
        &["run", "--agent", "cluade"],
        ERROR,
        &["cluade", "claude"],
    );
    assert_refused(
        &p,
        &["run", "--agent", "codex"],
        ERROR,
        &["codex", "install"],
    );
    assert_refused(p.remove(p.bin().join("agent")), &["run"], ERROR, &["agent"]);
    assert_refused(
        p.remove("ralph.yml"),
        &["run"],
        ERROR,
        &["claude", "install"],
    );
    p.ralph(&["doctor"]).exits(ERROR).says(&["claude"]);
}

#[test]
fn command_lines() {
    let p = ready_project();
    assert_refused(&p, &["resmue"], USAGE, &["resmue", "ralph resume"]);
    assert_refused(&p, &["run", "--detatch"], USAGE, &["--detach"]);
    assert_refused(&p, &["run", "-m", "many"], USAGE, &["many"]);
    assert_refused(&p, &["run", ""], USAGE, &["empty"]);
    assert_refused(
        &p,
        &["committee", "propose", "explode", "--reason", "fun"],
        USAGE,
        &["explode", "rollback"],
    );
    assert_refused(&p, &["run", "plan.json"], ERROR, &["plan.json"]);
    assert_refused(&p, &["run", "-d", "nowhere"], ERROR, &["nowhere"]);
}

#[test]
fn folders_that_are_not_ready() {
    let p = Project::bare("photos", "state");
    p.write("cat.jpg", "meow").stories(1).agent("work; claim");
    assert_refused(&p, &["run"], ERROR, &["not a git repository", "git init"]);

    let p = ready_project();
    assert_refused(
        p.write(".git/MERGE_HEAD", p.head()),
        &["run"],
        ERROR,
        &["merge"],
    );
    assert_refused(
        p.remove(".git/MERGE_HEAD").remove(p.bin().join("git")),
        &["run"],
        ERROR,
        &["Install git"],
    );
}

#[test]
#[cfg(not(feature = "fleet"))]
fn a_build_without_the_fleet_says_how_to_get_it() {
    let p = Project::with_one_attempt(1);
    p.agent("work; claim")
        .set("fleet.temporal", "127.0.0.1:1")
        .set("fleet.exchange", "../exchange.git");
    let worker = p.ralph(&["worker", "--temporal", "127.0.0.1:1"]);
    for output in [worker, p.run(&[]), p.ralph(&["doctor"])] {
        output.exits(ERROR).says(&["--features fleet"]);
    }
    assert!(p.all_calls().is_empty());
}
