//! The modules of a crate and the paths that each one names. Test code is left out.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use syn::visit::{self, Visit};
use syn::{Attribute, Item, UseTree};

/// The segments of a path. One within the crate begins with `crate`.
pub type Segments = Vec<String>;

#[derive(Default)]
struct Module {
    /// What each `use` brings into scope.
    imports: BTreeMap<String, Segments>,
    paths: Vec<Segments>,
}

pub struct Crate {
    pub name: String,
    pub manifest: PathBuf,
    modules: BTreeMap<Segments, Module>,
}

impl Crate {
    /// The program, named `ralph`, and each crate under `crates/`, named as its folder is.
    pub fn all() -> Vec<Self> {
        let mut all = vec![Self::read("ralph", Path::new("."), "main.rs")];
        for entry in fs::read_dir("crates").expect("the crates") {
            let entry = entry.expect("a crate");
            let name = entry.file_name();
            all.push(Self::read(&name.to_string_lossy(), &entry.path(), "lib.rs"));
        }
        all
    }

    fn read(name: &str, folder: &Path, root: &str) -> Self {
        let mut found = Self {
            name: name.to_owned(),
            manifest: folder.join("Cargo.toml"),
            modules: BTreeMap::new(),
        };
        let source = folder.join("src");
        found.add(
            vec!["crate".to_owned()],
            &parse(&source.join(root)),
            &source,
        );
        found
    }

    /// Adds a module with all its descendants, whose files are in `folder`.
    fn add(&mut self, path: Segments, items: &[Item], folder: &Path) {
        let mut module = Module::default();
        for item in items {
            match item {
                Item::Mod(child) if !is_test(&child.attrs) => {
                    let name = child.ident.to_string();
                    let folder = folder.join(&name);
                    let items = match &child.content {
                        Some((_, items)) => items.clone(),
                        None if folder.join("mod.rs").exists() => parse(&folder.join("mod.rs")),
                        None => parse(&folder.with_extension("rs")),
                    };
                    self.add([&path[..], &[name]].concat(), &items, &folder);
                }
                _ => module.visit_item(item),
            }
        }
        self.modules.insert(path, module);
    }

    /// Each module with each path that it names, followed through imports and re-exports.
    pub fn references(&self) -> impl Iterator<Item = (&Segments, Segments)> {
        self.modules.iter().flat_map(move |(from, module)| {
            let resolve = move |path: &Segments| (from, self.resolve(from, path));
            module.paths.iter().map(resolve)
        })
    }

    pub fn is_module(&self, path: &[String]) -> bool {
        self.modules.contains_key(path)
    }

    fn resolve(&self, from: &[String], path: &[String]) -> Segments {
        let mut at = from.to_vec();
        for (index, segment) in path.iter().enumerate() {
            let child = [&at[..], std::slice::from_ref(segment)].concat();
            let import = self.modules.get(&at).and_then(|it| it.imports.get(segment));
            at = match (segment.as_str(), import) {
                ("crate", _) => vec![segment.clone()],
                ("self", _) => at,
                ("super", _) => at[..at.len() - 1].to_vec(),
                _ if self.is_module(&child) => child,
                // As in `use anyhow::anyhow`.
                (_, Some(target)) if target[0] == *segment => return path.to_vec(),
                (_, Some(target)) => self.resolve(&at, target),
                _ if index == 0 => return path.to_vec(),
                _ => child,
            };
        }
        at
    }
}

fn parse(file: &Path) -> Vec<Item> {
    let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{file:?}: {error}"));
    syn::parse_file(&text).expect("valid Rust").items
}

fn is_test(attributes: &[Attribute]) -> bool {
    let mut lists = attributes
        .iter()
        .filter_map(|it| it.meta.require_list().ok());
    lists.any(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test")
}

impl Module {
    fn import(&mut self, mut path: Segments, tree: &UseTree) {
        let (name, alias) = match tree {
            UseTree::Path(inner) => {
                path.push(inner.ident.to_string());
                return self.import(path, &inner.tree);
            }
            UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .for_each(|it| self.import(path.clone(), it));
            }
            UseTree::Glob(_) => return self.paths.push(path),
            UseTree::Name(leaf) => (&leaf.ident, None),
            UseTree::Rename(leaf) => (&leaf.ident, Some(leaf.rename.to_string())),
        };
        if name != "self" {
            path.push(name.to_string());
        }
        let alias = alias.unwrap_or_else(|| path[path.len() - 1].clone());
        self.imports.insert(alias, path.clone());
        self.paths.push(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Use(it) if !is_test(&it.attrs) => self.import(Vec::new(), &it.tree),
            Item::Use(_) | Item::Mod(_) => {}
            Item::Fn(it) if is_test(&it.attrs) => {}
            Item::Impl(it) if is_test(&it.attrs) => {}
            _ => visit::visit_item(self, item),
        }
    }

    /// `pub(in path)` uses nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        // A lone name is a variable, or has a `use` of its own.
        if path.segments.len() > 1 {
            let segments = path.segments.iter().map(|it| it.ident.to_string());
            self.paths.push(segments.collect());
        }
        visit::visit_path(self, path);
    }
}
