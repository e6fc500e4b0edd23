//! Looking back: a session's past, its files, search, and the grants that were given.

use super::Agent;
use crate::actors::unavailable;
use crate::engine::record::Record;
use crate::protocol::*;
use crate::store::journal::Page;
use crate::store::{self, Durability};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{Stream, stream};
use std::collections::BTreeSet;

const MAX_QUERY_BYTES: usize = 500;
const MAX_TITLE_HITS: usize = 10;

impl Agent {
    /// The events before the record `before`, oldest first, and the last record that the page covers.
    pub async fn history(&self, id: SessionId, before: u64, limit: usize) -> Result<(Page, u64), Error> {
        self.session(id.clone()).await?;
        let read = move |db: &_| {
            let last = store::journal::last_seq(db, &id)?.min(before.saturating_sub(1));
            let mut page = store::journal::events_before(db, &id, last + 1, limit)?;
            page.events.reverse();
            Ok((page, last))
        };
        Ok(self.db().read(read).await?)
    }

    /// All of a session's stored events so far, oldest first, a page at a time.
    pub async fn transcript(
        &self,
        id: SessionId,
    ) -> Result<impl Stream<Item = Result<Vec<Event>, Error>> + use<>, Error> {
        let (db, session) = (self.db().clone(), id.clone());
        let until = db.read(move |db| store::journal::last_seq(db, &session)).await?;
        Ok(stream::try_unfold(Some(0), move |after| {
            let (db, id) = (db.clone(), id.clone());
            async move {
                let Some(after) = after else { return Ok(None) };
                let page = db.read(move |db| store::journal::events_between(db, &id, after, until)).await?;
                Ok(Some((page.events, page.reached)))
            }
        }))
    }

    /// A file that the message lists, or that its run has generated.
    pub async fn attachment(
        &self,
        session: SessionId,
        message: RunId,
        name: String,
    ) -> Result<Vec<u8>, Error> {
        let (db, home) = (self.db().clone(), self.services.home.clone());
        let read = move || {
            let stored = db.read_blocking(|db| store::journal::accepted(db, &session, &message))?;
            let find = || {
                let Record::Accepted { message: incoming, .. } = stored? else { return None };
                let Some(index) = incoming.attached.iter().position(|file| file.name == name) else {
                    let is_plain = crate::tools::files::attachments::file_name(&name) == name;
                    return is_plain
                        .then(|| std::fs::read(home.generated(&session, &message).join(&name)).ok())?;
                };
                match incoming.attached[index].path {
                    Some(_) => std::fs::read(home.attachments(&session, &message).join(&name)).ok(),
                    // Of a guest's files only images are kept, and only in the journal.
                    None => BASE64_STANDARD.decode(incoming.images.get(index)?.base64.as_bytes()).ok(),
                }
            };
            find().ok_or_else(|| Error::new(ErrorCode::NotFound, "There is no such attachment."))
        };
        tokio::task::spawn_blocking(read).await.map_err(unavailable)?
    }

    /// Brings the search index up to date, in steps between which runs can commit.
    pub async fn index_messages(&self) -> Result<(), Error> {
        while self.db().write(Durability::Committed, store::search::index_some).await? {}
        Ok(())
    }

    /// The newest messages with all the words, each with its place, from just past the place `before`.
    pub async fn search(&self, words: String, before: i64, limit: usize) -> Result<Vec<(i64, Hit)>, Error> {
        if words.len() > MAX_QUERY_BYTES {
            return Err(Error::bad_request(format!("A search is at most {MAX_QUERY_BYTES} bytes long.")));
        }
        self.index_messages().await?;
        Ok(self.db().read(move |db| store::search::find(db, &words, before, limit)).await?)
    }

    pub async fn sessions_titled(&self, text: String) -> Result<Vec<SessionView>, Error> {
        let mut sessions =
            self.db().read(move |db| store::sessions::titled(db, &text, MAX_TITLE_HITS)).await?;
        self.mark_waiting(&mut sessions).await?;
        Ok(sessions)
    }

    pub(super) async fn mark_waiting(&self, sessions: &mut [SessionView]) -> Result<(), Error> {
        if sessions.iter().any(|session| session.run_id.is_some()) {
            let asking: BTreeSet<_> = self.pending().await?.into_iter().map(|open| open.session_id).collect();
            sessions.iter_mut().for_each(|session| session.waiting = asking.contains(&session.id));
        }
        Ok(())
    }

    pub async fn grants(&self) -> Result<Vec<StoredGrant>, Error> {
        Ok(self.db().read(store::grants::list).await?)
    }

    pub async fn revoke(&self, id: i64) -> Result<(), Error> {
        let revoked = self.db().write(Durability::Flushed, move |db| store::grants::delete(db, id)).await?;
        if revoked { Ok(()) } else { Err(Error::not_found("grant", id)) }
    }
}
