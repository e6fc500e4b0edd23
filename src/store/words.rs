//! Full-text indexes that rank by relevance, in a time that hardly grows with their size.
//!
//! FTS5's own ranking scores every match, which for a common word is most of the table. Here each
//! word brings only its newest matches, and counts for more the rarer it is.

use super::Result;
use super::search::{indexed, phrase, stands_alone};
use rusqlite::Connection;
use std::collections::{BTreeSet, HashMap};

const MAX_TERMS: usize = 24;
const MATCHES_PER_TERM: usize = 500;

/// An FTS5 table of one column, by its name.
pub(super) struct Words(pub &'static str);

impl Words {
    pub fn put(&self, db: &Connection, id: i64, text: &str) -> Result<()> {
        db.prepare_cached(&format!("REPLACE INTO {} (rowid, text) VALUES (?, ?)", self.0))?
            .execute((id, indexed(text)))?;
        Ok(())
    }

    pub fn remove(&self, db: &Connection, id: i64) -> Result<()> {
        db.prepare_cached(&format!("DELETE FROM {} WHERE rowid = ?", self.0))?.execute([id])?;
        Ok(())
    }

    /// The rows with the most and the rarest of the query's words; of equals, the newest first.
    pub fn best(&self, db: &Connection, query: &str, limit: usize) -> Result<Vec<i64>> {
        let mut newest = db.prepare_cached(&format!(
            "SELECT rowid FROM {0} WHERE {0} MATCH ? ORDER BY rowid DESC LIMIT ?",
            self.0
        ))?;
        let mut matches = |expression: &str, limit: usize| -> Result<Vec<i64>> {
            Ok(newest
                .query_map((expression, limit as i64), |row| row.get(0))?
                .collect::<rusqlite::Result<_>>()?)
        };
        let mut found = Vec::new();
        for term in terms(query) {
            found.push((matches(&term, MATCHES_PER_TERM)?, term));
        }
        found.retain(|(ids, _)| !ids.is_empty());
        let last = found.iter().map(|(ids, _)| ids[0]).max().unwrap_or(0);
        let (mut scores, mut full_marks) = (HashMap::<i64, f64>::new(), 0.0);
        for (ids, _) in &found {
            let looked_through = last - ids.get(MATCHES_PER_TERM - 1).unwrap_or(&0);
            let weight = (looked_through as f64 / ids.len() as f64).ln_1p();
            ids.iter().for_each(|id| *scores.entry(*id).or_default() += weight);
            full_marks += weight;
        }
        // A row with all the words is found however old it is.
        if found.len() > 1 && found.iter().any(|(ids, _)| ids.len() == MATCHES_PER_TERM) {
            let all: Vec<_> = found.iter().map(|(_, term)| term.as_str()).collect();
            scores.extend(matches(&all.join(" "), limit)?.into_iter().map(|id| (id, full_marks)));
        }
        let mut ranked: Vec<_> = scores.into_iter().collect();
        ranked.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
        Ok(ranked.into_iter().take(limit).map(|(id, _)| id).collect())
    }
}

/// Where a script does not set its words apart, each two neighbouring characters stand for one.
fn terms(query: &str) -> Vec<String> {
    let characters: Vec<_> = query.to_lowercase().chars().collect();
    let is_gap = |c: &char| c.is_whitespace() || c.is_ascii_punctuation() || "、。「」・，？！".contains(*c);
    let runs =
        characters.split(is_gap).flat_map(|word| word.chunk_by(|a, b| stands_alone(*a) == stands_alone(*b)));
    let words =
        runs.flat_map(|run| run.windows(if stands_alone(run[0]) { run.len().min(2) } else { run.len() }));
    let mut seen = BTreeSet::new();
    let words = words.filter(|word| word.iter().any(|c| c.is_alphanumeric()) && seen.insert(*word));
    words.take(MAX_TERMS).map(|word| phrase(&String::from_iter(word))).collect()
}
