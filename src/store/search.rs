//! Full-text search over messages. The index trails the journal and catches up on demand, so a turn
//! pays nothing for it.

use super::Result;
use super::journal::Stored;
use crate::protocol::{EventKind, Hit, SessionId, SnippetPart, Speaker};
use crate::text;
use rusqlite::{Connection, OptionalExtension};

/// One step of catching up holds the writer for no more than this much work.
const STEP_MESSAGES: usize = 200;
const STEP_BYTES: usize = 256 << 10;

/// A shorter beginning stands for too many words.
const LEAST_PREFIX: usize = 3;
const SNIPPET_LEAD_BYTES: usize = 60;
const SNIPPET_BYTES: usize = 240;

/// Up to this many messages are taken out of the index word by word. For more, rewriting it is faster.
const ERASE_IN_PLACE: i64 = 200;

// Control characters, which `indexed` removes from the text itself.
const GAP: char = '\u{1f}';
const MARK: char = '\u{1}';

/// Indexes the next few messages, and says whether more may remain.
pub fn index_some(db: &Connection) -> Result<bool> {
    // Looked up each time, since erasing frees the journal's rowids and VACUUM may change them.
    let mut last = db.prepare_cached(
        "SELECT journal.rowid FROM (SELECT * FROM search_entries ORDER BY id DESC LIMIT 1)
         JOIN journal USING (session_id, seq)",
    )?;
    let last: i64 = last.query_row((), |row| row.get(0)).optional()?.unwrap_or(0);
    let mut next = db.prepare_cached(
        r#"SELECT seq, at, run_id, record, session_id FROM journal
           WHERE rowid > ? AND (record GLOB '{"accepted"*' OR record GLOB '{"replied"*' OR record GLOB '{"reported"*')
           ORDER BY rowid"#,
    )?;
    let mut add_entry = db.prepare_cached(
        "INSERT INTO search_entries (session_id, seq, at, run_id, by_user) VALUES (?, ?, ?, ?, ?)",
    )?;
    let mut add_text = db.prepare_cached("INSERT INTO search (rowid, text) VALUES (?, ?)")?;
    let (mut rows, mut bytes) = (next.query([last])?, 0);
    for _ in 0..STEP_MESSAGES {
        let Some(row) = rows.next()? else { return Ok(false) };
        let session = SessionId::from(row.get::<_, String>(4)?);
        // A record that cannot be read is passed over, so that it hides no other.
        let event = Stored::from_row(row)?.parse().ok().and_then(|entry| entry.event(&session));
        let (text, by_user) = match event.map(|event| event.kind) {
            Some(EventKind::UserMessage { text, attachments, .. }) => {
                ([vec![text], attachments].concat().join(" "), true)
            }
            Some(EventKind::AssistantMessage { text, .. } | EventKind::ScheduleResult { text, .. }) => {
                (text, false)
            }
            _ => (String::new(), false),
        };
        let (seq, at, run): (i64, i64, String) = row.try_into()?;
        let id = add_entry.insert((session.as_str(), seq, at, run, by_user))?;
        add_text.execute((id, indexed(&text)))?;
        bytes += text.len();
        if bytes > STEP_BYTES {
            break;
        }
    }
    Ok(true)
}

/// The newest messages with all of `words`, from just past the entry `before`, each with its entry.
pub fn find(db: &Connection, words: &str, before: i64, limit: usize) -> Result<Vec<(i64, Hit)>> {
    select(db, words, before, None, limit)
}

/// The same in one session, before its record `seq`.
pub fn find_in_session(
    db: &Connection,
    session: &SessionId,
    words: &str,
    seq: u64,
    limit: usize,
) -> Result<Vec<Hit>> {
    let within = (session.as_str(), i64::try_from(seq).unwrap_or(i64::MAX));
    Ok(select(db, words, i64::MAX, Some(within), limit)?.into_iter().map(|(_, hit)| hit).collect())
}

fn select(
    db: &Connection,
    words: &str,
    before: i64,
    within: Option<(&str, i64)>,
    limit: usize,
) -> Result<Vec<(i64, Hit)>> {
    let Some(expression) = expression(words) else { return Ok(Vec::new()) };
    let mut query = db.prepare_cached(
        "SELECT entry.id, session_id, title, seq, run_id, at, by_user, highlight(search, 0, ?4, ?4)
         FROM search CROSS JOIN search_entries entry ON entry.id = search.rowid
         CROSS JOIN sessions ON sessions.id = session_id
         WHERE search MATCH ?1 AND search.rowid < ?2 AND iif(?5 IS NULL, parent_id IS NULL, session_id = ?5 AND seq < ?6)
         ORDER BY search.rowid DESC LIMIT ?3",
    )?;
    let (session, seq) = within.unzip();
    let hits =
        query.query_map((expression, before, limit as i64, MARK.to_string(), session, seq), |row| {
            let (id, session, title, seq, run, at, by_user, marked): (
                _,
                String,
                _,
                i64,
                String,
                _,
                _,
                String,
            ) = row.try_into()?;
            let role = if by_user { Speaker::User } else { Speaker::Assistant };
            let (session_id, run_id, snippet) = (session.into(), run.into(), snippet(&marked));
            Ok((id, Hit { session_id, title, seq: seq as u64, run_id, at, role, snippet }))
        })?;
    Ok(hits.collect::<rusqlite::Result<_>>()?)
}

/// Leaves none of the session's words in the index. A plain delete would only mark them as gone.
pub(super) fn erase(db: &Connection, session: &SessionId) -> Result<()> {
    let session = [session.as_str()];
    let count: i64 =
        db.query_row("SELECT count(*) FROM search_entries WHERE session_id = ?", session, |row| row.get(0))?;
    if count == 0 {
        return Ok(());
    }
    let in_place = count <= ERASE_IN_PLACE;
    db.execute("INSERT INTO search (search, rank) VALUES ('secure-delete', ?)", [in_place])?;
    db.execute(
        "DELETE FROM search WHERE rowid IN (SELECT id FROM search_entries WHERE session_id = ?)",
        session,
    )?;
    db.execute("DELETE FROM search_entries WHERE session_id = ?", session)?;
    if !in_place {
        db.execute("INSERT INTO search (search) VALUES ('optimize')", ())?;
    }
    Ok(())
}

/// Whether it belongs to a script that does not set its words apart, or only styles an emoji.
pub(super) fn stands_alone(c: char) -> bool {
    matches!(c,
        '\u{0e00}'..='\u{0eff}' // Thai, Lao
        | '\u{1000}'..='\u{109f}' // Myanmar
        | '\u{1780}'..='\u{17ff}' // Khmer
        | '\u{2e80}'..='\u{9fff}' // kana, Han
        | '\u{ac00}'..='\u{d7af}' // Hangul, whose particles join the word
        | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}' // rarer Han
        | '\u{ff66}'..='\u{ff9f}' // half-width kana
        | '\u{fe00}'..='\u{fe0f}') // variation selectors
}

/// The text with a gap around each character that is to be a word of its own. A run of them is then
/// found as a phrase.
pub(super) fn indexed(text: &str) -> String {
    let (mut spaced, mut was_alone) = (String::with_capacity(text.len()), false);
    for c in text.chars() {
        let is_alone = stands_alone(c);
        if is_alone || was_alone {
            spaced.push(GAP);
        }
        spaced.push(if c.is_control() { ' ' } else { c });
        was_alone = is_alone;
    }
    spaced
}

/// The word as a quoted string, inside which nothing is syntax.
pub(super) fn phrase(word: &str) -> String {
    format!("\"{}\"", indexed(word).replace('"', " "))
}

/// All of the words, the last of which may be unfinished.
fn expression(words: &str) -> Option<String> {
    let words: Vec<_> =
        words.split_whitespace().filter(|word| word.contains(char::is_alphanumeric)).collect();
    let ending = words.last()?.chars().rev().take_while(|&c| c.is_alphanumeric() && !stands_alone(c));
    let star = if ending.count() >= LEAST_PREFIX { "*" } else { "" };
    let quoted: Vec<_> = words.iter().map(|word| phrase(word)).collect();
    Some(quoted.join(" ") + star)
}

/// The text around the first match. In `marked`, each match stands between two marks.
fn snippet(marked: &str) -> Vec<SnippetPart> {
    let (before, rest) = marked.split_at(marked.find(MARK).unwrap_or(0));
    let (lead, body) = (text::tail(before, SNIPPET_LEAD_BYTES), text::head(rest, SNIPPET_BYTES));
    let ellipsis = |part: &str, whole: &str| if part.len() < whole.len() { "…" } else { "" };
    let shown = [ellipsis(lead, before), lead, body, ellipsis(body, rest)].concat().replace(GAP, "");
    let parts = shown.split(MARK).zip([false, true].into_iter().cycle()).filter(|(text, _)| !text.is_empty());
    parts.map(|(text, matched)| SnippetPart { text: text.into(), matched }).collect()
}
