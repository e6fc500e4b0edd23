//! The routes for providers, models and stored secrets.

use super::{Api, ApiError, Response, extract};
use crate::protocol::{CatalogView, Error, ErrorCode, ModelChoice, ProviderChange, ProviderTest};
use crate::vault::Vault;
use actix_web::{HttpResponse, web};
use serde::{Deserialize, Serialize};
use utoipa::{IntoResponses, ToSchema};

/// What every change answers with.
#[derive(IntoResponses)]
#[expect(dead_code)]
enum Changed {
    /// The catalog after the change
    #[response(status = 200)]
    Done(CatalogView),
    /// `config.toml` or the secret store needs mending first
    #[response(status = 409)]
    Refused,
}

/// Get the presets, the providers and the models
#[utoipa::path(get, path = "/v1/catalog", responses((status = 200, description = "The catalog", body = CatalogView)))]
pub async fn get_catalog(api: web::Data<Api>) -> Response {
    Ok(HttpResponse::Ok().json(api.agent.catalog().await?))
}

/// Test a provider, saved or not, by asking for its models
///
/// Nothing is saved or billed. `name` is required.
#[utoipa::path(post, path = "/v1/catalog/test", request_body = ProviderChange, responses(
    (status = 200, description = "Whether it works, and why not", body = ProviderTest),
))]
pub async fn test_provider(api: web::Data<Api>, body: web::Payload) -> Response {
    let change: ProviderChange = extract::json(body).await?;
    let name = change.name.as_deref().ok_or_else(|| Error::bad_request("Give the provider's `name`."))?;
    Ok(HttpResponse::Ok().json(api.agent.test_provider(name, &change).await?))
}

/// Add or change a provider
///
/// A new address needs `api_key` again.
#[utoipa::path(put, path = "/v1/catalog/providers/{name}", request_body = ProviderChange, responses(Changed))]
pub async fn put_provider(api: web::Data<Api>, name: web::Path<String>, body: web::Payload) -> Response {
    let change: ProviderChange = extract::json(body).await?;
    if change.name.as_ref().is_some_and(|other| *other != *name) {
        return Err(Error::bad_request("A provider cannot be renamed. Add it under the new name.").into());
    }
    api.agent.put_provider(&name, change).await?;
    get_catalog(api).await
}

/// Remove a provider, with its models and its stored key
#[utoipa::path(delete, path = "/v1/catalog/providers/{name}", responses(Changed))]
pub async fn remove_provider(api: web::Data<Api>, name: web::Path<String>) -> Response {
    api.agent.remove_provider(&name).await?;
    get_catalog(api).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ModelList {
    /// All of them, in order of priority within a tier.
    #[schema(min_items = 1, max_items = 1000)]
    models: Vec<ModelChoice>,
}

/// Choose, order and tier the models
#[utoipa::path(put, path = "/v1/catalog/models", request_body = ModelList, responses(Changed))]
pub async fn put_models(api: web::Data<Api>, body: web::Payload) -> Response {
    api.agent.put_models(extract::json::<ModelList>(body).await?.models).await?;
    get_catalog(api).await
}

#[derive(Serialize, ToSchema)]
struct SecretNames {
    secrets: Vec<String>,
}

/// List the names of the stored secrets
#[utoipa::path(get, path = "/v1/secrets", responses(
    (status = 200, description = "The names", body = SecretNames),
    (status = 409, description = "The store is damaged"),
))]
pub async fn list_secrets(api: web::Data<Api>) -> Response {
    Ok(HttpResponse::Ok().json(SecretNames { secrets: in_vault(&api, Vault::names).await? }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SecretValue {
    value: String,
}

/// Store a secret
#[utoipa::path(put, path = "/v1/secrets/{name}", request_body = SecretValue, responses(
    (status = 204, description = "It is stored"),
    (status = 409, description = "The store is damaged, or its key is lost or wrong"),
))]
pub async fn put_secret(api: web::Data<Api>, name: web::Path<String>, body: web::Payload) -> Response {
    let SecretValue { value } = extract::json(body).await?;
    in_vault(&api, move |vault| vault.set(&name, &value)).await?;
    Ok(HttpResponse::NoContent().finish())
}

/// Remove a secret
#[utoipa::path(delete, path = "/v1/secrets/{name}", responses(
    (status = 204, description = "It is gone"),
    (status = 409, description = "The store is damaged"),
))]
pub async fn remove_secret(api: web::Data<Api>, name: web::Path<String>) -> Response {
    match in_vault(&api, move |vault| vault.remove(&name)).await? {
        true => Ok(HttpResponse::NoContent().finish()),
        false => Err(Error::new(ErrorCode::NotFound, "No secret has that name.").into()),
    }
}

async fn in_vault<T: Send + 'static>(
    api: &Api,
    work: impl FnOnce(&Vault) -> Result<T, Error> + Send + 'static,
) -> Result<T, ApiError> {
    let vault = api.agent.vault();
    Ok(web::block(move || work(&vault)).await.map_err(crate::actors::unavailable)??)
}
