//! Reads the Bot API's HTML as strictly as it does.

const TAGS: &[&str] = &["b", "i", "u", "s", "a", "code", "pre", "blockquote"];
const ENTITIES: &[(&str, &str)] = &[("lt", "<"), ("gt", ">"), ("amp", "&"), ("quot", "\"")];

/// The text that a reader sees.
pub fn read(mut html: &str) -> Result<String, String> {
    let (mut text, mut open) = (String::new(), Vec::new());
    while let Some(at) = html.find(['<', '>', '&']) {
        let (before, rest) = html.split_at(at);
        text += before;
        if let Some((tag, after)) = rest.strip_prefix('<').and_then(|rest| rest.split_once('>')) {
            let name = tag.split(' ').next().unwrap();
            match name.strip_prefix('/') {
                Some(name) if open.pop() == Some(name) => {}
                None if TAGS.contains(&name) => open.push(name),
                _ => return Err(format!("unexpected tag <{tag}>")),
            }
            html = after;
        } else {
            let (name, after) =
                rest.strip_prefix('&').and_then(|rest| rest.split_once(';')).ok_or("a bare < > or &")?;
            text += ENTITIES.iter().find(|(known, _)| *known == name).ok_or("an unknown entity")?.1;
            html = after;
        }
    }
    open.pop().map_or(Ok(text + html), |name| Err(format!("<{name}> is not closed")))
}
