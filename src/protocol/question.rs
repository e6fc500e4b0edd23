//! Questions that wait for a person, and their answers.

use super::{Error, Millis, Origin, QuestionId, RunId, SessionId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Question {
    pub id: QuestionId,
    pub session_id: SessionId,
    pub run_id: RunId,
    pub origin: Origin,
    pub call_id: String,
    pub tool: String,
    pub args: serde_json::Value,
    #[schema(value_type = i64)]
    pub expires_at: Millis,
    /// The session of the subagent that asks. The session, run and call above are its parent's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subagent: Option<SessionId>,
    #[serde(flatten)]
    pub body: QuestionBody,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum QuestionBody {
    Confirm(Confirmation),
    AskUser { questions: Vec<Prompt> },
    Secret(SecretRequest),
}

/// Asks for a value to put in the secret store. It is to be typed where it does not show.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SecretRequest {
    pub name: String,
    /// In the model's words.
    pub purpose: String,
    /// Whether a secret of this name is stored already.
    pub replaces: bool,
}

/// A secret on its way to the store.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Typed(pub String);

impl std::fmt::Debug for Typed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(crate::secrets::MASK)
    }
}

/// Exactly what a person is asked to approve. An approval holds only while this stays the same.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Confirmation {
    /// The action in full, such as "Run `cargo test`". Never cut: what is hidden cannot be judged.
    pub summary: String,
    /// Whatever else the decision depends on, a line each.
    pub details: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// What the answer "always" would allow from now on. Without it, "always" approves once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grant: Option<Grant>,
}

/// A standing approval. It covers a call only if all three fields are equal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Grant {
    pub tool: String,
    /// The run's work directory.
    pub dir: String,
    /// What the tool binds it to, readable and unambiguous: the exact argv, a host, a path.
    pub scope: String,
}

/// One question of an `ask_user` call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Prompt {
    #[schemars(length(min = 1, max = 2000))]
    pub question: String,
    /// Choices to offer; leave out for free text
    #[serde(default)]
    #[schemars(length(max = 20))]
    pub options: Vec<String>,
    /// Whether several options may be chosen
    #[serde(default)]
    pub multiple: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Approve,
    Always,
    Deny,
    /// Cancels the whole run.
    Cancel,
}

/// The body of `POST /v1/pending/{id}`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    pub decision: Option<Decision>,
    pub reason: Option<String>,
    /// One for each of the prompts, in order.
    pub answers: Option<Vec<Picked>>,
    /// The value, for a question of the kind `secret`.
    #[schema(value_type = Option<String>)]
    pub secret: Option<Typed>,
}

/// The answer to one prompt: text, or the options chosen. Text that is not an option is allowed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged, expecting = "a string, or a list of strings")]
pub enum Picked {
    One(String),
    Many(Vec<String>),
}

/// How a question was closed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Settlement {
    Approved,
    Granted {
        grant: Grant,
    },
    Denied {
        reason: Option<String>,
    },
    Answered {
        answers: Vec<Picked>,
    },
    /// A message came instead of answers to the prompts.
    Replied {
        text: String,
    },
    /// The secret is in the store.
    Stored,
    Expired,
    Withdrawn,
}

impl QuestionBody {
    pub fn diff(&self) -> Option<&str> {
        if let Self::Confirm(confirmation) = self { confirmation.diff.as_deref() } else { None }
    }
}

impl Answer {
    pub fn decide(decision: Decision, reason: Option<String>) -> Self {
        Self { decision: Some(decision), reason, ..Self::default() }
    }

    pub fn with_secret(value: String) -> Self {
        Self { secret: Some(Typed(value)), ..Self::default() }
    }

    /// Every text in it that a person wrote.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let picked = self.answers.iter_mut().flatten().flat_map(|picked| match picked {
            Picked::One(text) => std::slice::from_mut(text),
            Picked::Many(texts) => texts,
        });
        self.reason.iter_mut().chain(picked)
    }

    /// What this answer does to the question, if it fits it.
    pub fn settle(self, question: &QuestionBody) -> Result<Settlement, Error> {
        use {Decision::*, QuestionBody::*};
        match (self.decision, self.answers, question) {
            (Some(Cancel), None, _) => Ok(Settlement::Withdrawn),
            (Some(Deny), None, _) => Ok(Settlement::Denied { reason: self.reason }),
            (Some(Always), None, Confirm(Confirmation { grant: Some(grant), .. })) => {
                Ok(Settlement::Granted { grant: grant.clone() })
            }
            (Some(Approve | Always), None, Confirm(_)) => Ok(Settlement::Approved),
            (None, Some(answers), AskUser { questions }) if answers.len() == questions.len() => {
                Ok(Settlement::Answered { answers })
            }
            // Only the daemon approves, in place of the value that it has taken out.
            (Some(Approve), None, Secret(_)) => Ok(Settlement::Stored),
            (.., Secret(_)) => Err(Error::needs_secret()),
            (.., Confirm(_)) => Err(Error::bad_request(
                "This is a confirmation: give a \"decision\" of approve, always, deny or cancel.",
            )),
            (.., AskUser { questions }) => Err(Error::bad_request(format!(
                "This question needs \"answers\": a list of {}, one for each of its questions.",
                questions.len()
            ))),
        }
    }
}
