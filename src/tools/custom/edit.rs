//! `edit_tool`: writing, showing and removing a script or API tool.

use super::api::Api;
use super::manifest::{self, Manifest, Script};
use super::{Toolbox, folders};
use crate::engine::tool::{Class, Output, Plan, Touches};
use crate::protocol::Error;
use crate::text;
use crate::tools::revision::{Draft, Revision, check_name};
use crate::tools::{CallContext, Tool, ToolError, blocking};
use serde::Deserialize;
use serde_json::{Map, Value};
use std::sync::Arc;

pub struct EditTool(pub Arc<Toolbox>);

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    /// write replaces the whole tool
    mode: Mode,
    /// script_NAME or api_NAME
    name: String,
    #[serde(default)]
    description: String,
    /// JSON Schema of its arguments
    #[serde(default)]
    parameters: Map<String, Value>,
    /// Whether its calls may run beside others
    #[serde(default)]
    concurrent: bool,
    script: Option<Code>,
    api: Option<Api>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Mode {
    Write,
    Show,
    Remove,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Code {
    language: Language,
    /// Reads the arguments as JSON on stdin, and prints the result
    code: String,
    #[serde(default)]
    network: bool,
    #[serde(default)]
    write_paths: Vec<String>,
    timeout_s: Option<f64>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Language {
    Python,
    Javascript,
    Bash,
    Sh,
}

impl Language {
    /// The interpreter and the file.
    fn command(&self) -> [&'static str; 2] {
        match self {
            Self::Python => ["python3", "main.py"],
            Self::Javascript => ["node", "main.js"],
            Self::Bash => ["bash", "main.sh"],
            Self::Sh => ["sh", "main.sh"],
        }
    }
}

impl Args {
    fn revision(&self, toolbox: &Arc<Toolbox>) -> Result<Option<Revision>, Error> {
        match self.mode {
            Mode::Write => self.drafts(toolbox).map(Revision::Write).map(Some),
            Mode::Remove => toolbox.removal(&self.name).map(Some),
            Mode::Show => Ok(None),
        }
    }

    /// The manifest comes last, so that a new tool does not exist before its code does.
    fn drafts(&self, toolbox: &Toolbox) -> Result<Vec<Draft>, Error> {
        check_name("tool", &self.name)?;
        if !folders::is_single(&self.name) {
            return Err(Error::bad_request("The name must be script_NAME or api_NAME."));
        }
        let script = self.script.as_ref().map(|code| Script {
            command: code.language.command().map(Into::into).into(),
            network: code.network,
            write_paths: code.write_paths.clone(),
            timeout_s: code.timeout_s,
        });
        let manifest = Manifest {
            description: self.description.trim().into(),
            parameters: self.parameters.clone(),
            concurrent: self.concurrent,
            script,
            api: self.api.clone(),
        };
        let json =
            manifest.check(&self.name).and(manifest.validator()).and_then(|_| manifest::written(&manifest));
        let json = json.map_err(|why| Error::bad_request(format!("The tool was not written: {why}.")))?;
        let code = self
            .script
            .iter()
            .map(|code| (code.language.command()[1], text::from_file(code.code.as_bytes())));
        let folder = toolbox.home.tools().join(&self.name);
        code.chain([(manifest::FILE, json)]).map(|(file, text)| Draft::new(folder.join(file), text)).collect()
    }
}

impl Tool for EditTool {
    type Args = Args;
    const NAME: &'static str = "edit_tool";
    const DESCRIPTION: &'static str = "Create, change, show or remove a tool of your own: a script, or a request \
        to an HTTP API. It can be called at once. reasoning_guide's tool_generate has examples.";
    const CLASS: Class = Class::Changing;

    fn class(&self, args: &Value) -> Class {
        if args["mode"] == "show" { Class::ReadOnly } else { Self::CLASS }
    }

    fn plan(&self, args: &Args, _: &CallContext) -> Result<Plan, ToolError> {
        Ok(match args.revision(&self.0)? {
            Some(revision) => revision.plan(&format!("the tool {}", args.name)),
            None => Plan { title: args.name.clone(), touches: Touches::Unstamped, ..Plan::default() },
        })
    }

    async fn run(&self, args: Args, _: &CallContext) -> Result<Output, ToolError> {
        let toolbox = self.0.clone();
        blocking(move || {
            let Some(revision) = args.revision(&toolbox)? else {
                let files = toolbox.source(&args.name)?.into_iter();
                return Ok(Output::text(
                    files.map(|file| format!("==> {}\n{}\n", file.name, file.text)).collect::<String>(),
                ));
            };
            toolbox.revise(&revision)?;
            Ok(revision.output(match revision {
                Revision::Write(_) => {
                    format!("Saved {}. Try it with test_tool, then call it with run_tool.", args.name)
                }
                Revision::Remove(_) => "Removed.".into(),
            }))
        })
        .await
    }
}
