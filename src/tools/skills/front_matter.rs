//! Reading a `SKILL.md`: YAML between two lines of dashes, then the instructions.

use serde::Deserialize;

const MAX_YAML_BYTES: usize = 32 << 10;
/// Aliases can multiply a few lines without end, and every skill is read before a message goes out.
const MAX_YAML_EVENTS: usize = 10_000;

/// All that Errand uses of it. `allowed-tools` is not read, since no file can grant anything.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct FrontMatter {
    pub name: Option<String>,
    pub description: Option<String>,
    /// Only a person may start it.
    pub disable_model_invocation: bool,
}

/// The front matter, which may be missing, and the instructions. The error says what is wrong.
pub fn split(text: &str) -> Result<(FrontMatter, &str), String> {
    let text = text.trim_start();
    let mut lines = text.split_inclusive('\n');
    let Some(opening) = lines.next().filter(|line| line.trim_end() == "---") else {
        return Ok((FrontMatter::default(), text.trim_end()));
    };
    let length: usize = lines.take_while(|line| line.trim_end() != "---").map(str::len).sum();
    // With its opening line, which is YAML too, so that an error's line number is the file's.
    let (yaml, rest) = text.split_at(opening.len() + length);
    let body = rest.strip_prefix("---").ok_or("its front matter has no closing line of `---`")?;
    if yaml.len() > MAX_YAML_BYTES {
        return Err(format!("its front matter is larger than {} KiB", MAX_YAML_BYTES >> 10));
    }
    let parse = |yaml: &str| {
        let options =
            serde_saphyr::options! { budget: serde_saphyr::budget! { max_events: MAX_YAML_EVENTS } };
        serde_saphyr::from_str_with_options::<Option<FrontMatter>>(yaml, options)
    };
    let front = parse(yaml).or_else(|error| parse(&quoted(yaml)).map_err(|_| error)).map_err(|error| {
        let error = error.without_snippet().to_string();
        format!("its front matter is not valid YAML ({})", crate::text::brief(&error, 200))
    })?;
    Ok((front.unwrap_or_default(), body.trim()))
}

/// Other agents take `description: Use when: asked` and `argument-hint: [a] [b]`, which are not
/// YAML, and the format's guide for clients says to do so too. This makes text of such values.
fn quoted(yaml: &str) -> String {
    let line = |line: &str| match line.split_once(": ").map(|(key, value)| (key, value.trim())) {
        Some((key, value))
            if key.starts_with(char::is_alphabetic)
                && !value.starts_with(['"', '\'', '|', '>'])
                && (value.contains(": ")
                    || value.ends_with(':')
                    || value.starts_with(['[', '`', '*', '@'])) =>
        {
            format!("{key}: >-\n {value}\n")
        }
        _ => format!("{line}\n"),
    };
    yaml.lines().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_description_is_read_in_every_form_that_authors_use() {
        for (yaml, description) in [
            ("description: Plain words", "Plain words"),
            ("description: \"Says \\\"hi\\\": twice\"", "Says \"hi\": twice"),
            ("description: >-\n  Two\n  lines", "Two lines"),
            ("description: |-\n  A rule\n  ---\n  below", "A rule\n---\nbelow"),
            ("description: Use when: asked\nlicense: MIT", "Use when: asked"),
            ("description: Use when: asked,\n  or told", "Use when: asked,\n or told"),
            ("argument-hint: [a] [b]\ndescription: Hinted", "Hinted"),
            ("metadata:\n  version: 1.0\nallowed-tools:\n- Bash\ndescription: 2024", "2024"),
        ] {
            let text = format!("--- \nname: a\n{yaml}\n---\t\nBody\n---\nmore\n");
            let (front, body) = split(&text).unwrap();
            assert_eq!((front.description.as_deref(), body), (Some(description), "Body\n---\nmore"));
        }
    }

    #[test]
    fn front_matter_may_be_missing_or_empty_but_not_broken() {
        assert_eq!(split("Just this\n").unwrap(), (FrontMatter::default(), "Just this"));
        assert_eq!(split("---\n---\nJust this").unwrap(), (FrontMatter::default(), "Just this"));
        assert!(split("---\nname: a\nBody").unwrap_err().contains("closing"));
        assert!(split("---\nname: a\ndescription:\n  a: b\n---\n").unwrap_err().contains("line 4"));
        assert!(split(&format!("---\na:\n {}\n---\n", "[".repeat(20_000))).is_err());
    }

    #[test]
    fn aliases_that_multiply_are_stopped_early() {
        let levels: String = (0..60).map(|n| format!("a{}: &a{0} [*a{n}, *a{n}]\n", n + 1)).collect();
        assert!(split(&format!("---\na0: &a0 x\n{levels}---\nBody")).unwrap_err().contains("(10000)"));
    }

    proptest! {
        #![proptest_config(crate::fuzz::config(256))]

        #[test]
        fn a_damaged_file_gives_its_own_end_as_the_body_or_a_short_reason(
            harm in crate::fuzz::damage(&["---\n", ": ", "- ", "&a ", "*a", "[", "{", "'", "|", ">", "!!", "#", "\t"]),
        ) {
            let text = harm.to_text("---\nname: a\ndescription: >-\n  Use it: now\nmetadata: {a: [1]}\n---\nBody\n");
            match split(&text) {
                Ok((_, body)) => prop_assert!(text.trim_end().ends_with(body)),
                Err(why) => prop_assert!(why.starts_with("its front matter") && why.len() < 300),
            }
        }

        #[test]
        fn a_quoted_description_is_read_exactly(description in "[a:#&*>|'\"\\\\\\[{ 漢\n-]{0,30}") {
            let text = format!("---\ndescription: {}\n---\nBody", serde_json::json!(description));
            prop_assert_eq!(split(&text).unwrap().0.description, Some(description));
        }

        #[test]
        fn any_front_matter_gives_the_same_body_or_an_error(yaml in "[a-c:#&*>|'\"\\[\\]{} 漢\n]{0,40}") {
            let text = format!("---\n{yaml}\n---\nBody");
            prop_assert!(split(&text).map_or(true, |(_, body)| body == "Body"));
        }
    }
}
