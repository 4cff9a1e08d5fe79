//! The target languages.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// Vectorised NumPy and SciPy.
    Python,
    /// A module that needs no crate.
    Rust,
    /// C99, with only the standard library.
    C,
}
