//! What remains of the owner's credit at each provider.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Quota {
    pub provider: String,
    pub status: QuotaStatus,
    /// One for each currency. Empty unless the status is `known`.
    pub remaining: Vec<Amount>,
    /// The same for a person.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum QuotaStatus {
    Known,
    /// The provider does not tell.
    Unavailable,
    /// It would tell, but the request failed.
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Amount {
    pub amount: f64,
    /// Such as `USD`.
    pub currency: String,
}
