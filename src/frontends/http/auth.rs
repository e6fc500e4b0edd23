//! The routes by which a browser signs in and out.

use super::access::{self, Who};
use super::{Api, Response, extract};
use crate::frontends::sign_in::SIGN_IN_TIME;
use crate::protocol::{Error, ErrorCode, Millis, SignInLink};
use actix_web::http::header::SET_COOKIE;
use actix_web::{HttpRequest, HttpResponse, web};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

/// Make a one-time sign-in link
///
/// It needs the token, so that a browser cannot prolong its own sign-in.
#[utoipa::path(post, path = "/v1/auth/links", responses((status = 200, description = "The link", body = SignInLink)))]
pub async fn create_link(api: web::Data<Api>, http: HttpRequest) -> Response {
    if let Who::Browser(_) = access::who(&http) {
        return Err(
            Error::new(ErrorCode::Forbidden, "A link is made with the token, or by `errand web`.").into()
        );
    }
    Ok(HttpResponse::Ok().json(api.sign_ins.link().await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SignInCode {
    /// What follows `#code=` in the link.
    code: String,
}

#[derive(Serialize, ToSchema)]
struct SignedIn {
    /// To be sent with every request, beside the cookie.
    proof: String,
    #[schema(value_type = i64)]
    expires_at: Millis,
}

/// Exchange a link's code for a cookie and its proof
#[utoipa::path(post, path = "/v1/auth/session", request_body = SignInCode, responses(
    (status = 200, description = "Signed in", body = SignedIn),
    (status = 401, description = "The code has been used or has expired"),
    (status = 503, description = "The database failed"),
))]
pub async fn sign_in(api: web::Data<Api>, http: HttpRequest, body: web::Payload) -> Response {
    // Anyone can reach this route.
    let SignInCode { code } = extract::json_within(body, 4 << 10).await?;
    let (halves, expires_at) = api.sign_ins.exchange(&code).await?;
    let cookie = api.access.cookie(&http, &halves.cookie, SIGN_IN_TIME);
    Ok(HttpResponse::Ok()
        .insert_header((SET_COOKIE, cookie))
        .json(SignedIn { proof: halves.proof, expires_at }))
}

#[derive(Serialize, ToSchema)]
struct SignInState {
    /// Null for the token.
    #[schema(value_type = Option<i64>)]
    expires_at: Option<Millis>,
}

/// Check the sign-in
#[utoipa::path(get, path = "/v1/auth/session", responses((status = 200, description = "It holds", body = SignInState)))]
pub async fn get_sign_in(http: HttpRequest) -> HttpResponse {
    let expires_at = access::who(&http).sign_in().map(|sign_in| sign_in.expires_at);
    HttpResponse::Ok().json(SignInState { expires_at })
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Reach {
    /// Signs every browser out, and voids unused links.
    everywhere: Option<bool>,
}

/// Sign out
#[utoipa::path(delete, path = "/v1/auth/session", params(Reach), responses((status = 204, description = "Signed out")))]
pub async fn sign_out(api: web::Data<Api>, http: HttpRequest) -> Response {
    if extract::query::<Reach>(&http)?.everywhere == Some(true) {
        api.sign_ins.end_all().await?;
    } else if let Some(sign_in) = access::who(&http).sign_in() {
        api.sign_ins.end(sign_in).await?;
    }
    Ok(HttpResponse::NoContent().insert_header((SET_COOKIE, api.access.cookie(&http, "", 0))).finish())
}
