//! `store_secret`: having a person put a value in the secret store, out of the model's sight.

use super::{CallContext, Tool, ToolError};
use crate::engine::tool::{Class, Need, Output, Plan};
use crate::protocol::SecretRequest;
use crate::vault::{self, Vault};
use crate::{secrets, text};
use serde::Deserialize;

const PURPOSE_BYTES: usize = 500;

pub struct StoreSecret;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    /// Such as GITHUB_TOKEN
    name: String,
    /// For the user: what it is for, and where to get it
    purpose: String,
    /// Ask even if one of this name is stored
    #[serde(default)]
    replace: bool,
}

impl Tool for StoreSecret {
    type Args = Args;
    const NAME: &'static str = "store_secret";
    const DESCRIPTION: &'static str = "Have the user enter an API key, token or password, which you never see. \
        Then write {{secret:NAME}} in http_request or an api_ tool.";
    const CLASS: Class = Class::Inward;

    fn plan(&self, args: &Args, cx: &CallContext) -> Result<Plan, ToolError> {
        vault::check_name(&args.name)?;
        let replaces = Vault::new(&cx.home).names()?.contains(&args.name);
        let purpose = text::brief(&secrets::mask(&args.purpose), PURPOSE_BYTES);
        let need = match replaces && !args.replace {
            true => Need::Nothing,
            false => Need::Secret(SecretRequest { name: args.name.clone(), purpose, replaces }),
        };
        Ok(Plan { title: args.name.clone(), need, ..Plan::default() })
    }

    /// Runs only where there is nothing to ask. Otherwise the answer is the call's result.
    async fn run(&self, Args { name, .. }: Args, _: &CallContext) -> Result<Output, ToolError> {
        Ok(Output::text(format!(
            "{name} is stored already: use {{{{secret:{name}}}}}. If it is wrong, set replace."
        )))
    }
}
