//! `errand ext`: packs of tools. It changes only files, which a daemon reads at its next message.

use super::{Exit, Result, screen};
use crate::home::Home;
use crate::text;
use crate::tools::custom::packs::{self, Existing, Pack};
use serde_json::{Value, json};
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Ext {
    /// Install a copy of a pack: a folder with a pack.json
    #[command(after_help = "Example:\n  errand ext add ./weather")]
    Add {
        path: PathBuf,
        /// Replace an installed pack of the same name
        #[arg(long)]
        replace: bool,
    },
    /// List the installed packs and their tools
    #[command(after_help = "Examples:\n  errand ext list\n  errand ext list --json")]
    List {
        /// Print them as JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove a pack
    #[command(after_help = "Example:\n  errand ext remove weather")]
    Remove { name: String },
}

impl Ext {
    pub fn run(self, home: &Home) -> Result<Exit> {
        screen::print(&match self {
            Self::Add { path, replace } => {
                let pack =
                    packs::add(&path, if replace { Existing::Replace } else { Existing::Refuse }, home)?;
                format!("{}Installed. It has been granted nothing.\n", describe(&pack))
            }
            Self::List { json: true } => {
                format!("{}\n", json!({"packs": packs::list(home).iter().map(as_json).collect::<Vec<_>>()}))
            }
            Self::List { json: false } => match packs::list(home).as_slice() {
                [] => "No pack is installed. `errand ext add PATH` installs one.\n".into(),
                packs => packs.iter().map(describe).collect(),
            },
            Self::Remove { name } => packs::remove(&name, home).map(|()| format!("Removed {name}.\n"))?,
        });
        Ok(Exit::Done)
    }
}

fn as_json(Pack { name, about, tools }: &Pack) -> Value {
    let tools = tools.iter().map(|tool| match tool.description() {
        Ok(description) => json!({"name": tool.name, "description": description, "action": tool.action()}),
        Err(problem) => json!({"name": tool.name, "problem": problem.to_string()}),
    });
    let tools: Vec<_> = tools.collect();
    match about {
        Ok(about) => {
            json!({"name": name, "version": about.version, "description": about.description, "tools": tools})
        }
        Err(error) => json!({"name": name, "problem": error.message, "tools": tools}),
    }
}

/// A pack's own words are kept to one line each, so that they cannot pass for another tool's.
fn describe(Pack { name, about, tools }: &Pack) -> String {
    let line = |words: &str| text::brief(words, usize::MAX);
    let about = match about {
        Ok(about) => format!("{} {}", about.version, about.description),
        Err(error) => error.message.clone(),
    };
    let tools = tools.iter().map(|tool| match tool.description() {
        Ok(description) => {
            format!("  {}: {}\n    {}\n", tool.name, text::brief(description, 200), line(&tool.action()))
        }
        Err(problem) => format!("  {}\n", line(&format!("{}: {problem}", tool.name))),
    });
    format!("{}\n{}", line(&format!("{name} {about}")), tools.collect::<String>())
}
