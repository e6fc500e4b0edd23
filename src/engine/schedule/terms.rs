//! From a draft to a schedule's terms, or to the reason why it has none.

use super::timing::{self, Timing};
use crate::protocol::{Millis, ScheduleDraft, ScheduleKind, ScheduleTerms};
use crate::text::brief;
use jiff::tz::TimeZone;
use url::Url;

const DEFAULT_USD: f64 = 1.0;
const DEFAULT_TOKENS: u64 = 1_000_000;
const MAX_TEXT_BYTES: usize = 16 << 10;
const MAX_NAMES: usize = 64;
const TITLE_BYTES: usize = 60;

/// How far a tool may go in a firing whose schedule names it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    /// As far as in the mode `workspace`.
    WorkDir,
    /// The same, and with network if the schedule has it.
    Sandbox,
    /// To the schedule's hosts.
    Hosts,
    /// With any arguments.
    Any,
}

impl Reach {
    /// A new tool gets the least.
    pub fn of(tool: &str) -> Self {
        let is_added = ["api_", "script_", "ext_", "mcp__"].iter().any(|prefix| tool.starts_with(prefix));
        match tool {
            "run_command" => Self::Sandbox,
            "http_request" | "download_file" => Self::Hosts,
            "send_to_chatbot" | "edit_note" | "generate_image" | "generate_audio" | "transcribe_audio" => {
                Self::Any
            }
            _ if is_added => Self::Any,
            _ => Self::WorkDir,
        }
    }
}

/// The terms that `draft` asks for at the time `now`, as a change to `before` if there are any.
pub fn resolve(
    draft: &ScheduleDraft,
    before: Option<&ScheduleTerms>,
    now: Millis,
    machines: &TimeZone,
) -> Result<ScheduleTerms, String> {
    let mut terms = before.cloned().unwrap_or_else(|| ScheduleTerms {
        zone: machines.iana_name().map(String::from),
        budget_usd: DEFAULT_USD,
        budget_tokens: DEFAULT_TOKENS,
        ..ScheduleTerms::default()
    });
    set_words(&mut terms, draft)?;
    set_time(&mut terms, draft, now, machines)?;
    set_allowance(&mut terms, draft)?;
    Ok(terms)
}

/// Models, and forms, send an empty text for one that they leave out.
fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

fn set_words(terms: &mut ScheduleTerms, draft: &ScheduleDraft) -> Result<(), String> {
    let has_own_title = terms.title != brief(&terms.text, TITLE_BYTES);
    match (given(&draft.task), given(&draft.reminder)) {
        (Some(task), None) => (terms.kind, terms.text) = (ScheduleKind::Task, task.into()),
        (None, Some(reminder)) => (terms.kind, terms.text) = (ScheduleKind::Reminder, reminder.into()),
        (None, None) if !terms.text.is_empty() => {}
        _ => return Err("Give either a `task` for the model, or a `reminder` to send as it is.".into()),
    }
    if let Some(title) = given(&draft.title).or((!has_own_title).then_some(&terms.text)) {
        terms.title = brief(title, TITLE_BYTES);
    }
    if draft.check.is_some() {
        terms.check = given(&draft.check).map(String::from);
    }
    match [&terms.text].into_iter().chain(&terms.check).find(|text| text.len() > MAX_TEXT_BYTES) {
        Some(_) => Err(format!("A task, a reminder or a check is at most {} KiB.", MAX_TEXT_BYTES >> 10)),
        None if terms.check.as_ref().is_some_and(|check| check.contains('\0')) => {
            Err("A check cannot hold a NUL character.".into())
        }
        None => Ok(()),
    }
}

fn set_time(
    terms: &mut ScheduleTerms,
    draft: &ScheduleDraft,
    now: Millis,
    machines: &TimeZone,
) -> Result<(), String> {
    let zone = timing::zone_of(given(&draft.zone).or(terms.zone.as_deref()), machines)?;
    terms.zone = zone.iana_name().map(String::from);
    match (given(&draft.cron), given(&draft.at)) {
        (Some(line), None) => {
            (terms.cron, terms.at) = (Some(line.split_whitespace().collect::<Vec<_>>().join(" ")), None)
        }
        (None, Some(at)) => (terms.cron, terms.at) = (None, Some(timing::parse_time(at, &zone, now)?)),
        (None, None) => {}
        (Some(_), Some(_)) => return Err("Give `cron` to repeat it or `at` for once, not both.".into()),
    }
    match Timing::of(terms, machines)?.first(now) {
        Some(_) => Ok(()),
        None => Err("That cron line would never fire: no month has such a day.".into()),
    }
}

fn set_allowance(terms: &mut ScheduleTerms, draft: &ScheduleDraft) -> Result<(), String> {
    let lists = [
        (&mut terms.tools, &draft.tools),
        (&mut terms.hosts, &draft.hosts),
        (&mut terms.secrets, &draft.secrets),
    ];
    for (list, asked) in lists {
        if let Some(asked) = asked {
            *list = asked.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect();
        }
    }
    let unfit = |name: &str| {
        format!("{:?} is not a host. Give its name in full, such as example.com.", brief(name, 60))
    };
    terms.hosts =
        terms.hosts.iter().map(|name| host(name).ok_or_else(|| unfit(name))).collect::<Result<_, _>>()?;
    if terms.kind == ScheduleKind::Task {
        let urls = terms.text.split_whitespace().filter(|word| word.contains("://"));
        terms.hosts.extend(urls.filter_map(|url| crate::engine::hosts::named_in(url).last()));
    } else {
        (terms.tools, terms.hosts, terms.secrets) = Default::default();
    }
    for list in [&mut terms.tools, &mut terms.hosts, &mut terms.secrets] {
        list.sort();
        list.dedup();
        if list.len() > MAX_NAMES
            || list.iter().any(|name| name.len() > 253 || name.contains(char::is_control))
        {
            return Err(format!(
                "A schedule names at most {MAX_NAMES} each of tools, hosts and secrets, on one short line each."
            ));
        }
    }
    terms.network = draft.network.unwrap_or(terms.network);
    terms.budget_usd = draft.budget_usd.unwrap_or(terms.budget_usd);
    terms.budget_tokens = draft.budget_tokens.unwrap_or(terms.budget_tokens);
    if terms.budget_usd.is_finite() && terms.budget_usd >= 0.0 && terms.budget_tokens > 0 {
        Ok(())
    } else {
        Err("budget_usd is 0 or more, and budget_tokens is above 0.".into())
    }
}

/// As a parsed URL spells it, from a name or from a whole URL.
fn host(name: &str) -> Option<String> {
    let url =
        Url::parse(&format!("http://{}", name.split_once("://").map_or(name, |(_, rest)| rest))).ok()?;
    Some(url.host_str()?.trim_end_matches('.').to_owned()).filter(|host| !host.contains(['*', ',']))
}
