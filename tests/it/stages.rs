//! The order of the stages in `docs/architecture.md` is the order in which they may use each other.

use std::fs;
use std::path::Path;

fn source_of(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| source_of(&entry.unwrap().path())).collect(),
        Err(_) if path.ends_with("tests.rs") => String::new(),
        Err(_) => fs::read_to_string(path).unwrap().split("#[cfg(test)]\nmod tests {").next().unwrap().into(),
    }
}

/// The stages inside `src/fit`, from the first to call to the last.
const FIT_STAGES: [&str; 7] =
    ["maximize", "verification", "search", "initialization", "solvers", "strategy", "problem"];

#[test]
fn each_stage_of_the_optimizer_calls_only_downwards() {
    for (index, stage) in FIT_STAGES.iter().enumerate() {
        let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/fit").join(stage);
        let source = source_of(&if directory.is_dir() { directory } else { directory.with_extension("rs") });
        for earlier in FIT_STAGES[..index].iter().chain(&["compile", "model", "data"]) {
            assert!(!source.contains(&format!("::{earlier}::")), "`{stage}` uses `{earlier}`");
        }
    }
}

#[test]
fn each_stage_uses_only_earlier_ones() {
    let map = include_str!("../../docs/architecture.md");
    let stages: Vec<&str> =
        map.lines().filter_map(|line| Some(line.strip_prefix("| `")?.split_once("` |")?.0)).collect();
    let folders = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap();
    for folder in folders.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()) {
        let place = stages.iter().position(|stage| folder.ends_with(stage));
        let later = &stages[place.unwrap_or_else(|| panic!("{} is not on the map", folder.display())) + 1..];
        let source = source_of(&folder);
        let code: Vec<&str> = source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        for stage in later {
            let used = code.iter().find(|line| line.contains(&format!("crate::{stage}::")));
            assert_eq!(used, None, "{} uses `{stage}`", folder.display());
        }
    }
}
