//! A request to the model, in terms that belong to no wire format.

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    pub model: String,
    pub key: Option<String>,
    /// Each tool's name, and its definition as sent.
    pub tools: Vec<(String, String)>,
    /// The system prompt is the first.
    pub messages: Vec<Message>,
    pub forbids_calls: bool,
    pub wants_usage: bool,
    /// The body as sent.
    pub raw: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    System,
    User,
    Assistant,
    Tool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub role: Role,
    /// All of its text parts, joined.
    pub text: String,
    /// As `data:` URLs.
    pub images: Vec<String>,
    pub calls: Vec<Call>,
    /// The call that this is the result of.
    pub call_id: Option<String>,
    /// The message as sent.
    pub raw: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

impl Request {
    pub fn body(&self) -> Value {
        serde_json::from_str(&self.raw).unwrap()
    }

    pub fn system(&self) -> &str {
        &self.messages[0].text
    }

    pub fn roles(&self) -> Vec<Role> {
        self.messages.iter().map(|message| message.role).collect()
    }

    pub fn last(&self) -> &Message {
        self.messages.last().unwrap()
    }

    pub fn tool_names(&self) -> Vec<&str> {
        self.tools.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// The text of every message with this role.
    pub fn texts(&self, role: Role) -> Vec<&str> {
        let with_role = self.messages.iter().filter(|message| message.role == role);
        with_role.map(|message| message.text.as_str()).collect()
    }

    /// The results of the latest round of calls.
    pub fn results(&self) -> Vec<&str> {
        let round = self.messages.iter().rposition(|message| !message.calls.is_empty());
        let after = self.messages.iter().skip(round.expect("no call has been made") + 1);
        after.take_while(|message| message.role == Role::Tool).map(|message| message.text.as_str()).collect()
    }

    /// The result of the latest round, which made one call.
    #[track_caller]
    pub fn result(&self) -> &str {
        let results = self.results();
        assert_eq!(results.len(), 1, "{results:#?}");
        results[0]
    }

    /// How often `text` occurs in the messages.
    pub fn count(&self, text: &str) -> usize {
        self.messages.iter().map(|message| message.text.matches(text).count()).sum()
    }
}
