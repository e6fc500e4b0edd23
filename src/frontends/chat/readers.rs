//! What a chat is told when something goes wrong. The details name the owner's providers, variables
//! and files, so only an owner's private chat gets them.

use crate::protocol::{Cause, Error, ErrorCode};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Readers {
    Owner,
    /// A guest, or a group.
    #[default]
    Others,
}

pub enum Trouble<'a> {
    /// Of a retry, a switch of model or a summary. The run goes on.
    Notice(&'a str),
    /// Why a run failed, or did not start.
    Error(&'a Error),
}

impl Readers {
    /// Plain text.
    pub fn tell<'a>(self, trouble: Trouble<'a>) -> &'a str {
        use ErrorCode::*;
        match (self, trouble) {
            (Self::Owner, Trouble::Notice(text)) => text,
            (Self::Owner, Trouble::Error(error)) => &error.message,
            (Self::Others, Trouble::Notice(_)) => "This may take a little longer.",
            (Self::Others, Trouble::Error(Error { cause: Some(Cause::Unheard), .. })) => {
                "I could not transcribe your voice message. Please type it."
            }
            (Self::Others, Trouble::Error(error)) => match error.code {
                // These are about the message alone.
                Conflict | TooLarge | Overloaded => &error.message,
                NoModel => "I have no model to answer with. Please tell my owner.",
                Provider => "The model could not answer. Try again later, or tell my owner.",
                Budget => "A spending limit has been reached. Try again later, or tell my owner.",
                ContextOverflow => "That is too much for the model to read at once.",
                BadRequest => {
                    "I cannot take this message. If nothing is wrong with it, please tell my owner."
                }
                _ => "Something went wrong. Try again later, or tell my owner.",
            },
        }
    }
}
