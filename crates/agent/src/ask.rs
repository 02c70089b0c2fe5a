//! A turn whose final message is a JSON object.

pub mod lenient;
mod quotes;
mod reply;
#[cfg(test)]
mod tests;

use ralph_model::text;
use ralph_model::turn::{Allowance, Usage};
use ralph_process::{Leash, Owner, blocking};
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use self::quotes::{Evidence, Haystack};
use self::reply::Unread;
use crate::driver::run_for;
use crate::{Ending, Pulse, Turn};

/// The form that an answer takes.
pub trait Form: DeserializeOwned + Send + 'static {
    /// The key under which it judges a worker's work, if it does. The worker may have planted an answer of that
    /// form, so one that is also in a file or in a tool's output is taken for a quotation.
    const JUDGEMENT: Option<&'static str> = None;
}

#[derive(Clone, Debug, PartialEq)]
pub struct Answer<T> {
    /// The error is never [`Ending::Finished`].
    pub value: Result<T, Ending>,
    /// Whether it finished a reply in which no answer could be read.
    pub was_unclear: bool,
    /// What it had said when it failed or was ended, less what it echoed of the prompt.
    pub last_words: String,
    /// Of both askings.
    pub usage: Usage,
    pub allowance: Option<Allowance>,
}

/// Runs `turn` for the one JSON object in its reply that is its own answer. If there is none, or it is in doubt
/// which, it asks once more, with the same log and a limit of its own, and then fails.
pub async fn ask<T: Form>(
    turn: &Turn,
    owner: &Owner,
    leash: &Leash,
    pulse: &watch::Sender<Pulse>,
) -> Answer<T> {
    let mut usage = Usage::default();
    let mut allowance = None;
    let mut was_unclear = false;
    let mut last_words = String::new();
    let mut asking = turn.clone();
    let mut is_second = false;
    let value = loop {
        let (report, heard) = run_for(reply::has_answer::<T>, &asking, owner, leash, pulse).await;
        usage += report.usage;
        allowance = report.allowance.or(allowance);
        let message = match report.ending {
            Ending::Finished { message } => message,
            ending => {
                let prompt = Haystack::new(&asking.prompt);
                last_words = heard
                    .message
                    .split_inclusive('\n')
                    .filter(|line| !prompt.contains(line))
                    .collect();
                break Err(ending);
            }
        };
        let asked = asking.clone();
        let reply = message.clone();
        let read = blocking(move || {
            let evidence = Evidence {
                dir: &asked.dir,
                agent: &asked.agent,
                tool_output: &heard.tool_output,
                mask: &asked.mask,
            };
            reply::read(&reply, &asked.prompt, |pieces| {
                evidence.quoted(&reply, pieces)
            })
        });
        let why = match read.await {
            Ok(value) => break Ok(value),
            Err(why) => why,
        };
        was_unclear |= !message.trim().is_empty();
        if std::mem::replace(&mut is_second, true) {
            let end = text::line(&text::tail(&message, 200), 200);
            break Err(Ending::Failed {
                reason: format!("asked twice, {} gave {why}: \"{end}\"", turn.agent.name),
            });
        }
        asking.prompt = format!("{}\n\n{}\n", turn.prompt.trim_end(), reminder(why));
    };
    Answer {
        value,
        was_unclear,
        last_words,
        usage,
        allowance,
    }
}

fn reminder(why: Unread) -> String {
    format!(
        "This is the second time of asking: the first reply gave {why}. Reply with one object of the form \
         described above and nothing else, as valid JSON, with every field filled in in your own words. Quote no \
         other JSON, and do not pass yours through a file or a tool."
    )
}
