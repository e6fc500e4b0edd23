//! The tools that exist, and their schemas.

use super::DynTool;
use crate::engine::model::ToolSpec;
use crate::engine::tool::{Catalog, Class};
use crate::text;
use schemars::transform::RecursiveTransform;
use serde_json::Value;
use std::sync::{Arc, OnceLock};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    /// Sent with its schema in every request.
    Core,
    /// Named in the turn context, and called through `run_tool`.
    Deferred,
}

/// How many of a call's schema violations the model is told of.
const MAX_FAULTS: usize = 5;

#[derive(Default)]
pub struct Registry {
    tools: Vec<Entry>,
    specs: OnceLock<(Arc<[ToolSpec]>, u64)>,
}

/// Schemas and validators are made on first use, which keeps them out of start-up.
pub(super) struct Entry {
    pub tool: Box<dyn DynTool>,
    pub listing: Listing,
    schema: OnceLock<Value>,
    validator: OnceLock<Result<jsonschema::Validator, String>>,
}

impl Entry {
    pub fn schema(&self) -> &Value {
        self.schema.get_or_init(|| self.tool.schema())
    }

    fn validate(&self, args: &Value) -> Result<(), String> {
        let name = self.tool.name();
        let validator = self
            .validator
            .get_or_init(|| jsonschema::validator_for(self.schema()).map_err(|error| error.to_string()));
        let validator = validator
            .as_ref()
            .map_err(|error| format!("{name} cannot be used: its schema is broken ({error})."))?;
        if validator.is_valid(args) {
            return Ok(());
        }
        let fault = |error: jsonschema::ValidationError| {
            text::brief(&format!("{} {}", error.instance_path(), error.masked()), 300)
        };
        let faults: Vec<_> = validator.iter_errors(args).take(MAX_FAULTS).map(fault).collect();
        Err(format!(
            "Invalid arguments, so {name} did not run: {}.\nIts schema: {}",
            faults.join("; "),
            self.schema()
        ))
    }
}

impl Registry {
    pub fn with(mut self, listing: Listing, tool: impl DynTool + 'static) -> Self {
        self.tools.push(Entry {
            tool: Box::new(tool),
            listing,
            schema: OnceLock::new(),
            validator: OnceLock::new(),
        });
        self
    }

    pub(super) fn entries(&self) -> &[Entry] {
        &self.tools
    }

    /// The error names the nearest tool that exists.
    pub fn get(&self, name: &str) -> Result<&dyn DynTool, String> {
        Ok(&*self.entry(name)?.tool)
    }

    fn entry(&self, name: &str) -> Result<&Entry, String> {
        self.tools.iter().find(|entry| entry.tool.name() == name).ok_or_else(|| {
            let nearest =
                text::nearest(name, self.tools.iter().map(|entry| entry.tool.name())).unwrap_or_default();
            format!("There is no tool named {}. The nearest name is {nearest}.", text::brief(name, 100))
        })
    }

    fn listed(&self, listing: Listing) -> impl Iterator<Item = &Entry> {
        self.tools.iter().filter(move |entry| entry.listing == listing)
    }

    fn core(&self) -> &(Arc<[ToolSpec]>, u64) {
        self.specs.get_or_init(|| {
            let spec = |entry: &Entry| ToolSpec {
                name: entry.tool.name().into(),
                description: entry.tool.description().into(),
                parameters: entry.schema().clone(),
            };
            let specs: Arc<[_]> = self.listed(Listing::Core).map(spec).collect();
            let tokens = specs.iter().map(ToolSpec::tokens).sum();
            (specs, tokens)
        })
    }
}

impl Catalog for Registry {
    fn specs(&self) -> Arc<[ToolSpec]> {
        self.core().0.clone()
    }

    fn spec_tokens(&self) -> u64 {
        self.core().1
    }

    fn deferred(&self) -> Vec<&str> {
        self.listed(Listing::Deferred).map(|entry| entry.tool.name()).collect()
    }

    fn check(&self, tool: &str, args: &mut Value) -> Result<Class, String> {
        let entry = self.entry(tool)?;
        // Models trained on strict schemas write null for an argument that they leave out.
        if let Some(args) = args.as_object_mut() {
            args.retain(|_, value| !value.is_null());
        }
        entry.validate(args)?;
        Ok(entry.tool.class())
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
