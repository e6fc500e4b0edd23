//! Files that come with a message: images go to the model, and others are saved for it to read.

use super::read::image;
use crate::engine::conversation::Image;
use crate::engine::setup::Attached;
use crate::protocol::{Attachment, Error, ErrorCode, MAX_ATTACHMENT_BYTES, MAX_ATTACHMENTS, Role};
use crate::text;
use std::path::Path;

const ONLY_IMAGES: &str = "guests can send only images and voice messages.";

/// Refuses by its name a file that [`take_in`] would refuse, so that it need not be fetched.
pub fn check_name(name: &str, role: Role) -> Result<(), Error> {
    if role == Role::Guest && image::format_named(name).is_none() {
        return Err(Error::bad_request(format!("Cannot take {}: {ONLY_IMAGES}", file_name(name))));
    }
    Ok(())
}

/// Saves what is not an image in `folder`. A guest cannot read files, so nothing of theirs is saved.
pub fn take_in(
    attachments: Vec<Attachment>,
    folder: &Path,
    role: Role,
) -> Result<(Vec<Attached>, Vec<Image>), Error> {
    if attachments.len() > MAX_ATTACHMENTS
        || attachments.iter().map(|file| file.data.len()).sum::<usize>() > MAX_ATTACHMENT_BYTES
    {
        let limit = format!(
            "A message takes up to {MAX_ATTACHMENTS} files, of {} MiB in all.",
            MAX_ATTACHMENT_BYTES >> 20
        );
        return Err(Error::new(ErrorCode::TooLarge, limit));
    }
    let room = image::SHARED_BYTES / attachments.len().max(1);
    let (mut attached, mut images) = (Vec::<Attached>::new(), Vec::new());
    for (number, Attachment { name, data, voice }) in (1..).zip(attachments) {
        let mut name = file_name(&name);
        while attached.iter().any(|earlier| earlier.name.eq_ignore_ascii_case(&name)) {
            name = format!("{number}-{name}");
        }
        let refuse = |why: &dyn std::fmt::Display| Error::bad_request(format!("Cannot take {name}: {why}"));
        match image::format_of(&data) {
            Some(format) => {
                images.push(image::load(data.as_slice(), format, room).map_err(|why| refuse(&why))?.0)
            }
            None if role == Role::Guest && !voice => return Err(refuse(&ONLY_IMAGES)),
            None => {}
        }
        let path = (role == Role::Owner).then(|| folder.join(&name));
        if let Some(path) = &path {
            std::fs::create_dir_all(folder)
                .and_then(|()| std::fs::write(path, &data))
                .map_err(|error| Error { code: ErrorCode::Storage, ..refuse(&error) })?;
        }
        attached.push(Attached { name, path, heard: None });
    }
    Ok((attached, images))
}

/// The sender's name for a file, made safe as one part of a path. Its end says the most.
pub fn file_name(given: &str) -> String {
    let last = given.rsplit(['/', '\\']).next().unwrap_or_default();
    let safe = |c: char| if c.is_alphanumeric() || " .-_()+,".contains(c) { c } else { '_' };
    let name: String = text::tail(&crate::secrets::mask(last), 120).chars().map(safe).collect();
    Some(name.trim_matches([' ', '.'])).filter(|name| !name.is_empty()).unwrap_or("file").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_files_of_a_message_get_one_name() {
        let folder = tempfile::tempdir().unwrap();
        let file = |name: &str| Attachment { name: name.into(), data: b"text".to_vec(), voice: false };
        take_in(["3-a.ogg", "a.ogg", "a.ogg"].map(file).into(), folder.path(), Role::Owner).unwrap();
        assert_eq!(folder.path().read_dir().unwrap().count(), 3);
    }
}
