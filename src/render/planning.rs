//! A planning run's questions, and what it has up for approval.

use console::style;
use ralph_model::planning::Question;
use ralph_model::settings::Gate;
use ralph_model::status::RunStatus;

use super::{Table, name, path, prose};

/// Adds the questions, files and gates that wait for the user.
pub fn request(run: &RunStatus, facts: &mut Table) {
    for (index, asked) in run.questions.iter().enumerate() {
        question(index + 1, asked, facts);
    }
    facts.facts("plan", run.to_approve.iter().map(path));
    let gate = |gate: &Gate| format!("{}: {}", name(&gate.name), prose(&gate.command));
    facts.facts("gates", run.gates_to_approve.iter().map(gate));
}

pub fn question(number: usize, question: &Question, facts: &mut Table) {
    facts.fact(&format!("{number}."), style(prose(&question.text)).bold());
    for option in &question.options {
        let letter = option.letter;
        let mark = if letter == question.default { '*' } else { ' ' };
        facts.fact("", format!("{letter}{mark} {}", prose(&option.text)));
    }
}
