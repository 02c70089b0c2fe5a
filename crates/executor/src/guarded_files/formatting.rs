//! Tells a formatter's work on the guarded files from a change to what they say.

use std::path::Path;

use ralph_tasks::TaskFile;

/// Returns `ours` in the layout of `found`, if the two say the same but for their markers.
pub fn of_stories(ours: &TaskFile, path: &Path, found: &[u8]) -> Option<TaskFile> {
    let mut theirs = TaskFile::parse_as(path, found.to_vec(), &ours.plan().layout).ok()?;
    for story in &ours.plan().stories {
        theirs.mark(&story.id, story.done).ok()?;
    }
    let changes = ours.reconcile(Some(theirs.bytes()), None);
    let says_the_same =
        changes.undone.is_empty() && changes.added.is_empty() && ours.is_arranged_like(&theirs);
    // A tool that reads the file and writes it out again drops its comments.
    (says_the_same && loses_no_comment(ours.bytes(), theirs.bytes())).then_some(theirs)
}

/// Whether two versions of the notes differ only in white space.
pub fn has_same_words(ours: &str, theirs: &str) -> bool {
    ours.split_whitespace().eq(theirs.split_whitespace())
}

/// Whether `theirs` has every letter and comment sign of `ours`.
///
/// Only ASCII counts, since a formatter may escape the rest. A comment in any script has its sign.
fn loses_no_comment(ours: &[u8], theirs: &[u8]) -> bool {
    let counts = |bytes: &[u8]| {
        let mut counts = [0_u32; 128];
        for byte in bytes {
            if byte.is_ascii_alphabetic() || b"/#".contains(byte) {
                counts[usize::from(*byte)] += 1;
            }
        }
        counts
    };
    counts(ours)
        .into_iter()
        .zip(counts(theirs))
        .all(|(ours, theirs)| ours <= theirs)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn laid_out(ours: &str, found: &str) -> Option<String> {
        let path = Path::new("prd.json");
        let ours = TaskFile::parse(path, ours.into()).unwrap();
        of_stories(&ours, path, found.as_bytes())
            .map(|file| String::from_utf8_lossy(file.bytes()).into_owned())
    }

    #[test]
    fn a_new_layout_is_kept_with_our_markers() {
        let ours = r#"{"userStories":[{"id":"A","title":"One","passes":false}]}"#;
        let found =
            "{\n  \"userStories\": [{ \"id\": \"A\", \"title\": \"One\", \"passes\": true }]\n}\n";
        assert_eq!(laid_out(ours, found), Some(found.replace("true", "false")));
    }

    #[test]
    fn a_changed_word_or_a_lost_comment_is_no_layout() {
        let ours = r#"{"owner":"Pat","userStories":[{"id":"A","title":"One","passes":false}]} // Mind this"#;
        assert!(laid_out(ours, &ours.replace(':', ": ")).is_some());
        for (word, other) in [("One", "Ones"), ("Pat", "Patty"), ("// Mind this", "")] {
            assert_eq!(laid_out(ours, &ours.replace(word, other)), None, "{word}");
        }
        assert_eq!(
            laid_out(
                &ours.replace("Mind this", "Не удалять"),
                &ours.replace("// Mind this", "")
            ),
            None
        );
    }
}
