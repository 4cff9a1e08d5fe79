//! The objective in extended precision, from textbook formulas. It uses neither the model text nor the tape.

use thetahat::math::{Extended, Func};

use super::case::Case;
use super::dataset::{DISPERSION, Dataset, EVENT, LIMIT, RESPONSE, WEIGHT};
use super::family::Family::{self, *};
use super::family::TRIAL_COUNT;
use super::specification::{Observation, Prior, Specification};

/// The values of a family's parameters in one row, padded with ones.
type NoiseValues = [Extended; 4];

fn compute_lgamma(x: Extended) -> Extended {
    Func::Lgamma.evaluate_extended(&[x])
}

fn compute_softplus(x: Extended) -> Extended {
    Func::Softplus.evaluate_extended(&[x])
}

/// log(1 − exp(`x`)).
fn compute_log1mexp(x: Extended) -> Extended {
    Func::Log1mexp.evaluate_extended(&[x])
}

fn compute_log_normal_cdf(x: Extended) -> Extended {
    Func::LogPhi.evaluate_extended(&[x])
}

impl Specification {
    pub fn get_noise_values(&self, values: &[Extended], dataset: &Dataset, row_index: usize) -> NoiseValues {
        let mut noise: NoiseValues =
            std::array::from_fn(|index| *values.get(index).unwrap_or(&Extended::ONE));
        if self.has_dispersion_model {
            noise[0] = (values[0] + values[values.len() - 1] * dataset.columns[DISPERSION][row_index]).exp();
        }
        noise
    }
}

/// The terms of the log density that depend on neither `y` nor `eta`.
fn compute_log_normalizer(family: Family, [s, nu, ..]: NoiseValues) -> Extended {
    match family {
        Normal | LogNormal => -s.ln() - Extended::HALF_LN_TAU,
        Logistic | Gumbel | Huber | ShiftedExponential => -s.ln(),
        Cauchy => -(Extended::PI * s).ln(),
        StudentT => {
            compute_lgamma((nu + 1.0) / 2.0)
                - compute_lgamma(nu / 2.0)
                - (s * (Extended::PI * nu).sqrt()).ln()
        }
        Laplace | Uniform => -(2.0 * s).ln(),
        Quantile => (0.25 * 0.75 / s).ln(),
        ScaleMixture | LocationMixture => -Extended::HALF_LN_TAU,
        Pareto | Weibull | LogLogistic => s.ln(),
        Gamma | NegativeBinomial => s * s.ln() - compute_lgamma(s),
        InverseGaussian => s.ln() / 2.0 - Extended::HALF_LN_TAU,
        Beta => compute_lgamma(s),
        _ => Extended::ZERO,
    }
}

/// The other terms. A standardized residual up to `support_tolerance` outside the support counts as inside.
fn compute_log_kernel(
    family: Family,
    y: Extended,
    eta: Extended,
    noise: NoiseValues,
    support_tolerance: f64,
) -> Extended {
    let s = noise[0];
    let z = (y - eta) / s;
    let restrict_support =
        |margin: Extended, value| if margin >= -support_tolerance { value } else { -Extended::INFINITY };
    let compute_log_poisson = || y * eta - eta.exp() - compute_lgamma(y + 1.0);
    match family {
        Normal => -z * z / 2.0,
        Logistic => -z - 2.0 * compute_softplus(-z),
        Gumbel => -z - (-z).exp(),
        Cauchy => -(z * z).ln_1p(),
        StudentT => -(noise[1] + 1.0) / 2.0 * (z * z / noise[1]).ln_1p(),
        Laplace => -z.abs(),
        Quantile => z * if z < 0.0 { 0.75 } else { -0.25 },
        Huber if z.abs() < 1.5 => -z * z / 2.0,
        Huber => -1.5 * (z.abs() - 0.75),
        ScaleMixture | LocationMixture => {
            let [_, s2, w, gap] = noise;
            let z2 = (y - if family == LocationMixture { eta + gap } else { eta }) / s2;
            ((1.0 - w) / s * (-z * z / 2.0).exp() + w / s2 * (-z2 * z2 / 2.0).exp()).ln()
        }
        ShiftedExponential => restrict_support(z, -z),
        Uniform => restrict_support(1.0 - z.abs(), Extended::ZERO),
        Pareto | Weibull | Exponential | LogNormal | LogLogistic | Gamma => {
            let log_y = y.ln();
            let residual = log_y - eta;
            let u = s * residual;
            -log_y
                + match family {
                    Pareto => restrict_support(u, -u),
                    LogNormal => -(residual / s).powi(2) / 2.0,
                    LogLogistic => u - 2.0 * compute_softplus(u),
                    Gamma => u - s * residual.exp(),
                    _ => u - u.exp(),
                }
        }
        InverseGaussian => -1.5 * y.ln() - s * (y / eta.exp() - 1.0).powi(2) / (2.0 * y),
        Poisson => compute_log_poisson(),
        NegativeBinomial => {
            compute_lgamma(y + s) - compute_lgamma(y + 1.0) + y * eta - (y + s) * (s + eta.exp()).ln()
        }
        ZeroInflatedPoisson if y.is_zero() => (noise[0] + (1.0 - noise[0]) * (-eta.exp()).exp()).ln(),
        ZeroInflatedPoisson => (1.0 - noise[0]).ln() + compute_log_poisson(),
        ZeroTruncatedPoisson => compute_log_poisson() - compute_log1mexp(-eta.exp()),
        Logit => y * eta - compute_softplus(eta),
        Probit => compute_log_normal_cdf(if y.is_zero() { -eta } else { eta }),
        ComplementaryLogLog if y.is_zero() => -eta.exp(),
        ComplementaryLogLog => compute_log1mexp(-eta.exp()),
        Binomial => {
            let combination_count =
                (0..y.to_f64() as u32).fold(1, |count, k| count * (TRIAL_COUNT - k) / (k + 1));
            Extended::from(f64::from(combination_count)).ln() + y * eta
                - f64::from(TRIAL_COUNT) * compute_softplus(eta)
        }
        Beta => {
            let a = s / (1.0 + (-eta).exp());
            let b = s - a;
            (a - 1.0) * y.ln() + (b - 1.0) * (1.0 - y).ln() - compute_lgamma(a) - compute_lgamma(b)
        }
    }
}

/// log P(Y > y) if `is_upper`, and otherwise log P(Y ≤ y).
fn compute_log_tail(
    family: Family,
    y: Extended,
    eta: Extended,
    [s, nu, ..]: NoiseValues,
    is_upper: bool,
) -> Extended {
    let z = match family {
        LogNormal => (y.ln() - eta) / s,
        Weibull | Exponential | LogLogistic => (y.ln() - eta) * s,
        _ => (y - eta) / s,
    };
    let reflected_z = if is_upper { -z } else { z };
    let complement_if =
        |condition: bool, log_tail: Extended| if condition { compute_log1mexp(log_tail) } else { log_tail };
    match family {
        Normal | LogNormal => compute_log_normal_cdf(reflected_z),
        Logistic | LogLogistic => -compute_softplus(-reflected_z),
        Cauchy => (0.5 + reflected_z.atan() / Extended::PI).ln(),
        Gumbel => complement_if(is_upper, -(-z).exp()),
        Weibull | Exponential => complement_if(!is_upper, -z.exp()),
        Gamma => {
            let function = if is_upper { Func::LogGammaincc } else { Func::LogGammainc };
            function.evaluate_extended(&[s, s * y / eta.exp()])
        }
        StudentT => {
            let log_both_tails =
                Func::LogBetainc.evaluate_extended(&[nu / 2.0, 0.5.into(), nu / (nu + z * z)]);
            complement_if(reflected_z > 0.0, log_both_tails - Extended::LN_2)
        }
        _ => unreachable!("the family {family:?} is never censored or truncated"),
    }
}

fn compute_log_prior(prior: Prior, value: Extended) -> Extended {
    let family = match prior {
        Prior::Normal => Normal,
        Prior::Laplace => Laplace,
        Prior::Cauchy => Cauchy,
    };
    let noise = [0.5.into(); 4];
    compute_log_normalizer(family, noise) + compute_log_kernel(family, value, Extended::ZERO, noise, 0.0)
}

/// `loglik + log_prior` of the model of `case` on `dataset`, at the parameter `values`.
pub fn compute_objective(
    case: &Case,
    dataset: &Dataset,
    values: &[Extended],
    support_tolerance: f64,
) -> Extended {
    let Specification { family, predictor, observation, has_dispersion_model, prior, .. } =
        case.specification;
    let (predictor_values, family_values) = values.split_at(case.predictor_parameter_count);
    let get_noise = |row_index| case.specification.get_noise_values(family_values, dataset, row_index);
    let common_normalizer = (!has_dispersion_model).then(|| compute_log_normalizer(family, get_noise(0)));
    let compute_row = |row_index: usize| {
        let get_cell = |column_index: usize| Extended::from(dataset.columns[column_index][row_index]);
        let (y, noise) = (get_cell(RESPONSE), get_noise(row_index));
        let eta = predictor.evaluate_row(predictor_values, dataset, row_index);
        let compute_tail = |point, is_upper| compute_log_tail(family, point, eta, noise, is_upper);
        let compute_density = || {
            common_normalizer.unwrap_or_else(|| compute_log_normalizer(family, noise))
                + compute_log_kernel(family, y, eta, noise, support_tolerance)
        };
        let loglik = match observation {
            Observation::RightCensored if get_cell(EVENT).is_zero() => compute_tail(y, true),
            Observation::LeftCensored if get_cell(EVENT).is_zero() => compute_tail(y, false),
            Observation::Interval => {
                let is_upper = y > if family.has_identity_link() { eta } else { eta.exp() };
                let (a, b) = (compute_tail(y, is_upper), compute_tail(get_cell(LIMIT), is_upper));
                a.max(b) + compute_log1mexp(-(a - b).abs())
            }
            Observation::Truncated => compute_density() - compute_tail(get_cell(LIMIT), true),
            _ => compute_density(),
        };
        loglik * *dataset.columns[WEIGHT].get(row_index).unwrap_or(&1.0)
    };
    let log_priors = prior
        .iter()
        .flat_map(|&prior| predictor_values.iter().map(move |&value| compute_log_prior(prior, value)));
    (0..dataset.count_rows()).map(compute_row).chain(log_priors).sum()
}
