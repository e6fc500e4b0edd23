//! The one gate that every call passes, whatever its entry point.

use super::tool::{Need, Planned, Risk};
use crate::protocol::{Confirmation, PermissionMode, Picked, QuestionBody, Settlement};

/// The question that must be answered before the call may run, if any.
///
/// `approved` is what a person has approved for this very call. It counts only while the call
/// would still do exactly that.
pub fn question(
    planned: &Planned,
    mode: PermissionMode,
    approved: Option<&Confirmation>,
) -> Option<QuestionBody> {
    let (risk, confirmation) = match &planned.plan.need {
        Need::Nothing => return None,
        Need::Answers(prompts) => return Some(QuestionBody::AskUser { questions: prompts.clone() }),
        Need::Approval(risk, confirmation) => (risk, confirmation),
    };
    let mut confirmation = confirmation.clone();
    let unasked = match risk {
        Risk::Contained => planned.granted || mode >= PermissionMode::Workspace,
        Risk::Wide => planned.granted || mode == PermissionMode::AllowAll,
        Risk::Unguarded => {
            confirmation.grant = None;
            false
        }
    };
    (!unasked && approved != Some(&confirmation)).then_some(QuestionBody::Confirm(confirmation))
}

/// What a message does to an open question.
pub fn settle_by_message(question: &QuestionBody, text: &str) -> Settlement {
    let QuestionBody::Confirm(confirmation) = question else {
        return Settlement::Replied { text: text.into() };
    };
    match (text.trim().trim_end_matches(['.', '!']).to_lowercase().as_str(), &confirmation.grant) {
        ("always", Some(grant)) => Settlement::Granted { grant: grant.clone() },
        ("y" | "yes" | "ok" | "okay" | "approve" | "always", _) => Settlement::Approved,
        ("n" | "no" | "deny", _) => Settlement::Denied { reason: None },
        _ => Settlement::Denied { reason: Some(text.into()) },
    }
}

/// The call's result, where the settlement is all that there is to tell the model.
pub fn result(question: &QuestionBody, settlement: &Settlement) -> Option<super::tool::Output> {
    use super::tool::Output;
    let denied = match question {
        QuestionBody::Confirm(_) => "The user denied this call, so it did not run.",
        QuestionBody::AskUser { .. } => "The user declined to answer.",
    };
    Some(match settlement {
        Settlement::Approved | Settlement::Granted { .. } | Settlement::Withdrawn => return None,
        Settlement::Denied { reason } => match reason.as_deref().filter(|reason| !reason.trim().is_empty()) {
            Some(reason) => Output::error(format!("{denied} They said: {reason}")),
            None => Output::error(denied),
        },
        Settlement::Replied { text } => Output::text(format!("The user replied: {text}")),
        Settlement::Answered { answers } => {
            let lines = answers.iter().zip(1..).map(|(answer, number)| match answer {
                Picked::One(text) => format!("{number}. {text}"),
                Picked::Many(chosen) => format!("{number}. {}", chosen.join("; ")),
            });
            Output::text(format!("The user answered:\n{}", lines.collect::<Vec<_>>().join("\n")))
        }
        Settlement::Expired => Output::error("The question expired with no answer, so the call did not run."),
    })
}
