//! A reply as each vendor sends it. Every reply reports 100 tokens in, 60 of them cached, and 20 out.

use super::rig::Wire;
use errand::engine::model::Stop;
use serde_json::{Value, json};

/// What signs or encrypts the reasoning, in base64.
pub const SIGNATURE: &str = "c2lnbmF0dXJl";

#[derive(Clone, Debug)]
pub struct Script {
    pub reasoning: String,
    pub text: String,
    /// Names and arguments.
    pub calls: Vec<(String, String)>,
    pub stop: Stop,
    /// Characters in each delta.
    pub step: usize,
}

impl Script {
    pub fn saying(text: &str) -> Self {
        Self { reasoning: String::new(), text: text.into(), calls: Vec::new(), stop: Stop::End, step: 3 }
    }

    pub fn calling(mut self, name: &str, arguments: &str) -> Self {
        self.calls.push((name.into(), arguments.into()));
        self
    }

    pub fn thinking(self, reasoning: &str) -> Self {
        Self { reasoning: reasoning.into(), ..self }
    }

    /// One string for each event.
    pub fn streamed(&self, wire: Wire) -> Vec<String> {
        let frame = |event: &Value| {
            wire.keep_sample("event", event);
            match wire {
                Wire::Ollama => format!("{event}\n"),
                Wire::Gemini => format!("data: {event}\r\n\r\n"),
                Wire::Chat => format!("data: {event}\n\n"),
                _ => format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()),
            }
        };
        let end = (wire == Wire::Chat).then(|| "data: [DONE]\n\n".into());
        self.forms(wire).0.iter().map(frame).chain(end).collect()
    }

    /// From a server that does not stream.
    pub fn whole(&self, wire: Wire) -> Value {
        let whole = self.forms(wire).1;
        wire.keep_sample("reply", &whole);
        whole
    }

    fn forms(&self, wire: Wire) -> (Vec<Value>, Value) {
        match wire {
            Wire::Chat => self.chat(),
            Wire::Responses => self.responses(),
            Wire::Anthropic => self.anthropic(),
            Wire::Gemini => self.gemini(),
            Wire::Ollama => self.ollama(),
        }
    }

    fn pieces(&self, mut text: &str) -> Vec<String> {
        let mut pieces = Vec::new();
        while !text.is_empty() {
            let (piece, rest) = text.split_at(text.ceil_char_boundary(self.step));
            pieces.push(piece.into());
            text = rest;
        }
        pieces
    }

    fn reason(&self, [end, calls, limit, refusal]: [&'static str; 4]) -> &'static str {
        match self.stop {
            Stop::End if self.calls.is_empty() => end,
            Stop::End => calls,
            Stop::OutputLimit => limit,
            Stop::Refusal => refusal,
        }
    }

    fn chat(&self) -> (Vec<Value>, Value) {
        let wrap = |object, choices: Value, usage: &Value| json!({"id": "c1", "object": object, "created": 1, "model": "m", "choices": choices, "usage": usage});
        let chunk = |delta, reason: Option<&str>| {
            wrap(
                "chat.completion.chunk",
                json!([{"index": 0, "delta": delta, "finish_reason": reason}]),
                &Value::Null,
            )
        };
        let mut deltas = vec![json!({"role": "assistant", "content": ""})];
        deltas.extend(self.pieces(&self.reasoning).iter().map(|piece| json!({"reasoning_content": piece})));
        deltas.extend(self.pieces(&self.text).iter().map(|piece| json!({"content": piece})));
        let mut calls = Vec::new();
        for (index, (name, arguments)) in self.calls.iter().enumerate() {
            let id = format!("call_{index}");
            calls.push(
                json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}),
            );
            deltas.push(json!({"tool_calls": [{"index": index, "id": id, "type": "function",
                "function": {"name": name, "arguments": ""}}]}));
            let fragment =
                |piece| json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]});
            deltas.extend(self.pieces(arguments).into_iter().map(fragment));
        }
        let reason = self.reason(["stop", "tool_calls", "length", "content_filter"]);
        let usage = json!({"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120,
            "prompt_tokens_details": {"cached_tokens": 60}});
        let mut events: Vec<_> = deltas.into_iter().map(|delta| chunk(delta, None)).collect();
        events.extend([chunk(json!({}), Some(reason)), wrap("chat.completion.chunk", json!([]), &usage)]);
        let message = json!({"role": "assistant", "content": self.text, "reasoning_content": self.reasoning, "tool_calls": calls});
        (
            events,
            wrap(
                "chat.completion",
                json!([{"index": 0, "message": message, "finish_reason": reason}]),
                &usage,
            ),
        )
    }

    fn responses(&self) -> (Vec<Value>, Value) {
        // Each item: as it begins, as it ends, its delta event, and what that streams.
        let mut items = Vec::new();
        if !self.reasoning.is_empty() {
            let item = |summary| json!({"type": "reasoning", "id": "rs_1", "summary": summary});
            let mut done = item(json!([{"type": "summary_text", "text": self.reasoning}]));
            done["encrypted_content"] = SIGNATURE.into();
            let delta = json!({"type": "response.reasoning_summary_text.delta", "summary_index": 0});
            items.push((item(json!([])), done, delta, &self.reasoning));
        }
        if !self.text.is_empty() {
            let item = |status, content| {
                json!({"type": "message", "id": "msg_1", "role": "assistant", "status": status, "content": content,
                    "phase": if self.calls.is_empty() { "final_answer" } else { "commentary" }})
            };
            let done =
                item("completed", json!([{"type": "output_text", "text": self.text, "annotations": []}]));
            let delta = json!({"type": "response.output_text.delta", "content_index": 0, "logprobs": []});
            items.push((item("in_progress", json!([])), done, delta, &self.text));
        }
        for (index, (name, arguments)) in self.calls.iter().enumerate() {
            let item = |arguments: &str| {
                json!({"type": "function_call", "id": format!("fc_{index}"), "call_id": format!("call_{index}"),
                    "name": name, "arguments": arguments})
            };
            items.push((
                item(""),
                item(arguments),
                json!({"type": "response.function_call_arguments.delta"}),
                arguments,
            ));
        }
        let mut response = json!({"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "output": [],
            "status": "in_progress", "error": null, "parallel_tool_calls": true, "tool_choice": "auto", "tools": []});
        let mut events = vec![json!({"type": "response.created", "response": response})];
        for (index, (begun, done, delta, streamed)) in items.iter().enumerate() {
            events.push(json!({"type": "response.output_item.added", "output_index": index, "item": begun}));
            events.extend(self.pieces(streamed).into_iter().map(|piece| {
                let mut event = delta.clone();
                (event["item_id"], event["output_index"], event["delta"]) =
                    (done["id"].clone(), index.into(), piece.into());
                event
            }));
            events.push(json!({"type": "response.output_item.done", "output_index": index, "item": done}));
        }
        let status = if self.stop == Stop::End { "completed" } else { "incomplete" };
        response["status"] = status.into();
        if self.stop != Stop::End {
            response["incomplete_details"] =
                json!({"reason": self.reason(["", "", "max_output_tokens", "content_filter"])});
        }
        response["output"] = items.into_iter().map(|item| item.1).collect();
        response["usage"] = json!({"input_tokens": 100, "output_tokens": 20, "total_tokens": 120,
            "input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 5}});
        events.push(json!({"type": format!("response.{status}"), "response": response}));
        events.iter_mut().enumerate().for_each(|(number, event)| event["sequence_number"] = number.into());
        (events, response)
    }

    fn anthropic(&self) -> (Vec<Value>, Value) {
        let deltas = |kind, field: &str, text| -> Vec<_> {
            self.pieces(text).iter().map(|piece| json!({"type": kind, field: piece})).collect()
        };
        // Each block: as it begins, its deltas, and whole.
        let mut blocks = Vec::new();
        if !self.reasoning.is_empty() {
            let block = |thinking: &str, signature| json!({"type": "thinking", "thinking": thinking, "signature": signature});
            let mut deltas = deltas("thinking_delta", "thinking", &self.reasoning);
            deltas.push(json!({"type": "signature_delta", "signature": SIGNATURE}));
            blocks.push((block("", ""), deltas, block(&self.reasoning, SIGNATURE)));
            let redacted = json!({"type": "redacted_thinking", "data": SIGNATURE});
            blocks.push((redacted.clone(), Vec::new(), redacted));
        }
        if !self.text.is_empty() {
            let block = |text: &str| json!({"type": "text", "text": text});
            blocks.push((block(""), deltas("text_delta", "text", &self.text), block(&self.text)));
        }
        for (index, (name, arguments)) in self.calls.iter().enumerate() {
            let block = |input| json!({"type": "tool_use", "id": format!("toolu_{index}"), "name": name, "input": input});
            blocks.push((
                block(json!({})),
                deltas("input_json_delta", "partial_json", arguments),
                block(object(arguments)),
            ));
        }
        let mut message = json!({"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": [],
            "usage": {"input_tokens": 30, "cache_creation_input_tokens": 10, "cache_read_input_tokens": 60, "output_tokens": 1}});
        let mut events = vec![json!({"type": "message_start", "message": message})];
        for (index, (begun, deltas, _)) in blocks.iter().enumerate() {
            events.push(json!({"type": "content_block_start", "index": index, "content_block": begun}));
            events.extend(
                deltas
                    .iter()
                    .map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
            );
            events.push(json!({"type": "content_block_stop", "index": index}));
        }
        let reason = self.reason(["end_turn", "tool_use", "max_tokens", "refusal"]);
        events.push(json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 20}}));
        events.push(json!({"type": "message_stop"}));
        message["content"] = blocks.into_iter().map(|block| block.2).collect();
        (message["stop_reason"], message["usage"]["output_tokens"]) = (reason.into(), 20.into());
        (events, message)
    }

    fn gemini(&self) -> (Vec<Value>, Value) {
        let mut parts: Vec<_> = self
            .pieces(&self.reasoning)
            .iter()
            .map(|piece| json!({"text": piece, "thought": true}))
            .collect();
        parts.extend(self.pieces(&self.text).iter().map(|piece| json!({"text": piece})));
        let signed = parts.len();
        parts.extend(
            self.calls
                .iter()
                .map(|(name, arguments)| json!({"functionCall": {"name": name, "args": object(arguments)}})),
        );
        parts.push(json!({"text": ""}));
        if !self.reasoning.is_empty() {
            parts[signed]["thoughtSignature"] = SIGNATURE.into();
        }
        let event = |parts: &[Value]| json!({"candidates": [{"index": 0, "content": {"role": "model", "parts": parts}}]});
        let finish = |mut event: Value| {
            event["candidates"][0]["finishReason"] =
                self.reason(["STOP", "STOP", "MAX_TOKENS", "SAFETY"]).into();
            event["usageMetadata"] = json!({"promptTokenCount": 100, "cachedContentTokenCount": 60,
                "candidatesTokenCount": 15, "thoughtsTokenCount": 5, "totalTokenCount": 120});
            event
        };
        let mut events: Vec<_> = parts.chunks(1).map(event).collect();
        let last = events.pop().map(finish);
        events.extend(last);
        (events, finish(event(&parts)))
    }

    fn ollama(&self) -> (Vec<Value>, Value) {
        let event = |thinking: &str, content: &str, calls: &[Value]| {
            json!({"model": "m", "done": false,
                "message": {"role": "assistant", "thinking": thinking, "content": content, "tool_calls": calls}})
        };
        let finish = |mut event: Value| {
            (event["done"], event["done_reason"]) =
                (true.into(), self.reason(["stop", "stop", "length", "stop"]).into());
            (event["prompt_eval_count"], event["prompt_eval_cached_count"]) = (100.into(), 60.into());
            event["eval_count"] = 20.into();
            event
        };
        let calls: Vec<_> = self
            .calls
            .iter()
            .map(|(name, arguments)| json!({"function": {"name": name, "arguments": object(arguments)}}))
            .collect();
        let mut events: Vec<_> =
            self.pieces(&self.reasoning).iter().map(|piece| event(piece, "", &[])).collect();
        events.extend(self.pieces(&self.text).iter().map(|piece| event("", piece, &[])));
        events.extend(calls.chunks(1).map(|call| event("", "", call)));
        events.push(finish(event("", "", &[])));
        (events, finish(event(&self.reasoning, &self.text, &calls)))
    }
}

fn object(arguments: &str) -> Value {
    serde_json::from_str(arguments).unwrap_or(json!({}))
}
