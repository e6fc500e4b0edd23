//! Rewrites a tool's JSON Schema into one that a provider accepts, since a single schema that it
//! dislikes fails every request. A rewrite only loosens; calls are validated against the original.

use crate::engine::model::ToolSpec;
use arc_swap::ArcSwapOption;
use serde_json::{Map, Value, json};
use std::sync::Arc;
use strum::EnumCount;

const MAX_DEPTH: usize = 32;
/// References can multiply a small schema without end.
const MAX_SCHEMAS: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, EnumCount)]
pub enum Dialect {
    /// Any JSON Schema whose root is a plain object.
    Full,
    /// The same, with Anthropic's rule for the names of arguments.
    PlainNames,
    /// No references, and only the common keywords. Gemini refuses others, and Ollama drops them.
    Basic,
}

/// The keywords of `Dialect::Basic` that hold no schema.
const BASIC: [&str; 9] =
    ["type", "description", "title", "enum", "required", "minimum", "maximum", "minItems", "maxItems"];
const COMBINERS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

type Object = Map<String, Value>;

pub type Rewritten = Arc<[Result<Arc<Value>, &'static str>]>;

/// [`rewrite`] for each tool. Nearly every request offers the list that the one before did, so
/// each dialect remembers its last.
pub fn rewrite_all(tools: &Arc<[ToolSpec]>, dialect: Dialect) -> Rewritten {
    type Last = ArcSwapOption<(Arc<[ToolSpec]>, Rewritten)>;
    static LAST: [Last; Dialect::COUNT] = [const { Last::const_empty() }; Dialect::COUNT];
    let last = &LAST[dialect as usize];
    if let Some((known, rewritten)) = last.load().as_deref()
        && Arc::ptr_eq(known, tools)
    {
        return rewritten.clone();
    }
    let rewritten: Rewritten =
        tools.iter().map(|tool| rewrite(&tool.parameters, dialect).map(Arc::new)).collect();
    last.store(Some(Arc::new((tools.clone(), rewritten.clone()))));
    rewritten
}

/// The error says why the tool cannot be offered.
pub fn rewrite(schema: &Value, dialect: Dialect) -> Result<Value, &'static str> {
    let mut rewriter = Rewriter { root: schema, dialect, open: Vec::new(), left: MAX_SCHEMAS };
    let mut root = rewriter.root();
    if rewriter.left == 0 {
        return Err("its schema has more than 20,000 parts");
    }
    if !allows(&root, "object") {
        return Err("its schema does not describe an object");
    }
    root.insert("type".into(), "object".into());
    let properties = root.entry("properties").or_insert_with(|| json!({}));
    let is_plain = |name: &String| {
        (1..=64).contains(&name.len())
            && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_.-".contains(&b))
    };
    if dialect == Dialect::PlainNames && !properties.as_object().is_some_and(|all| all.keys().all(is_plain)) {
        return Err("the name of an argument is not 1 to 64 letters, digits, `_`, `.` or `-`");
    }
    Ok(root.into())
}

fn allows(schema: &Object, kind: &str) -> bool {
    schema.get("type").is_none() || states(schema, kind)
}

fn states(schema: &Object, kind: &str) -> bool {
    schema
        .get("type")
        .is_some_and(|t| t == kind || t.as_array().is_some_and(|all| all.iter().any(|t| t == kind)))
}

struct Rewriter<'a> {
    root: &'a Value,
    dialect: Dialect,
    /// The references that are being expanded.
    open: Vec<&'a str>,
    left: usize,
}

impl<'a> Rewriter<'a> {
    /// No provider takes alternatives at the root, so their arguments are pooled.
    fn root(&mut self) -> Object {
        let mut root = self.schema(self.root, 0);
        for combiner in COMBINERS {
            let Some(Value::Array(branches)) = root.shift_remove(combiner) else { continue };
            let common = required_by_all(&branches);
            for branch in branches {
                let Value::Object(mut branch) = branch else { continue };
                branch.retain(|key, _| key == "properties" || (key == "required" && combiner == "allOf"));
                merge(&mut root, branch);
            }
            merge(&mut root, common);
        }
        root.retain(|key, _| !matches!(key.as_str(), "enum" | "const" | "not"));
        root
    }

    fn schema(&mut self, schema: &'a Value, depth: usize) -> Object {
        self.left = self.left.saturating_sub(1);
        let mut out = Object::new();
        let Some(fields) = schema.as_object().filter(|_| depth < MAX_DEPTH && self.left > 0) else {
            return out;
        };
        for (key, value) in fields {
            out.extend(self.keyword(key, value, depth + 1).map(|(key, value)| (key.to_owned(), value)));
        }
        if let Some(reference) = schema["$ref"].as_str() {
            self.reference(reference, &mut out, depth);
        }
        if self.dialect == Dialect::Basic {
            simplify(&mut out);
        }
        if states(&out, "array") {
            out.entry("items").or_insert_with(|| json!({}));
        }
        out
    }

    fn keyword(&mut self, key: &'a str, value: &'a Value, depth: usize) -> Option<(&'a str, Value)> {
        let is_basic = self.dialect == Dialect::Basic;
        let value = match (key, value) {
            ("$schema" | "$id" | "$comment" | "$ref", _) => return None,
            ("$defs" | "definitions", _) if is_basic => return None,
            ("properties" | "$defs" | "definitions", _) => {
                let members = value.as_object()?.iter();
                members
                    .map(|(name, member)| (name.clone(), Value::from(self.schema(member, depth))))
                    .collect()
            }
            ("allOf" | "anyOf" | "oneOf", _) => {
                // The root's alternatives are pooled, so their references are expanded as its own are.
                let depth = if depth == 1 { 0 } else { depth };
                let branches = value.as_array()?.iter().map(|branch| self.schema(branch, depth)).collect();
                return Some((if is_basic && key == "oneOf" { "anyOf" } else { key }, branches));
            }
            // A list here is the old way to write a tuple; it loosens to any item.
            ("items", _) => self.schema(value, depth).into(),
            // Draft 3 had `required: true` on the property itself.
            ("required", _) if !value.is_array() => return None,
            ("const", _) if is_basic => return Some(("enum", json!([value]))),
            _ if is_basic && !BASIC.contains(&key) => return None,
            // Draft 4 had flags where later ones have numbers, and Anthropic checks by the latest.
            ("exclusiveMinimum" | "exclusiveMaximum", Value::Bool(_)) => return None,
            ("prefixItems", Value::Array(items)) => {
                items.iter().map(|item| self.schema(item, depth)).collect()
            }
            ("additionalProperties", Value::Object(_)) => self.schema(value, depth).into(),
            _ => value.clone(),
        };
        Some((key, value))
    }

    /// One that dangles, points outside the schema or closes a loop loosens to anything.
    fn reference(&mut self, reference: &'a str, out: &mut Object, depth: usize) {
        let Some(target) = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer)) else {
            return;
        };
        let is_definition = reference.starts_with("#/$defs/") || reference.starts_with("#/definitions/");
        if self.dialect != Dialect::Basic && depth > 0 && is_definition {
            out.insert("$ref".into(), reference.into());
        } else if reference != "#" && !self.open.contains(&reference) && self.open.len() < MAX_DEPTH {
            self.open.push(reference);
            merge(out, self.schema(target, depth));
            self.open.pop();
        }
    }
}

fn simplify(schema: &mut Object) {
    if let Some(Value::Array(parts)) = schema.shift_remove("allOf") {
        for part in parts {
            if let Value::Object(part) = part {
                merge(schema, part);
            }
        }
    }
    if !allows(schema, "object") {
        schema.retain(|key, _| key != "properties" && key != "required");
    } else if schema.contains_key("properties") {
        schema.entry("type").or_insert("object".into());
    }
    let names: Vec<_> = schema
        .get("properties")
        .and_then(Value::as_object)
        .into_iter()
        .flat_map(Map::keys)
        .cloned()
        .collect();
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| names.iter().any(|known| name == known));
    }
}

fn required_by_all(branches: &[Value]) -> Object {
    let requires = |branch: &Value, name| branch["required"].as_array().is_some_and(|all| all.contains(name));
    let first = branches.first().and_then(|branch| branch["required"].as_array()).into_iter().flatten();
    let common: Vec<_> =
        first.filter(|name| branches.iter().all(|branch| requires(branch, name))).cloned().collect();
    (!common.is_empty()).then(|| ("required".into(), common.into())).into_iter().collect()
}

/// Adds what `into` lacks. An argument that both describe may be as either says.
fn merge(into: &mut Object, from: Object) {
    for (key, value) in from {
        match (key.as_str(), into.get_mut(&key), value) {
            ("properties", Some(Value::Object(ours)), Value::Object(theirs)) => {
                for (name, theirs) in theirs {
                    widen(ours.entry(name).or_insert_with(|| theirs.clone()), theirs);
                }
            }
            ("required", Some(Value::Array(ours)), Value::Array(mut theirs)) => {
                theirs.retain(|name| !ours.contains(name));
                ours.append(&mut theirs);
            }
            (_, None, value) => drop(into.insert(key, value)),
            _ => {}
        }
    }
}

fn widen(ours: &mut Value, theirs: Value) {
    if *ours == theirs {
        return;
    }
    if !(ours["anyOf"].is_array() && ours.as_object().is_some_and(|fields| fields.len() == 1)) {
        *ours = json!({"anyOf": [ours.take()]});
    }
    if let Some(choices) = ours["anyOf"].as_array_mut().filter(|choices| !choices.contains(&theirs)) {
        choices.push(theirs);
    }
}
