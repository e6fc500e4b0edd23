//! `errand pending`: listing the open questions, and answering one.

use super::client::Client;
use super::screen::{self, Output};
use super::{CliError, Exit, Result, follow, piped, prompt, unexpected};
use crate::home::Home;
use crate::protocol::socket::{Frame, Request};
use crate::protocol::{Answer, Decision, Picked, Question, QuestionBody};
use std::io::IsTerminal;
use tokio::signal::unix::{SignalKind, signal};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  errand pending
  errand pending approve ID

After an answer, the run is followed as by `errand ask`, with the same exit codes.")]
pub struct Pending {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print the questions, or the run, as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Let the call run, this once
    #[command(after_help = "Example:\n  errand pending approve ID")]
    Approve { id: String },
    /// Let it run, and the same call in the same directory from now on
    #[command(after_help = "Example:\n  errand pending always ID")]
    Always { id: String },
    /// Refuse the call; the run goes on without it
    #[command(after_help = "Example:\n  errand pending deny ID \"use the staging database\"")]
    Deny { id: String, reason: Vec<String> },
    /// Cancel the run that asks
    #[command(after_help = "Example:\n  errand pending cancel ID")]
    Cancel { id: String },
    /// Answer the model's questions, one argument for each
    #[command(after_help = "Example:\n  errand pending answer ID \"Ada\" 2")]
    Answer {
        id: String,
        #[arg(required = true)]
        answers: Vec<String>,
    },
    /// Enter the secret that is asked for: at a prompt that hides it, or from stdin
    #[command(
        after_help = "Examples:\n  errand pending secret ID\n  pass show github | errand pending secret ID"
    )]
    Secret { id: String },
}

impl Pending {
    /// Starts the daemon if need be, since questions outlive it.
    pub async fn run(self, home: &Home) -> Result<Exit> {
        let (mut client, output) = (Client::connect_or_start(home).await?, Output::of(self.json));
        let open = match client.call(&Request::Pending).await? {
            Frame::Pending(open) => open,
            other => return Err(unexpected(&other)),
        };
        let Some(action) = self.action else {
            list(&open, output);
            return Ok(Exit::Done);
        };
        let Some((id, answer)) = action.answer(&open).await? else { return Ok(Exit::Interrupted) };
        match client.call(&Request::Answer { question: id.into(), answer }).await? {
            Frame::Answered { run, after } => {
                follow::follow(client, Request::Follow { run, after: Some(after) }, home, output).await
            }
            other => Err(unexpected(&other)),
        }
    }
}

fn list(open: &[Question], output: Output) {
    match output {
        Output::Json => screen::print_json(&serde_json::json!({"pending": open})),
        Output::Text if open.is_empty() => screen::print("Nothing waits for you.\n"),
        Output::Text => {
            for question in open {
                screen::print_question(question);
                screen::print(&format!("  To answer: {}\n", screen::how_to_answer(question)));
            }
        }
    }
}

impl Action {
    /// `None` if the person breaks off.
    async fn answer(self, open: &[Question]) -> Result<Option<(String, Answer)>> {
        Ok(Some(match self {
            Self::Secret { id } => return Ok(secret(&id, open).await?.map(|answer| (id, answer))),
            Self::Approve { id } => (id, Answer::decide(Decision::Approve, None)),
            Self::Always { id } => (id, Answer::decide(Decision::Always, None)),
            Self::Deny { id, reason } => {
                (id, Answer::decide(Decision::Deny, (!reason.is_empty()).then(|| reason.join(" "))))
            }
            Self::Cancel { id } => (id, Answer::decide(Decision::Cancel, None)),
            Self::Answer { id, answers } => {
                let prompts = match open
                    .iter()
                    .find(|question| question.id.as_str() == id)
                    .map(|question| &question.body)
                {
                    Some(QuestionBody::AskUser { questions }) => questions.as_slice(),
                    Some(QuestionBody::Secret(_)) => {
                        return Err(CliError::Other(format!(
                            "a secret is not taken from a command line, which others can read. Use `errand pending secret {id}`."
                        )));
                    }
                    _ => &[],
                };
                let answers = if prompts.len() == 1 { vec![answers.join(" ")] } else { answers };
                let pick = |(index, line): (usize, String)| match prompts.get(index) {
                    Some(prompt) => prompt::pick(prompt, &line),
                    None => Picked::One(line),
                };
                (
                    id,
                    Answer {
                        answers: Some(answers.into_iter().enumerate().map(pick).collect()),
                        ..Answer::default()
                    },
                )
            }
        }))
    }
}

async fn secret(id: &str, open: &[Question]) -> Result<Option<Answer>> {
    let asks =
        |question: &&Question| question.id.as_str() == id && matches!(question.body, QuestionBody::Secret(_));
    let unknown =
        || CliError::Other("no open question with that id asks for a secret. See `errand pending`.".into());
    let question = open.iter().find(asks).ok_or_else(unknown)?;
    if !std::io::stdin().is_terminal() {
        return Ok(Some(Answer::with_secret(piped::text()?)));
    }
    let unseen = || CliError::Other("there is no terminal to ask on. Pipe the secret in.".into());
    let terminal = prompt::Terminal::open().ok_or_else(unseen)?;
    screen::Screen::new(Output::Text).question(question);
    // Caught, so that the terminal is left showing what is typed.
    let mut interrupts = signal(SignalKind::interrupt())?;
    Ok(tokio::select! {
        answer = prompt::ask(question.body.clone(), terminal) => answer,
        _ = interrupts.recv() => None,
    })
}
