//! `errand mcp import`: the JSON in which Claude, Cursor, VS Code, Gemini CLI and others list servers.

use super::{CliError, Exit, Output, Result, ask, names, screen, set_command, show};
use crate::config::mcp::{MAX_NAME_BYTES, McpConfig, McpName, references};
use crate::home::{Env, Home, process_env};
use crate::protocol::{McpOauth, McpRequest, McpServer};
use crate::text;
use regex::{Captures, Regex};
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

const MAX_FILE_BYTES: u64 = 64 << 20;

/// Adds the servers that can be, and fails if any was left out.
pub async fn run(file: &Path, replace: bool, home: &Home, output: Output) -> Result<Exit> {
    let unreadable =
        |why: &dyn std::fmt::Display| CliError::Other(format!("cannot import {}: {why}", file.display()));
    let (json, project) = read(file).map_err(|error| unreadable(&error))?;
    let entries = entries(&json).map_err(|why| unreadable(&why))?;
    let mut env = process_env();
    env.insert("userHome".into(), home.user.to_string_lossy().into());
    env.insert("workspaceFolder".into(), project.to_string_lossy().into());

    let (present, mut servers, mut exit) = (names(home).await?, BTreeMap::new(), Exit::Done);
    for (label, entry) in entries {
        let (name, label) = (name_for(&label), text::brief(&label, 80));
        let converted = name.and_then(|name| {
            if servers.contains_key(&name) {
                return Err(format!("another in the file is also named {name}"));
            }
            if !replace && present.contains(&name) {
                return Err(format!("there is a server named {name} already; --replace replaces it"));
            }
            Ok((name, convert(entry, &project, &env)?))
        });
        match converted {
            Ok((name, (server, ignored))) => {
                if !ignored.is_empty() {
                    screen::prompt(&format!("{name}: Errand does not use {}.\n", ignored.join(", ")));
                }
                servers.insert(name, server);
            }
            Err(why) => {
                screen::error(&format!("{label} was left out: {why}"));
                exit = Exit::Failed;
            }
        }
    }
    if !servers.is_empty() {
        show(&ask(home, McpRequest::Put(servers)).await?, output);
    }
    Ok(exit)
}

/// The text, and the folder that its relative paths start from.
fn read(file: &Path) -> std::io::Result<(String, PathBuf)> {
    let (source, project): (Box<dyn Read>, _) = if file == Path::new("-") {
        (Box::new(std::io::stdin()), std::env::current_dir()?)
    } else {
        let path = std::path::absolute(file)?;
        let is_editors =
            |folder: &&Path| [".vscode", ".cursor", ".gemini"].iter().any(|name| folder.ends_with(name));
        let project = path.ancestors().skip(1).find(|folder| !is_editors(folder)).unwrap_or(&path);
        (Box::new(std::fs::File::open(file)?), project.into())
    };
    let mut bytes = Vec::new();
    if source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(std::io::Error::other(format!("it is over {} MiB", MAX_FILE_BYTES >> 20)));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (json, _, false) => Ok((json.into(), project)),
        _ => Err(std::io::Error::other("it is not UTF-8")),
    }
}

/// An object's fields, taken one by one, by names in any letter case.
struct Fields(Map<String, Value>);

impl Fields {
    fn take(&mut self, names: &[&str]) -> Option<Value> {
        let is_named = |key: &&String| names.contains(&&*key.to_lowercase().replace(['_', '-', ' '], ""));
        let key = self.0.keys().find(is_named)?.clone();
        self.0.shift_remove(&key).filter(|value| !value.is_null())
    }

    fn text(&mut self, names: &[&str]) -> std::result::Result<Option<String>, String> {
        let text = self.take(names).map(|value| scalar(value, names[0])).transpose()?;
        Ok(text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
    }

    /// One value counts as a list of one.
    fn list(&mut self, names: &[&str]) -> std::result::Result<Vec<String>, String> {
        let values = match self.take(names) {
            Some(Value::Array(values)) => values,
            other => other.into_iter().collect(),
        };
        values.into_iter().map(|value| scalar(value, names[0])).collect()
    }

    fn object(&mut self, names: &[&str]) -> std::result::Result<Self, String> {
        match self.take(names) {
            Some(Value::Object(fields)) => Ok(Self(fields)),
            None => Ok(Self(Map::new())),
            Some(_) => Err(format!("`{}` is not an object", names[0])),
        }
    }

    fn map(&mut self, names: &[&str]) -> std::result::Result<BTreeMap<String, String>, String> {
        let given = self.object(names)?.0.into_iter().filter(|(_, value)| !value.is_null());
        given.map(|(name, value)| Ok((name.trim().to_owned(), scalar(value, names[0])?))).collect()
    }

    fn flag(&mut self, name: &str) -> std::result::Result<Option<bool>, String> {
        let flag = self.text(&[name])?.map(|word| word.to_lowercase().parse());
        flag.transpose().map_err(|_| format!("`{name}` is neither true nor false"))
    }
}

fn scalar(value: Value, field: &str) -> std::result::Result<String, String> {
    match value {
        Value::String(text) => Ok(text),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(format!("`{field}` holds something other than text")),
    }
}

/// Editors allow comments and trailing commas in these files.
fn entries(json: &str) -> std::result::Result<Map<String, Value>, String> {
    let parsed = jsonc_parser::parse_to_serde_value(json, &Default::default());
    let Value::Object(top) = parsed.map_err(|error| format!("it is not JSON: {error}"))? else {
        return Err("it is not a JSON object".into());
    };
    let mut fields = Fields(top.clone());
    let nested = fields.object(&["mcp"]).and_then(|mut mcp| mcp.object(&["servers"])).ok();
    let listed = fields.object(&["mcpservers", "servers", "contextservers"])?.0;
    let is_entry = |entry: &Value| entry.get("command").or(entry.get("url")).is_some();
    let bare = top.values().all(is_entry).then_some(top);
    let found = [Some(listed), nested.map(|servers| servers.0), bare]
        .into_iter()
        .flatten()
        .find(|servers| !servers.is_empty());
    found.ok_or_else(|| r#"it lists no servers. Expected {"mcpServers": {"NAME": {"command": ...}}}"#.into())
}

/// Other programs allow any name, such as `Brave Search` or `github.com/acme/files`.
fn name_for(label: &str) -> std::result::Result<String, String> {
    if McpName::try_from(label.to_owned()).is_ok() {
        return Ok(label.into());
    }
    let words: Vec<_> =
        label.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name = text::tail(&words.join("-"), MAX_NAME_BYTES).trim_start_matches('-').to_owned();
    if name.is_empty() { Err("rename it, with Latin letters or digits".into()) } else { Ok(name) }
}

/// The server, and the fields that have no meaning here, such as `autoApprove`.
fn convert(entry: Value, project: &Path, env: &Env) -> std::result::Result<(McpServer, Vec<String>), String> {
    let Value::Object(fields) = entry else { return Err("it is not an object".into()) };
    let mut fields = Fields(fields);
    if fields
        .text(&["type", "transport", "transporttype"])?
        .is_some_and(|kind| kind.eq_ignore_ascii_case("sse"))
    {
        return Err("it uses the SSE transport of 2024. Give it the server's streamable HTTP URL, \
            which often ends in /mcp, and the type http"
            .into());
    }
    if fields.take(&["envfile"]).is_some() {
        return Err("it has an `envFile`. Put those variables in its `env`".into());
    }
    let expand = |text: String| expand(&text, env);
    let expand_all =
        |map: BTreeMap<String, String>| map.into_iter().map(|(name, value)| (name, expand(value))).collect();
    let mut oauth = fields.object(&["oauth"])?;
    let cwd = fields.text(&["cwd"])?.map(expand);
    let mut server = McpServer {
        env: expand_all(fields.map(&["env"])?),
        cwd: cwd
            .map(|cwd| if cwd.starts_with('~') { cwd } else { project.join(cwd).to_string_lossy().into() }),
        url: fields.text(&["url", "httpurl", "serverurl"])?.map(expand),
        headers: expand_all(fields.map(&["headers"])?),
        oauth: McpOauth {
            client_id: oauth.text(&["clientid"])?.map(expand),
            client_secret: oauth.text(&["clientsecret"])?.map(expand),
            scopes: oauth.list(&["scopes"])?,
            redirect_port: oauth.text(&["callbackport"])?.and_then(|port| port.parse().ok()),
        },
        disabled: fields.flag("disabled")? == Some(true) || fields.flag("enabled")? == Some(false),
        ..McpServer::default()
    };
    let (program, args) = (fields.list(&["command"])?, fields.list(&["args"])?);
    if program.is_empty() && !args.is_empty() {
        return Err("it has `args`, but no `command`".into());
    }
    let command = program.iter().map(|word| word.trim().to_owned()).chain(args).map(expand).collect();
    set_command(&mut server, command, project);
    McpConfig::try_from(server.clone())?;
    let is_set = |value: &Value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty());
    Ok((
        server,
        fields
            .0
            .into_iter()
            .filter(|(_, value)| is_set(value))
            .map(|(name, _)| format!("`{name}`"))
            .collect(),
    ))
}

/// `${NAME}`, `${NAME:-default}`, `${env:NAME}` and `${input:id}`. One that has no value here
/// becomes a reference, to be looked up when the server starts.
fn expand(text: &str, env: &Env) -> String {
    let variable = Regex::new(r"\$\{(?:env:|input:)?([A-Za-z_][A-Za-z0-9_-]*)(?::-([^}]*))?\}")
        .expect("the pattern is valid");
    let value = |found: &Captures| {
        let known = env.get(&found[1]).map(String::as_str).or(found.get(2).map(|default| default.as_str()));
        // A secret is left in its variable: in the middle of an argument it might not be recognised.
        let is_plain = !references::is_secret_name(&found[1]) || !env.contains_key(&found[1]);
        known.filter(|_| is_plain).map_or_else(|| references::to(&found[1].replace('-', "_")), String::from)
    };
    variable.replace_all(text, value).into()
}
