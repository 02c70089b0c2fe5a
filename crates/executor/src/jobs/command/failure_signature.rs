//! Reduces a failed command's output to something that can be compared with another failure.

use ralph_model::text;
use ralph_model::verify::Symptom;

/// What a shell exits with when it cannot find a program.
const NOT_FOUND: i32 = 127;

/// Returns the symptom of a command that ended with the exit `code`, if it had one, and wrote `output`.
///
/// A program counts as not installed only if `is_external` says so of its name: one that the project brings
/// with it is the work's to provide.
pub fn of(code: Option<i32>, output: &str, is_external: impl Fn(&str) -> bool) -> Symptom {
    let output = text::printable(output);
    match missing_programs(&output).find(|name| code == Some(NOT_FOUND) && is_external(name)) {
        Some(program) => Symptom::NotInstalled {
            program: text::line(program, 100),
        },
        // Half of the hash is enough, and is a number that any reader of JSON keeps exactly.
        None => Symptom::Output {
            digest: text::digest(format!("{code:?}{}", failing_clauses(&output)).as_bytes()) as u32,
        },
    }
}

/// Returns the names in lines such as `sh: 1: mvn: not found`, last first. Only the name is the same in every language.
fn missing_programs(output: &str) -> impl Iterator<Item = &str> {
    let name = |line| {
        str::rsplit(line, ": ")
            .nth(1)
            .filter(|_| str::matches(line, ": ").count() >= 2)
    };
    let is_bare = |name: &&str| !name.is_empty() && !name.contains(['/', ' ']);
    output
        .lines()
        .rev()
        .take(10)
        .filter_map(name)
        .filter(is_bare)
}

/// Returns what the output says has failed, or else all of it, in a form that is the same from run to run.
/// So a test that is added and passes changes nothing, and one that is fixed does.
fn failing_clauses(output: &str) -> String {
    let lines = || output.lines().filter(|line| !is_pass(line));
    let clauses = || lines().flat_map(|line| line.split([',', ';', '|', '(', ')']));
    let mut kept: Vec<_> = clauses()
        .filter(|clause| names_failure(clause))
        .map(normalize)
        .collect();
    if kept.is_empty() {
        kept = clauses().map(normalize).collect();
    }
    // Tests that run side by side report in any order.
    kept.sort_unstable();
    kept.join("\n")
}

fn names_failure(words: &str) -> bool {
    let words = words.to_lowercase();
    ["fail", "error", "panic", "not ok", "✗", "✕", "×"]
        .iter()
        .any(|sign| words.contains(sign))
}

/// Whether the line is the verdict on a test that passed, whose name may well speak of errors.
fn is_pass(line: &str) -> bool {
    let is_verdict = |word| matches!(word, "PASS" | "PASS:" | "PASSED" | "✓" | "✔");
    let has_verdict = line.split_whitespace().take(2).any(is_verdict) && !line.contains("FAIL");
    has_verdict || line.starts_with("ok ") || line.ends_with("... ok")
}

/// Returns the clause without its times, process ids, line numbers and temporary files. Counts of failures stay.
fn normalize(clause: &str) -> String {
    let words: Vec<_> = clause
        .split([' ', '\t', '='])
        .filter(|word| !word.is_empty())
        .collect();
    // As in `2 failed` or `failures: 2`. A large number is more likely an id or a time.
    let is_count = |at: usize| {
        let label = words.get(at + 1).or_else(|| words.get(at.checked_sub(1)?));
        words[at].parse::<u8>().is_ok() && label.is_some_and(|word| names_failure(word))
    };
    let varies = |word: &str| word.contains(|c: char| c.is_ascii_digit()) || word.contains("/tmp");
    let kept = words
        .iter()
        .enumerate()
        .filter(|(at, word)| !varies(word) || is_count(*at));
    kept.map(|(_, word)| *word).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn red(output: &str) -> Symptom {
        of(Some(1), output, |_| true)
    }

    #[test]
    fn times_order_and_new_passing_tests_make_no_difference() {
        let before = "test_a.py .F\nFAILED test_a.py::test_old - OSError: /tmp/abc\nFAILED test_b.py::test_x\n\
                      === 2 failed, 1 passed in 0.12s ===";
        let after = "test_a.py .F.\nFAILED test_b.py::test_x\nFAILED test_a.py::test_old - OSError: /tmp/xyz\n\
                     \x1b[31m=== 2 failed, 2 passed in 3.40s ===\x1b[0m";
        assert_eq!(red(before), red(after));
        assert_eq!(
            red("run 8731 took 12 ms\nno database"),
            red("run 402 took 9 ms\nno database")
        );
    }

    #[test]
    fn ids_and_counts_of_passes_make_no_difference() {
        let cargo = |passed| format!("test result: FAILED. {passed} passed; 1 failed; 0 ignored");
        assert_eq!(red(&cargo(3)), red(&cargo(4)));
        assert_eq!(
            red("ERROR 71 --- [main] no database"),
            red("ERROR 72 --- [main] no database")
        );
        assert_eq!(red("old FAILED 1798704000"), red("old FAILED 1798704009"));
    }

    #[test]
    fn a_passing_test_of_an_error_makes_no_difference() {
        for new in [
            "test an_error ... ok",
            "a.py::test_error PASSED [50%]",
            " ✓ fails, if empty",
            "ok 2 - errors",
        ] {
            assert_eq!(
                red("old FAILED"),
                red(&format!("{new}\nold FAILED")),
                "{new}"
            );
        }
    }

    #[test]
    fn progress_and_new_failures_make_a_difference() {
        assert_ne!(
            red("Tests: 3 failed, 1 passed"),
            red("Tests: 2 failed, 2 passed")
        );
        assert_ne!(red("FAILED (failures=3)"), red("FAILED (failures=2)"));
        assert_ne!(
            red("test old ... FAILED"),
            red("test old ... FAILED\ntest new ... FAILED")
        );
        assert_ne!(red("PASS: 1, FAIL: 3"), red("PASS: 2, FAIL: 2"));
        assert_ne!(red("expected apple"), red("expected pear"));
        assert_ne!(red(""), of(Some(2), "", |_| true));
    }

    #[test]
    fn only_a_program_from_outside_the_project_is_not_installed() {
        let missing = |output| of(Some(127), output, |name| name != "vitest");
        let mvn = Symptom::NotInstalled {
            program: "mvn".into(),
        };
        assert_eq!(missing("sh: 1: mvn: not found\n"), mvn);
        assert_eq!(
            missing("bash: Zeile 1: mvn: Kommando nicht gefunden.\nhusky - failed"),
            mvn
        );
        for output in [
            "sh: 1: vitest: not found",
            "sh: 1: ./check.sh: not found",
            "mvn: no",
        ] {
            assert!(
                matches!(missing(output), Symptom::Output { .. }),
                "{output}"
            );
        }
        assert!(matches!(
            red("sh: 1: mvn: not found"),
            Symptom::Output { .. }
        ));
    }
}
