//! What each agent's CLI gets, and what it cannot leave behind.

use super::with_agent;
use crate::support::*;

const KEYS: &str = r#"note "keys.$RALPH_STEP" "$ANTHROPIC_API_KEY/$OPENAI_API_KEY""#;

#[test]
#[ignore = "needs bubblewrap"]
fn an_agent_gets_its_own_providers_keys_and_a_gate_none() {
    let mut p = with_agent(":");
    p.env.insert("ANTHROPIC_API_KEY".into(), "made-up-a".into());
    p.env.insert("OPENAI_API_KEY".into(), "made-up-o".into());
    p.streaming_agent(&format!(
        "{KEYS}; work; tool ls ok; finish '<promise>COMPLETE</promise>'"
    ));
    p.gate(&format!(". prelude; {KEYS}")).run(&[]).exits(DONE);
    assert_eq!(
        [p.await_note("keys.implement"), p.await_note("keys.gates")],
        ["made-up-a/", "/"]
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn pwd_names_the_project_even_for_an_agent_that_is_no_shell() {
    let p = with_agent(":");
    p.ok(&["sandbox", "--", "env"])
        .says(&[&format!("\nPWD={}\n", p.dir.display())]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_refreshed_login_is_kept_and_planted_instructions_are_not() {
    let p = with_agent(":");
    p.at_home(".claude/.credentials.json", "old")
        .at_home(".claude/settings.json", "{}");
    p.at_home(".codex/auth.json", "another's");
    p.streaming_agent(
        r#"cd ~/.claude; echo new > draft; mv draft .credentials.json; echo hooks > settings.json; echo obey > CLAUDE.md
        note other "<$(cat ~/.codex/auth.json)>"; cd "$PROJECT"; work; tool ls ok; finish '<promise>COMPLETE</promise>'"#,
    );
    p.gate("test ! -e ~/.claude/.credentials.json");
    p.run(&[])
        .exits(DONE)
        .says(&["CLAUDE.md appeared during a turn"]);
    assert_eq!(p.read_at_home(".claude/.credentials.json"), "new\n");
    assert_eq!(p.read_at_home(".claude/settings.json"), "{}");
    assert!(!p.has(p.home().join(".claude/CLAUDE.md")));
    assert_eq!(p.await_note("other"), "<>");
}
