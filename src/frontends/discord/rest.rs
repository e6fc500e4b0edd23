//! REST calls, and what their failures mean. serenity builds each request, but it is sent here:
//! serenity's own sender either sleeps through rate limits, ignoring `api_url`, or hides their headers.

use super::buckets::{Buckets, Lane};
use crate::frontends::chat::platform::{Access, Fault};
use crate::net;
use reqwest::{Client, Response, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serenity::http::{LightMethod, Multipart, Request, Route};
use serenity::model::id::MessageId;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use url::Url;

/// The slowest line that an upload is given time for, in bytes a second.
const SLOW_LINE: u64 = 32 * 1024;

#[derive(Clone)]
pub struct Call<'a> {
    request: Request<'a>,
    /// `None` for the answer to an interaction, which has its own token and none of the bot's limits.
    lane: Option<Lane>,
    extra_time: Duration,
}

impl<'a> Call<'a> {
    pub fn new(method: LightMethod, route: Route<'a>) -> Self {
        let lane = match route {
            Route::InteractionResponse { .. } | Route::WebhookFollowupMessages { .. } => None,
            Route::ChannelMessages { channel_id } => Some(Lane::new(method, "messages", channel_id.get())),
            Route::ChannelMessage { channel_id, .. } => Some(Lane::new(method, "message", channel_id.get())),
            Route::ChannelTyping { channel_id } => Some(Lane::new(method, "typing", channel_id.get())),
            Route::GatewayBot => Some(Lane::new(method, "gateway", 0)),
            _ => Some(Lane::new(method, "application", 0)),
        };
        Self { request: Request::new(route, method), lane, extra_time: Duration::ZERO }
    }

    pub fn json(self, body: Value) -> Self {
        Self { request: self.request.body(Some(body.to_string().into_bytes())), ..self }
    }

    pub fn file(self, form: Multipart) -> Self {
        let extra_time = Duration::from_secs(super::KIND.max_upload / SLOW_LINE);
        Self { request: self.request.multipart(Some(form)), extra_time, ..self }
    }

    pub fn query(self, pairs: Vec<(&'static str, String)>) -> Self {
        Self { request: self.request.params(Some(pairs)), ..self }
    }
}

#[derive(Deserialize)]
pub struct Created {
    pub id: MessageId,
    pub content: Option<String>,
}

pub struct Rest {
    client: Client,
    token: String,
    server: Url,
    patience: Duration,
    buckets: Mutex<Buckets>,
}

impl Rest {
    pub fn new(access: &Access) -> Result<Self, String> {
        let server = access.api_url.clone().unwrap_or_else(|| "https://discord.com".parse().expect("a URL"));
        let client = net::trusted_client(&server, &access.network).map_err(net::describe)?;
        Ok(Self {
            client,
            token: access.token.clone(),
            server,
            patience: access.patience,
            buckets: Mutex::default(),
        })
    }

    pub async fn send(&self, call: Call<'_>) -> Result<(), Fault> {
        self.fetch(call).await.map(drop)
    }

    pub async fn read<T: DeserializeOwned>(&self, call: Call<'_>) -> Result<T, Fault> {
        let body = self.fetch(call).await?;
        serde_json::from_slice(&body).map_err(|error| {
            // What is no JSON at all was garbled on its way, and is worth asking for again.
            let fault = if error.is_data() { Fault::Refused } else { Fault::Unreachable };
            fault(format!("Discord's answer is unreadable: {error}"))
        })
    }

    async fn fetch(&self, call: Call<'_>) -> Result<bytes::Bytes, Fault> {
        let buckets = || self.buckets.lock().expect("nothing panics under this lock");
        if let Some(wait) = call.lane.and_then(|lane| buckets().wait(lane, Instant::now())) {
            return Err(Fault::RetryAfter(wait));
        }
        // Only a token that no header can hold makes this fail.
        let request = call.request.build(&self.client, &self.token, Some(self.server.as_str()));
        let request = request.map_err(|_| Fault::Revoked)?.timeout(self.patience + call.extra_time);
        let unreachable = |error| Fault::Unreachable(net::describe(error));
        let response = request.send().await.map_err(unreachable)?;
        if let Some(lane) = call.lane {
            buckets().learn(lane, response.headers(), Instant::now());
        }
        let (status, pause) = (response.status(), pause(&response));
        let body = response.bytes().await.map_err(unreachable)?;
        match status {
            _ if status.is_success() => Ok(body),
            StatusCode::UNAUTHORIZED if call.lane.is_some() => Err(Fault::Revoked),
            _ => Err(classify(status, pause, serde_json::from_slice(&body).ok())),
        }
    }
}

#[derive(Deserialize)]
struct Refusal {
    #[serde(default)]
    code: u32,
    message: String,
    retry_after: Option<f64>,
}

/// A reply needs the permission to read a channel's history.
pub fn no_history() -> Fault {
    Fault::Refused("the bot may not read this channel's history".into())
}

fn classify(status: StatusCode, pause: Duration, refusal: Option<Refusal>) -> Fault {
    let exact_pause =
        refusal.as_ref().and_then(|refusal| Duration::try_from_secs_f64(refusal.retry_after?).ok());
    let (code, why) = match refusal {
        Some(Refusal { code, message, .. }) => (Some(code), format!("Discord says: {message}")),
        None => (None, format!("Discord answered {status}")),
    };
    match (status.as_u16(), code) {
        // Unknown message; too many edits of an old one; in an archived thread.
        (_, Some(10008 | 30046 | 50083)) => Fault::Gone,
        (429, _) => Fault::RetryAfter(exact_pause.unwrap_or(pause)),
        (413, _) | (_, Some(40005)) => Fault::TooLarge,
        (_, Some(160002)) => no_history(),
        // Unknown channel; no access; no private messages (twice); no permission; a locked thread.
        (_, Some(10003 | 50001 | 50007 | 50278 | 50013 | 160005)) => Fault::Blocked(why),
        // With no code, it is the answer of a firewall or a proxy and not of the API.
        (500.., _) | (_, None) => Fault::Unreachable(why),
        _ => Fault::Refused(why),
    }
}

/// The fault of a download, whose server is not the API.
pub fn file_fault(response: &Response) -> Fault {
    match response.status() {
        status if status.as_u16() == 429 || status.is_server_error() => {
            classify(status, pause(response), None)
        }
        status => Fault::Refused(format!("Discord answered {status}")),
    }
}

fn pause(response: &Response) -> Duration {
    super::buckets::seconds(response.headers(), "retry-after").unwrap_or(Duration::from_secs(5))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_classified_by_its_code() {
        let pause = Duration::from_secs(7);
        for (status, body, fault) in [
            (429, r#"{"message":"m","retry_after":0.5}"#, Fault::RetryAfter(Duration::from_millis(500))),
            (429, "error code: 1015", Fault::RetryAfter(pause)),
            (429, r#"{"message":"m","code":30046,"retry_after":9}"#, Fault::Gone),
            (404, r#"{"message":"m","code":10008}"#, Fault::Gone),
            (403, r#"{"message":"m","code":50007}"#, Fault::Blocked("Discord says: m".into())),
            (403, "<html>", Fault::Unreachable("Discord answered 403 Forbidden".into())),
            (400, r#"{"message":"m","code":50035}"#, Fault::Refused("Discord says: m".into())),
            (413, "", Fault::TooLarge),
            (503, r#"{"message":"m","code":0}"#, Fault::Unreachable("Discord says: m".into())),
        ] {
            let status = StatusCode::from_u16(status).unwrap();
            assert_eq!(classify(status, pause, serde_json::from_str(body).ok()), fault, "{body}");
        }
    }
}
