//! An OpenAI responses reply, streamed or whole. Text is taken as it streams and everything else from
//! finished items, since servers differ in the events that they send in between.

use super::PRIVATE;
use crate::engine::model::Stop;
use crate::protocol::Usage;
use crate::providers::classify::Fault;
use crate::providers::draft::Draft;
use crate::providers::wires::Decoder;
use crate::providers::wires::json::{self, count, list, text};
use crate::providers::wires::layout::Layout;
use serde_json::{Map, Value, json};

#[derive(Default)]
pub struct Reader {
    layout: Layout,
    finished_items: usize,
    /// Whether deltas have come, so that a finished item only repeats them.
    streamed_text: bool,
    streamed_reasoning: bool,
    /// An item's id ties it to the reasoning before it, and is refused without that.
    has_reasoning: bool,
    refused: bool,
}

impl Decoder for Reader {
    fn event(&mut self, raw: &[u8], draft: &mut Draft) -> Result<(), Fault> {
        // Gateways add the end marker of chat completions. It does not make a reply complete.
        if raw == b"[DONE]" {
            return Ok(());
        }
        let event = json::event(raw)?;
        let delta = text(&event["delta"]);
        match text(&event["type"]) {
            "response.output_text.delta" | "response.refusal.delta" => {
                self.streamed_text = true;
                draft.add_text(delta);
            }
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                self.streamed_reasoning = true;
                draft.add_reasoning(delta);
            }
            "response.reasoning_summary_part.added" if self.streamed_reasoning => draft.add_reasoning("\n\n"),
            "response.function_call_arguments.delta" => draft.count(delta.len()),
            "response.output_item.done" => self.item(&event["item"], draft),
            "response.completed" | "response.incomplete" => self.response(&event["response"], draft)?,
            "response.failed" => return Err(Fault::in_stream(raw)),
            "" if event["output"].is_array() => self.response(&event, draft)?,
            _ => {}
        }
        Ok(())
    }

    fn finish(&mut self, draft: &mut Draft) {
        draft.private = self.layout.take(PRIVATE);
    }
}

impl Reader {
    fn item(&mut self, item: &Value, draft: &mut Draft) {
        self.finished_items += 1;
        draft.count(1);
        let mut tag = Map::new();
        if self.has_reasoning && item["id"].is_string() {
            tag.extend([("id".into(), item["id"].clone()), ("status".into(), "completed".into())]);
        }
        if item["phase"].is_string() {
            tag.insert("phase".into(), item["phase"].clone());
        }
        let tag = if tag.is_empty() { Value::Null } else { tag.into() };
        match text(&item["type"]) {
            "message" => {
                let parts = list(&item["content"]);
                self.refused |= parts.iter().any(|part| part["type"] == "refusal");
                let texts = parts.iter().flat_map(|part| [text(&part["text"]), text(&part["refusal"])]);
                texts.clone().filter(|_| !self.streamed_text).for_each(|text| draft.add_text(text));
                self.layout.text(texts.map(str::len).sum(), tag);
            }
            "function_call" => {
                draft.add_call(text(&item["call_id"]), text(&item["name"]), text(&item["arguments"]));
                self.layout.call(tag);
            }
            "reasoning" => self.reasoning(item, draft),
            _ => {}
        }
    }

    fn reasoning(&mut self, item: &Value, draft: &mut Draft) {
        let content = list(&item["content"]);
        if !self.streamed_reasoning {
            list(&item["summary"])
                .iter()
                .chain(content)
                .for_each(|part| draft.add_reasoning(text(&part["text"])));
        }
        // With neither, OpenAI would look the item up by its id, and nothing was stored.
        let (field, value) = match text(&item["encrypted_content"]) {
            "" if content.is_empty() => return self.has_reasoning = false,
            "" => ("content", &item["content"]),
            encrypted => {
                draft.count(encrypted.len());
                ("encrypted_content", &item["encrypted_content"])
            }
        };
        self.has_reasoning = true;
        self.layout.opaque(json!({"type": "reasoning", "id": item["id"], "summary": [], field: value}));
    }

    fn response(&mut self, response: &Value, draft: &mut Draft) -> Result<(), Fault> {
        for item in list(&response["output"]).iter().skip(self.finished_items) {
            if !draft.calls().iter().any(|call| item["call_id"] == call.id) {
                self.item(item, draft);
                draft.check_size()?;
            }
        }
        let usage = &response["usage"];
        draft.report(Usage {
            input_tokens: count(usage, "/input_tokens"),
            output_tokens: count(usage, "/output_tokens"),
            cache_write_tokens: count(usage, "/input_tokens_details/cache_write_tokens"),
            cache_hit_tokens: count(usage, "/input_tokens_details/cached_tokens"),
            cost_usd: None,
        });
        draft.stop = Some(match text(&response["status"]) {
            _ if self.refused || response["incomplete_details"]["reason"] == "content_filter" => {
                Stop::Refusal
            }
            "incomplete" => Stop::OutputLimit,
            status @ ("failed" | "cancelled") => return Err(Fault::stopped_with(status)),
            _ => Stop::End,
        });
        draft.close();
        Ok(())
    }
}
