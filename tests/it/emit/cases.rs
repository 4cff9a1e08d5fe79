//! Models, data and points, with the results of `eval` that emitted code must reproduce.

use thetahat::data::{Block, Variable};
use thetahat::math::Func;
use thetahat::model::list_builtin_models;
use thetahat::{DataOptions, Frame, Model, Plan, Table};

/// Priors, weights, constants, reserved names, products over entries, and special functions on several rows.
const EXTRA_MODELS: &[&str] = &[
    "data y; data x = [1, ..]; param theta[x]; const tau > 0 = 2; const sd = tau / 4
     y ~ Normal(dot(theta, x), sd); theta ~ Normal(0, tau)",
    "data y in {0, 1}; data w = event + 0.5 * (u > 0); data x = [1, v]; param theta[x]; param s > 0; weight w
     y ~ Bernoulli(1 - exp(-exp(dot(theta, x)))); theta ~ Laplace(0, s); s ~ Gamma(2, 3)",
    "data y; data x = [1, u]; data z = [1, v]; param a, b[x], g[z]; y ~ Normal(a * dot(b, x), exp(dot(g, z)))
     logprior -sum(b)^2 - a * sum(b^2)",
    "data y = factor(y); data x = [1, ..]; param W[y, x]; param s > 0; y ~ Categorical(softmax(W * x)); W ~ Normal(0, s)",
    "data y = factor(y); param a[y]; y ~ Categorical(softmax(a))",
    "data y; data x = [u, v]; param b[x]; y ~ Normal(sum(exp(b * x / 900)), 1)",
    "data `fn` = y; data `x% \"a\"` = u; data i = v; param lambda, double, θ, 中, self, out, np, PI, l, exp
     `fn` ~ Normal(lambda + double * `x% \"a\"` + θ * i + 中^2 + self * out, exp(np + PI * l * exp)) # */ ??/ \\",
    "data y > 0; param low > 0; param high > low; y ~ Uniform(low / 100, high * 100)",
    "data y > 0; data d in {0, 1} = event; param rate, scale > 0
     likelihood pdf(Gamma(2.5, rate), y)^d * sf(Gamma(2.5, rate), y)^(1 - d) * cdf(StudentT(4, rate, scale), y)",
    "data y > 0; param a, b > 0
     loglik log(besseli(0, a * y)) + digamma(a + y) + erf(a * y) * tanh(b) + abs(y - b) + lbeta(a, b + y) + atan(a * b)",
    "data y > 0; param a, b > 0; loglik gammainc(2, a * y) + betainc(2, 3, b / (b + y)) + max(a, y) * logit(a) + gamma(b)",
    "data y > 0; param shape, rate > 0; likelihood sf(Gamma(shape, rate), y)",
    "data y; param df, scale > 0; likelihood cdf(StudentT(10 * df, 0, scale), y)",
    "data y; param mu, s > 0; likelihood cdf(Normal(mu, s), y + 40) - cdf(Normal(mu, s), y + 39)",
    "data y; param a, b > 0; likelihood cdf(Gamma(a, b), y + 1) - cdf(Gamma(a, b), y)",
    "data y; param a, b; likelihood sf(Weibull(a, b), y)",
    "data y; param a; y ~ Normal(a, 1); logprior -n * a^2 / 100",
    "data y; data w = 1 + u; const c = 2; weight c * w; param a; y ~ Normal(a, 1); logprior -sqrt(n) * a^2",
    "data y; data x = [u, v, y]; param b[x]; loglik -(y - prod(1 - b[k] * x[k] / 0.3, k))^2; logprior -prod(b)^2",
    "data y; data x = [u, v]; param b[x]; loglik -(y - sum(k * b[k] * x[k] + 2^(-k), k))^2",
    "data y; data x = [1, u]; param b[x], c; loglik -log(exp(dot(b, x)) + exp(c * y) + exp(-dot(b, x)))",
    "data y; data x = [1, u]; param b[x]; loglik -log(1 + sum(exp(b * x))) + y",
    "data params = y; data start = u; data n_x = v; data x = [1, u]; param b[x], multiply, Box, EOF, sample_size
     params ~ Normal(dot(b, x) + multiply * start + Box * n_x, exp(EOF * sample_size)); logprior -Box^2 / n",
    "data y; param a; loglik y * log(a * y) + (-2)^y * a + (y - 3)^3 * a^2 + (if y > 0 then a / y else 1e-400 * a)",
];

/// The arguments from which the sweep over functions draws.
const SWEEP_ARGUMENTS: [f64; 16] =
    [-700.25, -7.5, -2.0, -0.4, -1e-7, 0.0, 1e-7, 0.03, 0.4, 0.9, 1.0, 2.0, 3.5, 40.0, 700.25, 1e6];

/// The number of points for a function of several arguments.
const SWEEP_POINT_COUNT: usize = 40;

const EVENT: [f64; 8] = [1.0, 0.0, 1.0, 1.0, 0.0, 1.0, 0.0, 1.0];
const U: [f64; 8] = [1.0, -1.0, 0.5, -0.25, 1.0, -1.0, 0.125, 0.0];
const V: [f64; 8] = [0.3, 1.7, -0.6, 0.9, -1.2, 0.4, 2.1, -0.8];
/// Each model uses the first of these responses that lies in its domain.
const RESPONSES: [[f64; 8]; 5] = [
    [0.0, 3.0, 1.0, 0.0, 2.0, 0.0, 3.0, 1.0],
    [0.4, 2.5, 1.1, 0.2, 3.0, 0.7, 1.9, 0.05],
    [0.4, 0.9, 0.15, 0.2, 0.65, 0.7, 0.5, 0.05],
    [1.0, 3.0, 2.0, 1.0, 2.0, 2.0, 3.0, 1.0],
    [0.0, 1.0, 1.0, 0.0, 1.0, 0.0, 0.0, 1.0],
];

pub struct Case {
    pub model: Model,
    pub row_count: usize,
    pub arrays: Vec<DataArray>,
    pub points: Vec<Point>,
}

pub struct DataArray {
    pub name: String,
    /// In row-major order.
    pub values: Vec<f64>,
    /// `None` for a scalar in each row.
    pub width: Option<usize>,
}

pub struct Point {
    pub parameters: Vec<f64>,
    /// The log-likelihood, log prior, gradient and Hessian, or `None` where the objective is not finite.
    pub expected: Option<Vec<f64>>,
    /// How much each expected value changes when the parameters move by a few ulp.
    pub rounding_errors: Vec<f64>,
}

pub fn create_cases() -> Vec<Case> {
    let sources = list_builtin_models().iter().map(|(_, source)| *source).chain(EXTRA_MODELS.iter().copied());
    sources.map(create_model_case).chain(list_function_models().map(create_sweep_case)).collect()
}

/// For each function, a model that applies it to its parameters, with the number of those.
pub fn list_function_models() -> impl Iterator<Item = (Model, usize)> {
    let named_functions = Func::ALL.iter().filter(|func| func.get_name().starts_with(char::is_alphabetic));
    let calls = named_functions.filter(|func| !func.is_test() && **func != Func::If).flat_map(|func| {
        let arguments = ["a * y", "b * y", "c * y"][..func.get_arity()].join(", ");
        match func {
            Func::Polygamma => [2, 5].map(|order| (format!("polygamma({order}, a * y)"), 1)).to_vec(),
            _ if ["stirlerr", "log1prel"].contains(&func.get_name()) => {
                vec![(format!("{}(0, a * y)", func.get_name()), 1)]
            }
            _ => vec![(format!("{}({arguments})", func.get_name()), func.get_arity())],
        }
    });
    let operators = ["(a * y)^b", "a * y / b", "sqrt(a * y) * b^-3"].map(|call| (call.to_string(), 2));
    calls.chain(operators).map(|(call, parameter_count)| {
        let parameters = ["a", "b", "c"][..parameter_count].join(", ");
        // In a branch, a function adds no constraint on its arguments.
        let source = format!("data y; param {parameters}; loglik if y > 0 then {call} else 0");
        (Model::parse(&source).unwrap_or_else(|error| panic!("{error}")), parameter_count)
    })
}

fn create_sweep_case((model, parameter_count): (Model, usize)) -> Case {
    let frame = Frame::new(&model, Table::new().numbers("y", &[1.0]), &DataOptions::default()).unwrap();
    let plan = Plan::new(&model).unwrap();
    let names = ["a", "b", "c"].map(String::from);
    let mut generator = fastrand::Rng::with_seed(3);
    let draw_point = |index: usize| match parameter_count {
        1 => SWEEP_ARGUMENTS.get(index).map(|&argument| vec![argument]),
        _ => Some((0..parameter_count).map(|_| generator.choice(SWEEP_ARGUMENTS).unwrap()).collect()),
    };
    let points = (0..20 * SWEEP_POINT_COUNT)
        .map_while(draw_point)
        .map(|point| evaluate_point(&plan, &frame, &names, point));
    let points: Vec<Point> =
        points.filter(|point| point.expected.is_some()).take(SWEEP_POINT_COUNT).collect();
    assert!(points.len() >= 4, "{}", model.source());
    create_case(&model, &frame, points)
}

fn create_model_case(source: &str) -> Case {
    let model = Model::parse(source).unwrap_or_else(|error| panic!("{error}"));
    let create_frame = |response| {
        let table = Table::new().numbers("y", response).numbers("u", &U).numbers("v", &V);
        let table = if source.contains("event") { table.numbers("event", &EVENT) } else { table };
        Frame::new(&model, table, &DataOptions::default()).ok()
    };
    let frame = RESPONSES.iter().find_map(|response| create_frame(response)).expect(source);
    let plan = Plan::new(&model).unwrap();
    let fit = plan.fit(&frame, &Default::default()).expect(source);
    let names: Vec<String> = fit.parameters.into_iter().map(|parameter| parameter.name).collect();
    let typical_point: Vec<f64> = (0..names.len()).map(|index| 0.3 + 0.11 * index as f64).collect();
    // Linear predictors of ±800: in some rows, and then in all.
    let extreme_points =
        [("u]", 800.0), ("intercept]", 800.0), ("intercept]", -800.0)].map(|(suffix, coefficient)| {
            let select_value = |(name, &typical_value): (&String, &f64)| match name {
                _ if name.ends_with(suffix) => coefficient,
                _ if name.ends_with(']') => 0.0,
                _ => typical_value,
            };
            names.iter().zip(&typical_point).map(select_value).collect()
        });
    let mut points: Vec<Vec<f64>> = std::iter::once(typical_point).chain(extreme_points).collect();
    points.dedup();
    // There the shape `mu * phi` underflows, and `eval` is finite only in extended precision.
    points.retain(|point| !(source.contains("Beta(mu * phi") && point[0] == -800.0));
    let points: Vec<Point> =
        points.into_iter().map(|point| evaluate_point(&plan, &frame, &names, point)).collect();
    assert!(points[0].expected.is_some(), "{source}");
    create_case(&model, &frame, points)
}

fn evaluate_point(plan: &Plan, frame: &Frame, names: &[String], parameters: Vec<f64>) -> Point {
    let evaluate_perturbed = |ulp_count: f64| {
        // Small integers are kept, because some functions are defined or discontinuous only there.
        let perturb_value = |value: f64| match value.fract() == 0.0 && value.abs() < 10.0 {
            true => vec![value],
            false => vec![value * (1.0 + ulp_count * f64::EPSILON)],
        };
        let assignments: Vec<_> =
            names.iter().cloned().zip(parameters.iter().copied().map(perturb_value)).collect();
        let result = plan.evaluate_at(frame, &assignments).ok()?;
        Some([vec![result.loglik, result.log_prior], result.gradient, result.hessian.concat()].concat())
    };
    let expected = evaluate_perturbed(0.0);
    let neighbours: Vec<Vec<f64>> =
        [-23.0, -5.0, 3.0, 11.0, 17.0].into_iter().filter_map(evaluate_perturbed).collect();
    let measure_noise = |(index, value): (usize, &f64)| {
        neighbours.iter().map(|other| (other[index] - value).abs()).fold(0.0, f64::max)
    };
    let rounding_errors = expected.iter().flatten().enumerate().map(measure_noise).collect();
    Point { parameters, expected, rounding_errors }
}

fn create_case(model: &Model, frame: &Frame, points: Vec<Point>) -> Case {
    let arrays = model.data().iter().zip(&frame.variables).map(|(data, variable)| {
        let rows = 0..frame.row_count;
        let (values, width) = match variable {
            Variable::Scalar(values) => (values.to_vec(), None),
            Variable::Class(class) => {
                let encode_row = |row: usize| {
                    (0..class.levels.len() as u32).map(move |level| f64::from(class.codes[row] == level))
                };
                (rows.flat_map(encode_row).collect(), Some(class.levels.len()))
            }
            Variable::Design(design) => {
                let get_entry = |block: &Block, row: usize| {
                    if let Block::Dense(values) = block { values[row] } else { 1.0 }
                };
                let values =
                    rows.flat_map(|row| design.blocks.iter().map(move |block| get_entry(block, row)));
                (values.collect(), Some(design.blocks.len()))
            }
        };
        DataArray { name: data.name.to_string(), values, width }
    });
    Case { model: model.clone(), row_count: frame.row_count, arrays: arrays.collect(), points }
}
