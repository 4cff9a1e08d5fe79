//! The coefficient table and its footer, the trace, and the table of an evaluation.

use super::number::{format_estimate, format_p_value, format_significant};
use super::text_table::{Format, TextTable};
use crate::data::DroppedRows;
use crate::fit::{Method, Status};
use crate::inference::{CovarianceType, Estimate, Evaluation, Fit, IntervalType};

/// A fit, with what its footer needs.
pub struct FitSummary<'f> {
    pub fit: &'f Fit,
    /// The dropped rows, by column.
    pub dropped: &'f DroppedRows,
    /// Whether the model has a prior.
    pub is_map: bool,
}

impl FitSummary<'_> {
    /// The coefficient table. As text it is followed by the footer.
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Text => {
                format!("{}\n{}", self.create_coefficient_table().render(format), self.format_footer())
            }
            Format::Csv => self.create_csv_table().render(format),
            Format::Markdown | Format::Latex => self.create_coefficient_table().render(format),
        }
    }

    fn list_estimates(&self) -> impl Iterator<Item = &Estimate> {
        self.fit.parameters.iter().chain(&self.fit.derived)
    }

    fn get_df(&self) -> Option<f64> {
        self.list_estimates().find_map(|row| row.df)
    }

    pub(crate) fn create_coefficient_table(&self) -> TextTable {
        let percent = (self.fit.level * 1e8).round() / 1e6;
        let value = if self.fit.status.is_success() { "estimate" } else { "last value" };
        let heading = [
            "parameter",
            value,
            "std. error",
            if self.get_df().is_some() { "t" } else { "z" },
            "p",
            &format!("lower {percent}%"),
            &format!("upper {percent}%"),
        ];
        let create_row = |row: &Estimate| {
            let format_optional = |value: Option<f64>, formatter: &dyn Fn(f64) -> String| {
                value.map(formatter).unwrap_or_default()
            };
            let format_like_estimate = |value| format_estimate(value, row.se);
            vec![
                row.name.clone(),
                format_like_estimate(row.estimate),
                if row.fixed {
                    "fixed".into()
                } else {
                    format_optional(row.se_adjusted.or(row.se), &|se| format_significant(se, 4))
                },
                format_optional(row.z, &|z| {
                    if z.abs() < 1e6 { format!("{z:.2}") } else { format!("{z:.2e}") }
                }),
                format_optional(row.p, &format_p_value),
                format_optional(row.lower, &format_like_estimate),
                format_optional(row.upper, &format_like_estimate),
            ]
        };
        let rows = self.list_estimates().map(create_row);
        TextTable([heading.map(String::from).to_vec()].into_iter().chain(rows).collect())
            .without_empty_columns()
    }

    /// It has the columns `se_adjusted` and `df` only where a row has them.
    fn create_csv_table(&self) -> TextTable {
        const NAMES: [&str; 9] =
            ["parameter", "estimate", "se", "z", "p", "lower", "upper", "se_adjusted", "df"];
        let column_count = if self.get_df().is_some() { NAMES.len() } else { NAMES.len() - 2 };
        let create_row = |row: &Estimate| {
            let numbers = [Some(row.estimate), row.se, row.z, row.p, row.lower, row.upper, row.se_adjusted];
            let cells = numbers.map(|value| value.map_or(String::new(), |value| format!("{value:?}")));
            let df = row.df.map_or(String::new(), |df| df.to_string());
            [row.name.clone()].into_iter().chain(cells).chain([df]).take(column_count).collect()
        };
        let heading = NAMES.into_iter().map(String::from).take(column_count).collect();
        TextTable([heading].into_iter().chain(self.list_estimates().map(create_row)).collect())
    }

    fn format_footer(&self) -> String {
        self.list_footer_items().iter().map(|(label, value)| format!("{label:<14}  {value}\n")).collect()
    }

    /// The items of the footer, each with its label.
    pub(crate) fn list_footer_items(&self) -> Vec<(&'static str, String)> {
        let fit = self.fit;
        let mut lines = vec![];
        if fit.loglik.is_finite() {
            lines.push(("log-likelihood", format_measure(fit.loglik)));
            lines.extend(
                self.is_map
                    .then(|| ("log prior", format_measure(fit.log_prior) + " (the estimates are MAP)")),
            );
        }
        if fit.status.is_success() {
            lines.extend([("AIC", format_measure(fit.aic)), ("BIC", format_measure(fit.bic))]);
        }
        let mut rows = format!("{} used", fit.rows);
        if fit.total_weight != fit.rows as f64 {
            rows += &format!(", with a total weight of {}", (fit.total_weight * 1e6).round() / 1e6);
        }
        if self.dropped.rows > 0 {
            rows += &format!("; {} dropped for missing values ({})", self.dropped.rows, self.dropped);
        }
        lines.push(("rows", rows));
        let distribution = self.get_df().map(|df| {
            let noun = if df == 1.0 { "degree" } else { "degrees" };
            format!("t on {} {noun} of freedom", (df * 1e6).round() / 1e6)
        });
        let errors = match (fit.errors, distribution) {
            (CovarianceType::ObservedInformation, distribution) => {
                distribution.map(|distribution| format!("as in least squares, with {distribution}"))
            }
            (CovarianceType::Robust, _) => Some("robust (HC0 sandwich)".into()),
            (CovarianceType::Clustered { clusters }, None) => {
                Some(format!("clustered, in {clusters} clusters"))
            }
            (CovarianceType::Clustered { clusters }, Some(distribution)) => {
                Some(format!("clustered, in {clusters} clusters; adjusted, with {distribution}"))
            }
        };
        lines.extend(errors.map(|errors| ("errors", errors)));
        if fit.intervals == IntervalType::Profile {
            let scaling = if fit.errors == CovarianceType::ObservedInformation {
                ""
            } else {
                ", scaled to the sandwich"
            };
            lines.push(("intervals", format!("profile likelihood{scaling}")));
        }
        lines.push(("status", format_status(fit)));
        lines
    }
}

pub(super) fn format_measure(value: f64) -> String {
    if value.abs() < 1e12 { format!("{value:.4}") } else { format_significant(value, 12) }
}

fn format_status(fit: &Fit) -> String {
    let status = match fit.status {
        Status::Converged => "converged",
        Status::Boundary => "maximum on the boundary",
        Status::NoMaximum => "no maximum",
        Status::NotIdentified => "not identified",
        Status::NotConverged => "not converged",
    };
    let search = match fit.start_count {
        _ if fit.is_global_maximum_proved || !fit.status.is_success() => String::new(),
        0 | 1 => "; not proved global".into(),
        count => format!("; the best of {count} starts"),
    };
    match (fit.method, fit.iterations) {
        (Method::ClosedForm, _) => format!("{status} (closed form{search})"),
        (method, 1) => format!("{status} ({method}, 1 iteration{search})"),
        (method, count) => format!("{status} ({method}, {count} iterations{search})"),
    }
}

/// The iterations of a fit, one to a line.
pub fn format_trace(fit: &Fit) -> String {
    let names = fit.parameters.iter().map(|parameter| parameter.name.clone());
    let mut rows = vec![["iteration", "objective"].map(String::from).into_iter().chain(names).collect()];
    for (number, step) in fit.trace.iter().enumerate() {
        let values = (0..fit.parameters.len())
            .map(|index| step.parameters.get(index).map_or(String::new(), |&v| format_significant(v, 8)));
        rows.push(
            [number.to_string(), format_significant(step.objective, 10)].into_iter().chain(values).collect(),
        );
    }
    TextTable(rows).render(Format::Text)
}

/// The log-likelihood at a point, and the gradient beside the Hessian.
pub fn format_evaluation(point: &Evaluation, is_map: bool) -> String {
    let mut text = format!("log-likelihood  {}\n", format_significant(point.loglik, 12));
    if is_map {
        text += &format!("log prior       {}\n", format_significant(point.log_prior, 12));
    }
    let heading = |(index, name)| {
        if index == 0 { format!("Hessian: {name}") } else { String::clone(name) }
    };
    let headings = point.names.iter().enumerate().map(heading);
    let mut rows = vec![["parameter", "gradient"].map(String::from).into_iter().chain(headings).collect()];
    for ((name, derivative), hessian_row) in point.names.iter().zip(&point.gradient).zip(&point.hessian) {
        let numbers = [derivative].into_iter().chain(hessian_row).map(|&value| format_significant(value, 8));
        rows.push([name.clone()].into_iter().chain(numbers).collect());
    }
    text + "\n" + &TextTable(rows).render(Format::Text)
}
