//! An Anthropic messages reply, streamed or whole.

use super::PRIVATE;
use crate::engine::model::Stop;
use crate::protocol::Usage;
use crate::providers::classify::Fault;
use crate::providers::draft::Draft;
use crate::providers::wires::Decoder;
use crate::providers::wires::json::{self, list, text};
use crate::providers::wires::layout::Layout;
use serde_json::Value;
use std::collections::BTreeMap;

enum Block {
    Text {
        bytes: usize,
    },
    /// `input` stands unless arguments are streamed.
    Call {
        position: usize,
        input: String,
    },
    /// Thinking, or its redacted form.
    Opaque(Value),
}

#[derive(Default)]
pub struct Reader {
    blocks: BTreeMap<u64, Block>,
    /// Uncached input, cache writes, cache hits and output. Later reports replace what they name.
    tokens: [u64; 4],
}

impl Decoder for Reader {
    fn event(&mut self, event: &[u8], draft: &mut Draft) -> Result<(), Fault> {
        let event = json::event(event)?;
        let index = event["index"].as_u64().unwrap_or(0);
        match text(&event["type"]) {
            "message_start" => self.usage(&event["message"]["usage"], draft),
            "content_block_start" => self.open(index, &event["content_block"], draft),
            "content_block_delta" => self.extend(index, &event["delta"], draft),
            "message_delta" => {
                self.usage(&event["usage"], draft);
                draft.stop = stop(text(&event["delta"]["stop_reason"]))?.or(draft.stop);
            }
            "message_stop" => draft.close(),
            "message" => {
                (0..).zip(list(&event["content"])).for_each(|(index, block)| self.open(index, block, draft));
                self.usage(&event["usage"], draft);
                draft.stop = stop(text(&event["stop_reason"]))?;
                draft.close();
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(&mut self, draft: &mut Draft) {
        let (mut layout, was_cut) = (Layout::default(), draft.stop == Some(Stop::OutputLimit));
        for block in std::mem::take(&mut self.blocks).into_values() {
            match block {
                Block::Text { bytes } => layout.text(bytes, Value::Null),
                Block::Call { position, input } => {
                    if draft.calls()[position].arguments.is_empty() {
                        draft.add_arguments(position, &input);
                    }
                    layout.call(Value::Null);
                }
                // Thinking that was cut off has no signature, and would be refused.
                Block::Opaque(block) if was_cut && block["signature"] == "" => {}
                Block::Opaque(block) => layout.opaque(block),
            }
        }
        draft.private = layout.take(PRIVATE);
    }
}

impl Reader {
    fn open(&mut self, index: u64, block: &Value, draft: &mut Draft) {
        draft.count(1);
        let block = match text(&block["type"]) {
            "text" => {
                draft.add_text(text(&block["text"]));
                Block::Text { bytes: text(&block["text"]).len() }
            }
            "tool_use" => Block::Call {
                position: draft.open_call(text(&block["id"]), text(&block["name"])),
                input: block["input"].to_string(),
            },
            "thinking" => {
                let (thinking, signature) = (text(&block["thinking"]), text(&block["signature"]));
                draft.add_reasoning(thinking);
                draft.count(signature.len());
                Block::Opaque(
                    serde_json::json!({"type": "thinking", "thinking": thinking, "signature": signature}),
                )
            }
            "redacted_thinking" => {
                draft.count(text(&block["data"]).len());
                Block::Opaque(block.clone())
            }
            _ => return,
        };
        self.blocks.insert(index, block);
    }

    fn extend(&mut self, index: u64, delta: &Value, draft: &mut Draft) {
        match self.blocks.entry(index).or_insert(Block::Text { bytes: 0 }) {
            Block::Text { bytes } => {
                draft.add_text(text(&delta["text"]));
                *bytes += text(&delta["text"]).len();
            }
            Block::Call { position, .. } => draft.add_arguments(*position, text(&delta["partial_json"])),
            Block::Opaque(block) => {
                draft.add_reasoning(text(&delta["thinking"]));
                draft.count(text(&delta["signature"]).len());
                for field in ["thinking", "signature"] {
                    if let Some(Value::String(so_far)) = block.get_mut(field) {
                        so_far.push_str(text(&delta[field]));
                    }
                }
            }
        }
    }

    fn usage(&mut self, usage: &Value, draft: &mut Draft) {
        let fields =
            ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];
        for (count, field) in self.tokens.iter_mut().zip(fields) {
            *count = usage[field].as_u64().filter(|&tokens| tokens > 0).unwrap_or(*count);
        }
        let [uncached, cache_write_tokens, cache_hit_tokens, output_tokens] = self.tokens;
        let input_tokens = uncached.saturating_add(cache_write_tokens).saturating_add(cache_hit_tokens);
        draft.report(Usage {
            input_tokens,
            output_tokens,
            cache_write_tokens,
            cache_hit_tokens,
            cost_usd: None,
        });
    }
}

fn stop(reason: &str) -> Result<Option<Stop>, Fault> {
    Ok(match reason {
        "" => None,
        "max_tokens" | "model_context_window_exceeded" => Some(Stop::OutputLimit),
        "refusal" => Some(Stop::Refusal),
        "schema_enforcement_failed" => return Err(Fault::stopped_with(reason)),
        _ => Some(Stop::End),
    })
}
