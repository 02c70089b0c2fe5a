//! Notices and the chat bot.

mod chat;
mod notices;
