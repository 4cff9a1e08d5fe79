//! Floating-point kernels. Knows nothing of expressions, models or data.
//!
//! [`Func`] gives each function of the model language at a point, and [`Kernel`] over a block of
//! rows. [`Block`], [`Panel`] and the functions on codes do the linear algebra of a pass.

mod bessel;
mod block;
mod cholesky;
mod codes;
pub(crate) mod elementary;
mod extended;
mod func;
mod gamma;
mod incomplete;
mod jet;
mod kernel;
mod normal;
pub(crate) mod pack;
mod panel;
pub(crate) mod prefetch;
mod remainders;
mod series;
mod threads;
mod value;

pub use block::{Block, Column};
pub use cholesky::Cholesky;
pub(crate) use cholesky::add_outer_products;
pub use codes::{gather_effects, scatter_pairs, scatter_values};
pub use extended::Extended;
pub use func::Func;
pub use incomplete::{chi_square_quantile, chi_square_sf};
pub use kernel::Kernel;
pub use normal::{normal_p_value, normal_quantile};
pub use pack::{BLOCK, Buffer};
pub use panel::{Panel, Precision};
pub use threads::set_threads;
pub(crate) use threads::{get_thread_count, map_parallel, map_parallel_with_scratch};

#[cfg(test)]
mod tests;
