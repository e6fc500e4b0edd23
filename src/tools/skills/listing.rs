//! The list of skills that the model is given, within a fixed size.

use super::Skill;
use crate::engine::{assembly, setup::Setup};
use crate::home::Home;
use crate::{secrets, text};

/// Every request pays for it. Seventeen published skills take about this much in full.
const MAX_BYTES: usize = 8 << 10;

/// Descriptions are cut to the first of these lengths at which the list fits.
const LENGTHS: [usize; 8] = [usize::MAX, 512, 384, 256, 160, 100, 50, 0];

/// Gives `setup` a line for each skill that the model may load.
pub fn list_in(setup: &mut Setup, home: &Home) {
    let all = super::all(home, Some(&setup.work_dir));
    let own = home.skills();
    setup.has_project_skills =
        all.iter().any(|skill| !skill.path.starts_with(&own) && offered(skill).is_some());
    let usable: Vec<_> = all.iter().filter_map(|skill| offered(skill)).collect();
    let size = |length: usize| -> usize {
        usable.iter().map(|(name, about)| name.len() + about.len().min(length) + ": …\n".len()).sum()
    };
    let length = LENGTHS.into_iter().find(|length| size(*length) <= MAX_BYTES).unwrap_or(0);
    let mut room = MAX_BYTES;
    let fits = |line: &String| room.checked_sub(line.len() + 1).map(|left| room = left).is_some();
    let mut lines: Vec<_> = usable.iter().map(|skill| line(*skill, length)).take_while(fits).collect();
    if lines.len() < usable.len() {
        lines.push(format!("and {} more: run_skill with a query finds them", usable.len() - lines.len()));
    }
    setup.skills = lines;
}

/// Its name and description, unless it is broken or not for the model to start.
pub(super) fn offered(skill: &Skill) -> Option<(&str, &str)> {
    Some((&skill.name, skill.description.as_ref().ok().filter(|_| !skill.is_manual)?))
}

/// A project's words stay on their line, and inside the tags that they are put in.
pub(super) fn line((name, about): (&str, &str), length: usize) -> String {
    let about = secrets::mask(about);
    let line = match text::head(&about, length) {
        "" => name.to_owned(),
        start => format!("{name}: {start}{}", if start.len() < about.len() { "…" } else { "" }),
    };
    assembly::foreign(&text::printable(&line).replace('\n', " "))
}
