//! The integration tests, in one binary so that they link once.

mod accuracy;
mod differential;
mod docs;
mod emit;
mod fit_options;
mod fitting;
mod formats;
mod formulas;
mod frames;
mod fuzz;
mod intervals;
mod limits;
mod literature;
mod reading;
mod report;
mod responses;
mod saved;
mod series;
mod shell;
mod simulation;
mod stages;
mod support;
mod symbolic;
