//! Derives a maximum-likelihood estimator from a likelihood, and fits it with the same formulas.
//!
//! # From a likelihood to an estimate
//!
//! A [`Model`] describes one row of data. A [`Table`] borrows its columns, without copying them.
//!
//! ```
//! use thetahat::{Model, Status, Table};
//!
//! let coin = Model::parse("data y in {0, 1}; param p in (0, 1); y ~ Bernoulli(p)")?;
//! let fit = coin.fit(Table::new().numbers("y", &[1.0, 0.0, 1.0, 1.0]))?;
//!
//! assert_eq!(fit.status, Status::Converged);
//! assert!((fit.parameters[0].estimate - 0.75).abs() < 1e-9);
//! # Ok::<(), thetahat::Error>(())
//! ```
//!
//! An [`Error`] means a bad model, bad data or a bad option. A fit that finds no maximum is not an
//! error, so look at its [`Status`] before its estimates.
//!
//! # The derivation
//!
//! It needs no data. [`render`] sets it out as text, Markdown, LaTeX or HTML.
//!
//! ```
//! let coin = thetahat::Model::builtin("bernoulli").unwrap();
//! let (parameter, estimate) = &coin.derive().closed_form[0];
//!
//! assert_eq!(format!("{parameter} = {estimate}"), "p = sum(y) / n");
//! ```
//!
//! # Files
//!
//! [`Model::fit_file`] reads the columns that the model names from CSV, a workbook or Parquet.
//!
//! ```
//! let model = thetahat::Model::parse(
//!     "data low; data x = [1, age, factor(race)]; param theta[x]
//!      low ~ Bernoulli(sigmoid(dot(theta, x)))",
//! )?;
//! let fit = model.fit_file("tests/data/births.csv")?;
//!
//! assert_eq!(fit.rows, 189);
//! assert!(fit.get("theta[race=2]").unwrap().estimate > 0.0);
//! # Ok::<(), thetahat::Error>(())
//! ```
//!
//! # Formulas, options and predictions
//!
//! A [`Plan`] holds all the symbolic work and serves any number of fits. A [`Frame`] is a table
//! coded and checked for a model. A [`SavedFit`] predicts, and is what `fit --save` writes.
//!
//! ```
//! use thetahat::{DataOptions, FitOptions, Frame, Model, Plan, SavedFit, Table};
//!
//! let houses = Table::new()
//!     .numbers("size", &[1.0, 1.0, 3.0, 2.0, 2.0])
//!     .numbers("price", &[500.0, 502.0, 1510.0, 1120.0, 1500.0]);
//! let model = Model::builtin("linear").unwrap().with_formula("price ~ size", &houses)?;
//!
//! let frame = Frame::new(&model, houses, &DataOptions::default())?;
//! let options = FitOptions { robust: true, level: 0.9, ..FitOptions::default() };
//! let fit = Plan::new(&model)?.fit(&frame, &options)?;
//!
//! let saved = SavedFit::new(&model, &frame, &fit)?;
//! let predictions = saved.predict(Table::new().numbers("size", &[4.0]))?;
//! assert!((predictions.numbers("mean").unwrap()[0] - (40.0 + 548.0 * 4.0)).abs() < 1e-6);
//! # Ok::<(), thetahat::Error>(())
//! ```

pub mod algebra;
mod api;
pub mod catalogue;
pub mod check;
pub mod compile;
pub mod data;
pub mod derivation;
pub mod emit;
mod error;
pub mod fit;
pub mod formula;
pub mod inference;
pub mod math;
pub mod model;
pub mod objective;
pub mod render;
pub mod report;
pub mod saved;
pub mod summary;
pub mod syntax;
pub mod table;
pub mod tape;

pub use data::{DataOptions, Frame};
pub use derivation::Derivation;
pub use error::Error;
pub use fit::{FitError, FitOptions, Method, Status};
pub use formula::Formula;
pub use inference::{Estimate, Evaluation, Fit, Plan};
pub use math::set_threads;
pub use model::{Model, ModelError};
pub use saved::SavedFit;
pub use table::Table;
