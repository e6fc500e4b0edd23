//! What each model call took.

use super::Result;
use crate::engine::conversation::ToolCall;
use crate::engine::record::Spend;
use crate::protocol::{Millis, RunId, SessionId};
use rusqlite::Connection;

pub fn insert(
    db: &Connection,
    session: &SessionId,
    run: &RunId,
    spend: &Spend,
    calls: &[ToolCall],
    at: Millis,
) -> Result<()> {
    let Spend { model, usage, estimated, elapsed_ms, .. } = spend;
    // Bounded, so that no count from a provider can overflow a sum.
    let count = |tokens: u64| tokens.min(u32::MAX.into()) as i64;
    let call_ids: Vec<_> = calls.iter().map(|call| &call.id).collect();
    db.prepare_cached(
        "INSERT INTO usage (at, session_id, run_id, model, input_tokens, output_tokens, cache_write_tokens,
             cache_hit_tokens, cost_usd, estimated, elapsed_ms, tool_call_ids)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )?
    .execute(rusqlite::params![
        at,
        session.as_str(),
        run.as_str(),
        model.as_str(),
        count(usage.input_tokens),
        count(usage.output_tokens),
        count(usage.cache_write_tokens),
        count(usage.cache_hit_tokens),
        usage.cost_usd,
        estimated,
        elapsed_ms,
        serde_json::to_string(&call_ids)?,
    ])?;
    Ok(())
}
