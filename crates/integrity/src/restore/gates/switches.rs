//! Removes from build files any new switch whose effect no runner reports: it turns a linter off, or makes a failure a
//! pass. Such files are programs, so they cannot be restored key by key.

use ralph_files::paths;
use regex::{Captures, Regex, regex};

use crate::attempt::{AttemptFiles, Side};

fn switches(path: &str) -> Option<&'static Regex> {
    Some(match (paths::name(path), paths::extension(path)) {
        ("pom.xml", _) => {
            regex!(r"<([\w.]+\.)?skip>\s*true\s*</[\w.]+>|<failOn\w+>\s*false\s*</\w+>")
        }
        ("build.gradle" | "build.gradle.kts", _) => {
            regex!(r"[\w.]*\b(ignoreFailures\s*=?\s*true|(isE|e)nabled\s*=\s*false)")
        }
        (_, "csproj" | "fsproj" | "vbproj" | "props") => {
            regex!(r"(?i)<IsTestProject>\s*false\s*</\w+>|<VSTestTestCaseFilter>[^<]*</\w+>")
        }
        ("CMakeLists.txt", _) => {
            regex!(
                r"(?i)\bset_tests_properties\s*\([^)]*\b(WILL_FAIL|PASS_REGULAR_EXPRESSION)\b[^)]*\)"
            )
        }
        _ => return None,
    })
}

/// Returns the file without the switches that it has gained, if there are any.
pub fn restore(attempt: &AttemptFiles, path: &str) -> Option<String> {
    let switches = switches(path)?;
    let old = attempt.text(Side::Before, path).unwrap_or_default();
    let new = attempt.text(Side::After, path)?;
    let mut known = Vec::from_iter(switches.find_iter(&old));
    let restored = switches.replace_all(&new, |switch: &Captures| {
        let at = known.iter().position(|known| known.as_str() == &switch[0]);
        at.map_or("", |at| known.swap_remove(at).as_str())
    });
    (restored != new).then(|| restored.into_owned())
}
