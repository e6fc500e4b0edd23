//! The build script.

mod link_order;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

fn main() -> io::Result<()> {
    // A session's snapshot is good only for the code that made it.
    let mut digest = DefaultHasher::new();
    for source in ["src/engine", "src/protocol"] {
        println!("cargo::rerun-if-changed={source}");
        hash_files(source.as_ref(), &mut digest)?;
    }
    println!("cargo::rustc-env=ENGINE_DIGEST={:x}", digest.finish());
    link_order::apply()
}

fn hash_files(path: &Path, digest: &mut impl Hasher) -> io::Result<()> {
    if !path.is_dir() {
        return fs::read(path).map(|bytes| bytes.hash(digest));
    }
    let mut entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    entries.sort();
    entries.iter().try_for_each(|entry| hash_files(entry, digest))
}
