//! `errand status` and `errand stop`.

use super::client::Client;
use super::screen::{self, Output};
use super::{CliError, Exit, Result, layout, unexpected};
use crate::home::Home;
use crate::protocol::socket::{Frame, Request};
use crate::protocol::{Cooldown, Status};

pub async fn status(home: &Home, output: Output) -> Result<Exit> {
    let Some(mut client) = Client::connect(home).await? else {
        return Err(CliError::Other(
            "Errand is not running. `errand ask` starts it, and so does `errand serve`.".into(),
        ));
    };
    match (client.call(&Request::Status).await?, output) {
        (Frame::Status(status), Output::Json) => screen::print_json(&status),
        (Frame::Status(status), Output::Text) => screen::print(&describe(&status)),
        (other, _) => return Err(unexpected(&other)),
    }
    Ok(Exit::Done)
}

fn describe(
    Status { version, pid, url, home, models, cooldowns, sandbox, mcp, pending, chat, problems }: &Status,
) -> String {
    let models: Vec<_> = models.iter().map(|model| model.as_str()).collect();
    let rows = [
        ("API", url.clone()),
        ("Home", home.display().to_string()),
        ("Models", if models.is_empty() { "none".into() } else { models.join(", ") }),
        ("Sandbox", sandbox.clone()),
        ("Pending", if *pending == 0 { "none".into() } else { format!("{pending}; see `errand pending`") }),
    ];
    let cooling = cooldowns.iter().map(|Cooldown { model, until, reason }| {
        let minutes = layout::minutes_until(*until);
        ("Cooling", format!("{model}, for {minutes} more min: {reason}"))
    });
    let problems = problems.iter().flat_map(|problem| problem.lines()).map(|line| ("Problem", line.into()));
    let rows: String = rows
        .into_iter()
        .chain(chat.bots.iter().map(|bot| ("Bot", super::pair::describe(bot, chat))))
        .chain(mcp.iter().map(|server| ("MCP", super::mcp::summary(server))))
        .chain(cooling)
        .chain(problems)
        .map(|(label, value)| format!("{label:<9}{value}\n"))
        .collect();
    format!("Errand {version} is running (pid {pid}).\n{rows}")
}

pub async fn stop(home: &Home) -> Result<Exit> {
    screen::print(if stop_daemon(home).await? {
        "Errand has stopped.\n"
    } else {
        "Errand is not running.\n"
    });
    Ok(Exit::Done)
}

/// Returns once it has exited, with whether one ran.
pub async fn stop_daemon(home: &Home) -> Result<bool> {
    let Some(mut client) = Client::connect(home).await? else { return Ok(false) };
    client.send(&Request::Stop).await;
    while let Some(frame) = client.next().await? {
        if let Frame::Error(error) = frame {
            return Err(error.into());
        }
    }
    Ok(true)
}
