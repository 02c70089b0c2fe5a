//! `ralph run --dry-run`

use anyhow::Result;
use ralph_model::event::Launch;
use ralph_model::goal::Goal;
use ralph_model::plan::Plan;
use ralph_model::settings::RunOptions;
use ralph_model::status::StoryCounts;
use serde_json::{Value, json};

use crate::client::Client;
use crate::{exit, output, render};

/// Returns what would be launched. A failed preflight becomes one of its warnings.
pub async fn resolve(client: &Client, options: RunOptions) -> Result<Launch> {
    let resolve = move |Client { env, .. }| {
        let mut launch = ralph_executor::resolve(&options, &env)?;
        let refused = |error| {
            vec![format!(
                "the run would not start: {}",
                exit::explain(&error)
            )]
        };
        let warnings = ralph_executor::preflight(&launch, &env).unwrap_or_else(refused);
        launch.warnings.extend(warnings);
        Ok(launch)
    };
    client.blocking(resolve).await
}

pub fn as_json(launch: &Launch) -> Value {
    let Launch { settings, goal, .. } = launch;
    let stories = goal.plan().map_or(&[][..], |plan| &plan.stories);
    let done = stories.iter().filter(|story| story.done).count();
    let gates = settings
        .gates
        .iter()
        .map(|gate| json!({"name": gate.name, "command": gate.command}));
    let order = goal
        .plan()
        .into_iter()
        .flat_map(Plan::schedule)
        .map(|it| json!({"id": it.id, "title": it.title, "depends_on": it.depends_on}));
    json!({
        "project": launch.project.to_string_lossy(),
        "branch": launch.branch,
        "file": goal.file().map(|file| file.to_string_lossy()),
        "agent": settings.agent.name,
        "accounts": settings.accounts(),
        "stories": StoryCounts { total: stories.len(), done, blocked: 0 },
        "next": first_work(goal).map(|(id, _)| id),
        "order": Value::from_iter(order),
        "gates": Value::from_iter(gates),
        "hats": settings.hats.as_ref().map(render::hats::json),
        "until": settings.limits.until,
        "warnings": launch.warnings,
    })
}

pub fn print(launch: &Launch) {
    let width = output::width();
    let title = "Dry run: nothing is run or changed";
    output::say(render::launch::opening(title, launch, width));
    if let Some(hats) = &launch.settings.hats {
        output::paragraph(render::hats::graph(hats));
    }
    let schedule = launch.goal.plan().map(Plan::schedule).unwrap_or_default();
    if !schedule.is_empty() {
        output::paragraph(render::launch::schedule(&schedule, width));
    } else if let Some((id, title)) = first_work(&launch.goal) {
        let first = render::name(format!("{id}: {title}"));
        output::paragraph(format!("First would be {first}"));
    }
}

/// Returns the id and title of the story, or else the PRD, that would be worked on first.
fn first_work(goal: &Goal) -> Option<(&str, &str)> {
    if let Some(plan) = goal.plan() {
        let story = *plan.schedule().first()?;
        return Some((story.id.as_str(), &story.title));
    }
    let Goal::Planned(planned) = goal else {
        return None;
    };
    let prd = planned.roadmap()?.next_prd()?;
    Some((prd.id.as_str(), &prd.title))
}
