//! Lifecycle hooks: when they run, what they are given, and what a failure does.

use serde_json::{Value, json};

use crate::support::*;

/// Each hook logs its moment and keeps its input, and fails while there is a note of that moment's
/// name.
fn with_hooks_at(moments: &[&str], on_error: &str) -> Project {
    let p = Project::new();
    let body = r#"echo $RALPH_HOOK >> "$SCRATCH/moments"; cat > "$SCRATCH/input"; ! test -e "$SCRATCH/$RALPH_HOOK""#;
    let hook = json!([{"name": "watchman", "command": ["sh", "-c", body], "on_error": on_error}]);
    let events: serde_json::Map<_, _> = moments
        .iter()
        .map(|at| (at.to_string(), hook.clone()))
        .collect();
    p.set("hooks", json!({"enabled": true, "events": events}))
        .set("promise", "COMPLETE");
    p.agent(r#"echo turn >> "$SCRATCH/moments"; work; first_time || claim"#);
    p
}

fn moments(p: &Project) -> String {
    p.noted("moments").unwrap_or_default().replace('\n', " ")
}

#[test]
fn hooks_run_at_their_moments_and_a_failure_only_warns() {
    let p = with_hooks_at(
        &[
            "pre.loop.start",
            "pre.iteration.start",
            "post.loop.complete",
            "pre.loop.error",
        ],
        "warn",
    );
    p.note("pre.loop.start")
        .run(&["Dig a well"])
        .exits(DONE)
        .says(&["the hook `watchman` exited with 1"]);
    assert_eq!(
        moments(&p),
        "pre.loop.start pre.iteration.start turn pre.iteration.start turn post.loop.complete"
    );
    let input: Value = serde_json::from_str(&p.noted("input").unwrap()).unwrap();
    assert_eq!(input["phase"], json!("post"));
    assert_eq!(input["iteration"]["current"], json!(2));
}

#[test]
fn a_blocking_hook_holds_the_run_until_it_passes() {
    let p = with_hooks_at(
        &["pre.loop.start", "pre.loop.complete", "post.loop.error"],
        "block",
    );
    p.note("pre.loop.start")
        .note("pre.loop.complete")
        .note("post.loop.error");
    p.run(&["Dig a well"])
        .exits(BLOCKED)
        .says(&["at pre.loop.start"]);
    assert_eq!(moments(&p), "pre.loop.start post.loop.error");

    p.remove(p.scratch("pre.loop.start"))
        .ralph(&["--continue"])
        .exits(BLOCKED)
        .says(&["at pre.loop.complete"]);
    p.remove(p.scratch("pre.loop.complete"))
        .ralph(&["--continue"])
        .exits(DONE);
    assert_eq!(p.turns().len(), 2);
}

#[test]
fn a_hook_that_hangs_or_is_missing_is_reported() {
    let p = with_hooks_at(&[], "warn");
    let hooks = json!([{"command": ["sleep", "1000"], "timeout_seconds": 1}, {"command": ["no-such-hook"]}]);
    p.set("hooks.events", json!({"post.loop.error": hooks}));
    p.run(&["-m", "1", "Dig a well"])
        .exits(LIMIT)
        .says(&["timed out after 1s", "`no-such-hook` exited with 127"]);
}
