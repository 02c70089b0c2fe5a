//! Handing the checkout to the user, and taking it back.

pub(crate) mod adopt;
