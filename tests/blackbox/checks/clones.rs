//! Reviewers and members run the gates in their clones, with the installed packages, and change nothing.

use crate::support::*;

const GATE: &str = "node_modules/.bin/check";
/// A workspace link by its full path, and a program that prints the work that it finds there.
const INSTALL: &str = r#"mkdir -p node_modules/.bin; ln -s "$PWD/shop" node_modules/shop
printf '#!/bin/sh\necho $CI $(cat "%s/node_modules/shop/word")\n' "$PWD" > node_modules/.bin/check
chmod +x node_modules/.bin/check"#;

fn with_packages() -> Project {
    let p = Project::new();
    p.write(".gitignore", "node_modules\n.env\n")
        .write("shop/word", "start\n")
        .write(".env", "made up\n")
        .write("install.sh", INSTALL);
    p.stories(1).gate(GATE).set("setup", "sh install.sh");
    p
}

fn install(p: &Project) {
    p.spawn(p.command("sh").arg("install.sh")).wait().exits(0);
}

/// Notes what the gate says under `name`, and then spoils the packages.
fn judge(name: &str) -> String {
    format!(
        r#"said=$({GATE}); [ ! -e .env ] || said=leak; echo spoilt | tee {GATE} > node_modules/shop/word
        rm -r node_modules; note {name} "$said""#
    )
}

#[test]
fn a_reviewer_runs_the_gate_on_the_work_in_the_checkout_or_in_a_worktree() {
    for parallel in [1, 2] {
        let p = with_packages();
        install(&p);
        let program = p.read(GATE);
        p.set("parallel", parallel).reviewed_agent(
            "echo work > shop/word; claim",
            &format!("{}; verdict pass", judge("review")),
        );
        p.run(&[]).exits(DONE);
        assert_eq!(p.await_note("review"), "true work");
        assert_eq!(
            (p.read(GATE), p.read("shop/word")),
            (program, "work\n".into())
        );
    }
}

#[test]
fn a_member_runs_the_gate_on_the_last_finished_turn_while_the_implementer_goes_on() {
    for parallel in [1, 2] {
        let p = with_packages();
        // Otherwise only the worktree has the packages.
        if parallel == 1 {
            install(&p);
        }
        let ballot = format!("{}; vote reject", judge("$RALPH_MEMBER"));
        p.set("parallel", parallel)
            .members([&ballot; 3].map(String::as_str));
        p.agent("if first_time; then echo work > shop/word; else echo later > shop/word; linger; claim; fi");
        p.start_lingering();
        p.ok(&["committee", "propose", "kill", "--reason", "a doubt"]);
        p.await_closed("kill");
        let mut said = Vec::from_iter(
            ["alpha", "beta", "gamma"]
                .iter()
                .filter_map(|it| p.noted(it)),
        );
        said.dedup();
        assert_eq!(said, ["true work"]);
        p.note("released").finish().exits(DONE);
        assert_eq!(p.read("shop/word"), "later\n");
    }
}
