//! Says what each line of a command's output is, by its form alone. All that is known of particular tools is here.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use ralph_model::text;
use regex::{RegexSet, regex};

use crate::output::is_passing_line;

/// A line is judged by this much of its start.
const JUDGED_BYTES: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Blank,
    Passing,
    /// A runner's totals, or its last words.
    Summary,
    /// Begins a part of the output that is no failure.
    Section,
    /// Names a failed test. All that follows is about it, up to the next section.
    Banner,
    /// Names a failed test. What follows is about it for as long as it looks so.
    Title,
    /// Says only that a test failed. The reason is elsewhere.
    Mention,
    /// A whole error, as compilers, linters and scripts print one.
    Error,
    /// An exception or the like. Tests that pass print these too.
    Exception,
    /// Another line that may tell of a failure.
    Suspect,
    /// A line of a stack, of quoted source or of a comparison.
    Detail,
    Plain,
}

/// The first form that a line has gives its kind.
const FORMS: &[(Kind, &[&str])] = &[
    (
        Kind::Summary,
        &[
            // pytest, unittest, ruff, mypy and tsc
            r"^(=+ )?\d+ (failed|passed|errors?|skipped)(,| in |$)",
            r"^(Ran \d+ tests? in |FAILED \(|Found \d+ errors?|!+ Interrupted)",
            // jest, vitest, mocha, node:test and eslint
            r"^ *(Test Suites:|Tests:|Test Files |Tests ) +\d",
            r"^ *\d+ (passing|failing|pending)( \(|$)",
            r"^(#|ℹ) (tests|pass|fail) +\d+$",
            r"^✖ \d+ problems?",
            // cargo and go
            r"^test result: FAILED",
            r"^error: (could not compile|aborting due|(doc)?test failed|test run failed|\d+ targets? failed)",
            r"^(FAIL(\t.*)?|exit status \d+)$",
            // rspec, minitest and ctest
            r"^\d+ (examples?|runs|tests), \d+ ",
            r"^(\d+% tests passed|Errors while running CTest)",
            // maven and gradle
            r"^(\[[A-Z]+\] )?(Tests run: .*Skipped: \d+$|BUILD FAIL)",
            r"^\[ERROR\] Failed to execute goal .*(test failures|Compilation failure)",
            r"^(\d+ tests? completed|FAILURE: Build |(> Task )?:\S+ FAILED$)",
            // What started the runner
            r"^(npm (ERR!|error)|error Command failed|error: script .* exited| *ELIFECYCLE)",
            r"^g?make(\[\d+\])?: \*\*\* .*Error \d+",
        ],
    ),
    (
        Kind::Section,
        &[
            r"^(={3,} .* ={3,}|-+ coverage: .*|-{5,}\|.*)$",
            r"^ *(ok \d+( |$)|# Subtest: |1\.\.\d+$|● Console$|console\.(log|warn|error|info)$)",
            r"^(⎯+ .* ⎯+$|✖ failing tests:|test at \S+$|std(out|err) \| |Summary of all failing)",
            r"^(failures:$|test result: |ok +\t|\? +\t| +(Compiling|Checking|Running|Doc-tests) \S)",
            r"^(Failures:$|Pending:|Failed examples:|Finished in \d| +Start +\d+: |The following tests )",
            r"^(\[(INFO|WARNING)\]|\* Try:|> Task |warning(\[\w+\])?: |\S+:\d+(:\d+)?: warning: | +\d+:\d+ +warning )",
            r"^\[ERROR\]( (Failures:|Errors:|COMPILATION ERROR :|-> .*|(\[Help|Please refer|To see the|Re-run|For more) .*))?$",
        ],
    ),
    (
        Kind::Mention,
        &[
            r"^(\S+::.* (FAILED|ERROR)( +\[ *\d+%\])?$|(FAILED|ERROR) \S+(::|\.py))",
            r" \.\.\. (FAILED|FAIL|ERROR)$|^ERROR$",
            r"^( *[✕×] | ?FAIL +\S+\.[cm]?[jt]sx?( \(.*\))?$|rspec \S+ # )",
            r"^(\t *\d+ - .* \(.*\)$|\[ERROR\] Tests run: |\[ERROR\]   \w+\.\w+)",
        ],
    ),
    (
        Kind::Banner,
        &[
            r"^_+ .*[^_ ].* _+$",
            r"^---- .* std(out|err) ----$",
            r"^ *\d+/\d+ Test +#\d+: .*\*\*\*",
            r"^(FAIL|ERROR): \w+ \(\w+\.[\w.]+\)",
            r"^ FAIL  .* [>\[] ",
        ],
    ),
    (
        Kind::Title,
        &[
            r"^ *(--- FAIL: |not ok( |$)|● |✖ )",
            r"^ {1,12}\d+\) \S",
            r"^(Failure|Error):$",
            r"<<< (FAILURE|ERROR)!$|^\S.* > .* FAILED$",
        ],
    ),
    (
        Kind::Error,
        &[
            r"^(error(\[[\w-]+\])?|fatal( error)?|panic): ",
            r"^\[?(FAIL|FAILED|FAILURE)(:|\]| -)? +\S",
            r"^\S+(:\d+(:\d+)?:?|\(\d+,\d+\):) (- )?(fatal )?error[: \[]",
            r"^(error TS\d+|(\S+:\d+:\d+: )?([A-Z]{1,5}\d{3,4}|invalid-syntax:) \S)",
            r"^ +\d+:\d+ +error ",
            r"^(\S+\.go:\d+:\d+: |\[ERROR\] \S+:\[\d+,\d+\] |e: \S+\.kts?|CMake Error)",
        ],
    ),
    (
        Kind::Exception,
        &[
            r"^E {3}",
            r"^ *(Uncaught |Caused by: |Exception in thread \S+ )?[\w.:$]*(Error|Exception)( \[\w+\])?(: |:?$| at )",
            r"^thread .* (panicked at|has overflowed)",
            r"^ *(error: |Failure/Error: |expect\(.*\)\.|\S+_test\.go:\d+: )",
        ],
    ),
    (
        Kind::Suspect,
        &[
            r"^(Traceback \(most recent call last\)|\* What went wrong:)",
            r"(^|[ \[:])(ERROR|FATAL|FAIL|FAILED|[Ee]rror:|[Ff]atal:)([ :\]]|$)|^ *[✗✘❌]",
            r"[Aa]ssertion.* failed|Segmentation fault|: (command )?not found$|undefined reference to ",
            r": (No such file or directory|Permission denied)$|\*\*\* No rule to make|:\d+:in .*Error\)$",
        ],
    ),
    (
        Kind::Detail,
        &[
            r"^ *(\d+ *)?\||^\d+ [-+~]|^([-+>^]( |$)|@@ |(help|note): |\S+:\d+:\d+: note: )",
            r"^(?i-u:expected|actual|received|got|want|diff)[: ]",
            r"^(goroutine \d+ |stack backtrace:|created by |\[signal |[\w./*()\[\]-]+\(.*\)$)",
            r"^(The above exception|During handling of)",
        ],
    ),
];

pub struct Line<'a> {
    pub text: Cow<'a, str>,
    pub kind: Kind,
}

impl Line<'_> {
    pub fn indent(&self) -> usize {
        self.text.len() - self.text.trim_start().len()
    }

    /// Whether this is go's verdict on a test. With `-v` it follows what the test printed.
    pub fn is_go_verdict(&self) -> bool {
        self.text.starts_with("--- FAIL: ")
    }

    /// Whether this is the line with which `go test -v` began the test that has this `verdict`.
    pub fn begins_go_test(&self, verdict: &Self) -> bool {
        let name = self.text.strip_prefix("=== RUN   ");
        name.is_some() && name == verdict.text.split(' ').nth(2)
    }

    /// Whether this is an error of eslint's, whose file is named above it.
    pub fn lacks_its_file(&self) -> bool {
        self.kind == Kind::Error && self.indent() > 0
    }

    /// Whether this is a runner's own line after a [`Kind::Banner`], rather than one that the test printed.
    pub fn ends_banner(&self) -> bool {
        let own = regex!(
            r"^(={3,} .* ={3,}$|-+ coverage: |⎯+ |failures:$| +Start +[0-9]+: | *[0-9]+/[0-9]+ Test )"
        );
        self.kind == Kind::Summary || own.is_match(&self.text)
    }

    /// Whether the line gives one side of a comparison.
    pub fn is_compared_value(&self) -> bool {
        regex!(r"^ *(?i-u:expected|actual|received|got|want|left|right): ").is_match(&self.text)
    }
}

pub fn read(output: &str) -> Vec<Line<'_>> {
    let line = |raw| {
        let text = as_shown(raw);
        let kind = kind_of(&text);
        Line { text, kind }
    };
    let mut lines = Vec::from_iter(output.lines().map(line));
    hide_logs_of_passing_go_tests(&mut lines);
    lines
}

/// Ralph has `go test` name every test, and it then prints what the passing ones log too.
fn hide_logs_of_passing_go_tests(lines: &mut [Line<'_>]) {
    let mut logs: HashMap<String, Vec<usize>> = HashMap::new();
    let mut current = None;
    for at in 0..lines.len() {
        let mark = regex!(r"^(=== (?:RUN|CONT|NAME)|--- [A-Z]{4}:) +([^ /]+)");
        let Some((_, [kind, test])) = mark.captures(&lines[at].text).map(|it| it.extract()) else {
            if let Some(test) = &current {
                logs.entry(String::clone(test)).or_default().push(at);
            }
            continue;
        };
        current = kind.starts_with('=').then(|| test.to_owned());
        if current.is_none() {
            let (logged, has_failed) = (logs.remove(test), kind == "--- FAIL:");
            for at in logged.into_iter().flatten().filter(|_| !has_failed) {
                lines[at].kind = Kind::Passing;
            }
        }
    }
}

/// Returns what a terminal would be left showing, without colours.
fn as_shown(raw: &str) -> Cow<'_, str> {
    if !raw.bytes().any(|byte| byte < b' ' && byte != b'\t') {
        return raw.trim_end().into();
    }
    let mut drafts = raw.rsplit('\r').map(text::printable);
    let last = drafts.find(|draft| !draft.trim().is_empty());
    last.unwrap_or_default().trim_end().to_owned().into()
}

fn kind_of(line: &str) -> Kind {
    static SET: LazyLock<RegexSet> = LazyLock::new(|| {
        let forms = FORMS.iter().map(|(_, forms)| forms.join("|"));
        // Runners' words and numbers are ASCII, which is far quicker to match.
        let ascii = forms.map(|it| it.replace(r"\w", "[[:word:]]").replace(r"\d", "[0-9]"));
        RegexSet::new(ascii).expect("the forms are valid")
    });
    if line.is_empty() {
        return Kind::Blank;
    }
    if is_passing_line(line) {
        return Kind::Passing;
    }
    let start = &line[..line.floor_char_boundary(JUDGED_BYTES)];
    let first = SET.matches(start).into_iter().next();
    first.map_or(Kind::Plain, |form| FORMS[form].0)
}

#[cfg(test)]
mod tests {
    use crate::{failures, first_failure};

    #[test]
    fn a_go_test_that_passes_hides_nothing_of_one_that_runs_beside_it() {
        let output = "=== RUN   TestA\n=== PAUSE TestA\n=== RUN   TestB\n    b_test.go:2: got 3\n\
                      === CONT  TestA\n--- PASS: TestA (0.00s)\n--- FAIL: TestB (0.00s)\n";
        assert_eq!(first_failure(output).unwrap(), "b_test.go:2: got 3");
    }

    #[test]
    fn what_a_passing_go_test_logs_is_left_out() {
        let output = "=== RUN   TestA\n    a_test.go:1: noise\n=== PAUSE TestA\n\
                      === RUN   TestB\n=== RUN   TestB/sub\n    b_test.go:2: got 3\n\
                      === CONT  TestA\n    a_test.go:5: more noise\n--- PASS: TestA (0.00s)\n\
                      --- FAIL: TestB (0.00s)\n=== RUN   TestC\npanic: boom\n";
        assert_eq!(
            failures(output, 1_000),
            "    b_test.go:2: got 3\n--- FAIL: TestB (0.00s)\npanic: boom"
        );
    }
}
