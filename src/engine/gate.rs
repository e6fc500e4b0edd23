//! The one gate that every call passes, whatever its entry point.

use super::setup::Setup;
use super::tool::{Need, Output, Planned, RUN_TOOL, Risk};
use crate::protocol::{
    Confirmation, Error, ErrorCode, PermissionMode, Picked, Question, QuestionBody, Role, SecretRequest,
    Settlement,
};

/// All that a guest's run may call. A list of what is allowed, so that a new tool is not.
const GUEST_TOOLS: &[&str] = &["fetch_page", "search_web", "calculate", "find_tools", RUN_TOOL];

const NOT_IN_MANDATE: &str =
    "Denied: the schedule does not allow this, and nobody is there to ask. The call: ";

/// A firing asks nobody, and changes nothing that decides what later ones may do.
pub fn suits_firing(tool: &str) -> bool {
    !matches!(tool, "ask_user" | "store_secret" | "schedules" | "edit_tool" | "test_tool" | "edit_skill")
        && !tool.starts_with("background_")
}

/// Whether the run may call the tool at all.
pub fn allows(setup: &Setup, tool: &str) -> bool {
    let is_in_place = match tool {
        _ if setup.mandate.is_some() && !suits_firing(tool) => false,
        "subagents" | "schedules" => setup.parent.is_none() && setup.stateless.is_none(),
        "background_command" => setup.hears_later && allows(setup, "run_command"),
        "background_subagents" => setup.hears_later && allows(setup, "subagents"),
        "background_jobs" => setup.hears_later,
        // Or a tool of its own making would do what was excluded.
        "edit_tool" => allows(setup, "run_command") && allows(setup, "http_request"),
        // A pasted secret is kept out of the journal only by the session that the message comes to.
        "store_secret" => setup.parent.is_none(),
        _ => true,
    };
    is_in_place
        && !setup.excluded.contains(tool)
        && (setup.role == Role::Owner || GUEST_TOOLS.contains(&tool))
}

/// What the model is told in place of a question, in a run that has nobody to put one to.
pub fn nobody_to_ask(setup: &Setup, title: &str) -> Option<String> {
    Some(match (setup.role, &setup.stateless, &setup.mandate) {
        (Role::Guest, ..) => "Denied: this needs the owner's approval, which a guest cannot ask for.".into(),
        (_, Some(_), _) => {
            "Denied: this needs a person's answer, and a stateless request cannot wait for one.".into()
        }
        (_, _, Some(_)) => format!("{NOT_IN_MANDATE}{title}"),
        (Role::Owner, None, None) => return None,
    })
}

/// The call's title, if this result is a firing's denial.
pub fn denied_in_firing(output: &Output) -> Option<&str> {
    output.text.strip_prefix(NOT_IN_MANDATE).filter(|title| output.is_error && !title.contains('\n'))
}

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
        Need::Nothing | Need::Jobs(_) => return None,
        Need::Answers(prompts) => return Some(QuestionBody::AskUser { questions: prompts.clone() }),
        Need::Secret(request) => return Some(QuestionBody::Secret(request.clone())),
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

/// What a message does to an open question. One that may be a pasted secret is refused, since all
/// that is accepted is journalled.
pub fn settle_by_message(question: &Question, text: &str) -> Result<Settlement, Error> {
    let word = text.trim().trim_end_matches(['.', '!']).to_lowercase();
    let confirmation = match &question.body {
        QuestionBody::Confirm(confirmation) => confirmation,
        QuestionBody::AskUser { .. } => return Ok(Settlement::Replied { text: text.into() }),
        QuestionBody::Secret(_) if matches!(word.as_str(), "n" | "no" | "deny" | "skip") => {
            return Ok(Settlement::Denied { reason: None });
        }
        QuestionBody::Secret(SecretRequest { name, .. }) => {
            let message = format!(
                "This message was not kept, in case it holds the secret {name}; if it does, delete it where you wrote it. \
                 Enter the secret in the dashboard or with `errand pending secret {}`, or say \"no\" to go on without it.",
                question.id
            );
            return Err(Error::new(ErrorCode::Conflict, message));
        }
    };
    Ok(match (word.as_str(), &confirmation.grant) {
        ("always", Some(grant)) => Settlement::Granted { grant: grant.clone() },
        ("y" | "yes" | "ok" | "okay" | "approve" | "always", _) => Settlement::Approved,
        ("n" | "no" | "deny", _) => Settlement::Denied { reason: None },
        _ => Settlement::Denied { reason: Some(text.into()) },
    })
}

/// The call's result, where the settlement is all that there is to tell the model.
pub fn result(question: &QuestionBody, settlement: &Settlement) -> Option<Output> {
    let denied = match question {
        QuestionBody::Confirm(_) => "The user denied this call, so it did not run.",
        QuestionBody::AskUser { .. } => "The user declined to answer.",
        QuestionBody::Secret(_) => "The user declined to enter the secret.",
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
        Settlement::Stored => {
            Output::text("Stored. Write {{secret:NAME}}, with its name, where a request needs it.")
        }
        Settlement::Expired => Output::error("The question expired with no answer, so the call did not run."),
    })
}
