//! `errand pair`: setting up a bot, and letting people in and out.

use super::client::Client;
use super::{Exit, Result, layout, screen, unexpected};
use crate::home::{Home, process_env};
use crate::protocol::socket::{Frame, Request};
use crate::protocol::{BotStatus, ChatStatus, Invitation, Paired, Role};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  TELEGRAM_BOT_TOKEN=... errand pair\n  errand pair --guest\n  errand pair --list"
)]
pub struct Pair {
    /// telegram or discord; needed only to add a second bot, or to change a token
    #[arg(conflicts_with_all = ["list", "remove"])]
    platform: Option<String>,
    /// Make the code for a guest, who gets conversation and the web but no files or commands
    #[arg(long, conflicts_with_all = ["list", "remove"])]
    guest: bool,
    /// List the people and groups that are paired
    #[arg(long, conflicts_with = "remove")]
    list: bool,
    /// Unpair the person or group with this id or name, or turn off this platform's bot
    #[arg(long, value_name = "WHO", allow_negative_numbers = true)]
    remove: Option<String>,
    /// Print the code, or the list, as JSON
    #[arg(long, conflicts_with = "remove")]
    json: bool,
}

impl Pair {
    pub async fn run(self, home: &Home) -> Result<Exit> {
        let role = if self.guest { Role::Guest } else { Role::Owner };
        let request = match self.remove {
            Some(whom) => Request::Unpair { whom },
            None if self.list => Request::Status,
            None => Request::Pair { platform: self.platform, role, shell: process_env() },
        };
        match Client::connect_or_start(home).await?.call(&request).await? {
            Frame::Invitation(invitation) if self.json => screen::print_json(&invitation),
            Frame::Invitation(invitation) => screen::print(&invite(&invitation)),
            Frame::Status(status) if self.json => screen::print_json(&status.chat.paired),
            Frame::Status(status) => screen::print(&list(&status.chat)),
            Frame::Unpaired(done) => screen::print(&format!("{done}\n")),
            other => return Err(unexpected(&other)),
        }
        Ok(Exit::Done)
    }
}

pub fn invite(Invitation { code, role, expires_at, bots }: &Invitation) -> String {
    let minutes = layout::minutes_until(*expires_at);
    let (opening, effect) = match role {
        Role::Owner => {
            ("Send this code to your bot", "Whoever sends it becomes an owner, and can do all that you can.")
        }
        Role::Guest => {
            ("Have your guest send this code to your bot", "A guest gets conversation and the web.")
        }
    };
    let whereabouts = |BotStatus { platform, name, link, problem, .. }: &BotStatus| match (problem, name) {
        (Some(problem), _) => format!("{problem}\n"),
        (None, Some(name)) => format!("{name} on {platform}: {}\n", link.as_deref().unwrap_or("connected")),
        (None, None) => format!("The {platform} bot is still connecting. See `errand status`.\n"),
    };
    let bots: String = bots.iter().map(whereabouts).collect();
    format!(
        "{opening}, in a private chat:\n\n    {code}\n\n{bots}It works once, for {minutes} minutes. {effect}\n"
    )
}

fn list(chat: &ChatStatus) -> String {
    if chat.paired.is_empty() {
        return "Nobody is paired. `errand pair` prints a code.\n".into();
    }
    let line = |Paired { platform, id, name, is_group, role, paired_at }: &Paired| {
        let what = match (is_group, role) {
            (true, _) => "group",
            (false, Role::Owner) => "owner",
            (false, Role::Guest) => "guest",
        };
        let source = if paired_at.is_none() { " (from config.toml)" } else { "" };
        format!("{what}  {:<28} {}{source}\n", format!("{platform}:{id}"), crate::text::brief(name, 100))
    };
    chat.paired.iter().map(line).collect()
}

/// A bot's row in `errand status`.
pub fn describe(BotStatus { platform, state, name, .. }: &BotStatus, chat: &ChatStatus) -> String {
    let name = name.as_ref().map(|name| format!(" as {name}")).unwrap_or_default();
    match chat.paired.iter().filter(|paired| paired.platform == *platform).count() {
        0 => format!("{platform}: {state}{name}; nobody is paired, see `errand pair`"),
        count => format!("{platform}: {state}{name}; {count} paired"),
    }
}
