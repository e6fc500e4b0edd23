//! Completing `/commands`, their arguments and `@files`.

use super::layout::{self, Row};
use crate::frontends::commands::Command;
use crate::protocol::ModelName;
use std::path::{Path, PathBuf};

/// The commands that only a terminal has.
pub const OWN_COMMANDS: [(&str, &str); 1] = [("quit", "Leave; a task in progress goes on")];

const MAX_OFFERS: usize = 50;
const MAX_FILES: usize = 100_000;

/// What is to be looked for on the disk.
#[derive(Clone, Debug, PartialEq)]
pub enum Listing {
    /// All below a directory that is not ignored.
    Files(PathBuf),
    /// The directories in one.
    Folders(PathBuf),
}

impl Listing {
    /// Blocks on the disk. A directory's name ends in a slash.
    pub fn read(&self) -> Vec<String> {
        let (Self::Files(root) | Self::Folders(root)) = self;
        let mut walk = ignore::WalkBuilder::new(root);
        match self {
            Self::Files(_) => {
                walk.hidden(false).same_file_system(true).filter_entry(|it| it.file_name() != ".git")
            }
            Self::Folders(_) => walk.standard_filters(false).follow_links(true).max_depth(Some(1)),
        };
        let name = |entry: ignore::DirEntry| {
            let name = entry.path().strip_prefix(root).ok()?.to_str().filter(|name| !name.is_empty())?;
            match entry.file_type()?.is_dir() {
                true => Some(format!("{name}/")),
                false => matches!(self, Self::Files(_)).then(|| name.into()),
            }
        };
        walk.build().flatten().filter_map(name).take(MAX_FILES).collect()
    }
}

/// What there is to choose from.
pub struct Sources<'a> {
    pub dir: &'a Path,
    pub user: &'a Path,
    pub skills: &'a [(String, String)],
    pub models: &'a [(ModelName, Option<u64>)],
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Command,
    Argument,
    File,
}

#[derive(Default)]
pub struct Completion {
    pub kind: Kind,
    /// What an offer replaces. It ends at the cursor.
    pub word: String,
    /// Each with a remark.
    offers: Vec<(String, String)>,
    pub selected: Option<usize>,
    listing: Option<Listing>,
    /// What was found for it, each in lower case too.
    listed: Vec<(String, String)>,
}

impl Completion {
    pub fn is_open(&self) -> bool {
        !self.offers.is_empty()
    }

    pub fn close(&mut self) {
        self.offers.clear();
    }

    pub fn step(&mut self, step: isize) {
        self.selected = layout::stepped(self.selected, step, self.offers.len());
    }

    pub fn rows(&self, width: usize, height: usize) -> Vec<Row> {
        layout::menu(&self.offers, self.selected, width, height)
    }

    /// What takes the place of the word.
    pub fn chosen(&self) -> String {
        let offer = &self.offers[self.selected.unwrap_or(0)].0;
        match self.kind {
            Kind::Argument => offer.clone(),
            Kind::File if offer.ends_with('/') && !offer.contains(' ') => format!("@{offer}"),
            Kind::File if offer.contains(' ') => format!("\"{offer}\" "),
            Kind::File | Kind::Command => format!("{offer} "),
        }
    }

    /// Whether it is the listing that is wanted now.
    pub fn take_listing(&mut self, listing: &Listing, names: Vec<String>) -> bool {
        let is_wanted = self.listing.as_ref() == Some(listing);
        if is_wanted {
            self.listed = names.into_iter().map(|name| (name.to_lowercase(), name)).collect();
        }
        is_wanted
    }

    /// Makes its offers for what precedes the cursor. Returns a listing that it needs to make more.
    pub fn update(&mut self, before: &str, is_first_line: bool, sources: &Sources) -> Option<Listing> {
        let last_word = before.rsplit(char::is_whitespace).next().unwrap_or_default();
        let command = before.split_once(' ').and_then(|(name, rest)| Some((Command::parse(name)?.0, rest)));
        let (mut listing, mut offers) = (None, Vec::new());
        let mut list = |wanted: Listing| {
            if self.listing.as_ref() != Some(&wanted) {
                self.listed.clear();
            }
            listing = Some(wanted);
        };
        let (kind, word) = match command.filter(|_| is_first_line) {
            Some((Command::Cd, path)) => {
                let (parent, start) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
                list(Listing::Folders(
                    sources.dir.join(crate::home::expand_tilde(parent.as_ref(), sources.user)),
                ));
                let names = self.listed.iter().map(|(_, name)| name.as_str());
                offers =
                    starting(names.filter(|name| start.starts_with('.') || !name.starts_with('.')), start);
                offers.sort();
                (Kind::Argument, start)
            }
            Some((Command::Model, start)) => {
                let names = sources.models.iter().map(|(name, _)| name.as_str());
                let matching = std::iter::once("auto").chain(names).filter(|name| name.contains(start));
                offers = starting(matching, "");
                (Kind::Argument, start)
            }
            Some((command, start)) => {
                offers = starting(command.words().iter().copied(), start);
                (Kind::Argument, start)
            }
            None if is_first_line && before == last_word && before.starts_with('/') => {
                offers = commands(&before.to_lowercase(), sources.skills);
                (Kind::Command, before)
            }
            None => {
                if let Some(query) = last_word.strip_prefix('@') {
                    list(Listing::Files(sources.dir.into()));
                    offers = files(&self.listed, &query.to_lowercase());
                }
                (Kind::File, last_word)
            }
        };
        // Enter sends an argument as it is typed, unless an offer has been picked.
        (self.kind, self.word, self.offers) = (kind, word.into(), offers);
        self.selected = (kind != Kind::Argument).then_some(0);
        let earlier = std::mem::replace(&mut self.listing, listing.clone());
        listing.filter(|listing| Some(listing) != earlier.as_ref())
    }
}

fn starting<'a>(names: impl Iterator<Item = &'a str>, start: &str) -> Vec<(String, String)> {
    let start = start.to_lowercase();
    names
        .filter(|name| name.to_lowercase().starts_with(&start))
        .map(|name| (name.into(), String::new()))
        .collect()
}

fn commands(typed: &str, skills: &[(String, String)]) -> Vec<(String, String)> {
    let shared = Command::ALL.iter().map(|command| (command.name(), command.about()));
    let skills = skills.iter().map(|(name, about)| (name.as_str(), about.as_str()));
    let offer = |(name, about)| (format!("/{name}"), crate::text::brief(about, 200));
    let mut offers: Vec<_> = shared.chain(OWN_COMMANDS).chain(skills).map(offer).collect();
    offers.retain(|(name, _)| name.starts_with(typed));
    offers.sort_by_key(|(name, _)| name != typed);
    offers
}

/// Those whose name starts with the query come first, and those that only have its letters last.
fn files(listed: &[(String, String)], query: &str) -> Vec<(String, String)> {
    let rank = |path: &str| {
        let name = path.trim_end_matches('/').rsplit('/').next().unwrap_or(path);
        let mut letters = path.chars();
        query.chars().all(|wanted| letters.any(|letter| letter == wanted)).then(|| {
            let is_hidden = path.starts_with('.');
            (!name.starts_with(query), !name.contains(query), !path.contains(query), is_hidden, path.len())
        })
    };
    let others = listed.iter().filter(|(lower, _)| !(lower == query && query.ends_with('/')));
    let mut ranked: Vec<_> = others.filter_map(|(lower, path)| Some((rank(lower)?, path))).collect();
    if ranked.len() > MAX_OFFERS {
        ranked.select_nth_unstable(MAX_OFFERS);
        ranked.truncate(MAX_OFFERS);
    }
    ranked.sort_unstable();
    ranked.into_iter().map(|(_, path)| (path.clone(), String::new())).collect()
}
