//! The audio formats that go to providers and come from them.

#[derive(Clone, Copy)]
pub struct AudioFormat {
    /// As OpenAI knows it: it goes by the file's name, and refuses `.oga`, `.opus` and `.MP3`.
    pub extension: &'static str,
    pub media_type: &'static str,
    /// On the low side, so that an estimate of the length is on the high side.
    bytes_per_second: u32,
}

impl AudioFormat {
    /// By a file's name.
    pub fn named(name: &str) -> Option<Self> {
        let (extension, media_type, bytes_per_second) = match &*name.rsplit_once('.')?.1.to_lowercase() {
            "ogg" | "oga" | "opus" => ("ogg", "audio/ogg", 4_000),
            "mp3" | "mpga" => ("mp3", "audio/mpeg", 8_000),
            "m4a" => ("m4a", "audio/mp4", 8_000),
            "wav" => ("wav", "audio/wav", 32_000),
            "flac" => ("flac", "audio/flac", 16_000),
            "weba" => ("webm", "audio/webm", 4_000),
            "webm" => ("webm", "video/webm", 16_000),
            "mp4" => ("mp4", "video/mp4", 64_000),
            _ => return None,
        };
        Some(Self { extension, media_type, bytes_per_second })
    }

    pub fn may_be_video(&self) -> bool {
        self.media_type.starts_with("video/")
    }
}

pub struct Recording {
    pub format: AudioFormat,
    pub bytes: bytes::Bytes,
}

impl Recording {
    /// OpenAI's limit, and Groq's on its free tier.
    pub const MAX_BYTES: u64 = 25_000_000;

    /// The error is a sentence for a person.
    pub fn read(format: AudioFormat, source: impl std::io::Read) -> Result<Self, String> {
        let mut bytes = Vec::new();
        std::io::Read::read_to_end(&mut source.take(Self::MAX_BYTES + 1), &mut bytes)
            .map_err(|error| format!("It cannot be read: {error}."))?;
        match bytes.len() as u64 {
            0 => Err("It is empty.".into()),
            1..=Self::MAX_BYTES => Ok(Self { format, bytes: bytes.into() }),
            _ => Err(format!("It is over {} MB. Split or compress it.", Self::MAX_BYTES / 1_000_000)),
        }
    }

    pub(super) fn likely_seconds(&self) -> f64 {
        self.bytes.len() as f64 / f64::from(self.format.bytes_per_second)
    }
}

/// Of the formats that speech comes in.
pub(super) fn extension_of(bytes: &[u8]) -> Option<&'static str> {
    Some(match bytes {
        [b'R', b'I', b'F', b'F', ..] => "wav",
        [b'O', b'g', b'g', b'S', ..] => "ogg",
        [b'f', b'L', b'a', b'C', ..] => "flac",
        [0xff, 0xf1 | 0xf9, ..] => "aac",
        [b'I', b'D', b'3', ..] | [0xff, 0xe0..=0xff, ..] => "mp3",
        _ => return None,
    })
}

/// Samples of 16 bits on one channel, as a file that players open.
pub(super) fn wav(samples: &[u8], rate: u32) -> Vec<u8> {
    let length = samples.len() as u32;
    let [whole, format, rate, byte_rate, length] =
        [length + 36, 16, rate, rate.saturating_mul(2), length].map(u32::to_le_bytes);
    let [pcm, channels, frame, bits] = [1, 1, 2, 16].map(u16::to_le_bytes);
    let header: [&[u8]; 12] = [
        b"RIFF",
        &whole,
        b"WAVEfmt ",
        &format,
        &pcm,
        &channels,
        &rate,
        &byte_rate,
        &frame,
        &bits,
        b"data",
        &length,
    ];
    [&header.concat(), samples].concat()
}
