//! Turning an image file into one that every provider accepts.
//!
//! A refused image would be refused again with every later request, so each is decoded first.

use crate::engine::conversation::Image;
use base64::prelude::{BASE64_STANDARD, Engine};
use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{
    DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, ImageResult, Limits, Rgb, RgbImage,
};
use std::io::{Cursor, Read};
use std::sync::{Mutex, PoisonError};

/// Anthropic's limits, which are the strictest: 5 MB in base64, and this many pixels a side once a
/// request holds more than 20 images.
const MAX_BASE64_BYTES: usize = 5_000_000;
const MAX_SIDE: u32 = 2000;
/// For all the images of one call or message, in base64. Anthropic takes requests of up to 32 MB.
pub const SHARED_BYTES: usize = 10_000_000;

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_DECODED_BYTES: u64 = 256 << 20;
const JPEG_QUALITY: u8 = 85;

/// Calls run in parallel, and their memory limits must not add up.
static DECODING: Mutex<()> = Mutex::new(());

pub fn format_of(start: &[u8]) -> Option<ImageFormat> {
    image::guess_format(start).ok().filter(is_readable)
}

/// A guess, for a file whose content is not at hand.
pub fn format_named(name: &str) -> Option<ImageFormat> {
    ImageFormat::from_path(name).ok().filter(is_readable)
}

fn is_readable(format: &ImageFormat) -> bool {
    use ImageFormat::*;
    matches!(format, Png | Jpeg | Gif | WebP)
}

/// The image in at most `room` bytes of base64, and a line that describes it.
pub fn load(source: impl Read, format: ImageFormat, room: usize) -> Result<(Image, String), String> {
    let _alone = DECODING.lock().unwrap_or_else(PoisonError::into_inner);
    let mut bytes = Vec::new();
    source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(format!("an image file may have at most {} MiB.", MAX_FILE_BYTES >> 20));
    }
    fit(bytes, format, room.min(MAX_BASE64_BYTES) / 4 * 3).map_err(|error| match error {
        ImageError::Limits(_) => format!("the image needs over {} MiB to decode.", MAX_DECODED_BYTES >> 20),
        error => format!("the image is damaged: {error}"),
    })
}

fn fit(mut bytes: Vec<u8>, mut format: ImageFormat, room: usize) -> ImageResult<(Image, String)> {
    let (mut pixels, orientation) = decode(&bytes, format)?;
    pixels.apply_orientation(orientation);
    let (width, height) = (pixels.width(), pixels.height());
    let mut side = width.max(height).min(MAX_SIDE);
    // Not every provider takes GIF, WebP or animations, or reads EXIF. The JPEG decoder here
    // forgives a file that was cut short, which theirs may not.
    let is_plain =
        format == ImageFormat::Png || (format == ImageFormat::Jpeg && bytes.ends_with(b"\xff\xd9"));
    let fits = side == width.max(height) && bytes.len() <= room;
    let mut ready = is_plain && orientation == Orientation::NoTransforms && fits;
    while !ready || (bytes.len() > room && side > 1) {
        if side < pixels.width().max(pixels.height()) {
            pixels = pixels.thumbnail(side, side);
        }
        (bytes, format) = encode(&pixels, format, room)?;
        (ready, side) = (true, side * 3 / 4);
    }
    let shown = (pixels.width(), pixels.height());
    let scaled =
        if shown == (width, height) { String::new() } else { format!(", shown at {}x{}", shown.0, shown.1) };
    let image =
        Image { media_type: format.to_mime_type().into(), base64: BASE64_STANDARD.encode(bytes).into() };
    Ok((image, format!("[image, {width}x{height}{scaled}]")))
}

fn decode(bytes: &[u8], format: ImageFormat) -> ImageResult<(DynamicImage, Orientation)> {
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(limits.clone());
    let mut decoder = reader.into_decoder()?;
    // `from_decoder` allocates the pixels without looking at the limits.
    limits.reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    Ok((DynamicImage::from_decoder(decoder)?, orientation))
}

/// As PNG, which keeps text in screenshots sharp, unless it was a JPEG or would be too large.
fn encode(pixels: &DynamicImage, was: ImageFormat, room: usize) -> ImageResult<(Vec<u8>, ImageFormat)> {
    let mut bytes = Vec::new();
    if was != ImageFormat::Jpeg {
        pixels.write_to(Cursor::new(&mut bytes), ImageFormat::Png)?;
        if bytes.len() <= room {
            return Ok((bytes, ImageFormat::Png));
        }
        bytes.clear();
    }
    on_white(pixels).write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY))?;
    Ok((bytes, ImageFormat::Jpeg))
}

/// JPEG has no transparency, and just dropping it leaves dark drawings on black.
fn on_white(pixels: &DynamicImage) -> RgbImage {
    if !pixels.color().has_alpha() {
        return pixels.to_rgb8();
    }
    let pixels = pixels.to_rgba8();
    RgbImage::from_fn(pixels.width(), pixels.height(), |x, y| {
        let [red, green, blue, alpha] = pixels.get_pixel(x, y).0.map(u32::from);
        Rgb([red, green, blue].map(|value| (255 - (255 - value) * alpha / 255) as u8))
    })
}
