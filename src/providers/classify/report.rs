//! Reads an error body, in any provider's shape.

use serde_json::Value;

#[derive(Debug)]
pub struct Report {
    /// Of the response, else the one that an error inside a stream names.
    pub status: Option<u16>,
    /// The provider's words.
    pub reason: String,
    /// The reason, codes and details in lower case, for matching. Other fields are left out, since
    /// some servers echo the request in them.
    pub words: String,
}

impl Report {
    pub fn read(status: Option<u16>, body: &str) -> Self {
        let Ok(json) = serde_json::from_str::<Value>(body) else {
            return Self { status, reason: body.trim().into(), words: body.trim().to_lowercase() };
        };
        // Gemini may wrap its error in a list; the responses format and OpenRouter nest theirs.
        let root = json.get(0).unwrap_or(&json);
        let places = ["/error", "/response/error", "/choices/0/error"];
        let error = places.iter().find_map(|place| root.pointer(place).filter(|error| !error.is_null()));
        let error = error.unwrap_or(root);

        let texts = [&error["message"], &root["message"], error, &root["detail"], &root["detail"][0]["msg"]];
        let mut reason = texts.into_iter().find_map(Value::as_str).unwrap_or(body).trim().to_owned();
        let mut words = String::new();
        // OpenRouter says "Provider returned error" and gives the cause here.
        if let Some(raw) = error["metadata"]["raw"].as_str() {
            let cause = Self::read(None, raw);
            reason = format!("{reason}: {}", cause.reason);
            words = cause.words;
        }
        let codes = ["code", "type", "status", "details"].iter().filter_map(|field| error.get(field));
        for code in codes.chain(root.get("code")) {
            words += &format!(" {code}");
        }
        let number = |code: &Value| code.as_u64().or_else(|| code.as_str()?.parse().ok());
        let named = [&error["code"], &error["status"]]
            .into_iter()
            .filter_map(number)
            .find(|n| (400..600).contains(n));
        Self {
            status: status.or(named.and_then(|code| code.try_into().ok())),
            words: format!("{reason} {words}").to_lowercase(),
            reason,
        }
    }

    pub fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.words.contains(phrase))
    }
}
