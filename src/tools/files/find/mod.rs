//! `find_files`: listing a folder, matching names, and searching contents.

mod results;
mod search;
mod walk;

use super::place::{Place, Scope, Zone, is_credential_name, label, need_to_look, one_line};
use crate::engine::tool::{Class, Output, Plan, Touches};
use crate::tools::{CallContext, Tool, ToolError, blocking};
use globset::{GlobBuilder, GlobSet};
use ignore::DirEntry;
use results::{Results, Skip};
use search::Search;
use std::path::Path;
use walk::Walk;

/// Parsed, a class such as `\w` takes thousands of bytes.
const MAX_PATTERN_BYTES: usize = 16 << 10;

pub struct FindFiles;

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    mode: Mode,
    /// Folder, or one file to search; default: work directory
    dir: Option<String>,
    /// A glob, or for search a regex; (?i) ignores case
    pattern: Option<String>,
    /// Only these files, e.g. *.{rs,md} or !tests/**
    glob: Option<String>,
}

#[derive(Clone, Copy, PartialEq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Mode {
    List,
    Glob,
    Search,
}

impl Tool for FindFiles {
    type Args = Args;
    const NAME: &'static str = "find_files";
    const DESCRIPTION: &'static str =
        "List a folder, find files by name (glob) or search their contents. Honours .gitignore.";
    const CLASS: Class = Class::ReadOnly;

    fn plan(&self, args: &Args, cx: &CallContext) -> Result<Plan, ToolError> {
        let Query { root, regex, .. } = Query::new(args, cx)?;
        let verb = if regex.is_some() { "Search" } else { "List" };
        let title = match given(&args.pattern).or(given(&args.glob)) {
            Some(pattern) => format!("{} in {}", label(pattern), label(&root.shown)),
            None => label(&root.shown),
        };
        let need = need_to_look(<Self as Tool>::NAME, verb, [&root], cx);
        Ok(Plan { title, need, touches: Touches::Unstamped })
    }

    async fn run(&self, args: Args, cx: &CallContext) -> Result<Output, ToolError> {
        let cx = cx.clone();
        blocking(move || {
            let query = Query::new(&args, &cx)?;
            cx.check_cleared(&need_to_look(<Self as Tool>::NAME, "Search", [&query.root], &cx))?;
            query.answer(&cx).map(Output::text)
        })
        .await
    }
}

/// Some models fill every optional argument, with an empty string if need be.
fn given(argument: &Option<String>) -> Option<&str> {
    argument.as_deref().filter(|text| !text.is_empty())
}

struct Query {
    mode: Mode,
    root: Place,
    filters: Vec<Filter>,
    regex: Option<grep_regex::RegexMatcher>,
}

impl Query {
    fn new(args: &Args, cx: &CallContext) -> Result<Self, ToolError> {
        let root = Scope::from(cx).resolve(given(&args.dir).unwrap_or("."))?;
        let (pattern, glob) = (given(&args.pattern), given(&args.glob));
        if pattern.into_iter().chain(glob).any(|text| text.len() > MAX_PATTERN_BYTES) {
            return Err(ToolError(format!("A regex or a glob has at most {} KiB.", MAX_PATTERN_BYTES >> 10)));
        }
        let (regex, globs) = match (args.mode, pattern) {
            (Mode::Search, Some(pattern)) => (Some(search::compile(pattern)?), [glob, None]),
            (Mode::Search, None) => return Err(ToolError::new("search needs a pattern: a regex.")),
            (Mode::Glob, None) if glob.is_none() => {
                return Err(ToolError::new("glob needs a pattern, such as *.rs or src/**/*.md."));
            }
            _ => (None, [glob, pattern]),
        };
        let filters = globs.into_iter().flatten().map(|glob| Filter::new(glob, &root.path));
        Ok(Self { mode: args.mode, filters: filters.collect::<Result<_, _>>()?, root, regex })
    }

    fn answer(&self, cx: &CallContext) -> Result<String, ToolError> {
        match &self.root.metadata {
            None => return Err(self.root.missing()),
            Some(found) if found.is_dir() || found.is_file() => {}
            Some(_) => return Err(self.root.error("neither a folder nor a regular file.")),
        }
        let results = Results::new(cx.output_bytes);
        let depth = (self.mode == Mode::List).then_some(1);
        Walk { root: &self.root, depth, results: &results, cx }.visit(|| {
            let (mut search, results) = (self.regex.clone().map(Search::new), &results);
            move |entry: &DirEntry| self.consider(entry, search.as_mut(), results, cx)
        });
        if cx.cancel.is_cancelled() {
            return Err(ToolError::new("The search was cancelled."));
        }
        Ok(results.render(if self.mode == Mode::List { "Nothing to list" } else { "No matches" }))
    }

    fn consider(&self, entry: &DirEntry, search: Option<&mut Search>, results: &Results, cx: &CallContext) {
        let (path, Some(kind)) = (entry.path(), entry.file_type()) else { return };
        let is_root = entry.depth() == 0;
        if kind.is_dir() && (is_root || self.mode != Mode::List) {
            return;
        }
        let inside = if is_root {
            Path::new(entry.file_name())
        } else {
            path.strip_prefix(&self.root.path).unwrap_or(path)
        };
        if !self.filters.iter().all(|filter| filter.admits(inside)) {
            return;
        }
        let shown = || Scope::from(cx).show(path);
        match search {
            None if self.mode == Mode::List => {
                let mark = if kind.is_dir() { "/" } else { "" };
                results.add(path, format!("{}{mark}\n", one_line(&inside.to_string_lossy())));
            }
            None => results.add(path, shown() + "\n"),
            Some(_) if !kind.is_file() => {}
            Some(_)
                if self.root.zone != Zone::Credential
                    && !is_root
                    && is_credential_name(entry.file_name()) =>
            {
                results.skip(Skip::Credential);
            }
            Some(search) => match search.file(path, is_root, cx) {
                Ok(Some(lines)) if lines.is_empty() => {}
                Ok(Some(lines)) => results.add(path, format!("{}\n{lines}", shown())),
                Ok(None) if is_root => results.skip(Skip::Binary),
                Ok(None) => {}
                Err(_) => results.skip(Skip::Unreadable),
            },
        }
    }
}

/// A glob as `.gitignore` means it: without a slash, it matches a name at any depth.
struct Filter {
    glob: GlobSet,
    negated: bool,
}

impl Filter {
    fn new(glob: &str, root: &Path) -> Result<Self, ToolError> {
        let (negated, glob) = glob.strip_prefix('!').map_or((false, glob), |rest| (true, rest));
        let inside = Path::new(glob).strip_prefix(root).ok().and_then(Path::to_str);
        let mut pattern = match inside.or(glob.strip_prefix("./")) {
            Some(inside) => inside.to_owned(),
            None if ["/", "~/", "../"].iter().any(|start| glob.starts_with(start)) => {
                return Err(ToolError::new("A glob is relative to dir: name the folder there."));
            }
            None if glob.trim_end_matches('/').contains('/') => glob.to_owned(),
            None => format!("**/{glob}"),
        };
        if pattern.ends_with('/') {
            pattern += "**";
        }
        let built = GlobBuilder::new(&pattern).literal_separator(true).empty_alternates(true).build();
        // A lone glob's matcher panics where a set reports that it is too complex.
        let glob = built.and_then(|glob| GlobSet::new([glob]));
        Ok(Self {
            glob: glob.map_err(|error| ToolError(format!("Invalid glob: {}.", error.kind())))?,
            negated,
        })
    }

    /// Excluding a folder excludes what is in it.
    fn admits(&self, path: &Path) -> bool {
        if self.negated {
            !path.ancestors().any(|part| !part.as_os_str().is_empty() && self.glob.is_match(part))
        } else {
            self.glob.is_match(path)
        }
    }
}
