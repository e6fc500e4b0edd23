//! `generate_image`, `generate_audio` and `transcribe_audio`: paid calls of a provider's model.

use super::files::place::{Place, Scope};
use super::files::{attachments, disk, save_numbered};
use super::{CallContext, Tool, ToolError, blocking};
use crate::config::Medium;
use crate::courier::{self, Courier, Parcel};
use crate::engine::tool::{Class, Need, Output, Plan, Risk, Touches};
use crate::protocol::{Confirmation, Display, Usage, dollars};
use crate::providers::media::{self, AudioFormat, Job, Made, Picture, Recording, Shape, Speech};
use crate::studio::{Order, Studio};
use crate::{secrets, text};
use serde::Deserialize;
use std::time::Duration;

/// The call's own limit, and the waits for a provider that is busy.
const TIME: Option<Duration> = media::TIME.checked_mul(2);

/// What the three tools share.
#[derive(Clone)]
pub struct Media(pub Studio, pub Courier);

impl Media {
    fn has(&self, medium: Medium) -> bool {
        self.0.model(medium).is_ok()
    }

    /// `what` goes before the model's name in the confirmation.
    fn confirmation(
        &self,
        tool: &str,
        what: &str,
        job: &Job,
        cx: &CallContext,
    ) -> Result<Confirmation, ToolError> {
        let model = self.0.model(job.medium())?;
        let cost = model.estimate(job).cost_usd.map(|usd| format!("Costs about {}", dollars(usd)));
        Ok(Confirmation {
            summary: format!("{what} with {}", model.name),
            details: cost.into_iter().collect(),
            diff: None,
            grant: Some(cx.grant(tool, model.name.to_string())),
        })
    }

    fn plan(
        &self,
        tool: &str,
        what: &str,
        said: &str,
        job: &Job,
        cx: &CallContext,
    ) -> Result<Plan, ToolError> {
        if said.trim().is_empty() {
            return Err(ToolError::new("The text is empty."));
        }
        if secrets::mask(said) != said {
            return Err(ToolError::new(
                "The text holds one of the user's keys or tokens, so it is not sent.",
            ));
        }
        let mut confirmation = self.confirmation(tool, what, job, cx)?;
        let place = format!("To a new file in {}", cx.work_dir.display());
        confirmation.details.splice(..0, [format!("Text: {said}"), place]);
        Ok(Plan {
            title: said.into(),
            need: Need::Approval(Risk::Wide, confirmation),
            touches: Touches::Writes(vec![cx.work_dir.to_path_buf()]),
        })
    }

    async fn order(&self, job: Job, cx: &CallContext) -> Result<(Result<Made, ToolError>, Usage), ToolError> {
        let (model, account) = (self.0.model(job.medium())?, cx.account.clone());
        let order = Order { model, job, session: cx.session.clone(), run: cx.run.clone(), account };
        let (made, usage) = self.0.order(order).await;
        Ok((made.map_err(Into::into), usage))
    }

    /// A call that fails may have been billed too, so its usage is part of either result.
    async fn generate(&self, job: Job, name: String, cx: &CallContext) -> Result<Output, ToolError> {
        let (made, usage) = self.order(job, cx).await?;
        let output = async { self.hand_over(made?, name, cx).await }.await;
        Ok(Output { usage: Some(usage), ..output.unwrap_or_else(|error| Output::error(error.0)) })
    }

    /// The session keeps a copy: that is what the dashboard shows, and what remains of a paid call
    /// where the work directory cannot be written.
    async fn hand_over(&self, made: Made, name: String, cx: &CallContext) -> Result<Output, ToolError> {
        let (Made { bytes, extension, text: words }, context) = (made, cx.clone());
        let (data, name) = (bytes::Bytes::from(bytes), attachments::file_name(&name));
        let bytes = data.clone();
        let (kept, saved) = blocking(move || {
            let has_extension =
                AudioFormat::named(&name).is_some() || image::ImageFormat::from_path(&name).is_ok();
            let stem = name.rsplit_once('.').filter(|_| has_extension).map_or(&*name, |(stem, _)| stem);
            let folder = context.home.generated(&context.session, &context.run);
            let kept = std::fs::create_dir_all(&folder)
                .and_then(|()| save_numbered(&folder, stem, extension, &bytes));
            match (kept, save_numbered(&context.work_dir, stem, extension, &bytes)) {
                (Err(_), Err(error)) => Err(ToolError(format!("It was made, but cannot be saved: {error}."))),
                (kept, Ok(saved)) => Ok((kept.ok(), saved)),
                (Ok(kept), Err(_)) => Ok((Some(kept.clone()), kept)),
            }
        })
        .await?;
        let name_of =
            |path: &std::path::Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut output = Output::text(format!("Saved {}: {} bytes.", saved.display(), data.len()));
        output.display = kept.map(|kept| Display::File(name_of(&kept)));
        if !words.is_empty() {
            output.text += &format!("\nThe model's words: {}", text::brief(&words, 300));
        }
        if courier::is_chats(cx.origin.as_str()) {
            let parcel = Parcel::File { name: name_of(&saved), data };
            output.text +=
                match self.1.deliver(&cx.db, cx.origin.clone(), secrets::random_hex(8), parcel).await {
                    Ok(_) => "\nIt is on its way to the user's chat. Do not send it again.",
                    Err(_) => "\nIt could not be sent to the user's chat.",
                };
        }
        Ok(output)
    }
}

pub struct GenerateImage(pub Media);

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ImageArgs {
    #[schemars(length(min = 1, max = 32_000))]
    prompt: String,
    shape: Option<Shape>,
    /// For the file, with no folder or extension
    name: Option<String>,
}

impl ImageArgs {
    fn job(&self) -> Job {
        Job::Image(Picture { prompt: self.prompt.clone(), shape: self.shape })
    }
}

impl Tool for GenerateImage {
    type Args = ImageArgs;
    const NAME: &'static str = "generate_image";
    const DESCRIPTION: &'static str =
        "Draw a picture from a description. It is saved as a new file in the work directory.";
    const CLASS: Class = Class::Changing;

    fn is_listed(&self) -> bool {
        self.0.has(Medium::Image)
    }

    fn timeout(&self, _: &ImageArgs) -> Option<Duration> {
        TIME
    }

    fn plan(&self, args: &ImageArgs, cx: &CallContext) -> Result<Plan, ToolError> {
        self.0.plan(Self::NAME, "Generate an image", &args.prompt, &args.job(), cx)
    }

    async fn run(&self, args: ImageArgs, cx: &CallContext) -> Result<Output, ToolError> {
        self.0.generate(args.job(), args.name.unwrap_or("image".into()), cx).await
    }
}

pub struct GenerateAudio(pub Media);

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SpeechArgs {
    /// Spoken as it is written
    #[schemars(length(min = 1, max = 4096))]
    text: String,
    /// One of the provider's, only if the user names it
    #[schemars(length(min = 1, max = 100))]
    voice: Option<String>,
    /// For the file, with no folder or extension
    name: Option<String>,
}

impl SpeechArgs {
    fn job(&self) -> Job {
        Job::Speech(Speech { text: self.text.clone(), voice: self.voice.clone() })
    }
}

impl Tool for GenerateAudio {
    type Args = SpeechArgs;
    const NAME: &'static str = "generate_audio";
    const DESCRIPTION: &'static str =
        "Turn text into speech. It is saved as a new audio file in the work directory.";
    const CLASS: Class = Class::Changing;

    fn is_listed(&self) -> bool {
        self.0.has(Medium::Speech)
    }

    fn timeout(&self, _: &SpeechArgs) -> Option<Duration> {
        TIME
    }

    fn plan(&self, args: &SpeechArgs, cx: &CallContext) -> Result<Plan, ToolError> {
        self.0.plan(Self::NAME, "Generate speech", &args.text, &args.job(), cx)
    }

    async fn run(&self, args: SpeechArgs, cx: &CallContext) -> Result<Output, ToolError> {
        self.0.generate(args.job(), args.name.unwrap_or("speech".into()), cx).await
    }
}

pub struct TranscribeAudio(pub Media);

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TranscribeArgs {
    /// An ogg, mp3, m4a, wav, flac, webm or mp4 file of up to 25 MB
    path: String,
}

fn recording(place: &Place) -> Result<Job, ToolError> {
    let format = AudioFormat::named(place.as_str())
        .ok_or_else(|| place.error("not an ogg, mp3, m4a, wav, flac, webm or mp4 file. Convert it first."))?;
    let (file, _) = disk::open_file(place)?.ok_or_else(|| place.missing())?;
    Recording::read(format, file).map(Job::Transcription).map_err(|why| place.error(why))
}

impl Media {
    fn need_to_transcribe(&self, place: &Place, cx: &CallContext) -> Result<Need, ToolError> {
        let (tool, what) = (<TranscribeAudio as Tool>::NAME, format!("Transcribe {}", place.full()));
        let confirmation = match place.guard() {
            None => self.confirmation(tool, &what, &recording(place)?, cx)?,
            // Nothing of a guarded file is looked at before the approval.
            Some(guard) => Confirmation {
                summary: format!("{what} with {}", self.0.model(Medium::Transcription)?.name),
                details: vec![format!("{} {guard}.", place.full())],
                diff: None,
                grant: None,
            },
        };
        Ok(Need::Approval(Risk::Wide, confirmation))
    }
}

impl Tool for TranscribeAudio {
    type Args = TranscribeArgs;
    const NAME: &'static str = "transcribe_audio";
    const DESCRIPTION: &'static str = "Write down the speech in an audio or video file.";
    const CLASS: Class = Class::Alongside;

    fn is_listed(&self) -> bool {
        self.0.has(Medium::Transcription)
    }

    fn timeout(&self, _: &TranscribeArgs) -> Option<Duration> {
        TIME
    }

    fn plan(&self, args: &TranscribeArgs, cx: &CallContext) -> Result<Plan, ToolError> {
        let place = Scope::from(cx).resolve(&args.path)?;
        Ok(Plan { need: self.0.need_to_transcribe(&place, cx)?, title: place.shown, ..Plan::default() })
    }

    async fn run(&self, args: TranscribeArgs, cx: &CallContext) -> Result<Output, ToolError> {
        let (media, context) = (self.0.clone(), cx.clone());
        let job = blocking(move || {
            let place = Scope::from(&context).resolve(&args.path)?;
            context.check_cleared(&media.need_to_transcribe(&place, &context)?)?;
            recording(&place)
        });
        let (made, usage) = self.0.order(job.await?, cx).await?;
        let output = match made {
            Ok(made) if made.text.is_empty() => Output::text("No speech was heard in it."),
            Ok(made) => Output::text(made.text),
            Err(error) => Output::error(error.0),
        };
        Ok(Output { usage: Some(usage), ..output })
    }
}
