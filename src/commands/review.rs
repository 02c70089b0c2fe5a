//! `ralph review`

use anyhow::Result;
use console::style;
use ralph_git::Repo;
use ralph_model::final_review::ReviewRequest;
use ralph_model::need::Need;
use ralph_model::settings::{RunInput, RunOptions};
use ralph_model::status::PatrolEntry;
use ralph_model::vote::DecidedBy;
use ralph_model::{Member, text};

use super::follow;
use super::shared_args::non_blank;
use crate::client::Client;
use crate::exit::{CtrlC, Exit};
use crate::output;
use crate::render::hang;

/// Have the committee review a whole branch, as it does before a run ends
///
/// Each member reads the branch's commits in a clone, from its own angle. Without --fix nothing is changed, and
/// uncommitted files are neither read nor in the way.
#[derive(clap::Args)]
pub struct ReviewCommand {
    /// [default: the branch that is checked out]
    #[arg(value_parser = non_blank)]
    branch: Option<String>,
    /// What the branch is to be merged into [default: the project's trunk, such as main]
    #[arg(long, value_name = "REF", value_parser = non_blank)]
    base: Option<String>,
    /// Put repairs to a vote, and commit those that pass it and the gates to the branch
    #[arg(long)]
    fix: bool,
}

impl ReviewCommand {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let root = client.project().await?;
        let current = client.blocking(move |client| match ralph_git::find_root(&root) {
            Some(root) => Ok(Repo::open(&root, &client.env)?.current_branch()?),
            None => Ok(None),
        });
        let current = current.await?;
        let branch = self.branch.or(current.clone());
        let branch = branch.unwrap_or_else(|| "HEAD".to_owned());
        let options = RunOptions {
            worktree: !self.fix || current.as_ref() != Some(&branch),
            input: RunInput::Review(ReviewRequest {
                branch,
                base: self.base,
                fix: self.fix,
            }),
            ..client.options()
        };
        let mut ctrl_c = CtrlC::listen()?;
        let run = client.start(options).await?;
        let exit = follow::follow(client, run.clone(), 0, &mut ctrl_c).await?;
        let run = client.status(&run).await?;
        let disputed = Vec::from_iter(run.needs.iter().filter_map(request));
        let patrols = client.patrols(&run.id).await?;
        for section in findings(&patrols).chain(disputed.iter().cloned()) {
            output::say(section);
        }
        if !self.fix && !disputed.is_empty() {
            output::say("\nWith --fix, such repairs are voted on and made.");
        }
        Ok(exit)
    }
}

/// What each member found when it last read the branch.
fn findings(patrols: &[PatrolEntry]) -> impl Iterator<Item = String> {
    Member::ALL.into_iter().filter_map(|member| {
        let patrol = patrols
            .iter()
            .rfind(|it| it.member == member && it.is_final_review())?;
        let heading = match patrol.by {
            DecidedBy::Agent => format!("{member}, on {}", patrol.topic),
            DecidedBy::Rules => format!("{member} did not read the branch"),
        };
        let concerns = patrol.concerns.iter().map(|it| format!("\nConcern: {it}"));
        Some(section(
            &heading,
            &(patrol.findings.clone() + &String::from_iter(concerns)),
        ))
    })
}

fn request(need: &Need) -> Option<String> {
    let instructions = need.instructions.as_ref()?;
    Some(section("A repair that is asked for", instructions))
}

fn section(heading: &str, quoted: &str) -> String {
    let lines = text::printable(quoted);
    let lines = lines.lines().map(|line| hang("  ", line, output::width()));
    format!(
        "\n{}\n{}",
        style(heading).bold(),
        Vec::from_iter(lines).join("\n")
    )
}
