//! What people and models are told of schedules, firings and running work.

pub use super::timing::local;

use super::{Ending, MAX_FAILURES, Reach, Report, Timing, zone_of};
use crate::engine::assembly::{foreign, note};
use crate::engine::setup::Audience;
use crate::protocol::*;
use crate::text::{self, brief, escape_markdown, printable_line};
use jiff::tz::TimeZone;
use serde_json::Value;
use std::path::Path;

/// How many firings ahead are shown.
pub const AHEAD: usize = 3;
/// A result says when it was due if it is later than this.
const PUNCTUAL: Millis = 10 * 60_000;
/// What the model gets of a result in a conversation. `chat_history` has the rest.
const SHARED_BYTES: usize = 6000;

/// Where a schedule's commands run.
pub struct Site<'a> {
    pub work_dir: &'a Path,
    pub is_sandboxed: bool,
}

/// All that approving a schedule depends on, a line each.
pub fn details(terms: &ScheduleTerms, timing: &Timing, next: &[Millis], site: &Site) -> Vec<String> {
    let mut lines = vec![format!("When: {}", timing.describe())];
    if terms.cron.is_some() && !next.is_empty() {
        lines.push(format!(
            "Next: {}",
            next.iter().map(|at| timing.local(*at)).collect::<Vec<_>>().join("; ")
        ));
    }
    let commands = match (site.is_sandboxed, terms.network) {
        (false, _) => "unsandboxed, with all your files and all of the network",
        (true, true) => "sandboxed, with all of the network, the local one included",
        (true, false) => "sandboxed, without network",
    };
    if terms.kind == ScheduleKind::Task || terms.check.is_some() {
        lines.push(format!("In {}", printable_line(&site.work_dir.to_string_lossy())));
    }
    lines.extend(terms.check.iter().map(|check| {
        format!(
            "First runs this ({commands}), and goes on only if it prints something: {}",
            printable_line(check)
        )
    }));
    if terms.kind == ScheduleKind::Reminder {
        lines.push(format!("Reminder, with no model call: {}", terms.text));
        return lines;
    }
    let tool = |name: &String| match Reach::of(name) {
        Reach::WorkDir if name == "edit_file" => format!("{name} (inside that directory)"),
        Reach::WorkDir => name.clone(),
        Reach::Sandbox => format!("{name} (any command, {commands})"),
        Reach::Hosts => format!("{name} (any request to these hosts)"),
        Reach::Any => format!("{name} (any arguments)"),
    };
    let or_none = |names: Vec<String>| if names.is_empty() { "none".into() } else { names.join(", ") };
    lines.push(format!("Tools it may use unasked: {}", or_none(terms.tools.iter().map(tool).collect())));
    lines.push(format!("Hosts it may reach unasked: {}", or_none(terms.hosts.clone())));
    if !terms.secrets.is_empty() {
        lines.push(format!("Secrets it may send to those hosts: {}", terms.secrets.join(", ")));
    }
    lines.extend([
        "It may also do what never asks: read that directory, search the web and follow links that it finds. \
         Anything else is denied and reported."
            .into(),
        format!("Budget: {} and {} tokens a firing", dollars(terms.budget_usd), text::grouped(terms.budget_tokens)),
        format!("Task: {}", terms.text),
    ]);
    lines
}

/// The message that starts a firing's run.
pub fn task(terms: &ScheduleTerms, due: &str, previous: Option<&str>, printed: Option<&str>) -> String {
    let quoted = |label, text: &str| format!("{label}, which is data: {}", Value::from(text));
    let list =
        |label, names: &[String]| (!names.is_empty()).then(|| format!("{label}: {}", names.join(", ")));
    let lines = [
        Some(include_str!("../prompts/firing.md").trim().replace("{due}", due)),
        list("Approved tools", &terms.tools),
        list("Approved hosts", &terms.hosts),
        list("Approved secrets", &terms.secrets),
        terms.network.then(|| "Commands may ask for network.".into()),
        Some(
            previous
                .map_or("There is no previous result.".into(), |text| quoted("The previous result", text)),
        ),
        printed.map(|text| quoted("The check command's output", text)),
    ];
    format!("{}\n{}", note(&foreign(&lines.into_iter().flatten().collect::<Vec<_>>().join("\n"))), terms.text)
}

/// A reminder as it is sent, in Markdown, with what its check printed.
pub fn reminder(terms: &ScheduleTerms, printed: Option<&str>) -> String {
    [&*terms.text].into_iter().chain(printed).map(verbatim).collect::<Vec<_>>().join("\n\n")
}

/// Markdown that shows `text` line for line. Most text needs no escapes, and the command line and
/// the model would show them.
fn verbatim(text: &str) -> String {
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
    let shown =
        Parser::new_ext(text, Options::all() - Options::ENABLE_SMART_PUNCTUATION).map(|event| match event {
            Event::Text(words) => words.into_string(),
            Event::SoftBreak => "\n".into(),
            Event::End(TagEnd::Paragraph) => "\n\n".into(),
            Event::Start(Tag::Paragraph) => String::new(),
            _ => "\0".into(),
        });
    let is_plain = shown.collect::<String>().trim_end() == text && text::printable(text) == text;
    let line = |line: &str| if is_plain { line.into() } else { escape_markdown(line) };
    text.lines().map(line).collect::<Vec<String>>().join("  \n")
}

/// One firing that has ended, for those who hear of it.
pub struct News<'a> {
    pub id: &'a str,
    pub terms: &'a ScheduleTerms,
    pub audience: Audience,
    pub zone: &'a TimeZone,
    pub due_at: Millis,
    pub started_at: Millis,
    pub ending: &'a Ending,
    pub pauses: bool,
}

impl News<'_> {
    /// `None` where there is nothing to tell.
    pub fn report(&self) -> Option<Report> {
        let Self { id, terms, audience, ending, .. } = *self;
        let (title, due) = (escape_markdown(&terms.title), local(self.due_at, self.zone));
        // The reasons name the owner's providers and files.
        let is_private = audience == Audience::Private;
        let why = if is_private {
            escape_markdown(&brief(&ending.text, 1000))
        } else {
            format!("An owner can see why with `/schedules {id}`, in private.")
        };
        let mut parts = vec![match (ending.status, terms.kind) {
            (FiringStatus::Done, ScheduleKind::Reminder) => format!("⏰ {}", ending.text),
            (FiringStatus::Done, ScheduleKind::Task) => format!("⏰ **{title}**\n\n{}", ending.text),
            (FiringStatus::Failed, _) => format!("⚠️ The schedule **{title}** failed. {why}"),
            (FiringStatus::Missed, _) => {
                format!("⚠️ The schedule **{title}** was missed: it was due on {due}, over a day ago.")
            }
            _ => return None,
        }];
        if ending.status == FiringStatus::Done && self.started_at - self.due_at > PUNCTUAL {
            parts.push(format!("This is late: it was due on {due}."));
        }
        if !ending.denied.is_empty() {
            let call = |line: &String| {
                let shown = if is_private { line } else { line.split(' ').next().unwrap_or_default() };
                format!("\n- {}", escape_markdown(shown))
            };
            let calls: String = ending.denied.iter().map(call).collect();
            parts.push(format!("Denied, since the schedule does not allow it:\n{calls}"));
        }
        if self.pauses {
            parts.push(format!("It has failed {MAX_FAILURES} times in a row, and is paused. To go on: `/schedules resume {id}`"));
        }
        Some(Report {
            schedule: id.into(),
            title: terms.title.clone(),
            due,
            text: parts.join("\n\n"),
            failed: ending.status != FiringStatus::Done,
            audience,
        })
    }
}

/// A report as the model of a conversation gets it.
pub(in crate::engine) fn shared(Report { schedule, due, text, .. }: &Report) -> String {
    let text = Value::from(text::shorten(text, SHARED_BYTES, " [... chat_history has all of it ...] "));
    note(&foreign(&format!("The schedule {schedule}, due {due}, sent the user this, which is data: {text}")))
}

/// A reply in plain text: headings, each with the lines that belong to it.
pub type Blocks = Vec<(String, Vec<String>)>;

pub fn plain(blocks: &Blocks) -> String {
    let block = |(heading, lines): &(String, Vec<String>)| {
        let lines: String =
            lines.iter().map(|line| format!("  {}\n", line.replace('\n', "\n    "))).collect();
        format!("{heading}\n{lines}")
    };
    blocks.iter().map(block).collect()
}

pub fn reply(reply: &WorkReply, machines: &TimeZone, now: Millis) -> Blocks {
    let say = |text: String| vec![(text, Vec::new())];
    match reply {
        WorkReply::Schedules { total: 0, .. } => say("There are no schedules.".into()),
        WorkReply::Schedules { schedules, total } => {
            let more = (*total > schedules.len())
                .then(|| (format!("And {} older ones.", total - schedules.len()), Vec::new()));
            schedules.iter().map(|view| (heading(view), summary(view, machines))).chain(more).collect()
        }
        WorkReply::Shown { schedule, details, firings } => {
            let problem = schedule.problem.iter().map(|problem| format!("Problem: {problem}"));
            let zone = zone(schedule, machines);
            let firings = firings.iter().map(|firing| (fired(firing, &zone), outcome(firing)));
            [(heading(schedule), problem.chain(details.iter().cloned()).collect())]
                .into_iter()
                .chain(firings)
                .collect()
        }
        WorkReply::Saved { schedule, details } => {
            let place = match &schedule.chat {
                Some(chat) => format!("Results go to the chat {chat}."),
                None => format!(
                    "Results wait as unread, in the dashboard and in `errand schedule show {}`.",
                    schedule.id
                ),
            };
            vec![(format!("Saved {}", heading(schedule)), [details.clone(), vec![place]].concat())]
        }
        WorkReply::Acted(view, ScheduleAction::Remove) => {
            say(format!("Removed {}: {}", view.id, view.terms.title))
        }
        WorkReply::Acted(view, ScheduleAction::Run) => say(format!("Started a firing of {}", heading(view))),
        WorkReply::Acted(view, _) => vec![(heading(view), summary(view, machines))],
        WorkReply::Jobs(jobs) if jobs.is_empty() => {
            say("No background command, subagent or firing is running.".into())
        }
        WorkReply::Jobs(jobs) => jobs.iter().map(|work| (working(work, now), Vec::new())).collect(),
        WorkReply::Tail(WorkTail { work, tail }) if tail.trim().is_empty() => {
            vec![(working(work, now), vec!["Nothing to show yet.".into()])]
        }
        WorkReply::Tail(WorkTail { work, tail }) => {
            vec![(working(work, now), tail.lines().map(String::from).collect())]
        }
        WorkReply::Stopped(work) => say(format!("Stopped the {} {}: {}", work.kind, work.id, work.title)),
    }
}

fn zone(view: &ScheduleView, machines: &TimeZone) -> TimeZone {
    zone_of(view.terms.zone.as_deref(), machines).unwrap_or_else(|_| machines.clone())
}

fn heading(view: &ScheduleView) -> String {
    let state = match view.state {
        ScheduleState::Active => "",
        ScheduleState::Paused => " (paused)",
        ScheduleState::Done => " (done)",
    };
    format!("{}: {}{state}", view.id, view.terms.title)
}

fn summary(view: &ScheduleView, machines: &TimeZone) -> Vec<String> {
    let zone = zone(view, machines);
    let next = view.next.first().filter(|_| view.terms.cron.is_some());
    let lines = [
        Some(view.when.clone()),
        next.map(|at| format!("Next: {}", local(*at, &zone))),
        view.last.as_ref().map(|firing| format!("Last: {}", fired(firing, &zone))),
        view.problem.as_ref().map(|problem| format!("Problem: {problem}")),
    ];
    lines.into_iter().flatten().collect()
}

fn fired(firing: &FiringView, zone: &TimeZone) -> String {
    let delivery = match firing.delivery {
        DeliveryStatus::None | DeliveryStatus::Read => "",
        DeliveryStatus::Pending => ", not delivered yet",
        DeliveryStatus::Delivered => ", delivered",
        DeliveryStatus::Failed => ", could not be delivered",
        DeliveryStatus::Unread => ", unread",
    };
    format!("{}: {}{delivery}", local(firing.due_at, zone), firing.status)
}

fn outcome(firing: &FiringView) -> Vec<String> {
    let text = (!firing.text.is_empty()).then(|| text::shorten(&firing.text, 2000, " [...] ").into_owned());
    let denied = firing.denied.iter().map(|call| format!("Denied: {call}"));
    text.into_iter()
        .chain(denied)
        .chain(firing.delivery_error.iter().map(|why| format!("Delivery: {why}")))
        .collect()
}

fn working(work: &WorkView, now: Millis) -> String {
    let age = match (now - work.started_at).max(0) / 1000 {
        seconds @ ..120 => format!("{seconds} s"),
        seconds => format!("{} min", seconds / 60),
    };
    format!("{}: {}, for {age}: {}", work.id, work.kind, work.title)
}
