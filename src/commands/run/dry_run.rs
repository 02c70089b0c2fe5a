//! `ralph run --dry-run`

use anyhow::Result;
use ralph_model::event::Launch;
use ralph_model::goal::Goal;
use ralph_model::plan::Plan;
use ralph_model::planning::Roadmap;
use ralph_model::settings::RunOptions;
use ralph_model::status::StoryCounts;
use serde_json::json;

use crate::client::Client;
use crate::exit::{self, Exit};
use crate::{output, render};

pub async fn dry_run(client: &Client, options: RunOptions, json: bool) -> Result<Exit> {
    let launch = client
        .blocking(move |Client { env, .. }| {
            let mut launch = ralph_executor::resolve(&options, &env)?;
            let warnings = ralph_executor::preflight(&launch, &env).unwrap_or_else(|error| {
                vec![format!(
                    "the run would not start: {}",
                    exit::explain(&error)
                )]
            });
            launch.warnings.extend(warnings);
            Ok(launch)
        })
        .await?;
    let Launch {
        project,
        branch,
        settings,
        goal,
        warnings,
        ..
    } = &launch;
    let stories = goal
        .plan()
        .map(|plan| plan.stories.as_slice())
        .unwrap_or_default();
    let schedule = goal.plan().map(Plan::schedule).unwrap_or_default();
    let next = match goal {
        Goal::Planned(venture) if goal.plan().is_none() => venture
            .roadmap()
            .and_then(Roadmap::next_prd)
            .map(|prd| (prd.id.as_str(), &prd.title)),
        _ => schedule
            .first()
            .map(|story| (story.id.as_str(), &story.title)),
    };
    if json {
        let done = stories.iter().filter(|story| story.done).count();
        let gates = settings
            .gates
            .iter()
            .map(|gate| json!({"name": gate.name, "command": gate.command}));
        let order = schedule
            .iter()
            .map(|it| json!({"id": it.id, "title": it.title, "depends_on": it.depends_on}));
        output::json(&json!({
            "project": project.to_string_lossy(),
            "branch": branch,
            "file": goal.file().map(|file| file.to_string_lossy()),
            "agent": settings.agent.name,
            "accounts": settings.accounts(),
            "stories": StoryCounts { total: stories.len(), done, blocked: 0 },
            "next": next.map(|(id, _)| id),
            "order": order.collect::<Vec<_>>(),
            "gates": gates.collect::<Vec<_>>(),
            "hats": settings.hats.as_ref().map(render::hats::json),
            "warnings": warnings,
        }))?;
    } else {
        output::say(render::launch::opening(
            "Dry run: nothing is run or changed",
            &launch,
            output::width(),
        ));
        if let Some(hats) = &settings.hats {
            output::say(format!("\n{}", render::hats::graph(hats)));
        }
        if !schedule.is_empty() {
            output::say(format!(
                "\n{}",
                render::launch::schedule(&schedule, output::width())
            ));
        } else if let Some((id, title)) = next {
            output::say(format!(
                "\nFirst would be {}",
                render::name(format!("{id}: {title}"))
            ));
        }
    }
    Ok(Exit::SUCCESS)
}
