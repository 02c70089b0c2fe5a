//! Planning: what a person asks for, what they are asked in return, and the roadmap that may come of it.

mod course;

use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::course::{
    ARCHITECTURE, Chart, Landmark, Part, Request, Response, Start, Venture, Workspace,
};

/// Something that a plan depends on and the request leaves open. People name it by its number, from 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    pub options: Vec<Choice>,
    /// The letter of the option that is taken if the question is not answered.
    pub default: char,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    /// From `A`.
    pub letter: char,
    pub text: String,
}

impl Question {
    pub fn option(&self, letter: char) -> Option<&Choice> {
        self.options
            .iter()
            .find(|option| option.letter.eq_ignore_ascii_case(&letter))
    }
}

/// For each question, the options that `answer` begins by naming, as in `1A 2b, and make it fast`.
pub fn chosen<'a>(questions: &'a [Question], answer: &str) -> Result<Vec<Vec<&'a Choice>>, String> {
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

/// A roadmap file's meaning.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Roadmap {
    pub name: Option<String>,
    pub branch: Option<String>,
    pub milestones: Vec<Milestone>,
    /// Whether the result has been held against the vision, and nothing was missing.
    pub done: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Milestone {
    pub id: String,
    pub title: String,
    pub description: String,
    pub prds: Vec<Prd>,
    /// Whether it is finished, and the roadmap has been reviewed since.
    pub done: bool,
    /// The step that added it to a roadmap that was under way.
    pub added_by: Option<Afterthought>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Afterthought {
    RoadmapReview,
    VisionCheck,
}

/// A roadmap's outline of one task file, which is written when its turn comes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Prd {
    pub id: String,
    pub title: String,
    pub description: String,
    pub depends_on: Vec<String>,
    pub research: Vec<String>,
    /// A document that says more about it.
    pub file: Option<String>,
    /// How many stories it has, or is expected to have.
    pub stories: usize,
    pub done: bool,
    /// The stories that it was finished without.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<DroppedStory>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DroppedStory {
    pub id: String,
    pub title: String,
    pub reason: String,
}

impl Roadmap {
    pub fn prds(&self) -> impl Iterator<Item = &Prd> {
        self.milestones.iter().flat_map(|milestone| &milestone.prds)
    }

    pub fn prd(&self, id: &str) -> Option<&Prd> {
        self.prds().find(|prd| prd.id == id)
    }

    pub fn milestone(&self, id: &str) -> Option<&Milestone> {
        self.milestones.iter().find(|milestone| milestone.id == id)
    }

    /// The first open PRD whose dependencies are done.
    pub fn next_prd(&self) -> Option<&Prd> {
        let open: HashSet<_> = self
            .prds()
            .filter(|prd| !prd.done)
            .map(|prd| &prd.id)
            .collect();
        self.prds()
            .find(|prd| !prd.done && prd.depends_on.iter().all(|needed| !open.contains(needed)))
    }

    /// The first open milestone, if it lacks only its review.
    pub fn milestone_to_review(&self) -> Option<&Milestone> {
        let first_open = self.milestones.iter().find(|milestone| !milestone.done);
        first_open.filter(|milestone| milestone.prds.iter().all(|prd| prd.done))
    }

    /// Whether it has been extended once already by what the vision asked for and did not get.
    pub fn has_made_up_for_gaps(&self) -> bool {
        self.milestones
            .iter()
            .any(|milestone| milestone.added_by == Some(Afterthought::VisionCheck))
    }
}

/// `1 of 3 PRDs done`
impl fmt::Display for Roadmap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let done = self.prds().filter(|prd| prd.done).count();
        write!(
            f,
            "{done} of {} done",
            crate::text::count(self.prds().count(), "PRD", "PRDs")
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn letters(answer: &str) -> Result<Vec<String>, String> {
        let options = ['A', 'B', 'C']
            .map(|letter| Choice {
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
