//! Output files. Each is written atomically, and none overwrites an input.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};

use super::output::Failure;

/// An output path that was validated before the command computes its contents.
pub struct Destination {
    display_path: PathBuf,
    /// The absolute path with symbolic links resolved.
    canonical_path: PathBuf,
}

impl Destination {
    /// `reserved_paths` holds the command's inputs and its other outputs. `-` is standard input.
    pub fn new<'p>(
        path: &Path,
        reserved_paths: impl IntoIterator<Item = &'p Path>,
    ) -> Result<Destination, Failure> {
        let canonical_path = resolve_path(path)
            .map_err(|error| Failure::in_file(path, format!("cannot be written: {error}")))?;
        let is_same = |other: &Path| {
            let other = if other == Path::new("-") { Path::new("/dev/stdin") } else { other };
            resolve_path(other).is_ok_and(|other| other == canonical_path && !is_device(&canonical_path))
        };
        match () {
            () if path == Path::new("-") || canonical_path.is_dir() => {
                Err(Failure::new(format!("`{}` is not the name of a file", path.display())))
            }
            () if reserved_paths.into_iter().any(is_same) => {
                Err(Failure::in_file(path, "this command already uses that file, and will not overwrite it"))
            }
            () => Ok(Destination { display_path: path.into(), canonical_path }),
        }
    }

    pub fn write(&self, contents: &[u8]) -> Result<(), Failure> {
        let write_result = match is_device(&self.canonical_path) {
            true => std::fs::write(&self.canonical_path, contents),
            false => run_with_deferred_signals(|| self.replace_atomically(contents)),
        };
        write_result
            .map_err(|error| Failure::in_file(&self.display_path, format!("cannot be written: {error}")))
    }

    fn replace_atomically(&self, contents: &[u8]) -> io::Result<()> {
        let directory = self.canonical_path.parent().unwrap_or(Path::new("."));
        // Created with default permissions instead of the private mode of a temporary file.
        let mut file = tempfile::Builder::new().make_in(directory, |path| std::fs::File::create_new(path))?;
        if let Ok(old) = self.canonical_path.metadata() {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.write_all(contents)?;
        file.as_file().sync_all()?;
        file.persist(&self.canonical_path)?;
        Ok(())
    }
}

/// The canonical path of a file that may not exist yet. Its parent directory must exist.
fn resolve_path(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|_| {
        let path = std::path::absolute(path)?;
        let directory = path.parent().unwrap_or(&path).canonicalize()?;
        Ok(directory.join(path.file_name().unwrap_or_default()))
    })
}

/// Whether `path` is a pipe or a device, which is written directly instead of being replaced.
fn is_device(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// Defers SIGINT and SIGTERM until `operation` returns, so that no temporary file remains.
fn run_with_deferred_signals<T>(operation: impl FnOnce() -> T) -> T {
    static FLAGS: LazyLock<[Arc<AtomicBool>; 2]> = LazyLock::new(|| {
        let [idle, interrupted] = [true, false].map(|value| Arc::new(AtomicBool::new(value)));
        for signal in [SIGINT, SIGTERM] {
            // The write is atomic even if a handler cannot be registered.
            let _ = signal_hook::flag::register_conditional_default(signal, idle.clone());
            let _ = signal_hook::flag::register(signal, interrupted.clone());
        }
        [idle, interrupted]
    });
    let [idle, interrupted] = &*FLAGS;
    idle.store(false, Ordering::SeqCst);
    let result = operation();
    idle.store(true, Ordering::SeqCst);
    if interrupted.load(Ordering::SeqCst) {
        let _ = signal_hook::low_level::emulate_default_handler(SIGINT);
    }
    result
}
