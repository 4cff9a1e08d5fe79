//! Kinks and constraints.

/// One kink or constraint in every row that has it. It lies where its *argument* is 0, and a
/// constraint requires a nonnegative argument.
pub trait NonsmoothTerms {
    /// `None` for a kink.
    fn get_constraint(&self) -> Option<ConstraintText>;

    /// Whether the rows are those of the data, and not the entries of a prior.
    fn is_per_data_row(&self) -> bool;

    /// The argument in each row. It is infinite in a row whose weight is 0.
    fn compute_arguments(&self, point: &[f64]) -> Vec<f64>;

    /// The argument's gradient in each of `rows`.
    fn compute_gradients(&self, point: &[f64], rows: &[usize]) -> Vec<Vec<(usize, f64)>>;

    /// The coefficient of the argument's absolute value in each of `rows`. `None` for a constraint.
    fn compute_kink_coefficients(&self, point: &[f64], rows: &[usize]) -> Option<Vec<f64>>;

    /// The source location of `row`, such as `line 12`, if it is a row of the data.
    fn locate_row(&self, row: usize) -> Option<String>;
}

/// The two sides of `lower < upper` or `lower <= upper`.
pub struct ConstraintText {
    pub lower: String,
    pub upper: String,
    pub is_strict: bool,
}
