//! Figures of the likelihood around the estimate: profiles, contours, the prior, and the optimiser's path.

use nalgebra::DMatrix;

use super::chart::{Axis, Chart, FOREGROUND, Figure, GRAY, Point, SERIES_COLORS, SeriesStyle};
use super::data_plots::format_interval_label;
use super::plot_data::zip_points;
use crate::compile::Layout;
use crate::data::Frame;
use crate::fit::FitError;
use crate::inference::{CovarianceType, Fit, IntervalType, Plan, Reference, Surface};
use crate::math::{Cholesky, chi_square_quantile};
use crate::model::Model;

const MAX_PROFILE_COUNT: usize = 12;
const MAX_PRIOR_COUNT: usize = 4;
/// The number of points of the optimiser's path that are drawn.
const MAX_STEP_COUNT: usize = 300;
/// The work allowed for one kind of figure, in rows visited. Above it the log-likelihood is
/// approximated by its quadratic expansion, which is accurate on that many rows.
const MAX_ROW_EVALUATION_COUNT: f64 = 6e7;
/// With more free parameters than this, the Hessian is not inverted for a figure.
const MAX_QUADRATIC_DIMENSION: usize = 600;
const APPROXIMATION_NOTE: &str =
    " With this much data, the figure is drawn from the Hessian at the estimate.";

struct LikelihoodPlotter<'a> {
    fit: &'a Fit,
    surface: Surface<'a>,
    estimates: Vec<f64>,
    /// The parameters that were estimated.
    free_indices: Vec<usize>,
    /// `loglik + log_prior` at the estimate.
    max_objective: f64,
    /// Minus the Hessian in the free parameters, and its inverse, at a regular maximum.
    curvature: Option<[DMatrix<f64>; 2]>,
    is_map: bool,
}

pub fn create_figures(model: &Model, plan: &Plan, frame: &Frame, fit: &Fit) -> Result<Vec<Figure>, FitError> {
    if !fit.status.is_success() {
        return Ok(plot_iterations(fit).into_iter().collect());
    }
    let free_indices: Vec<usize> =
        (0..fit.parameters.len()).filter(|parameter_index| !fit.parameters[*parameter_index].fixed).collect();
    let curvature = (free_indices.len() <= MAX_QUADRATIC_DIMENSION
        && free_indices.iter().all(|parameter_index| fit.parameters[*parameter_index].se.is_some()))
    .then(|| {
        let assignments: Vec<_> = fit.parameters.iter().map(|p| (p.name.clone(), vec![p.estimate])).collect();
        let hessian = plan.evaluate_at(frame, &assignments).ok()?.hessian;
        let information = DMatrix::from_fn(free_indices.len(), free_indices.len(), |a, b| {
            -hessian[free_indices[a]][free_indices[b]]
        });
        Some([information.clone(), Cholesky::new(information)?.compute_inverse()])
    });
    let (max_objective, is_map) = (fit.loglik + fit.log_prior, model.prior.is_some());
    let plotter = LikelihoodPlotter {
        fit,
        surface: plan.create_surface(frame)?,
        estimates: fit.list_estimates(),
        free_indices,
        max_objective,
        curvature: curvature.flatten(),
        is_map,
    };

    let layout = Layout::new(model, frame);
    // A flat prior's density does not mention its parameter, but the statement that gives it does.
    let priors = || model.prior.iter().chain(model.draws.iter().map(|draw| &draw.value));
    let has_prior = |name: &str| priors().any(|prior| prior.contains_symbol(name));
    let with_priors = layout.declared.iter().filter(|declared| has_prior(&declared.name));
    let with_priors =
        with_priors.flat_map(|declared| declared.entries.clone()).filter_map(|parameter_index| {
            plotter.free_indices.iter().position(|index| *index == parameter_index)
        });
    let mut figures: Vec<Figure> =
        with_priors.take(MAX_PRIOR_COUNT).filter_map(|position| plotter.plot_slice(position)).collect();
    figures.extend((plotter.free_indices.len() == 1 && !is_map).then(|| plotter.plot_slice(0)).flatten());
    figures.extend(plotter.plot_contours());
    figures.extend(plot_iterations(fit));
    figures.extend(
        (0..plotter.free_indices.len().min(MAX_PROFILE_COUNT))
            .filter_map(|position| plotter.plot_profile(position)),
    );
    Ok(figures)
}

/// At most `MAX_STEP_COUNT` iterations, including the last, each with its index.
fn sample_iterations(fit: &Fit) -> impl Iterator<Item = (usize, &crate::fit::Iteration)> {
    let stride = fit.trace.len().div_ceil(MAX_STEP_COUNT);
    fit.trace.iter().enumerate().filter(move |(iteration_index, _)| {
        iteration_index % stride == 0 || iteration_index + 1 == fit.trace.len()
    })
}

fn plot_iterations(fit: &Fit) -> Option<Figure> {
    let mut costs: Vec<Point> = sample_iterations(fit)
        .map(|(iteration_index, step)| (iteration_index as f64, -step.objective / fit.total_weight))
        .collect();
    let [(_, first), .., (_, last)] = costs[..] else { return None };
    // After a poor start, a linear scale would show only the first decrease.
    let is_steep = costs.len() > 4 && first - last > 1e3 * (1.0 + last.abs());
    if is_steep {
        costs = costs
            .iter()
            .filter(|(_, cost)| *cost > last)
            .map(|(iteration_index, cost)| (*iteration_index, (cost - last).log10()))
            .collect();
    }
    let label = if is_steep { "log₁₀(cost − final cost)" } else { "cost" };
    let x =
        Axis::from_values("iteration", costs.iter().map(|point| point.0)).with_padding().with_integer_ticks();
    let mut chart = Chart::new(x, Axis::from_values(label, costs.iter().map(|point| point.1)).with_padding());
    chart.add_series(SeriesStyle::Line, SERIES_COLORS[0], "", costs.clone());
    chart.add_series(
        SeriesStyle::Markers,
        SERIES_COLORS[0],
        "",
        if costs.len() <= 40 { costs } else { vec![] },
    );
    let mut caption = format!(
        "Minus the log-likelihood{} over n, at each step (method: {}).",
        if fit.log_prior == 0.0 { "" } else { " and log prior" },
        fit.method
    );
    if fit.trace.iter().any(|step| step.rows < fit.rows) {
        caption += " Some steps looked at only a part of the rows.";
    }
    Some(chart.render_figure("iterations", "The cost by iteration", caption))
}

impl LikelihoodPlotter<'_> {
    /// Whether `pass_count` passes over the rows are within `MAX_ROW_EVALUATION_COUNT`.
    fn is_affordable(&self, pass_count: f64) -> bool {
        // A pass has a fixed overhead, and a cost for each parameter.
        pass_count * (self.fit.rows as f64 + 100.0) * (1.0 + self.estimates.len() as f64 / 10.0)
            <= MAX_ROW_EVALUATION_COUNT
    }

    /// The estimates, with `assignments` of values to positions in `free_indices`.
    fn create_point(&self, assignments: &[(usize, f64)]) -> Vec<f64> {
        let mut point = self.estimates.clone();
        assignments.iter().for_each(|(position, value)| point[self.free_indices[*position]] = *value);
        point
    }

    /// The decrease in the objective from its maximum under `assignments`.
    fn compute_decrease(&self, assignments: &[(usize, f64)], is_exact: bool) -> f64 {
        match &self.curvature {
            Some([information, _]) if !is_exact => {
                let step =
                    |(position, value): &(usize, f64)| value - self.estimates[self.free_indices[*position]];
                assignments
                    .iter()
                    .flat_map(|a| {
                        assignments.iter().map(move |b| step(a) * information[(a.0, b.0)] * step(b) / 2.0)
                    })
                    .sum()
            }
            _ => self.max_objective - self.surface.compute_value(&self.create_point(assignments)),
        }
    }

    /// `Some(true)` if the passes are affordable, else `Some(false)` if the quadratic expansion exists.
    fn select_exact_evaluation(&self, pass_count: f64) -> Option<bool> {
        if self.is_affordable(pass_count) { Some(true) } else { self.curvature.is_some().then_some(false) }
    }

    /// The values of a free parameter within about `se_count` standard errors, and within its domain.
    fn create_axis(&self, position: usize, se_count: f64, is_exact: bool) -> Axis {
        let parameter = &self.fit.parameters[self.free_indices[position]];
        let end = |sign: f64| {
            let compute_decrease = |distance: f64| {
                self.compute_decrease(&[(position, parameter.estimate + sign * distance)], is_exact)
            };
            let mut outer_distance = match &self.curvature {
                Some([_, covariance]) => se_count * covariance[(position, position)].sqrt(),
                None => {
                    let mut distances = (0..40)
                        .map(|doublings| 1e-6 * (parameter.estimate.abs() + 1e-3) * 2f64.powi(doublings));
                    distances
                        .clone()
                        .find(|distance| compute_decrease(*distance) > se_count * se_count / 3.0)
                        .or(distances.next_back())
                        .unwrap_or(1.0)
                }
            };
            let bound = if sign < 0.0 { parameter.lower } else { parameter.upper };
            outer_distance =
                outer_distance.max(bound.map_or(0.0, |bound| 1.4 * (bound - parameter.estimate).abs()));
            let mut inner_distance = 0.0;
            for _ in 0..if compute_decrease(outer_distance).is_finite() { 0 } else { 12 } {
                let middle = f64::midpoint(inner_distance, outer_distance);
                if compute_decrease(middle).is_finite() {
                    inner_distance = middle
                } else {
                    outer_distance = middle
                }
            }
            parameter.estimate
                + sign
                    * if compute_decrease(outer_distance).is_finite() {
                        outer_distance
                    } else {
                        inner_distance
                    }
        };
        Axis::from_values(&parameter.name, [end(-1.0), end(1.0)])
    }

    /// An even grid with the estimate added, so that a maximum at a kink or a bound is drawn.
    fn create_parameter_grid(&self, position: usize, axis: &Axis, count: usize) -> Vec<f64> {
        let mut grid = axis.create_grid(count);
        grid.push(self.estimates[self.free_indices[position]]);
        grid.sort_by(f64::total_cmp);
        grid
    }

    /// A figure's name, with the parameter's number and the letters and digits of its name.
    fn format_figure_name(&self, kind: &str, position: usize) -> String {
        let words = self.fit.parameters[self.free_indices[position]]
            .name
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty());
        let name: String = words.collect::<Vec<_>>().join("-").chars().take(40).collect();
        format!("{kind}-{}-{name}", self.free_indices[position] + 1)
    }

    /// The profile at the ends of a profile interval, relative to its maximum.
    fn compute_profile_cutoff(&self, position: usize) -> f64 {
        let parameter = &self.fit.parameters[self.free_indices[position]];
        let reference =
            if parameter.df.is_some() { self.fit.uncertainty.reference } else { Reference::Normal };
        let sandwich_ratio = match (parameter.se, &self.curvature) {
            (Some(se), Some([_, covariance])) if self.fit.errors != CovarianceType::ObservedInformation => {
                se / covariance[(position, position)].sqrt()
            }
            _ => 1.0,
        };
        -reference.convert_to_root(reference.compute_critical_value(self.fit.level), sandwich_ratio).powi(2)
            / 2.0
    }

    fn plot_profile(&self, position: usize) -> Option<Figure> {
        const POINT_COUNT: usize = 30;
        let (parameter_index, count) = (self.free_indices[position], self.free_indices.len());
        let parameter = &self.fit.parameters[parameter_index];
        // Each point takes a few Hessians, and many more steps where the surface has kinks.
        let passes_per_point = if count == 1 {
            1.0
        } else {
            (6.0 + count as f64) * if self.curvature.is_some() { 1.0 } else { 5.0 }
        };
        let is_exact = self.select_exact_evaluation(
            (POINT_COUNT * count.min(MAX_PROFILE_COUNT)) as f64 * passes_per_point + (count as f64).powi(3),
        )?;
        let x = self.create_axis(position, 3.2, is_exact);
        let grid = self.create_parameter_grid(
            position,
            &x,
            if count == 1 || !is_exact { 4 * POINT_COUNT } else { POINT_COUNT },
        );
        let objective_values: Vec<f64> = match &self.curvature {
            Some([_, covariance]) if !is_exact => grid
                .iter()
                .map(|value| -(value - parameter.estimate).powi(2) / (2.0 * covariance[(position, position)]))
                .collect(),
            _ if count == 1 => {
                grid.iter().map(|value| -self.compute_decrease(&[(position, *value)], true)).collect()
            }
            _ => self
                .surface
                .compute_profile(self.fit, parameter_index, &grid)
                .iter()
                .map(|value| value - self.max_objective)
                .collect(),
        };
        let critical_value = self.compute_profile_cutoff(position);
        let objective_name = if self.is_map { "log posterior" } else { "log-likelihood" };
        let min_value = objective_values
            .iter()
            .copied()
            .filter(|value| value.is_finite())
            .fold(critical_value, f64::min)
            .max(4.0 * critical_value);
        let (x, y) = (
            x.with_padding(),
            Axis::from_values(format!("{objective_name}, from its top"), [min_value, 0.0]).with_padding(),
        );
        let mut chart = Chart::new(x.clone(), y.clone());
        if let (Some(lower), Some(upper)) = (parameter.lower, parameter.upper) {
            let kind = match (self.fit.intervals, self.fit.uncertainty.reference) {
                (IntervalType::Profile, _) => "profile",
                (_, Reference::NormalLinear { .. }) => "confidence",
                _ => "Wald",
            };
            let label = format_interval_label(self.fit.level).replace(' ', &format!(" {kind} "));
            chart.add_series(
                SeriesStyle::Area,
                SERIES_COLORS[0],
                &label,
                [(lower, y.low), (lower, y.high), (upper, y.high), (upper, y.low)],
            );
        }
        chart.add_series(
            SeriesStyle::ThinLine,
            GRAY,
            "",
            [(x.low, critical_value), (x.high, critical_value)],
        );
        chart.add_series(SeriesStyle::Line, SERIES_COLORS[0], "", zip_points(&grid, &objective_values));
        chart.add_series(SeriesStyle::Markers, SERIES_COLORS[1], "estimate", [(parameter.estimate, 0.0)]);
        let others = if count > 1 { ", with the other parameters at their best" } else { "" };
        let mut caption = format!("The {objective_name} at each value{others}.");
        caption += if parameter.se.is_some() {
            " The curve is above the grey line within the profile interval."
        } else {
            ""
        };
        caption += if is_exact { "" } else { APPROXIMATION_NOTE };
        Some(chart.render_figure(
            self.format_figure_name("profile", position),
            format!("The profile of {}", parameter.name),
            caption,
        ))
    }

    /// The likelihood along one parameter, with any prior and posterior.
    fn plot_slice(&self, position: usize) -> Option<Figure> {
        const POINT_COUNT: usize = 160;
        let is_exact = self.select_exact_evaluation(
            (3 * POINT_COUNT * self.free_indices.len().min(MAX_PRIOR_COUNT)) as f64,
        )?;
        let curves = |se_count: f64| {
            let x = self.create_axis(position, se_count, is_exact);
            let grid = self.create_parameter_grid(position, &x, POINT_COUNT);
            let posterior: Vec<f64> =
                grid.iter().map(|value| -self.compute_decrease(&[(position, *value)], is_exact)).collect();
            let prior: Vec<f64> = grid
                .iter()
                .map(|value| self.surface.compute_log_prior(&self.create_point(&[(position, *value)])))
                .collect();
            let likelihood: Vec<f64> =
                posterior.iter().zip(&prior).map(|(posterior, prior)| posterior - prior).collect();
            (x, grid, [prior, likelihood, posterior].map(|logs| normalize_exponentials(&logs)))
        };
        // The axis widens until it shows the maxima of the prior and of the likelihood.
        let has_interior_maximum =
            |curve: &Vec<f64>| curve[1..curve.len() - 1].iter().any(|value| *value > 1.0 - 1e-12);
        let widened_curves = [4.0, 7.0, 12.0]
            .into_iter()
            .map(curves)
            .find(|(.., curves)| curves.iter().all(has_interior_maximum));
        let (x, grid, [prior, likelihood, posterior]) = widened_curves.unwrap_or_else(|| curves(4.0));
        let parameter = &self.fit.parameters[self.free_indices[position]];
        let mut chart =
            Chart::new(x.with_padding(), Axis::from_values("height, relative to the greatest", [0.0, 1.05]));
        let held_note = if self.free_indices.len() > 1 {
            " The other parameters are held at their estimates."
        } else {
            ""
        };
        let caption_suffix = format!("{held_note}{}", if is_exact { "" } else { APPROXIMATION_NOTE });
        chart.add_series(
            SeriesStyle::ThinLine,
            GRAY,
            "",
            [(parameter.estimate, 0.0), (parameter.estimate, 1.0)],
        );
        if !self.is_map {
            chart.add_series(
                SeriesStyle::Line,
                SERIES_COLORS[0],
                "likelihood",
                zip_points(&grid, &likelihood),
            );
            chart.add_series(SeriesStyle::Markers, SERIES_COLORS[1], "estimate", [(parameter.estimate, 1.0)]);
            let caption = format!(
                "The same formula as the probability of the data, but now the data are fixed and the parameter varies.{caption_suffix}"
            );
            return Some(chart.render_figure(
                "likelihood",
                format!("The likelihood of {}", parameter.name),
                caption,
            ));
        }
        let base = [(grid[grid.len() - 1], 0.0), (grid[0], 0.0)];
        chart.add_series(SeriesStyle::Line, SERIES_COLORS[2], "prior", zip_points(&grid, &prior));
        chart.add_series(
            SeriesStyle::Area,
            SERIES_COLORS[1],
            "",
            zip_points(&grid, &posterior).into_iter().chain(base),
        );
        chart.add_series(SeriesStyle::Line, SERIES_COLORS[0], "likelihood", zip_points(&grid, &likelihood));
        chart.add_series(SeriesStyle::Line, SERIES_COLORS[1], "posterior", zip_points(&grid, &posterior));
        let caption = format!(
            "The posterior is the prior times the likelihood, and the estimate is at its peak.{caption_suffix}"
        );
        Some(chart.render_figure(
            self.format_figure_name("prior", position),
            format!("Prior and posterior of {}", parameter.name),
            caption,
        ))
    }

    fn plot_contours(&self) -> Option<Figure> {
        let ([first, second] | [first, second, _]) = self.free_indices[..] else { return None };
        let side_length = if self.is_affordable(1e4) { 100 } else { 50 };
        let is_exact = self.select_exact_evaluation((side_length * side_length) as f64)?;
        let steps = sample_iterations(self.fit)
            .filter_map(|(_, step)| Some((*step.parameters.get(first)?, *step.parameters.get(second)?)));
        let path: Vec<Point> = steps.collect();
        let near = [0, 1].map(|position| self.create_axis(position, 3.5, is_exact));
        // Distant iterates are clipped, so that the neighbourhood of the estimate stays visible.
        let is_near = |axis: &Axis, value: f64| {
            (value - axis.low.midpoint(axis.high)).abs() < 3.0 * (axis.high - axis.low)
        };
        let visible_steps = || path.iter().filter(|(x, y)| is_near(&near[0], *x) && is_near(&near[1], *y));
        let create_axis = |position: usize, project: fn(&Point) -> f64| {
            let name = &self.fit.parameters[self.free_indices[position]].name;
            Axis::from_values(
                name,
                visible_steps().map(project).chain([near[position].low, near[position].high]),
            )
            .with_padding()
        };
        let (x, y) = (create_axis(0, |point| point.0), create_axis(1, |point| point.1));
        let x_values = x.create_grid(side_length);
        // The square root of the decrease is close to linear, which suits interpolation on a coarse grid.
        let root = |decrease: f64| if decrease.is_nan() { f64::INFINITY } else { decrease.max(0.0).sqrt() };
        let line = |y_value: f64| {
            x_values
                .iter()
                .map(move |x_value| root(self.compute_decrease(&[(0, *x_value), (1, y_value)], is_exact)))
        };
        let objective_values: Vec<f64> = y.create_grid(side_length).into_iter().flat_map(line).collect();
        let mut sorted: Vec<f64> =
            objective_values.iter().copied().filter(|value| value.is_finite()).collect();
        sorted.sort_by(f64::total_cmp);
        let mut chart = Chart::new(x, y);
        for level in 1..10 {
            chart.add_contour(
                SeriesStyle::ThinLine,
                GRAY,
                "",
                &objective_values,
                *sorted.get(sorted.len() * level * level / 90)?,
            );
        }
        if self.curvature.is_some() && self.free_indices.len() == 2 {
            let region = format_interval_label(self.fit.level).replace("interval", "region");
            chart.add_contour(
                SeriesStyle::Line,
                SERIES_COLORS[0],
                &region,
                &objective_values,
                root(chi_square_quantile(self.fit.level, 2.0) / 2.0),
            );
        }
        let has_path = path.len() > 1;
        if has_path {
            chart.add_series(SeriesStyle::Line, SERIES_COLORS[1], "path", path.clone());
            chart.add_series(
                SeriesStyle::Markers,
                SERIES_COLORS[1],
                "",
                if path.len() <= 40 { path } else { path[..1].to_vec() },
            );
        }
        chart.add_series(
            SeriesStyle::Markers,
            FOREGROUND,
            "estimate",
            [(self.estimates[first], self.estimates[second])],
        );
        let path_note = if has_path { ", and the path is the optimiser's way down to it" } else { "" };
        let held_note = self.free_indices.get(2).map_or(String::new(), |third| {
            format!(", with {} at its estimate", self.fit.parameters[*third].name)
        });
        let caption = format!(
            "The cost is the same all along each line{held_note}. The estimate is its lowest point{path_note}."
        );
        Some(chart.render_figure(
            "contours",
            "Contours of the cost",
            caption + if is_exact { "" } else { APPROXIMATION_NOTE },
        ))
    }
}

/// The exponentials of `logs`, divided by their maximum.
fn normalize_exponentials(logs: &[f64]) -> Vec<f64> {
    let max_objective = logs.iter().copied().filter(|log| log.is_finite()).fold(f64::NEG_INFINITY, f64::max);
    logs.iter().map(|log| (log - max_objective).exp()).collect()
}
