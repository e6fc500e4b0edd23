//! Every route, in one table that feeds both the server and the API's description.

use super::*;
use actix_web::http::header::{ALLOW, HeaderValue};
use actix_web::{ResponseError, web::ServiceConfig};

macro_rules! routes {
    ($($path:literal: $($method:ident $($handler:ident)::+),+;)*) => {
        pub fn configure(app: &mut ServiceConfig) {
            $(app.service(resource($path, &[$(stringify!($method)),+])$(.$method($($handler)::+))+);)*
        }

        /// A handler with no description does not compile.
        #[derive(utoipa::OpenApi)]
        #[openapi(paths($($($($handler)::+,)+)*))]
        pub struct Described;
    };
}

routes! {
    "/v1/send": post runs::send;
    "/v1/runs/{id}": get runs::get_run;
    "/v1/runs/{id}/cancel": post runs::cancel_run;
    "/v1/pending": get questions::list_questions;
    "/v1/pending/events": get questions::follow_questions;
    "/v1/pending/{id}": post questions::answer;
    "/v1/grants": get questions::list_grants;
    "/v1/grants/{id}": delete questions::revoke_grant;
    "/v1/sessions": get sessions::list_sessions, post sessions::create_session;
    "/v1/sessions/{id}": get sessions::get_session, patch sessions::configure_session, delete sessions::erase_session;
    "/v1/sessions/{id}/stop": post sessions::stop_session;
    "/v1/sessions/{id}/edits": get sessions::list_edits;
    "/v1/sessions/{id}/undo": post sessions::undo;
    "/v1/sessions/{id}/commands": post commands::run_command;
    "/v1/commands": get commands::list_commands;
    "/v1/sessions/{id}/events": get history::follow_session;
    "/v1/sessions/{id}/history": get history::history;
    "/v1/sessions/{id}/messages": get history::messages;
    "/v1/sessions/{id}/export": get downloads::export;
    "/v1/sessions/{id}/attachments/{run_id}/{name}": get downloads::attachment;
    "/v1/sessions/{id}/read": post schedules::mark_read;
    "/v1/schedules": get schedules::list_schedules, post schedules::create_schedule;
    "/v1/schedules/preview": post schedules::preview_schedule;
    "/v1/schedules/{id}": get schedules::get_schedule, patch schedules::change_schedule, delete schedules::remove_schedule;
    "/v1/schedules/{id}/pause": post schedules::pause_schedule;
    "/v1/schedules/{id}/resume": post schedules::resume_schedule;
    "/v1/schedules/{id}/run": post schedules::run_schedule;
    "/v1/schedules/{id}/firings": get schedules::list_firings;
    "/v1/jobs": get schedules::list_jobs;
    "/v1/jobs/{id}": get schedules::tail_job, delete schedules::stop_job;
    "/v1/search": get history::search;
    "/v1/catalog": get catalog::get_catalog;
    "/v1/catalog/test": post catalog::test_provider;
    "/v1/catalog/providers/{name}": put catalog::put_provider, delete catalog::remove_provider;
    "/v1/catalog/models": put catalog::put_models;
    "/v1/secrets": get catalog::list_secrets;
    "/v1/secrets/{name}": put catalog::put_secret, delete catalog::remove_secret;
    "/v1/chat/completions": post openai::complete;
    "/v1/models": get openai::list_models;
    "/v1/models/{id:.+}": get openai::get_model;
    "/v1/tools": get library::list_tools;
    "/v1/tools/{name}": get library::get_tool, delete library::remove_tool;
    "/v1/skills": get library::list_skills;
    "/v1/skills/{name}": get library::get_skill, put library::put_skill, delete library::remove_skill;
    "/v1/persona": get library::get_persona, put library::put_persona;
    "/v1/notes": get notes::list_notes, post notes::add_note;
    "/v1/notes/pinned": get notes::list_pinned_notes;
    "/v1/notes/{id}": patch notes::change_note, delete notes::remove_note;
    "/v1/mcp/servers": get mcp::list_mcp_servers;
    "/v1/mcp/servers/{name}": put mcp::put_mcp_server, delete mcp::remove_mcp_server;
    "/v1/mcp/servers/{name}/restart": post mcp::restart_mcp_server;
    "/v1/usage": get usage::usage;
    "/v1/providers/quota": get usage::quota;
    "/v1/auth/links": post auth::create_link;
    "/v1/auth/session": get auth::get_sign_in, post auth::sign_in, delete auth::sign_out;
    "/v1/pairing": get pairing::get_pairing;
    "/v1/pairing/codes": post pairing::create_code;
    "/v1/pairing/{platform}/{id}": delete pairing::unpair;
    "/v1/chats": get pairing::list_chats;
    "/v1/status": get status::status;
    "/v1/openapi.json": get openapi::openapi;
    "/metrics": get status::metrics;
    "/healthz": get status::health;
}

fn resource(path: &str, methods: &'static [&str]) -> actix_web::Resource {
    web::resource(path).default_service(web::to(move || async move {
        let allowed = methods.join(", ").to_uppercase();
        let error = Error::new(ErrorCode::MethodNotAllowed, format!("This route takes only {allowed}."));
        let mut response = ApiError(error).error_response();
        response.headers_mut().insert(ALLOW, HeaderValue::try_from(allowed).expect("methods are words"));
        response
    }))
}
