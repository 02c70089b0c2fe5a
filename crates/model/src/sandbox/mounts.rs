//! The sandbox's view of the file system.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// What a path, and all below it, is inside the sandbox. A mount of something that does not exist is left out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mount {
    pub path: PathBuf,
    pub kind: MountKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MountKind {
    /// Empty. What is written there goes when the program ends.
    Hidden,
    /// Readable, and writable if the folder around it is.
    Read,
    Write,
    /// Readable, and never writable.
    Protected,
    /// Another path of the machine, read-only.
    ReadFrom(PathBuf),
    /// Another path of the machine, writable.
    WriteTo(PathBuf),
    /// A throwaway copy of a hidden file.
    Copy,
    /// The same, less the credentials in it.
    RedactedCopy,
    /// A throwaway file in a hidden folder, with this text.
    Text(String),
    /// A symbolic link in a hidden folder, with this target.
    Link(PathBuf),
}

impl Mount {
    pub fn new(path: impl AsRef<Path>, kind: MountKind) -> Self {
        let path = path.as_ref().to_owned();
        Self { path, kind }
    }

    pub fn hidden(path: impl AsRef<Path>) -> Self {
        Self::new(path, MountKind::Hidden)
    }

    pub fn read(path: impl AsRef<Path>) -> Self {
        Self::new(path, MountKind::Read)
    }

    pub fn write(path: impl AsRef<Path>) -> Self {
        Self::new(path, MountKind::Write)
    }

    pub fn protected(path: impl AsRef<Path>) -> Self {
        Self::new(path, MountKind::Protected)
    }
}

/// What a confined program can do with the machine's own file at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    None,
    Read,
    Write,
}

impl MountKind {
    fn access(&self) -> Access {
        match self {
            Self::Write => Access::Write,
            Self::Read | Self::Protected | Self::Copy | Self::RedactedCopy => Access::Read,
            Self::Hidden | Self::ReadFrom(_) | Self::WriteTo(_) | Self::Text(_) | Self::Link(_) => {
                Access::None
            }
        }
    }
}

/// The mounts that make a difference, each after those above it.
#[derive(Clone, Debug, Default)]
pub struct Layout(BTreeMap<PathBuf, MountKind>);

impl Layout {
    /// Takes mounts whose paths lead through no symbolic link. Of two for one path the later counts, except that
    /// being readable takes nothing from being writable.
    pub fn new(mounts: impl IntoIterator<Item = Mount>) -> Self {
        let mut wanted = BTreeMap::new();
        for Mount { path, kind } in mounts {
            if kind != MountKind::Read || wanted.get(&path) != Some(&MountKind::Write) {
                wanted.insert(path, kind);
            }
        }
        let mut layout = Self::default();
        for (path, kind) in wanted {
            let is_in_hidden = matches!(layout.covering(&path), Some((_, MountKind::Hidden)));
            let is_needed = match kind {
                MountKind::Read => layout.access(&path) == Access::None,
                MountKind::Write => layout.access(&path) != Access::Write,
                MountKind::Protected => layout.access(&path) != Access::Read,
                MountKind::Hidden | MountKind::ReadFrom(_) | MountKind::WriteTo(_) => true,
                MountKind::Copy
                | MountKind::RedactedCopy
                | MountKind::Text(_)
                | MountKind::Link(_) => is_in_hidden,
            };
            if is_needed {
                layout.0.insert(path, kind);
            }
        }
        layout
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Path, &MountKind)> {
        self.0.iter().map(|(path, kind)| (path.as_path(), kind))
    }

    /// Returns the innermost mount that `path` is in.
    pub fn covering(&self, path: &Path) -> Option<(&Path, &MountKind)> {
        let (at, kind) = path.ancestors().find_map(|it| self.0.get_key_value(it))?;
        Some((at, kind))
    }

    pub fn access(&self, path: &Path) -> Access {
        self.covering(path)
            .map_or(Access::Read, |(_, kind)| kind.access())
    }

    /// Whether the folder `path` exists inside, if only because something is mounted below it.
    pub fn has_folder(&self, path: &Path) -> bool {
        self.access(path) != Access::None || self.0.keys().any(|it| it.starts_with(path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(layout: &Layout) -> Vec<&str> {
        let paths = layout.iter().map(|(path, _)| path.to_str().unwrap());
        paths.collect()
    }

    #[test]
    fn the_innermost_mount_decides_whatever_the_order() {
        let layout = Layout::new([
            Mount::protected("/home/ada/shop/.env"),
            Mount::write("/home/ada/shop"),
            Mount::read("/home/ada/.nvm"),
            Mount::hidden("/home"),
        ]);
        let access = |path| layout.access(Path::new(path));
        assert_eq!(access("/usr/bin/git"), Access::Read);
        assert_eq!(access("/home/ada/.ssh/id"), Access::None);
        assert_eq!(access("/home/ada/.nvm/nvm.sh"), Access::Read);
        assert_eq!(access("/home/ada/shop/src"), Access::Write);
        assert_eq!(access("/home/ada/shop/.env"), Access::Read);
        assert_eq!(access("/home/ada/shop-2"), Access::None);
        assert_eq!(paths(&layout)[0], "/home");
        assert!(layout.has_folder(Path::new("/home/ada")));
        assert!(!layout.has_folder(Path::new("/home/ada/.ssh")));
    }

    #[test]
    fn a_mount_that_would_change_nothing_is_left_out() {
        let layout = Layout::new([
            Mount::hidden("/home"),
            Mount::read("/opt/jdk"),
            Mount::write("/home/ada/.cargo"),
            Mount::read("/home/ada/.cargo"),
            Mount::read("/home/ada/.cargo/bin"),
            Mount::write("/home/ada/.cargo/registry"),
            Mount::new("/home/ada/.cargo/config.toml", MountKind::RedactedCopy),
            Mount::protected("/etc/hosts"),
        ]);
        assert_eq!(paths(&layout), ["/home", "/home/ada/.cargo"]);
        assert_eq!(
            layout.access(Path::new("/home/ada/.cargo/bin")),
            Access::Write
        );
    }
}
