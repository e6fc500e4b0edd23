//! What each model call took.

use super::Result;
use crate::engine::conversation::ToolCall;
use crate::engine::record::Spend;
use crate::protocol::{Millis, ModelName, Role, RunId, SessionId, Usage};
use rusqlite::Connection;

const QUARTER: Millis = 15 * 60 * 1000;
/// How many calls keep a row of their own. The totals, which all reports go by, stay for good.
const KEPT_CALLS: i64 = 1_000_000;

/// Gives the id of its row.
pub fn insert(
    db: &Connection,
    session: &SessionId,
    run: &RunId,
    spend: &Spend,
    calls: &[ToolCall],
    at: Millis,
) -> Result<i64> {
    let Spend { model, usage, estimated, elapsed_ms, .. } = spend;
    let [input, output, cache_write, cache_hit] = counts(usage);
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
        input,
        output,
        cache_write,
        cache_hit,
        usage.cost_usd,
        estimated,
        elapsed_ms,
        serde_json::to_string(&call_ids)?,
    ])?;
    let row = db.last_insert_rowid();
    add_to_sums(db, session, spend, at, 1).map(|()| row)
}

/// Undoes an [`insert`] of an estimate, to make way for what the call really took.
pub fn retract(db: &Connection, row: i64, session: &SessionId, spend: &Spend, at: Millis) -> Result<()> {
    db.prepare_cached("DELETE FROM usage WHERE id = ?")?.execute([row])?;
    add_to_sums(db, session, spend, at, -1)
}

/// Bounded, so that no count from a provider can overflow a sum.
fn counts(usage: &Usage) -> [i64; 4] {
    [usage.input_tokens, usage.output_tokens, usage.cache_write_tokens, usage.cache_hit_tokens]
        .map(|tokens| tokens.min(u32::MAX.into()) as i64)
}

fn add_to_sums(db: &Connection, session: &SessionId, spend: &Spend, at: Millis, times: i8) -> Result<()> {
    let Spend { model, role, usage, .. } = spend;
    let [input, output, cache_write, cache_hit] = counts(usage).map(|tokens| tokens * i64::from(times));
    let cost_usd = usage.cost_usd.map(|cost| cost * f64::from(times));
    db.prepare_cached(
        "INSERT INTO usage_totals VALUES (?1, ?2, ?3, ?9, ?4, ?5, ?6, ?7, ifnull(?8, 0), iif(?8 IS NULL, ?4 + ?5, 0))
         ON CONFLICT DO UPDATE SET calls = calls + ?9, input_tokens = input_tokens + ?4,
             output_tokens = output_tokens + ?5, cache_write_tokens = cache_write_tokens + ?6,
             cache_hit_tokens = cache_hit_tokens + ?7, cost_usd = max(0, cost_usd + excluded.cost_usd),
             unpriced_tokens = unpriced_tokens + excluded.unpriced_tokens",
    )?
    .execute((at - at.rem_euclid(QUARTER), model.as_str(), *role == Role::Guest, input, output, cache_write, cache_hit, cost_usd, times))?;
    super::sessions::charge(db, session, input + output, cost_usd)
}

/// Forgets a batch of the calls before the latest [`KEPT_CALLS`], and says whether there were any.
pub fn forget_some(db: &Connection) -> Result<bool> {
    let old = "DELETE FROM usage
               WHERE id < (SELECT min(id) FROM usage) + 1000 AND id <= (SELECT max(id) FROM usage) - ?";
    Ok(db.execute(old, [KEPT_CALLS])? > 0)
}

/// What one model's calls for one role took in a quarter of an hour.
pub struct Total {
    pub quarter: Millis,
    pub model: ModelName,
    pub role: Role,
    pub calls: u64,
    /// Its cost is that of the calls whose price is known.
    pub usage: Usage,
    pub unpriced_tokens: u64,
}

/// Oldest first. `since` is the start of a day.
pub fn totals(db: &Connection, since: Millis) -> Result<Vec<Total>> {
    let mut query = db.prepare_cached("SELECT * FROM usage_totals WHERE quarter >= ? ORDER BY quarter")?;
    let totals = query.query_map([since], |row| {
        let count = |column| row.get(column).map(i64::unsigned_abs);
        Ok(Total {
            quarter: row.get("quarter")?,
            model: row.get::<_, String>("model")?.into(),
            role: if row.get("guest")? { Role::Guest } else { Role::Owner },
            calls: count("calls")?,
            usage: Usage {
                input_tokens: count("input_tokens")?,
                output_tokens: count("output_tokens")?,
                cache_write_tokens: count("cache_write_tokens")?,
                cache_hit_tokens: count("cache_hit_tokens")?,
                cost_usd: row.get("cost_usd")?,
            },
            unpriced_tokens: count("unpriced_tokens")?,
        })
    })?;
    Ok(totals.collect::<rusqlite::Result<_>>()?)
}
