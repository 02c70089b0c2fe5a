//! Choosing a package's release from the project's lock files.

mod cargo;
mod node;
mod package_json;
mod pnpm;
mod python;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use ralph_files::encoding;
use ralph_model::text;

use super::{Ecosystem, Release, Requirement, disk_error, files_in};

const MAX_BYTES: u64 = 64 << 20;
/// How far below the root the parts of a project are looked for.
const MAX_DEPTH: usize = 3;

/// A package as a lock file has it.
#[derive(Clone, Debug)]
struct LockedPackage {
    name: String,
    version: String,
    /// Whether the project's files name it as a direct dependency.
    is_direct: bool,
    /// Not from a path, a repository or an address.
    is_published: bool,
}

/// Takes a lock file's text, and its folder.
type Reader = fn(&str, &Path) -> Result<Vec<LockedPackage>>;

/// Of an ecosystem's files in one folder, the first that has the name counts.
const LOCKS: [(&str, Ecosystem, Reader); 7] = [
    ("Cargo.lock", Ecosystem::Cargo, cargo::lock),
    ("npm-shrinkwrap.json", Ecosystem::Npm, node::npm),
    ("package-lock.json", Ecosystem::Npm, node::npm),
    ("pnpm-lock.yaml", Ecosystem::Npm, pnpm::lock),
    ("yarn.lock", Ecosystem::Npm, node::yarn),
    ("uv.lock", Ecosystem::Pip, python::lock),
    ("poetry.lock", Ecosystem::Pip, python::lock),
];

const MANIFESTS: [(&str, Ecosystem); 4] = [
    ("Cargo.toml", Ecosystem::Cargo),
    ("package.json", Ecosystem::Npm),
    ("pyproject.toml", Ecosystem::Pip),
    ("setup.py", Ecosystem::Pip),
];

#[derive(Clone, Debug)]
pub struct Selection {
    pub package: Release,
    /// The other versions in the same lock file.
    pub others: Vec<String>,
    /// The part of the project that uses it.
    pub(super) folder: PathBuf,
}

/// Looks in `dir`, then in the folders above it up to `root`, then in the rest of the project.
pub fn choose(
    request: &Requirement,
    only: Option<Ecosystem>,
    root: &Path,
    dir: &Path,
) -> Result<Selection> {
    let is_allowed = |ecosystem: Ecosystem| only.is_none_or(|only| only == ecosystem);
    let mut used = BTreeSet::from_iter(only);
    let mut unreadable = None;
    for folder in folders(root, dir) {
        let mut found: Vec<(Ecosystem, Vec<LockedPackage>)> = Vec::new();
        for (file, ecosystem, reader) in
            locks(&folder).filter(|(_, ecosystem, _)| is_allowed(*ecosystem))
        {
            used.insert(ecosystem);
            // A broken file matters only if no other has the answer.
            let mut pins = read(&file, &folder, reader)
                .map_err(|error| unreadable = Some(error))
                .unwrap_or_default();
            pins.retain(|pin| {
                ecosystem.normalise(&pin.name) == ecosystem.normalise(&request.name)
                    && fits(pin, request)
            });
            if !pins.is_empty() && found.iter().all(|(other, _)| *other != ecosystem) {
                found.push((ecosystem, pins));
            }
        }
        match found.as_mut_slice() {
            [] => {}
            [(ecosystem, pins)] => return best(*ecosystem, pins, request, folder),
            _ => return Err(ambiguous(request, found.iter().map(|it| it.0))),
        }
        let manifests = MANIFESTS
            .iter()
            .filter(|(name, it)| is_allowed(*it) && folder.join(name).is_file());
        used.extend(manifests.map(|(_, ecosystem)| *ecosystem));
    }
    let Requirement { name, version } = request;
    let Some(version) = version else {
        let unknown =
            format!("no lock file of this project pins `{name}`; give a version: `{name}@VERSION`");
        return Err(unreadable.unwrap_or(anyhow!(unknown)));
    };
    let ecosystem = match used.first() {
        _ if name.starts_with('@') && only.is_none() => Ecosystem::Npm,
        Some(&sole) if used.len() == 1 => sole,
        Some(_) => return Err(ambiguous(request, used)),
        None => return Err(ambiguous(request, Ecosystem::ALL)),
    };
    Ok(Selection {
        package: Release::new(ecosystem, name, version)?,
        others: Vec::new(),
        folder: dir.to_owned(),
    })
}

fn folders(root: &Path, dir: &Path) -> Vec<PathBuf> {
    let above = Vec::from_iter(dir.ancestors().take_while(|it| it.starts_with(root)));
    let walk = ignore::WalkBuilder::new(root)
        .max_depth(Some(MAX_DEPTH))
        .filter_entry(|entry| {
            entry.file_name() != "node_modules" && entry.file_type().is_some_and(|it| it.is_dir())
        })
        .build();
    let mut rest: Vec<_> = walk.flatten().map(ignore::DirEntry::into_path).collect();
    rest.retain(|path| !above.contains(&path.as_path()));
    rest.sort_by_cached_key(|it| (!it.starts_with(dir), it.components().count(), it.clone()));
    above.into_iter().map(Path::to_owned).chain(rest).collect()
}

fn locks(folder: &Path) -> impl Iterator<Item = (PathBuf, Ecosystem, Reader)> {
    let is_requirements = |file: &PathBuf| {
        let name = file.strip_prefix(folder).unwrap_or(file).to_string_lossy();
        name.contains("requirements") && (name.ends_with(".txt") || name.ends_with(".lock"))
    };
    let mut lists: Vec<_> = files_in(folder)
        .chain(files_in(&folder.join("requirements")))
        .collect();
    lists.retain(is_requirements);
    // `requirements.txt` goes before `requirements-dev.txt`.
    lists.sort_by_cached_key(|file| (file.as_os_str().len(), file.clone()));
    let mut locks = Vec::from(LOCKS.map(|(name, kind, reader)| (folder.join(name), kind, reader)));
    for file in lists {
        locks.push((file, Ecosystem::Pip, python::requirements));
    }
    locks.into_iter().filter(|(file, ..)| file.is_file())
}

fn read(file: &Path, folder: &Path, reader: Reader) -> Result<Vec<LockedPackage>> {
    let pins = if file.metadata().map_err(disk_error(file))?.len() > MAX_BYTES {
        Err(anyhow!("it is over {} MiB", MAX_BYTES >> 20))
    } else {
        encoding::decode(&fs::read(file).map_err(disk_error(file))?)
            .map_err(Into::into)
            .and_then(|text| reader(&text, folder))
    };
    pins.map_err(|cause| {
        let file = file.display();
        let cause = text::line(&cause.to_string(), 300);
        anyhow!("cannot read {file}: {cause}; fix it, or give a version: `NAME@VERSION`")
    })
}

/// `1.2` fits `1.2.3`.
fn fits(pin: &LockedPackage, request: &Requirement) -> bool {
    let Some(prefix) = &request.version else {
        return true;
    };
    let rest = pin.version.strip_prefix(prefix);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '+']))
}

/// Chooses the version that was asked for, else the one that the project depends on itself, else the highest.
fn best(
    ecosystem: Ecosystem,
    pins: &mut [LockedPackage],
    request: &Requirement,
    folder: PathBuf,
) -> Result<Selection> {
    pins.sort_by_cached_key(|pin| {
        let numbers: Vec<Option<u64>> = pin.version.split('.').map(|it| it.parse().ok()).collect();
        let is_exact = request.version.as_ref() == Some(&pin.version);
        Reverse((is_exact, pin.is_direct, numbers, pin.is_published))
    });
    let pin = &pins[0];
    if !pin.is_published {
        bail!(
            "the project takes `{}` from a path, a repository or a registry of its own, so a published \
             release may differ; read it where the lock file in {} points",
            request.name,
            folder.display()
        );
    }
    let published = pins.iter().filter(|other| other.is_published);
    let mut others: BTreeSet<_> = published.map(|other| other.version.clone()).collect();
    others.remove(&pin.version);
    Ok(Selection {
        package: Release::new(ecosystem, &pin.name, &pin.version)?,
        others: Vec::from_iter(others),
        folder,
    })
}

fn ambiguous(
    request: &Requirement,
    ecosystems: impl IntoIterator<Item = Ecosystem>,
) -> anyhow::Error {
    let flag = |ecosystem: Ecosystem| format!("`--from {}`", ecosystem.name());
    let flags = Vec::from_iter(ecosystems.into_iter().map(flag)).join(" or ");
    let name = &request.name;
    anyhow!("it is not clear which `{name}` is meant; add {flags}")
}

/// A TOML lock file.
#[derive(serde::Deserialize)]
struct Packages<T> {
    #[serde(default = "Vec::new")]
    package: Vec<T>,
}

fn toml_packages<T: serde::de::DeserializeOwned>(text: &str) -> Result<Vec<T>> {
    Ok(toml::from_str::<Packages<T>>(text)?.package)
}
