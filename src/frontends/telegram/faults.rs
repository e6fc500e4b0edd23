//! What Telegram's errors mean for a caller.

use crate::frontends::chat::platform::Fault;
use teloxide::{ApiError, RequestError};

pub fn classify(error: RequestError) -> Fault {
    match error {
        RequestError::RetryAfter(pause) => Fault::RetryAfter(pause.duration()),
        RequestError::MigrateToChatId(_) => {
            Fault::Blocked("the group has become a supergroup, which must be paired anew".into())
        }
        RequestError::Network(error) => {
            // The outermost error holds the URL, and so the token.
            let causes = std::iter::successors(std::error::Error::source(&*error), |cause| cause.source());
            let cause = causes.last().map(ToString::to_string).unwrap_or_default();
            Fault::Unreachable(format!("the connection failed: {cause}"))
        }
        RequestError::InvalidJson { raw, .. } if raw.contains("413 Request Entity Too Large") => {
            Fault::TooLarge
        }
        RequestError::InvalidJson { .. } => {
            Fault::Unreachable("the server's answer is not the Bot API's".into())
        }
        RequestError::Io(error) => Fault::Unreachable(error.to_string()),
        RequestError::Api(ApiError::InvalidToken) => Fault::Revoked,
        RequestError::Api(ApiError::Unknown(text)) => by_description(text),
        RequestError::Api(known) => by_description(known.to_string()),
    }
}

/// teloxide drops the status code, but a description starts with its name.
fn by_description(text: String) -> Fault {
    let has = |parts: &[&str]| parts.iter().any(|part| text.contains(part));
    let reason = text.split_once(": ").map_or(&*text, |(_, reason)| reason).to_owned();
    if has(&["webhook is active", "terminated by setWebhook"]) {
        Fault::Misconfigured(
            "this bot has a webhook, so another program gets its messages. Give Errand a bot of its own"
                .into(),
        )
    } else if text.starts_with("Conflict") {
        Fault::Misconfigured(
            "another program is reading this bot's messages. Stop it, or give Errand a bot of its own".into(),
        )
    } else if has(&["can't parse entities", "ENTITIES_TOO_LONG", "ENTITY_", "wrong HTTP URL"]) {
        Fault::Markup
    } else if has(&[
        "to edit not found",
        "to delete not found",
        "can't be edited",
        "can't be deleted",
        "MESSAGE_ID_INVALID",
    ]) {
        Fault::Gone
    } else if has(&["file is too big", "Entity Too Large"]) {
        Fault::TooLarge
    } else if text.starts_with("Forbidden")
        || text.starts_with("Unauthorized: bot")
        || has(&[
            "chat not found",
            "thread not found",
            "TOPIC_CLOSED",
            "TOPIC_DELETED",
            "rights to send text",
            "deactivated",
        ])
    {
        Fault::Blocked(reason)
    } else if text.starts_with("Unauthorized") {
        Fault::Revoked
    } else if text.starts_with("Bad Request") {
        Fault::Refused(reason)
    } else {
        Fault::Unreachable(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn descriptions_are_classified_whether_or_not_teloxide_knows_them() {
        let check = |description: &str, expected: &str| {
            let fault = classify(RequestError::Api(serde_json::from_value(description.into()).unwrap()));
            assert!(format!("{fault:?}").starts_with(expected), "{description}: {fault:?}");
        };
        check("Unauthorized", "Revoked");
        check("Bad Gateway", "Unreachable");
        check("Internal Server Error: restart", "Unreachable");
        check("Forbidden: bot was blocked by the user", "Blocked");
        check("Forbidden: bot was kicked from the group chat", "Blocked");
        check("Bad Request: message thread not found", "Blocked");
        check("Bad Request: can't parse entities: Unsupported start tag \"a@b\" at byte offset 0", "Markup");
        check("Bad Request: message to edit not found", "Gone");
        check("Bad Request: file is too big", "TooLarge");
        check("Bad Request: BUTTON_DATA_INVALID", "Refused");
        check(
            "Conflict: can't use getUpdates method while webhook is active; use deleteWebhook",
            "Misconfigured",
        );
    }
}
