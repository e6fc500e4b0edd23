//! The profile for macOS, as text. Nothing here runs it.

use errand::tools::sandbox::seatbelt::Profile;
use errand::tools::sandbox::{Access, Policy};
use proptest::prelude::*;
use std::path::{Path, PathBuf};

#[test]
fn the_profile_of_a_repository_in_the_home_folder() {
    let rules = [
        ("/usr", Access::Read),
        ("/Users/ada", Access::Write),
        ("/Users/ada/.errand", Access::Hidden),
        ("/Users/ada/.errand/skills/pdf", Access::Read),
        ("/Users/ada/a \") (allow default/.git/hooks", Access::Read),
    ];
    let rules = rules.map(|(path, access)| (path.into(), access)).into();
    let Profile { text, paths } = Profile::of(&Policy { rules, network: true, ..Policy::default() });
    let paths: String =
        paths.iter().enumerate().map(|(index, path)| format!("P{index}={}\n", path.display())).collect();
    insta::assert_snapshot!(format!("{text}\n{paths}"));
    assert!(!Profile::of(&Policy::default()).text.contains("network"));
}

/// Reads the rules back from the text.
fn allows(profile: &Profile, operation: &str, path: &Path) -> bool {
    let start = format!("(allow {operation} (require-all ");
    let matches = |filter: &str| {
        let index: usize = filter.split('"').nth(1).unwrap().trim_start_matches('P').parse().unwrap();
        if filter.starts_with("(literal") {
            path == profile.paths[index]
        } else {
            path.starts_with(&profile.paths[index])
        }
    };
    profile.text.lines().filter_map(|line| line.strip_prefix(&start)).any(|rule| {
        let mut filters = rule.split(" (require-not ");
        matches(filters.next().unwrap()) && !filters.any(matches)
    })
}

fn paths() -> impl Strategy<Value = PathBuf> {
    "(/(a|b|ab)){1,4}".prop_map(PathBuf::from)
}

proptest! {
    #![proptest_config(crate::support::fuzz::config(256))]

    #[test]
    fn it_allows_what_the_policy_does_but_for_moving_a_folder_above_a_guarded_path(
        rules in prop::collection::btree_map(paths(), prop::sample::select(&[Access::Hidden, Access::Read, Access::Write]), 0..12),
        asked in prop::collection::vec(paths(), 20),
    ) {
        let policy = Policy { rules, ..Policy::default() };
        let profile = Profile::of(&policy);
        for path in asked {
            let holds_guarded = policy.rules.iter().any(|(inner, access)| inner.starts_with(&path) && *access != Access::Write);
            prop_assert_eq!(allows(&profile, "file-read*", &path), policy.access(&path) != Access::Hidden);
            prop_assert_eq!(allows(&profile, "file-write*", &path), policy.access(&path) == Access::Write && !holds_guarded);
        }
    }
}
