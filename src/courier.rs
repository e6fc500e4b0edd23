//! The way to a chat for everything that is not a front end: tools, schedules and the status.

pub use crate::store::chat::outbox::{Parcel, Show};

use crate::engine::record::{Entry, Record};
use crate::engine::setup::Task;
use crate::protocol::{BotStatus, Origin};
use crate::store::chat::outbox::{self, Delivery};
use crate::store::{self, Db, Durability};
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use tokio::sync::{oneshot, watch};

const CHAT_ORIGINS: [&str; 2] = ["tg-", "dc-"];

/// Says that all of a parcel is in the chat, or why it is not. Dropped where nobody can tell.
pub type Receipt = oneshot::Sender<Result<(), String>>;

/// Tells the bots of a delivery that has been stored.
#[derive(actix::Message)]
#[rtype("()")]
pub struct Dispatch(pub Delivery, pub Option<Receipt>);

/// A bot, after the start of its origins.
type Mailbox = (&'static str, actix::Recipient<Dispatch>);

#[derive(Clone, Default)]
pub struct Courier {
    bots: watch::Sender<BTreeMap<String, BotStatus>>,
    mailboxes: Arc<OnceLock<Vec<Mailbox>>>,
}

impl Courier {
    /// Delivers a run, a text or a file to the chat whose origin is `to`, through restarts and
    /// outages. A chat gets a run once, and anything else once for each `key`. Returns when the
    /// parcel is stored, with a receipt that need not be awaited.
    pub async fn deliver(
        &self,
        db: &Db,
        to: Origin,
        key: String,
        mut parcel: Parcel,
    ) -> store::Result<oneshot::Receiver<Result<(), String>>> {
        if let Parcel::Text(text) = &mut parcel {
            crate::secrets::mask_in_place(text);
        }
        let now = jiff::Timestamp::now().as_millisecond();
        let added = db.write(Durability::Committed, move |db| outbox::add(db, &to, &key, parcel, now));
        let ((receipt, outcome), courier) = (oneshot::channel(), self.clone());
        // A task of its own, since a caller that is dropped would leave the parcel until a restart.
        let dispatch = async move {
            if let Some(delivery) = added.await? {
                courier.dispatch(delivery, Some(receipt));
            }
            Ok(outcome)
        };
        tokio::spawn(dispatch).await.unwrap_or(Err(store::StoreError::Stopped))
    }

    /// A bot that is not running finds its deliveries in the database when it starts.
    pub fn dispatch(&self, delivery: Delivery, receipt: Option<Receipt>) {
        let mut mailboxes = self.mailboxes.get().into_iter().flatten();
        if let Some((_, bot)) = mailboxes.find(|(prefix, _)| delivery.origin.as_str().starts_with(prefix)) {
            bot.do_send(Dispatch(delivery, receipt));
        }
    }

    /// The bots that are set up.
    pub fn bots(&self) -> Vec<BotStatus> {
        self.bots.borrow().values().cloned().collect()
    }

    /// The same by platform, for the bots to write and for anyone to wait on.
    pub fn board(&self) -> &watch::Sender<BTreeMap<String, BotStatus>> {
        &self.bots
    }

    pub fn hand_to(&self, bots: Vec<Mailbox>) {
        let _ = self.mailboxes.set(bots);
    }
}

/// Whether this is the origin of a chat's runs, or the id of a session that a chat began.
pub fn is_chats(id: &str) -> bool {
    CHAT_ORIGINS.iter().any(|prefix| id.starts_with(prefix))
}

/// Owes each chat the runs that its background work has started, in the transaction that accepts
/// them. What is returned is to be dispatched.
pub fn add_follow_ups(db: &rusqlite::Connection, entries: &[Entry]) -> store::Result<Vec<Delivery>> {
    let add = |Entry { run, at, record, .. }: &Entry| match record {
        Record::Accepted { message, .. }
            if matches!(message.task, Task::FollowUp(_)) && is_chats(message.origin.as_str()) =>
        {
            let parcel = Parcel::Run { run: run.clone(), show: Show::Live };
            outbox::add(db, &message.origin, "", parcel, *at).transpose()
        }
        _ => None,
    };
    entries.iter().filter_map(add).collect()
}
