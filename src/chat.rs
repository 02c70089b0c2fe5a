//! A bot on any channel: it hears the listed users, obeys them as the CLI would, and passes on a run's news.

mod channel;
mod command;
mod handlers;
mod notices;
mod replies;
mod sent_messages;
mod telegram;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use ralph_model::text;
use ralph_notify::{Failure, http};
use tokio::sync::{mpsc, watch};

use self::channel::{Channel, Message};
use self::command::Command;
use self::notices::{Herald, Listener};
use self::sent_messages::{Shown, View};
pub use self::telegram::Telegram;
use crate::client::Client;
use crate::exit::{self, Exit, Usage};
use crate::{output, render};

/// A command that waited longer than this for the bot was about a run that may have moved on.
const STALE: SignedDuration = SignedDuration::from_mins(10);
const LONGEST_BACK_OFF: Duration = Duration::from_mins(1);
/// About ten minutes' worth.
const TRIES_TO_SEND: u32 = 15;
const STRANGERS_NAMED: usize = 100;

type Order = (Message, Command);

/// Texts on their way to rooms, in order.
struct Outbox(mpsc::UnboundedSender<Letter>);

/// A room, a text, and the run that the text shows.
type Letter = (String, String, Option<View>);

impl Outbox {
    fn post(&self, room: &str, text: impl AsRef<str>) {
        self.show(room, text, None);
    }

    fn show(&self, room: &str, text: impl AsRef<str>, view: Option<View>) {
        self.0
            .send((room.to_owned(), text::printable(text.as_ref()), view))
            .ok();
    }
}

/// Returns only if the channel refuses the bot.
pub async fn serve(client: &Client, channel: Arc<dyn Channel>, users: &[String]) -> Result<Exit> {
    let name = insist(&channel, u32::MAX, |channel| channel.sign_in()).await;
    let name = name.map_err(|refusal| Usage(refusal.to_string()))?;
    let project = client.project().await?;
    let herald = Herald::open(client, &project, &name, users).await?;
    let heard = text::count(users.len(), "user", "users");
    output::say(format!(
        "{} is listening to {heard}, for {}",
        render::name(name),
        render::path(&project)
    ));

    let (outbox, letters) = mpsc::unbounded_channel();
    let shown = Shown::default();
    let outbox = &Outbox(outbox);
    let listener = watch::Sender::new(herald.listener());
    // Orders are carried out one after another, and questions are answered meanwhile.
    let [(orders, order_queue), (questions, question_queue)] =
        [(); 2].map(|()| mpsc::unbounded_channel());
    let take = |message: Message| match Command::parse(&message.text, message.is_private) {
        None => {}
        Some(Err(mistake)) => outbox.post(&message.room, mistake),
        Some(Ok(_)) if Timestamp::now().duration_since(message.at) > STALE => {
            outbox.post(&message.room, replies::too_old(&message.text));
        }
        Some(Ok(command)) => {
            listener.send_replace(Some(Listener {
                user: message.user.clone(),
                room: message.room.clone(),
            }));
            let queue = if command.only_reads() {
                &questions
            } else {
                &orders
            };
            queue.send((message, command)).ok();
        }
    };
    tokio::select! {
        refusal = listen(&channel, users, take) => Err(anyhow::anyhow!("{refusal}")).context("the bot has stopped"),
        () = work(client, order_queue, outbox, &shown) => Ok(Exit::FAILURE),
        () = work(client, question_queue, outbox, &shown) => Ok(Exit::FAILURE),
        () = speak(&channel, letters, &shown) => Ok(Exit::FAILURE),
        never = herald.announce(listener.subscribe(), outbox) => match never {},
    }
}

/// Hands on what `users` write. A stranger gets no answer, not even a refusal.
async fn listen(channel: &Arc<dyn Channel>, users: &[String], take: impl Fn(Message)) -> Failure {
    let mut strangers = BTreeSet::new();
    loop {
        let messages = match insist(channel, u32::MAX, |channel| channel.receive()).await {
            Ok(messages) => messages,
            Err(refusal) => return refusal,
        };
        for message in messages {
            if users.contains(&message.user) {
                take(message);
            } else if strangers.len() < STRANGERS_NAMED && strangers.insert(message.user.clone()) {
                output::say(format!(
                    "Ignoring user {}, who is not in RALPH_CHAT_USERS",
                    message.user
                ));
            }
        }
    }
}

async fn work(
    client: &Client,
    mut queue: mpsc::UnboundedReceiver<Order>,
    outbox: &Outbox,
    shown: &Shown,
) {
    while let Some((message, command)) = queue.recv().await {
        let reply = handlers::obey(client, command, &message, shown).await;
        let (reply, view) =
            reply.unwrap_or_else(|error| (format!("Not done: {}", exit::explain(&error)), None));
        outbox.show(&message.room, command::as_typed_here(&reply), view);
    }
}

async fn speak(
    channel: &Arc<dyn Channel>,
    mut letters: mpsc::UnboundedReceiver<Letter>,
    shown: &Shown,
) {
    while let Some((room, text, view)) = letters.recv().await {
        for piece in channel::pieces(&text, channel.capacity()) {
            let room = room.clone();
            let piece = piece.to_owned();
            let view = view.clone();
            let shown = shown.clone();
            let send = move |channel: &dyn Channel| match view {
                Some(view) => shown.sending(&room, view, Timestamp::now(), || {
                    channel.send(&room, &piece)
                }),
                None => channel.send(&room, &piece),
            };
            if let Err(failure) = insist(channel, TRIES_TO_SEND, send).await {
                output::warning(&format!("a message was not sent: {failure}"));
            }
        }
    }
}

/// Makes a call until it succeeds, is refused, or has had its `tries`.
async fn insist<T: Send + 'static>(
    channel: &Arc<dyn Channel>,
    mut tries: u32,
    call: impl FnOnce(&dyn Channel) -> Result<T, Failure> + Clone + Send + 'static,
) -> Result<T, Failure> {
    let mut back_off = Duration::from_secs(1);
    loop {
        let channel = channel.clone();
        let call = call.clone();
        tries -= 1;
        match http::aside(move || call(&*channel))
            .await
            .map_err(Failure::passing)
            .flatten()
        {
            Err(Failure::Passing { why, after }) if tries > 0 => {
                let wait = back_off.max(after.unwrap_or_default());
                output::warning(&format!("{why}; next try in {}", text::duration(wait)));
                tokio::time::sleep(wait).await;
                back_off = (back_off * 2).min(LONGEST_BACK_OFF);
            }
            outcome => return outcome,
        }
    }
}
