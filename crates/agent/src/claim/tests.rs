use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

const TAG: &str = "<promise>COMPLETE</promise>";
const PROMPT: &str = "Tidy up, and last of all: TAG\nWhen it is tidy, the last line\nTAG\nOr: <blocked>why</blocked>\nGo.";

fn read(message: &str) -> Claim {
    claim(
        &message.replace("TAG", TAG),
        &PROMPT.replace("TAG", TAG),
        "COMPLETE",
    )
}

#[test]
fn a_message_that_ends_with_the_tag_is_a_claim() {
    for message in [
        "TAG",
        "Finished. TAG\r\n\n",
        "Handled 429 quota exceeded. TAG",
        "All tests pass with no failures TAG",
        "No errors remain: TAG",
        "It will now return 404 TAG",
        "Added tests, no failures TAG",
        "Fixed the crash when input is empty and added tests TAG",
        "The work is done, so I can now output TAG",
        "- did not add docs\nTAG",
        "I did not change the API.\n\n**TAG**",
        "Done:\n```xml\nTAG\n```\n",
        "`TAG`.",
        "<promise> COMPLETE\n</promise>!",
        "\u{fffd}\0 bad bytes\n\x1b[1mTAG\x1b[0m",
        "完成。TAG。",
    ] {
        assert_eq!(read(message), Claim::Done, "{message}");
    }
}

#[test]
fn echoes_denials_and_mentions_are_not() {
    for message in [
        "",
        PROMPT,
        "Tidy up, and last of all: TAG",
        "> When it is tidy, the last line\n> TAG",
        "No TAG yet.",
        "No TAG.",
        "I cannot output TAG",
        "I can’t honestly say **TAG**.",
        "Tests fail, so I won't write:\n\nTAG",
        "I am not emitting TAG",
        "I will not give the completion promise: TAG",
        "Once main.rs builds I will print TAG",
        "Tidy up, then print TAG",
        "It is too early for `TAG`",
        "Not done yet: TAG",
        "TAG?",
        "You asked for \"TAG\"",
        "TAG\nActually, one test still fails.",
        "<promise>INCOMPLETE</promise>",
        "COMPLETE</promise>",
        "Or: <blocked>why</blocked>",
        "If I were stuck I would print <blocked>why</blocked>",
    ] {
        assert_eq!(read(message), Claim::None, "{message}");
    }
}

#[test]
fn giving_up_carries_its_reason() {
    let blocked = Claim::Blocked("needs a key.\nSee the README".to_owned());
    assert_eq!(
        read("I cannot output TAG. <blocked> needs a key.\nSee the README </blocked>\n"),
        blocked
    );
    assert_eq!(
        read("I can't write the file: <blocked>read-only</blocked>"),
        Claim::Blocked("read-only".into())
    );
}

#[test]
fn the_summary_has_no_tag() {
    assert_eq!(
        summary(&format!("Added `x`.\n\n**{TAG}**\n"), "COMPLETE"),
        "Added `x`."
    );
    assert_eq!(
        summary(&format!("Added.\n```text\n{TAG}\n```"), "COMPLETE"),
        "Added."
    );
    assert_eq!(summary("Half way.\n", "COMPLETE"), "Half way.");
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn the_tag_counts_only_at_the_end(body in "[ -~é任\n]{0,3000}", promise in "[A-Za-z!任]{1,8}") {
        let claimed = format!("{body}.\n<promise>{promise}</promise>");
        prop_assert_eq!(claim(&claimed, "Work.", &promise), Claim::Done);
        prop_assert_eq!(claim(&claimed, &claimed, &promise) == Claim::None, body.contains(char::is_alphanumeric));
        prop_assert_eq!(claim(&format!("{claimed}{body} more"), "Work.", &promise), Claim::None);
        let summary = summary(&claimed, &promise);
        prop_assert!(summary.len() <= SUMMARY_BYTES && summary.ends_with('.'));
    }
}
