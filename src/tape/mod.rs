//! Formulas compiled to a tape of instructions, each of which works on a block of rows with SIMD.
//!
//! `lower` turns expressions into a hash-consed `graph`, `sums` hoists invariant factors out of sums
//! over rows, and `schedule` allocates registers. `interpreter` runs the program in `f64` and `extended`
//! in extended precision. `scalar` exposes the same lowering for emitted code.
//!
//! A product with a factor of exactly 0 is 0, even if another factor is infinite or NaN, and the
//! branch of an `if` that is not taken may be undefined. The same rows in the same blocks give the
//! same bits.
//!
//! ```
//! use thetahat::algebra::{Expr, Role};
//! use thetahat::tape::{Signature, Tape};
//!
//! let (x, mu) = (Expr::new_scalar("x", Role::Data), Expr::new_scalar("mu", Role::Parameter));
//! let tape = Tape::compile_signature(&Signature {
//!     rows: &[&x - &mu],
//!     sums: &[(&x - &mu).powi(2)],
//!     columns: &[x],
//!     scalars: &[mu],
//! })?;
//! let (mut workspace, mut sums) = (tape.create_workspace(), [0.0]);
//! tape.bind_scalars(&mut workspace, &[2.0]);
//! tape.run_block(&mut workspace, 3, |_| &[1.0, 2.0, 4.0]);
//! workspace.drain_sums(&mut sums);
//! assert_eq!((workspace.get_row_output(0), sums), (&[-1.0, 0.0, 2.0][..], [5.0]));
//! # Ok::<(), thetahat::tape::TapeError>(())
//! ```

mod arithmetic;
mod compiled;
mod error;
mod extended;
mod graph;
mod interpreter;
mod lower;
mod scalar;
mod schedule;
mod sums;

pub use compiled::{Signature, Tape};
pub use error::TapeError;
pub use extended::ExtendedWorkspace;
pub use interpreter::Workspace;
pub(crate) use scalar::{Operation, ScalarGraph};

#[cfg(test)]
mod tests;
