//! What a program needs beside its own file.

use std::path::{Path, PathBuf};

/// Returns what must be visible for the programs in `folder` to run: the whole prefix if it is laid out as an
/// installation, or else the folder alone. Many tools keep their login beside a lone `bin`. Blocking.
pub fn of_folder(folder: &Path) -> &Path {
    let holds_programs = ["bin", "sbin", "shims", "condabin"]
        .iter()
        .any(|name| folder.ends_with(name));
    let is_installation = |prefix: &&Path| {
        let has = |name: &&str| prefix.join(name).exists();
        !prefix.ends_with(".local") && ["lib", "libexec", "go.env"].iter().any(has)
    };
    let prefix = folder.parent().filter(|_| holds_programs);
    let prefix = prefix.filter(is_installation);
    packages_around(folder).or(prefix).unwrap_or(folder)
}

/// Returns what must be visible for the program at the real path `file` to run. Blocking.
pub fn of_program(file: &Path) -> PathBuf {
    let folder = file.parent().unwrap_or(file);
    match of_folder(folder) {
        alone if alone == folder && !folder.ends_with("bin") => file.to_owned(),
        more => more.to_owned(),
    }
}

/// Returns the outermost `node_modules` above `path`, which has the dependencies of the package there.
fn packages_around(path: &Path) -> Option<&Path> {
    let folders = path.ancestors();
    folders.filter(|it| it.ends_with("node_modules")).last()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_prefix_is_shown_only_if_it_is_an_installation() {
        let home = tempfile::tempdir().unwrap();
        let at = |path: &str| home.path().join(path);
        for folder in ["node/lib", ".local/lib", ".deployer/bin"] {
            fs::create_dir_all(at(folder)).unwrap();
        }
        for (program, shown) in [
            ("node/bin/node", "node"),
            (".local/bin/uv", ".local/bin"),
            (".deployer/bin/deploy", ".deployer/bin"),
            ("agent.sh", "agent.sh"),
            ("a/node_modules/b/node_modules/c/cli.js", "a/node_modules"),
        ] {
            assert_eq!(of_program(&at(program)), at(shown));
        }
    }
}
