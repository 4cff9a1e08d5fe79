//! Converts the names and values that a caller gives to entries of the flat parameter vector.

use super::options::FitError;
use super::problem::Problem;
use crate::objective::ObjectiveProperties;

/// How many parameter names an error lists.
const MAX_LISTED_NAME_COUNT: usize = 12;

/// The value given for each parameter, if any. A later assignment overrides an earlier one.
pub(crate) fn resolve_assignments(
    properties: &ObjectiveProperties,
    assignments: &[(String, Vec<f64>)],
) -> Result<Vec<Option<f64>>, FitError> {
    let names = &properties.names;
    let mut values = vec![None; names.len()];
    let remove_spaces = |name: &str| name.replace(' ', "");
    for (name, assigned) in assignments {
        let block =
            properties.blocks.iter().find(|block| block.name == *name).map(|block| block.indices.clone());
        let find_entry = || {
            let exact = names.iter().position(|known| known == name);
            let index = exact
                .or_else(|| names.iter().position(|known| remove_spaces(known) == remove_spaces(name)))?;
            Some(index..index + 1)
        };
        let Some(indices) = block.or_else(find_entry) else {
            let ellipsis = if names.len() > MAX_LISTED_NAME_COUNT { ", …" } else { "" };
            let known = names[..names.len().min(MAX_LISTED_NAME_COUNT)].join(", ") + ellipsis;
            return Err(FitError::UnknownParameter { name: name.clone(), known });
        };
        if assigned.len() != 1 && assigned.len() != indices.len() {
            return Err(FitError::WrongCount {
                name: name.clone(),
                expected: indices.len(),
                given: assigned.len(),
            });
        }
        if let Some(value) = assigned.iter().find(|value| !value.is_finite()) {
            return Err(FitError::BadOption(format!("{name} = {value} is not a finite number")));
        }
        values[indices]
            .iter_mut()
            .zip(assigned.iter().cycle())
            .for_each(|(entry, &value)| *entry = Some(value));
    }
    Ok(values)
}

/// Rejects a value outside its bounds. A bound that names a parameter with no value is skipped.
pub(crate) fn check_bounds(problem: &Problem, values: &[Option<f64>]) -> Result<(), FitError> {
    let point: Vec<f64> = values.iter().map(|value| value.unwrap_or(f64::NAN)).collect();
    for (index, &value) in point.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
        let [lower, upper] = problem.compute_bound_values(index, &point);
        if value < lower || value > upper {
            let domain = match (lower.is_finite(), upper.is_finite()) {
                (true, true) => format!("between {lower} and {upper}"),
                (true, false) => format!("above {lower}"),
                _ => format!("below {upper}"),
            };
            return Err(FitError::OutsideDomain { name: problem.get_name(index).to_owned(), value, domain });
        }
    }
    Ok(())
}
