//! A call's result, as text and images for the model.

use crate::engine::tool::Output;
use crate::tools::files::image;
use crate::tools::{CallContext, output};
use base64::engine::{Engine, general_purpose::STANDARD_PAD_INDIFFERENT};
use serde_json::Value;

const MAX_IMAGES: usize = 20;
const MAX_FILES: usize = 20;

/// Read as plain JSON, so that a kind of content from a later protocol costs only its own block.
/// Blocks on images and on the disk.
pub fn output(result: &Value, cx: &CallContext) -> Output {
    let mut reader = Reader { cx, output: Output::default(), files: 0 };
    let blocks = result["content"].as_array().map_or(&[][..], Vec::as_slice);
    let mut parts: Vec<_> = blocks.iter().map(|block| reader.block(block)).collect();
    // Where there is text too, it says the same.
    if !blocks.iter().any(|block| block["type"] == "text" && !field(block, "text").trim().is_empty()) {
        parts.extend(result.get("structuredContent").filter(|data| !data.is_null()).map(Value::to_string));
    }
    let text = parts.join("\n");
    let text = if text.trim().is_empty() { "(no output)".into() } else { text };
    Output { text, is_error: result["isError"] == true, ..reader.output }
}

fn field<'a>(object: &'a Value, name: &str) -> &'a str {
    object[name].as_str().unwrap_or_default()
}

struct Reader<'a> {
    cx: &'a CallContext,
    output: Output,
    files: usize,
}

impl Reader<'_> {
    fn block(&mut self, block: &Value) -> String {
        let resource = &block["resource"];
        match field(block, "type") {
            "text" => field(block, "text").into(),
            "image" | "audio" => self.binary(field(block, "data"), field(block, "mimeType")),
            "resource" => {
                let body = match resource["text"].as_str() {
                    Some(text) => text.into(),
                    None => self.binary(field(resource, "blob"), field(resource, "mimeType")),
                };
                format!("[resource {}]\n{body}", field(resource, "uri"))
            }
            "resource_link" => {
                let about = ["uri", "name", "description"].map(|name| field(block, name));
                let about: Vec<_> = about.into_iter().filter(|part| !part.is_empty()).collect();
                format!("[link to the resource {}]", about.join(", "))
            }
            other => format!("[content of the unknown type {other:?} is left out]"),
        }
    }

    /// The bytes decide what it is: servers mislabel them.
    fn binary(&mut self, base64: &str, media_type: &str) -> String {
        let base64: Vec<_> = base64.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
        let Ok(bytes) = STANDARD_PAD_INDIFFERENT.decode(base64) else {
            return format!("[{media_type} is left out: it is not valid base64]");
        };
        let used: usize = self.output.images.iter().map(|image| image.base64.len()).sum();
        let has_room = self.output.images.len() < MAX_IMAGES && used < image::SHARED_BYTES * 9 / 10;
        match (image::format_of(&bytes), str::from_utf8(&bytes)) {
            (Some(format), _) if has_room => match image::load(&*bytes, format, image::SHARED_BYTES - used) {
                Ok((image, line)) => {
                    self.output.images.push(image);
                    line
                }
                Err(why) => format!("[{media_type} is left out: {why}]"),
            },
            (None, Ok(text)) if !text.contains('\0') && !media_type.ends_with("pdf") => text.into(),
            _ => self.save(&bytes, media_type),
        }
    }

    fn save(&mut self, bytes: &[u8], media_type: &str) -> String {
        let about = format!("{media_type}, {} bytes", bytes.len());
        self.files += 1;
        if self.files > MAX_FILES {
            return format!("[{about}, is left out: one result may bring {MAX_FILES} files]");
        }
        let is_plain =
            |subtype: &&str| subtype.len() <= 5 && subtype.chars().all(|c| c.is_ascii_alphanumeric());
        let extension = media_type.split(['/', ';']).nth(1).filter(is_plain).unwrap_or("bin");
        match output::save(bytes, extension, self.cx) {
            Ok(path) => format!("[{about}, saved as {}]", path.display()),
            Err(error) => format!("[{about}, could not be saved: {error}]"),
        }
    }
}
