//! Chooses what of a change is shown, and writes it. No I/O.

use std::cmp::Reverse;

use ralph_model::fit::{self, Keep};
use ralph_model::text;

use super::changed_file::{ChangedFile, Patch};
use super::role::Role;
use crate::path::GitPath;

/// Rather than give files less than this, fewer of them are shown.
const USEFUL_BYTES: usize = 1500;
/// Less than this shows nothing but a patch's heading.
const LEAST_BYTES: usize = 400;

/// Puts the most important files first: by role, and then the largest changes.
pub fn sort(files: &mut [ChangedFile]) {
    files.sort_by_key(|file| (file.role, Reverse(file.changed_lines())));
}

/// Returns the places of the sorted `files` whose patches could be shown in `bytes`.
pub fn candidates(files: &[ChangedFile], bytes: usize) -> Vec<usize> {
    let (mut role, mut used) = (None, 0);
    let may_fit = |&at: &usize| {
        let file = &files[at];
        if role.replace(file.role) != Some(file.role) {
            used = 0;
        }
        let has_room = used < bytes;
        // No patch is smaller.
        used += USEFUL_BYTES.min(60 + 2 * (file.path.bytes().len() + file.changed_lines()));
        has_room && file.role.has_patch()
    };
    (0..files.len()).filter(may_fit).collect()
}

/// Writes the sorted `files` in at most `bytes` bytes. `command` prints the whole change.
pub fn write(files: &[ChangedFile], command: &str, bytes: usize) -> String {
    if files.is_empty() {
        return String::new();
    }
    let shown = Vec::from_iter(files.iter().filter(|file| file.role.has_patch()));
    let omitted = |count| {
        let files = text::count(count, "more file", "more files");
        format!("[Cut: the patches of {files} are left out here; `{command} -- FILE` has each.]\n")
    };
    let needed: usize = shown.iter().map(|file| size(file)).sum();
    // The list may also have what the patches do not need.
    let list_room = (bytes / 4).max(bytes.saturating_sub(needed).min(bytes / 2));
    let mut written = list(files, command, list_room);

    let mut room = bytes.saturating_sub(written.len());
    if needed > room || shown.iter().any(|file| file.patch.is_none()) {
        room = room.saturating_sub(omitted(shown.len()).len());
    }
    let mut left_out = 0;
    for (file, share) in shown.iter().zip(shares(&shown, room)) {
        match file
            .patch
            .as_ref()
            .and_then(|it| cut(file, it, command, share))
        {
            Some(patch) => written += &patch,
            None => left_out += 1,
        }
    }
    if left_out > 0 {
        written += &omitted(left_out);
    }
    // There may be no room even for the notes.
    written.truncate(written.floor_char_boundary(bytes));
    written
}

fn size(file: &ChangedFile) -> usize {
    file.patch.as_ref().map_or(0, |patch| patch.text.len() + 1)
}

/// Gives each role in turn what it needs, short of a third of the room, which is kept for the roles after it.
fn shares(files: &[&ChangedFile], mut room: usize) -> Vec<usize> {
    let mut later: usize = files.iter().map(|file| size(file)).sum();
    let mut all = Vec::new();
    for alike in files.chunk_by(|a, b| a.role == b.role) {
        let sizes = Vec::from_iter(alike.iter().map(|file| size(file)));
        later -= sizes.iter().sum::<usize>();
        let shares = useful_shares(sizes, room - later.min(room / 3));
        room -= shares.iter().sum::<usize>();
        all.extend(shares);
    }
    all
}

/// Shares `room` among as many of the first parts as can have a useful amount.
fn useful_shares(mut sizes: Vec<usize>, room: usize) -> Vec<usize> {
    let useful = room.clamp(LEAST_BYTES, USEFUL_BYTES);
    let mut left = room;
    for size in &mut sizes {
        match left.checked_sub(useful.min(*size)) {
            Some(rest) => left = rest,
            None => *size = 0,
        }
    }
    fit::shares(&sizes, room)
}

fn cut(file: &ChangedFile, patch: &Patch, command: &str, bytes: usize) -> Option<String> {
    let paths = Vec::from_iter(file.paths().map(shell_word)).join(" ");
    let more = if patch.is_whole {
        ""
    } else {
        "so is more after them, and "
    };
    let rest = format!("{more}`{command} -- {paths}` has all of it");
    let text = fit::cut(&patch.text, bytes.checked_sub(1)?, Keep::Start, &rest) + "\n";
    (text.len() <= bytes).then_some(text)
}

fn shell_word(path: &GitPath) -> String {
    let text = str::from_utf8(path.bytes()).ok();
    let plain = text.filter(|text| !text.contains(char::is_control));
    match plain.and_then(|text| shlex::try_quote(text).ok()) {
        Some(word) => word.into_owned(),
        None => format!("$'{}'", path.bytes().escape_ascii()),
    }
}

/// Returns the totals and a line for each file. Each role gets its share of `bytes`, and what does not fit is counted.
fn list(files: &[ChangedFile], command: &str, bytes: usize) -> String {
    let counts = files.iter().filter_map(|file| file.lines);
    let (added, removed) = counts.fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
    let changed = text::count(files.len(), "file", "files");
    let mut written = format!("{changed} changed, +{added} -{removed}:\n");
    let room = bytes.saturating_sub(written.len() + 1);

    let groups = Vec::from_iter(files.chunk_by(|a, b| a.role == b.role));
    let entries = Vec::from_iter(groups.iter().map(|it| Vec::from_iter(it.iter().map(entry))));
    let sizes = Vec::from_iter(entries.iter().map(|it| it.iter().map(String::len).sum()));
    let how = format!("[Cut: `{command} --stat` lists all files.]\n");
    let is_cut = sizes.iter().sum::<usize>() > room;
    let room = room.saturating_sub(if is_cut { how.len() } else { 0 });
    for ((group, entries), share) in groups.iter().zip(entries).zip(list_shares(&sizes, room)) {
        let more = |count| format!(" … and {count} more ({})\n", group[0].role.name());
        let fits = entries.iter().map(String::len).sum::<usize>() <= share;
        let mut left = share.saturating_sub(if fits { 0 } else { more(group.len()).len() });
        for (listed, entry) in entries.iter().enumerate() {
            let Some(rest) = left.checked_sub(entry.len()) else {
                written += &more(group.len() - listed);
                break;
            };
            written += entry;
            left = rest;
        }
    }
    written + if is_cut { &how } else { "" } + "\n"
}

/// Shares a third of `room` evenly, so that no role goes unseen. The rest goes to the first ones first.
fn list_shares(sizes: &[usize], room: usize) -> Vec<usize> {
    let mut shares = fit::shares(sizes, room / 3);
    let mut left = room - shares.iter().sum::<usize>();
    for (share, size) in shares.iter_mut().zip(sizes) {
        let more = left.min(size - *share);
        *share += more;
        left -= more;
    }
    shares
}

fn entry(file: &ChangedFile) -> String {
    let mut facts = Vec::from_iter(
        file.lines
            .map(|(added, removed)| format!("+{added} -{removed}")),
    );
    facts.extend(file.is_new.then(|| "new".to_owned()));
    facts.extend(file.is_deleted.then(|| "deleted".to_owned()));
    facts.extend(file.renamed_from.iter().map(|old| format!("was {old}")));
    match file.role {
        Role::Moved => {}
        Role::Deleted => facts.push("not shown".to_owned()),
        role if !role.has_patch() => facts.push(format!("{}, not shown", role.name())),
        _ if file.lines.is_none() => facts.push("binary to git, read as text".to_owned()),
        _ => {}
    }
    format!(" {} | {}\n", file.path, facts.join(", "))
}
