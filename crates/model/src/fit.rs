//! Fitting texts into a number of bytes: sharing the room, and cutting at a line.

use crate::text;

/// A share that is smaller would hold little more than the line that says what was cut.
const LEAST_SHARE: usize = 200;

/// Shares `room` evenly among parts of these `sizes`. What a small part does not need goes to the others.
pub fn shares(sizes: &[usize], mut room: usize) -> Vec<usize> {
    let mut smallest_first = Vec::from_iter(0..sizes.len());
    smallest_first.sort_by_key(|&part| sizes[part]);
    let mut shares = vec![0; sizes.len()];
    for (served, part) in smallest_first.into_iter().enumerate() {
        shares[part] = sizes[part].min(room / (sizes.len() - served));
        room -= shares[part];
    }
    shares
}

/// The end of a text that is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    Start,
    End,
}

/// Returns `whole`, or as many of its lines as fit in `bytes` together with one that says what is left out. `rest` is
/// a clause such as `prd.json has all of it`. That line is there even if nothing else fits.
pub fn cut(whole: &str, bytes: usize, keep: Keep, rest: &str) -> String {
    if whole.len() <= bytes {
        return whole.to_owned();
    }
    let note = |left_out: usize| match rest {
        "" => format!("[Cut: {left_out} bytes are left out here.]"),
        _ => format!("[Cut: {left_out} bytes are left out here; {rest}.]"),
    };
    let room = bytes.saturating_sub(note(whole.len()).len() + 1);
    let kept = match keep {
        _ if room < text::ELLIPSIS.len() => return note(whole.len()),
        Keep::Start => text::head(whole, room),
        Keep::End => text::tail(whole, room),
    };
    // A line that would fill most of the room by itself is cut, rather than left out.
    let whole_lines = match keep {
        Keep::Start => kept.rsplit_once('\n').map(|(lines, _)| lines),
        Keep::End => kept.split_once('\n').map(|(_, lines)| lines),
    };
    let kept = whole_lines
        .filter(|lines| lines.len() >= room / 2)
        .unwrap_or(&kept);
    let note = note(whole.len() - kept.len());
    match keep {
        Keep::Start => format!("{kept}\n{note}"),
        Keep::End => format!("{note}\n{kept}"),
    }
}

/// Joins `texts` as paragraphs, in `bytes`. The largest are cut first, so that one huge field pushes out no other.
pub fn paragraphs(texts: &[String], bytes: usize, keep: Keep, rest: &str) -> String {
    const GAP: &str = "\n\n";
    let sizes = Vec::from_iter(texts.iter().map(String::len));
    let gaps = GAP.len() * texts.len().saturating_sub(1);
    let shares = shares(&sizes, bytes.saturating_sub(gaps));
    let is_useful = |(share, size): (&usize, &usize)| *share >= LEAST_SHARE.min(*size);
    if !shares.iter().zip(&sizes).all(is_useful) {
        return cut(&texts.join(GAP), bytes, keep, rest);
    }
    let fitted = |(text, share): (&String, usize)| cut(text, share, keep, rest);
    Vec::from_iter(texts.iter().zip(shares).map(fitted)).join(GAP)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_parts_stay_whole_and_large_ones_get_the_same() {
        assert_eq!(shares(&[900, 10, 500, 0], 210), [100, 10, 100, 0]);
        assert_eq!(shares(&[5, 7], 100), [5, 7]);
        assert_eq!(shares(&[5, 7], 0), [0, 0]);
    }

    #[test]
    fn a_text_is_cut_between_lines_and_says_so() {
        let log = String::from_iter((10..50).map(|n| format!("line {n}\n")));
        assert_eq!(cut(&log, 320, Keep::Start, ""), log);
        assert_eq!(
            cut(&log, 80, Keep::Start, "a.log has them"),
            "line 10\nline 11\nline 12\n[Cut: 297 bytes are left out here; a.log has them.]"
        );
        assert_eq!(
            cut(&log, 64, Keep::End, ""),
            "[Cut: 296 bytes are left out here.]\nline 47\nline 48\nline 49\n"
        );
    }

    #[test]
    fn one_huge_line_keeps_its_start_and_any_bound_holds() {
        let words = format!("Title\n{}", "任務".repeat(500));
        assert!(cut(&words, 100, Keep::Start, "").starts_with("Title\n任務任務"));
        for bytes in 40..200 {
            for keep in [Keep::Start, Keep::End] {
                assert!(cut(&words, bytes, keep, "").len() <= bytes);
            }
        }
    }

    #[test]
    fn a_huge_field_pushes_out_no_other() {
        let fields = ["first".into(), "a line\n".repeat(9_000), "last".into()];
        let text = paragraphs(&fields, 1_000, Keep::Start, "prd.json has it");
        assert!(text.len() <= 1_000 && text.starts_with("first\n\na line\n"));
        assert!(text.ends_with("; prd.json has it.]\n\nlast"), "{text}");
    }

    #[test]
    fn of_very_many_fields_the_first_stay_whole() {
        let fields = vec!["x".repeat(300); 500];
        let text = paragraphs(&fields, 1_000, Keep::Start, "");
        assert!(text.len() <= 1_000 && text.starts_with(&fields[0]));
        assert_eq!(text.matches("[Cut").count(), 1);
    }
}
