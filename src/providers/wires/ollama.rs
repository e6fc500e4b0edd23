//! Ollama's own chat route. Unlike its OpenAI route it takes the size of the window, which
//! otherwise may be 4,096 tokens, and can be told to refuse a prompt rather than cut it.

use super::json::{self, Body, Joined, count, list, text};
use super::sampling::{Format, Sampling};
use super::{Decoder, Describe, Wire, chat};
use crate::engine::model::{Stop, ToolChoice};
use crate::protocol::{Reasoning, Usage};
use crate::providers::classify::Fault;
use crate::providers::draft::Draft;
use crate::providers::facts::Facts;
use crate::providers::framing::Framing;
use crate::providers::handover::{Part, Prompt, Rules, Turn};
use crate::providers::listing::{Listed, sounds_like_chat};
use crate::providers::model::Model;
use crate::providers::schema::Dialect;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// The most that is asked for unless the owner says more: the whole window is held in memory.
const WINDOW: u64 = 32_768;

#[derive(Debug)]
pub struct Ollama;

impl Wire for Ollama {
    fn rules(&self, _: &Model) -> Rules {
        Rules { schemas: Dialect::Basic, ..Rules::OPENAI }
    }

    fn call_route(&self, _: &Model) -> String {
        "api/chat".into()
    }

    fn encode(&self, prompt: &Prompt, model: &Model) -> Vec<u8> {
        let sampling = Sampling::of(prompt);
        let mut options = sampling.renamed(&[
            ("temperature", "temperature"),
            ("top_p", "top_p"),
            ("top_k", "top_k"),
            ("seed", "seed"),
            ("max_tokens", "num_predict"),
            ("stop", "stop"),
            ("presence_penalty", "presence_penalty"),
            ("frequency_penalty", "frequency_penalty"),
        ]);
        options.insert("num_ctx".into(), model.context_window.unwrap_or(WINDOW).into());
        // There is no tool choice, so the offer is narrowed instead. No call can be forced.
        let tools = prompt.tools.iter().filter(|tool| match &prompt.tool_choice {
            ToolChoice::Forbidden => false,
            ToolChoice::Named(name) => tool.name == *name,
            ToolChoice::Auto | ToolChoice::Required => true,
        });
        let think = prompt.reasoning.map(|level| match level {
            Reasoning::None => false.into(),
            level => serde_json::json!(level),
        });
        let format = sampling.format().map(|format| match format {
            Format::AnyJson => "json".into(),
            Format::Schema(format) => format["schema"].clone(),
        });
        let mut body = Body::new();
        body.set("model", model.name.id()).set("stream", true).set("truncate", false);
        body.set_some("tools", chat::encode::tools(tools)).set("messages", messages(prompt));
        body.set("options", options).set_some("think", think).set_some("format", format);
        body.finish()
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(Reader)
    }

    fn assumed(&self) -> Facts {
        Facts { context_window: Some(WINDOW), ..Facts::default() }
    }

    /// People give the address that their other clients use.
    fn base_path(&self, path: &str) -> String {
        path.trim_end_matches("/v1").trim_end_matches("/api").into()
    }

    fn framing(&self) -> Framing {
        Framing::Lines
    }

    fn listing_route(&self) -> &'static str {
        "api/tags"
    }

    fn listed(&self, body: &Value) -> Vec<Listed> {
        list(&body["models"]).iter().map(|entry| described(text(&entry["name"]), entry)).collect()
    }

    /// Older servers list little more than names.
    fn description(&self) -> Option<(&'static str, Describe)> {
        Some(("api/show", described))
    }
}

/// Reads an entry of the listing, or the answer of `api/show`.
fn described(id: &str, entry: &Value) -> Listed {
    let can = |what: &str| entry["capabilities"].as_array().map(|all| all.iter().any(|one| one == what));
    let info = &entry["model_info"];
    let in_info = &info[format!("{}.context_length", text(&info["general.architecture"]))];
    let window =
        entry["details"]["context_length"].as_u64().or(in_info.as_u64()).filter(|&tokens| tokens > 0);
    let most = if entry["remote_host"].is_string() { u64::MAX } else { WINDOW };
    let context_window = window.map(|tokens| tokens.min(most));
    Listed {
        id: id.into(),
        chats: can("completion").unwrap_or_else(|| sounds_like_chat(id)),
        takes_tools: can("tools").unwrap_or(true),
        facts: Facts { context_window, reasoning: can("thinking"), ..Facts::default() },
    }
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System {
        content: &'a str,
    },
    User {
        content: Joined<'a>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        images: Vec<&'a str>,
    },
    Assistant {
        content: &'a str,
        #[serde(skip_serializing_if = "str::is_empty")]
        thinking: &'a str,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
    },
    Tool {
        content: &'a str,
        tool_name: &'a str,
        tool_call_id: &'a str,
    },
}

#[derive(Serialize)]
struct Call<'a> {
    id: &'a str,
    function: Invocation<'a>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: &'a RawValue,
}

fn messages<'a>(prompt: &'a Prompt) -> Vec<Message<'a>> {
    let mut messages =
        Vec::from_iter((!prompt.system.is_empty()).then_some(Message::System { content: prompt.system }));
    for turn in &prompt.turns {
        match turn {
            Turn::User(parts) => {
                let images = parts.iter().filter_map(|part| match part {
                    Part::Image(image) => Some(&*image.base64),
                    Part::Text(_) => None,
                });
                messages.push(Message::User { content: Joined(parts), images: images.collect() });
            }
            Turn::Assistant(said) => {
                let calls = said.calls.iter().map(|call| Call {
                    id: &call.id,
                    function: Invocation { name: &call.name, arguments: call.arguments },
                });
                messages.push(Message::Assistant {
                    content: &said.text,
                    thinking: said.reasoning,
                    tool_calls: calls.collect(),
                });
            }
            Turn::Results(answers) => messages.extend(answers.iter().map(|answer| Message::Tool {
                content: &answer.result.text,
                tool_name: &answer.name,
                tool_call_id: &answer.call_id,
            })),
        }
    }
    messages
}

struct Reader;

impl Decoder for Reader {
    fn event(&mut self, event: &[u8], draft: &mut Draft) -> Result<(), Fault> {
        let event = json::event(event)?;
        let message = &event["message"];
        draft.add_reasoning(text(&message["thinking"]));
        draft.add_text(text(&message["content"]));
        for call in list(&message["tool_calls"]) {
            let function = &call["function"];
            draft.add_call(text(&call["id"]), text(&function["name"]), &function["arguments"].to_string());
        }
        if event["done"] == true {
            // Servers from before `truncate` ignore it.
            draft.may_have_cut_prompt = true;
            draft.report(Usage {
                input_tokens: count(&event, "/prompt_eval_count"),
                output_tokens: count(&event, "/eval_count"),
                // Only recent servers report it.
                cache_hit_tokens: count(&event, "/prompt_eval_cached_count"),
                ..Usage::default()
            });
            draft.stop = Some(if event["done_reason"] == "length" { Stop::OutputLimit } else { Stop::End });
            draft.close();
        }
        Ok(())
    }
}
