//! Reasoning levels, sampling fields and tool choice, in each format's terms.

use super::rig::*;
use crate::support::prelude::{Value, assert_lacks, json};
use errand::engine::model::{ModelRequest, ToolChoice};
use errand::protocol::Reasoning;

#[track_caller]
fn assert_fields(sent: &Value, expected: &Value) {
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(&sent[name], value, "{name} in {sent}");
    }
}

fn at(level: Reasoning) -> ModelRequest {
    ModelRequest { reasoning: Some(level), ..hello() }
}

#[test]
fn a_level_goes_only_to_a_model_that_takes_one() {
    let expected = [
        json!({"reasoning_effort": "high"}),
        json!({"reasoning": {"effort": "high", "summary": "auto"}}),
        json!({"thinking": {"type": "adaptive", "display": "summarized"}, "output_config": {"effort": "high"}}),
        json!({"generationConfig": {"thinkingConfig": {"thinkingLevel": "HIGH", "includeThoughts": true}}}),
        json!({"think": "high"}),
    ];
    for (wire, expected) in WIRES.into_iter().zip(expected) {
        assert_fields(&Rig::new(wire).encode(&at(Reasoning::High)), &expected);
        assert_lacks(Rig::with(wire, "", "").encode(&at(Reasoning::High)), "high");
    }
}

#[test]
fn a_level_that_the_model_lacks_becomes_the_next_higher() {
    let effort =
        |levels, level| Rig::with(Wire::Chat, "", levels).encode(&at(level))["reasoning_effort"].clone();
    assert_eq!(effort("reasoning_levels = ['none', 'high']", Reasoning::Low), "high");
    assert_eq!(effort("reasoning_levels = ['medium', 'low']", Reasoning::None), "low");
    assert_eq!(effort("reasoning_levels = ['medium', 'low']", Reasoning::High), "medium");
    assert_eq!(Rig::new(Wire::Anthropic).encode(&at(Reasoning::None))["output_config"]["effort"], "low");
    assert_eq!(Rig::new(Wire::Ollama).encode(&at(Reasoning::None))["think"], false);
}

#[test]
fn older_models_get_a_budget_where_one_is_allowed() {
    let gemini =
        Rig::serving(Wire::Gemini, "gemini-2.5-flash", "", "reasoning = true").encode(&at(Reasoning::Low));
    assert_eq!(gemini["generationConfig"]["thinkingConfig"]["thinkingBudget"], 2048);

    let claude = Rig::serving(Wire::Anthropic, "claude-haiku-4-5", "preset = 'anthropic'", "");
    let thinking = json!({"thinking": {"type": "enabled", "budget_tokens": 8192}, "max_tokens": 64000, "output_config": null});
    assert_fields(&claude.encode(&at(Reasoning::Medium)), &thinking);
    assert_eq!(claude.encode(&at(Reasoning::None))["thinking"], json!({"type": "disabled"}));
    let mut amid_foreign_calls = at(Reasoning::High);
    answer(&mut amid_foreign_calls, foreign("", &[("c", "read", "{}")]));
    let forced = ModelRequest { tool_choice: ToolChoice::Required, ..at(Reasoning::High) };
    let short = ModelRequest {
        sampling: [("max_tokens".into(), 500.into())].into_iter().collect(),
        ..at(Reasoning::High)
    };
    for request in [amid_foreign_calls, forced, short] {
        assert_eq!(claude.encode(&request)["thinking"], Value::Null);
    }
}

#[test]
fn sampling_fields_are_renamed_and_cannot_replace_the_request() {
    let schema = json!({"type": "object"});
    let format = json!({"type": "json_schema", "json_schema": {"name": "n", "schema": schema}});
    let sampling = json!({"temperature": 1.5, "max_tokens": 50, "stop": "END", "seed": 1, "top_p": null,
        "response_format": format, "stream": false, "model": "dearer"});
    let expected = [
        json!({"temperature": 1.5, "max_tokens": 50, "stop": "END", "response_format": format, "stream": true, "model": "m"}),
        json!({"temperature": 1.5, "max_output_tokens": 50, "text": {"format": {"type": "json_schema", "name": "n", "schema": schema}}}),
        json!({"temperature": 1.0, "max_tokens": 50, "stop_sequences": ["END"],
            "output_config": {"format": {"type": "json_schema", "schema": schema}}}),
        json!({"generationConfig": {"temperature": 1.5, "seed": 1, "maxOutputTokens": 50, "stopSequences": ["END"],
            "responseMimeType": "application/json", "responseJsonSchema": schema}}),
        json!({"options": {"temperature": 1.5, "seed": 1, "num_predict": 50, "stop": ["END"], "num_ctx": 32768}, "format": schema}),
    ];
    let request = ModelRequest { sampling: sampling.as_object().unwrap().clone(), ..hello() };
    for (wire, expected) in WIRES.into_iter().zip(expected) {
        assert_fields(&Rig::with(wire, "", "").encode(&request), &expected);
    }
    for wire in [Wire::Responses, Wire::Anthropic] {
        assert_lacks(Rig::new(wire).encode(&request), "temperature");
    }
    assert_eq!(Rig::with(Wire::Chat, "preset = 'openai'", "").encode(&request)["max_completion_tokens"], 50);
}

#[test]
fn tool_choice_is_mapped_and_needs_tools() {
    let gemini = |calling| json!({"functionCallingConfig": calling});
    let cases = [
        (
            Wire::Chat,
            "tool_choice",
            [json!("none"), json!("required"), json!({"type": "function", "function": {"name": "read"}})],
        ),
        (
            Wire::Responses,
            "tool_choice",
            [json!("none"), json!("required"), json!({"type": "function", "name": "read"})],
        ),
        (
            Wire::Anthropic,
            "tool_choice",
            [json!({"type": "none"}), json!({"type": "any"}), json!({"type": "tool", "name": "read"})],
        ),
        (
            Wire::Gemini,
            "toolConfig",
            [
                json!({"mode": "NONE"}),
                json!({"mode": "ANY"}),
                json!({"mode": "ANY", "allowedFunctionNames": ["read"]}),
            ]
            .map(gemini),
        ),
    ];
    for (wire, field, expected) in cases {
        let rig = Rig::new(wire);
        for (tool_choice, expected) in
            [ToolChoice::Forbidden, ToolChoice::Required, ToolChoice::Named("read".into())]
                .into_iter()
                .zip(expected)
        {
            let request = ModelRequest { tool_choice, ..hello() };
            assert_fields(&rig.encode(&request), &json!({field: expected}));
            assert!(rig.sent()["tools"].is_array());
            assert_lacks(rig.encode(&ModelRequest { tools: [].into(), ..request }), "tool");
        }
    }
    assert_lacks(
        Rig::new(Wire::Ollama).encode(&ModelRequest { tool_choice: ToolChoice::Forbidden, ..hello() }),
        "tool",
    );
}
