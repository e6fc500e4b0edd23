//! The secret store: named values in `secrets.json`, encrypted with the key in `secret.key`.
//!
//! Each value is sealed together with its name, so it cannot be moved to another. Every method
//! blocks on the disk, and any process may call them.

use crate::home::{self, Env, Home};
use crate::protocol::{Error, ErrorCode};
use crate::secrets::{self, Secret};
use crate::text;
use base64::prelude::{BASE64_STANDARD, Engine};
use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305 as Cipher, XNonce};
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

const KEY_BYTES: usize = 32;
const NONCE_BYTES: usize = 24;
const MAX_NAME_BYTES: usize = 128;
const MAX_VALUE_BYTES: usize = 16 << 10;

/// By name: the nonce and the ciphertext, in base64.
type Sealed = BTreeMap<String, String>;

#[derive(Clone, Debug)]
pub struct Vault {
    file: PathBuf,
    key: PathBuf,
}

/// What could be read of the store.
#[derive(Default)]
pub struct Contents {
    pub secrets: BTreeMap<String, Secret>,
    /// Why anything is missing, and how to mend it.
    pub problem: Option<Error>,
}

impl Vault {
    pub fn new(home: &Home) -> Self {
        Self { file: home.root.join("secrets.json"), key: home.root.join("secret.key") }
    }

    /// It is replaced whenever a secret changes.
    pub fn path(&self) -> &Path {
        &self.file
    }

    /// The names can be read without the key.
    pub fn names(&self) -> Result<Vec<String>, Error> {
        Ok(self.sealed()?.into_keys().collect())
    }

    /// From here on, the values are masked.
    pub fn open(&self) -> Contents {
        self.sealed()
            .and_then(|sealed| self.unseal(&sealed))
            .unwrap_or_else(|problem| Contents { problem: Some(problem), ..Contents::default() })
    }

    /// The variable `name` if it is set, else the stored secret of that name.
    pub fn look_up(&self, name: &str, env: &Env) -> Result<Option<Secret>, Error> {
        if let Some(value) = env.get(name).filter(|value| !value.trim().is_empty()) {
            return Ok(Some(Secret::new(value)));
        }
        let Some(sealed) = self.sealed()?.remove_entry(name) else { return Ok(None) };
        let Contents { mut secrets, problem } = self.unseal(&[sealed].into())?;
        problem.map_or(Ok(secrets.remove(name)), Err)
    }

    /// Refused while the key is lost or wrong: with a second key, no one key would open them all.
    pub fn set(&self, name: &str, value: &str) -> Result<(), Error> {
        check(name, value)?;
        self.change(|sealed| {
            sealed.remove(name);
            if let Contents { secrets, problem: Some(problem) } = self.unseal(sealed)?
                && secrets.is_empty()
            {
                return Err(problem);
            }
            let cipher = self.cipher()?.map_or_else(|| self.new_cipher(), Ok)?;
            let mut nonce = XNonce::default();
            getrandom::fill(&mut nonce).expect("the system has a source of randomness");
            let secret = Secret::new(value);
            let payload = Payload { msg: secret.expose().as_bytes(), aad: name.as_bytes() };
            let ciphertext = cipher.encrypt(&nonce, payload).expect("the value is short");
            sealed.insert(name.into(), BASE64_STANDARD.encode([&nonce[..], &ciphertext].concat()));
            Ok(())
        })
    }

    /// Whether there was such a secret.
    pub fn remove(&self, name: &str) -> Result<bool, Error> {
        Ok(self.sealed()?.contains_key(name) && self.change(|sealed| Ok(sealed.remove(name).is_some()))?)
    }

    fn change<T>(&self, change: impl FnOnce(&mut Sealed) -> Result<T, Error>) -> Result<T, Error> {
        let _lock = home::lock_beside(&self.file).map_err(cannot("lock", &self.file))?;
        let mut sealed = self.sealed()?;
        let outcome = change(&mut sealed)?;
        let json = serde_json::to_vec_pretty(&sealed).expect("the keys are strings");
        home::replace_file(&self.file, &json).map_err(cannot("write", &self.file))?;
        Ok(outcome)
    }

    fn sealed(&self) -> Result<Sealed, Error> {
        let Some(json) = read(&self.file)? else { return Ok(Sealed::new()) };
        serde_json::from_str(&json).map_err(|error| {
            let (file, line) = (self.file.display(), error.line());
            needs_mending(format!(
                "{file} is damaged at line {line}. Restore it from a backup, or move it away."
            ))
        })
    }

    fn unseal(&self, sealed: &Sealed) -> Result<Contents, Error> {
        let (mut contents, mut unreadable) = (Contents::default(), Vec::new());
        if sealed.is_empty() {
            return Ok(contents);
        }
        let cipher = self.cipher()?;
        for (name, value) in sealed {
            match cipher.as_ref().and_then(|cipher| decrypt(cipher, name, value)) {
                Some(secret) => drop(contents.secrets.insert(name.clone(), secret)),
                None => unreadable.push(name.as_str()),
            }
        }
        let (key, why) =
            (self.key.display(), if cipher.is_some() { "does not fit them" } else { "is missing" });
        contents.problem = (!unreadable.is_empty()).then(|| {
            needs_mending(format!(
                "The stored secrets {} cannot be read, since {key} {why}. Put back the key that they were \
                 stored with. If it is lost, move {} away and enter them again.",
                unreadable.join(", "),
                self.file.display()
            ))
        });
        Ok(contents)
    }

    fn cipher(&self) -> Result<Option<Cipher>, Error> {
        let Some(key) = read(&self.key)? else { return Ok(None) };
        let cipher = hex::decode(key.trim()).ok().and_then(|key| Cipher::new_from_slice(&key).ok());
        cipher.map(Some).ok_or_else(|| {
            let (key, digits) = (self.key.display(), KEY_BYTES * 2);
            needs_mending(format!(
                "{key} is damaged: it should hold {digits} hexadecimal digits. Restore it from a backup, or \
                 move it away."
            ))
        })
    }

    fn new_cipher(&self) -> Result<Cipher, Error> {
        let key = secrets::random_hex(KEY_BYTES) + "\n";
        home::replace_file(&self.key, key.as_bytes()).map_err(cannot("write", &self.key))?;
        self.cipher()?.ok_or_else(|| cannot("read", &self.key)(io::ErrorKind::NotFound.into()))
    }
}

fn decrypt(cipher: &Cipher, name: &str, sealed: &str) -> Option<Secret> {
    let bytes = BASE64_STANDARD.decode(sealed).ok()?;
    let (nonce, msg) = bytes.split_first_chunk::<NONCE_BYTES>()?;
    let value = cipher.decrypt(&XNonce::from(*nonce), Payload { msg, aad: name.as_bytes() }).ok()?;
    Some(Secret::new(str::from_utf8(&value).ok()?))
}

/// Neither is quoted, since the two may have been swapped.
fn check(name: &str, value: &str) -> Result<(), Error> {
    check_name(name)?;
    if value.trim().is_empty() || value.len() > MAX_VALUE_BYTES {
        return Err(Error::bad_request(format!(
            "A secret cannot be empty, or over {} KiB.",
            MAX_VALUE_BYTES >> 10
        )));
    }
    Ok(())
}

pub fn check_name(name: &str) -> Result<(), Error> {
    if name.len() > MAX_NAME_BYTES || crate::config::VariableName::try_from(name.to_owned()).is_err() {
        return Err(Error::bad_request(format!(
            "A secret is named like a variable, such as MY_API_KEY, in up to {MAX_NAME_BYTES} characters."
        )));
    }
    Ok(())
}

fn read(path: &Path) -> Result<Option<String>, Error> {
    match std::fs::read(path) {
        Ok(bytes) => Ok(Some(text::from_file(&bytes))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(cannot("read", path)(error)),
    }
}

fn cannot(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::new(ErrorCode::Storage, format!("Errand cannot {verb} {}: {error}", path.display()))
}

fn needs_mending(message: String) -> Error {
    Error::new(ErrorCode::Conflict, message)
}
