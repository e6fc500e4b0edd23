//! Set-up's optional steps: a chat bot's token, and the code that pairs its owner.

use super::prompts::{self, item};
use crate::cli::client::Client;
use crate::cli::{Result, pair, unexpected};
use crate::config::{ChatConfig, Config};
use crate::frontends::chat::{KINDS, platform::Kind};
use crate::home::Home;
use crate::protocol::socket::{Frame, Request};
use crate::protocol::{ErrorCode, Role};

pub async fn offer(home: &Home) -> Result<()> {
    let config = Config::load(&home.config())?;
    let mut open: Vec<_> = (0..KINDS.len()).collect();
    while !open.is_empty() {
        let bots = open.iter().map(|&index| item(Some(index), KINDS[index].0.title, "needs a bot's token"));
        let items: Vec<_> =
            [item(None, "Not now", "`errand pair` does it later")].into_iter().chain(bots).collect();
        let Some(index) = prompts::choose("Reach Errand from a chat too?", &items, None)? else { break };
        let (kind, table) = KINDS[index];
        if connect(home, kind, table(&config).as_ref()).await? {
            open.retain(|other| *other != index);
        }
    }
    Ok(())
}

/// Whether it came to a code.
async fn connect(home: &Home, kind: &Kind, table: Option<&ChatConfig>) -> Result<bool> {
    prompts::remark(&format!("Get a token from {}.", kind.token_source))?;
    let token = prompts::secret("Paste the token (Enter goes back)")?;
    if token.is_empty() {
        return Ok(false);
    }
    let mut client = Client::connect_or_start(home).await?;
    let was_set_up = match client.call(&Request::Status).await? {
        Frame::Status(status) => status.chat.bots.iter().any(|bot| bot.platform == kind.name),
        other => return Err(unexpected(&other)),
    };
    let shell = [(kind.variable(table), token)].into();
    let request = Request::Pair { platform: Some(kind.name.into()), role: Role::Owner, shell };
    match prompts::waiting("Connecting", client.call(&request)).await {
        Ok(Frame::Invitation(invitation)) => Ok(prompts::success(&pair::invite(&invitation)).map(|()| true)?),
        Ok(other) => Err(unexpected(&other)),
        Err(error) if error.code != ErrorCode::Unavailable => {
            prompts::failure(&error.message)?;
            // Or a bot that never worked would be reported from now on.
            if !was_set_up {
                client.call(&Request::Unpair { whom: kind.name.into() }).await?;
            }
            Ok(false)
        }
        Err(error) => Err(error.into()),
    }
}
