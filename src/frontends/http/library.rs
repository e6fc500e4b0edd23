//! The routes for tools, skills and the persona.

use super::{Api, Response, extract};
use crate::protocol::{SkillView, SourceFile, ToolView};
use actix_web::{HttpRequest, HttpResponse, web};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use utoipa::{IntoParams, ToSchema};

#[derive(Serialize, ToSchema)]
struct Tools {
    tools: Vec<ToolView>,
}

/// List the tools
#[utoipa::path(get, path = "/v1/tools", responses((status = 200, description = "The tools, broken ones last", body = Tools)))]
pub async fn list_tools(api: web::Data<Api>) -> Response {
    Ok(HttpResponse::Ok().json(Tools { tools: api.agent.tools().await? }))
}

#[derive(Serialize, ToSchema)]
struct ToolSource {
    files: Vec<SourceFile>,
}

/// Get the files of a script, API or pack tool
#[utoipa::path(get, path = "/v1/tools/{name}", responses((status = 200, description = "Its text files", body = ToolSource)))]
pub async fn get_tool(api: web::Data<Api>, name: web::Path<String>) -> Response {
    Ok(HttpResponse::Ok().json(ToolSource { files: api.agent.tool_source(name.into_inner()).await? }))
}

/// Remove a script or API tool
#[utoipa::path(delete, path = "/v1/tools/{name}", responses((status = 204, description = "Its folder was moved to tools/.removed")))]
pub async fn remove_tool(api: web::Data<Api>, name: web::Path<String>) -> Response {
    api.agent.remove_tool(name.into_inner()).await?;
    Ok(HttpResponse::NoContent().finish())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Project {
    /// A directory whose skills count too.
    #[param(value_type = Option<String>)]
    work_dir: Option<PathBuf>,
}

#[derive(Serialize, ToSchema)]
struct Skills {
    /// In the order of their names.
    skills: Vec<SkillView>,
}

/// List the skills
#[utoipa::path(get, path = "/v1/skills", params(Project), responses((status = 200, description = "The skills", body = Skills)))]
pub async fn list_skills(api: web::Data<Api>, http: HttpRequest) -> Response {
    let Project { work_dir } = extract::query(&http)?;
    Ok(HttpResponse::Ok().json(Skills { skills: api.agent.skills(work_dir).await? }))
}

/// The whole of a Markdown file.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Markdown {
    text: String,
}

/// Get a skill's SKILL.md
#[utoipa::path(get, path = "/v1/skills/{name}", params(Project), responses((status = 200, description = "The file", body = Markdown)))]
pub async fn get_skill(api: web::Data<Api>, http: HttpRequest, name: web::Path<String>) -> Response {
    let Project { work_dir } = extract::query(&http)?;
    Ok(HttpResponse::Ok().json(Markdown { text: api.agent.skill_source(name.into_inner(), work_dir).await? }))
}

/// Create or replace the SKILL.md of one of the owner's skills
#[utoipa::path(put, path = "/v1/skills/{name}", request_body = Markdown, responses((status = 204, description = "It was written")))]
pub async fn put_skill(api: web::Data<Api>, name: web::Path<String>, body: web::Payload) -> Response {
    let Markdown { text } = extract::json(body).await?;
    api.agent.put_skill(name.into_inner(), text).await?;
    Ok(HttpResponse::NoContent().finish())
}

/// Remove one of the owner's skills
#[utoipa::path(delete, path = "/v1/skills/{name}", responses((status = 204, description = "Its folder was moved to skills/.removed")))]
pub async fn remove_skill(api: web::Data<Api>, name: web::Path<String>) -> Response {
    api.agent.remove_skill(name.into_inner()).await?;
    Ok(HttpResponse::NoContent().finish())
}

/// Get the default persona
#[utoipa::path(get, path = "/v1/persona", responses((status = 200, description = "persona.md; empty if there is none", body = Markdown)))]
pub async fn get_persona(api: web::Data<Api>) -> Response {
    Ok(HttpResponse::Ok().json(Markdown { text: api.agent.persona().await? }))
}

/// Replace the default persona
#[utoipa::path(put, path = "/v1/persona", request_body = Markdown, responses((status = 204, description = "It holds from each session's next run")))]
pub async fn put_persona(api: web::Data<Api>, body: web::Payload) -> Response {
    let Markdown { text } = extract::json(body).await?;
    api.agent.put_persona(text).await?;
    Ok(HttpResponse::NoContent().finish())
}
