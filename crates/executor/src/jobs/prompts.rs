//! Gathers what the prompt templates need. The templates bound each part, to stay well under 100 kB.

use anyhow::Result;
use ralph_config::prompt::Template;
use ralph_files::encoding;
use ralph_git::Repo;
use ralph_ipc::Home;
use ralph_model::plan::Story;
use ralph_model::planning::Workspace;
use ralph_model::query::{Entry, Inquiry};
use ralph_model::verify::{CommandFailure, Setback};
use ralph_model::work::Subject;
use ralph_model::{RunId, text};
use ralph_tasks::progress;
use serde_json::{Value, json};

use super::command::COMMAND_MARK;
use super::research_files::{self, ResearchFile};
use super::turn::hats;
use super::workdir::Workdir;
use super::{Context, memory, report_unread};
use crate::decide::{Assignment, Brief, Question};
use crate::guarded_files::notes_path;
use crate::run::InputFile;

const IMPLEMENT: Template = Template {
    name: "implement",
    text: include_str!("prompts/implement.md"),
};
const HAT: Template = Template {
    name: "hat",
    text: include_str!("prompts/hat.md"),
};
const REVIEW: Template = Template {
    name: "review",
    text: include_str!("prompts/review.md"),
};

const RESEARCH: Template = Template {
    name: "research",
    text: include_str!("prompts/research.md"),
};
const APPROACHES: Template = Template {
    name: "approaches",
    text: include_str!("prompts/approaches.md"),
};
const JUDGE: Template = Template {
    name: "judge",
    text: include_str!("prompts/judge.md"),
};
const PLAN_REVIEW: Template = Template {
    name: "plan-review",
    text: include_str!("prompts/plan-review.md"),
};

/// The instructions of the roles that need no configuration.
const ROLES: [(&str, &str); 6] = [
    ("debugger", include_str!("prompts/roles/debugger.md")),
    ("devops", include_str!("prompts/roles/devops.md")),
    ("engineer", include_str!("prompts/roles/engineer.md")),
    ("qa", include_str!("prompts/roles/qa.md")),
    ("researcher", include_str!("prompts/roles/researcher.md")),
    ("writer", include_str!("prompts/roles/writer.md")),
];

const OUTPUT_BYTES: usize = 12_000;
const PATTERNS_BYTES: usize = 8_000;
const DIFF_BYTES: usize = 40_000;

pub fn implement(
    cx: &Context,
    workdir: &Workdir,
    work: &Assignment,
    brief: &Brief,
) -> Result<String> {
    let failure = match &brief.setback {
        Some(Setback::GateFailed(failure) | Setback::HookRefused(failure)) => Some(failure),
        _ => None,
    };
    // After a refusal, the gate's latest output says more than its first.
    let red_baseline = brief.red_baseline.as_ref().map(|red| match failure {
        Some(_) => json!(red),
        None => with_output(cx, red),
    });
    let hat = cx
        .settings
        .hats
        .as_ref()
        .zip(brief.cue.as_deref())
        .map(|(all, cue)| hats::described(cx, all, cue));
    let notes = encoding::decode(workdir.guarded.notes.as_deref().unwrap_or_default())
        .inspect_err(|error| report_unread(cx, &notes_path(&cx.origin.input), error));
    let particulars = json!({
        "hat": hat,
        "guardrails": cx.settings.guardrails,
        "attempt": work.number,
        "failures_left": brief.failures_left,
        "done": brief.done,
        "later": brief.later,
        "setback": brief.setback,
        "setback_text": brief.setback.as_ref().map(Setback::to_string),
        "failure": failure.map(|failure| with_output(cx, failure)),
        "red_baseline": red_baseline,
        "guidance": brief.guidance,
        "has_work": work.number > 1 || workdir.checkout.repo().tree_of(cx.base()?)? != work.tree,
        "withheld": text::some_of(&workdir.checkout.withheld()),
        "personal": text::some_of(&workdir.checkout.personal_files()),
        "left_out": text::some_of(&workdir.checkout.left_out()),
        "notes_file": notes_path(&cx.origin.input),
        "patterns": progress::patterns(&notes.unwrap_or_default(), PATTERNS_BYTES),
        "review": cx.settings.review,
        "judges": cx.settings.judges,
        "role": work.subject.story().and_then(|story| role(cx, story.role.as_deref()?)),
        "papers": research_for(cx, work),
        "promise": cx.settings.promise,
        "memory": memory::for_prompt(cx, brief, &words_of(cx, work, brief))?,
    });
    render(
        cx,
        if hat.is_some() { &HAT } else { &IMPLEMENT },
        work,
        &brief.goal,
        particulars,
    )
}

pub fn review(
    cx: &Context,
    workdir: &Workdir,
    work: &Assignment,
    question: &Question,
) -> Result<String> {
    let bent_files = question
        .bend
        .as_ref()
        .map(|bend| bend.files.as_slice())
        .unwrap_or_default();
    let failure = question
        .bend
        .as_ref()
        .and_then(|bend| bend.failure.as_ref());
    let particulars = json!({
        "summary": question.summary,
        "diff": workdir.checkout.repo().diff(cx.base()?, &work.tree, bent_files, DIFF_BYTES)?,
        "bend": question.bend.as_ref().filter(|_| question.judge.is_none()),
        "judge": question.judge,
        "failure": failure.map(|failure| with_output(cx, failure)),
    });
    render(cx, &REVIEW, work, &question.goal, particulars)
}

pub fn inquiry(
    cx: &Context,
    repo: &Repo,
    work: &Assignment,
    inquiry: &Inquiry,
    brief: &Brief,
) -> Result<String> {
    let complaint = brief.setback.as_ref().map(Setback::to_string);
    let mut particulars = json!({ "papers": research_for(cx, work), "guidance": brief.guidance, "complaint": complaint });
    // A judge gets none, since its candidates' builders write the memory.
    if matches!(
        inquiry,
        Inquiry::Research { .. } | Inquiry::Approaches(_) | Inquiry::PlanReview { .. }
    ) {
        particulars["memory"] = json!(memory::for_prompt(cx, brief, &words_of(cx, work, brief))?);
    }
    let template = match inquiry {
        Inquiry::Planning(part) => return super::planning::prompt(cx, part, brief),
        Inquiry::Research { .. } => &RESEARCH,
        Inquiry::Approaches(contest) => {
            particulars["question"] = json!(contest.question);
            &APPROACHES
        }
        Inquiry::Judge {
            contest, entries, ..
        } => {
            let shown = |entry: &Entry| {
                let diff = repo.diff(&entry.base, &entry.tree, &[], DIFF_BYTES / entries.len())?;
                Ok(
                    json!({ "name": entry.name, "report": entry.report, "tree": entry.tree, "diff": diff }),
                )
            };
            particulars["entries"] = entries.iter().map(shown).collect::<Result<_>>()?;
            particulars["question"] = json!(contest.question);
            &JUDGE
        }
        Inquiry::PlanReview { .. } => {
            let open = cx
                .plan
                .iter()
                .flat_map(|plan| &plan.stories)
                .filter(|story| !story.done);
            let listed = open.map(|story| {
                let Story { id, title, description, criteria, depends_on, .. } = story;
                json!({ "id": id, "title": title, "description": description, "acceptanceCriteria": criteria, "dependsOn": depends_on })
            });
            particulars["open_stories"] =
                json!(listed.map(|story| format!("{story}\n")).collect::<String>());
            particulars["done"] = json!(brief.done);
            &PLAN_REVIEW
        }
    };
    render(cx, template, work, &brief.goal, particulars)
}

/// What a turn is about, for finding the memories that bear on it.
fn words_of(cx: &Context, work: &Assignment, brief: &Brief) -> String {
    let mut words: Vec<_> = work.subject.title().into_iter().collect();
    match cx
        .plan
        .iter()
        .flat_map(|plan| &plan.stories)
        .find(|story| Some(&story.id) == work.subject.serves())
    {
        Some(Story {
            id,
            title,
            description,
            criteria,
            research,
            ..
        }) => {
            words.extend([
                id.to_string(),
                title.clone(),
                description.clone(),
                criteria.join(" "),
                research.join(" "),
            ]);
        }
        None => words.push(brief.goal.clone()),
    }
    if let Some((hats, cue)) = cx.settings.hats.as_ref().zip(brief.cue.as_deref()) {
        words.extend(hats.get(&cue.hat).description.clone());
        words.extend(
            cue.messages
                .iter()
                .map(|message| message.signal.payload.clone()),
        );
    }
    words.extend(match &brief.setback {
        Some(Setback::Unfinished { summary } | Setback::NoChange { summary }) => {
            Some(summary.clone())
        }
        Some(Setback::GateFailed(failure) | Setback::HookRefused(failure)) => {
            Some(output_of(&cx.shared.home, &cx.run, failure))
        }
        setback => setback.as_ref().map(Setback::to_string),
    });
    words.join("\n")
}

fn role(cx: &Context, name: &str) -> Option<Value> {
    let configured = cx
        .settings
        .roles
        .get(name)
        .and_then(|role| role.instructions.as_deref());
    let built_in = ROLES
        .iter()
        .find(|(role, _)| *role == name)
        .map(|(_, instructions)| *instructions);
    Some(json!({ "name": name, "instructions": configured.or(built_in)?.trim() }))
}

fn research_for(cx: &Context, work: &Assignment) -> Vec<ResearchFile> {
    work.subject
        .serves()
        .map(|story| research_files::of_story(cx, story))
        .unwrap_or_default()
}

/// Renders `template` with its `particulars`, and with what every prompt knows of the work.
fn render(
    cx: &Context,
    template: &Template,
    work: &Assignment,
    goal: &str,
    mut particulars: Value,
) -> Result<String> {
    // A person may have reworded the task during a pause, and the guard has kept agents' hands off it.
    let reworded = match &cx.origin.input {
        InputFile::Task(file) => ralph_tasks::read_text(&cx.dir.join(file)).ok(),
        _ => None,
    };
    particulars["goal"] = json!(reworded.as_deref().unwrap_or(goal));
    let mut stories = cx.plan.iter().flat_map(|plan| &plan.stories);
    particulars["story"] = json!(stories.find(|story| Some(&story.id) == work.subject.serves()));
    match &work.subject {
        Subject::Repair { instructions } => particulars["repair"] = json!(instructions),
        Subject::Approach { contest, name }
        | Subject::Winner {
            contest,
            entry: Entry { name, .. },
        } => particulars["approach"] = json!({ "question": contest.question, "name": name }),
        _ => {}
    }
    particulars["task_file"] = json!(cx.origin.input.path());
    let documents = cx
        .origin
        .input
        .workspace()
        .map(Workspace::documents)
        .unwrap_or_default();
    particulars["documents"] = documents
        .iter()
        .filter(|file| cx.checkout.dir.join(file).is_file())
        .map(|file| json!(file))
        .collect();
    particulars["gates"] = json!(cx.settings.gates);
    Ok(template.render(&cx.settings.prompts, &particulars)?)
}

fn with_output(cx: &Context, failure: &CommandFailure) -> Value {
    let mut described = json!(failure);
    described["output"] = json!(output_of(&cx.shared.home, &cx.run, failure));
    described
}

/// The end of what a failed command wrote.
pub fn output_of(home: &Home, run: &RunId, failure: &CommandFailure) -> String {
    let tail =
        ralph_process::log_tail(&home.step_log(run, failure.log), OUTPUT_BYTES).unwrap_or_default();
    // The gates that passed before it are beside the point.
    let own = tail
        .rfind(&format!("{COMMAND_MARK}{}", failure.name))
        .and_then(|at| tail[at..].split_once('\n'));
    own.map_or(tail.as_str(), |(_, output)| output)
        .trim()
        .to_owned()
}
