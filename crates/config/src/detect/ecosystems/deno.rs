//! Deno.

use super::{Folder, Found, node};
use crate::detect::calls::tasks::deno_settings;
use crate::detect::{Kind, calls};

pub fn detect(folder: &Folder) -> Option<Found> {
    let own = deno_settings(folder)?;
    let is_member = folder
        .ancestors()
        .filter_map(|root| deno_settings(&root))
        .any(|it| !it["workspace"].is_null());
    // A Node package may have the file only to publish to JSR.
    if is_member || own["tasks"]["test"].is_null() && node::has_test_script(folder) {
        return None;
    }
    let mut found = Found::default();
    for kind in Kind::ALL {
        let also: &[&str] = if kind == Kind::Types { &["check"] } else { &[] };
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
            (None, Kind::Lint) if !own["lint"].is_null() => found.add(kind, "deno lint"),
            (None, Kind::Test) if folder.files().any(|file| node::is_test_file(&file)) => {
                found.add(kind, "deno test --allow-all");
            }
            (None, _) => {}
        }
    }
    Some(found)
}
