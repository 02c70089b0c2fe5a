//! A planner's questions, and reading the options that a person's answer names.

use serde::{Deserialize, Serialize};

use crate::text;

/// Something that a plan depends on and the request leaves open. People name it by its number, from 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    pub options: Vec<QuestionOption>,
    /// The letter of the option that is taken if the question is not answered.
    pub default: char,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QuestionOption {
    /// The options are lettered from `A`.
    pub letter: char,
    pub text: String,
}

impl Question {
    pub fn option(&self, letter: char) -> Option<&QuestionOption> {
        self.options
            .iter()
            .find(|option| option.letter.eq_ignore_ascii_case(&letter))
    }
}

/// The questions, numbered, with a line for each and for each of its options.
pub fn listed(questions: &[Question]) -> Vec<String> {
    const LINE_BYTES: usize = 600;
    let mut lines = Vec::new();
    for (question, number) in questions.iter().zip(1..) {
        lines.push(format!(
            "{number}. {}",
            text::line(&question.text, LINE_BYTES)
        ));
        for QuestionOption { letter, text } in &question.options {
            let mark = if *letter == question.default {
                " (default)"
            } else {
                ""
            };
            lines.push(format!(
                "   {letter}. {}{mark}",
                text::line(text, LINE_BYTES)
            ));
        }
    }
    lines
}

/// For each question, the options that `answer` begins by naming, as in `1A 2b, and make it fast`.
pub fn chosen<'a>(
    questions: &'a [Question],
    answer: &str,
) -> Result<Vec<Vec<&'a QuestionOption>>, String> {
    let mut chosen = vec![Vec::new(); questions.len()];
    let mut rest = answer;
    while let Some((number, letter, after)) = pick(rest) {
        let Some(question) = number.checked_sub(1).and_then(|index| questions.get(index)) else {
            let last = questions.len();
            return Err(format!(
                "`{number}{letter}` answers no question: they are numbered 1 to {last}"
            ));
        };
        let Some(option) = question.option(letter) else {
            let last = question.options.last().map_or('A', |option| option.letter);
            return Err(format!(
                "question {number} has the options A to {last}, and no `{letter}`; pick one, or answer in words"
            ));
        };
        chosen[number - 1].push(option);
        rest = after;
    }
    Ok(chosen)
}

/// The number and letter that `text` begins with, and what follows them.
fn pick(text: &str) -> Option<(usize, char, &str)> {
    let text = text.trim_start_matches(|c: char| c.is_whitespace() || matches!(c, ',' | ';'));
    let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let mut rest = rest.trim_start_matches(['.', ':', ')', '-', '=']).chars();
    let letter = rest.next().filter(char::is_ascii_alphabetic)?;
    let rest = rest.as_str();
    (!rest.starts_with(char::is_alphabetic)).then_some((digits.parse().ok()?, letter, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn letters(answer: &str) -> Result<Vec<String>, String> {
        let options = ['A', 'B', 'C']
            .map(|letter| QuestionOption {
                letter,
                text: String::new(),
            })
            .to_vec();
        let questions = vec![
            Question {
                text: String::new(),
                options,
                default: 'A'
            };
            3
        ];
        let chosen = chosen(&questions, answer)?;
        Ok(chosen
            .iter()
            .map(|options| options.iter().map(|option| option.letter).collect())
            .collect())
    }

    #[test]
    fn an_answer_begins_with_letters_in_any_usual_spelling() {
        for answer in [
            "1A 3B",
            "1a,3b",
            "1A3B",
            " 1.A; 3)B.",
            "1A 3B, and 2C would be wrong",
        ] {
            assert_eq!(letters(answer).unwrap(), ["A", "", "B"], "{answer}");
        }
        assert_eq!(letters("2A 2C").unwrap(), ["", "AC", ""]);
        for words in ["2 players", "3rd one", "make it 3D", "", "12", "任務"] {
            assert_eq!(letters(words).unwrap(), ["", "", ""], "{words}");
        }
    }

    #[test]
    fn a_letter_or_number_that_is_not_there_is_refused() {
        assert!(letters("1A 2E").unwrap_err().contains("options A to C"));
        assert!(letters("4A").unwrap_err().contains("1 to 3") && letters("0A").is_err());
    }
}
