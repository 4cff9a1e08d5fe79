//! Derives logistic regression, then fits it to 20,190 rows of real data with the same formulas.

use thetahat::summary::{FitSummary, Format};
use thetahat::{Error, Model};

fn main() -> Result<(), Error> {
    let model = Model::parse(include_str!("logistic.mle"))?;
    println!("{}", model.derive());

    let fit = model.fit_file(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/logistic.csv"))?;
    let summary = FitSummary { fit: &fit, dropped: &Default::default(), is_map: false };
    print!("{}", summary.render(Format::Text));
    Ok(())
}
