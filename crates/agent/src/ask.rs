//! A turn whose final message is a JSON object.

use ralph_ipc::text;
use ralph_ipc::turn::{Allowance, Usage};
use ralph_process::{Leash, Owner};
use serde::de::DeserializeOwned;
use serde_json::{Deserializer, Value};
use tokio::sync::watch;

use crate::driver::run_for;
use crate::{Ending, Pulse, Turn};

const REMINDER: &str = "This is the second time of asking: the first reply had no JSON object of the form \
    described above. End your reply with that object, filled in with your own answer, as valid JSON.";

#[derive(Clone, Debug, PartialEq)]
pub struct Answer<T> {
    /// The error is never [`Ending::Finished`].
    pub value: Result<T, Ending>,
    /// Of both askings.
    pub usage: Usage,
    pub allowance: Option<Allowance>,
}

/// Runs `turn` for the last JSON object in its reply that is a `T`. If there is none it asks once more, with
/// the same log and a limit of its own, and then fails.
pub async fn ask<T: DeserializeOwned>(
    turn: &Turn,
    owner: &Owner,
    leash: &Leash,
    pulse: &watch::Sender<Pulse>,
) -> Answer<T> {
    let again = Turn { prompt: format!("{}\n\n{REMINDER}\n", turn.prompt.trim_end()), ..turn.clone() };
    let (mut usage, mut allowance, mut reply) = (Usage::default(), None, String::new());
    for turn in [turn, &again] {
        let is_answer = |reply: &str, prompt: &str| answer_in::<T>(reply, prompt).is_some();
        let report = run_for(is_answer, turn, owner, leash, pulse).await;
        usage += report.usage;
        allowance = report.allowance.or(allowance);
        reply = match report.ending {
            Ending::Finished { message } => message,
            ending => return Answer { value: Err(ending), usage, allowance },
        };
        if let Some(value) = answer_in(&reply, &turn.prompt) {
            return Answer { value: Ok(value), usage, allowance };
        }
    }
    let end = text::line(&text::tail(&reply, 200), 200);
    let reason = format!("asked twice, {} gave no JSON answer of the right form: \"{end}\"", turn.agent.name);
    Answer { value: Err(Ending::Failed { reason }), usage, allowance }
}

fn answer_in<T: DeserializeOwned>(reply: &str, prompt: &str) -> Option<T> {
    let quoted: Vec<_> = objects(prompt).map(|(_, object)| object).collect();
    let reply = text::printable(reply);
    let is_own = |(source, object): &(&str, Value)| !prompt.contains(source) && !quoted.contains(object);
    let mut fitting: Vec<_> =
        objects(&reply).filter(|(_, object)| T::deserialize(object).is_ok()).filter(is_own).collect();
    let (source, last) = fitting.pop()?;
    // After another answer, one in the middle of a line may be a second thought or only a quotation.
    let begins_a_line = reply
        .rfind(source)
        .is_some_and(|at| reply[..at].rsplit('\n').next().is_none_or(|before| before.trim().is_empty()));
    let is_clear = begins_a_line || fitting.iter().all(|(_, other)| *other == last);
    T::deserialize(&last).ok().filter(|_| is_clear)
}

/// The outermost JSON objects in `text`, each with its source.
fn objects(mut text: &str) -> impl Iterator<Item = (&str, Value)> {
    std::iter::from_fn(move || {
        loop {
            let from = &text[text.find('{')?..];
            let mut values = Deserializer::from_str(from).into_iter();
            if let Some(Ok(object)) = values.next() {
                let (source, rest) = from.split_at(values.byte_offset());
                text = rest;
                return Some((source, object));
            }
            text = &from[1..];
        }
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde::Deserialize;

    use super::*;
    use crate::testing::seeded;

    const PROMPT: &str = r#"Reply with {"pass": true, "reason": "…"}."#;

    #[derive(Debug, PartialEq, Deserialize)]
    struct Verdict {
        pass: bool,
        reason: String,
    }

    fn reason(reply: &str) -> Option<String> {
        answer_in(reply, PROMPT).map(|verdict: Verdict| verdict.reason)
    }

    #[test]
    fn the_last_object_that_fits_is_the_answer() {
        let reply = "fn f() { {\"pass\": true, \"reason\": \"draft\"}\n```json\n{\n \"pass\": false,\n \"reason\": \"a } b\"\n}\n```\n{\"x\": 1}";
        assert_eq!(reason(reply).as_deref(), Some("a } b"));
    }

    #[test]
    fn an_echo_or_a_part_of_something_else_is_no_answer() {
        for reply in
            [PROMPT, r#"{"reason":"…","pass":true}"#, r#"{"example": {"pass": true, "reason": "x"}}"#, "Yes"]
        {
            assert_eq!(reason(reply), None, "{reply}");
        }
    }

    #[test]
    fn an_answer_that_a_sentence_contradicts_is_none() {
        let reply =
            r#"{"pass": false, "reason": "bad"} For reference, it prints {"pass": true, "reason": "x"}"#;
        assert_eq!(reason(reply), None);
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn no_prose_hides_the_answer(prose in r#"[{}\[\]":,a é\n]{0,60}"#, why in "[ -~é]{0,30}") {
            let answer = serde_json::json!({"pass": false, "reason": why});
            prop_assert_eq!(reason(&format!("{prose}.\n{answer}\n{PROMPT}")), Some(why));
        }
    }
}
