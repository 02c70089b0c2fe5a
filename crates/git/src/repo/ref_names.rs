//! The names of branches and their refs.

/// The file, in a git folder, that changes with every move of a ref if the refs are kept in a reftable.
pub const REFTABLE: &str = "reftable/tables.list";

/// Whether git would accept `name` for a new branch.
pub fn is_valid_branch(name: &str) -> bool {
    const LONGEST_PART: usize = 255 - ".lock".len();
    let is_valid_part = |part: &str| {
        (1..=LONGEST_PART).contains(&part.len())
            && !part.starts_with('.')
            && !part.ends_with(".lock")
    };
    name.split('/').all(is_valid_part)
        && !matches!(name, "HEAD" | "@")
        && !name.starts_with('-')
        && !name.ends_with('.')
        && !name.contains("..")
        && !name.contains("@{")
        && !name.contains(|c: char| c.is_ascii_control() || " ~^:?*[\\".contains(c))
}

pub fn branch_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}
