//! A Gemini reply. Its stream has no end marker: the last event has the finish reason.

use super::PRIVATE;
use crate::engine::model::Stop;
use crate::protocol::Usage;
use crate::providers::classify::Fault;
use crate::providers::draft::Draft;
use crate::providers::wires::Decoder;
use crate::providers::wires::json::{self, count, list, text};
use crate::providers::wires::layout::Layout;
use serde_json::Value;

#[derive(Default)]
pub struct Reader {
    layout: Layout,
}

impl Decoder for Reader {
    fn event(&mut self, event: &[u8], draft: &mut Draft) -> Result<(), Fault> {
        match json::event(event)? {
            // A gateway that drops `alt=sse` gets all the events in one list.
            Value::Array(events) => {
                events.iter().try_for_each(|event| self.event(event.to_string().as_bytes(), draft))
            }
            event => self.read(&event, draft),
        }
    }

    fn finish(&mut self, draft: &mut Draft) {
        draft.private = self.layout.take(PRIVATE);
    }
}

impl Reader {
    fn read(&mut self, event: &Value, draft: &mut Draft) -> Result<(), Fault> {
        let candidate = &event["candidates"][0];
        for part in list(&candidate["content"]["parts"]) {
            self.part(part, draft);
        }
        let usage = &event["usageMetadata"];
        draft.report(Usage {
            input_tokens: count(usage, "/promptTokenCount"),
            output_tokens: count(usage, "/candidatesTokenCount")
                .saturating_add(count(usage, "/thoughtsTokenCount")),
            cache_hit_tokens: count(usage, "/cachedContentTokenCount"),
            ..Usage::default()
        });
        draft.stop = match text(&candidate["finishReason"]) {
            _ if event["promptFeedback"]["blockReason"].is_string() => Some(Stop::Refusal),
            "" | "FINISH_REASON_UNSPECIFIED" => draft.stop,
            "STOP" => Some(Stop::End),
            "MAX_TOKENS" | "CONTINUATION" => Some(Stop::OutputLimit),
            "SAFETY"
            | "RECITATION"
            | "LANGUAGE"
            | "BLOCKLIST"
            | "PROHIBITED_CONTENT"
            | "SPII"
            | "IMAGE_SAFETY"
            | "IMAGE_PROHIBITED_CONTENT"
            | "IMAGE_RECITATION"
            | "MODEL_ARMOR"
            | "ESCALATION" => Some(Stop::Refusal),
            // Such as `MALFORMED_FUNCTION_CALL`, which another attempt mostly gets past.
            reason => return Err(Fault::stopped_with(reason)),
        };
        Ok(())
    }

    fn part(&mut self, part: &Value, draft: &mut Draft) {
        let (words, signature) = (text(&part["text"]), part["thoughtSignature"].clone());
        draft.count(text(&signature).len());
        if let Some(call) = part.get("functionCall") {
            draft.add_call(text(&call["id"]), text(&call["name"]), &call["args"].to_string());
            self.layout.call(signature);
        } else if part["thought"] == true {
            draft.add_reasoning(words);
            if signature.is_string() {
                self.layout.opaque(part.clone());
            }
        } else {
            // The signature of a text comes with its last piece, which may be empty.
            draft.add_text(words);
            self.layout.more_text(words.len(), signature);
        }
    }
}
