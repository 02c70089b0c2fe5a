//! A full disk pauses the run and corrupts nothing.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde_json::json;

use crate::support::*;

const DISK: &str = "RALPH_TEST_SMALL_DISK";

/// Runs the test called `name` again in a private mount namespace, where `test` gets a small tmpfs.
fn on_a_small_disk(name: &str, test: impl FnOnce(&Path)) {
    if let Some(disk) = env::var_os(DISK) {
        return test(Path::new(&disk));
    }
    // The test runner's names leave out the crate.
    let (_, module) = module_path!().split_once("::").unwrap();
    let disk = tempfile::tempdir().unwrap();
    let inside = || {
        let mut command = Command::new("unshare");
        let mount = format!(r#"mount -t tmpfs -o size=48m tmpfs "${DISK}" && exec "$@""#);
        command
            .args(["--map-root-user", "--mount", "sh", "-c", &mount, "sh"])
            .env(DISK, disk.path());
        command
    };
    if !inside()
        .arg("true")
        .output()
        .is_ok_and(|output| output.status.success())
    {
        // This bypasses the test runner's capture, so that the skip is seen.
        let skipped =
            format!("skipped {module}::{name}: this user may not mount a tmpfs in a namespace\n");
        return std::io::Write::write_all(&mut std::io::stderr(), skipped.as_bytes()).unwrap();
    }
    let again = [
        env::current_exe().unwrap().into_os_string(),
        format!("{module}::{name}").into(),
    ];
    let output = inside().args(again).arg("--exact").output().unwrap();
    assert_has(
        &String::from_utf8_lossy(&output.stdout),
        &["test result: ok. 1 passed"],
    );
}

/// The second story's agent fills `disk` to the last byte, and then claims to be done.
fn pauses_and_goes_on(mut p: Project, disk: &Path) {
    let ballast = disk.join("junk/ballast");
    p.write(&ballast, "").writing(&disk.join("junk"));
    p.env.insert("BALLAST".into(), ballast.clone().into());
    p.stories(3).set("limits.attempts", 1);
    p.agent(r#"work; if on S2 && first_time; then cat /dev/zero > "$BALLAST"; fi; claim"#)
        .start();
    p.await_state("paused");
    p.ok(&["status"]).says(&["disk", "full"]);

    fs::remove_file(ballast).unwrap();
    p.ok(&["resume"]);
    p.finish().exits(DONE);
    assert_eq!(p.checkpoints(), ["S1", "S2", "S3"]);
    assert_eq!(p.uncommitted(), [""; 0]);
    p.git(&["fsck", "--strict"]);
    p.ok(&["shutdown"]);
    assert_eq!(p.events("work.accepted").len(), 3);
}

#[test]
fn under_the_project() {
    on_a_small_disk("under_the_project", |disk| {
        pauses_and_goes_on(Project::at(disk.join("project"), "state"), disk);
    });
}

#[test]
fn under_ralphs_own_state() {
    on_a_small_disk("under_ralphs_own_state", |disk| {
        pauses_and_goes_on(Project::at("project", disk.join("state")), disk);
    });
}

#[test]
fn under_a_gate_that_clears_up_after_itself() {
    on_a_small_disk("under_a_gate_that_clears_up_after_itself", |disk| {
        let p = Project::at(disk.join("project"), "state");
        p.writing(disk).stories(1).set("limits.attempts", 1);
        // The try after one that ran out of space fails in another way, so a retry would blame the story.
        let gate = "if [ -e ../torn ] && [ -e ../ballast ]; then exit 1; fi; \
                    code=0; head -c 20000000 /dev/zero > ../built || code=$?; rm ../built; \
                    [ $code = 0 ] || touch ../torn; exit $code";
        p.set("gates", json!([{"command": gate, "retries": 1}]));
        p.agent("work; head -c 36000000 /dev/zero > ../ballast; claim")
            .start();
        p.await_state("paused");
        p.ok(&["status"]).says(&["ran out of space"]);

        fs::remove_file(disk.join("ballast")).unwrap();
        p.await_state("done");
        assert_eq!(p.turns(), ["S1"]);
    });
}
