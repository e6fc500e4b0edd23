//! The handle to all the bots: starting them, and pairing people with them.
//!
//! A token in the environment does not by itself start a bot. It may be that of a bot which its
//! owner is developing, whose messages Errand would take away. A bot starts if it has a table in
//! `config.toml`, or with the very token that `errand pair` was given.

use super::admission::{self, CODE_LIFE};
use super::bot::{Bot, Connect, Describe, Disconnect, Setting};
use super::platform::Kind;
use super::{KINDS, Table, dismissal};
use crate::actors::{Agent, now};
use crate::config::Config;
use crate::home::{Env, Home};
use crate::protocol::*;
use crate::secrets::Secret;
use crate::store::Durability;
use crate::store::chat::pairing;
use actix::Addr;
use std::sync::Arc;
use std::time::Duration;

/// How long pairing waits to learn whether a bot connects.
const CONNECT_TIME: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Bots {
    agent: Agent,
    home: Arc<Home>,
    env: Arc<Env>,
    members: Arc<[Member]>,
}

struct Member {
    kind: &'static Kind,
    table: Table,
    bot: Addr<Bot>,
}

impl Member {
    fn variable(&self, config: &Config) -> String {
        self.kind.variable((self.table)(config).as_ref())
    }

    fn token_in(&self, env: &Env, config: &Config) -> Option<Secret> {
        env.get(&self.variable(config))
            .filter(|token| !token.trim().is_empty())
            .map(|token| Secret::new(token))
    }

    fn setting(&self, token: Secret, config: &Config) -> Setting {
        Setting {
            token,
            config: (self.table)(config).clone().unwrap_or_default(),
            network: config.network.clone(),
        }
    }

    fn advice(&self, config: &Config) -> String {
        self.kind.advice((self.table)(config).as_ref())
    }
}

/// Waits, though not for long, until each bot has connected or failed to.
pub async fn until_connected(agent: &Agent) {
    let mut board = agent.courier().board().subscribe();
    let settled = board.wait_for(|board| board.values().all(|bot| bot.state != BotState::Connecting));
    drop(tokio::time::timeout(CONNECT_TIME, settled).await);
}

impl Bots {
    /// Starts the bots that are set up. It does not wait for them, and none can fail it.
    pub async fn start(agent: Agent, home: Arc<Home>, config: &Config, env: &Env) -> Result<Self, Error> {
        let member = |&(kind, table): &(_, _)| Member { kind, table, bot: Bot::start(kind, agent.clone()) };
        let members: Arc<[_]> = KINDS.iter().map(member).collect();
        agent
            .courier()
            .hand_to(members.iter().map(|it| (it.kind.prefix, it.bot.clone().recipient())).collect());
        // On the writer's connection: a reader would be opened just for this.
        let approved = agent.db().write(Durability::Committed, pairing::bots).await?;
        let bots = Self { agent, home, env: Arc::new(env.clone()), members };
        for member in bots.members.iter() {
            let (is_configured, approved) =
                ((member.table)(config).is_some(), approved.get(member.kind.name));
            if !is_configured && approved.is_none() {
                continue;
            }
            let is_meant =
                |token: &Secret| is_configured || approved == Some(&admission::digest(token.expose()));
            match bots.own_tokens(member, config).await.into_iter().find(is_meant) {
                Some(token) => member.bot.do_send(Connect(member.setting(token, config))),
                None => member
                    .bot
                    .do_send(Disconnect(Some(format!("its token is missing. {}", member.advice(config))))),
            }
        }
        Ok(bots)
    }

    /// The tokens that the daemon has without a terminal: its variable's, then the stored one. The
    /// status tells of a secret store that cannot be read.
    async fn own_tokens(&self, member: &Member, config: &Config) -> Vec<Secret> {
        let (vault, name) = (self.agent.vault(), member.variable(config));
        let stored = tokio::task::spawn_blocking(move || vault.look_up(&name, &Env::new()).ok().flatten());
        member.token_in(&self.env, config).into_iter().chain(stored.await.ok().flatten()).collect()
    }

    fn state(&self, member: &Member) -> Option<BotState> {
        self.agent.courier().board().borrow().get(member.kind.name).map(|status| status.state)
    }

    fn named(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.kind.name.eq_ignore_ascii_case(name.trim()))
    }

    /// Makes a code with which one person pairs. It first sets up the named platform; or else mends
    /// those that are set up; or else sets up the only one whose token is at hand. `shell` holds
    /// the caller's variables, which win over the daemon's.
    pub async fn invite(&self, platform: Option<&str>, role: Role, shell: &Env) -> Result<Invitation, Error> {
        let config =
            Config::load(&self.home.config()).map_err(|error| Error::bad_request(error.to_string()))?;
        let chosen = self.choose(platform, &config, shell).await?;
        for member in &chosen {
            self.set_up(member, platform.is_some(), &config, shell).await?;
        }
        until_connected(&self.agent).await;
        let mut bots = self.agent.courier().bots();
        bots.retain(|bot| chosen.iter().any(|member| member.kind.name == bot.platform));
        if bots.iter().all(|bot| bot.state == BotState::Stopped) {
            return Err(Error::bad_request(
                bots.into_iter().filter_map(|bot| bot.problem).collect::<Vec<_>>().join("\n"),
            ));
        }
        let ((code, digest), expires_at) = (admission::new_code(), now() + CODE_LIFE);
        let add = move |db: &_| pairing::add_code(db, &digest, &OpenCode { role, expires_at }, now());
        self.agent.db().write(Durability::Committed, add).await?;
        for bot in &mut bots {
            if let (Some(member), Some(link)) = (self.named(&bot.platform), &mut bot.link)
                && let Ok(Some((_, platform))) = member.bot.send(Describe).await
            {
                *link = platform.pairing_link(link, &code);
            }
        }
        Ok(Invitation { code, role, expires_at, bots })
    }

    async fn choose(
        &self,
        platform: Option<&str>,
        config: &Config,
        shell: &Env,
    ) -> Result<Vec<&Member>, Error> {
        let names = || self.members.iter().map(|member| member.kind.name).collect::<Vec<_>>().join(" or ");
        if let Some(name) = platform {
            let unknown = || Error::bad_request(format!("There is no platform {name}. Name {}.", names()));
            return Ok(vec![self.named(name).ok_or_else(unknown)?]);
        }
        let is_set_up = |member: &&Member| self.state(member).is_some() || (member.table)(config).is_some();
        let mut chosen: Vec<_> = self.members.iter().filter(is_set_up).collect();
        if !chosen.is_empty() {
            return Ok(chosen);
        }
        for member in self.members.iter() {
            if member.token_in(shell, config).is_some() || !self.own_tokens(member, config).await.is_empty() {
                chosen.push(member);
            }
        }
        let advice = |member: &Member| format!("\n{}: {}", member.kind.title, member.advice(config));
        match chosen.len() {
            1 => Ok(chosen),
            0 => Err(Error::bad_request(format!(
                "No bot is set up.{}",
                self.members.iter().map(advice).collect::<String>()
            ))),
            _ => Err(Error::bad_request(format!(
                "There is more than one token. Follow `errand pair` with {}.",
                names()
            ))),
        }
    }

    /// A bot that works keeps its token unless it was named, since the caller's may be another bot's.
    async fn set_up(
        &self,
        member: &Member,
        is_named: bool,
        config: &Config,
        shell: &Env,
    ) -> Result<(), Error> {
        let current = member.bot.send(Describe).await.ok().flatten().map(|(setting, _)| setting);
        let works = self.state(member).is_some_and(|state| state != BotState::Stopped);
        let (offered, own) = (member.token_in(shell, config), self.own_tokens(member, config).await);
        let used = current.as_ref().map(|setting| setting.token.clone());
        let kept = used.clone().filter(|used| works && own.contains(used));
        let untried = own.into_iter().find(|token| Some(token) != used.as_ref());
        let Some(token) = offered.clone().filter(|_| is_named || !works).or(kept).or(untried).or(used) else {
            let problem = format!("its token is missing. {}", member.advice(config));
            return match self.state(member).is_some() || (member.table)(config).is_some() {
                true => member.bot.send(Disconnect(Some(problem))).await.map_err(crate::actors::unavailable),
                false => Err(Error::bad_request(format!("{}: {problem}", member.kind.title))),
            };
        };
        // The next daemon may be started from a terminal that lacks the variable.
        if offered.as_ref() == Some(&token) {
            let (vault, name, token) = (self.agent.vault(), member.variable(config), token.clone());
            let store = tokio::task::spawn_blocking(move || vault.set(&name, token.expose()));
            store.await.map_err(crate::actors::unavailable)??;
        }
        let setting = member.setting(token, config);
        let (name, digest) = (member.kind.name, admission::digest(setting.token.expose()));
        self.agent
            .db()
            .write(Durability::Committed, move |db| pairing::set_bot(db, name, Some(&digest)))
            .await?;
        if self.state(member) != Some(BotState::Connected) || current.as_ref() != Some(&setting) {
            let _ = member.bot.send(Connect(setting)).await;
        }
        Ok(())
    }

    /// Unpairs the person or group with this id or name and stops their tasks, or turns off the bot
    /// of the platform with this name. Returns what was done, for a person.
    pub async fn remove(&self, whom: &str) -> Result<String, Error> {
        let (db, whom) = (self.agent.db(), whom.trim());
        if let Some(member) = self.named(whom) {
            return self.turn_off(member).await;
        }
        let mut found = db.read(pairing::list).await?;
        found.retain(|paired| {
            let names = [&paired.id, &paired.name, &format!("{}:{}", paired.platform, paired.id)];
            !whom.is_empty() && names.iter().any(|name| name.to_lowercase() == whom.to_lowercase())
        });
        let paired = match found.as_slice() {
            [paired] if paired.paired_at.is_some() => paired.clone(),
            [] => {
                return Err(Error::new(
                    ErrorCode::NotFound,
                    format!("{whom} is not paired. See `errand pair --list`."),
                ));
            }
            [Paired { platform, .. }] => {
                let path = self.home.config();
                return Err(Error::bad_request(format!(
                    "{whom} is in `owners` under [{platform}] in {}. Take them out there, and restart Errand.",
                    path.display()
                )));
            }
            several => {
                let ids: Vec<_> =
                    several.iter().map(|paired| format!("{}:{}", paired.platform, paired.id)).collect();
                return Err(Error::bad_request(format!("{whom} could be {}. Name one.", ids.join(" or "))));
            }
        };
        let done = format!("{} ({}:{}) is no longer paired.", paired.name, paired.platform, paired.id);
        let removed = paired.clone();
        for session in db.write(Durability::Flushed, move |db| pairing::remove(db, &removed)).await? {
            if self.agent.session(session.clone()).await.is_ok() {
                self.agent.stop(&session, Role::Owner, None).await?;
            }
        }
        if let Some(member) = self.named(&paired.platform) {
            let users = Vec::from_iter((!paired.is_group).then_some(paired.id));
            dismissal::dismiss(&self.agent, member.kind, users).await?;
        }
        Ok(done)
    }

    async fn turn_off(&self, member: &Member) -> Result<String, Error> {
        let (Kind { name, title, .. }, path) = (member.kind, self.home.config());
        self.agent.db().write(Durability::Flushed, move |db| pairing::set_bot(db, name, None)).await?;
        let _ = member.bot.send(Disconnect(None)).await;
        Ok(match Config::load(&path).is_ok_and(|config| (member.table)(&config).is_some()) {
            true => format!(
                "The {title} bot is off until Errand restarts. To keep it off, take [{name}] out of {}.",
                path.display()
            ),
            false => format!("The {title} bot is off. `errand pair {name}` turns it on again."),
        })
    }
}
