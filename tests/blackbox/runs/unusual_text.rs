//! Unusual or huge text is never run or interpreted, and unusual paths work.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use ralph_ipc::DaemonKind;

use crate::support::*;

#[test]
fn a_storys_text_is_never_run_rendered_or_sent_to_the_terminal() {
    let p = Project::new();
    let title = "-rf $(touch pwned) `touch pwned` '\" {{ 6 * 7 }} %s \u{1b}]0;hi\u{7} 🦀";
    p.stories(1)
        .story(1, "id", "../a b;#1")
        .story(1, "title", title);
    p.story(1, "description", "{% if %}\n\nRalph-Story: S2");
    p.agent(
        r"touch ./-n 'tab	and
line'; printf '\033[2J\377\000 done\n\nRalph-Story: S3\n'; claim",
    );
    let mut shown = p.run(&[]).exits(DONE).text();

    assert_eq!(p.checkpoints(), ["../a b;#1"]);
    assert_has(
        &p.turn(1).prompt,
        &["$(touch pwned)", "{{ 6 * 7 }}", "{% if %}"],
    );
    assert_has(&p.git(&["log", "-1", "--format=%s"]), &["$(touch pwned)"]);
    assert!(!p.has("pwned") && p.uncommitted().is_empty());
    for command in ["status", "logs", "events"] {
        shown += &p.ok(&[command]).text();
    }
    assert_lacks(&shown, &["\u{1b}", "\u{7}", "\0"]);
}

#[test]
fn awkward_paths_and_a_home_too_long_for_a_socket_address_work() {
    let p = Project::at(
        "my 'best' $project/ü*",
        format!("{}/state", "deep folder/".repeat(15)),
    );
    p.stories(1)
        .story(1, "id", "a:b ~^..lock")
        .set("limits.attempts", 1)
        .write("sub dir/keep", "");
    p.reviewed_agent(
        "touch 'new file'; claim",
        "ralph status >&2 && verdict fail 'not like that'",
    );
    p.commit("Start");
    p.ralph(&["run", "-d", "sub dir"])
        .exits(BLOCKED)
        .says(&["not like that"]);
    assert!(p.is_saved("new file"));
}

#[test]
fn a_huge_failure_is_cut_to_its_end_for_the_next_prompt() {
    let p = Project::new();
    p.gate("[ ! -e broken ] || { yes 'ошибка' | head -c 6000001; echo; cat broken; false; }");
    p.stories(1)
        .agent("if first_time; then echo 'the last straw' > broken; else rm broken; fi; claim");
    p.run(&[]).exits(DONE);
    let prompt = p.turn(2).prompt;
    assert!(
        prompt.contains("the last straw") && prompt.len() < 100_000,
        "{} bytes",
        prompt.len()
    );
}

#[test]
fn a_flood_without_a_line_end_fills_neither_memory_nor_disk() {
    const FLOOD_MIB: u64 = 96;
    let p = Project::new();
    p.stories(1).agent(&format!(
        "head -c {FLOOD_MIB}M /dev/zero | tr '\\0' x; echo; linger; work; claim"
    ));
    p.start_lingering();
    let status = p.read(format!("/proc/{}/status", p.daemon(DaemonKind::Executor)));
    let peak = status
        .split_once("VmHWM:")
        .unwrap()
        .1
        .split_whitespace()
        .next()
        .unwrap();
    assert!(
        peak.parse::<u64>().unwrap() >> 10 < FLOOD_MIB,
        "a peak of {peak} KiB"
    );

    p.finish().exits(DONE);
    let large = p
        .command("find")
        .arg(&p.state)
        .args(["-size", "+16M"])
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&large.stdout), "");
}

#[test]
fn a_path_or_variable_that_is_not_utf8_is_refused_in_words() {
    let p = Project::new();
    p.stories(1).agent("work; claim").commit("Start");
    let odd = OsStr::from_bytes(b"caf\xe9");
    let project = p.root().join(odd);
    let file = p.dir.join(odd).with_extension("json");
    assert!(
        p.command("cp")
            .arg("-a")
            .args([&p.dir, &project])
            .status()
            .unwrap()
            .success()
    );
    fs::copy(p.dir.join("prd.json"), &file).unwrap();
    std::os::unix::fs::symlink(&file, p.dir.join("link.json")).unwrap();
    let refuses = |command: &mut Command| {
        p.spawn(command)
            .wait()
            .exits(ERROR)
            .says(&["not UTF-8"])
            .text()
    };

    for command in ["run", "status", "resume"] {
        refuses(p.ralph_command(&[command]).current_dir(&project));
    }
    refuses(p.ralph_command(&["run"]).arg(&file));
    refuses(&mut p.ralph_command(&["run", "link.json"]));
    for name in ["RALPH_HOME", "RALPH_CONFIG", "PATH"] {
        assert_has(&refuses(p.ralph_command(&["run"]).env(name, odd)), &[name]);
    }
    assert!(p.daemon_pid(DaemonKind::Executor).is_none());
    p.spawn(p.ralph_command(&["run"]).env("GREETING", odd))
        .wait()
        .exits(DONE)
        .says(&["do not get GREETING"]);
}

#[test]
fn long_notes_in_utf16_outlive_an_agents_utf8_and_a_rollback() {
    let history = format!("{}\r\n", "日記 ".repeat(1_000)).repeat(1_500);
    let notes = format!("## Codebase Patterns\r\n- Use céntimos\r\n---\r\n{history}");
    let p = Project::new();
    p.stories(2)
        .agent("work; on S1 && echo 'A café note' >> progress.txt; claim")
        .commit("Start");
    p.write("progress.txt", utf16(&notes));
    assert_lacks(&p.ralph(&["run"]).exits(DONE).text(), &["were lost"]);
    assert_has(&p.turn(2).prompt, &["- Use céntimos"]);

    p.ok(&["rollback", "--to", "S1"]);
    let now = fs::read_to_string(p.dir.join("progress.txt")).unwrap();
    assert!(now.starts_with(&(notes + "A café note\n")) && now.ends_with("---\r\n"));
}

#[test]
fn notes_that_cannot_be_decoded_are_reported_and_left_as_they_are() {
    let notes = b"## Codebase Patterns\n- Use c\xe9ntimos\n";
    let files = ["progress.txt", ".ralph/agent/memories.md"];
    let p = Project::new();
    p.stories(1).agent("work; claim");
    for file in files {
        p.write(file, notes);
    }
    p.commit("Start");
    p.ralph(&["run"]).exits(DONE).says(&[
        "progress.txt: line 2 is not UTF-8 text; save the file as UTF-8",
        "progress.txt gets no entry for S1",
        "memories.md: line 2 is not UTF-8",
    ]);
    for file in files {
        assert_eq!(fs::read(p.dir.join(file)).unwrap(), notes);
    }
}
