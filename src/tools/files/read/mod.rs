//! `read_files`: pages of text, and images.

pub mod image;
mod page;
mod stream;

use super::disk::{self, DIGESTED_BYTES};
use super::place::{Place, Scope, label, need_to_look};
use crate::engine::tool::{Class, Output, Plan, Stamp, Touches};
use crate::tools::{CallContext, Tool, ToolError, blocking, documents};
use crate::{secrets, text};
use page::{Page, Position};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::num::NonZero;
use stream::TextStream;

/// The least of a page that each path gets: enough for its heading, a note and some text.
const MIN_SHARE: usize = 512;

pub struct ReadFiles;

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    #[schemars(length(min = 1))]
    paths: Vec<String>,
    /// First line, from 1; negative counts from the end
    offset: Option<i64>,
    /// Number of lines
    limit: Option<NonZero<u64>>,
    /// To go on within a long line
    column: Option<NonZero<u64>>,
}

impl Tool for ReadFiles {
    type Args = Args;
    const NAME: &'static str = "read_files";
    const DESCRIPTION: &'static str = "Read text, images, PDF and Office files. Long files come in pages.";
    const CLASS: Class = Class::ReadOnly;

    fn plan(&self, args: &Args, cx: &CallContext) -> Result<Plan, ToolError> {
        let most = cx.output_bytes / MIN_SHARE;
        if !(1..=most).contains(&args.paths.len()) {
            return Err(ToolError(format!("Give from 1 to {most} paths a call.")));
        }
        let places: Vec<_> = args.paths.iter().map(|name| Scope::from(cx).resolve(name)).collect();
        let stamps: Option<_> = places.iter().map(|place| stamp(place.as_ref().ok()?)).collect();
        Ok(Plan {
            title: label(&args.paths.join(", ")),
            need: need_to_look(<Self as Tool>::NAME, "Read", places.iter().flatten(), cx),
            touches: stamps.map_or(Touches::Unstamped, Touches::Files),
        })
    }

    async fn run(&self, args: Args, cx: &CallContext) -> Result<Output, ToolError> {
        let cx = cx.clone();
        blocking(move || Ok(read_all(&args, &cx))).await
    }
}

/// The kernel's own files, as in `/proc` and `/sys`, change without their metadata showing it.
fn stamp(place: &Place) -> Option<Stamp> {
    let metadata = place.metadata.as_ref()?;
    let vouches = metadata.is_file() && metadata.len() > 0 && !place.path.starts_with("/sys");
    vouches.then(|| Stamp {
        path: place.path.clone(),
        modified_ns: disk::modified_ns(metadata),
        len: metadata.len(),
    })
}

/// What one path adds to the result.
enum Section {
    Page(Page),
    /// Words in place of the content.
    Note(String),
}

fn read_all(args: &Args, cx: &CallContext) -> Output {
    let mut output = Output { is_error: true, ..Output::default() };
    let mut sections = Vec::new();
    for (index, name) in args.paths.iter().enumerate() {
        let spent: usize = output.images.iter().map(|image| image.base64.len()).sum();
        let image_bytes = image::SHARED_BYTES.saturating_sub(spent) / (args.paths.len() - index);
        let mut reading = Reading { args, cx, image_bytes, output: &mut output };
        let section = Scope::from(cx).resolve(name).and_then(|place| reading.read(&place));
        output.is_error &= section.is_err();
        sections.push(section.unwrap_or_else(|error| Section::Note(secrets::mask(&error.0).into())));
    }
    let heading = |name: &String| match args.paths.len() {
        1 => String::new(),
        _ => format!("==> {} <==\n", label(name)),
    };
    let headings: Vec<_> = args.paths.iter().map(heading).collect();
    let framing: usize = headings.iter().map(|heading| heading.len() + "\n".len()).sum();
    let wanted = sections.iter().map(|section| match section {
        Section::Page(page) => page.wanted_bytes(),
        Section::Note(note) => note.len(),
    });
    let shares = share(cx.output_bytes.saturating_sub(framing), wanted.collect());
    for ((heading, section), room) in headings.iter().zip(sections).zip(shares) {
        end_line(&mut output.text);
        output.text += heading;
        match section {
            Section::Page(page) => output.text += &page.render(room),
            Section::Note(note) => output.text += text::head(&note, room),
        }
    }
    output
}

/// Divides `room` evenly, except that what the small do not need goes to the large.
fn share(mut room: usize, mut wanted: Vec<usize>) -> Vec<usize> {
    let mut order: Vec<_> = (0..wanted.len()).collect();
    order.sort_by_key(|&index| wanted[index]);
    for (served, &index) in order.iter().enumerate() {
        wanted[index] = wanted[index].min(room / (order.len() - served));
        room -= wanted[index];
    }
    wanted
}

fn end_line(text: &mut String) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
}

/// What a file is, by its first bytes. A format that can be read gets a variant here.
enum Format {
    Text,
    Image(::image::ImageFormat),
    Document,
    Binary,
}

impl Format {
    fn of(start: &[u8]) -> Self {
        match image::format_of(start) {
            Some(format) => Self::Image(format),
            None if documents::is_document(start) => Self::Document,
            None if is_binary(start) => Self::Binary,
            None => Self::Text,
        }
    }
}

/// As git judges it: by a NUL among the first 8,000 bytes.
pub(super) fn is_binary(bytes: &[u8]) -> bool {
    encoding_rs::UTF_8.decode(&bytes[..bytes.len().min(8000)]).0.contains('\0')
}

struct Reading<'a> {
    args: &'a Args,
    cx: &'a CallContext,
    image_bytes: usize,
    output: &'a mut Output,
}

impl Reading<'_> {
    fn read(&mut self, place: &Place) -> Result<Section, ToolError> {
        self.cx.check_cleared(&need_to_look(<ReadFiles as Tool>::NAME, "Read", [place], self.cx))?;
        let Some((file, metadata)) = disk::open_file(place)? else {
            if self.cx.knowledge.files.contains_key(&place.path) {
                self.output.learned.files.push((place.path.clone(), None));
            }
            return Err(place.missing());
        };
        let failed = |error| place.failed(&error);
        let mut start = Vec::with_capacity(metadata.len().min(DIGESTED_BYTES as u64) as usize + 1);
        (&file).take(DIGESTED_BYTES as u64 + 1).read_to_end(&mut start).map_err(failed)?;
        // Learned for binary files too: after a refused edit, reading again must clear the way.
        self.output.learned.files.push((place.path.clone(), Some(disk::version(&start, &metadata))));
        match Format::of(&start) {
            Format::Text => {
                let rest = (start.len() > DIGESTED_BYTES).then_some((&file, metadata.len()));
                self.page(&start, rest).map(Section::Page).map_err(failed)
            }
            Format::Image(format) => {
                let (image, note) = image::load(start.chain(&file), format, self.image_bytes)
                    .map_err(|why| place.error(why))?;
                self.output.images.push(image);
                Ok(Section::Note(note))
            }
            Format::Document => {
                let version = format!("{} {}", place.as_str(), disk::version(&start, &metadata));
                let text = documents::read(file, version).map_err(|why| place.error(format!("{why}.")))?;
                self.page(text.as_bytes(), None).map(Section::Page).map_err(failed)
            }
            Format::Binary => Err(place.error(format!(
                "not a text file: it is binary, or UTF-16 without a byte-order mark ({} bytes). Convert it with run_command.",
                metadata.len()
            ))),
        }
    }

    /// `rest` is the file that `start` was read from, and its length, unless `start` is all.
    fn page(&self, start: &[u8], rest: Option<(&File, u64)>) -> io::Result<Page> {
        let more = || rest.map_or_else(|| Box::new(io::empty()) as Box<dyn Read>, |(file, _)| Box::new(file));
        let stream = || TextStream::new(start.chain(more()), &self.cx.cancel);
        let line = match self.args.offset.unwrap_or(1) {
            from_end @ ..0 => {
                let lines = page::count_lines(stream())?;
                if let Some((mut file, _)) = rest {
                    file.seek(io::SeekFrom::Start(start.len() as u64))?;
                }
                (lines + 1).saturating_sub(from_end.unsigned_abs())
            }
            line => line.unsigned_abs(),
        };
        let from = Position { line: line.max(1), column: self.args.column.map_or(1, NonZero::get) };
        let limit = self.args.limit.map_or(u64::MAX, NonZero::get);
        let mut page = Page::read(stream(), from, limit, self.cx.output_bytes)?;
        page.extent = match rest {
            None => super::count(page::count_lines(stream())?, "line"),
            Some((_, len)) => super::count(len, "byte"),
        };
        Ok(page)
    }
}
