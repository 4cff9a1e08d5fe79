//! The parts of a random likelihood, and its text in the model language.

use super::family::Family::{self, *};
use super::family::LOG_LOGISTIC_DEFINITION;
use super::parameter::{Parameter, ResponseRole};
use super::predictor::{Curve, Predictor};
use crate::simulation::draw::Random;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ModelKind {
    Regression,
    Dispersion,
    Censoring,
    HeavyTails,
    Mixture,
    Curve,
    GroupedCurve,
    Kink,
    MovingSupport,
    Prior,
    RankDeficient,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Observation {
    Exact,
    RightCensored,
    LeftCensored,
    Interval,
    Truncated,
}

/// A prior on each entry of `theta`, with location 0 and scale 1/2.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Prior {
    Normal,
    Laplace,
    Cauchy,
}

#[derive(Clone, Copy, Debug)]
pub struct Specification {
    pub kind: ModelKind,
    pub family: Family,
    pub predictor: Predictor,
    pub observation: Observation,
    /// Whether the family's `s` is `exp(d0 + d1 * v)`.
    pub has_dispersion_model: bool,
    pub prior: Option<Prior>,
}

/// The incomplete gamma and beta functions are too slow in extended precision for more rows.
const MAX_INCOMPLETE_FUNCTION_ROWS: usize = 150;

#[rustfmt::skip]
const REGRESSION_FAMILIES: &[Family] = &[
    Normal, Logistic, Gumbel, Weibull, LogNormal, LogLogistic, Gamma, Exponential, InverseGaussian, Poisson,
    NegativeBinomial, ZeroInflatedPoisson, ZeroTruncatedPoisson, Logit, Probit, ComplementaryLogLog, Binomial, Beta,
];

pub fn choose_item<T: Copy>(items: &[T], random: &mut Random) -> T {
    items[random.0.usize(..items.len())]
}

fn draw_kind(random: &mut Random) -> ModelKind {
    use ModelKind::*;
    #[rustfmt::skip]
    let frequencies = [
        (Regression, 20), (Dispersion, 8), (Censoring, 15), (HeavyTails, 6), (Mixture, 7), (Curve, 15),
        (GroupedCurve, 5), (Kink, 8), (MovingSupport, 5), (Prior, 6), (RankDeficient, 5),
    ];
    let kinds: Vec<ModelKind> =
        frequencies.into_iter().flat_map(|(kind, count)| std::iter::repeat_n(kind, count)).collect();
    choose_item(&kinds, random)
}

fn draw_family(kind: ModelKind, row_count: usize, random: &mut Random) -> Family {
    let families: &[Family] = match kind {
        ModelKind::Regression | ModelKind::Prior | ModelKind::RankDeficient => REGRESSION_FAMILIES,
        ModelKind::Dispersion => {
            &[Normal, Logistic, Gumbel, StudentT, Weibull, LogNormal, Gamma, NegativeBinomial, Beta]
        }
        ModelKind::Censoring if row_count <= MAX_INCOMPLETE_FUNCTION_ROWS && random.uniform() < 0.1 => {
            &[Gamma, StudentT]
        }
        ModelKind::Censoring => {
            &[Normal, Logistic, Gumbel, Cauchy, Weibull, LogNormal, LogLogistic, Exponential]
        }
        ModelKind::HeavyTails => &[Cauchy, StudentT, StudentT],
        ModelKind::Mixture => &[ScaleMixture, LocationMixture, LocationMixture],
        ModelKind::Curve => {
            &[Normal, Normal, Normal, Logistic, StudentT, LogNormal, Gamma, Weibull, Poisson, Binomial, Beta]
        }
        ModelKind::GroupedCurve => &[Normal, Normal, LogNormal, Poisson],
        ModelKind::Kink => &[Laplace, Quantile, Huber, Normal],
        ModelKind::MovingSupport => &[ShiftedExponential, Uniform, Pareto],
    };
    choose_item(families, random)
}

fn draw_predictor(kind: ModelKind, family: Family, random: &mut Random) -> Predictor {
    use Curve::*;
    let curves = [Sigmoid, Gompertz, GaussianPeak, LorentzianPeak, Decay, MichaelisMenten, Hill, Periodic];
    let constant_probability = match kind {
        ModelKind::Prior | ModelKind::RankDeficient => 0.0,
        ModelKind::Mixture => 0.6,
        _ => 0.15,
    };
    match kind {
        ModelKind::Curve => Predictor::Nonlinear { curve: choose_item(&curves, random), group_count: 1 },
        ModelKind::GroupedCurve => {
            let curve = choose_item(&[Sigmoid, GaussianPeak, Decay, MichaelisMenten, Hill], random);
            Predictor::Nonlinear { curve, group_count: random.0.usize(2..=3) }
        }
        ModelKind::Kink if family == Normal => Predictor::Nonlinear { curve: Hinge, group_count: 1 },
        _ if random.uniform() < constant_probability => Predictor::Constant,
        _ => Predictor::Linear,
    }
}

impl Specification {
    pub fn draw_parts(row_count: usize, random: &mut Random) -> Specification {
        use Observation::*;
        let kind = draw_kind(random);
        let family = draw_family(kind, row_count, random);
        let predictor = draw_predictor(kind, family, random);
        let observation = match kind {
            ModelKind::Censoring => choose_item(&[RightCensored, LeftCensored, Interval, Truncated], random),
            ModelKind::Curve if matches!(family, Normal | LogNormal | Weibull) => {
                choose_item(&[Exact, Exact, Exact, Exact, RightCensored, Interval], random)
            }
            _ => Exact,
        };
        let has_dispersion_model = match kind {
            ModelKind::Censoring | ModelKind::Curve => {
                matches!(family, Normal | LogNormal | Weibull) && random.uniform() < 0.15
            }
            _ => kind == ModelKind::Dispersion,
        };
        let prior = (kind == ModelKind::Prior)
            .then(|| choose_item(&[Prior::Normal, Prior::Laplace, Prior::Cauchy], random));
        Specification { kind, family, predictor, observation, has_dispersion_model, prior }
    }

    /// The number of rows below which the parameters usually have no finite estimate.
    pub fn get_min_row_count(&self) -> usize {
        match self.predictor {
            _ if self.family.is_mixture() => 100,
            Predictor::Nonlinear { group_count, .. } => 30 * group_count,
            _ if self.has_dispersion_model || self.family.is_binary() => 40,
            _ => 20,
        }
    }

    /// Whether the objective has a Hessian at its maximum.
    pub fn is_smooth(&self) -> bool {
        !(self.family.has_moving_support()
            || matches!(self.family, Laplace | Quantile)
            || self.predictor.get_curve() == Some(Curve::Hinge)
            || self.prior == Some(Prior::Laplace))
    }

    /// Whether theory shows that every local maximum is global.
    pub fn is_unimodal(&self) -> bool {
        let has_censored_shape = self.family == Gamma && self.observation != Observation::Exact;
        !(self.family.is_multimodal() || self.has_dispersion_model || has_censored_shape)
            && self.predictor.get_curve().is_none()
            && self.observation != Observation::Truncated
            && self.prior.is_none()
    }

    fn format_likelihood(&self, spelling_index: usize) -> String {
        let spellings = self.family.get_spellings();
        let templates = match self.observation {
            Observation::Exact => return spellings[spelling_index].replace('Z', "((y - eta) / s)"),
            Observation::RightCensored => [
                "data event in {0, 1}\nlikelihood pdf(D, y)^event * sf(D, y)^(1 - event)",
                "data event\nlikelihood if event == 1 then pdf(D, y) else 1 - cdf(D, y)",
            ],
            Observation::LeftCensored => [
                "data event\nlikelihood if event == 1 then pdf(D, y) else cdf(D, y)",
                "data event in {0, 1}\nloglik event * log(pdf(D, y)) + (1 - event) * log(cdf(D, y))",
            ],
            Observation::Interval => [
                "data limit\nlikelihood cdf(D, limit) - cdf(D, y)",
                "data limit\nloglik log(sf(D, y) - sf(D, limit))",
            ],
            Observation::Truncated => [
                "data limit\nlikelihood pdf(D, y) / sf(D, limit)",
                "data limit\ny ~ D\nloglik -log(1 - cdf(D, limit))",
            ],
        };
        templates[spelling_index].replace('D', spellings[0].trim_start_matches("y ~ "))
    }

    /// The model text. `spelling_index` is 0 or 1.
    pub fn format_model(&self, parameters: &[Parameter], spelling_index: usize) -> String {
        let response_domain = match self.family {
            family if family.is_binary() => " in {0, 1}",
            family if family.get_intercept_role() == ResponseRole::LogScale => " > 0",
            _ => "",
        };
        let mut statements = vec![format!("data y{response_domain}")];
        statements.extend(parameters.iter().map(|parameter| format!("param {}", parameter.declaration)));
        statements.dedup();
        statements.push(self.predictor.format_statements(spelling_index));
        if self.has_dispersion_model {
            statements.push("data v\ns = exp(d0 + d1 * v)".into());
        }
        if self.family == LogLogistic {
            statements.push(LOG_LOGISTIC_DEFINITION.into());
        }
        statements.push(self.format_likelihood(spelling_index));
        statements.extend(self.prior.map(|prior| format!("theta ~ {prior:?}(0, 0.5)")));
        statements.join("\n") + "\n"
    }
}
