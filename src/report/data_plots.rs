//! Figures of a numeric response with its fitted mean or density.

use super::chart::{Axis, Chart, Figure, GRAY, Point, SERIES_COLORS, SeriesStyle};
use super::plot_data::{InputColumn, PlotData, zip_points};
use crate::algebra::Expr;
use crate::inference::Observation;
use crate::math::Func;

/// The number of points on a smooth curve.
pub const CURVE_POINT_COUNT: usize = 200;

/// A histogram under the fitted density, or the relative frequency of each value with its fitted probability.
pub fn plot_distribution(rows: &PlotData, observation: &Observation, total_mass: f64) -> Option<Figure> {
    let (model, response) = (rows.model, &observation.value);
    response.as_symbol()?;
    let support_tests = model
        .constraints
        .iter()
        .filter(|constraint| constraint.is_support)
        .map(|c| c.low.apply_binary(Func::LessEqual, &c.high));
    let density = support_tests.fold(model.get_stable_form().row.exp(), |density, test| {
        Expr::new_conditional(test.inline_definitions(), density, Expr::zero())
    });
    let values = rows.evaluate_formula(response)?;
    let is_count = observation.is_discrete && values.iter().all(|value| value.fract() == 0.0);

    // A heavy tail would put most rows in one bin, so the axis ends 10 interquartile ranges out.
    let mut sample = rows.select_sample(&values);
    sample.sort_by(f64::total_cmp);
    let (lower_quartile, upper_quartile) = (sample[sample.len() / 4], sample[3 * sample.len() / 4]);
    let max_distance = if upper_quartile > lower_quartile {
        10.0 * (upper_quartile - lower_quartile)
    } else {
        f64::INFINITY
    };
    let data_range = Axis::from_values(
        rows.format_label(response),
        values
            .iter()
            .copied()
            .filter(|value| (lower_quartile - max_distance..=upper_quartile + max_distance).contains(value)),
    );
    let (start, width, bin_count) = match is_count {
        true => {
            let width = ((data_range.high - data_range.low) / 50.0).ceil();
            (
                data_range.low.ceil() - 0.5,
                width,
                ((data_range.high.floor() - data_range.low.ceil()) / width) as usize + 1,
            )
        }
        false => {
            // The larger count of bins by the rule of Rice and that of Freedman and Diaconis.
            let width_in_iqr = if upper_quartile > lower_quartile {
                (data_range.high - data_range.low) / (2.0 * (upper_quartile - lower_quartile))
            } else {
                0.0
            };
            let bin_count = (width_in_iqr.max(2.0) * (values.len() as f64).cbrt()).clamp(4.0, 50.0).ceil();
            (data_range.low, (data_range.high - data_range.low) / bin_count, bin_count as usize)
        }
    };
    let mut bars: Vec<Point> = (0..bin_count).map(|bin| (start + (bin as f64 + 0.5) * width, 0.0)).collect();
    let mut omitted_count = 0;
    for (row, value) in values.iter().enumerate() {
        match (data_range.low..=data_range.high).contains(value) {
            true => {
                bars[(((value - start) / width) as usize).min(bin_count - 1)].1 +=
                    rows.get_weight(row) / (rows.fit.total_weight * width)
            }
            false => omitted_count += 1,
        }
    }

    let is_each_value = is_count && width == 1.0;
    let margin = if is_count { 0.0 } else { width };
    let x = Axis::from_values(
        rows.format_label(response),
        [start - margin, start + bin_count as f64 * width + margin],
    );
    let domain = model.facts.compute_range(response);
    let mut grid = if is_each_value {
        bars.iter().map(|bar| bar.0).collect()
    } else {
        x.create_grid(2 * CURVE_POINT_COUNT)
    };
    grid.iter_mut().filter(|_| is_count).for_each(|value| *value = value.round());
    grid.retain(|value| (domain.lower.value..=domain.upper.value).contains(value));
    let mut curve = rows.evaluate_curve(&density, response, &grid)?;
    curve.iter_mut().for_each(|point| point.1 /= total_mass);
    let max_bar_height = bars.iter().map(|bar| bar.1).fold(0.0, f64::max);
    let y_max = curve
        .iter()
        .map(|point| point.1)
        .filter(|height| *height < 2.5 * max_bar_height)
        .fold(max_bar_height, f64::max);
    let kind = if is_count { "probability" } else { "density" };
    let mut chart = Chart::new(
        if is_count { x.with_integer_ticks() } else { x },
        Axis::from_values(kind, [0.0, 1.05 * y_max]),
    );
    chart.add_series(SeriesStyle::Bars(width), SERIES_COLORS[0], "data", bars);
    chart.add_series(
        if is_each_value { SeriesStyle::Markers } else { SeriesStyle::Line },
        SERIES_COLORS[1],
        &format!("fitted {kind}"),
        curve,
    );
    let mut caption =
        format!("The {kind} of each value of the data, with the parameters fixed at their estimates.");
    if omitted_count > 0 {
        caption +=
            &format!(" Rows far outside the rest are off the chart: {omitted_count} of {}.", values.len());
    }
    Some(chart.render_figure("data", format!("The data and the fitted {kind}"), caption))
}

/// The fitted mean along one input, with its interval. `y` creates the vertical axis from the band.
pub fn plot_along_input(
    rows: &PlotData,
    input: &InputColumn,
    mean: &Expr,
    y: impl Fn(&[Point]) -> Axis,
) -> Option<Chart> {
    let x = Axis::from_values(&input.name, input.values.iter().copied());
    let grid = x.create_grid(CURVE_POINT_COUNT);
    let fitted = rows.compute_intervals_at_inputs(mean, &[(&input.name, &grid)])?;
    let mut band: Vec<Point> = zip_points(&grid, &fitted.upper)
        .into_iter()
        .chain(zip_points(&grid, &fitted.lower).into_iter().rev())
        .collect();
    if !band.iter().all(|point| point.1.is_finite()) {
        band.clear();
    }
    let mut chart = Chart::new(x.with_padding(), y(&band));
    if !band.is_empty() {
        chart.add_series(SeriesStyle::Area, SERIES_COLORS[1], &format_interval_label(rows.fit.level), band);
    }
    chart.add_series(SeriesStyle::Line, SERIES_COLORS[1], "fitted", zip_points(&grid, &fitted.values));
    Some(chart)
}

pub fn format_interval_label(level: f64) -> String {
    format!("{}% interval", (level * 1e8).round() / 1e6)
}

/// The points and the fitted mean, where that depends on one input.
fn plot_fitted_curve(rows: &PlotData, name: &str, response: &Expr, mean: &Expr) -> Option<Figure> {
    let [input] = &rows.find_inputs(mean)?[..] else { return None };
    let observed = rows.select_sample(&rows.evaluate_formula(response)?);
    let y = |band: &[Point]| {
        // A band that is far wider than the data is clipped.
        let Axis { low, high, .. } = Axis::from_values(name, observed.iter().copied());
        let band = band.iter().map(|point| point.1.clamp(1.5 * low - 0.5 * high, 1.5 * high - 0.5 * low));
        Axis::from_values(name, band.chain([low, high])).with_padding()
    };
    let mut chart = plot_along_input(rows, input, mean, y)?;
    chart.add_series(SeriesStyle::Scatter, SERIES_COLORS[0], "data", zip_points(&input.values, &observed));
    let caption = format!("The line is the expected value of {name}.{}", rows.describe_sampling());
    Some(chart.render_figure("data", "The data and the fitted line", caption))
}

pub fn plot_regression(
    rows: &PlotData,
    response: &Expr,
    mean: &Expr,
    variance: Option<&Expr>,
) -> Option<Vec<Figure>> {
    let name = rows.format_label(response);
    let (observed, fitted) = (
        rows.select_sample(&rows.evaluate_formula(response)?),
        rows.select_sample(&rows.evaluate_formula(mean)?),
    );
    fitted.iter().all(|value| value.is_finite()).then_some(())?;
    let y = Axis::from_values(&name, observed.iter().chain(&fitted).copied()).with_padding();
    let x = Axis::from_values(format!("fitted mean of {name}"), fitted.iter().copied()).with_padding();
    // A count of successes is drawn as a proportion of its trials, which may depend on one input.
    let (proportion, trials) = mean.split_factors(Expr::has_parameter);
    let plot_proportion = || {
        trials.as_symbol().filter(|_| trials.varies_by_row()).and_then(|_| {
            plot_fitted_curve(
                rows,
                &format!("{name} / {}", rows.format_label(&trials)),
                &(response / &trials),
                &proportion,
            )
        })
    };
    let data_figure =
        plot_fitted_curve(rows, &name, response, mean).or_else(plot_proportion).unwrap_or_else(|| {
            let mut chart = Chart::new(x.clone(), y);
            chart.add_series(SeriesStyle::Scatter, SERIES_COLORS[0], "data", zip_points(&fitted, &observed));
            chart.add_series(
                SeriesStyle::Line,
                SERIES_COLORS[1],
                "observed = fitted",
                [(x.low, x.low), (x.high, x.high)],
            );
            chart.render_figure(
                "data",
                "The data against the fit",
                format!("Each row's {name} against its expected value.{}", rows.describe_sampling()),
            )
        });

    let variances = variance
        .and_then(|variance| rows.evaluate_formula(variance))
        .map(|values| rows.select_sample(&values));
    let variances =
        variances.filter(|values| values.iter().all(|variance| variance.is_finite() && *variance > 0.0));
    let residual = |row: usize| {
        (observed[row] - fitted[row]) / variances.as_ref().map_or(1.0, |values| values[row].sqrt())
    };
    let residuals: Vec<f64> = (0..observed.len()).map(residual).collect();
    let (label, qualifier) = if variances.is_some() {
        ("standardised residual", ", over its fitted standard deviation")
    } else {
        ("residual", "")
    };
    let mut chart = Chart::new(
        x.clone(),
        Axis::from_values(label, residuals.iter().copied().chain([0.0])).with_padding(),
    );
    chart.add_series(SeriesStyle::ThinLine, GRAY, "", [(x.low, 0.0), (x.high, 0.0)]);
    chart.add_series(SeriesStyle::Scatter, SERIES_COLORS[0], "", zip_points(&fitted, &residuals));
    let caption = format!(
        "Each row's distance from its expected value{qualifier}. A bend or a funnel is something that the model has missed."
    );
    Some(vec![
        data_figure,
        chart.render_figure("residuals", "Residuals", caption + &rows.describe_sampling()),
    ])
}

/// Each row's log-likelihood, which replaces the residuals where no mean is known.
pub fn plot_row_logliks(rows: &PlotData) -> Option<Figure> {
    let terms = rows.select_sample(&rows.evaluate_formula(&rows.model.get_stable_form().row)?);
    let line_numbers: Vec<f64> =
        rows.sampled_rows.iter().map(|row| rows.frame.lines.get_line_number(*row) as f64).collect();
    let location = rows.frame.lines.describe_row(0);
    let x = Axis::from_values(location.split(' ').next().unwrap_or_default(), line_numbers.iter().copied())
        .with_padding()
        .with_integer_ticks();
    let mut chart = Chart::new(x, Axis::from_values("log-likelihood", terms.iter().copied()).with_padding());
    chart.add_series(SeriesStyle::Scatter, SERIES_COLORS[0], "", zip_points(&line_numbers, &terms));
    let caption = format!(
        "The lowest points are the rows that the fitted model finds most surprising.{}",
        rows.describe_sampling()
    );
    Some(chart.render_figure("rows", "Each row's log-likelihood", caption))
}
