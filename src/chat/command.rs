//! Parsing a chat message into a command.

use ralph_model::{StoryId, text};

pub const HELP: &str = "\
/ralph TEXT: plan what TEXT describes
/ralph answer TEXT: answer the questions (1A 2B, or words), or have the plan revised
/ralph approve: begin the work
/ralph inbox: what needs you
/ralph answer STORY TEXT: answer a blocked story
/ralph accept STORY: take work that was set aside over its tests
/ralph status: how the run stands
/ralph pause, stop, resume
/ralph guide TEXT: tell the agent something
/ralph votes: the latest votes and overrides";

const VERBS: [&str; 11] = [
    "accept", "answer", "approve", "guide", "help", "inbox", "pause", "resume", "status", "stop",
    "votes",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BotCommand {
    Plan(String),
    Answer(String),
    AnswerStory(StoryId, String),
    Accept(StoryId),
    Approve,
    Inbox,
    Status,
    Pause,
    Stop,
    Resume,
    Guide(String),
    Votes,
    Help,
    /// Words with no command before them, which are an answer if one is awaited.
    FreeText(String),
}

impl BotCommand {
    /// Returns `None` for a message that is not meant for the bot. The error is the reply to a mistake.
    pub fn parse(message: &str, is_private: bool) -> Option<Result<Self, String>> {
        let (first, rest) = first_word(message);
        match first.to_lowercase().as_str() {
            "/ralph" => Some(Self::after_slash(rest)),
            "" => None,
            _ if !is_private => None,
            other if other.starts_with('/') => Some(Ok(Self::Help)),
            // Taken as an answer, a bare "approve" would have the plan rewritten.
            verb if rest.is_empty() && VERBS.contains(&verb) => {
                Some(Err(format!("Did you mean /ralph {verb}?")))
            }
            _ => Some(Ok(Self::FreeText(message.trim().to_owned()))),
        }
    }

    fn after_slash(words: &str) -> Result<Self, String> {
        let (verb, rest) = first_word(words);
        let verb = verb.to_lowercase();
        let with_text = |command: fn(String) -> Self| match rest {
            "" => Err(format!("Say more: /ralph {verb} TEXT")),
            rest => Ok(command(rest.to_owned())),
        };
        // "stop the page from flickering" must neither stop a run nor be guessed at.
        let alone = |command| match rest {
            "" => Ok(command),
            _ => Err(format!(
                "/ralph {verb} takes no more words. To have that planned, begin with /ralph plan"
            )),
        };
        match verb.as_str() {
            "plan" => with_text(Self::Plan),
            "answer" if let Some(rest) = after_story_flag(rest) => match first_word(rest) {
                (_, "") => Err("Say more: /ralph answer STORY TEXT".to_owned()),
                (story, text) => Ok(Self::AnswerStory(story.into(), text.to_owned())),
            },
            "answer" => with_text(Self::Answer),
            "accept" => match first_word(rest) {
                (story, "") if !story.is_empty() => Ok(Self::Accept(story.into())),
                _ => Err("/ralph accept takes one story's id. To have something planned, begin with /ralph plan".to_owned()),
            },
            "inbox" => alone(Self::Inbox),
            "guide" => with_text(Self::Guide),
            "approve" => alone(Self::Approve),
            "status" => alone(Self::Status),
            "pause" => alone(Self::Pause),
            "stop" => alone(Self::Stop),
            "resume" | "continue" => alone(Self::Resume),
            "votes" => alone(Self::Votes),
            "" | "help" if rest.is_empty() => Ok(Self::Help),
            // A request in a language without spaces is one word too.
            _ if rest.is_empty() && verb.is_ascii() => Err(mistyped(&verb)),
            _ => Ok(Self::Plan(words.to_owned())),
        }
    }

    /// Whether the command changes nothing, and so need not queue behind orders.
    pub fn only_reads(&self) -> bool {
        matches!(self, Self::Inbox | Self::Status | Self::Votes | Self::Help)
    }
}

/// Returns what follows `--story`. A phone may have made one long dash of the two.
fn after_story_flag(words: &str) -> Option<&str> {
    let (flag, rest) = first_word(words);
    (flag
        .strip_suffix("story")
        .is_some_and(|dashes| ["--", "—", "–"].contains(&dashes)))
    .then_some(rest)
}

pub fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    let (first, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (first, rest.trim_start())
}

fn mistyped(word: &str) -> String {
    let is_near = |verb: &&str| strsim::damerau_levenshtein(word, verb) <= 2;
    let advice = match VERBS.into_iter().find(is_near) {
        Some(verb) => format!("Did you mean /ralph {verb}?"),
        None => "/ralph help lists them, and a request takes a sentence.".to_owned(),
    };
    format!("\"{}\" is no command. {advice}", text::line(word, 40))
}

/// Rewrites `ralph status` and the like as `/ralph status`, for the commands that chat has.
pub fn respell_for_chat(advice: &str) -> String {
    let respell = |advice: String, verb| {
        advice.replace(&format!("`ralph {verb}"), &format!("`/ralph {verb}"))
    };
    VERBS.into_iter().fold(advice.to_owned(), respell)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(message: &str) -> Result<BotCommand, String> {
        BotCommand::parse(message, true).unwrap()
    }

    #[test]
    fn a_command_without_its_slash_is_no_answer() {
        assert_eq!(
            parse("Approve"),
            Err("Did you mean /ralph approve?".to_owned())
        );
    }

    #[test]
    fn a_message_is_a_command_a_request_or_free_text() {
        for (message, command) in [
            (" /Ralph  STATUS ", BotCommand::Status),
            ("/ralph continue", BotCommand::Resume),
            ("/ralph answer\n1A\n2B", BotCommand::Answer("1A\n2B".into())),
            (
                "/ralph Help people search",
                BotCommand::Plan("Help people search".into()),
            ),
            (
                "/ralph plan stop the flicker",
                BotCommand::Plan("stop the flicker".into()),
            ),
            ("/ralph 添加搜索", BotCommand::Plan("添加搜索".into())),
            (
                "/ralph answer —story US-1 B,\nplease",
                BotCommand::AnswerStory("US-1".into(), "B,\nplease".into()),
            ),
            ("/ralph accept US-1", BotCommand::Accept("US-1".into())),
            ("/ralph", BotCommand::Help),
            ("/start", BotCommand::Help),
            ("1A 2B", BotCommand::FreeText("1A 2B".into())),
        ] {
            assert_eq!(parse(message), Ok(command), "{message}");
        }
    }

    #[test]
    fn what_is_unclear_is_not_acted_on() {
        assert!(
            parse("/ralph stop the flicker")
                .unwrap_err()
                .contains("/ralph plan")
        );
        assert!(
            parse("/ralph aprove")
                .unwrap_err()
                .contains("/ralph approve?")
        );
        assert!(
            parse("/ralph accept payments by card")
                .unwrap_err()
                .contains("/ralph plan")
        );
        assert!(parse("/ralph answer --story US-1").is_err());
        assert!(parse("/ralph guide").is_err() && parse("/ralph kill").is_err());
    }

    #[test]
    fn in_a_group_only_the_slash_command_counts() {
        assert_eq!(
            ["lunch?", "/start", "/ralphine stop"].map(|text| BotCommand::parse(text, false)),
            [None, None, None]
        );
        assert_eq!(
            BotCommand::parse("/ralph stop", false),
            Some(Ok(BotCommand::Stop))
        );
    }
}
