//! Keeping an agent's own commits out of `refs/ralph/` if they hold a secret, since `git push --mirror` sends those.
//!
//! Such commits go into a pack file in `.git/ralph/withheld`. The ref saves the rest, and says where they are.

use std::collections::{BTreeMap, BTreeSet};

use ralph_model::Oid;

use super::WITHHELD;
use crate::command::Git;
use crate::disk;
use crate::error::Result;
use crate::repo::Repo;
use crate::repo::reflog::TURN_DOMAIN;
use crate::screening::Screener;

/// How far back a turn's commits are looked for.
const MAX_COMMITS: usize = 5_000;
/// Commits whose changes are longer are not searched, and are withheld.
const LONGEST_PATCH: usize = 64 << 20;

/// The commit that a ref under `refs/ralph/` is to point at.
pub(super) struct Rescue {
    pub tree: Oid,
    pub parents: Vec<Oid>,
    pub message: String,
}

/// Commits that turns made, and the others' commits that they are on top of.
#[derive(Default)]
struct Ancestry {
    own: Vec<Oid>,
    below: Vec<Oid>,
}

impl Repo {
    /// Takes the turns' commits out of the ancestors of `rescue`, if any of those holds a secret.
    pub(super) fn withhold_secret_commits(&self, rescue: &mut Rescue) -> Result<()> {
        let Ancestry { own, below } = self.ancestry(&rescue.parents)?;
        if own.is_empty() {
            return Ok(());
        }
        let clean_tree = below
            .first()
            .map_or_else(|| self.empty_tree(), |commit| self.tree_of(commit))?;
        let git = self.git("diff-tree --stdin --always --root -m --pretty=raw");
        let history = git.input(lines("", &own));
        let Some(why) = self.reason_to_withhold(history, &clean_tree)? else {
            return Ok(());
        };

        let folder = self.common_dir.join(WITHHELD).join("commits");
        disk::create_private_folder(&folder)?;
        let git = self.git("pack-objects --revs -q").arg(folder.join("pack"));
        let pack = git.input(lines("", &own) + &lines("^", &below)).text()?;
        let file = folder.join(format!("pack-{pack}.pack"));
        let tips = rescue.parents.iter().filter(|it| own.contains(it));
        let changes = self.git("diff-tree").oids([&clean_tree, &rescue.tree]);
        let has_secret = self.reason_to_withhold(changes, &clean_tree)?.is_some();
        // A snapshot has been screened already, by the run's own rules. The tree of a commit has not.
        let trees = tips.clone().map(|tip| self.tree_of(tip));
        let trees = trees.collect::<Result<Vec<_>>>()?;
        if has_secret && trees.contains(&rescue.tree) {
            rescue.tree = clean_tree;
        }
        rescue.message = format!(
            "{}\n\nThe agent's commits {why}, so no ref has them. They are in\n{}\n\n\
             To have them back, give that file to `git unpack-objects`, and make a branch at {}.",
            rescue.message,
            file.display(),
            tips.map(Oid::as_str).collect::<Vec<_>>().join(" or ")
        );
        rescue.parents = below;
        Ok(())
    }

    /// Returns why no ref may hold the changes that `diff_tree` lists, given what the tree `public` holds already.
    fn reason_to_withhold(&self, diff_tree: Git, public: &Oid) -> Result<Option<String>> {
        let patch = diff_tree
            .args(["-r", "-U0", "--text", "--no-ext-diff", "--no-textconv"])
            .head(LONGEST_PATCH)?;
        if patch.len() == LONGEST_PATCH {
            return Ok(Some("are too large to be searched for secrets".to_owned()));
        }
        let redacted =
            Screener::new(&self.program.env).redact(self, &patch, &|| Ok(public.clone()))?;
        Ok(redacted.map(|(_, reason)| format!("hold {reason}")))
    }

    /// Walks back from `tips` for as long as the commits were made by turns.
    fn ancestry(&self, tips: &[Oid]) -> Result<Ancestry> {
        let mut ancestry = Ancestry::default();
        if tips.is_empty() || self.commits_by_turns(tips, "--no-walk")?.is_empty() {
            return Ok(ancestry);
        }
        let parents = self.commits_by_turns(tips, &format!("--max-count={MAX_COMMITS}"))?;
        let mut seen = BTreeSet::new();
        let mut pending: Vec<_> = tips.iter().rev().collect();
        while let Some(commit) = pending.pop() {
            match parents.get(commit) {
                _ if !seen.insert(commit) => {}
                Some(parents) => {
                    ancestry.own.push(commit.clone());
                    pending.extend(parents.iter().rev());
                }
                None => ancestry.below.push(commit.clone()),
            }
        }
        Ok(ancestry)
    }

    /// Returns the parents of each commit that a turn made, among those that `rev-list` gives with this `limit`.
    fn commits_by_turns(&self, tips: &[Oid], limit: &str) -> Result<BTreeMap<Oid, Vec<Oid>>> {
        let git = self.git("rev-list --no-commit-header --format=%H%x00%P%x00%ce");
        let listed = git.arg(limit).oids(tips).arg("--").text()?;
        let parse = |line: &str| {
            let mut fields = line.split('\0');
            let commit = fields.next()?.into();
            let parents = fields.next()?.split_whitespace().map(Oid::from).collect();
            line.ends_with(TURN_DOMAIN).then_some((commit, parents))
        };
        Ok(listed.lines().filter_map(parse).collect())
    }
}

fn lines(prefix: &str, commits: &[Oid]) -> String {
    commits.iter().map(|it| format!("{prefix}{it}\n")).collect()
}
