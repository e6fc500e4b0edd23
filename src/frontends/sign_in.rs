//! Signing a browser in: a one-time link, and the lasting sign-in that it is exchanged for.

use super::Token;
use crate::actors::{Agent, now};
use crate::protocol::{Error, ErrorCode, Millis, SignInLink};
use crate::secrets::random_hex;
use crate::store::{Durability, sign_ins};
use std::net::{Ipv4Addr, SocketAddr};
use tokio::sync::watch;

const LINK_TIME: Millis = 10 * 60 * 1000;
pub const SIGN_IN_TIME: Millis = 30 * 24 * 3600 * 1000;
const SECRET_BYTES: usize = 20;

#[derive(Clone)]
pub struct SignIns {
    agent: Agent,
    token: Token,
    /// Where a browser finds the dashboard.
    page: String,
    signed_out: watch::Sender<()>,
}

/// Browsers send a cookie to every port of a host, so any other local server may learn it. The page
/// keeps the proof in storage that is its own, and neither counts without the other.
pub struct Halves {
    pub cookie: String,
    pub proof: String,
}

#[derive(Clone)]
pub struct SignIn {
    digest: String,
    pub expires_at: Millis,
}

impl SignIns {
    pub fn new(agent: Agent, token: Token, mut address: SocketAddr, public_url: Option<&url::Url>) -> Self {
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let origin =
            public_url.map_or_else(|| format!("http://{address}"), |url| url.origin().ascii_serialization());
        Self { agent, token, page: origin + "/", signed_out: watch::Sender::new(()) }
    }

    /// A browser sends a fragment nowhere, so no log or link preview can use the code up.
    pub async fn link(&self) -> Result<SignInLink, Error> {
        let (code, expires_at) = (random_hex(SECRET_BYTES), now() + LINK_TIME);
        let digest = self.token.digest(&["link", &code]);
        self.agent
            .db()
            .write(Durability::Committed, move |db| sign_ins::insert(db, &digest, expires_at, now()))
            .await?;
        Ok(SignInLink { url: format!("{}#code={code}", self.page), expires_at })
    }

    pub async fn exchange(&self, code: &str) -> Result<(Halves, Millis), Error> {
        let halves = Halves { cookie: random_hex(SECRET_BYTES), proof: random_hex(SECRET_BYTES) };
        let link = self.token.digest(&["link", code.trim()]);
        let (digest, expires_at) = (self.digest(&halves.cookie, &halves.proof), now() + SIGN_IN_TIME);
        let exchange = move |db: &_| match sign_ins::take(db, &link, now()..now() + 2 * LINK_TIME)? {
            true => sign_ins::insert(db, &digest, expires_at, now()).map(|()| true),
            false => Ok(false),
        };
        if !self.agent.db().write(Durability::Committed, exchange).await? {
            let message = "This link has been used or has expired. Run `errand web` for a new one.";
            return Err(Error::new(ErrorCode::Unauthorized, message));
        }
        Ok((halves, expires_at))
    }

    pub async fn find(&self, cookie: &str, proof: &str) -> Result<Option<SignIn>, Error> {
        self.by_digest(self.digest(cookie, proof)).await
    }

    pub async fn end(&self, SignIn { digest, .. }: SignIn) -> Result<(), Error> {
        self.agent
            .db()
            .write(Durability::Flushed, move |db| sign_ins::take(db, &digest, Millis::MIN..Millis::MAX))
            .await?;
        self.signed_out.send_replace(());
        Ok(())
    }

    /// Unused links too.
    pub async fn end_all(&self) -> Result<(), Error> {
        self.agent.db().write(Durability::Flushed, sign_ins::clear).await?;
        self.signed_out.send_replace(());
        Ok(())
    }

    /// Returns when the sign-in has expired or been ended.
    pub async fn ended(self, sign_in: SignIn) {
        let mut signed_out = self.signed_out.subscribe();
        while let Ok(Some(SignIn { expires_at, .. })) = self.by_digest(sign_in.digest.clone()).await {
            let left = std::time::Duration::from_millis((expires_at - now()).unsigned_abs());
            let _ = tokio::time::timeout(left, signed_out.changed()).await;
        }
    }

    fn digest(&self, cookie: &str, proof: &str) -> String {
        self.token.digest(&["browser", cookie, proof])
    }

    async fn by_digest(&self, digest: String) -> Result<Option<SignIn>, Error> {
        let find = move |db: &_| {
            Ok(sign_ins::expiry(db, &digest, now())?.map(|expires_at| SignIn { digest, expires_at }))
        };
        Ok(self.agent.db().read(find).await?)
    }
}
