//! What a turn with no clear result left behind: the agent's own error, and any sign that a model answered.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use nix::sys::signal::Signal;
use ralph_model::settings::Protocol;
use ralph_model::step::StepEnding;
use ralph_model::text;
use ralph_process::Exit;

use super::{AgentError, Cause, error_phrases};

pub struct Evidence {
    pub name: String,
    pub protocol: Protocol,
    pub apparent: ApparentEnding,
    pub exit: Exit,
    /// Whether the model called a tool, streamed tokens or changed a file.
    pub worked: bool,
    /// The latest message that was given as the model's; for a text agent, its stdout.
    pub message: String,
    /// The ends of its unstructured output, in which the prompt may be echoed.
    pub stdout: String,
    pub stderr: String,
    pub prompt: String,
}

/// How the turn ended on the face of it.
pub enum ApparentEnding {
    /// With this final message.
    Success(String),
    /// With what the agent reported through its protocol, which may be nothing.
    Error(AgentError),
    /// Ralph ended it, after long enough for a model to answer.
    Interrupted(StepEnding),
}

impl Evidence {
    pub fn ending(&self, now: Timestamp, zone: &TimeZone) -> StepEnding {
        let answered = self.answered();
        let failure = match &self.apparent {
            ApparentEnding::Success(message) if answered => {
                return StepEnding::Finished {
                    message: message.clone(),
                };
            }
            ApparentEnding::Success(message) => self.empty_success(message),
            ApparentEnding::Interrupted(ending) if answered => return ending.clone(),
            ApparentEnding::Interrupted(_) => AgentError::of(
                Cause::Transient,
                &format!("{} was ended, as no model answered it", self.name),
            ),
            ApparentEnding::Error(failure) if !failure.message.is_empty() => failure.clone(),
            ApparentEnding::Error(failure) => match (self.exit, self.notice()) {
                (_, notice) if *failure != AgentError::default() => AgentError {
                    message: notice.unwrap_or_else(|| self.describe_exit()),
                    ..failure.clone()
                },
                (Exit::Code(_), Some(notice)) => AgentError::new(&notice),
                // Words that are no notice may be a test's or the model's, so they are shown and not read.
                _ if answered => {
                    return AgentError::new(&self.describe_exit())
                        .ending(None, answered, now, zone);
                }
                (Exit::Signal(signal), _) if is_from_outside(signal) => {
                    AgentError::of(Cause::Transient, &self.describe_exit())
                }
                _ => AgentError::new(&self.describe_exit()),
            },
        };
        failure.classify(answered, now, zone)
    }

    fn answered(&self) -> bool {
        let has_message = !self.message.trim().is_empty();
        let is_notice = || error_phrases::is_only_a_notice(&self.message, &self.prompt);
        self.worked
            || match (self.protocol, &self.apparent) {
                // These agents also send their warnings and errors as messages.
                (Protocol::Acp, ApparentEnding::Error(failure)) if !failure.message.is_empty() => {
                    false
                }
                // Nothing tells a silent program that is at work from one that is not.
                (Protocol::Text, ApparentEnding::Interrupted(_)) => true,
                // A shell could not start the program, wherever it said so.
                (Protocol::Text, _) if matches!(self.exit, Exit::Code(126 | 127)) => false,
                _ if has_message => !is_notice(),
                (Protocol::Text, ApparentEnding::Success(_)) => self.notice().is_none(),
                // It has failed to start only if it says so itself.
                (Protocol::Text, _) => {
                    matches!(self.exit, Exit::Signal(_)) || self.stderr.trim().is_empty()
                }
                _ => false,
            }
    }

    fn empty_success(&self, message: &str) -> AgentError {
        let words = Some(text::printable(message)).filter(|words| !words.trim().is_empty());
        AgentError::new(&words.or_else(|| self.notice()).unwrap_or_else(|| {
            self.with_last_words(format!(
                "{} ended its turn, but no model had answered",
                self.name
            ))
        }))
    }

    fn notice(&self) -> Option<String> {
        [&self.stderr, &self.stdout]
            .into_iter()
            .find_map(|output| error_phrases::notice_in(output, &self.prompt))
    }

    /// Says how the program ended, and quotes its last words.
    fn describe_exit(&self) -> String {
        let unfinished = if self.exit.success() {
            " before it gave a result"
        } else {
            ""
        };
        self.with_last_words(format!("{} {}{unfinished}", self.name, self.exit))
    }

    fn with_last_words(&self, fact: String) -> String {
        let words = [&self.stderr, &self.stdout]
            .map(|output| error_phrases::last_words(output, &self.prompt));
        match words.iter().find(|words| !words.is_empty()) {
            Some(words) => format!("{fact}: {words}"),
            None => fact,
        }
    }
}

/// Whether `signal` came from outside, as when memory runs out, rather than from a fault in the program.
fn is_from_outside(signal: i32) -> bool {
    matches!(
        Signal::try_from(signal),
        Ok(Signal::SIGKILL | Signal::SIGTERM | Signal::SIGHUP)
    )
}
