//! The API's description: what the handlers say of themselves, and what holds for all of them.

use super::{access, error::ErrorBody, routes};
use crate::protocol::{Event, McpServers, Question};
use actix_web::HttpResponse;
use serde_json::{Value, json};
use std::sync::LazyLock;
use utoipa::OpenApi;

#[derive(OpenApi)]
#[openapi(info(title = "Errand"), components(schemas(ErrorBody, Event, McpServers, Question)))]
struct Shared;

static DOCUMENT: LazyLock<String> = LazyLock::new(|| {
    let mut document = json!(Shared::openapi().merge_from(routes::Described::openapi()));
    document["components"]["securitySchemes"] = json!({
        "token": {"type": "http", "scheme": "bearer", "description": "The file `token` in Errand's home, or ERRAND_TOKEN."},
        "browser": {
            "type": "apiKey", "in": "header", "name": access::PROOF_HEADER,
            "description": "The `proof` of a sign-in, together with its cookie. It may also be sent as `?proof=`.",
        },
    });
    for (path, item) in document["paths"].as_object_mut().into_iter().flatten() {
        for (method, operation) in item.as_object_mut().into_iter().flatten() {
            complete(operation, method, path);
        }
    }
    document.to_string()
});

/// Describe the API
#[utoipa::path(get, path = "/v1/openapi.json", responses((status = 200, description = "This document", body = Object)))]
pub async fn openapi() -> HttpResponse {
    HttpResponse::Ok().content_type("application/json").body(DOCUMENT.as_str())
}

fn complete(operation: &mut Value, method: &str, path: &str) {
    let mut parameters = operation["parameters"].as_array().cloned().unwrap_or_default();
    for name in path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')) {
        let schema = json!({"type": "string", "minLength": 1});
        parameters.push(json!({"name": name, "in": "path", "required": true, "schema": schema}));
    }
    operation["parameters"] = parameters.into();
    let is_open = access::is_open(&method.to_uppercase(), path);
    operation["security"] = if is_open { json!([]) } else { json!([{"token": []}, {"browser": []}]) };

    let has_body = operation.get("requestBody").is_some();
    let usual = [
        ("400", true, "The request is not valid"),
        ("401", !is_open, "No token, or the sign-in has ended"),
        ("403", true, "The Host or the Origin is not Errand's own"),
        ("404", path.contains('{'), "There is no such thing"),
        ("413", has_body, "The request is too large"),
        (
            "503",
            !is_open,
            "Too many connections are open, the database or the disk failed, or the daemon is stopping",
        ),
    ];
    let Some(responses) = operation["responses"].as_object_mut() else { return };
    for (status, _, description) in usual.into_iter().filter(|(_, applies, _)| *applies) {
        responses.entry(status).or_insert(json!({"description": description}));
    }
    for (status, response) in responses {
        if status.as_str() >= "400" && response.get("content").is_none() {
            response["content"] =
                json!({"application/json": {"schema": {"$ref": "#/components/schemas/ErrorBody"}}});
        }
    }
}
