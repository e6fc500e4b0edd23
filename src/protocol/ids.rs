//! Newtype ids.

use serde::{Deserialize, Serialize};
use std::sync::Arc;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, utoipa::ToSchema)]
        #[schema(value_type = String)]
        #[serde(transparent)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl<T: Into<String>> From<T> for $name {
            fn from(text: T) -> Self {
                Self(text.into().into())
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

id! {
    /// One conversation. Chosen by the client, or minted when it names none.
    SessionId
}
id! {
    /// Given to every accepted message. The id of a message that steered a run resolves to that run.
    RunId
}
id! {
    /// A confirmation or an `ask_user` question. It outlives restarts.
    QuestionId
}
id! {
    /// Where a run came from: a front end's prefix (`cli-`, `chat-`, `tg-`, `dc-`, `api-`) and an id.
    Origin
}
id! {
    /// A provider, a slash, and the provider's own id for the model.
    ModelName
}

impl ModelName {
    pub fn provider(&self) -> &str {
        self.0.split_once('/').map_or(&self.0, |(provider, _)| provider)
    }

    /// What the provider calls the model. It may hold further slashes.
    pub fn id(&self) -> &str {
        self.0.split_once('/').map_or("", |(_, id)| id)
    }
}
