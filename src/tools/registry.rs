//! The tools that exist, and their schemas.

use super::DynTool;
use schemars::transform::RecursiveTransform;
use serde_json::Value;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    /// Sent with its schema in every request.
    Core,
    /// Named in the turn context, and called through `run_tool`.
    Deferred,
}

#[derive(Default)]
pub struct Registry {
    tools: Vec<(Listing, Arc<dyn DynTool>)>,
}

impl Registry {
    pub fn with(mut self, listing: Listing, tool: impl DynTool + 'static) -> Self {
        self.tools.push((listing, Arc::new(tool)));
        self
    }
}

/// The schema of an argument type, less whatever costs tokens and tells a model nothing.
pub(super) fn schema_of<T: schemars::JsonSchema>() -> Value {
    let tidy = |schema: &mut schemars::Schema| {
        for keyword in ["title", "format", "default"] {
            schema.remove(keyword);
        }
        // An optional argument is one that is left out; a null is dropped before validation.
        for keyword in ["type", "enum"] {
            if let Some(Value::Array(values)) = schema.get_mut(keyword) {
                values.retain(|value| !value.is_null() && value != "null");
            }
        }
        if let Some(Value::Array(types)) = schema.get("type")
            && let [only] = types.as_slice()
        {
            schema.insert("type".into(), only.clone());
        }
    };
    let settings = schemars::generate::SchemaSettings::draft2020_12().with(|settings| {
        settings.meta_schema = None;
        settings.inline_subschemas = true;
    });
    let mut schema =
        settings.with_transform(RecursiveTransform(tidy)).into_generator().into_root_schema_for::<T>();
    schema.remove("description");
    schema.to_value()
}
