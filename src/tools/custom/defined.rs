//! A defined tool as the registry knows it. A call of it becomes one of `run_command` or of
//! `http_request`, and so passes the same sandbox and the same guards.

use super::manifest::{Manifest, Script};
use super::{Found, Toolbox, packs};
use crate::engine::tool::{Class, Need, Output, Plan, Risk, Touches};
use crate::protocol::Confirmation;
use crate::tools::command::{self, Bundled};
use crate::tools::registry::Entry;
use crate::tools::{CallContext, DynTool, Tool, ToolError, blocking, output, survey};
use futures_util::future::LocalBoxFuture;
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;

/// Of the URLs in a response, which the session remembers.
const MAX_LINKS: usize = 1000;

#[derive(Clone)]
pub struct Defined {
    toolbox: Arc<Toolbox>,
    found: Arc<Found>,
}

/// A call, in the arguments of the tool that makes it.
enum Action {
    Command(command::Args),
    Request(Value),
}

impl Defined {
    pub fn new(toolbox: &Arc<Toolbox>, found: Found) -> Self {
        Self { toolbox: toolbox.clone(), found: found.into() }
    }

    pub fn manifest(&self) -> Result<&Manifest, ToolError> {
        self.found.manifest.as_ref().map_err(ToolError::new)
    }

    fn http_request(&self) -> Result<Arc<Entry>, ToolError> {
        self.toolbox.registry()?.get("http_request").map_err(ToolError)
    }

    fn action(&self, args: &Value) -> Result<Action, ToolError> {
        match self.manifest()? {
            Manifest { script: Some(script), .. } => Ok(Action::Command(self.command(script, args))),
            Manifest { api, .. } => api.as_ref().expect("it was checked").request(args).map(Action::Request),
        }
    }

    fn command(
        &self,
        Script { command, network, write_paths, timeout_s }: &Script,
        args: &Value,
    ) -> command::Args {
        let located = |word: &String| match self.found.folder.join(word) {
            path if path.is_file() => path.to_string_lossy().into(),
            _ => word.clone(),
        };
        command::Args {
            argv: command.iter().map(located).collect(),
            network: *network,
            write_paths: write_paths.clone(),
            timeout_s: *timeout_s,
            bundled: Some(Bundled { folder: self.found.bundle.clone(), input: format!("{args}\n") }),
        }
    }

    /// A digest of all its files, or its pack's. An approval or a grant holds for just that.
    fn version(&self) -> Result<String, ToolError> {
        let files = survey::files_in(&self.found.bundle, packs::MAX_FILES + 1);
        if files.len() > packs::MAX_FILES {
            return Err(ToolError(format!("{} has more than {} files.", self.found.name, packs::MAX_FILES)));
        }
        let version = command::fingerprint(files.iter());
        if self.found.read() != self.found.manifest {
            self.toolbox.reload();
            return Err(ToolError(format!(
                "{} has just been changed, so it did not run. Call it again.",
                self.found.name
            )));
        }
        Ok(version)
    }

    fn checked(&self, args: &Value, cx: &CallContext) -> Result<(Action, Plan), ToolError> {
        let (name, version, action) = (&self.found.name, self.version()?, self.action(args)?);
        let (plan, least) = match &action {
            Action::Command(command) => (Tool::plan(&self.toolbox.commands, command, cx)?, Risk::Contained),
            Action::Request(request) => (self.http_request()?.tool.plan(request, cx)?, Risk::Wide),
        };
        let (risk, inner) = match plan.need {
            Need::Approval(risk, inner) => (if risk == Risk::Contained { least } else { risk }, inner),
            _ => (least, Confirmation::default()),
        };
        let (does, scope, touches) = match &action {
            // The command's own grant covers its interpreter, and what it is given beyond the sandbox.
            Action::Command(_) => (inner.summary, inner.grant.map(|grant| grant.scope), Touches::Anything),
            Action::Request(request) => {
                let [method, url] =
                    ["method", "url"].map(|field| request[field].as_str().unwrap_or_default());
                // The request's own grant covers its host and the secrets that it sends.
                let scope = inner.grant.map_or_else(|| self.found.action(), |grant| grant.scope);
                (format!("Send {method} {url}"), Some(scope), Touches::Nothing)
            }
        };
        let version_line =
            format!("Version {version}; \"always\" covers any arguments until the tool changes");
        let confirmation = Confirmation {
            summary: format!("Call {name} with {args}"),
            details: [does].into_iter().chain(inner.details).chain([version_line]).collect(),
            diff: inner.diff,
            grant: scope.map(|scope| cx.grant(name, format!("{scope} version:{version}"))),
        };
        Ok((action, Plan { title: args.to_string(), need: Need::Approval(risk, confirmation), touches }))
    }
}

impl DynTool for Defined {
    fn name(&self) -> &str {
        &self.found.name
    }

    fn description(&self) -> &str {
        self.found.description().unwrap_or_default()
    }

    fn schema(&self) -> Value {
        self.manifest().map_or(true.into(), Manifest::schema)
    }

    /// Never read-only, whatever it says of itself: it is not deduplicated, nor repeated after a crash.
    fn class(&self, _: &Value) -> Class {
        if self.manifest().is_ok_and(|manifest| manifest.concurrent) {
            Class::Alongside
        } else {
            Class::Changing
        }
    }

    fn is_listed(&self) -> bool {
        self.found.manifest.is_ok()
    }

    fn timeout(&self, args: &Value) -> Option<Duration> {
        let script = self.manifest().ok()?.script.as_ref()?;
        Tool::timeout(&self.toolbox.commands, &self.command(script, args))
    }

    fn plan(&self, args: &Value, cx: &CallContext) -> Result<Plan, ToolError> {
        Ok(self.checked(args, cx)?.1)
    }

    fn run<'a>(
        &'a self,
        args: &'a Value,
        cx: &'a CallContext,
    ) -> LocalBoxFuture<'a, Result<Output, ToolError>> {
        Box::pin(async move {
            let (this, args, context) = (self.clone(), args.clone(), cx.clone());
            let (action, plan) = blocking(move || this.checked(&args, &context)).await?;
            cx.check_cleared(&plan.need)?;
            match action {
                Action::Command(command) => Tool::run(&self.toolbox.commands, command, cx).await,
                Action::Request(request) => {
                    // These arguments have no offset, so a long response is cut and saved, and not paged.
                    let cx = CallContext { output_bytes: output::MAX_SAVED_BYTES, ..cx.clone() };
                    let mut output = self.http_request()?.tool.run(&request, &cx).await?;
                    output.learned.links.truncate(MAX_LINKS);
                    Ok(output)
                }
            }
        })
    }
}
