//! The slash commands that every front end with a conversation shares. Replies are Markdown.

mod sessions;
mod settings;
mod work;

pub use sessions::ago;

use crate::actors::{Agent, check_session_id, fresh_ids, now};
use crate::protocol::*;
use crate::store;
use crate::text::{self, escape_markdown as escape};
use std::path::PathBuf;
use strum::VariantArray;

#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Command {
    New,
    Stop,
    Model,
    Reasoning,
    Status,
    Usage,
    Cd,
    Permissions,
    Undo,
    Compact,
    Sessions,
    Schedules,
    Jobs,
    Help,
}

/// Who gives a command, and where.
pub struct Context<'a> {
    pub agent: &'a Agent,
    /// It need not exist yet.
    pub session: SessionId,
    pub role: Role,
    /// In a chat, the `Author::id` of their messages.
    pub author: Option<String>,
    /// The id that `/new` gives its conversation.
    pub fresh: SessionId,
    /// The conversations that `/sessions` may offer.
    pub may_open: &'a dyn Fn(&SessionId) -> bool,
    /// A terminal's directory, which holds until the session is given one.
    pub here: Option<PathBuf>,
}

#[derive(Debug, Default, PartialEq, serde::Serialize, utoipa::ToSchema)]
#[schema(as = CommandReply)]
pub struct Reply {
    /// Empty where the end of a run says it all.
    pub text: String,
    /// The conversation that the front end is to be in from now on.
    pub switch_to: Option<SessionId>,
}

/// The name, in lower case, and the argument of what is written as a command.
pub fn split(text: &str) -> Option<(String, &str)> {
    let text = text.trim().strip_prefix('/')?;
    let (name, argument) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    Some((name.to_lowercase(), argument.trim()))
}

impl Command {
    pub const ALL: &[Self] = Self::VARIANTS;

    /// Any other `/name` is for the agent: it may be a skill, or a path.
    pub fn parse(text: &str) -> Option<(Self, &str)> {
        let (name, argument) = split(text)?;
        Some((*Self::ALL.iter().find(|command| command.name() == name && !command.is_message())?, argument))
    }

    /// Whether it starts a run, and so is sent as a message.
    pub fn is_message(self) -> bool {
        self == Self::Compact
    }

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn about(self) -> &'static str {
        match self {
            Self::New => "Start a new conversation",
            Self::Stop => "Stop the current task",
            Self::Model => "Show or choose the model",
            Self::Reasoning => "Show or set how hard the model thinks",
            Self::Status => "Show this conversation's settings and state",
            Self::Usage => "Show what has been spent",
            Self::Cd => "Show or change the work directory",
            Self::Permissions => "Show or set what runs without asking",
            Self::Undo => "Put back the files that the last task edited",
            Self::Compact => "Fold the conversation into a summary",
            Self::Sessions => "Carry on another conversation",
            Self::Schedules => "List, pause, run or remove schedules",
            Self::Jobs => "Show or stop background work and subagents",
            Self::Help => "List the commands",
        }
    }

    /// What its optional argument is.
    pub fn argument(self) -> Option<&'static str> {
        Some(match self {
            Self::Model => "A model's name or number, or auto",
            Self::Reasoning => "auto, none, low, medium or high",
            Self::Cd => "A directory",
            Self::Permissions => "ask, workspace or allow_all",
            Self::Sessions => "A conversation's code or id",
            Self::Schedules => work::SCHEDULES_TAKES,
            Self::Jobs => work::JOBS_TAKES,
            _ => return None,
        })
    }

    /// The arguments that it takes, where they are few and fixed.
    pub fn words(self) -> &'static [&'static str] {
        match self {
            Self::Reasoning => &["auto", "none", "low", "medium", "high"],
            Self::Permissions => &["ask", "workspace", "allow_all"],
            _ => &[],
        }
    }

    pub fn is_open_to(self, role: Role) -> bool {
        role == Role::Owner || matches!(self, Self::New | Self::Stop | Self::Help)
    }

    /// Whether carrying it out twice does no more than once.
    pub fn is_repeatable(self, argument: &str) -> bool {
        match self {
            Self::Undo => false,
            // Such as `/cd ..`, and `/schedules run ID`.
            Self::Cd | Self::Schedules => argument.is_empty(),
            _ => true,
        }
    }

    pub async fn run(self, argument: &str, cx: &Context<'_>) -> Result<Reply, Error> {
        let name = self.name();
        if !self.is_open_to(cx.role) {
            return Err(Error::new(ErrorCode::Forbidden, format!("Only an owner can use /{name}.")));
        }
        if self.argument().is_none() && !argument.is_empty() && !matches!(self, Self::Stop | Self::Help) {
            return Err(Error::bad_request(format!("Send /{name} by itself, with nothing after it.")));
        }
        let text = match self {
            Self::New => return cx.begin().await,
            Self::Sessions => return cx.sessions(argument).await,
            Self::Compact => return Err(Error::bad_request("Send /compact as a message.")),
            Self::Stop => cx.stop().await?,
            Self::Model => cx.model(argument).await?,
            Self::Reasoning => cx.reasoning(argument).await?,
            Self::Status => cx.status().await?,
            Self::Usage => usage(&cx.agent.usage(DEFAULT_USAGE_DAYS).await?),
            Self::Cd => cx.cd(argument).await?,
            Self::Permissions => cx.permissions(argument).await?,
            Self::Undo => cx.undo().await?,
            Self::Schedules => work::schedules(cx.agent, argument).await?,
            Self::Jobs => work::jobs(cx.agent, argument).await?,
            Self::Help => help(Self::ALL.iter().copied().filter(|command| command.is_open_to(cx.role))),
        };
        Ok(Reply { text, switch_to: None })
    }
}

/// Runs what was typed into the terminal or the dashboard, whose user holds the token.
pub async fn run_for_owner(
    agent: &Agent,
    session: SessionId,
    here: Option<PathBuf>,
    text: &str,
) -> Result<Reply, Error> {
    check_session_id(&session)?;
    let (command, argument) =
        Command::parse(text).ok_or_else(|| Error::bad_request("There is no such command. See /help."))?;
    let (fresh, may_open) = (fresh_ids().0, &|_: &SessionId| true);
    command
        .run(argument, &Context { agent, session, role: Role::Owner, author: None, fresh, may_open, here })
        .await
}

pub fn help(commands: impl IntoIterator<Item = Command>) -> String {
    commands.into_iter().map(|command| format!("- /{}: {}\n", command.name(), command.about())).collect()
}

impl Context<'_> {
    async fn view(&self) -> Result<Option<SessionView>, Error> {
        let id = self.session.clone();
        Ok(self.agent.db().read(move |db| store::sessions::find(db, &id)).await?)
    }

    async fn settings(&self) -> Result<Settings, Error> {
        Ok(self.view().await?.map(|view| view.settings).unwrap_or_default())
    }

    fn work_dir(&self, settings: &Settings) -> PathBuf {
        let here = self.here.clone().filter(|_| settings.work_dir.is_none());
        here.unwrap_or_else(|| self.agent.work_dir(settings))
    }

    async fn running(&self) -> Result<Option<RunId>, Error> {
        Ok(self.view().await?.and_then(|view| view.run_id))
    }

    async fn change(&self, session: &SessionId, patch: SettingsPatch) -> Result<Settings, Error> {
        self.agent.open(session.clone()).await?;
        Ok(self.agent.configure(session.clone(), patch).await?.settings)
    }

    async fn stop(&self) -> Result<String, Error> {
        let has_jobs = self.agent.jobs().await?.iter().any(|job| job.session_id == self.session);
        let run = self.running().await?;
        if run.is_none() && !has_jobs {
            return Ok("Nothing is running.".into());
        }
        self.agent.stop(&self.session, self.role, self.author.clone()).await?;
        Ok(match (self.role, run) {
            (Role::Owner, None) => "Stopped the background work.",
            (Role::Guest, run) if run == self.running().await? => {
                "Only an owner can stop someone else's task."
            }
            _ => "",
        }
        .into())
    }

    /// A task that was left behind could no longer be steered or stopped from here.
    async fn begin(&self) -> Result<Reply, Error> {
        if self.running().await?.is_some() {
            self.stop().await?;
        }
        let (settings, fresh) = (self.settings().await?, self.fresh.clone());
        let mut text = "New conversation.".to_owned();
        if settings != Settings::default() {
            let Settings { model, reasoning, persona, guide, work_dir, permissions } = settings;
            let patch = SettingsPatch {
                model: Some(model),
                reasoning: Some(reasoning),
                persona,
                guide: Some(guide),
                work_dir,
                permissions: Some(permissions),
                title: None,
            };
            // Unchecked, so that a model or a directory that has gone does not block a fresh start.
            let carry = move |db: &_| {
                store::sessions::touch(db, &fresh, "", now())?;
                store::sessions::configure(db, &fresh, patch)
            };
            self.agent.db().write(store::Durability::Committed, carry).await?;
            if self.role == Role::Owner {
                text += " Your settings are kept; see /status.";
            }
        }
        Ok(Reply { text, switch_to: Some(self.fresh.clone()) })
    }

    async fn status(&self) -> Result<String, Error> {
        let (view, status) = (self.view().await?, self.agent.status(String::new()).await?);
        let asks = self.agent.pending().await?.iter().any(|question| question.session_id == self.session);
        let state = match (asks, view.as_ref().and_then(|view| view.run_id.as_ref())) {
            (true, _) => "Waiting for your answer",
            (false, Some(_)) => "Working",
            (false, None) => "Idle",
        };
        let (title, settings) = view.map(|view| (view.title, view.settings)).unwrap_or_default();
        let rows = [
            format!("Conversation: {}", if title.is_empty() { "new".into() } else { escape(&title) }),
            format!("Model: {}", word(&settings.model)),
            format!("Reasoning: {}", word(&settings.reasoning)),
            format!("Directory: {}", path(&self.work_dir(&settings))),
            format!("Permissions: {}", word(&settings.permissions)),
        ];
        let cooling = (status.cooldowns.iter())
            .map(|Cooldown { model, reason, .. }| format!("Cooling: {}: {}", word(model), escape(reason)));
        let problems = status.problems.iter().map(|problem| format!("Problem: {}", escape(problem)));
        let troubles = cooling.chain(problems).take(if self.is_owners().await? { usize::MAX } else { 0 });
        let rows: String = rows.into_iter().chain(troubles).map(|row| format!("- {row}\n")).collect();
        Ok(format!("**{state}**\n\n{rows}"))
    }

    /// Whether only an owner reads the reply.
    async fn is_owners(&self) -> Result<bool, Error> {
        let session = self.session.clone();
        let is_owners = move |db: &_| match store::chat::rooms::holding(db, &session)? {
            Some(origin) => store::chat::rooms::is_owners(db, &origin),
            None => Ok(false),
        };
        Ok(self.author.is_none() || self.agent.db().read(is_owners).await?)
    }

    async fn undo(&self) -> Result<String, Error> {
        let paths = match self.view().await? {
            Some(_) => self.agent.undo(self.session.clone(), None).await?,
            None => Vec::new(),
        };
        if paths.is_empty() {
            return Ok("There are no edits to undo in this conversation.".into());
        }
        Ok(format!(
            "Undid the changes to:\n\n{}",
            paths.iter().map(|file| format!("- {}\n", path(file))).collect::<String>()
        ))
    }
}

fn usage(UsageReport { today, total, models, .. }: &UsageReport) -> String {
    let spent = |tally: &Tally| format!("{} tokens, cost {}", text::grouped(tally.tokens()), tally.cost());
    let by_model: String =
        models.iter().map(|used| format!("- {}: {}\n", word(&used.model), spent(&used.total))).collect();
    format!(
        "**Today:** {}. The daily caps are {} tokens and {}.\n\n**Last {DEFAULT_USAGE_DAYS} days:** {}\n\n{by_model}",
        spent(&today.spent),
        text::grouped(today.cap_tokens),
        dollars(today.cap_usd),
        spent(total),
    )
}

/// A value as the API spells it.
fn word(value: &impl serde::Serialize) -> String {
    escape(serde_json::json!(value).as_str().unwrap_or_default())
}

/// As code, since a chat would take `/home` for a command.
fn path(path: &std::path::Path) -> String {
    match text::printable(&path.to_string_lossy()) {
        path if path.contains(['`', '\n']) => escape(&path),
        path => format!("`{path}`"),
    }
}
