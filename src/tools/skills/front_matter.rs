//! Reading a `SKILL.md`: YAML between two lines of dashes, then the instructions.

use serde::Deserialize;

const MAX_YAML_BYTES: usize = 32 << 10;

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
    let parse = |yaml: &str| serde_saphyr::from_str::<Option<FrontMatter>>(yaml);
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
    use proptest::test_runner::RngSeed;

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

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() })]

        #[test]
        fn any_front_matter_gives_the_same_body_or_an_error(yaml in "[a-c:#&*>|'\"\\[\\]{} 漢\n]{0,40}") {
            let text = format!("---\n{yaml}\n---\nBody");
            prop_assert!(split(&text).map_or(true, |(_, body)| body == "Body"));
        }
    }
}
