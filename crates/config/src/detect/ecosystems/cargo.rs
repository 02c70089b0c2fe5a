//! Cargo.

use super::Suggestions;
use crate::detect::folder::{Folder, strings};
use crate::detect::{CheckKind, ci};

const MANIFEST: &str = "Cargo.toml";

pub fn detect(folder: &Folder) -> Option<Suggestions> {
    let manifest = folder.has(MANIFEST).then(|| folder.toml(MANIFEST))?;
    let is_workspace = !manifest["workspace"].is_null();
    if !is_workspace && folder.ancestors().any(|root| is_member(folder, &root)) {
        return None;
    }
    let scope = if is_workspace { " --workspace" } else { "" };
    let has_lints = [&manifest, &manifest["workspace"]]
        .iter()
        .any(|it| !it["lints"]["clippy"].is_null());
    let mut found = Suggestions::default();
    if has_lints || folder.has_any(&["clippy.toml", ".clippy.toml"]) || ci::runs(folder, "clippy") {
        found.add(
            CheckKind::Lint,
            format!("cargo clippy{scope} --all-targets -- -D warnings"),
        );
    }
    found.add(CheckKind::Test, format!("cargo test{scope}"));
    Some(found)
}

/// Whether `package` is in the workspace at `root`. Cargo builds a package below a workspace's root
/// only as a member, unless the root excludes it.
fn is_member(package: &Folder, root: &Folder) -> bool {
    let workspace = &root.toml(MANIFEST)["workspace"];
    let mut excluded = strings(&workspace["exclude"]).filter_map(|path| root.join(path));
    !workspace.is_null() && !excluded.any(|it| *package == it || package.is_below(&it))
}
