//! A turn whose final message must be a JSON object.

use ralph_model::reply::ReplyForm;
use ralph_model::step::{StepEnding, StepResult};
use ralph_model::text;
use ralph_process::blocking;

use crate::driver::AgentRunner;
use crate::json_reply::{self, Haystack, NoReply};
use crate::turn::Turn;

/// Runs `turn` for the one JSON object in its final message that is its own reply, which becomes the result's message.
///
/// If there is none, or it is in doubt which, the agent is asked once more, with the same log and a new time limit.
pub async fn ask(driver: &AgentRunner<'_>, form: ReplyForm, mut turn: Turn) -> StepResult {
    let (first, problem) = ask_once(driver, form, &turn).await;
    let Some(why) = problem else {
        return first;
    };
    turn.prompt = format!(
        "{}\n\nThis is the second time of asking: the first reply gave {why}. Reply with one object of the form \
         described above and nothing else, as valid JSON, with every field filled in in your own words. Quote no \
         other JSON, and do not pass yours through a file or a tool.\n",
        turn.prompt.trim_end()
    );
    let (mut second, problem) = ask_once(driver, form, &turn).await;
    second.usage += first.usage;
    second.quota_usage = second.quota_usage.or(first.quota_usage);
    second.was_unclear |= first.was_unclear;
    second.refusals.extend(first.refusals);
    second.notices.extend(first.notices);
    if let Some(why) = problem
        && let StepEnding::Finished { message } = &second.ending
    {
        let end = text::line(&text::tail(message, 200), 200);
        let reason = format!("asked twice, {} gave {why}: \"{end}\"", turn.agent.name);
        second.ending = StepEnding::failed(reason);
    }
    second
}

/// Starts the agent once. If it finishes with a message that has no reply, also returns what is wrong.
async fn ask_once(
    driver: &AgentRunner<'_>,
    form: ReplyForm,
    turn: &Turn,
) -> (StepResult, Option<NoReply>) {
    let (mut result, transcript) = driver.run(turn).await;
    let StepEnding::Finished { message } = &mut result.ending else {
        let prompt = Haystack::new(&turn.prompt);
        let message = transcript.message.text();
        let lines = message.split_inclusive('\n');
        result.last_output = lines.filter(|line| !prompt.contains(line)).collect();
        return (result, None);
    };
    let turn = turn.clone();
    let text = message.clone();
    let found = blocking(move || {
        json_reply::find(form, &text, &turn.prompt, |pieces| {
            json_reply::quoted(&turn, &transcript.tool_output.text(), &text, pieces)
        })
    });
    match found.await {
        Ok(reply) => {
            *message = reply;
            (result, None)
        }
        Err(why) => {
            result.was_unclear = !message.trim().is_empty();
            (result, Some(why))
        }
    }
}
