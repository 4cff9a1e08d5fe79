//! The predictor `eta`: a constant, a linear combination, or `base + height * curve(t)`.

use thetahat::math::Extended;

use super::dataset::{Dataset, FIRST_PREDICTOR, GROUP, TIME};
use super::parameter::{CovariateRole, Parameter, ResponseRole};
use crate::simulation::draw::Random;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Curve {
    Sigmoid,
    Gompertz,
    GaussianPeak,
    LorentzianPeak,
    Decay,
    MichaelisMenten,
    Hill,
    Periodic,
    Hinge,
}

use Curve::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Predictor {
    Constant,
    Linear,
    /// With a `group_count` above 1, `height` and `a` are vectors with an entry for each group.
    Nonlinear {
        curve: Curve,
        group_count: usize,
    },
}

impl Curve {
    /// Whether a shift of `t` is an affine map of the parameters.
    pub fn is_shiftable(self) -> bool {
        matches!(self, Sigmoid | Gompertz | GaussianPeak | LorentzianPeak | Hinge)
    }

    fn get_spellings(self) -> [&'static str; 2] {
        match self {
            Sigmoid => ["height * sigmoid((t - a) / b)", "height / (1 + exp((a - t) / b))"],
            Gompertz => ["height * exp(-exp(-(t - a) / b))", "height / exp(exp((a - t) / b))"],
            GaussianPeak => ["height * exp(-(t - a)^2 / (2 * b^2))", "height * exp(-0.5 * ((a - t) / b)^2)"],
            LorentzianPeak => ["height / (1 + ((t - a) / b)^2)", "height * b^2 / (b^2 + (t - a)^2)"],
            Decay => ["height * exp(-a * t)", "height / exp(t * a)"],
            MichaelisMenten => ["height * t / (a + t)", "height / (1 + a / t)"],
            Hill => ["height * t^b / (a^b + t^b)", "height * sigmoid(b * (log(t) - log(a)))"],
            Periodic => [
                "height * sin(2 * pi * t / a) + b * cos(2 * pi * t / a)",
                "height * cos(2 * pi * (t / a - 1 / 4)) + b * cos(t * (2 * pi / a))",
            ],
            Hinge => ["height * max(t - a, 0)", "height * (if t > a then t - a else 0)"],
        }
    }

    /// Draws `height`, `a` and, if the curve has it, `b`, for `row_count` values of `t` in (0, 1).
    fn draw_parameters(
        self,
        height_role: ResponseRole,
        row_count: usize,
        random: &mut Random,
    ) -> Vec<Parameter> {
        let create = |declaration, value, role| {
            Parameter::new(declaration, value, ResponseRole::Invariant).with_covariate_role(role)
        };
        let height_value = random.log_uniform(1.0, 3.0).copysign(random.normal() + 0.7);
        let height = Parameter::new("height", height_value, height_role);
        let location = create("a", 0.3 + 0.4 * random.uniform(), CovariateRole::Location(TIME));
        let create_duration = |declaration, value| create(declaration, value, CovariateRole::Scale(TIME));
        let row_spacing = 1.0 / row_count as f64;
        match self {
            Sigmoid | Gompertz => {
                vec![height, location, create_duration("b > 0", random.log_uniform(0.04, 0.15))]
            }
            GaussianPeak | LorentzianPeak => {
                let width = random.log_uniform((3.0 * row_spacing).clamp(0.003, 0.1), 0.15);
                vec![height, location, create_duration("b > 0", width)]
            }
            Decay => vec![height, create("a > 0", random.log_uniform(2.5, 10.0), CovariateRole::Rate(TIME))],
            MichaelisMenten => vec![height, create_duration("a > 0", random.log_uniform(0.08, 0.4))],
            Hill => {
                let exponent = create("b > 0", random.log_uniform(1.5, 5.0), CovariateRole::Invariant);
                vec![height, create_duration("a > 0", random.log_uniform(0.2, 0.5)), exponent]
            }
            Periodic => {
                let period = random.log_uniform((8.0 * row_spacing).clamp(0.0025, 0.4), 0.5);
                vec![
                    height,
                    create_duration("a > 0", period),
                    Parameter::new("b", random.normal(), height_role),
                ]
            }
            Hinge => {
                let slope = Parameter::new("height", 3.0 * height_value, height_role);
                vec![slope.with_covariate_role(CovariateRole::Rate(TIME)), location]
            }
        }
    }

    fn evaluate_at(self, t: Extended, [height, a, b]: [Extended; 3]) -> Extended {
        match self {
            Sigmoid => height / (1.0 + ((a - t) / b).exp()),
            Gompertz => height * (-((a - t) / b).exp()).exp(),
            GaussianPeak => height * (((t - a) / b).powi(2) * -0.5).exp(),
            LorentzianPeak => height / (1.0 + ((t - a) / b).powi(2)),
            Decay => height * (-a * t).exp(),
            MichaelisMenten => height * t / (a + t),
            Hill => height / (1.0 + (a / t).powf(b)),
            Periodic => {
                let angle = 2.0 * Extended::PI * t / a;
                height * angle.sin() + b * angle.cos()
            }
            Hinge => height * (t - a).max(Extended::ZERO),
        }
    }
}

impl Predictor {
    pub fn get_curve(self) -> Option<Curve> {
        if let Predictor::Nonlinear { curve, .. } = self { Some(curve) } else { None }
    }

    /// The statements that declare the covariates and define `eta`.
    pub fn format_statements(self, spelling_index: usize) -> String {
        match self {
            Predictor::Constant => "eta = base".into(),
            Predictor::Linear => {
                format!("data x = [1, ..]\neta = {}", ["dot(theta, x)", "dot(x, theta)"][spelling_index])
            }
            Predictor::Nonlinear { curve, group_count } => {
                let time_domain = if matches!(curve, MichaelisMenten | Hill) { " > 0" } else { "" };
                let group_statements = match group_count {
                    1 => "",
                    _ => {
                        "data g = [onehot(group)]\nheight = dot(height_by_group, g)\na = dot(a_by_group, g)\n"
                    }
                };
                let formula = curve.get_spellings()[spelling_index];
                format!("data t{time_domain}\n{group_statements}eta = base + {formula}")
            }
        }
    }

    /// Draws the parameters of `eta` for the covariates in `dataset`. The first is `intercept`.
    pub fn draw_parameters(
        self,
        intercept: Parameter,
        dataset: &Dataset,
        random: &mut Random,
    ) -> Vec<Parameter> {
        let slope_role = match intercept.response_role {
            ResponseRole::Location => ResponseRole::Scale,
            _ => ResponseRole::Invariant,
        };
        match self {
            Predictor::Constant => vec![intercept],
            Predictor::Linear => {
                let column_indices: Vec<usize> =
                    (FIRST_PREDICTOR..GROUP).filter(|&index| !dataset.columns[index].is_empty()).collect();
                let last_level = dataset.columns[GROUP].iter().copied().fold(0.0, f64::max) as usize;
                let max_slope = 0.8 / (column_indices.len() as f64).sqrt();
                let roles = column_indices
                    .iter()
                    .map(|&column_index| CovariateRole::Slope { column_index, intercept_index: 0 })
                    .chain(std::iter::repeat_n(CovariateRole::Invariant, last_level));
                let slopes = roles.map(|role| {
                    let value = max_slope * (2.0 * random.uniform() - 1.0);
                    Parameter::new("theta[x]", value, slope_role).with_covariate_role(role)
                });
                [Parameter { declaration: "theta[x]".into(), ..intercept }]
                    .into_iter()
                    .chain(slopes)
                    .collect()
            }
            Predictor::Nonlinear { curve, group_count } => {
                let rows_per_group = dataset.columns[TIME].len() / group_count;
                let groups: Vec<Vec<Parameter>> = (0..group_count)
                    .map(|_| curve.draw_parameters(slope_role, rows_per_group, random))
                    .collect();
                let mut parameters = vec![intercept];
                for (index, name) in ["height", "a"].into_iter().enumerate() {
                    parameters.extend(groups.iter().map(|group| {
                        let mut entry = group[index].clone();
                        if group_count > 1 {
                            entry.declaration.insert_str(name.len(), "_by_group[g]");
                        }
                        entry
                    }));
                }
                parameters.extend(groups[0].get(2).cloned());
                parameters
            }
        }
    }

    /// `eta` in one row. `values` holds the values of [`Predictor::draw_parameters`].
    pub fn evaluate_row(self, values: &[Extended], dataset: &Dataset, row_index: usize) -> Extended {
        let level = dataset.columns[GROUP].get(row_index).map_or(0, |&level| level as usize);
        match self {
            Predictor::Constant => values[0],
            Predictor::Linear => {
                let columns =
                    dataset.columns[FIRST_PREDICTOR..GROUP].iter().filter(|column| !column.is_empty());
                let level_effect =
                    if level > 0 { values[columns.clone().count() + level] } else { Extended::ZERO };
                let terms = columns.zip(&values[1..]).map(|(column, &slope)| slope * column[row_index]);
                values[0] + level_effect + terms.sum::<Extended>()
            }
            Predictor::Nonlinear { curve, group_count } => {
                let b = values.get(1 + 2 * group_count).copied().unwrap_or_default();
                let arguments = [values[1 + level], values[1 + group_count + level], b];
                values[0] + curve.evaluate_at(dataset.columns[TIME][row_index].into(), arguments)
            }
        }
    }
}
