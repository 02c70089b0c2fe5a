//! A `package.json`, and the workspace that it is part of.

use serde_json::Value;

use super::folder::{Folder, strings};
use crate::yaml;

const MANIFEST: &str = "package.json";

pub struct NodePackage {
    pub folder: Folder,
    pub manifest: Value,
}

impl NodePackage {
    pub fn read(folder: &Folder) -> Option<Self> {
        let manifest = folder
            .has(MANIFEST)
            .then(|| folder.json(MANIFEST))
            .filter(Value::is_object)?;
        Some(Self {
            folder: folder.clone(),
            manifest,
        })
    }

    /// Returns a script's text, unless that is blank or the placeholder that `npm init` writes.
    pub fn script(&self, name: &str) -> Option<&str> {
        let script = self.manifest["scripts"][name].as_str();
        script.filter(|script| !script.trim().is_empty() && !script.contains("no test specified"))
    }

    pub fn depends_on(&self, name: &str) -> bool {
        ["dependencies", "devDependencies"]
            .iter()
            .any(|list| !self.manifest[list][name].is_null())
    }
}

/// Returns the root of the workspace that has `folder` as a member.
pub fn workspace_root(folder: &Folder) -> Option<Folder> {
    folder
        .ancestors()
        .find(|root| folder.matches(root, member_globs(root).iter().map(String::as_str)))
}

fn member_globs(root: &Folder) -> Vec<String> {
    let declared = &root.json(MANIFEST)["workspaces"];
    let mut globs: Vec<_> = strings(declared)
        .chain(strings(&declared["packages"]))
        .map(str::to_owned)
        .collect();
    if let Ok(pnpm) = yaml::parse(&root.text("pnpm-workspace.yaml")) {
        globs.extend(
            pnpm.get("packages")
                .into_iter()
                .flat_map(yaml::Node::texts)
                .map(str::to_owned),
        );
    }
    globs
}

/// Returns the members of the workspace at `root`; only the one called `filter`, if there is one.
pub fn members(root: &Folder, filter: Option<&str>) -> Vec<NodePackage> {
    let globs = member_globs(root);
    let folders = root
        .with_subprojects()
        .into_iter()
        .filter(|folder| folder.has(MANIFEST));
    let folders = folders.filter(|folder| folder.matches(root, globs.iter().map(String::as_str)));
    let (named, others): (Vec<_>, _) = folders
        .filter_map(|folder| NodePackage::read(&folder))
        .partition(|package| {
            filter.is_some_and(|it| {
                package.manifest["name"] == it || root.join(it).as_ref() == Some(&package.folder)
            })
        });
    if named.is_empty() { others } else { named }
}
