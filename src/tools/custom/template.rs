//! Text with `{{NAME}}` for an argument, and `{{secret:NAME}}`, which is left for the request to fill.

use crate::tools::ToolError;
use serde_json::Value;

#[derive(Debug, PartialEq)]
enum Part<'a> {
    Text(&'a str),
    Argument(&'a str),
}

fn parts(template: &str) -> Vec<Part<'_>> {
    let is_name =
        |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    let (mut parts, mut rest) = (Vec::new(), template);
    while let Some(end) = rest.find("}}") {
        let (through, after) = rest.split_at(end + 2);
        let placeholder = through.strip_suffix("}}").and_then(|text| text.rsplit_once("{{"));
        match placeholder.filter(|(_, name)| is_name(&name.trim())) {
            Some((text, name)) => parts.extend([Part::Text(text), Part::Argument(name.trim())]),
            None => parts.push(Part::Text(through)),
        }
        rest = after;
    }
    parts.push(Part::Text(rest));
    parts.retain(|part| *part != Part::Text(""));
    parts
}

/// The names of the arguments in it.
pub fn arguments(template: &str) -> impl Iterator<Item = &str> {
    parts(template)
        .into_iter()
        .filter_map(|part| if let Part::Argument(name) = part { Some(name) } else { None })
}

pub fn is_one_argument(template: &str) -> bool {
    matches!(parts(template).as_slice(), [Part::Argument(_)])
}

/// What comes before the first argument.
pub fn fixed_start(template: &str) -> &str {
    if let Some(Part::Text(text)) = parts(template).first() { text } else { "" }
}

/// The text, each argument passed through `escape`; `None` if one of them was not given.
pub fn text(
    template: &str,
    args: &Value,
    escape: impl Fn(&str) -> String,
) -> Result<Option<String>, ToolError> {
    let (mut plain, mut escaped) = (String::new(), String::new());
    for part in parts(template) {
        match part {
            Part::Text(text) => {
                plain += text;
                escaped += text;
            }
            Part::Argument(name) if args[name].is_null() => return Ok(None),
            Part::Argument(name) => {
                let value = spelled(&args[name]);
                plain += &value;
                escaped += &escape(&value);
            }
        }
    }
    check_secrets(template, &plain).map(|()| Some(escaped))
}

/// The same for every string in a JSON value. One that is just an argument keeps that argument's
/// type, and what lacks its argument is left out.
pub fn json(template: &Value, args: &Value) -> Result<Option<Value>, ToolError> {
    Ok(match template {
        Value::String(template) => match parts(template).as_slice() {
            [Part::Argument(name)] => {
                check_secrets("", &spelled(&args[name]))?;
                Some(args[name].clone()).filter(|value| !value.is_null())
            }
            _ => text(template, args, str::to_owned)?.map(Value::String),
        },
        Value::Array(items) => {
            Some(items.iter().filter_map(|item| json(item, args).transpose()).collect::<Result<_, _>>()?)
        }
        Value::Object(fields) => {
            let field = |(name, value): (&String, _)| {
                Some(json(value, args).transpose()?.map(|value| (name.clone(), value)))
            };
            Some(Value::Object(fields.iter().filter_map(field).collect::<Result<_, _>>()?))
        }
        fixed => Some(fixed.clone()),
    })
}

pub fn spelled(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// A grant covers any arguments, so they must not be able to name a secret, alone or together.
fn check_secrets(template: &str, filled: &str) -> Result<(), ToolError> {
    let named =
        |text: &str| text.to_lowercase().split_whitespace().collect::<String>().matches("{{secret:").count();
    if named(filled) > named(template) {
        return Err(ToolError::new("An argument cannot name a secret. Only the tool's own definition can."));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use serde_json::json;

    #[test]
    fn arguments_keep_their_types_and_missing_ones_take_their_fields_along() {
        let template =
            json!({"n": "{{ n }}", "s": "{x:{{n}}} {{secret:K}}", "gone": "a {{b}}", "list": ["{{b}}", 1]});
        let filled = json!({"n": 2, "s": "{x:2} {{secret:K}}", "list": [1]});
        assert_eq!(super::json(&template, &json!({"n": 2})), Ok(Some(filled)));
    }

    proptest! {
        #![proptest_config(crate::fuzz::config(256))]

        #[test]
        fn no_way_of_splitting_a_reference_over_arguments_gets_it_in(cut in 0..13usize, around in "[{} a]{0,4}") {
            let (a, b) = "{{secret:KEY}}".split_at(cut);
            let args = json!({"a": format!("{around}{a}"), "b": format!("{b}{around}")});
            let template = "{{secret:OWN}} {{a}}{{b}}";
            prop_assert!(text(template, &args, str::to_owned).is_err());
        }

        #[test]
        fn an_argument_is_never_read_as_a_template(value in "[{}ab]{0,12}") {
            let filled = text("<{{a}}>", &json!({"a": value, "b": "other"}), str::to_owned);
            prop_assert_eq!(filled, Ok(Some(format!("<{value}>"))));
        }
    }
}
