//! Measuring JSON before it is parsed. Parsed, each value takes up to 200 bytes, so a message well
//! within a limit on size could take gigabytes.

use crate::text::grouped;

pub const MAX_VALUES: usize = 500_000;
/// The parser stops at 128 levels. What comes in is stored and sent on inside further levels, and
/// must still be readable there.
const MAX_DEPTH: usize = 100;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Excess {
    #[error("over {} JSON values", grouped(MAX_VALUES as u64))]
    Values,
    #[error("over {MAX_DEPTH} levels of JSON")]
    Depth,
}

/// Counts by the punctuation outside strings, so an object's keys count too.
#[derive(Default)]
pub struct Density {
    values: usize,
    depth: usize,
    deepest: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Density {
    /// Takes the next piece of a message. Returns whether its values are within the limit so far.
    pub fn admits(&mut self, mut piece: &[u8]) -> bool {
        while let [byte, rest @ ..] = piece
            && self.values <= MAX_VALUES
        {
            piece = rest;
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'"' => self.is_in_string = !self.is_in_string,
                b'\\' => self.is_escaped = self.is_in_string,
                _ if self.is_in_string => {
                    piece = &rest[memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len())..]
                }
                b',' | b':' => self.values += 1,
                b'[' | b'{' => {
                    (self.values, self.depth) = (self.values + 1, self.depth + 1);
                    self.deepest = self.deepest.max(self.depth);
                }
                b']' | b'}' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
        }
        self.values <= MAX_VALUES
    }

    /// Adds a text of its own, even if the one before broke off inside a string.
    pub fn admits_whole(&mut self, json: &[u8]) -> bool {
        *self = Self { values: self.values, ..Self::default() };
        self.admits(json)
    }
}

/// For JSON of which some may be kept as it is.
pub fn check(json: &[u8]) -> Result<(), Excess> {
    let mut density = Density::default();
    match density.admits(json) {
        false => Err(Excess::Values),
        true if density.deepest > MAX_DEPTH => Err(Excess::Depth),
        true => Ok(()),
    }
}

pub fn is_too_dense(message: &[u8]) -> bool {
    message.len() > MAX_VALUES && !Density::default().admits(message)
}

pub fn excess() -> String {
    format!("a message of {}", Excess::Values)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn only_brackets_that_are_open_and_outside_strings_nest() {
        let nested = |depth: usize| format!(r#"{}"[\"{{"{}"#, "[".repeat(depth), "]".repeat(depth));
        assert_eq!(check(format!("[{0},{0}]", nested(MAX_DEPTH - 1)).as_bytes()), Ok(()));
        assert_eq!(check(nested(MAX_DEPTH + 1).as_bytes()), Err(Excess::Depth));
    }

    proptest! {
        #![proptest_config(crate::fuzz::config(256))]

        #[test]
        fn strings_count_once_wherever_the_message_is_cut(
            texts in prop::collection::vec(r#"[\\",:\[{a]{0,8}"#, 1..9),
            piece in 1..20usize,
        ) {
            let mut density = Density::default();
            prop_assert!(serde_json::to_vec(&texts).unwrap().chunks(piece).all(|piece| density.admits(piece)));
            prop_assert_eq!(density.values, texts.len());
        }
    }
}
