//! Figures for a response that is one of two classes, or one of several.

use super::chart::{Axis, Chart, FOREGROUND, Figure, GRAY, Point, SERIES_COLORS, SeriesStyle};
use super::data_plots::{CURVE_POINT_COUNT, plot_along_input};
use super::plot_data::{InputColumn, PlotData, zip_points};
use crate::algebra::{Expr, Head};
use crate::data::Variable;
use crate::model::DataSource;

/// The side of the grid on which a decision boundary is found.
const GRID_SIDE_LENGTH: usize = 120;
/// A confusion table with more classes is too large to read.
const MAX_CLASS_COUNT: usize = 20;

/// The counts of observed against most probable classes.
pub struct ConfusionMatrix {
    pub classes: Vec<String>,
    /// By observed class, then by predicted class. Rows count by their weights.
    pub counts: Vec<Vec<f64>>,
}

type ClassFigures = (Vec<Figure>, Option<ConfusionMatrix>);

struct ClassPlotter<'r> {
    rows: &'r PlotData<'r>,
    names: Vec<String>,
    /// Each row's class.
    observed: Vec<usize>,
    /// For each class, its probability in each row.
    probabilities: Vec<Vec<f64>>,
    /// The probability of a class whose index is free, or of the second of two classes.
    formula: &'r Expr,
}

/// Adds the probabilities of the first of two classes, if only those of the second are given.
fn prepend_complement(mut probabilities: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
    if let [event_probabilities] = &probabilities[..] {
        probabilities.insert(0, event_probabilities.iter().map(|p| 1.0 - p).collect());
    }
    probabilities
}

pub fn plot_binary(rows: &PlotData, response: &Expr, mean: &Expr) -> Option<ClassFigures> {
    let name = rows.format_label(response);
    let source = rows.model.data.iter().find(|data| data.symbol == *response).map(|data| &data.source);
    let levels =
        matches!(source, Some(DataSource::Scalar(_))).then(|| rows.frame.coding.levels.get(&name)).flatten();
    let levels = levels.filter(|levels| levels.len() == 2).cloned().unwrap_or(vec!["0".into(), "1".into()]);
    let classes = ClassPlotter {
        rows,
        names: levels.iter().map(|level| format!("{name} = {level}")).collect(),
        observed: rows.evaluate_formula(response)?.iter().map(|value| usize::from(*value == 1.0)).collect(),
        probabilities: prepend_complement(rows.evaluate_by_class(mean)?),
        formula: mean,
    };
    let inputs = rows.find_inputs(mean).unwrap_or_default();
    let figures = [
        classes.plot_boundary(&inputs),
        classes.plot_binary_probability(&inputs),
        Some(classes.plot_calibration()),
    ];
    Some((figures.into_iter().flatten().collect(), classes.count_confusion()))
}

pub fn plot_multiclass(rows: &PlotData, response: &Expr, probability: &Expr) -> Option<ClassFigures> {
    let data_index = rows.model.data.iter().position(|data| Some(&data.name) == response.name())?;
    let Variable::Class(class) = &rows.frame.variables[data_index] else { return None };
    (class.levels.len() <= MAX_CLASS_COUNT).then_some(())?;
    let classes = ClassPlotter {
        rows,
        names: class.levels.clone(),
        observed: class.codes.iter().map(|code| *code as usize).collect(),
        probabilities: rows
            .evaluate_by_class(probability)
            .filter(|columns| columns.len() == class.levels.len())?,
        formula: probability,
    };
    let inputs = rows.find_inputs(probability).unwrap_or_default();
    let figures = [
        classes.plot_boundary(&inputs),
        classes.plot_class_probabilities(&inputs),
        Some(classes.plot_calibration()),
    ];
    Some((figures.into_iter().flatten().collect(), classes.count_confusion()))
}

impl ClassPlotter<'_> {
    fn count_confusion(&self) -> Option<ConfusionMatrix> {
        let mut counts = vec![vec![0.0; self.names.len()]; self.names.len()];
        for (row, observed) in self.observed.iter().enumerate() {
            let predicted = (0..self.names.len())
                .max_by(|a, b| self.probabilities[*a][row].total_cmp(&self.probabilities[*b][row]))?;
            counts[*observed][predicted] += self.rows.get_weight(row);
        }
        Some(ConfusionMatrix { classes: self.names.clone(), counts })
    }

    /// Adds the rows drawn, which lie at `points`, in the colours of their classes.
    fn add_points(&self, chart: &mut Chart, points: &[Point]) {
        for (class, (name, color)) in self.names.iter().zip(SERIES_COLORS).enumerate() {
            let members =
                self.rows.sampled_rows.iter().zip(points).filter(|(row, _)| self.observed[**row] == class);
            chart.add_series(SeriesStyle::Scatter, color, name, members.map(|(_, point)| *point));
        }
    }

    fn plot_boundary(&self, inputs: &[InputColumn]) -> Option<Figure> {
        let ([first, second], true) = (inputs, self.names.len() <= SERIES_COLORS.len()) else { return None };
        let evaluate_grid = |x: &Axis, y: &Axis| {
            let (x_values, y_values) = (
                x.create_grid(GRID_SIDE_LENGTH).repeat(GRID_SIDE_LENGTH),
                y.create_grid(GRID_SIDE_LENGTH)
                    .iter()
                    .flat_map(|y| [*y; GRID_SIDE_LENGTH])
                    .collect::<Vec<_>>(),
            );
            let columns = self
                .rows
                .evaluate_at_inputs(self.formula, &[(&first.name, &x_values), (&second.name, &y_values)])?;
            Some((x.clone(), y.clone(), prepend_complement(columns)))
        };
        let [x, y] =
            [first, second].map(|input| Axis::from_values(&input.name, input.values.iter().copied()));
        // The margin may lie outside an input's domain.
        let (x, y, grid) =
            evaluate_grid(&x.clone().with_scale_of(&y).with_padding(), &y.clone().with_padding())
                .or_else(|| evaluate_grid(&x, &y))?;
        let mut chart = Chart::new(x, y);
        self.add_points(&mut chart, &zip_points(&first.values, &second.values));
        for class in 1..grid.len() {
            let find_max_other = |index: usize| {
                (0..grid.len())
                    .filter(|other| *other != class)
                    .map(|other| grid[other][index])
                    .fold(0.0, f64::max)
            };
            let log_odds: Vec<f64> = (0..GRID_SIDE_LENGTH * GRID_SIDE_LENGTH)
                .map(|index| (grid[class][index] / find_max_other(index)).ln().clamp(-40.0, 40.0))
                .collect();
            chart.add_contour(
                SeriesStyle::Line,
                FOREGROUND,
                if class == 1 { "boundary" } else { "" },
                &log_odds,
                0.0,
            );
        }
        let caption =
            format!("The likeliest class changes across the line.{}", self.rows.describe_sampling());
        Some(chart.render_figure("boundary", "The decision boundary", caption))
    }

    /// The probability of the second class along the one input, or else along the linear predictor.
    fn plot_binary_probability(&self, inputs: &[InputColumn]) -> Option<Figure> {
        let y = Axis::from_values(format!("probability of {}", self.names[1]), [0.0, 1.0]).with_padding();
        let (mut chart, x_values) = match inputs {
            [input] if let Some(chart) = plot_along_input(self.rows, input, self.formula, |_| y.clone()) => {
                (chart, input.values.clone())
            }
            _ => {
                let formula = self.formula.inline_definitions();
                let predictor = find_linear_predictor(&formula)?;
                let x_values = self.rows.select_sample(&self.rows.evaluate_formula(predictor)?);
                let x = Axis::from_values("linear predictor", x_values.iter().copied()).with_padding();
                let curve =
                    self.rows.evaluate_curve(&formula, predictor, &x.create_grid(CURVE_POINT_COUNT))?;
                let mut chart = Chart::new(x, y);
                chart.add_series(SeriesStyle::Line, SERIES_COLORS[1], "fitted", curve);
                (chart, x_values)
            }
        };
        chart.add_series(
            SeriesStyle::Scatter,
            SERIES_COLORS[0],
            "data",
            x_values.iter().zip(&self.rows.sampled_rows).map(|(x, row)| (*x, self.observed[*row] as f64)),
        );
        let caption = format!(
            "Rows with {} lie along the top, and the others along the bottom.{}",
            self.names[1],
            self.rows.describe_sampling()
        );
        Some(chart.render_figure("probability", "The fitted probability", caption))
    }

    /// The probability of each class along the one input.
    fn plot_class_probabilities(&self, inputs: &[InputColumn]) -> Option<Figure> {
        let ([input], true) = (inputs, self.names.len() <= SERIES_COLORS.len()) else { return None };
        let x = Axis::from_values(&input.name, input.values.iter().copied());
        let grid = x.create_grid(CURVE_POINT_COUNT);
        let mut chart =
            Chart::new(x.with_padding(), Axis::from_values("probability", [0.0, 1.0]).with_padding());
        for (class, color) in
            self.rows.evaluate_at_inputs(self.formula, &[(&input.name, &grid)])?.iter().zip(SERIES_COLORS)
        {
            chart.add_series(SeriesStyle::Line, color, "", zip_points(&grid, class));
        }
        let observed_probabilities =
            self.rows.sampled_rows.iter().map(|row| self.probabilities[self.observed[*row]][*row]);
        self.add_points(
            &mut chart,
            &input.values.iter().copied().zip(observed_probabilities).collect::<Vec<_>>(),
        );
        let caption =
            format!("Each row lies on the curve of its own class.{}", self.rows.describe_sampling());
        Some(chart.render_figure("probability", "The fitted probabilities", caption))
    }

    /// Individual residuals of 0/1 values are uninformative, so they are averaged in bins of probability.
    fn plot_calibration(&self) -> Figure {
        let bin_count = (self.observed.len() / 20).clamp(3, 10);
        let mut chart = Chart::new(
            Axis::from_values("fitted probability", [0.0, 1.0]).with_padding(),
            Axis::from_values("observed share", [0.0, 1.0]).with_padding(),
        );
        chart.add_series(SeriesStyle::ThinLine, GRAY, "", [(0.0, 0.0), (1.0, 1.0)]);
        let classes =
            self.probabilities.iter().zip(&self.names).enumerate().skip(usize::from(self.names.len() == 2));
        for ((class, (probabilities, name)), color) in classes.zip(SERIES_COLORS) {
            let mut sums = vec![[0.0; 3]; bin_count];
            for (row, probability) in probabilities.iter().enumerate() {
                let (bin, weight) = (
                    &mut sums[((probability * bin_count as f64) as usize).min(bin_count - 1)],
                    self.rows.get_weight(row),
                );
                bin.iter_mut()
                    .zip([1.0, *probability, f64::from(self.observed[row] == class)])
                    .for_each(|(sum, term)| *sum += weight * term);
            }
            chart.add_series(
                SeriesStyle::Markers,
                color,
                name,
                sums.iter().map(|[total, fitted, observed]| (fitted / total, observed / total)),
            );
        }
        let caption = format!(
            "The rows in {bin_count} bands of fitted probability. Where the model is right, the points keep near the line."
        );
        chart.render_figure("residuals", "Residuals, in bands", caption)
    }
}

/// The innermost sum or dot product through which alone the data enter a formula.
fn find_linear_predictor(formula: &Expr) -> Option<&Expr> {
    let mut varying = formula.args().iter().filter(|arg| arg.varies_by_row());
    let inner = varying
        .next()
        .filter(|first| varying.all(|other| other == *first) && first.has_parameter())
        .and_then(find_linear_predictor);
    let is_linear = matches!(formula.head(), Head::Dot | Head::Add | Head::Mul);
    let has_function = formula.any_subterm(&|part| {
        matches!(part.head(), Head::Call(_)) && part.has_parameter() && part.varies_by_row()
    });
    if is_linear && !has_function { Some(formula) } else { inner }
}
