//! The routes that give files: a session's export, and a message's attachments.

use super::{Api, Response, extract};
use crate::protocol::{Display, Event, EventKind, Outcome, RunId, RunStatus, SessionId, SessionView};
use crate::text;
use actix_web::http::header::{
    self, Charset, ContentDisposition, DispositionParam, DispositionType, ExtendedValue,
};
use actix_web::{HttpRequest, HttpResponse, HttpResponseBuilder, web};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    #[default]
    Markdown,
    Json,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Wanted {
    #[serde(default)]
    #[param(inline)]
    format: Format,
}

/// The shape of what `export` writes piece by piece.
#[derive(ToSchema)]
#[expect(dead_code)]
struct Export {
    session: SessionView,
    events: Vec<Event>,
}

/// Download a whole session
#[utoipa::path(get, path = "/v1/sessions/{id}/export", params(Wanted), responses(
    (status = 200, description = "The file", content((String = "text/markdown"), (Export = "application/json"))),
))]
pub async fn export(api: web::Data<Api>, http: HttpRequest, id: web::Path<SessionId>) -> Response {
    let Wanted { format } = extract::query(&http)?;
    let session = api.agent.session(id.into_inner()).await?;
    let (media_type, extension, opening, closing) = match format {
        Format::Markdown => {
            ("text/markdown; charset=utf-8", "md", format!("# {}\n", literal(&session.title)), "")
        }
        Format::Json => {
            ("application/json", "json", format!(r#"{{"session":{},"events":["#, json!(session)), "]}\n")
        }
    };
    let mut separator = "";
    let mut render = move |event: &Event| match format {
        Format::Markdown => markdown(&event.kind),
        Format::Json => format!("{}\n{}", std::mem::replace(&mut separator, ","), json!(event)),
    };
    let pages =
        api.agent.transcript(session.id).await?.map_ok(move |page| page.iter().map(&mut render).collect());
    let pieces = stream::iter([Ok(opening)]).chain(pages).chain(stream::iter([Ok(closing.into())]));
    let words: Vec<_> =
        session.title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name = format!("{}.{extension}", [vec!["errand"], words].concat().join("-"));
    Ok(file(DispositionType::Attachment, &name)
        .content_type(media_type)
        .streaming(pieces.map_ok(bytes::Bytes::from)))
}

fn markdown(event: &EventKind) -> String {
    match event {
        EventKind::UserMessage { text, attachments, author } => {
            let files = attachments.iter().map(|name| format!("\nAttached: {}\n", literal(name)));
            turn(author.as_deref().unwrap_or("You"), text) + &files.collect::<String>()
        }
        EventKind::AssistantMessage { text, calls, model, .. } => {
            let said = (!text.trim().is_empty()).then(|| turn(&format!("Errand ({model})"), text));
            let calls = calls
                .iter()
                .map(|call| captioned(&format!("Call of {}", call.tool), "json", &call.arguments));
            said.into_iter().chain(calls).collect()
        }
        EventKind::ToolResult { tool, display: Some(Display::Diff(diff)), .. } => {
            captioned(&format!("Result of {tool}"), "diff", diff)
        }
        EventKind::ToolResult { tool, text, is_error, .. } => {
            captioned(&format!("{} of {tool}", if *is_error { "Error" } else { "Result" }), "text", text)
        }
        EventKind::ScheduleResult { title, text, .. } => turn(&format!("Schedule ({title})"), text),
        EventKind::Notice { text } => format!("\n*{}*\n", literal(text)),
        EventKind::RunEnded(Outcome { error: Some(error), .. }) => {
            format!("\n*Failed: {}*\n", literal(&error.message))
        }
        EventKind::RunEnded(Outcome { status: RunStatus::Cancelled, .. }) => "\n*Cancelled.*\n".into(),
        _ => String::new(),
    }
}

/// As live Markdown, the text could load images in a previewer, or pass for another turn.
fn turn(speaker: &str, text: &str) -> String {
    format!("\n## {}\n\n{}", literal(speaker), fenced("text", text))
}

fn captioned(caption: &str, language: &str, code: &str) -> String {
    format!("\n**{}**\n\n{}", literal(caption), fenced(language, code))
}

/// In a fence that nothing in `code` can close.
fn fenced(language: &str, code: &str) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n", code.trim_end_matches('\n'))
}

/// On one line, and shown as it is written.
fn literal(text: &str) -> String {
    let escape = |c| "\\`*_[]<>&#~".contains(c).then_some('\\').into_iter().chain([c]);
    text::brief(text, usize::MAX).chars().flat_map(escape).collect()
}

/// Get a file that came with a message, or that a run generated
///
/// `run_id` is that of the `user_message` or `tool_result` event.
#[utoipa::path(get, path = "/v1/sessions/{id}/attachments/{run_id}/{name}", responses((
    status = 200, description = "A PNG, JPEG, GIF or WebP as that image, and anything else as a download",
    content(("image/*"), ("application/octet-stream")),
)))]
pub async fn attachment(api: web::Data<Api>, path: web::Path<(SessionId, RunId, String)>) -> Response {
    let (session, message, name) = path.into_inner();
    let bytes = api.agent.attachment(session, message, name.clone()).await?;
    // By its bytes, never its name: a page or an SVG shown here would run as the dashboard.
    let (disposition, media_type) = match crate::tools::files::image_format(&bytes) {
        Some(format) => (DispositionType::Inline, format.to_mime_type()),
        None => (DispositionType::Attachment, "application/octet-stream"),
    };
    Ok(file(disposition, &name).content_type(media_type).body(bytes))
}

fn file(disposition: DispositionType, name: &str) -> HttpResponseBuilder {
    let exact =
        ExtendedValue { charset: Charset::Ext("UTF-8".into()), language_tag: None, value: name.into() };
    let plain = name.replace(|c: char| !c.is_ascii(), "_");
    let parameters = vec![DispositionParam::Filename(plain), DispositionParam::FilenameExt(exact)];
    let mut response = HttpResponse::Ok();
    response
        .insert_header(ContentDisposition { disposition, parameters })
        .insert_header((header::CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox"));
    response
}
