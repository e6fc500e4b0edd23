//! One awkward tool schema must not fail every request.

use super::rig::*;
use super::strict;
use crate::support::prelude::{Value, json};

fn offered(wire: Wire, schemas: &[Value]) -> Vec<(String, Value)> {
    let mut request = hello();
    request.tools = schemas
        .iter()
        .enumerate()
        .map(|(index, schema)| tool(&format!("t{index}"), schema.clone()))
        .collect();
    strict::tools(wire, &Rig::new(wire).encode(&request))
}

#[test]
fn a_rewritten_schema_passes_every_provider_and_still_allows_what_the_original_did() {
    let node = json!({"type": "object", "properties": {"name": {"type": "string"}, "next": {"$ref": "#/$defs/node"}}});
    let by = |mode, field: &str| json!({"type": "object", "properties": {"mode": {"const": mode}, field: {"type": "string"}}, "required": ["mode", field]});
    let cases = [
        (json!({}), json!({})),
        (json!(true), json!({"a": 1})),
        (
            json!({"$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "additionalProperties": false,
                "properties": {"list": {"type": "array"}, "pair": {"type": "array", "items": [{"type": "string"}]},
                    "word": {"type": "string", "properties": {"x": {}}, "required": true}, "any": true,
                    "lost": {"$ref": "#/$defs/lost"}, "far": {"$ref": "https://example.invalid/schema"},
                    "$schema": {"type": "integer"}}}),
            json!({"list": [1], "pair": ["a", 2], "word": "w", "any": null, "lost": 1, "$schema": 3}),
        ),
        (
            json!({"$ref": "#/$defs/node", "$defs": {"node": node}}),
            json!({"name": "a", "next": {"next": {"name": "c"}}}),
        ),
        (
            json!({"oneOf": [by("a", "x"), {"$ref": "#/$defs/b"}], "$defs": {"b": by("b", "y")}}),
            json!({"mode": "b", "y": "1"}),
        ),
        (json!({"allOf": [by("a", "x"), by("a", "y")]}), json!({"mode": "a", "x": "1", "y": "2"})),
    ];
    for wire in WIRES {
        for (mut schema, arguments) in cases.clone() {
            if wire == Wire::Anthropic {
                schema
                    .pointer_mut("/properties")
                    .and_then(Value::as_object_mut)
                    .map(|all| all.remove("$schema"));
                schema.as_object_mut().map(|all| all.remove("additionalProperties"));
            }
            let (_, rewritten) = &offered(wire, &[schema])[0];
            assert!(jsonschema::is_valid(rewritten, &arguments), "{wire:?}: {rewritten}");
        }
    }
}

#[test]
fn alternatives_at_the_root_keep_their_arguments_and_a_sound_schema_is_unchanged() {
    let by = |mode| json!({"properties": {"mode": {"const": mode}}, "required": ["mode", mode]});
    let pooled = json!({"type": "object", "properties": {"mode": {"anyOf": [{"const": "a"}, {"const": "b"}]}}, "required": ["mode"]});
    let sound = json!({"type": "object", "additionalProperties": false, "$defs": {"n": {"type": "integer", "default": 1}},
        "properties": {"n": {"$ref": "#/$defs/n", "description": "How many."}}});
    let tools = offered(Wire::Anthropic, &[json!({"anyOf": [by("a"), by("b")]}), sound.clone()]);
    assert_eq!((&tools[0].1, &tools[1].1), (&pooled, &sound));
    let inlined =
        json!({"type": "object", "properties": {"n": {"description": "How many.", "type": "integer"}}});
    assert_eq!(offered(Wire::Gemini, &[sound])[0].1, inlined);
}

#[test]
fn an_unusable_tool_is_set_aside_and_the_others_are_offered() {
    let twice = |level: usize| {
        let next = json!({"$ref": format!("#/$defs/d{}", level + 1)});
        (format!("d{level}"), json!({"allOf": [next, next]}))
    };
    let exploding =
        json!({"properties": {"a": {"$ref": "#/$defs/d0"}}, "$defs": Value::from_iter((0..60).map(twice))});
    let schemas = [json!({"type": "string"}), json!({"properties": {"filter[]": {}}}), exploding, json!({})];
    let names = |wire| offered(wire, &schemas).into_iter().map(|(name, _)| name).collect::<Vec<_>>();
    assert_eq!(names(Wire::Chat), ["t1", "t2", "t3"]);
    assert_eq!(names(Wire::Anthropic), ["t2", "t3"]);
    assert_eq!(names(Wire::Gemini), ["t1", "t3"]);
}
