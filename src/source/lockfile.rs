//! Which release a name means in a project.

mod cargo;
mod node;
mod package_json;
mod python;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use ralph_files::encoding;
use ralph_model::text;

use super::{Ecosystem, Error, Package, Request, at};

const MAX_BYTES: u64 = 64 << 20;
/// How far below the root the parts of a project are looked for.
const MAX_DEPTH: usize = 3;

/// A package as a lock file has it.
#[derive(Clone, Debug)]
struct Pin {
    name: String,
    version: String,
    /// The project depends on it itself, as far as its files tell.
    is_direct: bool,
    /// Not from a path, a repository or an address.
    is_published: bool,
}

/// Takes a lock file's text, and its folder.
type Reader = fn(&str, &Path) -> Result<Vec<Pin>, String>;

/// Of an ecosystem's files in one folder, the first that has the name counts.
const LOCKS: [(&str, Ecosystem, Reader); 7] = [
    ("Cargo.lock", Ecosystem::Cargo, |text, _| cargo::lock(text)),
    ("npm-shrinkwrap.json", Ecosystem::Npm, |text, _| {
        node::npm(text)
    }),
    ("package-lock.json", Ecosystem::Npm, |text, _| {
        node::npm(text)
    }),
    ("pnpm-lock.yaml", Ecosystem::Npm, |text, _| node::pnpm(text)),
    ("yarn.lock", Ecosystem::Npm, node::yarn),
    ("uv.lock", Ecosystem::Pip, |text, _| python::lock(text)),
    ("poetry.lock", Ecosystem::Pip, |text, _| python::lock(text)),
];

const MANIFESTS: [(&str, Ecosystem); 4] = [
    ("Cargo.toml", Ecosystem::Cargo),
    ("package.json", Ecosystem::Npm),
    ("pyproject.toml", Ecosystem::Pip),
    ("setup.py", Ecosystem::Pip),
];

#[derive(Clone, Debug)]
pub struct Choice {
    pub package: Package,
    /// The other versions in the same lock file.
    pub others: Vec<String>,
    /// The part of the project that uses it.
    pub(super) folder: PathBuf,
}

/// Looks in `dir`, then in the folders above it up to `root`, then in the rest of the project.
pub fn choose(
    request: &Request,
    only: Option<Ecosystem>,
    root: &Path,
    dir: &Path,
) -> Result<Choice, Error> {
    let is_wanted = |ecosystem: Ecosystem| only.is_none_or(|only| only == ecosystem);
    let mut used = BTreeSet::from_iter(only);
    let mut unreadable = None;
    for folder in folders(root, dir) {
        let mut found: Vec<(Ecosystem, Vec<Pin>)> = Vec::new();
        for (file, ecosystem, reader) in
            locks(&folder).filter(|(_, ecosystem, _)| is_wanted(*ecosystem))
        {
            used.insert(ecosystem);
            // A broken file matters only if no other has the answer.
            let mut pins = read(&file, &folder, reader)
                .map_err(|error| unreadable = Some(error))
                .unwrap_or_default();
            pins.retain(|pin| {
                ecosystem.fold(&pin.name) == ecosystem.fold(&request.name) && fits(pin, request)
            });
            if !pins.is_empty() && found.iter().all(|(other, _)| *other != ecosystem) {
                found.push((ecosystem, pins));
            }
        }
        match found.as_mut_slice() {
            [] => {}
            [(ecosystem, pins)] => return best(*ecosystem, pins, request, folder),
            _ => {
                return Err(undecided(
                    request,
                    found.iter().map(|(ecosystem, _)| *ecosystem),
                ));
            }
        }
        let manifests = MANIFESTS
            .iter()
            .filter(|(name, it)| is_wanted(*it) && folder.join(name).is_file());
        used.extend(manifests.map(|(_, ecosystem)| *ecosystem));
    }
    let Request { name, version } = request;
    let Some(version) = version else {
        let unknown =
            format!("no lock file of this project pins `{name}`; give a version: `{name}@VERSION`");
        return Err(unreadable.unwrap_or(Error::Refused(unknown)));
    };
    let ecosystem = match used.first() {
        _ if name.starts_with('@') && only.is_none() => Ecosystem::Npm,
        Some(&sole) if used.len() == 1 => sole,
        Some(_) => return Err(undecided(request, used)),
        None => return Err(undecided(request, Ecosystem::ALL)),
    };
    Ok(Choice {
        package: Package::new(ecosystem, name, version)?,
        others: Vec::new(),
        folder: dir.to_owned(),
    })
}

fn folders(root: &Path, dir: &Path) -> Vec<PathBuf> {
    let above: Vec<_> = dir
        .ancestors()
        .take_while(|folder| folder.starts_with(root))
        .collect();
    let walk = ignore::WalkBuilder::new(root)
        .max_depth(Some(MAX_DEPTH))
        .filter_entry(|entry| {
            entry.file_name() != "node_modules" && entry.file_type().is_some_and(|it| it.is_dir())
        })
        .build();
    let rest = walk
        .flatten()
        .map(ignore::DirEntry::into_path)
        .filter(|path| !above.contains(&path.as_path()));
    let mut rest: Vec<_> = rest.collect();
    rest.sort_by_cached_key(|path| {
        (
            !path.starts_with(dir),
            path.components().count(),
            path.clone(),
        )
    });
    above.into_iter().map(Path::to_owned).chain(rest).collect()
}

fn locks(folder: &Path) -> impl Iterator<Item = (PathBuf, Ecosystem, Reader)> {
    let is_requirements = |file: &PathBuf| {
        let name = file.strip_prefix(folder).unwrap_or(file).to_string_lossy();
        name.contains("requirements") && (name.ends_with(".txt") || name.ends_with(".lock"))
    };
    let files = [folder.to_owned(), folder.join("requirements")]
        .map(fs::read_dir)
        .into_iter()
        .flatten();
    let mut lists: Vec<_> = files
        .flatten()
        .flatten()
        .map(|file| file.path())
        .filter(is_requirements)
        .collect();
    // `requirements.txt` goes before `requirements-dev.txt`.
    lists.sort_by_cached_key(|file| (file.as_os_str().len(), file.clone()));
    let requirements: Reader = |text, _| python::requirements(text);
    let lists = lists
        .into_iter()
        .map(move |file| (file, Ecosystem::Pip, requirements));
    let named = LOCKS.map(|(name, ecosystem, reader)| (folder.join(name), ecosystem, reader));
    named
        .into_iter()
        .chain(lists)
        .filter(|(file, ..)| file.is_file())
}

fn read(file: &Path, folder: &Path, reader: Reader) -> Result<Vec<Pin>, Error> {
    let pins = if file.metadata().map_err(at(file))?.len() > MAX_BYTES {
        Err(format!("it is over {} MiB", MAX_BYTES >> 20))
    } else {
        encoding::decode(&fs::read(file).map_err(at(file))?)
            .map_err(|error| error.to_string())
            .and_then(|text| reader(&text, folder))
    };
    pins.map_err(|cause| {
        let file = file.display();
        let cause = text::line(&cause, 300);
        Error::Refused(format!(
            "cannot read {file}: {cause}; mend it, or give a version: `NAME@VERSION`"
        ))
    })
}

/// `1.2` fits `1.2.3`.
fn fits(pin: &Pin, request: &Request) -> bool {
    let rest = |wanted: &String| pin.version.strip_prefix(wanted.as_str());
    request
        .version
        .iter()
        .all(|it| rest(it).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '+'])))
}

/// The version that was asked for, else the one that the project depends on itself, else the highest.
fn best(
    ecosystem: Ecosystem,
    pins: &mut [Pin],
    request: &Request,
    folder: PathBuf,
) -> Result<Choice, Error> {
    pins.sort_by_cached_key(|pin| {
        let numbers: Vec<_> = pin
            .version
            .split('.')
            .map(|part| part.parse::<u64>().ok())
            .collect();
        Reverse((
            request.version.as_ref() == Some(&pin.version),
            pin.is_direct,
            numbers,
            pin.is_published,
        ))
    });
    let pin = &pins[0];
    if !pin.is_published {
        return Err(Error::Refused(format!(
            "the project takes `{}` from a path, a repository or a registry of its own, so a published \
             release may differ; read it where the lock file in {} points",
            request.name,
            folder.display()
        )));
    }
    let others = pins
        .iter()
        .filter(|other| other.is_published && other.version != pin.version);
    let others = others
        .map(|other| other.version.clone())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect();
    Ok(Choice {
        package: Package::new(ecosystem, &pin.name, &pin.version)?,
        others,
        folder,
    })
}

fn undecided(request: &Request, ecosystems: impl IntoIterator<Item = Ecosystem>) -> Error {
    let flags: Vec<_> = ecosystems
        .into_iter()
        .map(|it| format!("`--from {}`", it.name()))
        .collect();
    Error::Refused(format!(
        "it is not clear which `{}` is meant; add {}",
        request.name,
        flags.join(" or ")
    ))
}

/// A TOML lock file.
#[derive(serde::Deserialize)]
struct Packages<T> {
    #[serde(default = "Vec::new")]
    package: Vec<T>,
}

fn toml_packages<T: serde::de::DeserializeOwned>(text: &str) -> Result<Vec<T>, String> {
    toml::from_str::<Packages<T>>(text)
        .map(|lock| lock.package)
        .map_err(|error| error.to_string())
}
