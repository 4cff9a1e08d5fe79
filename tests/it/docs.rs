//! Runs every `console` block of the README and the manual, and compares what is printed.
//!
//! Each page runs from top to bottom in a folder of its own, which holds `examples/` and the files
//! of `tests/data/`. `$ cat NAME` creates a file with the text shown, and a line of `...` stands
//! for any lines. With `BLESS=1`, outputs that have no `...` are written into the pages.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

fn files_in(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_file())
        .collect()
}

/// The line without the digits after the twelfth of a number, which vary with the instruction set.
fn rounded(line: &str) -> String {
    let mut digits = 0;
    let is_kept = |c: &char| {
        digits = if c.is_ascii_digit() { digits + 1 } else { 0 };
        digits <= 12
    };
    line.chars().filter(is_kept).collect()
}

fn matches(shown: &[&str], printed: &[&str]) -> bool {
    match shown.split_first() {
        None => printed.is_empty(),
        Some((gap, rest)) if gap.trim() == "..." => {
            (0..=printed.len()).any(|skip| matches(rest, &printed[skip..]))
        }
        Some((line, rest)) => {
            printed.first().is_some_and(|first| rounded(first.trim_end()) == rounded(line))
                && matches(rest, &printed[1..])
        }
    }
}

fn output_of(command: &str, shown: &[&str], directory: &Path) -> String {
    if let Some(file) =
        command.strip_prefix("cat ").map(|name| directory.join(name)).filter(|file| !file.exists())
    {
        fs::write(file, shown.join("\n") + "\n").unwrap();
    }
    let binaries = Path::new(env!("CARGO_BIN_EXE_thetahat")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let output = Command::new("sh")
        .args(["-c", &format!("({command}) 2>&1")])
        .env("PATH", path)
        .current_dir(directory)
        .output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

/// The page with true outputs, and the commands whose output was shown wrongly.
fn run_page(text: &str, directory: &Path) -> (String, Vec<String>) {
    let (mut page, mut wrong) = (Vec::<String>::new(), Vec::new());
    let (mut lines, mut in_console) = (text.lines().peekable(), false);
    while let Some(line) = lines.next() {
        page.push(line.into());
        in_console = line == "```console" || (in_console && line != "```");
        let Some(command) = line.strip_prefix("$ ").filter(|_| in_console) else { continue };
        let shown: Vec<&str> =
            std::iter::from_fn(|| lines.next_if(|line| !line.starts_with("$ ") && *line != "```")).collect();
        let printed = output_of(command, &shown, directory);
        let printed: Vec<&str> = printed.trim_end().lines().map(str::trim_end).collect();
        let has_gap = shown.iter().any(|line| line.trim() == "...");
        if !matches(&shown, &printed) && (has_gap || std::env::var_os("BLESS").is_none()) {
            wrong.push(format!("$ {command}\n{}", printed.join("\n")));
        }
        page.extend(if has_gap { shown } else { printed }.into_iter().map(String::from));
    }
    (page.join("\n") + "\n", wrong)
}

#[test]
#[cfg(unix)]
fn the_docs_show_what_the_commands_print() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages =
        files_in(&root.join("docs")).into_iter().filter(|path| path.extension().is_some_and(|e| e == "md"));
    let mut wrong = Vec::new();
    for path in pages.chain([root.join("README.md"), root.join("examples/README.md")]) {
        let directory = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink(root.join("examples"), directory.path().join("examples")).unwrap();
        for file in files_in(&root.join("tests/data")) {
            fs::copy(&file, directory.path().join(file.file_name().unwrap())).unwrap();
        }
        let (page, faults) = run_page(&fs::read_to_string(&path).unwrap(), directory.path());
        wrong.extend(faults.iter().map(|fault| format!("{}:\n{fault}", path.display())));
        if std::env::var_os("BLESS").is_some() {
            fs::write(&path, page).unwrap();
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn a_gap_matches_any_lines_and_nothing_else_does() {
    assert!(matches(&["a", "...", "d"], &["a", "b", "c", "d"]));
    assert!(!matches(&["a", "...", "d"], &["a", "b", "c"]));
    assert!(!matches(&["a"], &["a", "b"]));
}
