//! A plan's questions, asked one by one on a terminal.

use std::io::{self, IsTerminal};

use anyhow::Result;
use ralph_model::RunId;
use ralph_model::planning::Question;
use ralph_model::subject::VoteSubject;

use crate::client::Client;
use crate::exit::{CtrlC, Exit};
use crate::render::{Table, planning};
use crate::{live_view, output};

pub fn is_possible() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// Asks the run's questions and follows it on. Ctrl-C or Ctrl-D leaves it waiting for `ralph answer`.
pub async fn interview(client: &Client, run: &RunId, ctrl_c: &mut CtrlC) -> Result<Exit> {
    let waiting = client.status(run).await?;
    output::say(
        "\nAnswer with a letter or in your own words. Enter takes the default, which has a *.",
    );
    let answer = ctrl_c.or(ask_all(client, &waiting.questions)).await;
    let exit = match answer.transpose()? {
        Some(None) => Exit::of(waiting.state),
        Some(answer) => {
            let seen = VoteSubject::at(waiting.seq);
            return super::respond(client, seen, &waiting, answer, ctrl_c).await;
        }
        None => Exit::CTRL_C,
    };
    output::say("\n");
    live_view::summarise(client, &waiting).await.map(|()| exit)
}

/// Returns the replies as one answer, or `None` if the input ends first.
async fn ask_all(client: &Client, questions: &[Question]) -> Result<Option<String>> {
    let mut letters = Vec::new();
    let mut words = Vec::new();
    for (number, question) in (1..).zip(questions) {
        let mut shown = Table::default();
        planning::question(number, question, &mut shown);
        output::say(format!("\n{}", shown.render(output::width())));
        loop {
            output::write("  > ");
            let read_line = |_| Ok(io::stdin().lines().next().transpose()?);
            let line = client.blocking(read_line).await?;
            match line.map(|line| parse_reply(number, question, &line)) {
                None => return Ok(None),
                Some(TypedAnswer::Letter(letter)) => letters.push(format!("{number}{letter}")),
                Some(TypedAnswer::Words(reply)) => {
                    words.push(format!("On question {number}: {reply}"))
                }
                Some(TypedAnswer::NoSuchOption) => {
                    output::say("  There is no such option.");
                    continue;
                }
            }
            break;
        }
    }
    output::say("");
    Ok(Some(format!("{}\n{}", letters.join(" "), words.join("\n"))))
}

#[derive(Debug, PartialEq)]
enum TypedAnswer {
    Letter(char),
    Words(String),
    NoSuchOption,
}

fn parse_reply(number: usize, question: &Question, line: &str) -> TypedAnswer {
    let line = line.trim();
    let unnumbered = line.strip_prefix(&number.to_string());
    let unnumbered = unnumbered.filter(|rest| !rest.is_empty());
    let mut chars = unnumbered.unwrap_or(line).chars();
    match (chars.next(), chars.next()) {
        (None, _) => TypedAnswer::Letter(question.default),
        (Some(letter), None) if letter.is_ascii_alphabetic() => question
            .option(letter)
            .map_or(TypedAnswer::NoSuchOption, |option| {
                TypedAnswer::Letter(option.letter)
            }),
        _ => TypedAnswer::Words(line.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use ralph_model::planning::QuestionOption;

    use super::*;

    #[test]
    fn a_reply_is_a_letter_the_default_or_words() {
        let options = ['A', 'B']
            .map(|letter| QuestionOption {
                letter,
                text: String::new(),
            })
            .to_vec();
        let question = Question {
            text: String::new(),
            options,
            default: 'B',
        };
        let replies =
            ["a", " 2A", "", "c", "2", "2 players"].map(|line| parse_reply(2, &question, line));
        let words = |text: &str| TypedAnswer::Words(text.to_owned());
        let a = || TypedAnswer::Letter('A');
        let b = TypedAnswer::Letter('B');
        assert_eq!(
            replies,
            [
                a(),
                a(),
                b,
                TypedAnswer::NoSuchOption,
                words("2"),
                words("2 players")
            ]
        );
    }
}
