//! Having an Ollama server download a model, with `POST /api/pull`.

use super::classify::Fault;
use super::framing::{Framer, Framing};
use super::provider::Provider;
use crate::config::{HttpUrl, NetworkConfig, ProviderConfig};
use crate::home::Env;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::time::Duration;

/// Nothing is reported while a download's digest is checked, which takes minutes on a slow disk.
const SILENCE: Duration = Duration::from_secs(900);

pub struct Ollama(Provider);

/// The bytes are those of all the layers that have been announced so far.
pub struct Progress<'a> {
    pub status: &'a str,
    pub completed: u64,
    pub total: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Line {
    status: String,
    digest: Option<String>,
    total: u64,
    /// Left out until some of the layer has come.
    completed: u64,
    /// A failure comes as a line, under status 200.
    error: Option<String>,
}

impl Ollama {
    /// Every error here is for a person.
    pub fn at(url: &str, network: &NetworkConfig) -> Result<Self, String> {
        let base_url =
            HttpUrl::try_from(url.to_owned()).map_err(|problem| format!("The address: {problem}."))?;
        let entry = ProviderConfig { base_url: Some(base_url), ..ProviderConfig::default() };
        Provider::new("ollama", &entry, network, &Env::new()).map(Self)
    }

    pub async fn is_running(&self) -> bool {
        self.0.look_up(self.0.wire.listing_route()).await.is_ok_and(|tags| tags["models"].is_array())
    }

    /// Dropping the future stops the download, and Ollama resumes it at the next pull.
    pub async fn pull(&self, model: &str, mut report: impl FnMut(Progress)) -> Result<(), String> {
        let (mut layers, mut last) = (BTreeMap::new(), Line::default());
        let mut take = |line: &[u8]| -> Result<(), Fault> {
            last = serde_json::from_slice(line)?;
            layers.extend(last.digest.take().map(|digest| (digest, (last.completed, last.total))));
            let add = |sum: (u64, u64), layer: &(u64, u64)| {
                (sum.0.saturating_add(layer.0), sum.1.saturating_add(layer.1))
            };
            let (completed, total) = layers.values().fold((0, 0), add);
            report(Progress { status: &last.status, completed, total });
            last.error.as_ref().map_or(Ok(()), |_| Err(Fault::in_stream(line)))
        };
        let streamed = async {
            let body = serde_json::json!({"model": model}).to_string();
            let mut response = patiently(self.0.send("api/pull", Some(body.into()))).await??;
            let mut framer = Framer::new(Framing::Lines);
            while let Some(chunk) = patiently(response.chunk()).await?? {
                framer.feed(&chunk, &mut take)?;
            }
            framer.finish(&mut take)
        };
        let outcome: Result<(), Fault> = streamed.await;
        match (outcome, last.error) {
            (_, Some(reason)) => Err(format!(
                "Ollama could not download {model}: {}. Check the name at https://ollama.com/search, the \
                 network and the free disk space.",
                crate::text::brief(&reason, 600)
            )),
            (Ok(()), None) if last.status == "success" => Ok(()),
            (outcome, None) => {
                Err(outcome.err().unwrap_or(Fault::CutShort).into_failure(&self.0, None).message)
            }
        }
    }
}

async fn patiently<T>(step: impl Future<Output = T>) -> Result<T, Fault> {
    tokio::time::timeout(SILENCE, step).await.map_err(|_| Fault::NoAnswer(SILENCE))
}
