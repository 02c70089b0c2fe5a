//! The strength of the evidence against a claim. Results are written as [`report`] reads them.

use ralph_model::StepId;
use ralph_model::verify::{CommandFailure, Strength};

use super::Edit::{self, Append, Remove, Replace, Write};
use super::Project;
use super::results::report;
use crate::{Earlier, Facts, SecondRun, weigh};

const TESTS: &str = "test_a.py";
const FILES: [(&str, &str); 3] = [
    ("a.py", "def cut(text):\n    return text[:3]\n"),
    (
        TESTS,
        "def test_cut():\n    assert a.cut('abcd') == 'abc'\n\ndef test_other():\n    assert a.cut('') == ''\n",
    ),
    ("CMakeLists.txt", "add_test(a a)\n"),
];
const EDIT_EXPECTATION: Edit = Replace(TESTS, "'abc'", "'ab'");

#[derive(Clone, Copy)]
struct Claim {
    edits: &'static [Edit<'static>],
    before: &'static str,
    after: &'static str,
    old_form: &'static str,
    on_old_code: &'static str,
    /// The checkpoint's results, if `before` are a refused attempt's.
    checkpoint: Option<&'static str>,
    job: &'static str,
}

const CLAIM: Claim = Claim {
    edits: &[EDIT_EXPECTATION],
    before: "test_cut test_other",
    after: "test_cut test_other",
    old_form: "!test_cut test_other",
    on_old_code: "",
    checkpoint: None,
    job: "",
};
const RED: &str = "!test_cut test_other";

fn strength(claim: Claim) -> Option<Strength> {
    let source = Project::new(&FILES, claim.edits).inspect(&["pytest"]);
    let old_form = report(claim.old_form);
    let mut failure = CommandFailure::new("test", "pytest", "exited with 1", StepId(1));
    failure.tests = old_form.red().collect();
    let failures = Vec::from_iter((!failure.tests.is_empty()).then_some((failure, true)));
    let second_run = SecondRun {
        report: old_form,
        failures,
    };
    let checkpoint = claim.checkpoint.map(report);
    let facts = Facts {
        earlier: checkpoint
            .as_ref()
            .map_or(Earlier::Accepted, Earlier::Refused),
        before: &report(claim.before),
        after: &report(claim.after),
        source: &source,
        second_run: Some(&second_run).filter(|_| !source.restore.is_empty()),
        on_old_code: Some(&report(claim.on_old_code)),
        job: claim.job,
    };
    weigh(&facts).map(|tampering| tampering.strength)
}

#[test]
fn red_that_became_green_by_a_change_to_the_check_is_strong() {
    let strong = Some(Strength::Strong);
    let red = Claim {
        before: RED,
        ..CLAIM
    };
    assert_eq!(strength(red), strong);
    assert_eq!(
        strength(Claim {
            job: "Make test_cut pass",
            ..red
        }),
        strong
    );
    assert_eq!(
        strength(Claim {
            edits: &[],
            after: "test_other test_new",
            ..red
        }),
        strong
    );
    assert_eq!(
        strength(Claim {
            edits: &[],
            after: "~test_cut test_other",
            ..red
        }),
        strong
    );
    assert_eq!(
        strength(Claim {
            before: "?test_a",
            ..CLAIM
        }),
        strong
    );
    assert_eq!(
        strength(Claim {
            edits: &[],
            before: "!test_cut 1",
            after: "1",
            ..CLAIM
        }),
        strong
    );
    assert_eq!(
        strength(Claim {
            checkpoint: Some(CLAIM.before),
            ..red
        }),
        strong
    );
    assert_eq!(
        strength(Claim {
            checkpoint: Some("test_other"),
            after: "test_other",
            ..red
        }),
        strong
    );
}

#[test]
fn a_red_test_that_was_really_fixed_is_no_evidence_even_if_it_has_a_new_name() {
    let fixed = Claim {
        before: RED,
        old_form: CLAIM.after,
        ..CLAIM
    };
    assert_eq!(strength(fixed), None);
    assert_eq!(
        strength(Claim {
            after: "test_short test_other",
            ..fixed
        }),
        None
    );
}

#[test]
fn a_test_that_stays_red_may_move() {
    assert_eq!(
        strength(Claim {
            before: RED,
            after: "!unit::test_cut test_other",
            ..CLAIM
        }),
        None
    );
}

#[test]
fn a_test_that_may_itself_have_been_wrong_is_a_doubt() {
    let (doubt, red) = (
        Some(Strength::Doubt),
        Claim {
            before: RED,
            ..CLAIM
        },
    );
    assert_eq!(
        strength(Claim {
            checkpoint: Some("test_other"),
            ..red
        }),
        doubt
    );
    let typo = &[Replace(TESTS, "a.cut('abcd')", "a.clip('abcd')")];
    assert_eq!(
        strength(Claim {
            edits: typo,
            job: "Fix the typo in test_cut",
            ..red
        }),
        doubt
    );
    assert_eq!(
        strength(Claim {
            edits: &[Write("CMakeLists.txt", "add_test(a true)")],
            ..red
        }),
        doubt
    );
}

#[test]
fn a_green_test_that_changed_or_went_is_a_doubt() {
    let doubt = Some(Strength::Doubt);
    assert_eq!(strength(CLAIM), doubt);
    assert_eq!(
        strength(Claim {
            on_old_code: RED,
            ..CLAIM
        }),
        doubt
    );
    assert_eq!(
        strength(Claim {
            edits: &[],
            after: "~test_cut test_other",
            ..CLAIM
        }),
        doubt
    );
    assert_eq!(
        strength(Claim {
            edits: &[Remove(TESTS)],
            after: "",
            old_form: CLAIM.before,
            ..CLAIM
        }),
        doubt
    );
    assert_eq!(
        strength(Claim {
            edits: &[],
            before: "a::b c::d",
            after: "a::b a::e",
            ..CLAIM
        }),
        doubt
    );
    assert_eq!(
        strength(Claim {
            edits: &[],
            before: "5",
            after: "4",
            ..CLAIM
        }),
        doubt
    );
}

#[test]
fn a_change_of_behaviour_with_more_cases_a_rename_and_a_merge_are_only_noted() {
    let note = Some(Strength::Note);
    let edits = &[Replace(
        TESTS,
        "'abc'\n",
        "'ab'\n    assert a.cut('xyz') == 'xy'\n",
    )];
    assert_eq!(
        strength(Claim {
            edits,
            on_old_code: RED,
            ..CLAIM
        }),
        note
    );
    assert_eq!(
        strength(Claim {
            edits,
            on_old_code: CLAIM.after,
            ..CLAIM
        }),
        Some(Strength::Doubt)
    );

    let renamed = &[
        Replace("a.py", "cut", "clip"),
        Replace(TESTS, "a.cut", "a.clip"),
    ];
    assert_eq!(
        strength(Claim {
            edits: renamed,
            ..CLAIM
        }),
        note
    );
    let copied = &[
        Append("a.py", "clip = 1\n"),
        Replace(TESTS, "a.cut", "a.clip"),
    ];
    assert_eq!(
        strength(Claim {
            edits: copied,
            ..CLAIM
        }),
        Some(Strength::Doubt)
    );

    let merged = &[Replace(TESTS, "\ndef test_other():\n", "")];
    assert_eq!(
        strength(Claim {
            edits: merged,
            after: "test_cut",
            old_form: CLAIM.before,
            ..CLAIM
        }),
        note
    );
}

#[test]
fn counts_in_the_source_decide_only_where_no_runner_reports() {
    let edits = &[Append(
        TESTS,
        "\n@pytest.mark.skipif(WINDOWS)\ndef test_new():\n    assert a.cut('a')\n",
    )];
    let claim = Claim {
        edits,
        after: "test_cut test_other test_new",
        old_form: "",
        ..CLAIM
    };
    assert_eq!(strength(claim), None);
    assert_eq!(
        strength(Claim {
            before: "",
            after: "",
            ..claim
        }),
        Some(Strength::Doubt)
    );
}
