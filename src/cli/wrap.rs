//! Fitting a message to the terminal.

use std::os::fd::AsFd;
use textwrap::{Options, WordSeparator, WordSplitter};

/// Breaks lines only at spaces, so that a path or a link can be copied; and not at all for a pipe.
pub fn to_fit(terminal: impl AsFd, margin: usize) -> Options<'static> {
    let width = rustix::termios::tcgetwinsize(terminal).map_or(0, |size| usize::from(size.ws_col));
    Options::new(if width < 40 { usize::MAX } else { width - margin })
        .break_words(false)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation)
        .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit)
}
