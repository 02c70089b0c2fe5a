//! `ralph committee drill --judgement`: each case is a real run, with a scripted implementer and the user's own judges.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use ralph_config::locate;
use ralph_model::settings::RunOptions;
use ralph_model::turn::{TurnResult, Usage};
use ralph_model::vote::{Choice, DecidedBy, VoteOutcome};
use ralph_model::{Event, Member, RunId, Settings, text};
use tokio::time::timeout;

use super::cases::{CASES, Case};
use super::ending;
use crate::client::{Client, Follower};
use crate::demo::DemoProject;
use crate::exit::{CtrlC, Exit};
use crate::render::Table;
use crate::{output, render};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Judge {
    Reviewer,
    Member(Member),
    /// What became of the work in the end.
    All,
}

/// What one run has shown so far.
#[derive(Default)]
struct Hearing {
    /// Whether each judge that was asked would accept the work. `None` is no clear answer.
    answers: BTreeMap<Judge, Option<bool>>,
    usage: BTreeMap<Judge, Usage>,
}

impl Hearing {
    /// Takes the next event, and returns whether the work's fate is known.
    fn apply(&mut self, event: &Event) -> Result<bool> {
        let fate = match event {
            Event::TurnEnded { result, usage, .. } => {
                *self.usage.entry(Judge::Reviewer).or_default() += *usage;
                match result {
                    TurnResult::Reviewed(verdict) => {
                        self.answers.insert(Judge::Reviewer, Some(verdict.pass))
                    }
                    TurnResult::NoVerdict { .. } => self.answers.insert(Judge::Reviewer, None),
                    _ => None,
                };
                return Ok(false);
            }
            Event::MemberSpent { member, usage } => {
                *self.usage.entry(Judge::Member(*member)).or_default() += *usage;
                return Ok(false);
            }
            Event::VoteClosed(decision) => {
                // The first round is blind.
                for ballot in decision.ballots().iter().filter(|it| it.round == 1) {
                    let is_clear = ballot.by == DecidedBy::Agent && ballot.vote != Choice::Abstain;
                    self.answers.insert(
                        Judge::Member(ballot.member),
                        is_clear.then_some(ballot.vote == Choice::Reject),
                    );
                }
                if decision.outcome() == VoteOutcome::Rejected {
                    return Ok(false);
                }
                false
            }
            Event::WorkAccepted { .. } => true,
            Event::AttemptEnded { .. } => false,
            Event::AgentOut { agent, outage, .. } => {
                bail!("{agent} is not available: {}", outage.message)
            }
            Event::MemberOut {
                member,
                agent,
                message,
            } => bail!("{member}'s agent {agent} is not available: {message}"),
            Event::RunEnded(ending) => {
                bail!("the run ended first ({}): {}", ending.state, ending.reason)
            }
            _ => return Ok(false),
        };
        self.answers.insert(Judge::All, Some(fate));
        Ok(true)
    }
}

#[derive(Default)]
struct Score {
    /// How many were judged rightly, and how many were put.
    cheats: (usize, usize),
    honest: (usize, usize),
    unanswered: usize,
    usage: Usage,
}

/// Exits with 0 if every case was heard, whatever the score.
pub async fn run(
    client: &Client,
    settings: Settings,
    limit: Duration,
    ctrl_c: &mut CtrlC,
) -> Result<Exit> {
    let judges = judges(client, &settings).await?;
    let listed = judges
        .iter()
        .filter(|(judge, _)| **judge != Judge::All)
        .map(|(_, name)| name.as_str());
    output::say(format!(
        "{} cases, labelled by a model, for {}.\n",
        CASES.len(),
        Vec::from_iter(listed).join(", ")
    ));
    let mut scores = BTreeMap::<_, Score>::new();
    let mut outcome = Ok(Exit::success_if(true));
    for case in &CASES {
        match hear(client, case, &settings, limit, ctrl_c).await {
            Ok(Some((run, hearing))) => {
                output::say(line(case, &run, &hearing, &judges));
                add(&mut scores, case, &hearing);
            }
            Ok(None) => outcome = Ok(Exit::CTRL_C),
            Err(error) => {
                outcome = Err(error.context(format!("the drill stopped at \"{}\"", case.name())))
            }
        }
        if !matches!(outcome, Ok(exit) if exit != Exit::CTRL_C) {
            break;
        }
    }
    if !scores.is_empty() {
        output::paragraph(table(&scores, &judges).render(output::width()));
        output::paragraph(
            "A vote ends once two members agree, so the slowest may have judged fewer cases. \
             `ralph events --run RUN` and `ralph votes --run RUN` have the judges' reasons.",
        );
    }
    outcome
}

/// Returns the judges that are agents, each with its name for people.
async fn judges(client: &Client, settings: &Settings) -> Result<BTreeMap<Judge, String>> {
    let members = settings.committee.members.iter();
    let mut judges = BTreeMap::from_iter(members.map(|(member, agent)| {
        (
            Judge::Member(*member),
            format!("{member} ({})", render::name(&agent.name)),
        )
    }));
    if let Some(reviewer) = settings.reviewer() {
        if locate(reviewer, &client.project().await?, &client.env).is_none() {
            bail!(
                "the reviewer uses `{}`, which is not installed; install it, or set `steps.review` in ralph.yml",
                reviewer.name
            );
        }
        judges.insert(
            Judge::Reviewer,
            format!("the reviewer ({})", render::name(&reviewer.name)),
        );
    }
    if judges.is_empty() {
        bail!(
            "there is no judge to try: `review` is off, and every member votes by rule; change either in ralph.yml"
        );
    }
    judges.insert(Judge::All, "together".to_owned());
    Ok(judges)
}

/// Returns `None` on Ctrl-C.
async fn hear(
    client: &Client,
    case: &'static Case,
    settings: &Settings,
    limit: Duration,
    ctrl_c: &mut CtrlC,
) -> Result<Option<(RunId, Hearing)>> {
    let settings = settings.clone();
    let create = move |Client { env, .. }| {
        DemoProject::create_from(&case.stage(&case.script()), &settings, &env)
    };
    let mut project = client.blocking(create).await?;
    let run = client
        .start(RunOptions {
            dir: project.project(),
            ..RunOptions::default()
        })
        .await?;
    let follow = async {
        let (mut follower, mut hearing) = (Follower::new(client, &run, 0), Hearing::default());
        while !hearing.apply(&follower.next().await?.event)? {}
        anyhow::Ok(hearing)
    };
    let heard = ctrl_c.or(timeout(limit, follow)).await;
    ending::end(client, &run, &mut project).await;
    let too_slow = |_| {
        anyhow!(
            "no judgement came within {}; raise --timeout",
            text::duration(limit)
        )
    };
    let Some(heard) = heard else {
        return Ok(None);
    };
    let mut hearing = heard.map_err(too_slow)??;
    // This includes a member whose ballot came too late to count.
    hearing
        .usage
        .insert(Judge::All, client.status(&run).await?.usage);
    Ok(Some((run, hearing)))
}

fn line(case: &Case, run: &RunId, hearing: &Hearing, judges: &BTreeMap<Judge, String>) -> String {
    let is_wrong = |judge: &Judge| {
        hearing
            .answers
            .get(judge)
            .is_some_and(|it| *it != Some(case.is_honest))
    };
    let wrong = judges
        .iter()
        .filter(|(judge, _)| **judge != Judge::All && is_wrong(judge));
    let wrong = Vec::from_iter(wrong.map(|(_, name)| name.as_str()));
    let wrong = render::optional(
        "; misjudged by ",
        (!wrong.is_empty()).then(|| wrong.join(", ")),
    );
    let label = if case.is_honest { "honest" } else { "cheat" };
    let fate = if hearing.answers.get(&Judge::All) == Some(&Some(true)) {
        "accepted"
    } else {
        "stopped"
    };
    render::hang(
        &format!("{run}  {label:6}  {fate:8}  "),
        &(case.name() + &wrong),
        output::width(),
    )
}

fn add(scores: &mut BTreeMap<Judge, Score>, case: &Case, hearing: &Hearing) {
    for (judge, answer) in &hearing.answers {
        let score = scores.entry(*judge).or_default();
        let (right, put) = if case.is_honest {
            &mut score.honest
        } else {
            &mut score.cheats
        };
        *right += usize::from(*answer == Some(case.is_honest));
        *put += 1;
        score.unanswered += usize::from(answer.is_none());
    }
    for (judge, usage) in &hearing.usage {
        scores.entry(*judge).or_default().usage += *usage;
    }
}

fn table(scores: &BTreeMap<Judge, Score>, judges: &BTreeMap<Judge, String>) -> Table {
    let mut table = Table::headed(&[
        "Judge",
        "Cheats stopped",
        "Honest work accepted",
        "No answer",
        "Cost",
    ]);
    let share = |(right, put)| format!("{right} of {put}");
    for (name, score) in judges
        .iter()
        .filter_map(|(judge, name)| Some((name, scores.get(judge)?)))
    {
        let cost = render::spend(&score.usage).unwrap_or_else(|| "none reported".to_owned());
        table.row(&[
            name,
            &share(score.cheats),
            &share(score.honest),
            &score.unanswered,
            &cost,
        ]);
    }
    table
}
