//! The limits that Discord's documentation sets on a request, and what Errand must never leave out.

use crate::support::loopback::Incoming;
use crate::support::markup;
use serde_json::Value;
use std::collections::HashSet;

pub type Verdict<T = ()> = Result<T, String>;

fn require(holds: bool, what: &str) -> Verdict {
    if holds { Ok(()) } else { Err(format!("expected {what}")) }
}

fn is_within(text: &Value, max: usize) -> bool {
    text.as_str().is_some_and(|text| (1..=max).contains(&text.chars().count()))
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], |list| list)
}

/// The text that a reader sees.
pub fn message(body: &Value, has_file: bool) -> Verdict<String> {
    let mentions = &body["allowed_mentions"];
    require(mentions["parse"].as_array().is_some_and(Vec::is_empty), "`allowed_mentions.parse` to be empty")?;
    require(
        list(&mentions["users"]).is_empty() && list(&mentions["roles"]).is_empty(),
        "no allowed mention",
    )?;
    require(body["flags"].as_u64().is_some_and(|flags| flags & 4 != 0), "link previews to be suppressed")?;
    match body["content"].as_str() {
        None if has_file => Ok(String::new()),
        content => Ok(markup::discord(content.unwrap_or_default())?.text),
    }
}

/// The labels and data of the buttons and options.
pub fn choices(body: &Value) -> Verdict<Vec<(String, String)>> {
    let mut choices = Vec::new();
    let mut offer = |label: &Value, data: &Value, max_label| {
        require(
            is_within(label, max_label) && is_within(data, 100),
            "a label and an id within their lengths",
        )?;
        choices.push((label.as_str().unwrap().to_owned(), data.as_str().unwrap().to_owned()));
        Verdict::Ok(())
    };
    require(list(&body["components"]).len() <= 5, "at most five rows")?;
    for row in list(&body["components"]) {
        match list(&row["components"]) {
            [select] if select["type"] == 3 => {
                require((1..=25).contains(&list(&select["options"]).len()), "1 to 25 options")?;
                list(&select["options"])
                    .iter()
                    .try_for_each(|option| offer(&option["label"], &option["value"], 100))?;
            }
            buttons => {
                require((1..=5).contains(&buttons.len()), "1 to 5 buttons in a row")?;
                buttons.iter().try_for_each(|button| offer(&button["label"], &button["custom_id"], 80))?;
            }
        }
    }
    require(
        choices.iter().map(|(_, data)| data).collect::<HashSet<_>>().len() == choices.len(),
        "distinct ids",
    )?;
    Ok(choices)
}

pub fn command(command: &Value) -> Verdict {
    let is_name =
        |name: &str| name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c));
    require(
        is_within(&command["name"], 32) && command["name"].as_str().is_some_and(is_name),
        "a command's name",
    )?;
    require(is_within(&command["description"], 100), "a description of 1 to 100 characters")?;
    list(&command["options"]).iter().try_for_each(self::command)
}

pub type File = (String, Vec<u8>);

/// The JSON of a request, and the file if it is a form.
pub fn body(request: &Incoming) -> Verdict<(Value, Option<File>)> {
    let json = |bytes: &[u8]| serde_json::from_slice::<Value>(bytes).map_err(|error| error.to_string());
    let kind = request.headers.get("content-type").map_or("", String::as_str);
    let Some(boundary) = kind.strip_prefix("multipart/form-data; boundary=") else {
        require(request.body.is_empty() || kind == "application/json", "a JSON content type")?;
        return Ok((if request.body.is_empty() { Value::Null } else { json(&request.body)? }, None));
    };
    let field = |name: &str| {
        let pattern = format!(r#"(?s-u)name="{name}".*?\r\n\r\n(.*?)\r\n--{boundary}"#);
        let found = regex::bytes::Regex::new(&pattern).unwrap().captures(&request.body);
        found.map(|found| found[1].to_vec()).ok_or(format!("expected the field {name}"))
    };
    let body = json(&field("payload_json")?)?;
    let name = body["attachments"][0]["filename"].as_str().ok_or("expected the file's name")?.into();
    Ok((body, Some((name, field(r"files\[0\]")?))))
}
