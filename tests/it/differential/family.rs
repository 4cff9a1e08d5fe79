//! Distributions of the response given the predictor `eta`: their parameters, model text and samplers.

use std::f64::consts::PI;

use super::parameter::{Parameter, ResponseRole};
use crate::simulation::draw::Random;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Normal,
    Logistic,
    Gumbel,
    Cauchy,
    StudentT,
    Laplace,
    /// The asymmetric Laplace distribution, with `eta` at the lower quartile.
    Quantile,
    Huber,
    ScaleMixture,
    /// Two Normal components, one of them possibly narrow, whose labels can switch.
    LocationMixture,
    ShiftedExponential,
    Uniform,
    Pareto,
    Weibull,
    LogNormal,
    LogLogistic,
    Gamma,
    Exponential,
    InverseGaussian,
    Poisson,
    NegativeBinomial,
    ZeroInflatedPoisson,
    ZeroTruncatedPoisson,
    Logit,
    Probit,
    ComplementaryLogLog,
    Binomial,
    Beta,
}

use Family::*;

/// The number of trials in the model text of `Binomial`.
pub const TRIAL_COUNT: u32 = 12;

pub const LOG_LOGISTIC_DEFINITION: &str = "distribution y ~ LogLogistic(shape, scale) {
  where shape, scale > 0
  support y > 0
  density shape / y * (y / scale)^shape / (1 + (y / scale)^shape)^2
  sf 1 / (1 + (y / scale)^shape)
}";

impl Family {
    /// The role of the intercept of `eta`.
    pub fn get_intercept_role(self) -> ResponseRole {
        match self {
            Normal | Logistic | Gumbel | Cauchy | StudentT | Laplace | Quantile | Huber | ScaleMixture
            | LocationMixture | ShiftedExponential | Uniform => ResponseRole::Location,
            Pareto | Weibull | LogNormal | LogLogistic | Gamma | Exponential | InverseGaussian => {
                ResponseRole::LogScale
            }
            _ => ResponseRole::Invariant,
        }
    }

    pub fn has_identity_link(self) -> bool {
        self.get_intercept_role() == ResponseRole::Location
    }

    pub fn has_moving_support(self) -> bool {
        matches!(self, ShiftedExponential | Uniform | Pareto)
    }

    pub fn is_mixture(self) -> bool {
        matches!(self, ScaleMixture | LocationMixture)
    }

    pub fn is_binary(self) -> bool {
        matches!(self, Logit | Probit | ComplementaryLogLog)
    }

    pub fn is_count(self) -> bool {
        matches!(self, Poisson | NegativeBinomial | ZeroInflatedPoisson | ZeroTruncatedPoisson)
    }

    /// Whether a linear predictor can give several local maxima.
    pub fn is_multimodal(self) -> bool {
        self.is_mixture()
            || matches!(
                self,
                Cauchy | StudentT | InverseGaussian | NegativeBinomial | ZeroInflatedPoisson | Beta
            )
    }

    /// Draws the parameters other than `eta`. `noise_scale` is the approximate error on the scale of `eta`.
    pub fn draw_parameters(self, noise_scale: f64, random: &mut Random) -> Vec<Parameter> {
        let create_scale = |declaration, value| Parameter::new(declaration, value, ResponseRole::Scale);
        let create_shape = |declaration, value| Parameter::new(declaration, value, ResponseRole::Invariant);
        let scale = create_scale("s > 0", noise_scale);
        let proportion = create_shape("w in (0, 1)", random.log_uniform(0.1, 0.5));
        match self {
            StudentT => vec![scale, create_shape("nu > 0", random.log_uniform(1.0, 6.0))],
            ScaleMixture => {
                vec![scale, create_scale("s2 > s", noise_scale * random.log_uniform(4.0, 20.0)), proportion]
            }
            LocationMixture => {
                let width_ratio = random.log_uniform(0.02, 1.0);
                let separation = (4.0 * width_ratio + 2.0 * random.uniform()).copysign(random.normal());
                let second_scale = create_scale("s2 > 0", noise_scale * width_ratio);
                vec![scale, second_scale, proportion, create_scale("gap", noise_scale * separation)]
            }
            _ if self.has_identity_link() => vec![scale],
            Pareto | Weibull | LogLogistic => vec![create_shape("s > 0", 1.0 / noise_scale)],
            LogNormal => vec![create_shape("s > 0", noise_scale)],
            Gamma => vec![create_shape("s > 0", noise_scale.powi(-2))],
            InverseGaussian => vec![create_scale("s > 0", 3.0 * noise_scale.powi(-2))],
            NegativeBinomial => vec![create_shape("s > 0", random.log_uniform(0.5, 8.0))],
            Beta => vec![create_shape("s > 0", 8.0 * noise_scale.powi(-2))],
            ZeroInflatedPoisson => vec![proportion],
            _ => vec![],
        }
    }

    /// Two equivalent statements of the likelihood. `Z` abbreviates `(y - eta) / s`.
    pub fn get_spellings(self) -> [&'static str; 2] {
        match self {
            Normal => ["y ~ Normal(eta, s)", "likelihood normalpdf(Z) / s"],
            Logistic => ["y ~ Logistic(eta, s)", "likelihood sigmoid(Z) * (1 - sigmoid(Z)) / s"],
            Gumbel => ["y ~ Gumbel(eta, s)", "loglik -log(s) - Z - exp(-Z)"],
            Cauchy => ["y ~ Cauchy(eta, s)", "y ~ StudentT(1, eta, s)"],
            StudentT => [
                "y ~ StudentT(nu, eta, s)",
                "loglik -lbeta(nu / 2, 1 / 2) - log(s * sqrt(nu)) - (nu + 1) / 2 * log(1 + Z^2 / nu)",
            ],
            Laplace => ["y ~ Laplace(eta, s)", "loglik -log(2 * s) - max(y - eta, eta - y) / s"],
            Quantile => [
                "loglik log(0.1875 / s) - Z * (0.25 - (y < eta))",
                "loglik log(0.1875 / s) - max(0.25 * Z, -0.75 * Z)",
            ],
            Huber => [
                "loglik -log(s) - (if abs(Z) < 1.5 then Z^2 / 2 else 1.5 * abs(Z) - 1.125)",
                "loglik -log(s) - Z^2 / 2 + max(abs(Z) - 1.5, 0)^2 / 2",
            ],
            ScaleMixture => [
                "likelihood (1 - w) * pdf(Normal(eta, s), y) + w * pdf(Normal(eta, s2), y)",
                "likelihood (1 - w) * normalpdf(Z) / s + w * normalpdf((y - eta) / s2) / s2",
            ],
            LocationMixture => [
                "likelihood (1 - w) * pdf(Normal(eta, s), y) + w * pdf(Normal(eta + gap, s2), y)",
                "loglik logaddexp(log((1 - w) / s) - Z^2 / 2, log(w / s2) - ((y - eta - gap) / s2)^2 / 2) \
                 - log(2 * pi) / 2",
            ],
            ShiftedExponential => {
                ["likelihood pdf(Exponential(1 / s), y - eta)", "likelihood (y >= eta) * exp(-Z) / s"]
            }
            Uniform => ["y ~ Uniform(eta - s, eta + s)", "likelihood (eta - s <= y <= eta + s) / (2 * s)"],
            Pareto => ["y ~ Pareto(exp(eta), s)", "likelihood pdf(Exponential(s), log(y) - eta) / y"],
            Weibull => [
                "y ~ Weibull(s, exp(eta))",
                "loglik log(s / y) + s * (log(y) - eta) - exp(s * (log(y) - eta))",
            ],
            LogNormal => ["y ~ LogNormal(eta, s)", "likelihood pdf(Normal(eta, s), log(y)) / y"],
            LogLogistic => {
                ["y ~ LogLogistic(s, exp(eta))", "likelihood pdf(Logistic(eta, 1 / s), log(y)) / y"]
            }
            Gamma => [
                "y ~ Gamma(s, scale = exp(eta) / s)",
                "loglik s * (log(s * y) - eta - y * exp(-eta)) - log(y) - lgamma(s)",
            ],
            Exponential => ["y ~ Exponential(exp(-eta))", "y ~ Weibull(1, exp(eta))"],
            InverseGaussian => [
                "y ~ InverseGaussian(exp(eta), s)",
                "loglik log(s / (2 * pi * y^3)) / 2 - s * (y * exp(-eta) - 1)^2 / (2 * y)",
            ],
            Poisson => ["y ~ Poisson(exp(eta))", "loglik y * eta - exp(eta) - lgamma(y + 1)"],
            NegativeBinomial => [
                "y ~ NegativeBinomial(exp(eta), s)",
                "likelihood choose(y + s - 1, y) * sigmoid(eta - log(s))^y * sigmoid(log(s) - eta)^s",
            ],
            ZeroInflatedPoisson => [
                "likelihood w * (y == 0) + (1 - w) * pdf(Poisson(exp(eta)), y)",
                "likelihood if y == 0 then w + (1 - w) * exp(-exp(eta)) else (1 - w) * pdf(Poisson(exp(eta)), y)",
            ],
            ZeroTruncatedPoisson => [
                "likelihood pdf(Poisson(exp(eta)), y) / (1 - exp(-exp(eta)))",
                "loglik y * eta - lgamma(y + 1) - log(exp(exp(eta)) - 1)",
            ],
            Logit => ["y ~ Bernoulli(sigmoid(eta))", "loglik y * eta - log(1 + exp(eta))"],
            Probit => ["y ~ Bernoulli(Phi(eta))", "likelihood Phi((2 * y - 1) * eta)"],
            ComplementaryLogLog => [
                "y ~ Bernoulli(1 - exp(-exp(eta)))",
                "loglik if y == 1 then log(-expm1(-exp(eta))) else -exp(eta)",
            ],
            Binomial => [
                "y ~ Binomial(12, sigmoid(eta))",
                "likelihood choose(12, y) * exp(y * eta) / (1 + exp(eta))^12",
            ],
            Beta => [
                "y ~ Beta(s * sigmoid(eta), s * (1 - sigmoid(eta)))",
                "y ~ Beta(s / (1 + exp(-eta)), s / (1 + exp(eta)))",
            ],
        }
    }

    /// Draws a response. `noise` holds the values of [`Family::draw_parameters`].
    pub fn draw_response(self, eta: f64, noise: &[f64], random: &mut Random) -> f64 {
        let s = noise.first().copied().unwrap_or(1.0);
        let (mean, probability) = (eta.exp(), 1.0 / (1.0 + (-eta).exp()));
        match self {
            Normal => eta + s * random.normal(),
            Logistic => eta + s * (random.exponential() / random.exponential()).ln(),
            Gumbel => eta - s * random.exponential().ln(),
            Cauchy => eta + s * (PI * random.uniform()).tan(),
            StudentT => eta + s * random.normal() / (2.0 * random.gamma(noise[1] / 2.0) / noise[1]).sqrt(),
            Laplace | Huber => eta + s * (random.exponential() - random.exponential()),
            Quantile => eta + s * (random.exponential() / 0.25 - random.exponential() / 0.75),
            ScaleMixture | LocationMixture if random.uniform() < noise[2] => {
                eta + noise.get(3).unwrap_or(&0.0) + noise[1] * random.normal()
            }
            ScaleMixture | LocationMixture => eta + s * random.normal(),
            ShiftedExponential => eta + s * random.exponential(),
            Uniform => eta + s * (2.0 * random.uniform() - 1.0),
            Pareto => mean * (random.exponential() / s).exp(),
            Weibull | Exponential => mean * random.exponential().powf(1.0 / s),
            LogNormal => mean * (s * random.normal()).exp(),
            LogLogistic => mean * (random.exponential() / random.exponential()).powf(1.0 / s),
            Gamma => mean * random.gamma(s) / s,
            InverseGaussian => {
                // The method of Michael, Schucany and Haas.
                let half_ratio = mean * random.normal().powi(2) / (2.0 * s);
                let root = 1.0 + half_ratio + (half_ratio * (2.0 + half_ratio)).sqrt();
                if random.uniform() < root / (1.0 + root) { mean / root } else { mean * root }
            }
            ZeroInflatedPoisson if random.uniform() < noise[0] => 0.0,
            Poisson | ZeroInflatedPoisson => random.poisson(mean),
            NegativeBinomial => {
                let rate = mean * random.gamma(s) / s;
                random.poisson(rate)
            }
            ZeroTruncatedPoisson => {
                let first_arrival = -(random.uniform() * (-mean).exp_m1()).ln_1p();
                1.0 + random.poisson(mean - first_arrival)
            }
            Logit => f64::from(random.uniform() < probability),
            Probit => f64::from(random.normal() < eta),
            ComplementaryLogLog => f64::from(random.exponential() < mean),
            Binomial => (0..TRIAL_COUNT).filter(|_| random.uniform() < probability).count() as f64,
            Beta => {
                let odds = random.gamma(s * probability) / random.gamma(s * (1.0 - probability));
                (1.0 / (1.0 + 1.0 / odds)).clamp(1e-12, 1.0 - 1e-12)
            }
        }
    }
}
