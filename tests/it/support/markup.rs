//! Reads a message as each platform does, and refuses what it would refuse or show wrongly.

use regex::Regex;
use std::sync::LazyLock;

/// What a reader sees.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shown {
    pub text: String,
    /// The text in code spans and blocks.
    pub code: Vec<String>,
    /// The addresses behind labels.
    pub links: Vec<String>,
    /// The mentions outside code.
    pub mentions: Vec<String>,
}

/// A Telegram message with no `parse_mode`. An error is the Bot API's `description`.
pub fn telegram_plain(text: &str) -> Result<Shown, String> {
    check_telegram_length(text)?;
    Ok(Shown { text: text.into(), mentions: telegram_mentions(text), ..Shown::default() })
}

/// A Telegram message in HTML. Where Telegram would drop an entity silently, this is an error too.
pub fn telegram_html(html: &str) -> Result<Shown, String> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^(?:<(/?)([a-z-]+)(?: ([a-z]+)="([^"<>]*)")?>|&(lt|gt|amp|quot);|[^<>&]+)"#).unwrap()
    });
    if html.len() > 32 * 1024 {
        return Err("Bad Request: text is too long".into());
    }
    let (mut shown, mut prose, mut entities) = (Shown::default(), String::new(), 0);
    let mut open: Vec<(&str, usize)> = Vec::new();
    let mut rest = html;
    while !rest.is_empty() {
        let at = html.len() - rest.len();
        let bad = |why: &str| format!("Bad Request: can't parse entities: {why} at byte offset {at}");
        let token = TOKEN.captures(rest).ok_or_else(|| bad("Unsupported start tag"))?;
        let group = |number| token.get(number).map_or("", |found| found.as_str());
        let within = |tags: &[&str]| open.iter().any(|(tag, _)| tags.contains(tag));
        match (group(1), group(2)) {
            (_, "") => {
                let named = [("lt", "<"), ("gt", ">"), ("amp", "&"), ("quot", "\"")];
                let text =
                    named.iter().find(|(name, _)| *name == group(5)).map_or(group(0), |(_, text)| text);
                shown.text += text;
                prose += if within(&["code", "pre", "a"]) { " " } else { text };
            }
            ("/", tag) => {
                let (_, start) =
                    open.pop().filter(|(top, _)| *top == tag).ok_or_else(|| bad("Unmatched end tag"))?;
                if start == shown.text.len() {
                    return Err(bad("Empty entity"));
                }
                if matches!(tag, "code" | "pre") && !matches!(open.last(), Some(("pre", _))) {
                    shown.code.push(shown.text.split_at(start).1.into());
                }
            }
            (_, tag) => {
                let names_language = open.last() == Some(&("pre", shown.text.len()));
                let is_allowed = match (tag, group(3)) {
                    ("code", "class") => names_language && group(4).starts_with("language-"),
                    ("b" | "i" | "u" | "s", "") => !within(&["code", "pre"]),
                    ("code" | "pre", "") => open.iter().all(|(tag, _)| *tag == "blockquote"),
                    ("a", "href") => !within(&["code", "pre", "a"]) && group(4).starts_with("http"),
                    ("blockquote", "") => open.is_empty(),
                    _ => false,
                };
                if !is_allowed {
                    return Err(bad(&format!("Unsupported start tag \"{tag}\"")));
                }
                shown.links.extend((tag == "a").then(|| group(4).replace("&amp;", "&")));
                entities += usize::from(!names_language);
                open.push((tag, shown.text.len()));
            }
        }
        rest = rest.split_at(group(0).len()).1;
    }
    if let Some((tag, _)) = open.last() {
        return Err(format!(
            "Bad Request: can't parse entities: Can't find end tag corresponding to start tag \"{tag}\""
        ));
    }
    if entities > 100 {
        return Err("Bad Request: ENTITIES_TOO_LONG".into());
    }
    check_telegram_length(&shown.text)?;
    Ok(Shown { mentions: telegram_mentions(&prose), ..shown })
}

fn check_telegram_length(text: &str) -> Result<(), String> {
    match text.encode_utf16().count() {
        _ if is_blank(text) => Err("Bad Request: message text is empty".into()),
        4097.. => Err("Bad Request: message is too long".into()),
        _ => Ok(()),
    }
}

fn telegram_mentions(text: &str) -> Vec<String> {
    static MENTION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"https?://\S+|(?:^|[^a-zA-Z0-9_])(@[a-zA-Z0-9_]{3,32})").unwrap());
    MENTION.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str().into())).collect()
}

fn is_blank(text: &str) -> bool {
    text.chars().all(|c| c.is_whitespace() || c == '\u{200b}')
}

/// A Discord message, without its zero-width spaces. Discord refuses only the empty and the long; a
/// sign that pairs with nothing is an error here as well, since the reader would see it.
pub fn discord(content: &str) -> Result<Shown, String> {
    if is_blank(content) {
        return Err("Cannot send an empty message".into());
    }
    if content.chars().count() > 2000 {
        return Err("Must be 2000 or fewer in length.".into());
    }
    let mut shown = Shown::default();
    let lines: Vec<_> = content.split_inclusive('\n').collect();
    let mut in_fence = false;
    let mut blocks: Vec<(bool, String)> = Vec::new();
    for line in lines {
        // In a block that began outside a quotation, `> ` is code.
        let is_quoted = if in_fence { blocks.last().unwrap().0 } else { line.starts_with("> ") };
        let line =
            if is_quoted { line.strip_prefix("> ").ok_or("a block leaves its quotation")? } else { line };
        in_fence ^= line.starts_with("```");
        match blocks.last_mut() {
            Some((was_quoted, block)) if *was_quoted == is_quoted => *block += line,
            _ => blocks.push((is_quoted, line.into())),
        }
    }
    for (_, block) in blocks {
        read_discord(&block, &mut shown)?;
    }
    shown.text.retain(|c| c != '\u{200b}');
    shown.code.iter_mut().for_each(|code| code.retain(|c| c != '\u{200b}'));
    Ok(shown)
}

/// The client tries these rules in order at each position, as simple-markdown does.
static DISCORD_RULES: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| {
    let rules = [
        ("text", r"\\([^0-9A-Za-z\s])"),
        ("code", r"```(?:[\w+\-.#]+\n)?\n*([^\n](?s:.)*?)\n*```"),
        ("padded", r"``((?s:.)*?[^`])``"),
        ("code", r"`([^`]+)`"),
        ("text", r"<(https?:/[^ >]+)>"),
        ("link", r"\[([^\[\]\\]+)\]\(<(https?://[^ >()]+)>\)"),
        ("mention", r"(@everyone|@here|<[@#][!&]?\d+>)"),
        ("nested", r"~~((?s:.)+?)~~"),
        ("nested", r"\*\*\*((?:\\.|[^\\*])+)\*\*\*"),
        ("nested", r"\*\*((?:\\.|[^\\*])+)\*\*"),
        ("nested", r"\*((?:\\.|[^\\*\s])(?:(?:\\.|[^\\*])*(?:\\.|[^\\*\s]))?)\*"),
        ("stray", r"([*_~`|\[<]|:/|:[a-zA-Z0-9_]+:)"),
        ("text", r"((?s:.)[^\\*_~`|\[<:@]*)"),
    ];
    rules.map(|(kind, pattern)| (kind, Regex::new(&format!("^(?:{pattern})")).unwrap())).into()
});

fn read_discord(mut rest: &str, shown: &mut Shown) -> Result<(), String> {
    while let Some((kind, found)) =
        DISCORD_RULES.iter().find_map(|(kind, rule)| Some((*kind, rule.captures(rest)?)))
    {
        let mut text = &found[1];
        rest = rest.split_at(found[0].len()).1;
        if found[0].ends_with(['*', '`'])
            && kind != "text"
            && rest.chars().next() == found[0].chars().next_back()
        {
            return Err(format!("two signs run together after {:?}", &found[0]));
        }
        match kind {
            "stray" => return Err(format!("a stray {text:?} before {rest:?}")),
            "nested" => {
                read_discord(text, shown)?;
                continue;
            }
            "padded" => {
                text = text.strip_prefix(' ').filter(|text| text.starts_with('`')).unwrap_or(text);
                text = text.strip_suffix(' ').filter(|text| text.ends_with('`')).unwrap_or(text);
                shown.code.push(text.into());
            }
            "code" => shown.code.push(text.into()),
            "link" => shown.links.push(found[2].into()),
            "mention" => shown.mentions.push(text.into()),
            _ => {}
        }
        shown.text += text;
    }
    Ok(())
}
