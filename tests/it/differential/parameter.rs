//! Parameters, and how their values follow a change of the data's units and origins.

use thetahat::math::Extended;

use super::dataset::{AffineMap, RESPONSE};

/// How a parameter depends on the unit and the origin of the response.
#[derive(Clone, Copy, PartialEq)]
pub enum ResponseRole {
    Invariant,
    Scale,
    Location,
    LogScale,
}

/// How a parameter depends on the unit and the origin of the column at an index.
#[derive(Clone, Copy, PartialEq)]
pub enum CovariateRole {
    Invariant,
    Scale(usize),
    Location(usize),
    Rate(usize),
    Slope { column_index: usize, intercept_index: usize },
}

/// A scalar parameter, or one entry of a vector.
#[derive(Clone)]
pub struct Parameter {
    /// The text after `param`. The entries of a vector share it.
    pub declaration: String,
    /// The true value for standardized data.
    pub standard_value: f64,
    pub response_role: ResponseRole,
    pub covariate_role: CovariateRole,
}

impl Parameter {
    pub fn new(declaration: &str, standard_value: f64, response_role: ResponseRole) -> Parameter {
        let covariate_role = CovariateRole::Invariant;
        Parameter { declaration: declaration.into(), standard_value, response_role, covariate_role }
    }

    pub fn with_covariate_role(self, covariate_role: CovariateRole) -> Parameter {
        Parameter { covariate_role, ..self }
    }

    pub fn is_positive(&self) -> bool {
        self.declaration.contains('>') || self.declaration.contains("in (0")
    }
}

pub fn convert_to_extended(values: &[f64]) -> Vec<Extended> {
    values.iter().map(|&value| value.into()).collect()
}

/// The values that describe the same distribution after `maps` is applied to the columns.
pub fn transform_values(parameters: &[Parameter], values: &[Extended], maps: &[AffineMap]) -> Vec<Extended> {
    let response_map = maps[RESPONSE];
    let transform_value = |(parameter, &value): (&Parameter, &Extended)| {
        let value = match parameter.response_role {
            ResponseRole::Invariant => value,
            ResponseRole::Scale => value * response_map.scale,
            ResponseRole::Location => value * response_map.scale + response_map.offset,
            ResponseRole::LogScale => value + Extended::from(response_map.scale).ln(),
        };
        match parameter.covariate_role {
            CovariateRole::Invariant => value,
            CovariateRole::Scale(index) => value * maps[index].scale,
            CovariateRole::Location(index) => value * maps[index].scale + maps[index].offset,
            CovariateRole::Rate(index) | CovariateRole::Slope { column_index: index, .. } => {
                value / maps[index].scale
            }
        }
    };
    let mut transformed: Vec<Extended> = parameters.iter().zip(values).map(transform_value).collect();
    for (index, parameter) in parameters.iter().enumerate() {
        if let CovariateRole::Slope { column_index, intercept_index } = parameter.covariate_role {
            let correction = transformed[index] * maps[column_index].offset;
            transformed[intercept_index] -= correction;
        }
    }
    transformed
}

/// The columns of the Jacobian of [`transform_values`], which is affine in the values.
pub fn compute_jacobian(parameters: &[Parameter], maps: &[AffineMap]) -> Vec<Vec<Extended>> {
    let origin = transform_values(parameters, &vec![Extended::ZERO; parameters.len()], maps);
    let compute_column = |column_index: usize| {
        let unit_vector: Vec<Extended> =
            (0..parameters.len()).map(|index| (index == column_index).into()).collect();
        transform_values(parameters, &unit_vector, maps).iter().zip(&origin).map(|(&a, &b)| a - b).collect()
    };
    (0..parameters.len()).map(compute_column).collect()
}
