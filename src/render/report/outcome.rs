//! The sections on what was and was not done, what to check by hand, and what the committee did.

use ralph_model::status::RunStatus;
use ralph_model::test_results::TestSummary;
use ralph_model::vote::{VoteEntry, VoteOutcome};
use ralph_model::{StoryId, text};

use super::document::{Cell, MAX_ROWS, Row, Section};
use crate::inbox::commands::Commands;
use crate::render::{Clock, name, only_if, optional, path, prose, votes};
use crate::report::Report;
use crate::report::checks::{Check, CheckKind};
use crate::report::claims::RefusedClaim;
use crate::report::history::DoneWork;
use crate::report::stories::StoryState;

/// How much of an agent's message or a reviewer's reason is shown beside the work. The JSON has all of it.
const REMARK_BYTES: usize = 240;
const CHECK_BYTES: usize = 4000;

pub fn sections(report: &Report<'_>, clock: &Clock) -> Vec<Section> {
    let run = report.run;
    let stories = Commands::naming(&run.id).plain("stories");
    let open = run.added_by_agents.iter().filter(|it| !it.done);
    let added = open.map(|it| [Cell::story(Some(&it.story)), Cell::Text(name(&it.title))]);
    let refused = report.refused.iter().map(|claim| refused(claim));
    let checks = report.checks.iter().map(|it| check(it, CHECK_BYTES));
    let votes = |of_overrides: bool| {
        let is_wanted =
            move |it: &&&VoteEntry| (it.outcome == VoteOutcome::Override) == of_overrides;
        let votes = report.votes.iter().filter(is_wanted);
        votes.map(|it| vote(it, clock))
    };
    vec![
        Section::new("plan", "The plan waits for you").ranked(plan(run)),
        Section::new("blocked", "Blocked").first(MAX_ROWS, &stories, blocked(run)),
        Section::new("done", "Done").latest(report.done.iter().map(|work| done(work))),
        Section::new("refused", "Claims that were refused").latest(refused),
        Section::new("added", "Added by an agent, and not done").first(MAX_ROWS, &stories, added),
        Section::new("checks", "Check by hand").ranked(checks),
        Section::new("committee", "What the committee did").latest(votes(false)),
        Section::new("overrides", "What people did").latest(votes(true)),
    ]
}

fn plan(run: &RunStatus) -> Vec<Row> {
    let questions = run.questions.iter().zip(1..).map(|(question, number)| {
        let options = question.options.iter().map(|option| {
            let mark = only_if(option.letter == question.default, " (the default)");
            Cell::text(format!("{}) {}{mark}", option.letter, option.text))
        });
        Row::fact(&format!("question {number}"), Cell::text(&question.text)).with("", options)
    });
    let files = run.to_approve.iter().map(|file| ("plan", path(file)));
    let gates = run.gates_to_approve.iter();
    let gates = gates.map(|gate| ("gate", prose(&gate.command)));
    let code = |(label, code)| Row::fact(label, Cell::Code(code));
    questions.chain(files.chain(gates).map(code)).collect()
}

/// Returns the work that was given up, and then the stories that wait for it.
fn blocked(run: &RunStatus) -> impl Iterator<Item = Row> {
    let mut blocked = Vec::from_iter(&run.blocked);
    blocked.sort_by_key(|work| StoryState::of(work) == StoryState::Waiting);
    blocked.into_iter().map(|work| {
        let is_set_aside = |story: &StoryId| run.set_aside.iter().any(|it| it.story == *story);
        let story = work.story.as_ref();
        let with_work = story.filter(|story| work.saved.is_some() || is_set_aside(story));
        let diff = with_work.map(|story| Cell::Command(Commands::naming(&run.id).diff(story)));
        let state = Cell::text(StoryState::of(work).name());
        let why = Cell::Text(format!("{}: {}", name(&work.title), prose(&work.reason)));
        Row::from([Cell::story(story), state, why]).with("its work", diff)
    })
}

fn done(work: &DoneWork) -> Row {
    let evidence = &work.evidence;
    let title = name(&work.title)
        + only_if(work.added_by_agent, " (added by an agent)")
        + only_if(evidence.accepted_by_hand, " (set aside, and then accepted)");
    let totals = work.tests.as_deref().and_then(TestSummary::totals);
    let gates = text::first_few(&evidence.gates) + &optional("; tests: ", totals);
    let reviews = evidence.reviews.iter().map(|reason| match reason.trim() {
        "" => Cell::text("no reason was given"),
        reason => remark(reason),
    });
    let commit = Cell::Code(name(work.commit.short()));
    Row::from([Cell::story(work.story.as_ref()), commit, Cell::Text(title)])
        .with("the agent said", [remark(&evidence.summary)])
        .with("gates passed", [Cell::text(gates)])
        .with("review passed", reviews)
}

fn refused(claim: &RefusedClaim) -> Row {
    let reason = claim.reason.strip_prefix("the claim was refused: ");
    let reason = Cell::text(reason.unwrap_or(&claim.reason));
    let tests = (!claim.failed_tests.is_empty()).then(|| format!("{:.5}", claim.failed_tests));
    Row::from([Cell::story(claim.story.as_ref()), reason])
        .with("failed", tests.map(Cell::text))
        .with("the agent said", [remark(&claim.claim)])
}

/// Some agents begin with their conclusion, and some end with it.
fn remark(untrusted: &str) -> Cell {
    let words = text::line(untrusted, usize::MAX);
    if words.len() <= REMARK_BYTES {
        return Cell::Text(words);
    }
    let start = &words[..words.floor_char_boundary(REMARK_BYTES / 2)];
    Cell::Text(format!("{start}{}", text::tail(&words, REMARK_BYTES / 2)))
}

/// Describes something to check, in at most `bytes` bytes.
pub fn check(check: &Check<'_>, bytes: usize) -> Row {
    let label = match check.kind {
        CheckKind::Disputed => "disputed",
        CheckKind::Branch => "the branch",
        CheckKind::TestChange => "test change",
        CheckKind::Unreviewed => "unreviewed",
        CheckKind::Rejected => "rejected",
        CheckKind::Concern => "concern",
        CheckKind::Assumption => "assumption",
        CheckKind::FinalReview => "final review",
        CheckKind::Finding => "finding",
    };
    let member = check.member.map(|member| member.to_string());
    let about = member.into_iter().chain(check.story.map(name));
    let about = Vec::from_iter(about).join(", on ");
    let colon = only_if(!about.is_empty(), ": ");
    let vote = check.vote.map(|vote| format!(" (vote {vote})"));
    let words = format!("{about}{colon}{}{}", check.text, vote.unwrap_or_default());
    Row::fact(label, Cell::Text(text::line(&words, bytes)))
}

fn vote(vote: &VoteEntry, clock: &Clock) -> Row {
    let action = name(votes::action(vote));
    let story = vote
        .story
        .as_ref()
        .filter(|it| !action.contains(it.as_str()));
    let story = optional(", ", story.map(name));
    let what = format!(
        "{action}{story}: {}, {}",
        votes::result(vote),
        clock.date(vote.at)
    );
    let why = format!("{}: {}", vote.proposer, vote.reason);
    let effect = vote.effect.as_ref();
    let undo = effect.map(|effect| match &effect.undo {
        Some(undo) => Cell::Command(prose(undo)),
        None => Cell::text("no command undoes this"),
    });
    Row::from([Cell::Code(name(&vote.id)), Cell::text(what)])
        .with("by", [Cell::text(why.trim_end_matches([':', ' ']))])
        .with("note", vote.note.as_ref().map(Cell::text))
        .with("done", effect.map(|effect| Cell::text(&effect.done)))
        .with("undo", undo)
}
