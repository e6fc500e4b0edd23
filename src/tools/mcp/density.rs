//! Counting a message's JSON values before it is parsed. Parsed, each takes about 200 bytes, so a
//! message well within the limit on size could take gigabytes.

pub const MAX_VALUES: usize = 500_000;

/// Counts by the punctuation outside strings, so an object's keys count too.
#[derive(Default)]
pub struct Density {
    values: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Density {
    /// Takes the next piece of a message. Returns whether the message is within the limit so far.
    pub fn admits(&mut self, piece: &[u8]) -> bool {
        for byte in piece {
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'"' => self.is_in_string = !self.is_in_string,
                b'\\' => self.is_escaped = self.is_in_string,
                b',' | b':' | b'[' | b'{' => self.values += usize::from(!self.is_in_string),
                _ => {}
            }
        }
        self.values <= MAX_VALUES
    }
}

pub fn is_too_dense(message: &[u8]) -> bool {
    message.len() > MAX_VALUES && !Density::default().admits(message)
}

pub fn excess() -> String {
    format!("a message of over {} JSON values", crate::text::grouped(MAX_VALUES as u64))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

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
