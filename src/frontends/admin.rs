//! Answering the command line's [`AdminRequest`]s.

use crate::actors::Agent;
use crate::protocol::{AdminRequest, Error, McpRequest, McpState};
use futures_util::future::join_all;
use serde_json::{Value, json};

/// `url` is where HTTP is served, for the status.
pub async fn answer(request: AdminRequest, agent: &Agent, url: &str) -> Result<Value, Error> {
    Ok(match request {
        AdminRequest::HasModel { shell } => json!(agent.has_model(shell).await?),
        AdminRequest::Catalog { shell } => {
            agent.has_model(shell).await?;
            json!(agent.catalog().await?)
        }
        AdminRequest::TestProvider { name, change } => json!(agent.test_provider(&name, &change).await?),
        AdminRequest::PutProvider { name, change } => {
            agent.put_provider(&name, change).await?;
            json!(agent.catalog().await?)
        }
        AdminRequest::PutModels(models) => {
            agent.put_models(models).await?;
            json!(agent.catalog().await?)
        }
        AdminRequest::Settled => {
            let servers = agent.mcp(McpRequest::List).await?;
            let starting = servers.into_iter().filter(|server| server.state == McpState::Starting);
            let shown = starting.map(|server| agent.mcp(McpRequest::Show(server.name)));
            tokio::join!(join_all(shown), super::chat::until_connected(agent));
            json!(agent.status(url.into()).await?)
        }
        AdminRequest::Sessions { limit } => json!(agent.sessions(None, limit).await?),
        AdminRequest::Edits { dir } => json!(agent.edits_under(dir).await?),
        AdminRequest::Undo { dir, run: None } => json!(agent.undo_latest_under(dir).await?),
        AdminRequest::Undo { run: Some(run), .. } => json!(agent.undo_named(run).await?),
    })
}
