//! Checks what the bot sent and the mock answered against Discord's OpenAPI description, if
//! `DISCORD_API_SPEC` is the path of `specs/openapi.json` from github.com/discord/discord-api-spec.

use jsonschema::Validator;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};

pub struct Exchange {
    pub method: String,
    pub path: String,
    pub sent: Value,
    pub status: u16,
    pub body: Value,
}

static SPEC: LazyLock<Option<Value>> = LazyLock::new(|| {
    let file = std::fs::read(std::env::var_os("DISCORD_API_SPEC")?).expect("DISCORD_API_SPEC names a file");
    Some(serde_json::from_slice(&file).unwrap())
});

pub fn check(exchanges: &[Exchange]) {
    let Some(spec) = &*SPEC else { return };
    for Exchange { method, path, sent, status, body } in exchanges {
        let what = format!("{method} {path}");
        let paths = spec["paths"].as_object().unwrap();
        let operation =
            paths.iter().find_map(|(pattern, item)| item.get(method).filter(|_| fits(pattern, path)));
        let operation = operation.unwrap_or_else(|| panic!("the description has no {what}"));
        validate(spec, &operation["requestBody"], sent, &what);
        let responses = &operation["responses"];
        let response = responses.get(status.to_string()).or(responses.get(format!("{}XX", status / 100)));
        let response = response.unwrap_or_else(|| panic!("{what} never answers {status}"));
        let shared =
            response["$ref"].as_str().and_then(|pointer| spec.pointer(pointer.trim_start_matches('#')));
        validate(spec, shared.unwrap_or(response), body, &format!("the answer to {what}"));
    }
}

fn fits(pattern: &str, path: &str) -> bool {
    pattern.split('/').count() == path.split('/').count()
        && pattern
            .split('/')
            .zip(path.split('/'))
            .all(|(wanted, given)| wanted == given || wanted.starts_with('{'))
}

fn validate(spec: &Value, described: &Value, value: &Value, what: &str) {
    static VALIDATORS: LazyLock<Mutex<HashMap<String, Validator>>> = LazyLock::new(Mutex::default);
    let schema = &described["content"]["application/json"]["schema"];
    if schema.is_null() {
        return assert!(value.is_null(), "{what} has no body, but here it is {value}");
    }
    let mut validators = VALIDATORS.lock().unwrap_or_else(PoisonError::into_inner);
    let validator = validators.entry(schema.to_string()).or_insert_with(|| {
        jsonschema::draft202012::new(&json!({ "allOf": [schema], "components": spec["components"] })).unwrap()
    });
    let errors: Vec<_> =
        validator.iter_errors(value).map(|error| format!("{}: {error}", error.instance_path())).collect();
    assert!(errors.is_empty(), "{what} departs from the description: {errors:#?}");
}
