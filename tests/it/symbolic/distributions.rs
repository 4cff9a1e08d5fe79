//! Checks each density against its total mass, cdf, mean, variance and declared expectations.

use thetahat::Model;
use thetahat::algebra::{Expr, evaluate_scalar};
use thetahat::model::{get_builtin_distribution, list_builtin_distributions};

use super::is_close;

/// Every support endpoint and kink of these distributions is one of `BREAKPOINTS`.
const CALLS: [&str; 24] = [
    "Bernoulli(0.3)",
    "Binomial(7, 0.4)",
    "Poisson(2.5)",
    "Geometric(0.35)",
    "NegativeBinomial(2.5, 1.7)",
    "Categorical([0.2, 0.5, 0.3])",
    "Normal(0.7, 1.3)",
    "Normal(0.7, variance = 2)",
    "LogNormal(0.2, 0.6)",
    "Exponential(1.4)",
    "Gamma(2.3, 1.6)",
    "Gamma(2.3, scale = 0.8)",
    "InverseGamma(5.5, 3)",
    "Weibull(1.7, 1.2)",
    "Beta(2.5, 1.5)",
    "StudentT(6, 0.7, 1.2)",
    "Cauchy(0.7, 1.2)",
    "Laplace(1, 0.8)",
    "Logistic(0.7, 0.6)",
    "Gumbel(0.7, 0.9)",
    "Pareto(0.5, 4.5)",
    "Rayleigh(1.1)",
    "InverseGaussian(1.2, 2.5)",
    "Uniform(0.5, 2)",
];
const BREAKPOINTS: [f64; 6] = [-1.0, 0.0, 0.5, 1.0, 2.0, 3.0];

/// Returns the nodes and weights of a double-exponential rule on each interval, or the integers if
/// `is_discrete`.
fn build_quadrature_nodes(is_discrete: bool) -> Vec<(f64, f64)> {
    if is_discrete {
        return (-3..140).map(|y| (f64::from(y), 1.0)).collect();
    }
    let step = 1.0 / 32.0;
    let at = |t: f64| {
        let (u, du) = (std::f64::consts::FRAC_PI_2 * t.sinh(), std::f64::consts::FRAC_PI_2 * t.cosh() * step);
        let pieces = BREAKPOINTS.windows(2).map(move |endpoints| {
            let half = (endpoints[1] - endpoints[0]) / 2.0;
            (endpoints[0] + half * (1.0 + u.tanh()), half * du / u.cosh().powi(2))
        });
        pieces.chain([(-1.0 - u.exp(), u.exp() * du), (3.0 + u.exp(), u.exp() * du)])
    };
    (-112..=112).flat_map(|k| at(f64::from(k) * step)).collect()
}

#[test]
fn each_density_matches_its_declared_properties() {
    let scope: Model = "data y; param t; loglik t * y".parse().unwrap();
    let value = |expr: &Expr, y: f64| evaluate_scalar(expr, &|_| Some(y));
    for call in CALLS {
        let name = call.split('(').next().unwrap();
        let definition = get_builtin_distribution(name).unwrap();
        let is_discrete = !definition.integer_names.is_empty()
            || definition.domains.iter().any(|(_, domain)| !domain.values.is_empty())
            || call.contains('[');
        let function = |kind: &str| scope.parse_formula(&format!("{kind}({call}, y)"));
        let density = function("pdf").unwrap();
        // In the far tails the factors of a density can overflow although their product is 0.
        let masses: Vec<(f64, f64)> = build_quadrature_nodes(is_discrete)
            .iter()
            .map(|(y, weight)| (*y, weight * value(&density, *y)))
            .filter(|(_, mass)| *mass > 0.0)
            .collect();
        let expected = |statistic_function: &dyn Fn(f64) -> f64| {
            masses.iter().map(|(y, mass)| mass * statistic_function(*y)).sum::<f64>()
        };
        let assert_matches = |quantity: &str, actual: f64, declared_value: f64| {
            assert!(
                is_close(actual, declared_value, 1e-8),
                "{quantity} of {call}: {actual}, not {declared_value}"
            )
        };
        assert_matches("the total", expected(&|_| 1.0), 1.0);
        if !call.contains('[') {
            for at in BREAKPOINTS {
                let lower_tail = expected(&|y| f64::from(y <= at));
                assert_matches("the cdf", value(&function("cdf").unwrap(), at), lower_tail);
                assert_matches("the sf", value(&function("sf").unwrap(), at), 1.0 - lower_tail);
            }
        }
        let model: Model = format!("data y; param t; y ~ {call}; logprior -t^2").parse().unwrap();
        let response = &model.responses()[0];
        let mean = expected(&|y| y);
        response.mean.iter().for_each(|declared| assert_matches("the mean", value(declared, 0.0), mean));
        response.variance.iter().for_each(|declared| {
            assert_matches("the variance", value(declared, 0.0), expected(&|y| (y - mean).powi(2)))
        });
        for (statistic, declared) in &response.expectations {
            assert_matches(&statistic.to_string(), value(declared, 0.0), expected(&|y| value(statistic, y)));
        }
    }
    assert_eq!(
        list_builtin_distributions()
            .filter(|(name, _)| CALLS.iter().any(|call| call.starts_with(&format!("{name}("))))
            .count(),
        22
    );
    assert_eq!(list_builtin_distributions().count(), 22);
}

#[test]
fn user_defined_distribution_derives_like_a_builtin() {
    let (_, text) = list_builtin_distributions().find(|(name, _)| *name == "Weibull").unwrap();
    let rest = "data t; param k, s; t ~ Weibull(k, s)";
    let render_json = |text: &str| {
        Model::parse(text).unwrap().derive().render(thetahat::render::Format::Json, &Default::default())
    };
    assert_eq!(
        render_json(&format!("{text}\n{rest}").replace("Weibull", "Mine")).replace("Mine", "Weibull"),
        render_json(rest)
    );
}
