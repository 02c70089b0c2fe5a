//! Whether a stranger's text is as it was when its label was put on, and which reviews still stand.
//!
//! Forges give times in whole seconds. An edit in the second of the label counts as after it.

use jiff::Timestamp;

use crate::wire::Review;

/// Something that happened to an issue.
pub enum Change {
    Labelled {
        label: String,
        /// None if the account is gone.
        by: Option<String>,
        at: Timestamp,
    },
    Renamed {
        at: Timestamp,
    },
}

/// When an issue's body was last edited.
#[derive(Clone, Copy)]
pub enum BodyEdit {
    Never,
    At(Timestamp),
    Unknown,
}

/// Returns who last put `label` on, and when.
pub fn last_labelling<'a>(
    changes: &'a [Change],
    wanted: &str,
) -> Option<(Option<&'a str>, Timestamp)> {
    changes.iter().rev().find_map(|change| match change {
        Change::Labelled { label, by, at } if label == wanted => Some((by.as_deref(), *at)),
        _ => None,
    })
}

/// Says why the text may not be what was labelled, if so. `updated` moves with any change, even a comment.
pub fn doubt(
    changes: &[Change],
    body: BodyEdit,
    updated: Timestamp,
    labelled: Timestamp,
) -> Option<&'static str> {
    let is_late_title = |it: &Change| matches!(it, Change::Renamed { at } if *at >= labelled);
    match body {
        _ if changes.iter().any(is_late_title) => Some("its title was changed"),
        BodyEdit::At(edited) if edited >= labelled => Some("its text was edited"),
        BodyEdit::Unknown if updated > labelled => Some("its text may have been edited"),
        BodyEdit::Never | BodyEdit::At(_) | BodyEdit::Unknown => None,
    }
}

/// Whether `review` asks for changes that its author has not approved since, and nobody has dismissed.
///
/// Gitea dismisses a review when its author gives another, so only the last one's flag tells.
pub fn still_asks_for_changes(review: &Review, all: &[Review]) -> bool {
    let verdicts = all.iter().filter(|it| {
        it.author == review.author && (it.asks_for_changes() || it.state == "APPROVED")
    });
    let from_here = Vec::from_iter(verdicts.filter(|it| it.id >= review.id));
    let last = from_here.iter().max_by_key(|it| it.id);
    review.asks_for_changes()
        && from_here.iter().all(|it| it.asks_for_changes())
        && last.is_some_and(|it| !it.dismissed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn only_what_is_known_to_be_older_than_the_label_is_trusted() {
        let is_trusted = |renamed, body, updated| {
            let changes = [Change::Renamed { at: at(renamed) }];
            doubt(&changes, body, at(updated), at(10)).is_none()
        };
        assert!(is_trusted(9, BodyEdit::Never, 20));
        assert!(is_trusted(9, BodyEdit::At(at(9)), 20));
        assert!(is_trusted(9, BodyEdit::Unknown, 10));
        assert!(!is_trusted(10, BodyEdit::Never, 10));
        assert!(!is_trusted(9, BodyEdit::At(at(10)), 10));
        assert!(!is_trusted(9, BodyEdit::Unknown, 11));
    }

    #[test]
    fn an_approval_or_a_dismissal_ends_a_request_for_changes() {
        let standing = |reviews: &[(&str, bool)]| {
            let review = |(id, &(state, dismissed)): (u64, &(&str, bool))| Review {
                id,
                state: state.to_owned(),
                dismissed,
                ..Review::default()
            };
            let all = Vec::from_iter((1..).zip(reviews).map(review));
            let standing = all.iter().filter(|it| still_asks_for_changes(it, &all));
            Vec::from_iter(standing.map(|it| it.id))
        };
        let (asks, dismissed) = (("REQUEST_CHANGES", false), ("REQUEST_CHANGES", true));
        assert_eq!(standing(&[asks, ("COMMENT", false)]), [1]);
        assert_eq!(standing(&[dismissed, asks]), [1, 2]);
        assert_eq!(standing(&[asks, ("APPROVED", false), asks]), [3]);
        assert_eq!(standing(&[dismissed]), [0; 0]);
    }
}
