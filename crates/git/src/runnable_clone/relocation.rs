//! Changing the paths that installers and builds write into their files, from the original's to the clone's. No I/O.

use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use ralph_model::policy::CloneScope;

use super::choose::Kind;

/// The folders whose own files hold paths: scripts, and the `.pth` files and finders of editable installs.
const FOLDERS: [&str; 3] = ["bin", ".bin", "site-packages"];
const FILES: &str = "pyvenv.cfg direct_url.json .modules.yaml .pnpm-workspace-state.json .pnpm-workspace-state-v1.json";
const LARGEST: u64 = 1 << 20;
/// Linux before 5.1 reads no more of a script's first line.
const LONGEST_SHEBANG: usize = 127;

/// Whether an installer or a build may have written a path into this `file` of `size` bytes. Any of a build's may have
/// one, as a generated makefile does.
pub fn may_hold_paths(file: &Path, size: u64, kind: Kind) -> bool {
    let is_in = |name: &&str| file.parent().is_some_and(|it| it.ends_with(name));
    let is_installers =
        || FOLDERS.iter().any(is_in) || FILES.split(' ').any(|it| file.ends_with(it));
    size <= LARGEST && (kind == Kind::Built || is_installers())
}

/// Returns the clone's place for `path`, if that is in an original.
pub fn place_of(scope: &CloneScope, path: &Path) -> Option<PathBuf> {
    let rest = scope
        .originals()
        .find_map(|it| path.strip_prefix(it).ok())?;
    Some(scope.dir.join(rest))
}

/// Returns the absolute `path` without `..`.
pub fn normalised(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(plain.pop()),
            other => plain.push(other),
        }
    }
    plain
}

/// Returns a file's `content` for the clone. That of a compiled program stays as it is.
pub fn relocated(scope: &CloneScope, content: Vec<u8>) -> Vec<u8> {
    if content.contains(&0) {
        return content;
    }
    match python_script(scope, &content) {
        Some((first_lines, rest)) => [first_lines, replace_paths(scope, rest)].concat(),
        None => replace_paths(scope, &content),
    }
}

fn replace_paths(scope: &CloneScope, text: &[u8]) -> Vec<u8> {
    let is_of_name =
        |byte: &u8| byte.is_ascii_alphanumeric() || b"._-".contains(byte) || *byte > 127;
    let mut replaced = Vec::with_capacity(text.len());
    let mut done = 0;
    for at in memchr::memchr_iter(b'/', text) {
        if at < done || text[..at].last().is_some_and(is_of_name) {
            continue;
        }
        let mut roots = scope.originals().map(|it| it.as_os_str().as_bytes());
        let begins_with = |root: &&[u8]| {
            let rest = text[at..].strip_prefix(*root);
            rest.is_some_and(|rest| !rest.first().is_some_and(is_of_name))
        };
        if let Some(root) = roots.find(begins_with) {
            replaced.extend(&text[done..at]);
            replaced.extend(scope.dir.as_os_str().as_bytes());
            done = at + root.len();
        }
    }
    replaced.extend(&text[done..]);
    replaced
}

/// If the clone's Python cannot be named in a `#!` line, returns the lines that start it through the shell, as pip
/// writes them, and the rest of the script.
fn python_script<'a>(scope: &CloneScope, script: &'a [u8]) -> Option<(Vec<u8>, &'a [u8])> {
    let (line, rest) = script.split_at(memchr::memchr(b'\n', script)?);
    let line = str::from_utf8(line).ok()?.strip_prefix("#!")?;
    let (program, options) = line.split_once(' ').unwrap_or((line, ""));
    let program = place_of(scope, program.as_ref())?;
    let is_python = program.file_name()?.as_bytes().starts_with(b"py");
    let program = program.to_str()?;
    let fits = !program.contains(' ') && program.len() + options.len() + 3 <= LONGEST_SHEBANG;
    let lines = format!("#!/bin/sh\n'''exec' \"{program}\" {options} \"$0\" \"$@\"\n' '''");
    (is_python && !fits).then(|| (lines.into_bytes(), rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moved_to(dir: &str, text: &str) -> String {
        let scope = CloneScope {
            dir: dir.into(),
            project: "/app".into(),
            worktree: Some("/app/.state/lane".into()),
            ..CloneScope::default()
        };
        String::from_utf8(relocated(&scope, text.into())).unwrap()
    }

    #[test]
    fn only_whole_paths_are_changed() {
        assert_eq!(
            moved_to(
                "/app/c",
                "/app\n{'a': '/app/.state/lane/a'} file:///app:/app/app"
            ),
            "/app/c\n{'a': '/app/c/a'} file:///app/c:/app/c/app"
        );
        for other in ["/usr/app /app2 /app-old/a ../app", "\0/app"] {
            assert_eq!(moved_to("/c", other), other);
        }
    }

    #[test]
    fn a_python_whose_path_does_not_fit_a_shebang_is_started_by_the_shell() {
        let script = "#!/app/.venv/bin/python -E\nmain()\n";
        assert_eq!(moved_to("/c", script), "#!/c/.venv/bin/python -E\nmain()\n");
        for dir in ["/my clone".to_owned(), "/long".repeat(30)] {
            assert_eq!(
                moved_to(&dir, script),
                format!(
                    "#!/bin/sh\n'''exec' \"{dir}/.venv/bin/python\" -E \"$0\" \"$@\"\n' '''\nmain()\n"
                )
            );
        }
    }
}
