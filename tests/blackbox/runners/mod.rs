//! Real test runners give their results with no set-up. These need the runners, so they are opt-in:
//!
//! ```sh
//! cargo test --test blackbox runners:: -- --ignored
//! ```
//!
//! Those from npm and PyPI are installed on first use. `.ci/run` and `.ci/slow` name the Debian packages of the others.

mod common;
mod others;

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support::*;

/// A project in which `double` adds 2, so that the test `doubles` fails. It has another test that passes, and one that
/// is skipped.
struct Sample<'a> {
    files: &'a [(&'a str, &'a str)],
    tools: &'a str,
    /// The file with `n + 2`.
    product: &'a str,
}

fn installed() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("runners");
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/blackbox/runners/install.sh");
    assert!(
        Command::new(script)
            .arg(&folder)
            .status()
            .unwrap()
            .success(),
        "cannot install the runners"
    );
    folder
}

impl Sample<'_> {
    fn project(&self, gate: &str) -> Project {
        let p = Project::with_one_attempt(1);
        for tool in self.tools.split_whitespace() {
            match tool {
                "pytest" => {
                    symlink(installed().join("venv/bin/pytest"), p.bin().join(tool)).unwrap()
                }
                "node_modules" => {
                    let copy = Command::new("cp")
                        .arg("-a")
                        .arg(installed().join(tool))
                        .arg(&p.dir)
                        .status();
                    assert!(copy.unwrap().success());
                }
                "cargo" => {
                    let bin = Path::new(env!("CARGO")).parent().unwrap();
                    for name in ["cargo", "rustc", "rustdoc"] {
                        symlink(bin.join(name), p.bin().join(name)).unwrap();
                    }
                }
                _ => assert!(p.link_tool(tool), "{tool} is not installed"),
            }
        }
        for (path, text) in self.files {
            p.write(path, text);
        }
        let ignored = "node_modules\n__pycache__\ntarget\nbuild\n.gradle\nCargo.lock\n*.out\n";
        p.write(".gitignore", ignored).gate(gate);
        p
    }

    /// Has the agent fix `double`, and checks the results before and after. `failing` is the test's whole name.
    fn assert_reports(&self, gate: &str, failing: &str) -> Project {
        let p = self.project(gate);
        self.assert_reports_in(&p, failing);
        p
    }

    fn assert_reports_in(&self, p: &Project, failing: &str) {
        p.agent(&format!("sed -i 's/n + 2/n * 2/' {}; claim", self.product));
        p.run(&[]).exits(DONE);
        let tests = |topic| p.events(topic).remove(0).data["gates"]["tests"].take();
        let counts = |tests: &Value| {
            ["passed", "failed", "skipped"].map(|it| tests[it].as_u64().unwrap_or(99))
        };
        let (before, after) = (tests("run.baseline"), tests("gates.ran"));
        assert_eq!([counts(&before), counts(&after)], [[1, 1, 1], [2, 0, 1]]);
        assert_eq!(
            [
                &before["still_red"]["first"][0],
                &after["fixed"]["first"][0]
            ],
            [failing; 2]
        );
        assert_eq!(p.uncommitted(), [""; 0]);
    }
}
