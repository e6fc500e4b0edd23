//! Reading images.

use super::*;
use base64::prelude::{BASE64_STANDARD, Engine};
use image::{DynamicImage, ImageEncoder, ImageFormat, RgbImage};

fn encoded(pixels: &DynamicImage, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Vec::new();
    pixels.write_to(std::io::Cursor::new(&mut bytes), format).unwrap();
    bytes
}

/// The note, the media type and the bytes that the model is sent.
async fn view(bytes: &[u8]) -> (String, String, Vec<u8>) {
    let mut bench = Workbench::new();
    bench.write("picture", bytes);
    let output = bench.call(&ReadFiles, json!({"paths": ["picture"]})).await.unwrap();
    let [image] = output.images.as_slice() else { panic!("{}", output.text) };
    assert!(image.base64.len() <= 5_000_000);
    (output.text.clone(), image.media_type.clone(), BASE64_STANDARD.decode(&*image.base64).unwrap())
}

fn size(bytes: &[u8]) -> (u32, u32) {
    let pixels = image::load_from_memory(bytes).unwrap();
    (pixels.width(), pixels.height())
}

#[actix::test]
async fn png_and_jpeg_pass_unchanged_and_others_become_png() {
    let pixels = DynamicImage::new_rgb8(30, 20);
    for format in [ImageFormat::Png, ImageFormat::Jpeg] {
        let bytes = encoded(&pixels, format);
        assert_eq!(view(&bytes).await, ("[image, 30x20]".into(), format.to_mime_type().into(), bytes));
    }
    for format in [ImageFormat::Gif, ImageFormat::WebP] {
        let (_, media_type, bytes) = view(&encoded(&pixels, format)).await;
        assert_eq!((media_type.as_str(), size(&bytes)), ("image/png", (30, 20)));
    }
}

#[actix::test]
async fn a_wide_image_is_scaled_down() {
    let (note, _, bytes) = view(&encoded(&DynamicImage::new_luma8(8000, 2), ImageFormat::Png)).await;
    assert_eq!((note.as_str(), size(&bytes)), ("[image, 8000x2, shown at 2000x1]", (2000, 1)));
}

#[actix::test]
async fn an_image_of_six_megabytes_is_made_to_fit() {
    for side in [1, 40] {
        let mut bytes = encoded(&DynamicImage::new_rgb8(side, side), ImageFormat::Png);
        bytes.resize(6_000_000, 0);
        assert_eq!(size(&view(&bytes).await.2), (side, side));
    }
}

#[actix::test]
async fn many_images_together_stay_within_a_request() {
    let mut bench = Workbench::new();
    let mut state = 1u32;
    let noise = std::iter::repeat_with(|| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 24) as u8
    });
    let pixels = RgbImage::from_raw(250, 250, noise.take(250 * 250 * 3).collect()).unwrap();
    bench.write("noise", encoded(&pixels.into(), ImageFormat::Png));
    let paths = [vec!["noise"], vec!["missing"; 63]].concat();
    let output = bench.call(&ReadFiles, json!({"paths": paths})).await.unwrap();
    assert_eq!(output.images[0].media_type, "image/jpeg");
    assert!(output.images[0].base64.len() <= 10_000_000 / 64);
}

#[actix::test]
async fn a_photo_taken_sideways_is_turned_upright() {
    let mut bytes = Vec::new();
    let mut encoder = image::codecs::jpeg::JpegEncoder::new(&mut bytes);
    // A TIFF header and one entry: orientation (0x112) is 6, a quarter turn.
    encoder
        .set_exif_metadata(b"MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0".into())
        .unwrap();
    DynamicImage::new_rgb8(30, 20).write_with_encoder(encoder).unwrap();
    let (note, _, bytes) = view(&bytes).await;
    assert_eq!((note.as_str(), size(&bytes)), ("[image, 20x30]", (20, 30)));
}

#[actix::test]
async fn damaged_and_enormous_images_are_refused() {
    let mut bench = Workbench::new();
    let png = encoded(&DynamicImage::new_rgb8(300, 300), ImageFormat::Png);
    bench.write("cut", &png[..png.len() / 2]);
    assert_refused(read(&mut bench, "cut").await, "damaged");
    let mut gif = encoded(&DynamicImage::new_rgb8(1, 1), ImageFormat::Gif);
    // The width and height in its header.
    gif[6..10].fill(0xff);
    bench.write("enormous", gif);
    assert_refused(read(&mut bench, "enormous").await, "256 MiB");
}
