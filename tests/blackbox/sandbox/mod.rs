//! What the sandbox stops, and what it lets through. These need bubblewrap, so they are opt-in:
//!
//! ```sh
//! cargo test --test blackbox sandbox:: -- --ignored
//! ```

mod agents;
mod clones;
mod git;
mod ignored_files;
mod limits;
mod network;
mod reach;
mod refusals;
mod settings;
mod submodules;

use crate::support::Project;

/// Returns a confined project with one story and one attempt, whose agent runs `body` and then does the work.
fn with_agent(body: &str) -> Project {
    let p = Project::with_one_attempt(1);
    p.confined().agent(&format!("{body}\nwork; claim"));
    p
}

impl Project {
    fn at_home(&self, path: &str, text: &str) -> &Self {
        self.write(self.home().join(path), text)
    }

    fn read_at_home(&self, path: &str) -> String {
        self.read(self.home().join(path))
    }
}
