//! Following a run to its end: showing its progress, asking its questions, and passing on Ctrl-C.

use super::client::{self, Client, MAX_RECONNECTS};
use super::prompt::{self, Terminal};
use super::screen::{Output, Screen};
use super::{CliError, Exit, Result};
use crate::home::Home;
use crate::protocol::socket::{Frame, ORIGIN_PREFIX, Request};
use crate::protocol::{Answer, ErrorCode, Question, QuestionId, RunId, RunStatus, RunView};
use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, OptionFuture};
use std::collections::HashSet;
use tokio::signal::unix::{SignalKind, signal};

/// A daemon that is dying may still take a connection, so each death can cost two.
const MAX_LOSSES: u32 = 2 * MAX_RECONNECTS;

struct Follower {
    client: Client,
    screen: Screen,
    terminal: Option<Terminal>,
    run: Option<RunId>,
    /// The last record shown.
    seen: Option<u64>,
    /// The connections lost since then.
    losses: u32,
    /// The run as last reported, while it waits for a person.
    waiting: Option<RunView>,
    offered: HashSet<QuestionId>,
    asking: Option<(QuestionId, LocalBoxFuture<'static, Option<Answer>>)>,
    /// Answered just now, though the run may still list it.
    answered: Option<QuestionId>,
    interrupted: bool,
}

/// Sends `opening`, a request that follows a run. If the daemon is killed meanwhile, this starts
/// another and goes on where it was.
pub async fn follow(client: Client, opening: Request, home: &Home, output: Output) -> Result<Exit> {
    let mut interrupts = signal(SignalKind::interrupt())?;
    let mut follower = Follower {
        client,
        screen: Screen::new(output),
        terminal: Terminal::open(),
        run: None,
        seen: None,
        losses: 0,
        waiting: None,
        offered: HashSet::new(),
        asking: None,
        answered: None,
        interrupted: false,
    };
    follower.client.send(&opening).await;
    loop {
        let typed = OptionFuture::from(follower.asking.as_mut().map(|(_, answer)| answer));
        let exit = tokio::select! {
            frame = follower.client.next() => match frame? {
                Some(frame) => follower.take(frame).await?,
                None if follower.losses < MAX_LOSSES => follower.reconnect(home, &opening).await.map(|()| None)?,
                None => return Err(client::keeps_stopping(home).into()),
            },
            Some(answer) = typed => follower.answer(answer).await,
            _ = interrupts.recv() => follower.interrupt().await,
        };
        if let Some(exit) = exit.or_else(|| follower.ask_if_due()) {
            return Ok(exit);
        }
    }
}

impl Follower {
    async fn take(&mut self, frame: Frame) -> Result<Option<Exit>> {
        match frame {
            Frame::Following { run } => {
                self.run = Some(run);
                self.cancel_if_interrupted().await;
            }
            Frame::Event(event) => {
                if event.seq > self.seen {
                    (self.seen, self.losses) = (event.seq, 0);
                }
                self.screen.event(&event.kind);
            }
            Frame::Offered(id) => drop(self.offered.insert(id)),
            Frame::Run(run) if run.outcome.status.has_ended() => return Ok(Some(self.finish(&run))),
            Frame::Run(run) => {
                if self
                    .asking
                    .take_if(|(id, _)| run.pending.iter().all(|question| question.id != *id))
                    .is_some()
                {
                    self.screen.note("\nThe question was settled elsewhere.");
                }
                self.waiting = (run.outcome.status == RunStatus::Waiting).then_some(run);
            }
            // Another answer came first, and the run goes on with that.
            Frame::Error(error) if error.code == ErrorCode::Conflict && self.answered.is_some() => {
                self.screen.note(&error.message)
            }
            Frame::Error(error) => return Err(error.into()),
            Frame::Stopping => {
                return Err(CliError::Other(
                    "the daemon was stopped. The run resumes when it next starts.".into(),
                ));
            }
            Frame::Done
            | Frame::Answered { .. }
            | Frame::Ui(_)
            | Frame::News(_)
            | Frame::Mcp(_)
            | Frame::Work(_)
            | Frame::McpEndpoint { .. }
            | Frame::Pending(_)
            | Frame::Status(_)
            | Frame::SignInLink(_)
            | Frame::Admin(_)
            | Frame::Invitation(_)
            | Frame::Unpaired(_)
            | Frame::Usage(_) => {}
        }
        Ok(None)
    }

    async fn reconnect(&mut self, home: &Home, opening: &Request) -> Result<()> {
        self.screen.note("The daemon is gone; starting it again.");
        self.losses += 1;
        self.client = Client::connect_or_start(home).await?;
        (self.answered, self.waiting) = (None, None);
        let again = self.run.clone().map(|run| Request::Follow { run, after: self.seen });
        self.client.send(again.as_ref().unwrap_or(opening)).await;
        Ok(())
    }

    /// Asks the open question, or gives up if it cannot be asked here: it belongs to another front
    /// end, or there is no terminal.
    fn ask_if_due(&mut self) -> Option<Exit> {
        let run = self.waiting.as_ref().filter(|_| self.asking.is_none() && !self.interrupted)?;
        let question = run.pending.first().filter(|question| Some(&question.id) != self.answered.as_ref())?;
        let Some(terminal) = self.terminal.clone().filter(|_| is_for_terminals(question)) else {
            self.screen.waiting(run);
            return Some(Exit::Waiting);
        };
        if self.offered.contains(&question.id) {
            self.screen.question(question);
            self.asking =
                Some((question.id.clone(), prompt::ask(question.body.clone(), terminal).boxed_local()));
        }
        None
    }

    /// With no answer, the terminal has closed, and the question stays open.
    async fn answer(&mut self, answer: Option<Answer>) -> Option<Exit> {
        let (question, _) = self.asking.take()?;
        match answer {
            Some(answer) => {
                self.answered = Some(question.clone());
                self.client.send(&Request::Answer { question, answer }).await;
            }
            None => self.terminal = None,
        }
        None
    }

    /// A second Ctrl-C does not wait for the daemon.
    async fn interrupt(&mut self) -> Option<Exit> {
        if std::mem::replace(&mut self.interrupted, true) {
            return Some(Exit::Interrupted);
        }
        self.asking = None;
        self.screen.note("");
        self.cancel_if_interrupted().await;
        None
    }

    async fn cancel_if_interrupted(&mut self) {
        if let Some(run) = self.run.clone().filter(|_| self.interrupted) {
            self.client.send(&Request::Cancel { run }).await;
        }
    }

    fn finish(&mut self, run: &RunView) -> Exit {
        self.screen.finish(run);
        match (run.outcome.status, run.outcome.stopped) {
            (RunStatus::Done, None) => Exit::Done,
            (RunStatus::Cancelled, _) if self.interrupted => Exit::Interrupted,
            _ => Exit::Failed,
        }
    }
}

fn is_for_terminals(question: &Question) -> bool {
    question.origin.as_str().starts_with(ORIGIN_PREFIX)
}
