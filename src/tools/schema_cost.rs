//! Whether it is safe to ask why a value does not fit a schema. The validator then follows every
//! branch, and references can multiply the branches of a small schema without end.

use serde_json::Value;

const MAX_STEPS: usize = 100_000;
const MAX_REFERENCES_OPEN: usize = 64;
/// Their schemas apply one level further into the value.
const INWARD: [&str; 5] = ["properties", "patternProperties", "additionalProperties", "items", "prefixItems"];

pub fn is_explainable(schema: &Value, value: &Value) -> bool {
    Walk { root: schema, left: MAX_STEPS }.visit(schema, depth(value), 0).is_some()
}

fn depth(value: &Value) -> usize {
    let inner = value.as_array().into_iter().flatten();
    let inner = inner.chain(value.as_object().into_iter().flat_map(|fields| fields.values()));
    inner.map(|inner| depth(inner) + 1).max().unwrap_or(0)
}

struct Walk<'a> {
    root: &'a Value,
    left: usize,
}

impl<'a> Walk<'a> {
    /// `levels` is how much deeper the value goes.
    fn visit(&mut self, schema: &'a Value, levels: usize, open: usize) -> Option<()> {
        let mut waiting = vec![(schema, levels)];
        while let Some((schema, levels)) = waiting.pop() {
            self.left = self.left.checked_sub(1)?;
            waiting.extend(schema.as_array().into_iter().flatten().map(|inner| (inner, levels)));
            for (keyword, inner) in schema.as_object().into_iter().flatten() {
                match (keyword.as_str(), inner) {
                    ("$ref" | "$dynamicRef" | "$recursiveRef", Value::String(target)) => {
                        let target = self.root.pointer(target.strip_prefix('#')?)?;
                        self.visit(
                            target,
                            levels,
                            Some(open + 1).filter(|open| *open <= MAX_REFERENCES_OPEN)?,
                        )?;
                    }
                    ("$defs" | "definitions", _) => {}
                    (keyword, _) if INWARD.contains(&keyword) => {
                        let named = inner
                            .as_object()
                            .filter(|_| matches!(keyword, "properties" | "patternProperties"));
                        let inner = named.map_or(vec![inner], |named| named.values().collect());
                        waiting.extend(
                            inner.into_iter().filter_map(|inner| Some((inner, levels.checked_sub(1)?))),
                        );
                    }
                    _ => waiting.push((inner, levels)),
                }
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_recursive_schema_is_explained_unless_its_branches_multiply() {
        let nested = (0..20).fold(json!(1), |inner, _| json!({"items": inner}));
        let own = json!({"$ref": "#"});
        assert!(is_explainable(&json!({"properties": {"items": own}}), &nested));
        let forked = json!({"properties": {"items": {"anyOf": [own, own]}}});
        assert!(is_explainable(&forked, &json!({"items": {"items": 1}})));
        assert!(!is_explainable(&forked, &nested));
        assert!(!is_explainable(&json!({"allOf": [own]}), &json!({})));
    }
}
