//! `errand web`: a link that signs a browser in to the dashboard.

use super::client::Client;
use super::{Exit, Result, layout, screen, unexpected};
use crate::home::Home;
use crate::protocol::socket::{Frame, Request};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  errand web\n  errand web --no-open")]
pub struct Web {
    /// Only print the link
    #[arg(long)]
    no_open: bool,
}

impl Web {
    pub async fn run(self, home: &Home) -> Result<Exit> {
        let link = match Client::connect_or_start(home).await?.call(&Request::SignInLink).await? {
            Frame::SignInLink(link) => link,
            other => return Err(unexpected(&other)),
        };
        let minutes = layout::minutes_until(link.expires_at);
        eprintln!("This link signs one browser in, within {minutes} minutes:");
        screen::print(&format!("{}\n", link.url));
        if !self.no_open {
            open(&link.url);
        }
        Ok(Exit::Done)
    }
}

/// The link is on the screen, so it does not matter if this fails.
pub fn open(url: &str) {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let opener = match variable("BROWSER") {
        Some(browser) => browser,
        None if cfg!(target_os = "macos") => "open".into(),
        // With no display, `xdg-open` would start a text browser.
        None if variable("DISPLAY").or(variable("WAYLAND_DISPLAY")).is_some() => "xdg-open".into(),
        None => return,
    };
    let mut command = Command::new(opener);
    let _ = command
        .arg(url)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn();
}
