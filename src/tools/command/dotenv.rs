//! A project's `.env` files. Its tests may need them, so commands can read them; what they hold
//! is masked instead.

use crate::secrets::Secret;
use crate::tools::files::disk;
use std::io::Read;
use std::path::Path;

const FILES: &str =
    ".env .env.local .env.development .env.development.local .env.production .env.production.local";
const SECRET_NAMES: [&str; 4] = ["KEY", "TOKEN", "SECRET", "PASS"];
const MAX_BYTES: u64 = 16 << 10;

/// A value without both letters and digits, such as `development`, would garble ordinary text.
pub fn learn_secrets(work_dir: &Path) {
    for file in FILES.split(' ').filter_map(|name| disk::open(&work_dir.join(name)).ok()) {
        let mut bytes = Vec::new();
        let _ = file.take(MAX_BYTES).read_to_end(&mut bytes);
        for (name, value) in crate::text::from_file(&bytes).lines().filter_map(|line| line.split_once('=')) {
            let value = value.split(" #").next().unwrap_or_default().trim().trim_matches(['"', '\'']);
            let url = url::Url::parse(value).ok();
            let is_named = SECRET_NAMES.iter().any(|word| name.to_uppercase().contains(word));
            let secret = url.as_ref().and_then(url::Url::password).or(is_named.then_some(value));
            let looks_random =
                |value: &&str| value.contains(char::is_numeric) && value.contains(char::is_alphabetic);
            if let Some(secret) = secret.filter(looks_random) {
                Secret::new(secret);
            }
        }
    }
}
