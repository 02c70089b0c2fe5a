//! `ralph source`

use anyhow::{Context, Result};
use ralph_model::text;

use crate::client::Client;
use crate::render::{self, Table};
use crate::source::{Cached, Ecosystem, Requirement, SourceCache};
use crate::{output, source};

/// Print the folder with a library's source, at the version in the project's lock file
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true))]
pub struct SourceCommand {
    /// A crate, an npm package or a Python package
    #[arg(value_name = "NAME[@VERSION]", group = "what")]
    library: Option<Requirement>,
    /// Where it is from, if the project leaves a doubt
    #[arg(long, value_name = "cargo|npm|pip", conflicts_with_all = ["list", "clean"])]
    from: Option<Ecosystem>,
    /// List what is in the cache, the most recently used first
    #[arg(long, group = "what")]
    list: bool,
    /// Empty the cache
    #[arg(long, group = "what")]
    clean: bool,
}

impl SourceCommand {
    pub async fn run(self, client: &Client) -> Result<()> {
        let root = client.project().await?;
        let answer = client.blocking(move |Client { home, env, dir, .. }| {
            let cache = SourceCache::of(&home);
            let request = match self.library {
                Some(request) => request,
                None if self.list => return Ok(listing(&cache.list()?)),
                None => return Ok(removal(&cache.clean()?)),
            };
            let choice = source::choose(&request, self.from, &root, &dir)?;
            if !choice.others.is_empty() {
                let package = &choice.package;
                let others = text::first_few(&choice.others);
                output::warning(format!(
                    "this is {package}; the lock file also has {others}"
                ));
            }
            home.create()
                .with_context(|| format!("cannot make {}", home.root().display()))?;
            Ok(source::fetch(&choice, &cache, &env)?.display().to_string())
        });
        output::say(answer.await?);
        Ok(())
    }
}

fn listing(packages: &[Cached]) -> String {
    if packages.is_empty() {
        return "The cache is empty.".to_owned();
    }
    let mut table = Table::default();
    for cached in packages {
        table.row(&[
            &cached.package.ecosystem().name(),
            &cached.package,
            &megabytes(cached.bytes),
            &render::path(&cached.folder),
        ]);
    }
    table.render(None)
}

fn removal(packages: &[Cached]) -> String {
    let bytes = packages.iter().map(|cached| cached.bytes).sum();
    let libraries = text::count(packages.len(), "library", "libraries");
    format!("Removed {libraries}, {}.", megabytes(bytes))
}

fn megabytes(bytes: u64) -> String {
    format!("{:.2} MB", bytes as f64 / 1e6)
}
