//! The `Tool` trait, and its form with the argument type erased.

use super::CallContext;
use crate::engine::tool::{Class, Output, Plan};
use futures_util::future::LocalBoxFuture;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use std::time::Duration;

/// Why a call failed, written for the model: short, exact, and saying what to try next.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct ToolError(pub String);

impl ToolError {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl From<crate::store::StoreError> for ToolError {
    fn from(error: crate::store::StoreError) -> Self {
        Self(crate::protocol::Error::from(error).message)
    }
}

impl From<crate::protocol::Error> for ToolError {
    fn from(error: crate::protocol::Error) -> Self {
        Self(error.message)
    }
}

pub trait Tool: Send + Sync + 'static {
    /// Its schema derives from this type, and the doc comments become the descriptions.
    type Args: DeserializeOwned + schemars::JsonSchema;
    const NAME: &'static str;
    const DESCRIPTION: &'static str;
    const CLASS: Class;

    /// Works out what the call would do, changing nothing. It runs on the blocking pool, before
    /// the gate, and again after an approval, which holds only if the confirmation is unchanged.
    /// An error is the call's result, and nobody is asked; so it must not reveal anything that
    /// needs an approval to see.
    fn plan(&self, args: &Self::Args, cx: &CallContext) -> Result<Plan, ToolError>;

    /// Makes the call, once the gate has let it through. A timeout or a cancel drops the future.
    /// It shares a thread with other calls: anything slow goes through [`blocking`].
    fn run(&self, args: Self::Args, cx: &CallContext) -> impl Future<Output = Result<Output, ToolError>>;

    /// The class of one call, for a tool where that depends on the arguments.
    fn class(&self, _args: &Value) -> Class {
        Self::CLASS
    }

    /// A deferred tool whose prerequisite is missing is not named to the model.
    fn is_listed(&self) -> bool {
        true
    }

    /// When to give up on the call, if not after `limits.tool_timeout_s`.
    fn timeout(&self, _args: &Self::Args) -> Option<Duration> {
        None
    }
}

/// A tool whose arguments are JSON.
pub trait DynTool: Send + Sync {
    fn name(&self) -> &str;
    fn description(&self) -> &str;
    fn schema(&self) -> Value;
    fn class(&self, args: &Value) -> Class;
    fn is_listed(&self) -> bool;
    fn timeout(&self, args: &Value) -> Option<Duration>;
    fn plan(&self, args: &Value, cx: &CallContext) -> Result<Plan, ToolError>;
    fn run<'a>(
        &'a self,
        args: &'a Value,
        cx: &'a CallContext,
    ) -> LocalBoxFuture<'a, Result<Output, ToolError>>;
}

impl<T: Tool> DynTool for T {
    fn name(&self) -> &str {
        T::NAME
    }

    fn description(&self) -> &str {
        T::DESCRIPTION
    }

    fn schema(&self) -> Value {
        super::registry::schema_of::<T::Args>()
    }

    fn class(&self, args: &Value) -> Class {
        Tool::class(self, args)
    }

    fn is_listed(&self) -> bool {
        Tool::is_listed(self)
    }

    fn timeout(&self, args: &Value) -> Option<Duration> {
        Tool::timeout(self, &parse::<T>(args).ok()?)
    }

    fn plan(&self, args: &Value, cx: &CallContext) -> Result<Plan, ToolError> {
        Tool::plan(self, &parse::<T>(args)?, cx)
    }

    fn run<'a>(
        &'a self,
        args: &'a Value,
        cx: &'a CallContext,
    ) -> LocalBoxFuture<'a, Result<Output, ToolError>> {
        Box::pin(async move { Tool::run(self, parse::<T>(args)?, cx).await })
    }
}

fn parse<T: Tool>(args: &Value) -> Result<T::Args, ToolError> {
    T::Args::deserialize(args)
        .map_err(|error| ToolError(format!("Invalid arguments for {}: {error}", T::NAME)))
}

/// Runs `work` on the blocking pool. It goes on when the caller is dropped, so long work checks
/// `CallContext::cancel`. A panic in it is the call's error.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ToolError> + Send + 'static,
) -> Result<T, ToolError> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| ToolError(format!("The tool crashed: {error}")))?
}
