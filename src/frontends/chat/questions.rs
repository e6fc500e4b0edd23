//! Questions as messages with buttons, and what a press or a typed answer does to one.

use super::markdown::{code_block, escape};
use super::platform::Button;
use super::sheets::{Manner, Post};
use crate::protocol::*;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// A longer option is written out in the message, and its button has its number and its start.
const LABEL_CHARS: usize = 32;

/// How far a person has come through the prompts of an `ask_user` question.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Picks {
    answers: Vec<Picked>,
    /// The options of the current prompt that are ticked.
    ticked: BTreeSet<usize>,
}

pub enum Effect {
    Decided(Decision),
    /// The picks have changed.
    Picked,
    /// It changed nothing, and the presser is told why.
    Refused(&'static str),
}

pub const CLOSED: &str = "This question is no longer open.";

/// Starts the data of each of the question's buttons, which holds nothing else of any length.
pub fn token(question: &QuestionId) -> String {
    crate::text::digest(question.as_str(), 8)
}

fn slot(question: &QuestionId, prompt: usize) -> String {
    format!("q{}.{prompt}", token(question))
}

impl Picks {
    /// The slot of the post that has the question's buttons now.
    pub fn slot(&self, question: &Question) -> String {
        slot(&question.id, self.answers.len())
    }

    /// The answer, once every prompt has one.
    pub fn complete(&self, question: &Question) -> Option<Answer> {
        let QuestionBody::AskUser { questions } = &question.body else { return None };
        (self.answers.len() == questions.len())
            .then(|| Answer { answers: Some(self.answers.clone()), ..Answer::default() })
    }

    /// Takes a message as the answer to the current prompt, if there are several or a subagent
    /// asks. Otherwise the engine takes it as the answer to the whole question.
    pub fn write_in(&mut self, question: &Question, text: &str) -> bool {
        let is_taken = matches!(&question.body, QuestionBody::AskUser { questions }
            if (questions.len() > 1 || question.subagent.is_some()) && self.answers.len() < questions.len());
        if is_taken {
            self.give(Picked::One(text.into()));
        }
        is_taken
    }

    fn give(&mut self, answer: Picked) {
        self.answers.push(answer);
        self.ticked.clear();
    }

    /// `action` is a button's data after its token. Each names the state that it leads to, so a
    /// press that is delivered twice does no more than once.
    pub fn press(&mut self, question: &Question, action: &str) -> Effect {
        let prompts = match (&question.body, action) {
            (_, "deny") => return Effect::Decided(Decision::Deny),
            (_, "cancel") => return Effect::Decided(Decision::Cancel),
            (QuestionBody::Confirm(_), "approve") => return Effect::Decided(Decision::Approve),
            (QuestionBody::Confirm(_), "always") => return Effect::Decided(Decision::Always),
            (QuestionBody::Confirm(_) | QuestionBody::Secret(_), _) => return Effect::Refused(CLOSED),
            (QuestionBody::AskUser { questions }, _) => questions,
        };
        let current = self.answers.len();
        let (Some(prompt), Some(action)) =
            (prompts.get(current), action.strip_prefix(&format!("{current}:")))
        else {
            return Effect::Refused(CLOSED);
        };
        let (verb, number) = action.split_once(':').unwrap_or((action, ""));
        match (verb, number.parse::<usize>().ok().filter(|number| *number < prompt.options.len())) {
            ("pick", Some(number)) => self.give(Picked::One(prompt.options[number].clone())),
            ("on", Some(number)) => drop(self.ticked.insert(number)),
            ("off", Some(number)) => drop(self.ticked.remove(&number)),
            ("done", _) if self.ticked.is_empty() => {
                return Effect::Refused("Tick an option first, or skip.");
            }
            ("done", _) => self.give(Picked::Many(
                self.ticked.iter().map(|number| prompt.options[*number].clone()).collect(),
            )),
            _ => return Effect::Refused(CLOSED),
        }
        Effect::Picked
    }
}

/// The question as it stands, by slot. Prompts come one at a time.
pub fn posts(question: &Question, picks: &Picks, settlement: Option<&Settlement>) -> Vec<(String, Post)> {
    let token = token(&question.id);
    let button =
        |label: &str, action: &str| Button { label: label.into(), data: format!("{token}:{action}") };
    let closed = |body, footer| Post { body, footer, ..Post::default() }.manner(Manner::Amendment);
    let posts = match (&question.body, settlement) {
        (QuestionBody::Confirm(confirmation), Some(settlement)) => {
            vec![closed(describe(confirmation), verdict(settlement))]
        }
        (QuestionBody::Confirm(confirmation), None) => {
            let always = confirmation.grant.as_ref().map(|_| button("Always", "always"));
            let hints = [
                always.as_ref().map(|_| "*Always* allows the same from now on, in this directory."),
                // A message does not reach a subagent that works in the background.
                Some(
                    question
                        .subagent
                        .as_ref()
                        .map_or("To deny it with a reason, reply with one.", |_| "A subagent asks."),
                ),
            ];
            let buttons = [button("Approve", "approve")].into_iter().chain(always);
            vec![Post {
                footer: hints.into_iter().flatten().collect::<Vec<_>>().join(" "),
                buttons: buttons.chain([button("Deny", "deny"), button("Stop", "cancel")]).collect(),
                ..Post::text(describe(confirmation))
            }]
        }
        (QuestionBody::Secret(request), Some(settlement)) => {
            vec![closed(ask_secret(request), verdict(settlement))]
        }
        (QuestionBody::Secret(request), None) => vec![Post {
            footer: format!(
                "Do not send it here. Enter it in the dashboard, or with `errand pending secret {}` in a terminal.",
                question.id
            ),
            buttons: vec![button("Skip", "deny"), button("Stop", "cancel")],
            ..Post::text(ask_secret(request))
        }],
        (QuestionBody::AskUser { questions }, _) => {
            let answers = match settlement {
                Some(Settlement::Answered { answers }) => answers,
                _ => &picks.answers,
            };
            let post = |(index, prompt)| {
                let body = ask(prompt, index, questions.len());
                match (answers.get(index), settlement) {
                    (Some(Picked::One(answer)), _) => closed(body, format!("✅ {}", escape(answer))),
                    (Some(Picked::Many(chosen)), _) => {
                        closed(body, format!("✅ {}", escape(&chosen.join(", "))))
                    }
                    (None, Some(Settlement::Denied { .. })) => closed(body, "Skipped".into()),
                    (None, Some(settlement)) => closed(body, verdict(settlement)),
                    (None, None) => offer(body, prompt, index, picks, &button),
                }
            };
            questions.iter().enumerate().take(answers.len() + 1).map(post).collect()
        }
    };
    posts.into_iter().enumerate().map(|(index, post)| (slot(&question.id, index), post)).collect()
}

/// Whatever came from the model stands in a block, where it cannot pass for Errand's own words.
fn describe(Confirmation { summary, details, diff, .. }: &Confirmation) -> String {
    // A detail's further lines are marked, so that none can pass for a detail of its own.
    let details = details.iter().map(|detail| detail.replace('\n', "\n  : "));
    let action = std::iter::once(summary.clone()).chain(details).collect::<Vec<_>>().join("\n");
    let diff = diff.as_ref().map(|diff| code_block(diff, "diff")).unwrap_or_default();
    format!("**May I do this?**\n\n{}{diff}", code_block(&action, ""))
}

fn ask_secret(SecretRequest { name, purpose, .. }: &SecretRequest) -> String {
    format!("🔑 **I need the secret {}**\n\n{}", escape(name), code_block(purpose, ""))
}

fn verdict(settlement: &Settlement) -> String {
    match settlement {
        Settlement::Approved => "✅ Approved",
        Settlement::Granted { .. } => "✅ Approved, from now on",
        Settlement::Denied { .. } => "❌ Denied",
        Settlement::Answered { .. } | Settlement::Replied { .. } => "✅ Answered",
        Settlement::Stored => "✅ Stored",
        Settlement::Expired => "⌛ Expired",
        Settlement::Withdrawn => "✖️ Cancelled",
    }
    .into()
}

/// Whether its options can be read from their buttons alone.
fn fits_buttons(prompt: &Prompt) -> bool {
    let fits = |option: &String| {
        (1..=LABEL_CHARS).contains(&option.trim().chars().count()) && !option.contains('\n')
    };
    prompt.options.iter().all(fits)
}

fn ask(prompt: &Prompt, index: usize, count: usize) -> String {
    let place = if count > 1 { format!("({}/{count}) ", index + 1) } else { String::new() };
    let listed = prompt.options.iter().zip(1..).filter(|_| !fits_buttons(prompt));
    let options: String = listed.map(|(option, number)| format!("\n{number}. {}", escape(option))).collect();
    format!("❓ {place}{}\n{options}", escape(&prompt.question))
}

fn offer(
    body: String,
    prompt: &Prompt,
    index: usize,
    picks: &Picks,
    button: &dyn Fn(&str, &str) -> Button,
) -> Post {
    let option = |(number, option): (usize, &String)| {
        let label = match fits_buttons(prompt) {
            true => option.trim().to_owned(),
            false => format!("{}. {}", number + 1, crate::text::brief(option, LABEL_CHARS)),
        };
        let (mark, verb) = match (prompt.multiple, picks.ticked.contains(&number)) {
            (false, _) => ("", "pick"),
            (true, false) => ("☐ ", "on"),
            (true, true) => ("☑ ", "off"),
        };
        button(&format!("{mark}{label}"), &format!("{index}:{verb}:{number}"))
    };
    let mut buttons: Vec<_> = prompt.options.iter().enumerate().map(option).collect();
    let footer = match (buttons.is_empty(), prompt.multiple) {
        (true, _) => "Write your answer.",
        (false, false) => "Choose one, or write your own answer.",
        (false, true) => {
            buttons.push(button("Done", &format!("{index}:done")));
            "Tick all that apply and press *Done*, or write your own answer."
        }
    };
    buttons.push(button("Skip", "deny"));
    Post { footer: footer.into(), buttons, ..Post::text(body) }
}
