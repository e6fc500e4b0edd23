//! A stateless run as a chat completion, whole or streamed.

use super::AGENT;
use super::error::OpenAiError;
use crate::actors::{Completion, Update, now};
use crate::engine::setup::Mode;
use crate::frontends::http::sse;
use crate::protocol::{CallView, Error, ErrorCode, EventKind, Outcome, RunStatus, Stopped, Usage};
use actix_web::HttpResponse;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq)]
pub enum Delivery {
    Whole,
    Stream,
    StreamWithUsage,
}

/// Dropping it, as a disconnect does, cancels the run.
pub struct Answer {
    completion: Completion,
    mode: Mode,
    created: i64,
    model: String,
    /// The latest whole reply. Only a run's last one has calls that are the client's to make.
    last: Said,
    /// The bytes of text that have come of the reply in progress.
    streamed: usize,
    /// Whether any reply of the run has had text.
    has_spoken: bool,
    has_sent_role: bool,
}

#[derive(Default)]
struct Said {
    text: String,
    reasoning: String,
    calls: Vec<CallView>,
    usage: Usage,
}

enum Piece {
    Text(String),
    Reasoning(String),
    /// Text that has come is void.
    Withdrawn,
    Done(Box<Outcome>),
}

impl Answer {
    pub fn new(completion: Completion, mode: Mode) -> Self {
        let (last, streamed, has_spoken, has_sent_role) = Default::default();
        Self {
            completion,
            mode,
            created: now() / 1000,
            model: AGENT.into(),
            last,
            streamed,
            has_spoken,
            has_sent_role,
        }
    }

    /// A stream begins only with its first output, so that a failure before that has a status.
    pub async fn deliver(mut self, delivery: Delivery) -> Result<HttpResponse, Error> {
        if delivery == Delivery::Whole {
            return self.whole().await;
        }
        let (first, is_last) = self.frames(delivery).await?;
        let rest = stream::unfold((!is_last).then_some(self), move |answer| async move {
            let mut answer = answer?;
            let failed = |error| (frame(&OpenAiError::from(error).body()), true);
            let (frames, is_last) = answer.frames(delivery).await.unwrap_or_else(failed);
            Some((frames, (!is_last).then_some(answer)))
        });
        Ok(sse::respond_with(stream::iter([first]).chain(rest).map(Bytes::from)))
    }

    async fn whole(mut self) -> Result<HttpResponse, Error> {
        let outcome = loop {
            if let Piece::Done(outcome) = self.next().await? {
                break outcome;
            }
        };
        let Said { text, reasoning, calls, .. } = &self.last;
        let content = (!text.is_empty() || calls.is_empty()).then_some(text);
        let mut message = json!({"role": "assistant", "content": content, "refusal": null});
        if !reasoning.is_empty() {
            message["reasoning_content"] = reasoning.as_str().into();
        }
        if !calls.is_empty() {
            message["tool_calls"] = calls.iter().map(call).collect();
        }
        let mut body =
            self.envelope("chat.completion", Some(("message", message, Some(self.reason(&outcome)))));
        body["usage"] = self.usage(&outcome);
        Ok(HttpResponse::Ok().json(body))
    }

    /// The stream's next frames, and whether they end it.
    async fn frames(&mut self, delivery: Delivery) -> Result<(String, bool), Error> {
        let outcome = match self.next().await? {
            Piece::Text(text) => return Ok((self.chunk(json!({"content": text}), None), false)),
            Piece::Reasoning(text) => {
                return Ok((self.chunk(json!({"reasoning_content": text}), None), false));
            }
            Piece::Withdrawn => {
                let message = "The model's reply broke off or could not be used, and a stream cannot take back \
                               what it has sent. Discard it and ask again. Without `stream`, Errand retries by itself.";
                return Err(Error::new(ErrorCode::Provider, message));
            }
            Piece::Done(outcome) => outcome,
        };
        let (reason, mut frames) = (self.reason(&outcome), String::new());
        for (index, made) in std::mem::take(&mut self.last.calls).iter().enumerate() {
            let mut made = call(made);
            made["index"] = index.into();
            frames += &self.chunk(json!({"tool_calls": [made]}), None);
        }
        frames += &self.chunk(json!({}), Some(reason));
        if delivery == Delivery::StreamWithUsage {
            let mut chunk = self.envelope("chat.completion.chunk", None);
            chunk["usage"] = self.usage(&outcome);
            frames += &frame(&chunk);
        }
        Ok((frames + "data: [DONE]\n\n", true))
    }

    async fn next(&mut self) -> Result<Piece, Error> {
        loop {
            let piece = match self.completion.next().await? {
                Update::Event(event) => self.follow(Arc::unwrap_or_clone(event).kind),
                Update::Run(run) => match run.outcome.status {
                    RunStatus::Running | RunStatus::Waiting => None,
                    RunStatus::Done => Some(Piece::Done(run.outcome.into())),
                    RunStatus::Failed | RunStatus::Cancelled => {
                        let cancelled = || Error::new(ErrorCode::Unavailable, "The run was cancelled.");
                        return Err(run.outcome.error.unwrap_or_else(cancelled));
                    }
                },
            };
            if let Some(piece) = piece {
                return Ok(piece);
            }
        }
    }

    fn follow(&mut self, event: EventKind) -> Option<Piece> {
        match event {
            EventKind::ModelSelected { model, .. } if self.mode == Mode::Router => {
                self.model = model.to_string();
                None
            }
            EventKind::TextDelta { text } => self.text(text),
            EventKind::ReasoningDelta { text } => Some(Piece::Reasoning(text)),
            // Reasoning is no part of the answer, so the next attempt's may simply follow it.
            EventKind::Withdrawn => (std::mem::take(&mut self.streamed) > 0).then_some(Piece::Withdrawn),
            EventKind::AssistantMessage { text, reasoning, calls, usage, .. } => {
                let held_back = self.text(text.get(self.streamed..).unwrap_or_default().into());
                (self.last, self.streamed) = (Said { text, reasoning, calls, usage }, 0);
                held_back
            }
            _ => None,
        }
    }

    /// What the agent says in one round and in the next become paragraphs.
    fn text(&mut self, text: String) -> Option<Piece> {
        if text.is_empty() {
            return None;
        }
        let opens_paragraph = self.has_spoken && self.streamed == 0;
        (self.streamed, self.has_spoken) = (self.streamed + text.len(), true);
        Some(Piece::Text(if opens_paragraph { format!("\n\n{text}") } else { text }))
    }

    fn chunk(&mut self, mut delta: Value, reason: Option<&str>) -> String {
        if !std::mem::replace(&mut self.has_sent_role, true) {
            delta["role"] = "assistant".into();
        }
        frame(&self.envelope("chat.completion.chunk", Some(("delta", delta, reason))))
    }

    /// `choice` is the name and value of its content, and the finish reason.
    fn envelope(&self, object: &str, choice: Option<(&str, Value, Option<&str>)>) -> Value {
        let id = format!("chatcmpl-{}", self.completion.id);
        let mut envelope = json!({"id": id, "object": object, "created": self.created, "model": self.model});
        let choice = choice.map(|(field, content, reason)| {
            let mut choice = json!({"index": 0, "logprobs": null, "finish_reason": reason});
            choice[field] = content;
            choice
        });
        envelope["choices"] = choice.into_iter().collect();
        envelope
    }

    fn reason(&self, outcome: &Outcome) -> &'static str {
        match outcome.stopped {
            Some(Stopped::Refused) => "content_filter",
            Some(Stopped::OutputLimit | Stopped::RoundLimit | Stopped::Repeating) => "length",
            None if self.last.calls.is_empty() => "stop",
            None => "tool_calls",
        }
    }

    /// Clients of a model size their conversation by this, so there it is the one reply's.
    fn usage(&self, outcome: &Outcome) -> Value {
        let usage = if self.mode == Mode::Router { self.last.usage } else { outcome.usage };
        json!({
            "prompt_tokens": usage.input_tokens,
            "completion_tokens": usage.output_tokens,
            "total_tokens": usage.tokens(),
            "prompt_tokens_details": {"cached_tokens": usage.cache_hit_tokens},
        })
    }
}

fn call(CallView { id, tool, arguments }: &CallView) -> Value {
    json!({"id": id, "type": "function", "function": {"name": tool, "arguments": arguments}})
}

fn frame(data: &Value) -> String {
    format!("data: {data}\n\n")
}
