//! Errand as an MCP server: three tools with which another agent sends a task, waits for it and
//! cancels it. None of them answers a question or widens what a run may do.

pub mod http;
pub mod tasks;

use crate::protocol::{Error, QuestionBody, RunStatus, RunView, TaskRequest};
use crate::secrets;
use futures_util::future::BoxFuture;
use rmcp::model::*;
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Clients commonly give up on a call after a minute.
const DEFAULT_WAIT_S: u32 = 50;

const SEND: &str = "send_task";
const WAIT: &str = "wait_for_task";
const CANCEL: &str = "cancel_task";

/// How requests reach the daemon: directly, or over its socket.
type Backend = Arc<dyn Fn(TaskRequest) -> BoxFuture<'static, Result<RunView, Error>> + Send + Sync>;

#[derive(Clone)]
pub struct TaskServer(Backend);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SendArgs {
    /// What to do, with all that Errand needs to know: it does not see your conversation.
    task: String,
    /// A name of your choice. Tasks with the same name share their history, and run in turn.
    conversation: Option<String>,
    /// A task that is sent again with the same key is not run again.
    idempotency_key: Option<String>,
    /// How many seconds to wait for the answer; 50 unless given.
    #[schemars(range(max = tasks::MAX_WAIT_S))]
    wait_s: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WaitArgs {
    task_id: String,
    /// How many seconds to wait at most; 50 unless given.
    #[schemars(range(max = tasks::MAX_WAIT_S))]
    wait_s: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CancelArgs {
    task_id: String,
}

#[derive(Serialize, JsonSchema)]
struct Task {
    task_id: String,
    conversation: String,
    /// running, waiting (for Errand's owner), done, failed or cancelled
    status: String,
    /// The answer; before the end, Errand's latest words.
    text: String,
    /// What to do next, or what went wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

impl TaskServer {
    pub fn new<F>(backend: impl Fn(TaskRequest) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<RunView, Error>> + Send + 'static,
    {
        Self(Arc::new(move |request| Box::pin(backend(request))))
    }
}

impl ServerHandler for TaskServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("errand", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let send = "Give a task to Errand, an AI agent with its own tools for files, commands and the web. \
            Whatever changes something waits for its owner's approval, which you cannot give.";
        Ok(ListToolsResult::with_all_items(vec![
            tool::<SendArgs>(SEND, send),
            tool::<WaitArgs>(WAIT, "Wait for a task to end, or to need its owner.")
                .with_annotations(ToolAnnotations::new().read_only(true)),
            tool::<CancelArgs>(CANCEL, "Stop a task. What it has done stays done.")
                .with_annotations(ToolAnnotations::new().idempotent(true)),
        ]))
    }

    /// A call that is cancelled stops waiting. Its task goes on.
    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let args = call.arguments.unwrap_or_default();
        let request = match &*call.name {
            SEND => parse(args).map(|SendArgs { task, conversation, idempotency_key, wait_s }| {
                TaskRequest::Send {
                    task,
                    conversation,
                    key: idempotency_key
                        .filter(|key| !key.is_empty())
                        .unwrap_or_else(|| secrets::random_hex(16)),
                    wait_s: wait_s.unwrap_or(DEFAULT_WAIT_S),
                }
            }),
            WAIT => parse(args).map(|WaitArgs { task_id, wait_s }| TaskRequest::Wait {
                run: task_id.into(),
                wait_s: wait_s.unwrap_or(DEFAULT_WAIT_S),
            }),
            CANCEL => parse(args).map(|CancelArgs { task_id }| TaskRequest::Cancel { run: task_id.into() }),
            _ => {
                return Err(ErrorData::invalid_params(
                    format!("The tools are {SEND}, {WAIT} and {CANCEL}."),
                    None,
                ));
            }
        };
        let run = context.ct.run_until_cancelled(async { self.0(request?).await }).await;
        let result = match run.ok_or_else(|| ErrorData::internal_error("The call was cancelled.", None))? {
            Ok(run) if run.outcome.status == RunStatus::Failed => {
                CallToolResult::structured_error(report(run))
            }
            Ok(run) => CallToolResult::structured(report(run)),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(secrets::mask(&error.message))]),
        };
        Ok(result.into())
    }
}

fn tool<Args: JsonSchema>(name: &'static str, description: &'static str) -> Tool {
    fn schema<T: JsonSchema>() -> Arc<JsonObject> {
        Arc::new(crate::tools::schema_of::<T>().as_object().cloned().unwrap_or_default())
    }
    Tool::new(name, description, schema::<Args>()).with_raw_output_schema(schema::<Task>())
}

fn parse<T: DeserializeOwned>(args: JsonObject) -> Result<T, Error> {
    serde_path_to_error::deserialize(serde_json::Value::Object(args))
        .map_err(|error| Error::bad_request(format!("Invalid arguments: {error}")))
}

fn report(RunView { run_id, session_id, outcome, pending }: RunView) -> serde_json::Value {
    let note = match (outcome.status, pending.first().map(|question| &question.body)) {
        (RunStatus::Running, _) => Some(format!("Not finished yet. Call {WAIT}.")),
        (RunStatus::Waiting, question) => {
            let what = match question {
                Some(QuestionBody::Confirm(confirmation)) => {
                    format!("approve this: {}", confirmation.summary)
                }
                _ => "answer a question".into(),
            };
            Some(format!(
                "Errand's owner has to {what}. Only they can, in Errand itself. Tell them, then call {WAIT}."
            ))
        }
        _ => outcome
            .error
            .map(|error| error.message)
            .or(outcome.stopped.map(|why| format!("It stopped early because {}.", why.explain()))),
    };
    serde_json::json!(Task {
        task_id: run_id.to_string(),
        conversation: tasks::conversation_of(&session_id).unwrap_or_default().into(),
        status: serde_json::json!(outcome.status).as_str().unwrap_or_default().into(),
        text: outcome.text,
        note,
    })
}
