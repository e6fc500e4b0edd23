//! The listener actor of one platform: its connection, its state, and the directory of its chats.

use super::admission::{self, Admitted, Letter};
use super::dismissal;
use super::intake::{PAIR_HELP, Turn};
use super::line::Line;
use super::platform::{self, Access, Address, Arrival, CommandHelp, Fault, Group, Inlet, Kind, Place, Press};
use super::room::{Mail, Room};
use crate::actors::pending::{Listen, Notice};
use crate::actors::{Agent, now};
use crate::config::{ChatConfig, NetworkConfig};
use crate::courier::Dispatch;
use crate::frontends::commands::Command;
use crate::protocol::{BotState, BotStatus, Error, Role};
use crate::secrets::{self, Secret};
use crate::store::chat::{inbox, outbox, pairing, rooms};
use crate::store::{Durability, StoreError};
use actix::prelude::*;
use async_trait::async_trait;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::oneshot;
use tokio::time::Instant;

/// A connection that lasted this long was sound, so the pauses start from the shortest again.
const SOUND: Duration = Duration::from_secs(120);

#[derive(Clone, PartialEq)]
pub struct Setting {
    pub token: Secret,
    pub config: ChatConfig,
    pub network: NetworkConfig,
}

/// Returns once the chats' unfinished work has been taken up. The connection follows.
#[derive(Message)]
#[rtype("()")]
pub struct Connect(pub Setting);

/// With a problem, the bot stays in the status.
#[derive(Message)]
#[rtype("()")]
pub struct Disconnect(pub Option<String>);

#[derive(Message)]
#[rtype("Option<(Setting, Arc<dyn platform::Platform>)>")]
pub struct Describe;

#[derive(Message)]
#[rtype("()")]
enum Arrived {
    Admitted(Admitted),
    /// It cannot be stored yet.
    Held(Box<platform::Message>, Error),
    /// With the presser's role. The sender is dropped once the press has been stored.
    Press(Press, Option<Role>, oneshot::Sender<()>),
}

pub struct Bot {
    desk: Desk,
    line: Option<(Rc<Line>, Setting)>,
    listener: Option<SpawnHandle>,
    hears_questions: bool,
    rooms: HashMap<Address, Addr<Room>>,
}

/// The part of a bot that its platform's tasks hold.
#[derive(Clone)]
struct Desk {
    kind: &'static Kind,
    agent: Agent,
    bot: Addr<Bot>,
}

impl Actor for Bot {
    type Context = Context<Self>;
}

impl Bot {
    pub fn start(kind: &'static Kind, agent: Agent) -> Addr<Self> {
        let (line, listener, hears_questions, rooms) = Default::default();
        Self::create(|ctx| Self {
            desk: Desk { kind, agent, bot: ctx.address() },
            line,
            listener,
            hears_questions,
            rooms,
        })
    }

    /// A chat's actor is small, and stays once it has been started.
    fn post(&mut self, address: Address, mail: Mail) {
        let Some((line, _)) = &self.line else { return };
        let start = |address: &Address| Room::new(line.clone(), address.clone()).start();
        self.rooms.entry(address).or_insert_with_key(start).do_send(mail);
    }

    fn post_letter(&mut self, id: i64, letter: Box<Letter>, turn: Turn) {
        let Place { address, group } = letter.message.place.clone();
        if let (Some((line, _)), Some(_)) = (&self.line, group) {
            line.groups.borrow_mut().insert(address.origin(line.kind));
        }
        self.post(address, Mail::Letter(id, letter, turn));
    }

    fn dispatch(&mut self, dispatch: Dispatch) {
        if let Some(address) = Address::of(&dispatch.0.origin, self.desk.kind) {
            self.post(address, Mail::Dispatch(dispatch));
        }
    }

    fn stop_listening(&mut self, ctx: &mut Context<Self>) {
        if let Some(listener) = self.listener.take() {
            ctx.cancel_future(listener);
        }
    }

    fn resume(&mut self, platform: Arc<dyn platform::Platform>, setting: Setting, work: Work) -> Rc<Line> {
        if let Some((line, old)) = &mut self.line {
            line.replace(platform, setting.config.clone());
            *old = setting;
            self.rooms.values().for_each(|room| room.do_send(Mail::Wake));
            return line.clone();
        }
        let line =
            Rc::new(Line::new(self.desk.kind, self.desk.agent.clone(), platform, setting.config.clone()));
        let groups = work.rooms.into_iter().filter(|room| room.group.is_some()).map(|room| room.origin);
        line.groups.borrow_mut().extend(groups);
        self.line = Some((line.clone(), setting));
        work.deliveries.into_iter().for_each(|delivery| self.dispatch(Dispatch(delivery, None)));
        work.letters.into_iter().for_each(|(id, letter)| self.post_letter(id, letter, Turn::Again));
        if !std::mem::replace(&mut self.hears_questions, true) {
            let (prefix, mailbox) = (self.desk.kind.prefix.into(), self.desk.bot.downgrade().recipient());
            self.desk.agent.listen(Listen { prefix, only: None, mailbox });
        }
        line
    }
}

/// What the last daemon left.
struct Work {
    rooms: Vec<rooms::Room>,
    deliveries: Vec<outbox::Delivery>,
    letters: Vec<(i64, Box<Letter>)>,
}

async fn open(desk: Desk, setting: Setting) -> Result<(Arc<dyn platform::Platform>, Work), String> {
    let (kind, Setting { token, config, network }) = (desk.kind, setting);
    let api_url = config.api_url.clone().map(|url| url.0);
    let access = Access { token: token.expose().into(), api_url, network, patience: config.timeout_s.0 };
    // Making a client reads the system's certificates.
    let platform = tokio::task::spawn_blocking(move || (kind.open)(access))
        .await
        .map_err(|error| error.to_string())??;
    let load = move |db: &_| {
        let dropped = dismissal::set_owners(db, kind, &config)?;
        let (deliveries, letters) = (outbox::waiting(db, kind.prefix)?, inbox::waiting(db, kind.prefix)?);
        Ok((dropped, Work { rooms: rooms::of_platform(db, kind.name)?, deliveries, letters }))
    };
    let (dropped, work) =
        desk.agent.db().insist(Durability::Committed, load).await.map_err(|error| error.to_string())?;
    if !dropped.is_empty() {
        dismissal::dismiss(&desk.agent, kind, dropped).await.map_err(|error| error.message)?;
    }
    Ok((platform, work))
}

impl Handler<Connect> for Bot {
    type Result = AtomicResponse<Self, ()>;

    fn handle(&mut self, Connect(setting): Connect, ctx: &mut Context<Self>) -> Self::Result {
        self.stop_listening(ctx);
        self.desk.report(BotState::Connecting, None);
        let opened = open(self.desk.clone(), setting.clone()).into_actor(self);
        AtomicResponse::new(Box::pin(opened.map(|opened, bot, ctx| match opened {
            Ok((platform, work)) => {
                let listener = listen(bot.resume(platform, setting, work), bot.desk.clone());
                bot.listener = Some(ctx.spawn(listener.into_actor(bot)));
            }
            Err(why) => bot.desk.report(BotState::Stopped, Some(why)),
        })))
    }
}

impl Handler<Disconnect> for Bot {
    type Result = ();

    fn handle(&mut self, Disconnect(problem): Disconnect, ctx: &mut Context<Self>) {
        self.stop_listening(ctx);
        self.rooms.drain().for_each(|(_, room)| room.do_send(Mail::Close));
        self.line = None;
        match problem {
            Some(_) => self.desk.report(BotState::Stopped, problem),
            None => {
                self.desk.agent.courier().board().send_modify(|board| drop(board.remove(self.desk.kind.name)))
            }
        }
    }
}

impl Handler<Describe> for Bot {
    type Result = Option<(Setting, Arc<dyn platform::Platform>)>;

    fn handle(&mut self, _: Describe, _: &mut Context<Self>) -> Self::Result {
        self.line.as_ref().map(|(line, setting)| (setting.clone(), line.platform()))
    }
}

impl Handler<Dispatch> for Bot {
    type Result = ();

    fn handle(&mut self, dispatch: Dispatch, _: &mut Context<Self>) {
        self.dispatch(dispatch);
    }
}

impl Handler<Notice> for Bot {
    type Result = ();

    /// That a question has closed, the chat sees from its run.
    fn handle(&mut self, notice: Notice, _: &mut Context<Self>) {
        if let Notice::Opened(question) = notice {
            super::job::offer(&self.desk.agent, question.origin.clone(), &question);
        }
    }
}

impl Handler<Arrived> for Bot {
    type Result = ();

    fn handle(&mut self, arrived: Arrived, _: &mut Context<Self>) {
        let (press, role, stored) = match arrived {
            Arrived::Admitted(Admitted::Letter(id, letter)) => {
                return self.post_letter(id, letter, Turn::First);
            }
            Arrived::Admitted(Admitted::Answered(delivery)) => {
                return self.dispatch(Dispatch(delivery, None));
            }
            Arrived::Held(message, error) => {
                let Some((line, _)) = self.line.clone() else { return };
                return drop(actix::spawn(async move { line.say_held(&message, &error).await }));
            }
            Arrived::Press(press, role, stored) => (press, role, stored),
        };
        let Some(line) = self.line.as_ref().map(|(line, _)| line.clone()) else { return };
        let (note, noted) = oneshot::channel();
        match role {
            Some(Role::Owner) => self.post(press.address, Mail::Press(press.data, note)),
            _ => drop(note.send("Only an owner can answer this.".into())),
        }
        actix::spawn(async move {
            let note = noted.await.ok();
            drop(stored);
            if let Err(fault) = line.answer_press(&press.receipt, note.as_deref()).await {
                tracing::debug!(%fault, "cannot acknowledge a press");
            }
        });
    }
}

/// Stays connected, until the token is refused.
async fn listen(line: Rc<Line>, desk: Desk) {
    let help = |command: &Command| CommandHelp {
        name: command.name(),
        about: command.about(),
        argument: command.argument(),
    };
    let pair = CommandHelp { name: "pair", about: PAIR_HELP, argument: Some("A pairing code") };
    let commands: Vec<_> = Command::ALL.iter().map(help).chain([pair]).collect();
    let mut failures = 0;
    loop {
        let began = Instant::now();
        let fault = line.platform().listen(&commands, Arc::new(desk.clone())).await;
        if fault == Fault::Revoked {
            let advice = line.config(|config| desk.kind.advice(Some(config)));
            return desk.report(BotState::Stopped, Some(format!("the token was refused. {advice}")));
        }
        failures = if began.elapsed() < SOUND { failures + 1 } else { 1 };
        desk.reconnecting(fault.to_string());
        let usual = super::pace::backoff(line.config(|config| config.retry_wait_s.0), failures);
        tokio::time::sleep(line.pause(&fault, failures).unwrap_or(usual)).await;
    }
}

impl Desk {
    fn change(&self, change: impl FnOnce(&mut BotStatus)) {
        let platform = self.kind.name.to_owned();
        let new = BotStatus { platform, state: BotState::Connecting, name: None, link: None, problem: None };
        self.agent
            .courier()
            .board()
            .send_modify(|board| change(board.entry(new.platform.clone()).or_insert(new)));
    }

    fn report(&self, state: BotState, problem: Option<String>) {
        let problem = problem.map(|problem| format!("{}: {}", self.kind.title, secrets::mask(&problem)));
        self.change(|status| {
            if let Some(problem) = problem.as_ref().filter(|_| status.problem != problem) {
                tracing::warn!(%state, "{problem}");
            }
            (status.state, status.problem) = (state, problem);
        });
    }
}

fn unstored(error: StoreError) -> Fault {
    Fault::Unreachable(Error::from(error).message)
}

#[async_trait]
impl Inlet for Desk {
    fn connected(&self, name: String, link: Option<String>) {
        tracing::info!(platform = self.kind.name, name, "connected");
        self.change(|status| (status.name, status.link) = (Some(name), link));
        self.report(BotState::Connected, None);
    }

    fn reconnecting(&self, why: String) {
        self.report(
            BotState::Reconnecting,
            Some(format!("{}. Errand keeps trying.", why.trim_end_matches('.'))),
        );
    }

    async fn take(&self, arrivals: Vec<Arrival>) -> Result<(), Fault> {
        // A task of its own: a listener that is dropped must not leave what it stored unattended.
        let taken = tokio::spawn(self.clone().take_in(arrivals)).await;
        taken.unwrap_or(Err(StoreError::Stopped)).map_err(unstored)
    }

    async fn last_seen(&self) -> Result<Vec<(Place, platform::MessageId)>, Fault> {
        let kind = self.kind;
        let rooms =
            self.agent.db().read(move |db| rooms::of_platform(db, kind.name)).await.map_err(unstored)?;
        let place = |room: rooms::Room| {
            let group = room.group.map(|id| Group { id, title: room.title });
            Some((Place { address: Address::of(&room.origin, kind)?, group }, room.last_seen?.to_string()))
        };
        Ok(rooms.into_iter().filter_map(place).collect())
    }
}

impl Desk {
    /// Work starts on the commit. Only the platform's cursor waits for the disk.
    async fn take_in(self, arrivals: Vec<Arrival>) -> Result<(), StoreError> {
        let (kind, db) = (self.kind, self.agent.db());
        for arrival in arrivals {
            match arrival {
                Arrival::Message(message) => {
                    let held = Box::new(message.clone());
                    let admit = move |db: &_| admission::admit(db, kind, message, now());
                    let admitted = match db.write(Durability::Committed, admit.clone()).await {
                        // Discord would not offer it again, in a channel that has no cursor yet.
                        Err(error) if error.stops_all_writes() => {
                            self.bot.do_send(Arrived::Held(held, error.into()));
                            db.insist(Durability::Committed, admit).await
                        }
                        admitted => admitted,
                    };
                    if let Some(admitted) = admitted? {
                        self.bot.do_send(Arrived::Admitted(admitted));
                    }
                }
                Arrival::Press(press) => {
                    let (user, (stored, is_stored)) = (press.from.id.clone(), oneshot::channel());
                    let role = db.read(move |db| pairing::role_of(db, kind.name, &user, None)).await?;
                    self.bot.do_send(Arrived::Press(press, role, stored));
                    let _ = is_stored.await;
                }
            }
        }
        db.insist(Durability::Flushed, |_| Ok(())).await
    }
}
