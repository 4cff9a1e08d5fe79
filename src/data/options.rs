//! The options of building a frame.

/// The inputs of a frame besides the model and the table.
#[derive(Clone, Debug, Default)]
pub struct DataOptions {
    /// Values for constants, which override those in the model.
    pub set: Vec<(String, f64)>,
    /// The column that groups the rows for clustered standard errors.
    pub cluster: Option<String>,
}
