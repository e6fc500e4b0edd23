//! Providers and models, as clients see and change them.

use super::{Cooldown, ModelName, Tier};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct CatalogView {
    pub presets: Vec<PresetView>,
    pub providers: Vec<ProviderView>,
    /// In order of priority within a tier.
    pub models: Vec<ModelView>,
    /// What is wrong, and how to mend it.
    pub problems: Vec<String>,
}

/// A well-known provider.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct PresetView {
    pub name: String,
    pub kind: WireKind,
    pub base_url: String,
    pub needs_key: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ProviderView {
    pub name: String,
    pub preset: Option<String>,
    pub kind: WireKind,
    /// Without any password or query.
    pub base_url: String,
    pub key: KeySource,
    /// The variable or the secret that holds the key, or would.
    pub key_name: Option<String>,
    /// Found in the environment, and not in `config.toml`.
    pub detected: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum KeySource {
    Environment,
    Stored,
    None,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum WireKind {
    #[default]
    Openai,
    OpenaiResponses,
    Anthropic,
    Gemini,
    Ollama,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ModelView {
    pub name: ModelName,
    pub tier: Tier,
    /// Whether it takes a reasoning level.
    pub reasoning: bool,
    #[serde(flatten)]
    pub facts: ModelFacts,
    pub cooldown: Option<Cooldown>,
}

/// Prices are in dollars per million tokens.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ModelFacts {
    pub context_window: Option<u64>,
    pub input_price: Option<f64>,
    pub output_price: Option<f64>,
}

/// A new provider, or changes to one. What is left out stays as it is.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ProviderChange {
    /// For a test. A change has it in its path.
    pub name: Option<String>,
    pub preset: Option<String>,
    pub kind: Option<WireKind>,
    pub base_url: Option<String>,
    /// Goes to the secret store. Empty for none.
    pub api_key: Option<String>,
    /// The provider's own ids of the models to use.
    pub models: Option<Vec<String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelChoice {
    pub name: ModelName,
    /// Left out, it stays as it is.
    pub tier: Option<Tier>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ProviderTest {
    pub ok: bool,
    pub message: String,
    /// The chat models that it lists.
    pub models: Vec<ListedModel>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ListedModel {
    pub id: String,
    #[serde(flatten)]
    pub facts: ModelFacts,
}

/// Without the key.
impl std::fmt::Debug for ProviderChange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ProviderChange").finish_non_exhaustive()
    }
}

impl ProviderTest {
    /// In any letter case. Ollama lists a model that was pulled with no tag under `latest`.
    pub fn find(&self, id: &str) -> Option<&ListedModel> {
        let plain = |id: &str| id.trim_end_matches(":latest").to_lowercase();
        let exact = self.models.iter().find(|model| model.id == id);
        exact.or_else(|| self.models.iter().find(|model| plain(&model.id) == plain(id)))
    }
}
