//! The chat bot. It carries out the listed users' commands as the CLI would, and forwards notices.

mod channel;
mod command;
mod handlers;
mod notices;
mod outbox;
mod replies;
mod sent_messages;
mod telegram;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail};
use jiff::{SignedDuration, Timestamp};
use ralph_model::text;
use ralph_notify::SendError;
use tokio::sync::{mpsc, watch};

use self::channel::{Channel, Message, with_retries};
use self::command::BotCommand;
use self::handlers::ChatReply;
use self::notices::{Forwarder, Subscriber};
use self::outbox::Outbox;
use self::sent_messages::SentMessages;
pub use self::telegram::Telegram;
use crate::client::Client;
use crate::exit::{self, Exit, UsageError};
use crate::{output, render};

/// An older command is not carried out, since the run that it was about may have moved on.
const MAX_COMMAND_AGE: SignedDuration = SignedDuration::from_mins(10);
const MAX_UNKNOWN_USERS_LOGGED: usize = 100;

/// Runs the bot until the channel refuses it.
pub async fn serve(client: &Client, channel: Arc<dyn Channel>, users: &[String]) -> Result<Exit> {
    let name = with_retries(&channel, u32::MAX, |channel| channel.sign_in())
        .await
        .map_err(|refusal| UsageError(refusal.to_string()))?;
    let project = client.project().await?;
    let forwarder = Forwarder::open(client, &project, &name, users).await?;
    output::say(format!(
        "{} is listening to {}, for {}",
        render::name(name),
        text::count(users.len(), "user", "users"),
        render::path(&project)
    ));

    let sent = SentMessages::default();
    let (outbox, sending) = Outbox::new(&channel, &sent);
    let listener = watch::Sender::new(forwarder.listener());
    // Orders are carried out one after another, and commands that only read are answered meanwhile.
    let (orders, order_queue) = mpsc::unbounded_channel();
    let (reads, read_queue) = mpsc::unbounded_channel();
    let dispatch = |message: Message| match BotCommand::parse(&message.text, message.is_private) {
        None => {}
        Some(Err(mistake)) => outbox.push(&message.room, &mistake, None),
        Some(Ok(_)) if Timestamp::now().duration_since(message.at) > MAX_COMMAND_AGE => {
            outbox.push(&message.room, &replies::too_old(&message.text), None);
        }
        Some(Ok(command)) => {
            listener.send_replace(Some(Subscriber {
                user: message.user.clone(),
                room: message.room.clone(),
            }));
            let queue = if command.only_reads() {
                &reads
            } else {
                &orders
            };
            queue.send((message, command)).ok();
        }
    };
    tokio::select! {
        refusal = receive(&channel, users, dispatch) => bail!("the bot has stopped: {refusal}"),
        () = handle_queue(client, order_queue, &outbox, &sent) => Ok(Exit::FAILURE),
        () = handle_queue(client, read_queue, &outbox, &sent) => Ok(Exit::FAILURE),
        () = sending => Ok(Exit::FAILURE),
        never = forwarder.run(listener.subscribe(), &outbox) => match never {},
    }
}

/// Passes the messages of `users` to `dispatch`. Anyone else gets no answer, not even a refusal.
async fn receive(
    channel: &Arc<dyn Channel>,
    users: &[String],
    dispatch: impl Fn(Message),
) -> SendError {
    let mut unknown = BTreeSet::new();
    loop {
        let messages = match with_retries(channel, u32::MAX, |channel| channel.receive()).await {
            Ok(messages) => messages,
            Err(refusal) => return refusal,
        };
        for message in messages {
            let user = &message.user;
            if users.contains(user) {
                dispatch(message);
            } else if unknown.len() < MAX_UNKNOWN_USERS_LOGGED && unknown.insert(user.clone()) {
                output::say(format!(
                    "Ignoring user {user}, who is not in RALPH_CHAT_USERS"
                ));
            }
        }
    }
}

async fn handle_queue(
    client: &Client,
    mut queue: mpsc::UnboundedReceiver<(Message, BotCommand)>,
    outbox: &Outbox,
    sent: &SentMessages,
) {
    while let Some((message, command)) = queue.recv().await {
        let ChatReply { text, shows } = handlers::handle(client, command, &message, sent)
            .await
            .unwrap_or_else(|error| format!("Not done: {}", exit::explain(&error)).into());
        outbox.push(&message.room, &command::respell_for_chat(&text), shows);
    }
}
