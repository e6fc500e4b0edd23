//! Changing the providers, models and MCP servers in `config.toml`, and leaving the rest of it as it was typed.

use super::{Config, ProviderConfig};
use crate::protocol::{Error, ErrorCode, McpServer, ModelChoice};
use crate::{home, text};
use serde::Serialize;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use toml_edit::{Array, ArrayOfTables, DocumentMut, InlineTable, Item, RawString, Table, TableLike, Value};

/// Follows the comments that end a model until the file is rendered. No TOML holds it.
const MODEL_END: char = '\0';

/// The file, locked against other edits until this is dropped. Opening and saving block.
pub struct Edit {
    path: PathBuf,
    original: Vec<u8>,
    document: DocumentMut,
    /// What stood above each table, up to its last blank line, by the table's position. It is not
    /// about that table, so it stays put when the table moves or goes.
    loose_comments: Vec<(isize, String)>,
    _lock: std::fs::File,
}

impl Edit {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let _lock = home::lock_beside(path).map_err(|error| unusable(path, &error))?;
        let original = read(path)?;
        let source = text::from_file(&original);
        if source.contains(char::REPLACEMENT_CHARACTER) && str::from_utf8(&original).is_err() {
            return Err(unusable(
                path,
                &"it is not UTF-8, so its comments would be garbled. Save it as UTF-8.",
            ));
        }
        Config::parse(&source, path).map_err(|error| {
            Error::new(ErrorCode::Conflict, format!("Mend the configuration first: {error}"))
        })?;
        let mut document: DocumentMut = source.parse().map_err(|error| unusable(path, &error))?;
        bind_closing_comments(&mut document);
        let mut loose_comments = Vec::new();
        each_header(&mut document, &mut |table| {
            let (Some(position), above) = (table.position(), above(table)) else { return };
            let mut lines: Vec<_> = above.split_inclusive('\n').collect();
            let Some(blank) = lines.iter().rposition(|line| is_blank(line)) else {
                return;
            };
            table.decor_mut().set_prefix(lines.split_off(blank + 1).concat());
            loose_comments.push((position, lines.concat()));
        });
        loose_comments.sort();
        Ok(Self { path: path.into(), original, document, loose_comments, _lock })
    }

    /// The configuration as it would be after saving.
    pub fn config(&self) -> Result<Config, Error> {
        Config::parse(&self.render(), &self.path).map_err(|error| match error {
            super::ConfigError::Invalid { problem, .. } => {
                Error::bad_request(format!("That is not valid: {problem}"))
            }
            error => Error::bad_request(error.to_string()),
        })
    }

    /// Sets the provider's preset, kind, address and key name. Its other keys stay.
    pub fn put_provider(&mut self, name: &str, entry: &ProviderConfig) {
        let provider = self.entry_in("providers", name);
        set(provider, "preset", entry.preset.clone());
        set(provider, "kind", entry.kind.map(word));
        let written =
            provider.get("base_url").and_then(Item::as_str).and_then(|url| url.to_owned().try_into().ok());
        if written != entry.base_url {
            set(provider, "base_url", entry.base_url.as_ref().map(|url| url.0.to_string()));
        }
        set(provider, "api_key_env", entry.api_key_env.as_ref().map(|variable| variable.0.clone()));
        set(provider, "own_secret", entry.own_secret.as_ref().map(|variable| variable.0.clone()));
    }

    pub fn remove_provider(&mut self, name: &str) {
        if let Some(providers) = self.document.get_mut("providers") {
            table_of(providers).remove(name);
        }
    }

    /// Replaces all of the server's keys.
    pub fn put_mcp_server(&mut self, name: &str, server: &McpServer) {
        let inline =
            server.serialize(toml::ser::ValueSerializer::new(&mut String::new())).map(|text| text.parse());
        let Ok(Ok(Value::InlineTable(keys))) = inline else {
            unreachable!("an entry is a table of TOML's types")
        };
        let table = self.entry_in("mcp", name);
        table.clear();
        for (key, value) in keys {
            table.insert(&key, toml_edit::value(value.decorated(" ", "")));
        }
    }

    pub fn remove_mcp_server(&mut self, name: &str) {
        if let Some(servers) = self.document.get_mut("mcp") {
            table_of(servers).remove(name);
        }
    }

    /// The table `[section.name]`, which is made if need be.
    fn entry_in(&mut self, section: &str, name: &str) -> &mut dyn TableLike {
        let entries = self.document.entry(section).or_insert_with(|| {
            let mut entries = Table::new();
            entries.set_implicit(true);
            entries.into()
        });
        let new = if entries.is_table() { toml_edit::table() } else { InlineTable::new().into() };
        table_of(table_of(entries).entry(name).or_insert(new))
    }

    /// Makes these the models, in this order. One that was there keeps its other keys and comments.
    pub fn put_models(&mut self, wanted: &[ModelChoice]) -> Result<(), Error> {
        match self.document.entry("models").or_insert_with(toml_edit::array) {
            Item::ArrayOfTables(tables) => {
                let mut positions = tables.iter().filter_map(Table::position).collect::<Vec<_>>().into_iter();
                let mut arranged = arrange(tables.iter(), wanted);
                for table in &mut arranged {
                    // With no position, a table follows the one before it.
                    table.set_position(positions.next());
                    each_header(table, &mut |inner| inner.set_position(None));
                }
                *tables = ArrayOfTables::from_iter(arranged);
            }
            inline => {
                let Some(array) = inline.as_array_mut() else { return Ok(()) };
                let names = array.iter().filter_map(|model| model.as_inline_table()?.get("name")?.as_str());
                if !names.eq(wanted.iter().map(|model| model.name.as_str())) && has_comments(array) {
                    let why = "`models` is an inline list with comments, which would end up beside the wrong \
                               models. Write each model as a [[models]] table, or change the list by hand.";
                    return Err(unusable(&self.path, &why));
                }
                let arranged = arrange(array.iter().filter_map(Value::as_inline_table), wanted);
                Array::clear(array);
                arranged.into_iter().for_each(|table| array.push_formatted(table.into()));
            }
        }
        Ok(())
    }

    pub fn save(&self) -> Result<(), Error> {
        self.config()?;
        if read(&self.path)? != self.original {
            let message =
                format!("{} was changed by something else just now. Try again.", self.path.display());
            return Err(Error::new(ErrorCode::Conflict, message));
        }
        let line_end = if self.original.contains(&b'\r') { "\r\n" } else { "\n" };
        let text = self.render().replace('\n', line_end);
        super::check_size(text.len())
            .and_then(|()| home::replace_file(&self.path, text.as_bytes()))
            .map_err(|error| unusable(&self.path, &error))
    }

    fn render(&self) -> String {
        let (mut document, mut positions) = (self.document.clone(), Vec::new());
        each_header(&mut document, &mut |table| positions.extend(table.position()));
        for (position, comment) in self.loose_comments.iter().rev() {
            match positions.iter().filter(|&later| later >= position).min() {
                next if next != Some(position) && comment.trim().is_empty() => {}
                Some(&next) => each_header(&mut document, &mut |table| {
                    if table.position() == Some(next) {
                        let above = format!("{comment}{}", above(table));
                        table.decor_mut().set_prefix(above);
                    }
                }),
                None => {
                    let trailing = format!("{comment}{}", document.trailing().as_str().unwrap_or_default());
                    document.set_trailing(trailing);
                }
            }
        }
        // Without a blank line, those comments would next be read as the following table's.
        let spaced = |text: String, rest: &str| {
            let touches = rest.trim_start_matches([' ', '\t']).starts_with(['#', '[']);
            text + if touches { "\n\n" } else { "\n" } + rest
        };
        let (text, end) = (document.to_string(), format!("{MODEL_END}\n"));
        let mut pieces = text.split(end.as_str());
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(first, spaced)
    }
}

/// The parser gives the comments that end a model, up to a blank line, to the table after it.
/// This hangs them on the model's last value, so that they move and go with it.
fn bind_closing_comments(document: &mut DocumentMut) {
    const END: isize = isize::MAX;
    let trailing = document.trailing().as_str().unwrap_or_default().to_owned();
    let mut gaps = BTreeMap::from([(END, format!("{trailing}\n\n"))]);
    each_header(document, &mut |table| {
        gaps.extend(table.position().map(|position| (position, above(table))))
    });
    let mut taken = BTreeMap::new();
    let mut bind = |table: &mut Table| {
        let next = table.position().and_then(|position| gaps.range(position + 1..).next());
        let (Some((&next, gap)), Some(last)) = (next, last_value(table)) else { return };
        let comments: String = gap.split_inclusive('\n').take_while(|line| !is_blank(line)).collect();
        if let Some(lines) = comments.strip_suffix('\n').filter(|_| comments.len() < gap.len()) {
            let suffix = format!("{}\n{lines}{MODEL_END}", raw(last.decor().suffix()));
            last.decor_mut().set_suffix(suffix);
            taken.insert(next, comments.len());
        }
    };
    if let Some(models) = document.get_mut("models").and_then(Item::as_array_of_tables_mut) {
        for model in models.iter_mut() {
            bind(model);
            each_header(model, &mut bind);
        }
    }
    each_header(document, &mut |table| {
        if let Some(&length) = table.position().and_then(|position| taken.get(&position)) {
            let rest = above(table).split_off(length);
            table.decor_mut().set_prefix(rest);
        }
    });
    if let Some(&length) = taken.get(&END) {
        document.set_trailing(trailing.get(length..).unwrap_or_default());
    }
}

/// The last value under the table's own header.
fn last_value(table: &mut Table) -> Option<&mut Value> {
    let values = table.iter_mut().filter_map(|(_, item)| match item {
        Item::Table(inner) => {
            if inner.is_dotted() {
                last_value(inner)
            } else {
                None
            }
        }
        item => item.as_value_mut(),
    });
    values.last()
}

fn has_comments(array: &Array) -> bool {
    let around = array.iter().flat_map(|value| [value.decor().prefix(), value.decor().suffix()]);
    around.chain([Some(array.trailing())]).any(|text| raw(text).contains('#'))
}

fn is_blank(line: &str) -> bool {
    line.trim_start_matches([' ', '\t']) == "\n"
}

fn raw(text: Option<&RawString>) -> &str {
    text.and_then(RawString::as_str).unwrap_or_default()
}

fn arrange<'a, T: TableLike + Clone + Default + 'a>(
    present: impl Iterator<Item = &'a T>,
    wanted: &[ModelChoice],
) -> Vec<T> {
    let by_name: std::collections::HashMap<_, _> =
        present.filter_map(|table| Some((table.get("name")?.as_str()?, table))).collect();
    let table = |model: &ModelChoice| {
        let mut table = by_name.get(model.name.as_str()).copied().cloned().unwrap_or_default();
        set(&mut table, "name", Some(model.name.to_string()));
        if let Some(tier) = model.tier {
            set(&mut table, "tier", Some(word(tier)));
        }
        table
    };
    wanted.iter().map(table).collect()
}

/// Keeps the comments around a value that changes, and the spelling of one that does not.
fn set(table: &mut dyn TableLike, key: &str, text: Option<String>) {
    match (table.get_mut(key).and_then(Item::as_value_mut), text) {
        (Some(old), Some(text)) if old.as_str() == Some(&text) => {}
        (Some(old), Some(text)) => {
            let decor = old.decor().clone();
            *old = text.into();
            *old.decor_mut() = decor;
        }
        (None, Some(text)) => drop(table.insert(key, toml_edit::value(text))),
        (_, None) => drop(table.remove(key)),
    }
}

/// Visits every table below this one that has a `[header]` line.
fn each_header(table: &mut Table, visit: &mut dyn FnMut(&mut Table)) {
    for (_, item) in table.iter_mut() {
        let inner = match item {
            Item::Table(table) => vec![table],
            Item::ArrayOfTables(tables) => tables.iter_mut().collect(),
            _ => Vec::new(),
        };
        for table in inner {
            if !table.is_implicit() && !table.is_dotted() {
                visit(table);
            }
            each_header(table, visit);
        }
    }
}

fn above(table: &Table) -> String {
    raw(table.decor().prefix()).into()
}

fn table_of(item: &mut Item) -> &mut dyn TableLike {
    item.as_table_like_mut().expect("the file was checked when it was opened")
}

fn word(value: impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().into()
}

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    super::read(path).map_err(|error| unusable(path, &error))
}

fn unusable(path: &Path, error: &dyn std::fmt::Display) -> Error {
    Error::new(ErrorCode::Conflict, format!("Errand cannot change {}: {error}", path.display()))
}
