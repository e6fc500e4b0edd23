//! `download_file`: a URL to a new file.

use super::Web;
use super::exfiltration::Outbound;
use crate::engine::tool::{Class, Need, Output, Plan, Risk, Touches};
use crate::net::NetError;
use crate::protocol::Confirmation;
use crate::tools::files::NewFile;
use crate::tools::{CallContext, Tool, ToolError, blocking};
use sha2::{Digest, Sha256};
use std::sync::Arc;
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use url::Url;

const DEFAULT_MIB: u64 = 1024;

pub struct DownloadFile(pub Arc<Web>);

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    url: String,
    /// A file that does not exist yet
    path: String,
    /// Default 1024
    #[schemars(range(min = 1, max = 65536))]
    max_mib: Option<u64>,
}

fn need(url: &Url, file: &NewFile, max_mib: u64, cx: &CallContext) -> Need {
    let details =
        [format!("To {}, at most {max_mib} MiB", file.name())].into_iter().chain(file.warnings(cx)).collect();
    let grant = cx.grant(
        <DownloadFile as Tool>::NAME,
        format!("{} to {:?}, {max_mib} MiB", url.origin().ascii_serialization(), file.path()),
    );
    Need::Approval(
        Risk::Wide,
        Confirmation { summary: format!("Download {url}"), details, diff: None, grant: Some(grant) },
    )
}

impl Tool for DownloadFile {
    type Args = Args;
    const NAME: &'static str = "download_file";
    const DESCRIPTION: &'static str = "Save a URL as a new file, byte for byte.";
    const CLASS: Class = Class::Alongside;

    fn plan(&self, args: &Args, cx: &CallContext) -> Result<Plan, ToolError> {
        let (url, file) = (self.0.target(&args.url)?, NewFile::at(&args.path, cx)?);
        let need = need(&url, &file, args.max_mib.unwrap_or(DEFAULT_MIB), cx);
        Ok(Plan { title: url.into(), need, touches: Touches::Writes(vec![file.path().into()]) })
    }

    fn timeout(&self, _: &Args) -> Option<Duration> {
        Some(Duration::from_secs(3600))
    }

    async fn run(&self, args: Args, cx: &CallContext) -> Result<Output, ToolError> {
        let (url, max_mib) = (self.0.target(&args.url)?, args.max_mib.unwrap_or(DEFAULT_MIB));
        let failed = |why: &dyn std::fmt::Display| ToolError(format!("Nothing was saved: {why}."));
        let too_large =
            || failed(&format_args!("it is over {max_mib} MiB. Raise max_mib if that is expected"));
        let mut response = match self.0.get(&Outbound::new(&url, &cx.knowledge), "*/*").await {
            Ok(response) if !response.status().is_success() => {
                return Err(failed(&format_args!("HTTP {}", response.status())));
            }
            Ok(response) if response.content_length().is_some_and(|length| length > max_mib << 20) => {
                return Err(too_large());
            }
            Ok(response) => response,
            Err(failure) => return Ok(Output::error(failed(&failure).0)),
        };
        let context = cx.clone();
        let staged = blocking(move || {
            let file = NewFile::at(&args.path, &context)?;
            context.check_cleared(&need(&url, &file, max_mib, &context))?;
            file.stage().map(|staged| (staged, file))
        });
        let (staged, file) = staged.await?;
        let mut writer =
            tokio::fs::File::from_std(staged.as_file().try_clone().map_err(|error| failed(&error))?);
        let (mut size, mut digest) = (0, Sha256::new());
        while let Some(chunk) = response.chunk().await.map_err(|error| failed(&NetError::from(error)))? {
            size += chunk.len() as u64;
            if size > max_mib << 20 {
                return Err(too_large());
            }
            digest.update(&chunk);
            writer.write_all(&chunk).await.map_err(|error| failed(&error))?;
        }
        writer.flush().await.map_err(|error| failed(&error))?;
        let saved =
            format!("Saved {}: {size} bytes, SHA-256 {}.", file.name(), hex::encode(digest.finalize()));
        blocking(move || file.put_in_place(staged)).await?;
        // The model can now read what a stranger wrote.
        Ok(Output::text(saved))
    }
}
