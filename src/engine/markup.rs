//! Tool calls that a model wrote into its text, as local models do when their server's template
//! does not pick them up. Quoted examples are never calls.

use super::conversation::ToolCall;
use crate::protocol::density;
use serde_json::{Map, Value};

/// How such calls begin. Only the first four can be read; the others are just recognised.
const MARKERS: [&str; 9] = [
    "<tool_call>",    // Hermes, Qwen
    "<function=",     // Llama, Qwen Coder
    "[TOOL_CALLS]",   // Mistral
    "<|python_tag|>", // Llama
    "<function_calls>",
    "<|tool_call",
    "<minimax:tool_call>",
    "<｜tool▁calls▁begin｜>",
    "<｜DSML｜",
];

/// Whether `text` holds a tool call that was meant to run.
pub fn is_unquoted_call(text: &str) -> bool {
    let begins_line = |(before, _): (&str, &str)| last_line(before).trim().is_empty();
    split(text).is_some_and(begins_line) || recover(text).is_some()
}

/// The words before the calls, and the calls, which have no ids. They must be whole and must end the
/// text: a model that goes on after one is talking about it, or inventing its result.
pub fn recover(text: &str) -> Option<(&str, Vec<ToolCall>)> {
    if !density::is_too_dense(text.as_bytes())
        && let Some(call) = serde_json::from_str(text).ok().and_then(from_json)
    {
        return Some(("", vec![call]));
    }
    let (words, mut rest) = split(text).filter(|(_, calls)| !density::is_too_dense(calls.as_bytes()))?;
    let mut calls = Vec::new();
    while !rest.is_empty() {
        rest = read_calls(rest, &mut calls)?.trim_start();
    }
    (!calls.is_empty()).then_some((words.trim_end(), calls))
}

/// Splits text that is still arriving into what can be shown, and what may turn out to be a call.
pub fn split_undecided(text: &str) -> (&str, &str) {
    let mut places = text.match_indices(['<', '[']).map(|(at, _)| text.split_at(at));
    let undecided =
        |rest: &str| MARKERS.iter().any(|marker| rest.starts_with(marker) || marker.starts_with(rest));
    places.find(|(_, rest)| undecided(rest)).unwrap_or((text, ""))
}

fn last_line(text: &str) -> &str {
    text.rsplit('\n').next().unwrap_or_default()
}

/// Splits at the first marker that is not in code, a block quote or quotation marks.
fn split(text: &str) -> Option<(&str, &str)> {
    let (mut offset, mut fence) = (0, None::<&str>);
    for line in text.split_inclusive('\n') {
        let content = line.trim_start_matches([' ', '\t', '-', '*']);
        let run = |mark| content.split_at(content.len() - content.trim_start_matches(mark).len()).0;
        let mark = [run('`'), run('~')].into_iter().find(|run| run.len() >= 3);
        match (fence, mark) {
            (Some(open), Some(mark)) if mark.starts_with(open) && content.trim_end() == mark => fence = None,
            (Some(_), _) => {}
            (None, Some(_)) => fence = mark,
            (None, None)
                if content.starts_with('>') || line.starts_with("    ") || line.starts_with('\t') => {}
            (None, None) => {
                let first = MARKERS.iter().filter_map(|marker| line.find(marker)).min();
                if let Some(at) = first.filter(|&at| !is_quoting(line.split_at(at).0)) {
                    return Some(text.split_at(offset + at));
                }
            }
        }
        offset += line.len();
    }
    None
}

fn is_quoting(before: &str) -> bool {
    ['`', '"'].iter().any(|&mark| before.matches(mark).count() % 2 == 1)
        || before.trim_end().ends_with(['`', '\'', '“', '‘', '«', '「'])
}

/// Reads one piece of markup, and gives what follows it.
fn read_calls<'a>(text: &'a str, calls: &mut Vec<ToolCall>) -> Option<&'a str> {
    if let Some(inner) = text.strip_prefix("<tool_call>").map(str::trim_start) {
        let rest = read_function(inner, calls).or_else(|| read_json_calls(inner, calls))?.trim_start();
        // The closing tag is some templates' stop word, and so never arrives.
        rest.strip_prefix("</tool_call>").or(rest.is_empty().then_some(""))
    } else if let Some(inner) = text.strip_prefix("[TOOL_CALLS]").or(text.strip_prefix("<|python_tag|>")) {
        read_json_calls(inner, calls)
    } else {
        read_function(text, calls)
    }
}

fn read_json(text: &str) -> Option<(Value, &str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let value = values.next()?.ok()?;
    Some((value, text.split_at(values.byte_offset()).1))
}

fn read_json_calls<'a>(text: &'a str, calls: &mut Vec<ToolCall>) -> Option<&'a str> {
    let (value, rest) = read_json(text)?;
    let values = if let Value::Array(values) = value { values } else { vec![value] };
    calls.extend(values.into_iter().map(from_json).collect::<Option<Vec<_>>>()?);
    Some(rest)
}

/// `{"name": ..., "arguments": {...}}` and no more: a tool's definition has a description too.
fn from_json(value: Value) -> Option<ToolCall> {
    let arguments = value.get("arguments").or(value.get("parameters")).filter(|found| found.is_object())?;
    let name =
        value["name"].as_str().filter(|_| value.as_object().is_some_and(|fields| fields.len() == 2))?;
    Some(ToolCall { id: String::new(), name: name.into(), arguments: arguments.to_string() })
}

/// `<function=NAME>`, then a JSON object or `<parameter=KEY>` elements, then `</function>`.
fn read_function<'a>(text: &'a str, calls: &mut Vec<ToolCall>) -> Option<&'a str> {
    let (name, mut rest) = text.strip_prefix("<function=")?.split_once('>')?;
    let mut arguments = Map::new();
    if let Some((Value::Object(object), after)) = read_json(rest) {
        (arguments, rest) = (object, after);
    }
    while let Some(element) = rest.trim_start().strip_prefix("<parameter=") {
        let (key, element) = element.split_once('>')?;
        let (value, after) = element.split_once("</parameter>")?;
        // The template puts the value on lines of its own.
        let value = value.strip_prefix('\n').unwrap_or(value);
        arguments.insert(key.trim().into(), value.strip_suffix('\n').unwrap_or(value).into());
        rest = after;
    }
    let rest = rest.trim_start().strip_prefix("</function>")?;
    calls.push(ToolCall {
        id: String::new(),
        name: name.trim().into(),
        arguments: Value::from(arguments).to_string(),
    });
    Some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CALL: &str = r#"<tool_call>{"name":"x","arguments":{"a":"1"}}</tool_call>"#;

    #[test]
    fn each_readable_form_gives_the_same_call() {
        let forms = [
            CALL,
            "<tool_call>\n{\"name\": \"x\", \"arguments\": {\"a\": \"1\"}}\n",
            "<tool_call>\n<function=x>\n<parameter=a>\n1\n</parameter>\n</function>\n</tool_call>",
            r#"<function=x>{"a":"1"}</function>"#,
            r#"[TOOL_CALLS] [{"name":"x","arguments":{"a":"1"}}]"#,
            r#"<|python_tag|>{"name":"x","parameters":{"a":"1"}}"#,
        ];
        let call = ToolCall { id: "".into(), name: "x".into(), arguments: r#"{"a":"1"}"#.into() };
        for form in forms {
            let text = format!("```\ncode\n```\nI will look. {form}\n");
            assert_eq!(recover(&text), Some(("```\ncode\n```\nI will look.", vec![call.clone()])), "{form}");
            assert!(is_unquoted_call(&text));
        }
        assert_eq!(recover(r#" {"name":"x","arguments":{"a":"1"}} "#), Some(("", vec![call.clone()])));
        assert_eq!(recover(&format!("{CALL}\n{CALL}")), Some(("", vec![call.clone(), call])));
    }

    #[test]
    fn a_quoted_example_is_no_call() {
        let frames = [
            "```\n@\n```",
            "```xml\n@",
            "````\n```\n@\n",
            "~~~\n@\n~~~",
            "- ```\n  @",
            "Write `@`",
            "Write ``@",
            "> @",
            "Like this:\n\n    @",
            "It said \"do @",
            "A model writes @ to call a tool.",
        ];
        for text in frames.map(|frame| frame.replace('@', CALL)) {
            assert!(!is_unquoted_call(&text), "{text}");
        }
        assert!(!is_unquoted_call(r#"{"name":"x","description":"A tool.","parameters":{}}"#));
    }

    #[test]
    fn a_broken_or_unreadable_call_is_noticed_and_never_repaired() {
        let invented = format!("{CALL}\nThe file says hello.");
        for text in
            [r#"<tool_call>{"name":"x","arguments":{"a":[1"#, "Now:\n<function_calls>\n<invoke", &invented]
        {
            assert_eq!((is_unquoted_call(text), recover(text)), (true, None), "{text}");
        }
    }
}
