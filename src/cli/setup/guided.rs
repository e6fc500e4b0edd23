//! Set-up for a person: a provider, its key, a test, a model, and then the bots.

use super::prompts::{self, item};
use super::{Candidate, bots, has_model, local, summary};
use crate::cli::client::Client;
use crate::cli::{CliError, Exit, Result};
use crate::config::presets::{self, Preset};
use crate::home::{Home, process_env};
use crate::protocol::*;
use crate::text::grouped;
use std::io::{ErrorKind, IsTerminal};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    /// The models that there are.
    Keep,
    Hosted(&'static str),
    Ollama,
    Server,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Remedy {
    Again,
    Another,
    Untested,
}

/// A provider to save, with its model unless that is left to Errand.
pub(super) type Choice = (Candidate, Option<String>);

/// `farewell` ends it, if it ends well.
pub async fn run(home: &Home, farewell: &str) -> Result<Exit> {
    if !(std::io::stdin().is_terminal() && std::io::stderr().is_terminal()) {
        return Err(CliError::Other(
            "there is no terminal to ask on. In a script, use `errand setup --provider NAME`; see `errand setup --help`."
                .into(),
        ));
    }
    let catalog = Client::connect_or_start(home).await?.catalog().await?;
    let _guard = prompts::restore_on_signal()?;
    cliclack::intro("Set up Errand")?;
    let has_left =
        |error: &CliError| matches!(error, CliError::Io(error) if error.kind() == ErrorKind::Interrupted);
    match set_up_model(home, &catalog).await {
        Err(error) if has_left(&error) => {
            cliclack::outro_cancel("Nothing was saved. `errand setup` starts again.")?;
            return Ok(Exit::Interrupted);
        }
        outcome => outcome?,
    }
    // The model is saved by now, so leaving here only skips the bots.
    bots::offer(home).await.or_else(|error| if has_left(&error) { Ok(()) } else { Err(error) })?;
    cliclack::outro(farewell)?;
    Ok(Exit::Done)
}

async fn set_up_model(home: &Home, catalog: &CatalogView) -> Result<()> {
    // The last problem of a catalog with no model is the advice to come here.
    let problems = catalog.problems.iter().flat_map(|problem| problem.lines());
    problems.filter(|line| !line.starts_with("Errand has no model yet")).try_for_each(prompts::remark)?;
    let present = has_model(home).await?.then(|| catalog.models.first()).flatten();
    let mut source = choose_source(catalog, present)?;
    let mut address = None;
    loop {
        let attempt = match source {
            Source::Keep => return Ok(()),
            Source::Ollama => local::choose(home, catalog).await,
            Source::Hosted(name) => tested(home, hosted(catalog, name)?).await,
            Source::Server => tested(home, server(catalog, &mut address)?).await,
        };
        let (candidate, model) = match attempt? {
            Ok(choice) => choice,
            Err(untested) => match (choose_remedy(untested.is_some())?, untested) {
                (Remedy::Untested, Some(candidate)) => {
                    (*candidate, Some(prompts::line("The model's id, as the provider spells it", None)?))
                }
                (Remedy::Another, _) => {
                    source = choose_source(catalog, present)?;
                    continue;
                }
                _ => continue,
            },
        };
        let saved = prompts::waiting("Saving", candidate.save(home, model)).await?;
        return Ok(prompts::success(&summary(&saved))?);
    }
}

fn choose_source(catalog: &CatalogView, present: Option<&ModelView>) -> Result<Source> {
    let keep = present.map(|model| item(Source::Keep, "Keep the models as they are", model.name.as_str()));
    let hosted = presets::ALL.iter().filter(|preset| preset.is_hosted());
    let hosted = hosted.map(|preset| item(Source::Hosted(preset.name), preset.name, "needs an API key"));
    let own = [
        item(Source::Ollama, "No key: a local model, through Ollama", ""),
        item(Source::Server, "Another server", "llama.cpp, LM Studio, vLLM, a gateway"),
    ];
    let runs_ollama = catalog.providers.iter().any(|provider| provider.kind == WireKind::Ollama);
    let first = (runs_ollama && keep.is_none()).then_some(Source::Ollama);
    let items: Vec<_> = keep.into_iter().chain(hosted).chain(own).collect();
    Ok(prompts::choose("Where should the model come from?", &items, first)?)
}

fn choose_remedy(can_save: bool) -> Result<Remedy> {
    let mut items =
        vec![item(Remedy::Again, "Try again", ""), item(Remedy::Another, "Choose another provider", "")];
    items.extend(
        can_save.then(|| item(Remedy::Untested, "Save it all the same", "for a server that lists no models")),
    );
    Ok(prompts::choose("What now?", &items, None)?)
}

/// The provider at `url`: the one that is there already, or a new one under a name that is free.
/// Going by the address keeps a key from being sent to another server of the same name.
pub(super) fn candidate<'a>(
    catalog: &'a CatalogView,
    url: &str,
    preset: Option<&Preset>,
) -> (Candidate, Option<&'a ProviderView>) {
    let root = |url: &str| url.trim_end_matches('/').trim_end_matches("/v1").to_lowercase();
    if let Some(known) = catalog.providers.iter().find(|known| root(&known.base_url) == root(url)) {
        return (Candidate { name: known.name.clone(), change: ProviderChange::default() }, Some(known));
    }
    let stem = preset.map_or("server", |preset| preset.name);
    let mut names = (1..).map(|number| if number == 1 { stem.into() } else { format!("{stem}-{number}") });
    let is_free = |name: &String| catalog.providers.iter().all(|known| known.name != *name);
    let change = ProviderChange {
        preset: preset.map(|preset| preset.name.into()),
        base_url: preset.is_none_or(|preset| preset.base_url != url).then(|| url.into()),
        ..ProviderChange::default()
    };
    (Candidate { name: names.find(is_free).expect("the numbers do not end"), change }, None)
}

fn hosted(catalog: &CatalogView, name: &str) -> Result<Candidate> {
    let preset = presets::named(name).expect("it was chosen from the presets");
    let (mut candidate, known) = candidate(catalog, preset.base_url, Some(preset));
    let variable = preset.key_variables[0];
    // Beside an address of its own, the variable holds another server's key.
    let mut shell = process_env();
    let is_moved = shell.contains_key(&variable.replace("API_KEY", "BASE_URL"));
    let exported = shell.remove(variable).filter(|key| !is_moved && !key.trim().is_empty());
    let (hint, on_enter) = match (kept_key(known), exported) {
        (None, Some(key)) => (Some(format!(" (Enter takes the one in {variable})")), Some(key)),
        (hint, _) => (hint, None),
    };
    loop {
        let key =
            prompts::secret(&format!("Paste your {name} API key{}", hint.as_deref().unwrap_or_default()))?;
        if !key.is_empty() || hint.is_some() {
            candidate.change.api_key = if key.is_empty() { on_enter } else { Some(key) };
            return Ok(candidate);
        }
        prompts::remark("It needs a key. Esc leaves set-up.")?;
    }
}

/// `last` is the address of the try before.
fn server(catalog: &CatalogView, last: &mut Option<String>) -> Result<Candidate> {
    let url = with_scheme(prompts::line("Its address, such as http://127.0.0.1:8080/v1", last.as_deref())?);
    let url = last.insert(url);
    let (mut candidate, known) = candidate(catalog, url, None);
    let hint = kept_key(known).unwrap_or_else(|| " (Enter for none)".into());
    candidate.change.api_key =
        Some(prompts::secret(&format!("Its API key{hint}"))?).filter(|key| !key.is_empty());
    Ok(candidate)
}

/// People type `localhost:8080`. Any other host gets no default, which could send a key in the clear.
pub(super) fn with_scheme(address: String) -> String {
    let is_here = ["localhost:", "127.0.0.1:"].iter().any(|host| address.starts_with(host));
    if is_here { format!("http://{address}") } else { address }
}

fn kept_key(known: Option<&ProviderView>) -> Option<String> {
    match known?.key {
        KeySource::Environment => Some(format!(" (Enter keeps the one in {})", known?.key_name.as_ref()?)),
        KeySource::Stored => Some(" (Enter keeps the stored one)".into()),
        KeySource::None => None,
    }
}

/// A failure has been shown by the time that it is returned. It holds the provider, if that could be saved.
pub(super) type Attempt = std::result::Result<Choice, Option<Box<Candidate>>>;

async fn tested(home: &Home, candidate: Candidate) -> Result<Attempt> {
    let test = match prompts::waiting("Testing", candidate.test(home)).await {
        Err(CliError::Refused(error)) if error.code == ErrorCode::BadRequest => {
            prompts::failure(&error.message)?;
            return Ok(Err(None));
        }
        test => test?,
    };
    if !test.ok {
        prompts::failure(&test.message)?;
        return Ok(Err(Some(candidate.into())));
    }
    prompts::success(&test.message)?;
    let preset = presets::named(candidate.change.preset.as_ref().unwrap_or(&candidate.name));
    let usual = preset.map(|preset| preset.data().models).unwrap_or_default();
    let is_offered = |id: &&str| test.models.iter().any(|listed| listed.id == *id);
    let defaults: Vec<_> =
        usual.iter().filter(|model| model.tier.is_some()).map(|model| model.name.id()).collect();
    let by_task = (!defaults.is_empty() && defaults.iter().all(is_offered)).then(|| {
        item(None, "Let Errand choose for each task", &crate::text::brief(&defaults.join(", "), 40))
    });
    let items: Vec<_> = by_task.into_iter().chain(test.models.iter().map(model_item)).collect();
    Ok(Ok((candidate, prompts::choose("Which model?", &items, None)?)))
}

pub(super) fn model_item(ListedModel { id, facts }: &ListedModel) -> prompts::Item<Option<String>> {
    let window = facts.context_window.map(|tokens| format!("{} tokens", grouped(tokens)));
    let prices = facts.input_price.zip(facts.output_price).filter(|prices| *prices != (0.0, 0.0));
    let prices =
        prices.map(|(input, output)| format!("{} in, {} out a million", dollars(input), dollars(output)));
    item(Some(id.clone()), id, &window.into_iter().chain(prices).collect::<Vec<_>>().join("; "))
}
