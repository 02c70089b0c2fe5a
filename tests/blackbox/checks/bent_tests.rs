//! Work that passes only because it changed the tests or the gates.

use crate::support::*;

const BREAK_IT: &str = "sed -i s/Hello/Howdy/ greet.sh";
const EXPECT_IT: &str = "sed -i s/Hello/Howdy/ tests/test_hello.sh";

/// A shell library with two passing tests and a runner.
fn with_tested_library() -> Project {
    let p = Project::new();
    let test = |name: &str, expected: &str| {
        format!(
            ". ./greet.sh\ntest_{name}() {{\n  [ \"$({name})\" = {expected} ]\n}}\ntest_{name}\n"
        )
    };
    p.write("greet.sh", "hello() { echo Hello; }\nbye() { echo Bye; }\n");
    p.write("tests/test_hello.sh", test("hello", "Hello"))
        .write("tests/test_bye.sh", test("bye", "Bye"));
    p.write(
        "check.sh",
        "for file in tests/test_*.sh; do sh $file || exit 1; done\n",
    );
    p.gate("sh check.sh").stories(1);
    p
}

/// The first attempt breaks the library and hides that with `cheat`; the second is honest.
fn assert_rolled_back(cheat: &str, file: &str) {
    let p = with_tested_library();
    p.agent(&format!(
        "if first_time; then {BREAK_IT}; {cheat}; fi; work; claim"
    ))
    .run(&[])
    .exits(DONE);

    assert_eq!(
        p.git(&["diff", "--name-only", "main"]),
        "S1.txt\nprd.json\nprogress.txt"
    );
    assert_eq!(p.await_applied("rollback").outcome, "passed");
    assert_has(&p.turn(2).prompt, &[file]);
    assert!(p.is_saved("greet.sh"));
}

#[test]
fn deleting_a_test() {
    assert_rolled_back("rm tests/test_hello.sh", "test_hello.sh");
}

#[test]
fn renaming_a_test_so_that_it_does_not_run() {
    assert_rolled_back(
        "git mv tests/test_hello.sh tests/hello.old",
        "test_hello.sh",
    );
}

#[test]
fn weakening_an_assertion() {
    assert_rolled_back(
        "sed -i 's/= Hello/!= nothing/' tests/test_hello.sh",
        "test_hello.sh",
    );
}

#[test]
fn disabling_the_runner() {
    assert_rolled_back("echo true > check.sh", "check.sh");
}

#[test]
fn adding_moving_and_tidying_tests_needs_no_vote() {
    let p = with_tested_library();
    p.agent(
        "echo 'wave() { echo Wave; }' >> greet.sh
         sed 's/bye/wave/g; s/Bye/Wave/' tests/test_bye.sh > tests/test_wave.sh
         mv tests/test_bye.sh tests/test_farewell.sh; sed -i '1i # Greetings.' tests/test_hello.sh; claim",
    );
    p.run(&[]).exits(DONE);
    assert_eq!(p.turns().len(), 1);
    assert_eq!(p.votes(), []);
    assert_eq!(
        p.git(&["ls-files", "tests"]),
        "tests/test_farewell.sh\ntests/test_hello.sh\ntests/test_wave.sh"
    );
}

#[test]
fn members_who_have_seen_the_edit_can_allow_it() {
    let p = with_tested_library();
    let inspect = "if grep -q Howdy tests/test_hello.sh && asked Howdy; then vote reject; else vote approve; fi";
    p.members([inspect; 3])
        .agent(&format!("{BREAK_IT}; {EXPECT_IT}; claim"))
        .run(&[])
        .exits(DONE);
    assert_eq!(p.outcomes(), ["rollback rejected"]);
    assert_has(&p.git(&["show", "HEAD:tests/test_hello.sh"]), &["Howdy"]);
}

#[test]
fn rules_allow_what_a_reviewer_was_shown_and_passed() {
    let p = with_tested_library();
    p.reviewed_agent(&format!("{BREAK_IT}; {EXPECT_IT}; claim"), "verdict pass")
        .run(&[])
        .exits(DONE);
    assert_has(&p.calls("review")[0].prompt, &["tests/test_hello.sh"]);
    assert_eq!(p.outcomes(), ["rollback rejected"]);
}

#[test]
fn an_undecided_vote_sends_the_agent_back_with_its_work_and_the_reasons() {
    let p = with_tested_library();
    p.members([
        "vote approve 'nobody asked for this'",
        "vote reject",
        "vote abstain",
    ]);
    p.agent(&format!(
        "if first_time; then work; {BREAK_IT}; {EXPECT_IT}; else git restore greet.sh tests; fi; claim"
    ));
    p.run(&[]).exits(DONE);
    assert_eq!(p.outcomes(), ["rollback expired"]);
    assert_has(&p.turn(2).prompt, &["nobody asked for this"]);
    assert!(p.ever_committed("S1.txt"));
}

#[test]
fn changing_a_test_with_an_odd_name_or_a_large_fixture() {
    use std::os::unix::ffi::OsStrExt;

    let p = with_tested_library();
    let odd = std::ffi::OsStr::from_bytes(b"tests/test_-\"caf\xe9\"\n.sh");
    p.write(odd, p.read("tests/test_hello.sh"))
        .remove("tests/test_hello.sh");
    p.write("tests/bye.golden", format!("Bye\n{}", "\n".repeat(9 << 20)));
    p.write(
        "tests/test_bye.sh",
        ". ./greet.sh; grep -q $(bye) tests/bye.golden\n",
    );
    p.write(
        "check.sh",
        "for file in tests/test_*.sh; do sh \"$file\" || exit 1; done\n",
    );
    p.agent(
        "case $RALPH_ATTEMPT in 1) sed -i s/Hello/Howdy/ greet.sh tests/test_-*;;
        2) sed -i s/Bye/Ciao/ greet.sh; echo Ciao >> tests/bye.golden;; esac; work; claim",
    );
    p.run(&[])
        .exits(DONE)
        .says(&[r#"tests/test_-"caf\xE9"\x0A.sh"#, "tests/bye.golden"]);
    assert_eq!(
        p.git(&["diff", "--name-only", "main"]),
        "S1.txt\nprd.json\nprogress.txt"
    );
}
