//! Bubblewrap's command line. It uses nothing that version 0.6 lacks.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::fd::{OwnedFd, RawFd};
use std::path::Path;

use ralph_model::sandbox::{Layout, MountKind, without_credentials};
use rustix::fs::{MemfdFlags, memfd_create};

/// As root, the program could undo the mounts if it kept its capabilities.
const BASE: &str = "--unshare-user --unshare-pid --unshare-ipc --cap-drop ALL --ro-bind / / --dev /dev --proc /proc";

pub struct Arguments {
    pub words: Vec<OsString>,
    /// What bubblewrap copies into the sandbox, each with the descriptor that it must have.
    pub files: Vec<(OwnedFd, RawFd)>,
    /// `None` if no descriptor can be passed.
    next_descriptor: Option<RawFd>,
}

impl Arguments {
    pub fn new(bwrap: OsString, first_descriptor: Option<RawFd>) -> Self {
        let mut arguments = Self {
            words: vec![bwrap],
            files: Vec::new(),
            next_descriptor: first_descriptor,
        };
        arguments.push(BASE.split(' '));
        arguments
    }

    pub fn push(&mut self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) {
        let words = words.into_iter().map(|word| word.as_ref().to_owned());
        self.words.extend(words);
    }

    /// Blocking.
    pub fn mount_all(&mut self, layout: &Layout) -> io::Result<()> {
        for (path, kind) in layout.iter() {
            let parent = path.parent().and_then(|it| layout.covering(it));
            let is_in_hidden = matches!(parent, Some((_, MountKind::Hidden)));
            match kind {
                MountKind::Hidden if path.is_dir() => {
                    // Each mount costs time, and a plain folder will do in one that is empty already.
                    self.push([if is_in_hidden { "--dir" } else { "--tmpfs" }]);
                    self.push([path]);
                }
                MountKind::Hidden if is_in_hidden => {}
                MountKind::Hidden => self.pair("--ro-bind", "/dev/null".as_ref(), path),
                // The user may remove a path at any time.
                MountKind::Read | MountKind::Protected => self.pair("--ro-bind-try", path, path),
                MountKind::Write => self.pair("--bind-try", path, path),
                MountKind::ReadFrom(source) => self.pair("--ro-bind-try", source, path),
                MountKind::WriteTo(source) => self.pair("--bind", source, path),
                MountKind::Link(target) => self.pair("--symlink", target, path),
                MountKind::Text(text) => self.write(path, text.as_bytes())?,
                MountKind::Copy | MountKind::RedactedCopy => {
                    // What the user cannot read is of no use to the program either.
                    let Some(Ok(mut bytes)) = path.is_file().then(|| fs::read(path)) else {
                        continue;
                    };
                    if *kind == MountKind::RedactedCopy {
                        bytes = without_credentials(&String::from_utf8_lossy(&bytes)).into();
                    }
                    self.write(path, &bytes)?;
                }
            }
        }
        Ok(())
    }

    /// Puts the running program at `path`, even if an upgrade has replaced its file.
    pub fn mount_program(&mut self, program: &Path, path: &Path) -> io::Result<()> {
        match fs::read_link(program)? {
            file if file.exists() => self.pair("--ro-bind", &file, path),
            _ => self.copy(File::open(program)?, "0700", path),
        }
        Ok(())
    }

    fn pair(&mut self, option: &str, source: &Path, path: &Path) {
        self.push([option.as_ref(), source, path]);
    }

    fn write(&mut self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut file = File::from(memfd_create("ralph", MemfdFlags::CLOEXEC)?);
        file.write_all(bytes)?;
        file.rewind()?;
        self.copy(file, "0600", path);
        Ok(())
    }

    fn copy(&mut self, file: File, mode: &str, path: &Path) {
        let Some(descriptor) = self.next_descriptor else {
            return;
        };
        self.next_descriptor = Some(descriptor + 1);
        self.files.push((file.into(), descriptor));
        self.push(["--perms", mode, "--file", &descriptor.to_string()]);
        self.push([path]);
    }
}
