//! Who may call the API: the token, and the `Host` and `Origin` checks that keep web pages out.

use super::{Api, ApiError};
use crate::config::Server;
use crate::frontends::Token;
use crate::protocol::{Error, ErrorCode};
use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header::{self, HeaderName};
use actix_web::{middleware::Next, web};
use std::net::IpAddr;
use url::{Host, Url};

/// The one route that needs no token.
pub const HEALTH: &str = "/healthz";

pub struct Access {
    token: Token,
    listening_on: IpAddr,
    public_url: Option<Url>,
}

pub async fn check(
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    let api = request.app_data::<web::Data<Api>>().expect("the app is built with its data");
    api.access.admit(&request).map_err(ApiError)?;
    next.call(request).await
}

impl Access {
    pub fn new(token: Token, server: &Server) -> Self {
        Self {
            token,
            listening_on: server.listen.ip(),
            public_url: server.public_url.clone().map(|url| url.0),
        }
    }

    fn admit(&self, request: &ServiceRequest) -> Result<(), Error> {
        let header =
            |name: HeaderName| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        let foreign = |what| {
            Error::new(
                ErrorCode::Forbidden,
                format!("This {what} is not Errand's own. Behind a proxy, set server.public_url."),
            )
        };
        let own = header(header::HOST).and_then(|host| Url::parse(&format!("http://{host}")).ok());
        let own = own.filter(|url| self.is_own_host(url)).ok_or_else(|| foreign("Host"))?;
        if let Some(origin) = header(header::ORIGIN) {
            let is_public_host = self.public_url.as_ref().is_some_and(|public| public.host() == own.host());
            let mut ours = self.public_url.iter().chain((!is_public_host).then_some(&own)).map(Url::origin);
            if !Url::parse(origin).is_ok_and(|origin| ours.any(|ours| ours == origin.origin())) {
                return Err(foreign("Origin"));
            }
        }
        let bearer = header(header::AUTHORIZATION).and_then(|value| value.split_once(' '));
        let has_token = bearer.is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer") && self.token.admits_http(token.trim())
        });
        if has_token || request.path() == HEALTH {
            return Ok(());
        }
        let message = "Send the header `Authorization: Bearer TOKEN`. The token is in the file `token` in Errand's home, unless ERRAND_TOKEN is set.";
        Err(Error::new(ErrorCode::Unauthorized, message))
    }

    /// A page can point a name of its own at this machine, but not an address. The port is free,
    /// since a tunnel changes it.
    fn is_own_host(&self, url: &Url) -> bool {
        let is_own_address =
            |ip: IpAddr| ip.is_loopback() || ip == self.listening_on || self.listening_on.is_unspecified();
        self.public_url.as_ref().is_some_and(|public| public.host() == url.host())
            || match url.host() {
                Some(Host::Domain(name)) => name == "localhost",
                Some(Host::Ipv4(ip)) => is_own_address(ip.into()),
                Some(Host::Ipv6(ip)) => is_own_address(ip.into()),
                None => false,
            }
    }
}
