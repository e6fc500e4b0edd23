//! Asks a provider what credit remains.

use super::provider::Provider;
use super::wires::json::{list, text};
use crate::config::presets::BalanceApi;
use crate::protocol::{Amount, Quota, QuotaStatus};
use serde_json::Value;

pub async fn ask(provider: &Provider) -> Quota {
    let quota =
        |status, remaining, message| Quota { provider: provider.name.clone(), status, remaining, message };
    let (route, read, if_none): (_, fn(&Value) -> Vec<Amount>, _) = match provider.known.balance {
        Some(BalanceApi::OpenRouter) => {
            ("key", openrouter, "sets this key no limit; its website has the account's credit")
        }
        Some(BalanceApi::DeepSeek) => ("user/balance", deepseek, "reported no balance"),
        None => {
            let message = format!("{provider} has no way to ask what remains with an API key.");
            return quota(QuotaStatus::Unavailable, Vec::new(), message);
        }
    };
    match provider.look_up(route).await.map(|body| read(&body)) {
        Ok(amounts) if amounts.is_empty() => {
            quota(QuotaStatus::Unavailable, amounts, format!("{provider} {if_none}."))
        }
        Ok(amounts) => {
            let words: Vec<_> =
                amounts.iter().map(|left| format!("{:.2} {}", left.amount, left.currency)).collect();
            quota(QuotaStatus::Known, amounts, format!("{provider} has {} left.", words.join(" and ")))
        }
        Err(fault) => quota(QuotaStatus::Failed, Vec::new(), fault.into_failure(provider, None).message),
    }
}

/// The tightest of the budgets that bind the key, else the key's own limit.
fn openrouter(body: &Value) -> Vec<Amount> {
    let key = &body["data"];
    let left = key["effective_budget"]["remaining_usd"].as_f64().or(key["limit_remaining"].as_f64());
    left.map(|amount| Amount { amount, currency: "USD".into() }).into_iter().collect()
}

fn deepseek(body: &Value) -> Vec<Amount> {
    let amounts = list(&body["balance_infos"]).iter().filter_map(|balance| {
        let currency = text(&balance["currency"]).chars().filter(char::is_ascii_alphabetic).take(8).collect();
        Some(Amount { amount: text(&balance["total_balance"]).parse().ok()?, currency })
    });
    amounts.collect()
}
