//! One delivery on its way to a chat, and following the run that it may be of.

use super::markdown::Dialect;
use super::platform::{MessageId, Upload};
use super::questions::Picks;
use super::readers::Readers;
use super::sheets::{Call, Landed, Marks, Post, Sheets, Step};
use super::transcript::Transcript;
use crate::actors::{Agent, Detail, Feed, Update};
use crate::courier::{Parcel, Receipt, Show};
use crate::protocol::{Error, ErrorCode, Origin, Question, QuestionId, RunId, RunStatus};
use crate::store::chat::outbox::{self, Delivery};
use crate::store::chat::rooms;
use crate::store::{self, Durability};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::Duration;

/// What of a job outlives the daemon. All else follows from its parcel and the journal.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub marks: Marks,
    /// How many messages have gone from each slot, where any have.
    pub losses: BTreeMap<String, u32>,
    pub picks: BTreeMap<QuestionId, Picks>,
    /// The message that it answers, in a group.
    pub reply_to: Option<MessageId>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// The run's past is being read. The posts are not yet what the chat should show.
    CatchingUp,
    /// The run cannot be read just now.
    Stalled,
    Following(RunStatus),
    /// There will be no further posts.
    Complete,
}

/// What the follower of a run reports.
pub enum Heard {
    Stage(Stage),
    Readers(Readers),
    Update(Update),
    /// The run has been erased, or the message has joined a run that the chat already gets.
    Moot,
}

pub struct Job {
    pub id: i64,
    /// Tells it from the deliveries of other homes too, whose ids start from 1 as well.
    name: String,
    losses: BTreeMap<String, u32>,
    pub stage: Stage,
    pub show: Show,
    pub sheets: Sheets,
    transcript: Transcript,
    picks: BTreeMap<QuestionId, Picks>,
    pub reply_to: Option<MessageId>,
    pub receipt: Option<Receipt>,
    /// Why some of it was given up.
    pub failure: Option<String>,
    /// The question whose answer has been passed on.
    pub answered: Option<QuestionId>,
    pub follower: Option<actix::SpawnHandle>,
}

impl Job {
    pub fn new(delivery: &Delivery, dialect: Dialect) -> Self {
        let Progress { marks, losses, picks, reply_to } =
            delivery.progress.as_ref().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        let (mut sheets, mut stage) = (Sheets::new(dialect, marks), Stage::Complete);
        match delivery.parcel.clone() {
            Parcel::Run { .. } => stage = Stage::CatchingUp,
            Parcel::Text(text) => sheets.put("text", Post::text(text)),
            Parcel::File { name, data } => {
                sheets.put("file", Post { file: Some(Upload { name, data }), ..Post::default() })
            }
        }
        let (transcript, receipt, failure, answered, follower) = Default::default();
        let (id, show) = (delivery.id, Show::Live);
        let name = format!("{} {id} {}", delivery.origin, delivery.added_at);
        Self {
            id,
            name,
            losses,
            stage,
            show,
            sheets,
            transcript,
            picks,
            reply_to,
            receipt,
            failure,
            answered,
            follower,
        }
    }

    pub fn progress(&self) -> String {
        let (marks, losses, picks) = (self.sheets.marks().clone(), self.losses.clone(), self.picks.clone());
        serde_json::json!(Progress { marks, losses, picks, reply_to: self.reply_to.clone() }).to_string()
    }

    /// The same for every try at one message, after a restart too, and another for its replacement.
    pub fn nonce(&self, Step { slot, index, .. }: &Step) -> String {
        let losses = self.losses.get(slot).unwrap_or(&0);
        crate::text::digest(format!("{} {slot} {index} {losses}", self.name), 12)
    }

    pub fn land(&mut self, step: Step, landed: Landed) {
        if matches!((&step.call, &landed), (Call::Delete(_), _) | (_, Landed::Gone)) {
            *self.losses.entry(step.slot.clone()).or_default() += 1;
        }
        self.sheets.land(step, landed);
    }

    pub fn hear(&mut self, heard: Heard) {
        match heard {
            Heard::Stage(stage) => {
                (self.stage, self.transcript) = (stage, Transcript::default());
                self.sheets.clear();
            }
            Heard::Readers(readers) => self.transcript.readers = readers,
            Heard::Update(Update::Event(event)) => {
                self.transcript.hear(&event, self.show, &self.picks, &mut self.sheets)
            }
            Heard::Update(Update::Run(run)) if run.outcome.status.has_ended() => self.stage = Stage::Complete,
            Heard::Update(Update::Run(run)) => self.stage = Stage::Following(run.outcome.status),
            Heard::Moot => {
                self.transcript.ask(
                    &self.picks,
                    Some(&crate::protocol::Settlement::Withdrawn),
                    &mut self.sheets,
                );
                self.stage = Stage::Complete;
                self.sheets.end_live();
            }
        }
    }

    /// Whether its posts are what the chat should show.
    pub fn is_current(&self) -> bool {
        matches!(self.stage, Stage::Following(_) | Stage::Complete)
    }

    pub fn question(&self) -> Option<&Question> {
        self.transcript.question.as_ref().filter(|_| self.is_current())
    }

    /// The open question and the message with its buttons, if the chat showed that before `message`.
    /// Ids tell the order, however long either message was on its way.
    pub fn asked_before(&self, message: &MessageId) -> Option<(&Question, &MessageId)> {
        let question = self.question()?;
        let slot = self.picks.get(&question.id).unwrap_or(&Picks::default()).slot(question);
        let asked = self.sheets.last_message(&slot)?;
        (asked.parse::<u64>().ok()? < message.parse::<u64>().ok()?).then_some((question, asked))
    }

    /// Looks at or changes what has been picked for the open question.
    pub fn pick<T>(&mut self, change: impl FnOnce(&mut Picks, &Question) -> T) -> Option<T> {
        let question = self.question()?.clone();
        let picks = self.picks.entry(question.id.clone()).or_default();
        let before = picks.clone();
        let result = change(picks, &question);
        if *picks != before {
            self.transcript.ask(&self.picks, None, &mut self.sheets);
        }
        Some(result)
    }

    pub fn picks(&self) -> Option<(&Picks, &Question)> {
        let question = self.question()?;
        Some((self.picks.get(&question.id)?, question))
    }
}

/// Has a chat follow the run that asks, unless it does already. A subagent asks in a run of its own.
pub fn offer(agent: &Agent, chat: Origin, question: &Question) {
    let (agent, run, subagent) = (agent.clone(), question.run_id.clone(), question.subagent.clone());
    let offered = async move {
        let asking = match subagent {
            Some(session) => agent.session(session).await?.run_id,
            None => Some(run),
        };
        let Some(run) = asking else { return Ok(()) };
        let parcel = Parcel::Run { run, show: Show::Questions };
        agent.db().outlast(|| agent.deliver(chat.clone(), String::new(), parcel.clone())).await
    };
    actix::spawn(async {
        offered.await.inspect_err(|error| tracing::error!(%error, "cannot put a question to a chat"))
    });
}

/// Reports a run from its start to its end. `feed` is one that has missed nothing, if there is one.
pub async fn follow(
    agent: Agent,
    chat: Origin,
    job: i64,
    run: RunId,
    mut feed: Option<Feed>,
    report: impl Fn(Heard),
) {
    for failures in 1.. {
        report(Heard::Stage(Stage::CatchingUp));
        match relay(&agent, chat.clone(), job, &run, feed.take(), &report).await {
            Ok(()) => return,
            Err(error) if error.code == ErrorCode::NotFound => return report(Heard::Moot),
            Err(error) => tracing::warn!(%run, %error, "cannot follow a run for a chat"),
        }
        report(Heard::Stage(Stage::Stalled));
        agent.db().pause(super::pace::backoff(Duration::from_secs(1), failures)).await;
    }
}

async fn relay(
    agent: &Agent,
    chat: Origin,
    job: i64,
    run: &RunId,
    feed: Option<Feed>,
    report: impl Fn(Heard),
) -> Result<(), Error> {
    let is_owners = agent.db().read(move |db| rooms::is_owners(db, &chat)).await?;
    report(Heard::Readers(if is_owners { Readers::Owner } else { Readers::Others }));
    let mut feed = match feed {
        Some(feed) => feed,
        None => {
            let id = run.clone();
            let stored = agent.db().read(move |db| store::runs::find(db, &id)).await?;
            let before = stored.map(|stored| stored.first_seq.saturating_sub(1));
            agent.follow(run.clone(), Detail::Events, before).await?
        }
    };
    let mut claimed = run.clone();
    while let Some(update) = feed.next().await? {
        if let Some(joined) = feed.run.clone().filter(|joined| *joined != claimed) {
            claimed = joined.clone();
            if !agent.db().write(Durability::Committed, move |db| outbox::claim(db, job, &joined)).await? {
                report(Heard::Moot);
                break;
            }
        }
        report(Heard::Update(update));
    }
    Ok(())
}
