//! The pending registry: the index of open questions, and who is told of them.
//!
//! The journal is the truth. A session reports each question here once it is committed, and again
//! after a restart.

use crate::protocol::{Origin, Question, QuestionId};
use actix::{WeakRecipient, prelude::*};
use std::collections::HashMap;
use std::sync::Arc;

/// What a listener finds in its mailbox.
#[derive(Clone, Debug, Message)]
#[rtype("()")]
pub enum Notice {
    Opened(Arc<Question>),
    Closed(QuestionId),
}

/// Registers a listener, which is at once offered the open questions that it matches. It stays
/// registered until its actor stops.
#[derive(Message)]
#[rtype("()")]
pub struct Listen {
    /// Matches the origins that start with it, so the empty prefix matches all.
    pub prefix: String,
    pub only: Option<Predicate>,
    pub mailbox: WeakRecipient<Notice>,
}

pub type Predicate = Box<dyn Fn(&Question) -> bool + Send>;

#[derive(Message)]
#[rtype("bool")]
pub struct HasListener(pub Origin);

/// The open questions, the first to expire first.
#[derive(Message)]
#[rtype("Vec<Question>")]
pub struct List;

#[derive(Message)]
#[rtype("Option<Arc<Question>>")]
pub struct Find(pub QuestionId);

#[derive(Default)]
pub struct Pending {
    open: HashMap<QuestionId, Arc<Question>>,
    listeners: Vec<Listen>,
}

impl Actor for Pending {
    type Context = Context<Self>;
}

impl Listen {
    fn mailbox(&self) -> Option<Recipient<Notice>> {
        self.mailbox.upgrade().filter(Recipient::connected)
    }

    fn tell(&self, question: &Question, notice: Notice) {
        if question.origin.as_str().starts_with(&self.prefix)
            && self.only.as_ref().is_none_or(|only| only(question))
            && let Some(mailbox) = self.mailbox()
        {
            mailbox.do_send(notice);
        }
    }
}

impl Handler<Notice> for Pending {
    type Result = ();

    fn handle(&mut self, notice: Notice, _: &mut Context<Self>) {
        let changed = match &notice {
            Notice::Opened(question) => {
                self.open.insert(question.id.clone(), question.clone()).is_none().then(|| question.clone())
            }
            Notice::Closed(id) => self.open.remove(id),
        };
        if let Some(question) = changed {
            self.listeners.iter().for_each(|listener| listener.tell(&question, notice.clone()));
        }
    }
}

impl Handler<Listen> for Pending {
    type Result = ();

    fn handle(&mut self, listener: Listen, _: &mut Context<Self>) {
        self.in_order()
            .into_iter()
            .for_each(|question| listener.tell(question, Notice::Opened(question.clone())));
        self.listeners.retain(|listener| listener.mailbox().is_some());
        self.listeners.push(listener);
    }
}

impl Handler<HasListener> for Pending {
    type Result = bool;

    fn handle(&mut self, HasListener(origin): HasListener, _: &mut Context<Self>) -> bool {
        self.listeners
            .iter()
            .any(|listener| origin.as_str().starts_with(&listener.prefix) && listener.mailbox().is_some())
    }
}

impl Handler<List> for Pending {
    type Result = Vec<Question>;

    fn handle(&mut self, _: List, _: &mut Context<Self>) -> Vec<Question> {
        self.in_order().into_iter().map(|question| (**question).clone()).collect()
    }
}

impl Handler<Find> for Pending {
    type Result = Option<Arc<Question>>;

    fn handle(&mut self, Find(id): Find, _: &mut Context<Self>) -> Self::Result {
        self.open.get(&id).cloned()
    }
}

impl Pending {
    fn in_order(&self) -> Vec<&Arc<Question>> {
        let mut open: Vec<_> = self.open.values().collect();
        open.sort_by_key(|question| (question.expires_at, &question.id));
        open
    }
}
