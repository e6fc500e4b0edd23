//! The access token. It alone gives rights: no address or header does.

use crate::home::{Env, Home};
use crate::secrets::{self, Secret};
use std::io::{self, Write};
use subtle::ConstantTimeEq;

const VARIABLE: &str = "ERRAND_TOKEN";

#[derive(Clone, Debug)]
pub struct Token {
    /// The one in the home. Terminals always have it, even where `ERRAND_TOKEN` is set for the
    /// daemon alone, as under a service manager.
    generated: Secret,
    overriding: Option<Secret>,
}

impl Token {
    /// Generates the home's token at the first start.
    pub fn load(home: &Home, env: &Env) -> io::Result<Self> {
        let generated = match Self::stored(home)? {
            Some(token) => token,
            None => {
                let token = secrets::random_hex(32);
                let mut file = tempfile::NamedTempFile::new_in(&home.root)?;
                writeln!(file, "{token}")?;
                file.persist(home.token())?;
                Secret::new(&token)
            }
        };
        let overriding =
            env.get(VARIABLE).filter(|token| !token.trim().is_empty()).map(|token| Secret::new(token));
        Ok(Self { generated, overriding })
    }

    pub fn stored(home: &Home) -> io::Result<Option<Secret>> {
        match std::fs::read(home.token()) {
            Ok(bytes) => {
                Ok(Some(Secret::new(&crate::text::from_file(&bytes)))
                    .filter(|token| !token.expose().is_empty()))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn admits_http(&self, offered: &str) -> bool {
        is_same(self.for_http(), offered)
    }

    /// Good for Errand's MCP server, and for nothing else.
    pub fn for_agents(&self) -> Secret {
        Secret::new(&self.digest(&["the token of other agents"]))
    }

    pub fn admits_agent(&self, offered: &str) -> bool {
        is_same(&self.for_agents(), offered) || self.admits_http(offered)
    }

    /// What is stored in place of a secret. With another token, nothing stored so is recognised.
    pub fn digest(&self, parts: &[&str]) -> String {
        let all = serde_json::json!([self.for_http().expose(), parts]);
        crate::text::digest(all.to_string(), 32)
    }

    /// Tells this home from others, and gives nothing away.
    pub fn public_id(&self) -> String {
        crate::text::digest(self.generated.expose(), 4)
    }

    fn for_http(&self) -> &Secret {
        self.overriding.as_ref().unwrap_or(&self.generated)
    }

    pub fn admits_terminal(&self, offered: &str) -> bool {
        is_same(&self.generated, offered)
    }
}

fn is_same(token: &Secret, offered: &str) -> bool {
    token.expose().as_bytes().ct_eq(offered.as_bytes()).into()
}
