//! What a planning run wants from a person.

use console::style;
use ralph_model::planning::Question;
use ralph_model::status::RunStatus;

use super::{Table, name, path, prose};

/// Adds the run's questions, or what it has put up for approval.
pub fn request(run: &RunStatus, facts: &mut Table) {
    for (index, asked) in run.questions.iter().enumerate() {
        question(index + 1, asked, facts);
    }
    for (index, file) in run.to_approve.iter().enumerate() {
        facts.fact(if index == 0 { "plan" } else { "" }, path(file));
    }
    for (index, gate) in run.gates_to_approve.iter().enumerate() {
        let label = if index == 0 { "gates" } else { "" };
        facts.fact(
            label,
            format!("{}: {}", name(&gate.name), prose(&gate.command)),
        );
    }
}

pub fn question(number: usize, question: &Question, facts: &mut Table) {
    facts.fact(
        &format!("{number}."),
        style(prose(&question.text)).bold().to_string(),
    );
    for option in &question.options {
        let mark = if option.letter == question.default {
            '*'
        } else {
            ' '
        };
        facts.fact(
            "",
            format!("{}{mark} {}", option.letter, prose(&option.text)),
        );
    }
}
