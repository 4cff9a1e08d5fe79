//! Extended precision: double-double numbers with a separate exponent, and every function in them.
//!
//! It is the reference against which `f64` results are verified, so it shares no approximation with them.

mod bessel;
mod double_double;
mod evaluate;
mod exponential;
mod gamma;
mod incomplete;
mod jet;
mod normal;
mod number;
mod remainders;
mod trigonometric;

pub use number::Extended;

#[cfg(test)]
mod tests;
