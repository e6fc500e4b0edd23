//! A local model through Ollama: finding the server, choosing a model and downloading it.

use super::guided::{Attempt, candidate, model_item, with_scheme};
use super::prompts::{self, item};
use crate::cli::{CliError, Result};
use crate::config::{Config, presets};
use crate::home::Home;
use crate::protocol::{CatalogView, WireKind};
use crate::providers::pull::{Ollama, Progress};

/// Models of Ollama's library that call tools, with rough needs.
const SUGGESTED: [(&str, &str); 3] = [
    ("qwen3.5:4b", "for 8 GB of memory"),
    ("qwen3.5:9b", "for 16 GB of memory"),
    ("qwen3.5:27b", "for 32 GB of memory"),
];

pub fn ollama(home: &Home, url: &str) -> Result<Ollama> {
    let config = Config::load(&home.config())?;
    Ollama::at(url, &config.network).map_err(CliError::Other)
}

pub(super) async fn choose(home: &Home, catalog: &CatalogView) -> Result<Attempt> {
    match find_and_pull(home, catalog).await {
        Err(CliError::Other(why)) => Ok(prompts::failure(&why).map(|()| Err(None))?),
        outcome => outcome.map(Ok),
    }
}

async fn find_and_pull(home: &Home, catalog: &CatalogView) -> Result<super::guided::Choice> {
    let preset = presets::named("ollama").expect("it is a preset");
    let known = catalog.providers.iter().find(|provider| provider.kind == WireKind::Ollama);
    let usual = known.map_or(preset.base_url, |known| &known.base_url);
    let url = match known {
        Some(known) if known.detected => usual.into(),
        _ => with_scheme(prompts::line("Ollama's address", Some(usual))?),
    };
    let server = ollama(home, &url)?;
    if !prompts::waiting("Looking for Ollama", server.is_running()).await {
        return Err(CliError::Other(format!(
            "No Ollama answers at {url}. Install it from https://ollama.com/download, and if it does not start \
             by itself, run `ollama serve` in another terminal."
        )));
    }
    let (candidate, _) = candidate(catalog, &url, Some(preset));
    let present = candidate.test(home).await?.models;
    let is_present = |id: &str| present.iter().any(|model| model.id == id);
    let offered = SUGGESTED.iter().filter(|(id, _)| !is_present(id));
    let items: Vec<_> = (present.iter().map(model_item))
        .chain(offered.map(|(id, needs)| item(Some(id.to_string()), &format!("Download {id}"), needs)))
        .chain([item(None, "Download another", "by its name at ollama.com/search")])
        .collect();
    let model = match prompts::choose("Which model?", &items, None)? {
        Some(model) => model,
        None => prompts::line("Its name (it has to support tools)", None)?,
    };
    if !is_present(&model) {
        pull(&server, &model).await?;
    }
    Ok((candidate, Some(model)))
}

/// The bar shows only on a terminal.
pub async fn pull(server: &Ollama, model: &str) -> Result<()> {
    let bar =
        cliclack::progress_bar(0).with_template("{msg} {bar:20.cyan/blue} {bytes}/{total_bytes} ({eta})");
    bar.start(format!("Downloading {model}"));
    let show = |Progress { status, completed, total }: Progress| {
        bar.set_length(total);
        bar.set_position(completed);
        if status.starts_with("verifying") {
            bar.set_message(format!("Checking {model}"));
        }
    };
    let pulled = server.pull(model, show).await;
    if pulled.is_ok() {
        bar.stop(format!("Downloaded {model}"))
    } else {
        bar.clear()
    }
    pulled.map_err(CliError::Other)
}
