//! Reading the folder of tools. One that is broken is found all the same, with the reason.

use super::manifest::{self, Manifest};
use super::packs;
use crate::home::Home;
use crate::protocol::SourceFile;
use crate::tools::revision::check_name;
use crate::tools::survey::{self, Survey};
use crate::{secrets, text};
use std::path::{Path, PathBuf};

const MAX_SOURCE_FILES: usize = 20;
const MAX_SOURCE_BYTES: u64 = 256 << 10;

#[derive(Clone, Debug)]
pub struct Found {
    pub name: String,
    pub pack: Option<String>,
    /// With links resolved, like `bundle`.
    pub folder: PathBuf,
    /// All that its script may read: its own folder, or its pack's.
    pub(super) bundle: PathBuf,
    /// The error is a whole sentence.
    pub(super) manifest: Result<Manifest, String>,
}

pub fn scan(home: &Home) -> (Survey, Vec<Found>) {
    let (mut survey, folders) = Survey::of(&home.tools());
    let mut found = Vec::new();
    for (name, folder) in folders {
        match name.strip_prefix(packs::PREFIX) {
            Some(pack) => {
                survey.watch(&folder);
                found.extend(in_pack(pack, &folder, |path| survey.watch(path)));
            }
            None => {
                survey.watch(&folder.join(manifest::FILE));
                found.push(Found::at(name, None, &folder, &folder));
            }
        }
    }
    (survey, found)
}

/// A folder with no manifest is the pack's own business, such as code that its tools share.
pub fn in_pack(pack: &str, root: &Path, mut watch: impl FnMut(&Path)) -> Vec<Found> {
    let tools = survey::folders_in(root).into_iter().filter_map(|(name, folder)| {
        watch(&folder.join(manifest::FILE));
        let name = format!("{}{pack}_{name}", packs::PREFIX);
        folder.join(manifest::FILE).exists().then(|| Found::at(name, Some(pack.into()), &folder, root))
    });
    tools.collect()
}

impl Found {
    fn at(name: String, pack: Option<String>, folder: &Path, bundle: &Path) -> Self {
        let [folder, bundle] =
            [folder, bundle].map(|path| path.canonicalize().unwrap_or_else(|_| path.into()));
        let mut found = Self { name, pack, folder, bundle, manifest: Err(String::new()) };
        found.manifest = found.read();
        found
    }

    /// The manifest as it is now.
    pub(super) fn read(&self) -> Result<Manifest, String> {
        let path = self.folder.join(manifest::FILE);
        check_name("tool", &self.name).map_err(|error| error.message)?;
        match &self.pack {
            Some(pack) => packs::check_name(pack).map_err(|error| error.message)?,
            None if is_single(&self.name) => {}
            None => {
                return Err(format!(
                    "Cannot use {}: its name must begin with script_ or api_.",
                    self.folder.display()
                ));
            }
        }
        let checked = |manifest: Manifest| manifest.check(&self.name).map(|()| manifest);
        manifest::read(&path)
            .and_then(checked)
            .map_err(|why| format!("Cannot use {}: {why}.", path.display()))
    }

    /// What it is for, or why it cannot be used.
    pub fn description(&self) -> Result<&str, &str> {
        self.manifest.as_ref().map(|manifest| manifest.description.as_str()).map_err(String::as_str)
    }

    /// What it runs or where it sends to, on one line.
    pub fn action(&self) -> String {
        match &self.manifest {
            Ok(Manifest { script: Some(script), .. }) => {
                let network = script.network.then(|| ", with network".to_owned());
                let paths = script.write_paths.iter().map(|path| format!(", writing {path}"));
                format!(
                    "runs {}{}",
                    script.command.join(" "),
                    network.into_iter().chain(paths).collect::<String>()
                )
            }
            Ok(Manifest { api: Some(api), .. }) => format!("sends {}", api.line()),
            _ => String::new(),
        }
    }

    pub(super) fn source(&self) -> Vec<SourceFile> {
        let read = |path: PathBuf| {
            path.symlink_metadata()
                .ok()
                .filter(|found| found.is_file() && found.len() <= MAX_SOURCE_BYTES)?;
            let text =
                Some(text::from_file(&std::fs::read(&path).ok()?)).filter(|text| !text.contains('\0'))?;
            let name = path.strip_prefix(&self.folder).ok()?.display().to_string();
            Some(SourceFile { name, text: secrets::mask(&text).into() })
        };
        survey::files_in(&self.folder, MAX_SOURCE_FILES).into_iter().filter_map(read).collect()
    }
}

/// Whether it is the name of a tool outside any pack.
pub fn is_single(name: &str) -> bool {
    ["script_", "api_"].iter().any(|prefix| name.strip_prefix(prefix).is_some_and(|rest| !rest.is_empty()))
}
