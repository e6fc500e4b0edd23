//! Checks every request to the mock, and every result from it, against the Bot API's specification.
//!
//! It is on if `ERRAND_TELEGRAM_SPEC` names `api.json` of PaulSonOfLars/telegram-bot-api-spec.

use serde_json::Value;
use std::sync::LazyLock;

static SPEC: LazyLock<Option<Value>> = LazyLock::new(|| {
    Some(serde_json::from_slice(&std::fs::read(std::env::var_os("ERRAND_TELEGRAM_SPEC")?).unwrap()).unwrap())
});

/// Methods' names are not case-sensitive.
fn method<'a>(spec: &'a Value, name: &str) -> Result<&'a Value, String> {
    let mut methods = spec["methods"].as_object().unwrap().iter();
    Ok(methods.find(|(known, _)| known.eq_ignore_ascii_case(name)).ok_or("not a method of the Bot API")?.1)
}

pub fn check_request(name: &str, params: &Value) -> Result<(), String> {
    SPEC.as_ref().map_or(Ok(()), |spec| fields(spec, method(spec, name)?, params))
}

pub fn check_result(name: &str, result: &Value) -> Result<(), String> {
    SPEC.as_ref().map_or(Ok(()), |spec| any_of(spec, &method(spec, name)?["returns"], result))
}

fn fields(spec: &Value, of: &Value, value: &Value) -> Result<(), String> {
    let object = value.as_object().ok_or_else(|| format!("{value} is no {}", of["name"]))?;
    let fields = of["fields"].as_array().map_or(&[][..], Vec::as_slice);
    if let Some(missing) = fields
        .iter()
        .find(|field| field["required"] == true && value[field["name"].as_str().unwrap()].is_null())
    {
        return Err(format!("{} lacks {}", of["name"], missing["name"]));
    }
    object.iter().try_for_each(|(name, value)| {
        let field = fields.iter().find(|field| field["name"] == **name);
        any_of(spec, &field.ok_or_else(|| format!("{} has no {name}", of["name"]))?["types"], value)
    })
}

fn any_of(spec: &Value, types: &Value, value: &Value) -> Result<(), String> {
    let outcomes = types.as_array().unwrap().iter().map(|name| check(spec, name.as_str().unwrap(), value));
    outcomes
        .reduce(|one, other| one.or_else(|first| other.map_err(|second| format!("{first}; {second}"))))
        .unwrap()
}

fn check(spec: &Value, name: &str, value: &Value) -> Result<(), String> {
    let fits = match (name, name.strip_prefix("Array of "), value) {
        (_, Some(item), Value::Array(items)) => {
            return items.iter().try_for_each(|value| check(spec, item, value));
        }
        (_, Some(_), _) => false,
        ("Integer", ..) => value.is_i64(),
        ("Float", ..) => value.is_number(),
        ("String", ..) => value.is_string(),
        ("Boolean", ..) => value.is_boolean(),
        _ if spec["types"][name]["subtypes"].is_array() => {
            return any_of(spec, &spec["types"][name]["subtypes"], value);
        }
        _ => return fields(spec, &spec["types"][name], value),
    };
    if fits { Ok(()) } else { Err(format!("{value} is no {name}")) }
}

#[test]
#[ignore = "needs ERRAND_TELEGRAM_SPEC"]
fn the_check_refuses_what_the_specification_does() {
    use serde_json::json;
    assert_eq!(check_request("sendmessage", &json!({"chat_id": 1, "text": "a"})), Ok(()));
    for params in [
        json!({"chat_id": 1}),
        json!({"chat_id": 1, "text": 1}),
        json!({"chat_id": 1, "text": "a", "colour": 1}),
    ] {
        assert!(check_request("sendmessage", &params).is_err(), "{params}");
    }
    assert!(check_result("getupdates", &json!([{"update_id": 1, "message": {"message_id": 1}}])).is_err());
}
