//! The tools that exist, and their schemas.

use super::DynTool;
use crate::engine::model::ToolSpec;
use crate::engine::tool::{Catalog, Class};
use crate::text;
use arc_swap::ArcSwap;
use schemars::transform::RecursiveTransform;
use serde_json::Value;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use tokio_util::sync::{CancellationToken, DropGuard};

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
    built_in: Vec<Arc<Entry>>,
    /// Tools that come and go, by where they come from. Readers take a snapshot and never wait.
    added: ArcSwap<BTreeMap<String, Arc<Source>>>,
    specs: OnceLock<(Arc<[ToolSpec]>, u64)>,
}

struct Source {
    tools: Vec<Arc<Entry>>,
    instructions: String,
    /// While its tools are not known yet. It is set when this is replaced.
    arrival: Option<(CancellationToken, DropGuard)>,
}

/// Schemas and validators are made on first use, which keeps them out of start-up.
pub struct Entry {
    pub tool: Box<dyn DynTool>,
    pub listing: Listing,
    schema: OnceLock<Value>,
    validator: OnceLock<Result<jsonschema::Validator, String>>,
}

impl Entry {
    fn new(listing: Listing, tool: Box<dyn DynTool>) -> Arc<Self> {
        Arc::new(Self { tool, listing, schema: OnceLock::new(), validator: OnceLock::new() })
    }

    pub fn schema(&self) -> &Value {
        self.schema.get_or_init(|| self.tool.schema())
    }

    pub fn validate(&self, args: &Value) -> Result<(), String> {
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
        let faults: Vec<_> = match super::schema_cost::is_explainable(self.schema(), args) {
            true => validator.iter_errors(args).take(MAX_FAULTS).map(fault).collect(),
            false => vec!["they do not fit its schema".into()],
        };
        Err(format!(
            "Invalid arguments, so {name} did not run: {}.\nIts schema: {}",
            faults.join("; "),
            self.schema()
        ))
    }
}

impl Registry {
    pub fn with(mut self, listing: Listing, tool: impl DynTool + 'static) -> Self {
        self.built_in.push(Entry::new(listing, Box::new(tool)));
        self
    }

    /// Replaces the deferred tools that come from `source`, such as one MCP server. They can be
    /// called at once, and are named to the model from its next run.
    pub fn set(&self, source: &str, tools: Vec<Box<dyn DynTool>>, instructions: String) {
        let mut tools: Vec<_> = tools.into_iter().map(|tool| Entry::new(Listing::Deferred, tool)).collect();
        tools.sort_by(|a, b| a.tool.name().cmp(b.tool.name()));
        self.put(source, Source { tools, instructions, arrival: None });
    }

    /// Announces that tools whose names begin with `prefix` are about to be set, with that as their
    /// source. Until then they are named as `prefix*`, and a call of one waits for them.
    pub fn expect(&self, prefix: &str) {
        let arrival = CancellationToken::new();
        let arrival = Some((arrival.clone(), arrival.drop_guard()));
        self.put(prefix, Source { tools: Vec::new(), instructions: String::new(), arrival });
    }

    fn expected(&self) -> Vec<(String, CancellationToken)> {
        let added = self.added.load();
        added
            .iter()
            .filter_map(|(prefix, source)| Some((prefix.clone(), source.arrival.as_ref()?.0.clone())))
            .collect()
    }

    /// Returns when no tools are expected any more whose prefix is `wanted`.
    pub async fn arrival(&self, wanted: impl Fn(&str) -> bool) {
        while let Some((_, arrival)) = self.expected().into_iter().find(|(prefix, _)| wanted(prefix)) {
            arrival.cancelled().await;
        }
    }

    fn put(&self, source: &str, set: Source) {
        let set = Arc::new(set);
        self.added.rcu(|added| {
            let mut added = BTreeMap::clone(added);
            added.insert(source.into(), set.clone());
            added
        });
    }

    /// Every tool that the model may know of, in an order that does not depend on timing.
    pub fn listed(&self) -> Vec<Arc<Entry>> {
        let added = self.added.load();
        let all = self.built_in.iter().chain(added.values().flat_map(|source| &source.tools));
        all.filter(|entry| entry.listing == Listing::Core || entry.tool.is_listed()).cloned().collect()
    }

    /// The error names the nearest tool that exists.
    pub fn get(&self, name: &str) -> Result<Arc<Entry>, String> {
        let added = self.added.load();
        let mut all = self.built_in.iter().chain(added.values().flat_map(|source| &source.tools));
        all.find(|entry| entry.tool.name() == name).cloned().ok_or_else(|| {
            let listed = self.listed();
            let nearest =
                text::nearest(name, listed.iter().map(|entry| entry.tool.name())).unwrap_or_default();
            format!("There is no tool named {}. The nearest name is {nearest}.", text::brief(name, 100))
        })
    }

    fn core(&self) -> &(Arc<[ToolSpec]>, u64) {
        self.specs.get_or_init(|| {
            let spec = |entry: &Arc<Entry>| ToolSpec {
                name: entry.tool.name().into(),
                description: entry.tool.description().into(),
                parameters: entry.schema().clone(),
            };
            let specs: Arc<[_]> =
                self.built_in.iter().filter(|entry| entry.listing == Listing::Core).map(spec).collect();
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

    fn deferred(&self) -> Vec<String> {
        self.listed()
            .iter()
            .filter(|entry| entry.listing == Listing::Deferred)
            .map(|entry| entry.tool.name().into())
            .chain(self.expected().into_iter().map(|(prefix, _)| prefix + "*"))
            .collect()
    }

    fn instructions(&self) -> String {
        let added = self.added.load();
        let given = added.values().map(|source| source.instructions.trim()).filter(|text| !text.is_empty());
        given.collect::<Vec<_>>().join("\n\n")
    }

    fn check(&self, tool: &str, args: &mut Value) -> Result<Class, String> {
        if self.expected().iter().any(|(prefix, _)| tool.starts_with(prefix)) {
            return Ok(Class::Changing);
        }
        let entry = self.get(tool)?;
        if entry.validate(args).is_err() {
            // Models trained on strict schemas write null for an argument that they leave out.
            args.as_object_mut().into_iter().for_each(|args| args.retain(|_, value| !value.is_null()));
            entry.validate(args)?;
        }
        Ok(entry.tool.class(args))
    }
}

/// The schema of an argument type, less whatever costs tokens and tells a model nothing.
pub fn schema_of<T: schemars::JsonSchema>() -> Value {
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
