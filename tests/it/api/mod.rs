//! The parts of the HTTP API that the dashboard is built on.

mod catalog;
mod description;
mod metrics;
mod pairing;
mod proxy;
mod search;
mod sessions;
mod sign_in;
mod streams;
mod vault;

use crate::support::prelude::*;

impl Errand {
    #[track_caller]
    fn put(&self, path: &str, body: Value) -> Response {
        self.request(Method::PUT, path).json(&body).fetch()
    }

    #[track_caller]
    fn remove(&self, path: &str) -> Response {
        self.request(Method::DELETE, path).fetch()
    }
}

/// One field of each item of a list.
fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

fn code_of(link: &str) -> Value {
    json!({"code": link.trim().split_once("/#code=").unwrap().1})
}

/// What a browser holds once it has signed in.
#[derive(Clone)]
pub struct Browser {
    cookie: String,
    proof: String,
}

impl Browser {
    #[track_caller]
    fn from(signed_in: &Response) -> Self {
        let proof = signed_in.ok()["proof"].as_str().unwrap().into();
        Self {
            proof,
            cookie: signed_in.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap().into(),
        }
    }

    #[track_caller]
    pub fn sign_in(errand: &Errand) -> Self {
        let link = errand.post("/v1/auth/links", json!({})).ok();
        Self::from(&exchange(errand, link["url"].as_str().unwrap()))
    }

    pub fn request(&self, errand: &Errand, method: Method, path: &str) -> reqwest::RequestBuilder {
        self.sign(errand.anonymous(method, path)).header("origin", &errand.url)
    }

    fn sign(&self, request: reqwest::RequestBuilder) -> reqwest::RequestBuilder {
        request.header("cookie", self.cookie.as_bytes()).header("errand-proof", &self.proof)
    }
}

#[track_caller]
fn exchange(errand: &Errand, link: &str) -> Response {
    errand
        .anonymous(Method::POST, "/v1/auth/session")
        .header("origin", &errand.url)
        .json(&code_of(link))
        .fetch()
}
