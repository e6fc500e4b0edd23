//! Pages of a list, and the cursors that lead from one to the next.

use super::{ApiError, extract};
use crate::protocol::Error;
use actix_web::HttpRequest;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as CURSOR};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

const DEFAULT_PAGE: usize = 50;
const MAX_PAGE: usize = 1000;

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    #[param(minimum = 1, maximum = 1000, default = 50)]
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

/// The size of the page asked for, and the place that its cursor stands for.
pub fn asked<T: DeserializeOwned>(http: &HttpRequest) -> Result<(usize, Option<T>), ApiError> {
    let Paging { limit, cursor } = extract::query(http)?;
    let limit = limit.unwrap_or(DEFAULT_PAGE);
    if !(1..=MAX_PAGE).contains(&limit) {
        return Err(Error::bad_request(format!("limit must be from 1 to {MAX_PAGE}.")).into());
    }
    let place = |cursor| CURSOR.decode(cursor).ok().and_then(|json| serde_json::from_slice(&json).ok());
    let invalid = || Error::bad_request("cursor must be the next_cursor of an earlier page.");
    Ok((limit, cursor.map(|cursor| place(cursor).ok_or_else(invalid)).transpose()?))
}

pub fn cursor(place: impl Serialize) -> String {
    CURSOR.encode(serde_json::json!(place).to_string())
}

/// Cuts `items`, of which one more than `limit` was asked for, and gives the cursor of what follows.
pub fn cut<T, P: Serialize>(items: &mut Vec<T>, limit: usize, place: impl Fn(&T) -> P) -> Option<String> {
    let more = items.len() > limit;
    items.truncate(limit);
    items.last().filter(|_| more).map(|last| cursor(place(last)))
}
