//! `errand ext`: packs of tools. It changes only files, which a daemon reads at its next message.

use super::{Exit, Result, screen};
use crate::home::Home;
use crate::text;
use crate::tools::custom::packs::{self, Existing, Pack};
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Ext {
    /// Install a copy of a pack: a folder with a pack.json
    Add {
        path: PathBuf,
        /// Replace an installed pack of the same name
        #[arg(long)]
        replace: bool,
    },
    /// List the installed packs and their tools
    List,
    /// Remove a pack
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
            Self::List => match packs::list(home).as_slice() {
                [] => "No pack is installed. `errand ext add PATH` installs one.\n".into(),
                packs => packs.iter().map(describe).collect(),
            },
            Self::Remove { name } => packs::remove(&name, home).map(|()| format!("Removed {name}.\n"))?,
        });
        Ok(Exit::Done)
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
