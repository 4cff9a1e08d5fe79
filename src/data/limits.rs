//! The limits on the size of a design, which bound the memory of its information matrix.

/// The maximum number of levels in a factor, or in an interaction of factors.
pub(super) const MAX_LEVEL_COUNT: usize = 20_000;
/// The maximum number of parameters in a fit, counting each entry of a vector.
pub(super) const MAX_PARAMETER_COUNT: usize = 25_000;
