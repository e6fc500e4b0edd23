//! The files that an argv runs: whether its program is there, and a fingerprint of it and its scripts.

use crate::text;
use crate::tools::files::place::is_credential_name;
use crate::tools::sandbox::{Request, Sight, resolved};
use crate::tools::{CallContext, ToolError};
use sha2::{Digest, Sha256};
use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Programs that run a file which they are given. Version numbers are left off.
const INTERPRETERS: &str = "sh bash dash zsh ksh fish source . python pypy node deno bun tsx ts-node ruby perl php \
    lua Rscript julia java awk gawk sed make pwsh tclsh";

const SCRIPT_EXTENSIONS: &str = "sh bash zsh fish py js mjs cjs ts mts rb pl php lua r jl awk mk ps1";

const SHELL_ONLY: &str =
    "source . export unset set alias eval exec exit ulimit umask type command for if while";

/// A larger file is known by its size and change time, which no command can set back.
const MAX_HASHED_BYTES: u64 = 256 << 10;

/// Checks that `argv` can start, and returns a digest that changes when a file that it runs does.
/// `sight` is the sandbox's without `request`; what it hides is not looked at, so that an error
/// tells the model nothing about it.
pub fn check(
    argv: &[String],
    sight: Option<&Sight>,
    request: &Request,
    cx: &CallContext,
) -> Result<String, ToolError> {
    let Some(name) = argv.first().filter(|name| !name.trim().is_empty()) else {
        return Err(ToolError::new(r#"argv must start with a program, as in ["ls","-l"]."#));
    };
    if matches!(name.split_whitespace().next(), Some("cd" | "pushd" | "popd")) {
        return Err(ToolError::new(
            r#"`cd` is not a program, and every command starts in the work directory. Use absolute paths, or ["sh","-c","cd DIR && ..."]."#,
        ));
    }
    let shown = |path: &Path| sight.is_none_or(|sight| sight.shows(path));
    let requested = |path: &Path| request.write_paths.iter().any(|open| path.starts_with(open));
    let program = if name.contains('/') { Some(cx.work_dir.join(name)) } else { on_path(name, cx) };
    let program = program.ok_or_else(|| missing(name))?;
    let real = resolved(&program).ok_or_else(|| missing(name))?;
    if shown(&real) {
        if !real.is_file() {
            return Err(missing(name));
        }
        if !is_executable(&real) {
            return Err(ToolError(format!(
                "`{name}` is not executable. Run it with its interpreter, or chmod +x it."
            )));
        }
    } else if !requested(&real) {
        return Err(ToolError(format!(
            "`{}` leads outside what the sandbox shows. The user can add its folder to `[sandbox] read`.",
            text::brief(name, 200)
        )));
    }
    let mut files = scripts(argv, cx);
    files.insert(real);
    Ok(fingerprint(files.iter().filter(|file| shown(file) || requested(file))))
}

fn on_path(name: &str, cx: &CallContext) -> Option<PathBuf> {
    let folders = std::env::split_paths(cx.env.get("PATH")?);
    folders.map(|folder| cx.work_dir.join(folder).join(name)).find(|path| is_executable(path))
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.is_file() && found.mode() & 0o111 != 0)
}

fn missing(name: &str) -> ToolError {
    let shown = text::brief(name, 200);
    ToolError(if name.contains(char::is_whitespace) {
        format!(
            r#"There is no program `{shown}`. Give each argument as its own item, as in ["ls","-l"], or a whole command line as ["sh","-c","..."]."#
        )
    } else if listed(SHELL_ONLY, name) || name.contains(['=', '$', '~', '*']) {
        format!(r#"`{shown}` needs a shell: ["sh","-c","..."]."#)
    } else if name.contains('/') {
        format!("There is no file `{shown}`.")
    } else {
        format!("There is no program `{shown}` on PATH. A file in the work directory is `./{shown}`.")
    })
}

/// The resolved files that `argv` names as scripts, also inside a shell's `-c` text. Other files
/// are data: editing one does not change what `git add FILE` or `wc FILE` does.
fn scripts(argv: &[String], cx: &CallContext) -> BTreeSet<PathBuf> {
    let mut scripts = BTreeSet::new();
    let mut folders = vec![cx.work_dir.to_path_buf()];
    let (mut script_expected, mut interpreting, mut previous) = (false, false, String::new());
    for word in argv.iter().flat_map(|argument| words(argument)) {
        if previous == "cd" && folders.len() < 8 {
            folders.push(folders[folders.len() - 1].join(&word));
        }
        let program = word.rsplit('/').next().unwrap_or(&word);
        let unversioned = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        if listed(INTERPRETERS, program) || listed(INTERPRETERS, unversioned) || word == "run" {
            (script_expected, interpreting) = (true, true);
        // What follows a `>` is written, not run.
        } else if previous != ">" {
            for path in folders.iter().map(|folder| folder.join(&word)).filter(|path| path.is_file()) {
                let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
                if script_expected
                    || is_executable(&path)
                    || interpreting && listed(SCRIPT_EXTENSIONS, &extension)
                {
                    scripts.extend(path.canonicalize());
                    script_expected = false;
                }
            }
        }
        previous = word;
    }
    scripts
}

/// The work directory's credential files that `argv` names. The sandbox shows them, since a
/// project's tests may load them; one that is asked for by name is asked about, as any read of it is.
pub fn credentials(argv: &[String], cx: &CallContext) -> BTreeSet<String> {
    let is_credential = |word: &String| {
        Path::new(word).file_name().is_some_and(is_credential_name)
            && resolved(&cx.work_dir.join(word))
                .is_some_and(|path| path.starts_with(&cx.work_dir) && path.is_file())
    };
    argv.iter().flat_map(|argument| words(argument)).filter(is_credential).collect()
}

/// `argument` itself, and its parts if it is a piece of shell or an `--option=value`.
fn words(argument: &str) -> Vec<String> {
    let spaced = argument.replace([';', '&', '|', '(', ')', '<', '`', '='], " ").replace('>', " > ");
    let mut words =
        shlex::split(&spaced).unwrap_or_else(|| spaced.split_whitespace().map(Into::into).collect());
    if words != [argument] {
        words.insert(0, argument.into());
    }
    words
}

fn listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

pub fn fingerprint<'a>(files: impl Iterator<Item = &'a PathBuf>) -> String {
    let mut digest = Sha256::new();
    for file in files {
        let Ok(found) = file.metadata() else { continue };
        digest.update(file.as_os_str().as_bytes());
        digest.update([0]);
        // Files in /proc claim to be empty, and some never end.
        let small = found.is_file() && (1..=MAX_HASHED_BYTES).contains(&found.len());
        digest.update(match small.then(|| std::fs::read(file)) {
            Some(Ok(content)) => Sha256::digest(content),
            _ => Sha256::digest(format!("{} {} {}", found.len(), found.ctime(), found.ctime_nsec())),
        });
    }
    hex::encode(&digest.finalize()[..16])
}
