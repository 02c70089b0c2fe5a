//! The two daemons, their sockets, and the processes and secrets that they handle.

mod containment;
mod secrets;
mod service;
mod sockets;
mod start_and_stop;
