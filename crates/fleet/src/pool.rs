//! The workers that a server knows of.

use ralph_model::fleet::ServerAddress;
use ralph_model::text;
use serde::Serialize;

/// The release, and the edition of the messages within it. Only workers of this version get an executor's steps.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "+1");

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct WorkerInfo {
    pub name: String,
    pub version: String,
    pub slots: u32,
    /// How many of the slots have a step.
    pub busy: u32,
}

/// A fleet as `ralph status` shows it.
#[derive(Serialize)]
pub struct FleetStatus {
    pub temporal: ServerAddress,
    pub workers: Vec<WorkerInfo>,
    /// Why no step could run now.
    pub problem: Option<String>,
}

impl WorkerInfo {
    pub fn fits(&self) -> bool {
        self.version == VERSION
    }
}

/// Says why none of `workers` takes this executor's steps, if none does.
pub fn why_none_fits(workers: &[WorkerInfo], server: &impl std::fmt::Display) -> Option<String> {
    if workers.is_empty() {
        return Some(format!(
            "no worker is connected to {server}; start one with `ralph worker --temporal {server}`"
        ));
    }
    let others = Vec::from_iter(
        workers
            .iter()
            .map(|it| format!("{} has {}", it.name, it.version)),
    );
    (!workers.iter().any(WorkerInfo::fits)).then(|| {
        format!(
            "no worker has Ralph {VERSION} ({}); install the same version everywhere",
            text::first_few(&others)
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_pool_and_other_versions_are_named() {
        let worker = |version: &str| WorkerInfo {
            name: "a:1".into(),
            version: version.into(),
            slots: 1,
            busy: 1,
        };
        let why = |workers: &[WorkerInfo]| why_none_fits(workers, &"build:7233");
        assert!(
            why(&[])
                .unwrap()
                .contains("`ralph worker --temporal build:7233`")
        );
        assert!(
            why(&[worker("9.0.0+1")])
                .unwrap()
                .contains("a:1 has 9.0.0+1")
        );
        assert_eq!(why(&[worker("9.0.0+1"), worker(VERSION)]), None);
    }
}
