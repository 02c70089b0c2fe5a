//! The base gets only files that pass its own gates as they are committed.

use super::*;

#[test]
fn what_a_gate_rewrites_is_committed_before_the_base_moves() {
    for stamp in ["true", "echo ran >> stamps"] {
        let p = Project::new();
        p.gate(&format!(
            "test ! -e clash || {{ echo formatted > S1.txt; {stamp}; }}"
        ));
        done(&p, "give_up 'no turn is due'");
        p.write("clash", "").commit("Their work");
        p.ok(MERGE).says(&["on the replayed work, gates passed"]);
        assert_eq!(p.git(&["show", "main:S1.txt"]), "formatted");
        assert_eq!(p.uncommitted(), [""; 0]);
        assert_nothing_is_left(&p);
    }
}

#[test]
fn the_bases_own_gates_count_whichever_branch_is_checked_out() {
    let p = Project::new();
    p.write(".gitignore", "tool\n");
    done(
        &p,
        "if noted able; then touch fixed; claim; else give_up 'not yet'; fi",
    );
    p.gate("test -e tool && test -e fixed")
        .set("setup", "touch tool");
    let main = p.set("promise", "NOT TAKEN").commit("A stricter gate");
    p.git(&["switch", "-q", "ralph/work"]);
    p.ralph(MERGE).exits(BLOCKED).says(&["test -e fixed"]);
    assert_eq!(main_tip(&p), main);

    p.note("able").ok(&["resume"]);
    p.ok(&["wait"]);
    assert_eq!(p.git(&["ls-tree", "--name-only", "main", "fixed"]), "fixed");
}

#[test]
fn a_base_whose_configuration_cannot_be_read_stays_where_it_is() {
    let p = Project::new();
    done(&p, "claim");
    let main = p.write("ralph.yml", "gates: [").commit("A slip");
    p.git(&["switch", "-q", "ralph/work"]);
    p.ralph(MERGE).exits(BLOCKED).says(&["cannot be read"]);
    assert_eq!(main_tip(&p), main);
}

#[test]
fn a_fix_in_an_ignored_file_is_no_fix() {
    let p = Project::new();
    p.write(".gitignore", "gen/\n.env\n").write(".env", "A=1\n");
    p.set("copy", serde_json::json!([".env"]))
        .set("setup", "mkdir -p gen; touch gen/installed")
        .gate("test ! -e clash || { test -e .env && test -e gen/installed && test -e gen/fix -o -e fixed; }");
    done(
        &p,
        "if first_time; then touch gen/fix; else touch fixed; fi; claim",
    );
    p.write("clash", "").commit("Their work");
    p.ok(MERGE);
    assert!(p.has("fixed"));
    assert_eq!(p.turns().len(), 4);
}
