//! Another agent's requests, carried out on terms that it cannot choose.

use crate::actors::{Agent, Caller, Detail, Feed, Update};
use crate::protocol::*;
use futures_util::TryStreamExt;
use std::sync::Arc;
use std::time::Duration;

pub const MAX_WAIT_S: u32 = 600;

const ORIGIN: &str = "api-mcp";
/// Keeps callers out of the owner's own sessions.
const SESSION_PREFIX: &str = "mcp-";
const MAX_CONVERSATION_BYTES: usize = 128;

pub(super) fn conversation_of(session: &SessionId) -> Option<&str> {
    session.as_str().strip_prefix(SESSION_PREFIX)
}

pub async fn carry_out(agent: &Agent, request: TaskRequest, site: TaskSite) -> Result<RunView, Error> {
    match request {
        TaskRequest::Send { task, conversation, key, wait_s } => {
            let conversation = conversation.filter(|name| !name.is_empty());
            let conversation = conversation.unwrap_or_else(|| crate::text::digest(&key, 10));
            if conversation.len() > MAX_CONVERSATION_BYTES || conversation.contains(char::is_control) {
                let message =
                    format!("`conversation` must be one line of up to {MAX_CONVERSATION_BYTES} bytes.");
                return Err(Error::bad_request(message));
            }
            let request = SendRequest {
                content: task,
                session_id: Some(format!("{SESSION_PREFIX}{conversation}").into()),
                work_dir: site.work_dir,
                // Whatever the owner has set for their own use of the session.
                permissions: Some(PermissionMode::Ask),
                // A question for the caller then comes back as the answer.
                exclude_tools: Some(vec!["ask_user".into()]),
                ..SendRequest::default()
            };
            let caller = Caller {
                shell: site.shell.map(Arc::new),
                is_agent: true,
                ..Caller::new(ORIGIN.into(), Some(key))
            };
            agent.send(request, caller, Detail::Status, None).await?.settled(patience(wait_s)).await
        }
        TaskRequest::Wait { run, wait_s } => {
            let feed = follow(agent, run.clone()).await?;
            match tokio::time::timeout(patience(wait_s), next_turn(feed)).await {
                Ok(Ok(Some(run))) => Ok(run),
                Ok(Err(error)) => Err(error),
                _ => agent.run(run, Duration::ZERO).await,
            }
        }
        TaskRequest::Cancel { run } => {
            follow(agent, run.clone()).await?;
            agent.cancel(run).await
        }
    }
}

fn patience(wait_s: u32) -> Duration {
    Duration::from_secs(wait_s.min(MAX_WAIT_S).into())
}

/// To a caller, the owner's own runs do not exist.
async fn follow(agent: &Agent, run: RunId) -> Result<Feed, Error> {
    let unknown = Error::not_found("task", crate::text::brief(run.as_str(), 100));
    match agent.follow(run, Detail::Status, None).await {
        Ok(feed) if conversation_of(&feed.session).is_some() => Ok(feed),
        Err(error) if error.code != ErrorCode::NotFound => Err(error),
        _ => Err(unknown),
    }
}

/// The run when it ends or asks something new. A question that is open already is waited out, or
/// the caller would have to poll.
async fn next_turn(feed: Feed) -> Result<Option<RunView>, Error> {
    let (mut updates, mut open) = (std::pin::pin!(feed.into_stream()), None);
    while let Some(update) = updates.try_next().await? {
        let Update::Run(run) = update else { continue };
        let open = open.get_or_insert_with(|| run.pending.clone());
        if run.outcome.status.has_ended() || run.pending.iter().any(|question| !open.contains(question)) {
            return Ok(Some(run));
        }
    }
    Ok(None)
}
