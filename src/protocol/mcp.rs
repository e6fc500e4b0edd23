//! MCP in both directions: the servers that Errand uses, and the tasks that other agents send it.

use super::{RunId, is_default};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::PathBuf;
use utoipa::ToSchema;

/// How to reach a server: a `command` or a `url`. Arguments, variables, the URL, headers and the
/// client secret may hold `{{secret:NAME}}`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    /// The program and its arguments.
    #[serde(skip_serializing_if = "is_default")]
    pub command: Vec<String>,
    /// Variables for the command, beside the standard ones.
    #[serde(skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, String>,
    /// Where the command runs, if not in the user's home folder.
    #[serde(skip_serializing_if = "is_default")]
    pub cwd: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub headers: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub oauth: McpOauth,
    /// For one call, in place of `limits.tool_timeout_s`.
    #[serde(skip_serializing_if = "is_default")]
    pub timeout_s: Option<f64>,
    /// For starting and listing its tools.
    #[serde(skip_serializing_if = "is_default")]
    pub start_timeout_s: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    pub disabled: bool,
}

/// For an authorization server that does not register clients by itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct McpOauth {
    #[serde(skip_serializing_if = "is_default")]
    pub client_id: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub client_secret: Option<String>,
    /// In place of those that the server asks for.
    #[serde(skip_serializing_if = "is_default")]
    pub scopes: Vec<String>,
    /// The port in `http://127.0.0.1:PORT/callback`, if not any free one.
    #[serde(skip_serializing_if = "is_default")]
    pub redirect_port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct McpServerView {
    pub name: String,
    /// Its command or URL, without secrets.
    pub target: String,
    pub state: McpState,
    /// As the model calls them. Until the server has started, those that it had last time.
    pub tools: Vec<String>,
    /// What is wrong, and how to mend it.
    pub problems: Vec<String>,
    /// The `WWW-Authenticate` header with which the server last refused a request.
    pub challenge: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum McpState {
    Starting,
    Ready,
    Failed,
    NeedsSignIn,
    Disabled,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct McpServers {
    pub servers: Vec<McpServerView>,
}

/// Each is answered with the servers that it concerns.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum McpRequest {
    List,
    /// One server, once it has started or failed to.
    Show(String),
    /// Adds these, or replaces those of the same name.
    Put(BTreeMap<String, McpServer>),
    Remove(String),
    /// One server, or all.
    Restart(Option<String>),
}

/// All that another agent can ask for. Each is answered with the run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskRequest {
    Send { task: String, conversation: Option<String>, key: String, wait_s: u32 },
    Wait { run: RunId, wait_s: u32 },
    Cancel { run: RunId },
}

/// Where another agent's tasks run. Whoever set that agent up chose it, never the agent itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TaskSite {
    pub work_dir: Option<PathBuf>,
    pub shell: Option<BTreeMap<String, String>>,
}
