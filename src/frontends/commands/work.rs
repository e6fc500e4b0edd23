//! `/schedules` and `/jobs`. Replies are Markdown.

use crate::actors::Agent;
use crate::frontends::chat::markdown::code_block;
use crate::protocol::{Error, WorkReply, WorkRequest};
use crate::text::escape_markdown as escape;

const LISTED: usize = 20;
pub const SCHEDULES_TAKES: &str = "An id, alone or after pause, resume, run or remove";
pub const JOBS_TAKES: &str = "An id, alone or after stop";

pub async fn schedules(agent: &Agent, argument: &str) -> Result<String, Error> {
    let wrong = || {
        Error::bad_request(format!(
            "/schedules takes {}. To make one, just ask for it.",
            SCHEDULES_TAKES.to_lowercase()
        ))
    };
    let request = match argument.split_whitespace().collect::<Vec<_>>()[..] {
        [] => WorkRequest::Schedules { limit: LISTED },
        [id] => WorkRequest::Show(id.into()),
        [action, id] => WorkRequest::Act(id.into(), action.parse().map_err(|_| wrong())?),
        _ => return Err(wrong()),
    };
    answer(agent, request).await
}

pub async fn jobs(agent: &Agent, argument: &str) -> Result<String, Error> {
    let request = match argument.to_lowercase().split_whitespace().collect::<Vec<_>>()[..] {
        [] => WorkRequest::Jobs,
        ["stop", id] => WorkRequest::Stop(id.into()),
        [id] | ["tail", id] => WorkRequest::Tail(id.into()),
        _ => return Err(Error::bad_request(format!("/jobs takes {}.", JOBS_TAKES.to_lowercase()))),
    };
    answer(agent, request).await
}

async fn answer(agent: &Agent, request: WorkRequest) -> Result<String, Error> {
    let reply = agent.work(request).await?;
    let block = |(heading, lines): (String, Vec<String>)| match &reply {
        _ if lines.is_empty() => format!("{}\n\n", escape(&heading)),
        WorkReply::Tail(_) => format!("{}\n\n{}", escape(&heading), code_block(&lines.join("\n"), "")),
        _ => {
            let lines: String = lines.iter().map(|line| format!("- {}\n", escape(line))).collect();
            format!("**{}**\n\n{lines}\n", escape(&heading))
        }
    };
    let hint = match &reply {
        WorkReply::Schedules { schedules, .. } => match schedules.first().map(|schedule| &schedule.id) {
            Some(id) => format!(
                "`/schedules {id}` shows one with its results. Before the id you can put pause, resume, run or remove."
            ),
            None => {
                "To make one, just ask: \"every weekday at 8, check this page\", or \"remind me in 2 hours\"."
                    .into()
            }
        },
        WorkReply::Jobs(jobs) if !jobs.is_empty() => {
            format!("`/jobs {0}` shows the last output of one, and `/jobs stop {0}` stops it.", jobs[0].id)
        }
        _ => String::new(),
    };
    Ok(agent.describe_work(&reply).into_iter().map(block).collect::<String>() + &hint)
}
