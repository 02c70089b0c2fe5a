//! Deno.

use super::{Folder, Suggestions, node};
use crate::detect::calls::tasks::deno_settings;
use crate::detect::{CheckKind, calls};

pub fn detect(folder: &Folder) -> Option<Suggestions> {
    let own = deno_settings(folder)?;
    let is_member = folder
        .ancestors()
        .filter_map(|root| deno_settings(&root))
        .any(|it| !it["workspace"].is_null());
    // A Node package may have the file only to publish to JSR.
    if is_member || own["tasks"]["test"].is_null() && node::has_test_script(folder) {
        return None;
    }
    let mut found = Suggestions::default();
    for kind in CheckKind::ALL {
        let also: &[&str] = if kind == CheckKind::Types {
            &["check"]
        } else {
            &[]
        };
        let tasks = kind
            .script_names()
            .iter()
            .chain(also)
            .filter(|name| !own["tasks"][name].is_null());
        let scripted = tasks
            .map(|name| format!("deno task {name}"))
            .find(|it| calls::is_suitable(folder, it));
        match (scripted, kind) {
            (Some(command), _) => found.add(kind, command),
            (None, CheckKind::Lint) if !own["lint"].is_null() => found.add(kind, "deno lint"),
            (None, CheckKind::Test) if folder.files().any(|file| node::is_test_file(&file)) => {
                found.add(kind, "deno test --allow-all");
            }
            (None, _) => {}
        }
    }
    Some(found)
}
