//! `errand mcp login` and `logout`.

use super::{CliError, Result, ask, screen};
use crate::config::Config;
use crate::config::mcp::McpName;
use crate::home::{Home, process_env};
use crate::protocol::McpRequest;
use crate::tools::mcp::oauth::{self, Attempt, SignIn};
use crate::vault::Vault;
use crate::{secrets, text};
use actix_web::{App, HttpRequest, HttpResponse, HttpServer, web};
use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;
use tokio::sync::mpsc;
use url::Url;

const PATIENCE: Duration = Duration::from_secs(600);
const CALLBACK: &str = "/callback";

#[derive(clap::Args)]
#[command(after_help = "Example:\n  errand mcp login docs")]
pub struct Login {
    name: String,
    /// Only print the link
    #[arg(long)]
    no_open: bool,
}

impl Login {
    /// Returns the server's name once its tokens are stored.
    pub async fn run(self, home: &Home) -> Result<String> {
        let challenge =
            ask(home, McpRequest::Show(self.name.clone())).await?.pop().and_then(|server| server.challenge);
        let config = Config::load(&home.config())?;
        let signs_in =
            config.mcp.iter().find(|(name, server)| name.as_str() == self.name && server.url.is_some());
        let (server, entry) = signs_in.ok_or_else(|| {
            CliError::Other(format!("{} is a command. Only a server with a URL has a sign-in.", self.name))
        })?;
        let port = entry.oauth.redirect_port.unwrap_or(0);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .map_err(|error| CliError::Other(format!("cannot listen on port {port}: {error}")))?;
        let redirect = format!("http://{}{CALLBACK}", listener.local_addr()?);
        let failed = |why: String| {
            CliError::Other(format!(
                "cannot sign in to {server}: {}",
                text::brief(&secrets::mask(&why), 1000)
            ))
        };

        let attempt = Attempt { server, config: entry, challenge, redirect: &redirect };
        let sign_in = SignIn::begin(attempt, home, &process_env(), &config.network).await.map_err(failed)?;
        // The server chose it, and an opener would as gladly start a program.
        let page = Url::parse(sign_in.url()).ok().filter(|page| matches!(page.scheme(), "http" | "https"));
        let page = page.ok_or_else(|| failed("its sign-in page is not a web address".into()))?;
        screen::prompt(&format!(
            "To sign in to {server}, open:\n{page}\nIf the browser is on another machine, paste here the address that it ends on.\n"
        ));
        if !self.no_open {
            crate::cli::web::open(page.as_str());
        }
        let returned = tokio::time::timeout(PATIENCE, browsers_return(listener, parameter(&page, "state")));
        let returned =
            returned.await.map_err(|_| failed("the browser did not come back in time".into()))??;
        if let Some(error) = parameter(&returned, "error") {
            return Err(failed(format!(
                "{error} {}",
                parameter(&returned, "error_description").unwrap_or_default()
            )));
        }
        sign_in.finish(&returned).await.map_err(failed)?;
        Ok(self.name)
    }
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into())
}

/// The address that the browser is sent back to, as it arrives or is pasted. One with another
/// `state` is not this sign-in's, and does not end it.
async fn browsers_return(listener: TcpListener, state: Option<String>) -> Result<Url> {
    let (found, mut arrivals) = mpsc::channel(1);
    let offer = move |address: &str| {
        let url = Url::parse(address.trim()).ok().filter(|url| parameter(url, "state") == state);
        url.map(|url| found.try_send(url)).is_some()
    };
    let pasted = offer.clone();
    // Not on the blocking pool, which would wait for a line before letting the process exit.
    std::thread::spawn(move || {
        for line in std::io::stdin().lines().map_while(std::result::Result::ok) {
            if !line.trim().is_empty() && !pasted(&line) {
                screen::prompt("That is not the address that this sign-in ends on.\n");
            }
        }
    });
    let callback = move |request: HttpRequest| {
        let response = match offer(&format!("http://127.0.0.1{}", request.uri())) {
            true => {
                HttpResponse::Ok().force_close().body("You can close this page, and go back to the terminal.")
            }
            false => HttpResponse::BadRequest().body("This is not the sign-in that Errand waits for."),
        };
        std::future::ready(response)
    };
    let app = move || App::new().route(CALLBACK, web::get().to(callback.clone()));
    tokio::spawn(HttpServer::new(app).workers(1).disable_signals().listen(listener)?.run());
    arrivals.recv().await.ok_or_else(|| CliError::Other("the browser did not come back".into()))
}

/// Returns the server's name once its tokens are gone.
pub fn forget(name: String, home: &Home) -> Result<String> {
    let server = McpName::try_from(name.clone()).map_err(CliError::Other)?;
    Vault::new(home).remove(&oauth::secret_name(&server))?;
    Ok(name)
}
