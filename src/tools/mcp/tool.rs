//! One tool of a server, as the registry holds it.

use super::content;
use super::fault::Fault;
use super::listing::{Listing, Offered};
use super::server::{Server, within};
use crate::engine::tool::{Class, Need, Output, Plan, Risk, Touches};
use crate::protocol::Confirmation;
use crate::tools::{CallContext, DynTool, ToolError, blocking};
use crate::{secrets, text};
use futures_util::future::LocalBoxFuture;
use serde_json::Value;
use std::sync::{Arc, Weak};
use std::time::Duration;

/// For closing a failed connection, and for fitting images.
const SLACK: Duration = Duration::from_secs(30);

const REPLACED: &str =
    "Its MCP server was replaced after the call was checked, so it did not run. Call it again.";

pub struct McpTool {
    /// The server holds the registry, which holds this.
    server: Weak<Server>,
    listing: Arc<Listing>,
    name: String,
}

impl McpTool {
    pub fn new(server: &Arc<Server>, listing: Arc<Listing>, name: String) -> Self {
        Self { server: Arc::downgrade(server), listing, name }
    }

    fn offered(&self) -> &Offered {
        &self.listing.tools[&self.name]
    }

    fn server(&self) -> Result<Arc<Server>, ToolError> {
        self.server
            .upgrade()
            .ok_or_else(|| ToolError::new("Its MCP server was removed, so the call did not run."))
    }

    async fn call(&self, args: &Value, cx: &CallContext) -> Result<Output, ToolError> {
        let server = self.server()?;
        cx.check_cleared(&self.plan(args, cx)?.need).map_err(|_| ToolError::new(REPLACED))?;
        let failed = |fault: &Fault, consequence: &str| {
            let reason = server.describe(fault);
            Output::error(format!(
                "The MCP server {} failed: {}. {consequence}",
                server.name,
                reason.trim_end_matches('.')
            ))
        };
        let line = match server.line().await {
            Ok(line) => line,
            Err(fault) => return Ok(failed(&fault, "The call did not run.")),
        };
        match within(server.call_timeout(), line.call(&self.offered().name, args, &*cx.progress)).await {
            Ok(result) => {
                let cx = cx.clone();
                blocking(move || Ok(content::output(&result, &cx))).await
            }
            Err(fault @ Fault::Refused(..)) if server.has_lost_session(&line).await => {
                server.after(Fault::Closed).await;
                Ok(failed(&fault, "It had lost its session, so the call was refused. Call it again."))
            }
            Err(Fault::Refused(code, message)) => Ok(Output::error(format!("Error {}: {message}", code.0))),
            Err(fault) => Ok(match server.after(fault).await {
                fault @ Fault::SignIn(_) => failed(&fault, "The call did not run. Tell the user."),
                fault => failed(&fault, "The call may or may not have taken effect, and was not repeated."),
            }),
        }
    }
}

/// What a server says of its own tools, such as `readOnlyHint`, counts for nothing here.
impl DynTool for McpTool {
    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self) -> &str {
        &self.offered().description
    }

    fn schema(&self) -> Value {
        self.offered().schema.clone()
    }

    fn class(&self, _: &Value) -> Class {
        Class::Changing
    }

    fn is_listed(&self) -> bool {
        true
    }

    /// The call keeps to these limits itself, and says which it met.
    fn timeout(&self, _: &Value) -> Option<Duration> {
        self.server.upgrade().map(|server| server.config.start_timeout() + server.call_timeout() + SLACK)
    }

    fn plan(&self, args: &Value, cx: &CallContext) -> Result<Plan, ToolError> {
        let server = self.server()?;
        let target = secrets::mask(&server.config.target()).into_owned();
        let arguments = args.as_object().into_iter().flatten();
        let mut details: Vec<_> =
            arguments.map(|(name, value)| format!("{}: {value}", text::printable_line(name))).collect();
        details.iter_mut().for_each(secrets::mask_in_place);
        let title = details.join(", ");
        details.push(match server.config.url {
            Some(_) => format!("This is sent to {target}"),
            None => format!("The server runs outside the sandbox, as: {target}"),
        });
        let confirmation = Confirmation {
            summary: format!(
                "Call `{}` of the MCP server {}",
                text::printable_line(&self.offered().name),
                server.name
            ),
            details,
            diff: None,
            grant: Some(
                cx.grant(&self.name, format!("any arguments, on {target} ({})", server.config.fingerprint())),
            ),
        };
        Ok(Plan { title, need: Need::Approval(Risk::Wide, confirmation), touches: Touches::Anything })
    }

    fn run<'a>(
        &'a self,
        args: &'a Value,
        cx: &'a CallContext,
    ) -> LocalBoxFuture<'a, Result<Output, ToolError>> {
        // Its result vouches for no URL, since a server can hand back what the model gave it.
        Box::pin(self.call(args, cx))
    }
}
