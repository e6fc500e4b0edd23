//! Who may call the API: the token or a browser's sign-in, and the `Host` and `Origin` checks that
//! keep other web pages out.

use super::{Api, ApiError, extract};
use crate::config::Server;
use crate::frontends::Token;
use crate::frontends::sign_in::SignIn;
use crate::protocol::{Error, ErrorCode, Millis, Origin};
use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header::{self, HeaderName, HeaderValue};
use actix_web::{HttpMessage, HttpRequest, middleware::Next, web};
use futures_util::future::{self, Either};
use std::net::IpAddr;
use url::{Host, Url};

pub const PROOF_HEADER: &str = "Errand-Proof";
const COOKIE_PREFIX: &str = "errand_";
/// How many of a request's cookies are tried. There is one for each Errand on the host.
const MAX_COOKIES: usize = 16;

/// The owner, in one of two ways.
#[derive(Clone)]
pub enum Who {
    Token,
    Browser(SignIn),
}

impl Who {
    pub fn sign_in(self) -> Option<SignIn> {
        match self {
            Self::Token => None,
            Self::Browser(sign_in) => Some(sign_in),
        }
    }

    pub fn origin(&self) -> Origin {
        match self {
            Self::Token => "api-http".into(),
            Self::Browser(_) => "chat-web".into(),
        }
    }
}

/// For a route that is not open.
pub fn who(request: &HttpRequest) -> Who {
    request.extensions().get::<Who>().cloned().expect("the request has been admitted")
}

/// When a stream for this request must end.
pub fn signed_out(api: &Api, request: &HttpRequest) -> impl Future<Output = ()> + use<> {
    match who(request) {
        Who::Token => Either::Left(future::pending()),
        Who::Browser(sign_in) => Either::Right(api.sign_ins.clone().ended(sign_in)),
    }
}

fn is_api(path: &str) -> bool {
    matches!(path.split('/').find(|part| !part.is_empty()), Some("v1" | "metrics"))
}

/// Whether anyone may ask: for the health check, for the dashboard's files, and to sign in.
pub fn is_open(method: &str, path: &str) -> bool {
    !is_api(path) || (method, path) == ("POST", "/v1/auth/session")
}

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
    api.access.check_site(request.request()).map_err(ApiError)?;
    // The path as the router sees it, in which `%76` is `v`.
    let path = request.match_info().as_str();
    let is_api = is_api(path);
    if !is_open(request.method().as_str(), path) {
        let who = identify(api, request.request()).await?;
        request.extensions_mut().insert(who);
    }
    let mut response = next.call(request).await?;
    if is_api {
        let headers = response.headers_mut();
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    }
    Ok(response)
}

fn header_of(request: &HttpRequest, name: HeaderName) -> Option<&str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}

fn bearer(request: &HttpRequest) -> Option<&str> {
    let (scheme, token) = header_of(request, header::AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

async fn identify(api: &Api, request: &HttpRequest) -> Result<Who, ApiError> {
    #[derive(serde::Deserialize)]
    struct Query {
        proof: Option<String>,
    }
    if bearer(request).is_some_and(|token| api.access.token.admits_http(token)) {
        return Ok(Who::Token);
    }
    let in_query = || extract::query::<Query>(request).ok()?.proof;
    let Some(proof) = extract::header::<String>(request, PROOF_HEADER).ok().flatten().or_else(in_query)
    else {
        let message = "Send the header `Authorization: Bearer TOKEN`. The token is in the file `token` in Errand's home, unless ERRAND_TOKEN is set. For a browser, run `errand web`.";
        return Err(Error::new(ErrorCode::Unauthorized, message).into());
    };
    if !request.method().is_safe() && !request.headers().contains_key(header::ORIGIN) {
        return Err(
            Error::new(ErrorCode::Forbidden, "With a cookie, a change needs the header Origin.").into()
        );
    }
    for cookie in cookies(request).take(MAX_COOKIES) {
        if let Some(sign_in) = api.sign_ins.find(cookie, &proof).await? {
            return Ok(Who::Browser(sign_in));
        }
    }
    Err(Error::new(ErrorCode::Unauthorized, "This browser is signed out. Run `errand web` for a new link.")
        .into())
}

/// The values of Errand's cookies. Those of other local servers come too, and may hold any bytes.
fn cookies(request: &HttpRequest) -> impl Iterator<Item = &str> {
    let all = request
        .headers()
        .get_all(header::COOKIE)
        .flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    all.filter_map(|cookie| {
        Some(str::from_utf8(cookie).ok()?.trim().strip_prefix(COOKIE_PREFIX)?.split_once('=')?.1)
    })
}

impl Access {
    pub fn new(token: Token, server: &Server) -> Self {
        Self {
            token,
            listening_on: server.listen.ip(),
            public_url: server.public_url.clone().map(|url| url.0),
        }
    }

    pub fn admit_agent(&self, request: &HttpRequest) -> Result<(), Error> {
        let message = "Send the header `Authorization: Bearer TOKEN`. `errand mcp serve --http` prints it.";
        let admitted = bearer(request).filter(|token| self.token.admits_agent(token));
        admitted.map(drop).ok_or_else(|| Error::new(ErrorCode::Unauthorized, message))
    }

    /// A `Set-Cookie` value. Its name is this Errand's own, so that another on the host keeps its cookie.
    pub fn cookie(&self, request: &HttpRequest, value: &str, lifetime: Millis) -> String {
        let is_https = header_of(request, header::ORIGIN).map_or_else(
            || self.public_url.as_ref().is_some_and(|public| public.scheme() == "https"),
            |origin| origin.starts_with("https:"),
        );
        let (name, secure) = (self.token.public_id(), if is_https { "; Secure" } else { "" });
        format!(
            "{COOKIE_PREFIX}{name}={value}; Path=/; Max-Age={}; HttpOnly; SameSite=Strict{secure}",
            lifetime / 1000
        )
    }

    fn check_site(&self, request: &HttpRequest) -> Result<(), Error> {
        let header = |name| header_of(request, name);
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
        Ok(())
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
