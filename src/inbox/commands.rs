//! The shell commands that settle the inbox's items. Each is one printable line, in which others' text is one word.

use ralph_model::{ItemId, RunId, StoryId, text};

/// Stands where the person writes their own words.
pub const PLACEHOLDER: &str = "YOUR ANSWER";

/// Writes commands about one run.
#[derive(Clone, Copy)]
pub struct Commands<'a> {
    /// `None` for the newest run of the project that the reader is in.
    pub run: Option<&'a RunId>,
}

impl<'a> Commands<'a> {
    /// The commands work from any folder.
    pub fn naming(run: &'a RunId) -> Self {
        Self { run: Some(run) }
    }

    /// Returns a command that takes nothing but the run.
    pub fn plain(self, command: &str) -> String {
        let run = self.run.map(|run| option("run", run.as_str()));
        format!("ralph {command}{}", run.unwrap_or_default())
    }

    pub fn resume(self) -> String {
        self.plain("resume")
    }

    pub fn approve(self) -> String {
        self.plain("approve") + " --detach"
    }

    pub fn answer(self, story: &StoryId) -> String {
        let story = option("story", story.as_str());
        format!("{}{story} --detach '{PLACEHOLDER}'", self.plain("answer"))
    }

    pub fn answer_plan(self) -> String {
        format!("{} --detach '{PLACEHOLDER}'", self.plain("answer"))
    }

    pub fn answer_task(self) -> String {
        format!("{} --reason '{PLACEHOLDER}'", self.resume())
    }

    pub fn accept(self, story: &StoryId) -> String {
        self.plain("accept") + &operand(story.as_str())
    }

    pub fn diff(self, story: &StoryId) -> String {
        self.plain("diff") + &operand(story.as_str())
    }

    pub fn diff_set_aside(self, story: &StoryId) -> String {
        self.plain("diff") + " --set-aside" + &operand(story.as_str())
    }

    pub fn repair(self, instructions: &str) -> String {
        self.plain("repair") + &operand(&text::line(instructions, usize::MAX))
    }

    pub fn votes(self) -> String {
        self.plain("votes")
    }

    pub fn committee_status(self) -> String {
        self.plain("committee status")
    }
}

/// Returns the subcommand `order` of `ralph queue`, for one item.
pub fn queue(order: &str, item: &ItemId) -> String {
    format!("ralph queue {order}{}", operand(item.as_str()))
}

pub fn dismiss(id: &str) -> String {
    format!("ralph inbox --dismiss {id}")
}

fn option(name: &str, value: &str) -> String {
    let joint = if value.starts_with('-') { '=' } else { ' ' };
    format!(" --{name}{joint}{}", word(value))
}

fn operand(value: &str) -> String {
    let end_of_options = if value.starts_with('-') { " --" } else { "" };
    format!("{end_of_options} {}", word(value))
}

/// Quotes `value` for a shell. A terminal would act on a control character, so `printf` makes those.
fn word(value: &str) -> String {
    let is_printable = !value.contains(char::is_control) && text::printable(value) == value;
    match shlex::try_quote(value) {
        Ok(quoted) if is_printable => quoted.into_owned(),
        _ => {
            let spelt = value.bytes().map(|byte| match byte {
                _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
                _ => format!("\\{byte:03o}"),
            });
            format!("\"$(printf '{}')\"", String::from_iter(spelt))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HERE: Commands<'_> = Commands { run: None };

    #[test]
    fn a_shell_reads_others_text_as_one_word() {
        for text in ["US-1", "a b", "it's $(id) `id` \"x\" \\ !! *; #", "任務"] {
            let words = shlex::split(&HERE.repair(text)).unwrap();
            assert_eq!(words, ["ralph", "repair", text]);
        }
        assert_eq!(HERE.repair("a\nb\x1b[2J"), "ralph repair 'a b'");
    }

    #[test]
    fn a_story_is_no_flag_and_prints_no_control_character() {
        let run = "r-1".into();
        let ralph = Commands::naming(&run);
        assert_eq!(ralph.accept(&"-h".into()), "ralph accept --run r-1 -- -h");
        assert!(ralph.answer(&"-h".into()).contains(" --story=-h "));
        assert_eq!(
            HERE.diff(&"a\n'b".into()),
            r#"ralph diff "$(printf 'a\012\047b')""#
        );
    }
}
