//! Encodes factors, and builds the blocks of a data vector.

use std::sync::Arc;

use super::error::DataError;
use super::frame::{Block, Class, Factor};
use super::limits::MAX_LEVEL_COUNT;
use crate::algebra::{Map, Set};
use crate::table::{CellReference, LineMap, Numbers, Text, Values, escape_and_truncate, parse_boolean};

/// A part of an item in a data vector.
pub(super) enum CodedPart<'a> {
    Number(String, Numbers<'a>),
    Factor { class: Class, keep_first: bool },
}

/// Returns the observed levels of `values`, at most `max_level_count` of them, and each row's level index. A missing
/// value gets index 0.
pub(super) fn encode_factor(label: &str, values: Values, max_level_count: usize) -> Result<Class, DataError> {
    let create_limit_error = || DataError::TooManyLevels(escape_and_truncate(label));
    let (codes, levels) = match values {
        Values::Text(Text { mut codes, levels, .. }) => {
            let mut is_observed = vec![false; levels.len() + 1];
            codes.iter().for_each(|&code| is_observed[levels.len().min(code as usize)] = true);
            let is_missing = is_observed.pop() == Some(true);
            if is_missing || is_observed.contains(&false) {
                let ranks = compute_ranks(&is_observed);
                let remap_code = |code: &mut u32| *code = ranks.get(*code as usize).copied().unwrap_or(0);
                Arc::make_mut(&mut codes).iter_mut().for_each(remap_code);
            }
            let observed_levels = levels.iter().zip(is_observed).filter(|(_, is_observed)| *is_observed);
            (codes, observed_levels.map(|(level, _)| level.clone()).collect::<Vec<_>>())
        }
        Values::Numbers(values) => {
            let (codes, levels) = encode_numbers(&values, max_level_count).ok_or_else(create_limit_error)?;
            (Arc::new(codes), levels.iter().map(f64::to_string).collect())
        }
    };
    (levels.len() <= max_level_count)
        .then(|| Class { label: label.into(), codes, levels })
        .ok_or_else(create_limit_error)
}

/// Returns the exclusive prefix sums of `mask`.
fn compute_ranks(mask: &[bool]) -> Vec<u32> {
    let next_rank =
        |count: &mut u32, &is_set: &bool| Some(std::mem::replace(count, *count + u32::from(is_set)));
    mask.iter().scan(0, next_rank).collect()
}

fn encode_numbers(values: &Numbers, max_level_count: usize) -> Option<(Vec<u32>, Vec<f64>)> {
    let summary = values.get_summary();
    let value_range = summary.max - summary.min;
    if summary.is_finite() && summary.is_integer && (0.0..values.len().max(256) as f64).contains(&value_range)
    {
        let mut codes: Vec<u32> = values.iter().map(|value| (value - summary.min) as u32).collect();
        let mut is_observed = vec![false; value_range as usize + 1];
        codes.iter().for_each(|&code| is_observed[code as usize] = true);
        if is_observed.contains(&false) {
            let ranks = compute_ranks(&is_observed);
            codes.iter_mut().for_each(|code| *code = ranks[*code as usize]);
        }
        let levels = (0..is_observed.len())
            .filter(|&index| is_observed[index])
            .map(|index| summary.min + index as f64);
        let levels: Vec<f64> = levels.take(max_level_count.saturating_add(1)).collect();
        return Some((codes, levels));
    }
    // Adding 0 normalizes −0 to 0, so that both are one level.
    let to_key = |value: f64| (value + 0.0).to_bits();
    let mut distinct_values = Set::default();
    for &value in values.iter().filter(|value| value.is_finite()) {
        distinct_values.insert(to_key(value));
        (distinct_values.len() <= max_level_count).then_some(())?;
    }
    distinct_values.sort_unstable_by(|left, right| f64::from_bits(*left).total_cmp(&f64::from_bits(*right)));
    let codes = values.iter().map(|&value| distinct_values.get_index_of(&to_key(value)).unwrap_or(0) as u32);
    Some((codes.collect(), distinct_values.iter().map(|&bits| f64::from_bits(bits)).collect()))
}

/// Recodes `class` with `known_levels`, the levels of an earlier fit.
pub(super) fn align_levels(
    mut class: Class,
    known_levels: &[String],
    lines: &LineMap,
) -> Result<Class, DataError> {
    // New data may spell a level differently: `TRUE` for `true`, or `1` for `01` in a column that
    // now has only numbers.
    let canonicalize_level = |level: &str| match (parse_boolean(level), level.parse::<f64>()) {
        (Some(value), _) => value.to_string(),
        (_, Ok(number)) if number.abs() < 1e15 => number.to_string(),
        _ => level.to_owned(),
    };
    let codes_by_level: Map<&String, u32> = known_levels.iter().zip(0..).collect();
    let codes_by_canonical_level: Map<String, u32> =
        known_levels.iter().map(|level| canonicalize_level(level)).zip(0..).collect();
    let find_equivalent = |level| {
        codes_by_canonical_level
            .get(&canonicalize_level(level))
            .filter(|_| codes_by_canonical_level.len() == known_levels.len())
    };
    let new_codes: Vec<Option<u32>> = class
        .levels
        .iter()
        .map(|level| codes_by_level.get(level).or_else(|| find_equivalent(level)).copied())
        .collect();
    for (row, code) in Arc::make_mut(&mut class.codes).iter_mut().enumerate() {
        *code = new_codes.get(*code as usize).copied().unwrap_or(Some(0)).ok_or_else(|| {
            DataError::UnseenLevel {
                cell: CellReference::new(lines.locate_row(row), &class.label, &class.levels[*code as usize]),
                known_levels: known_levels.to_vec(),
            }
        })?;
    }
    Ok(Class { levels: known_levels.to_vec(), ..class })
}

/// Returns the block for the interaction of `parts`, and the labels of its entries. The levels of an earlier factor
/// vary faster, as in R.
pub(super) fn build_interaction_block<'a>(
    parts: &[CodedPart<'a>],
) -> Result<(Block<'a>, Vec<String>), DataError> {
    let (mut multiplier, mut factors, mut labels) = (None::<Numbers>, vec![], vec![String::new()]);
    for part in parts {
        let names = match part {
            CodedPart::Number(label, values) => {
                let multiply_by =
                    |other: Numbers| Numbers::from_fn(values.len(), |row| other[row] * values[row]);
                multiplier = Some(multiplier.map_or_else(|| values.clone(), multiply_by));
                vec![label.clone()]
            }
            CodedPart::Factor { class, keep_first } => {
                let first = usize::from(!keep_first).min(class.levels.len());
                if labels.len() * (class.levels.len() - first) > MAX_LEVEL_COUNT {
                    let names = factors.iter().map(|&(class, _): &(&Class, _)| class).chain([class]);
                    return Err(DataError::TooManyLevels(
                        names.map(|c| &*c.label).collect::<Vec<_>>().join(":"),
                    ));
                }
                factors.push((class, first));
                (first..class.levels.len()).map(|level| class.format_entry_label(level)).collect()
            }
        };
        let join_labels = |name: &String, label: &String| {
            if label.is_empty() { name.clone() } else { format!("{label}:{name}") }
        };
        labels =
            names.iter().flat_map(|name| labels.iter().map(move |label| join_labels(name, label))).collect();
    }
    let block = match (&factors[..], multiplier) {
        ([], None) => return Ok((Block::Intercept, vec!["intercept".into()])),
        ([], Some(values)) => Block::Dense(values),
        (&[(class, first)], multiplier) => Block::Factor(Factor {
            codes: class.codes.clone(),
            level_count: class.levels.len(),
            first_code: first,
            multiplier,
        }),
        (_, multiplier) => {
            // Code 0 is for the rows in which some factor is at its baseline.
            let compute_entry = |row: usize| {
                factors.iter().rev().try_fold(0, |entry, &(class, first)| {
                    Some(
                        entry * (class.levels.len() - first)
                            + (class.codes[row] as usize).checked_sub(first)?,
                    )
                })
            };
            let first = usize::from(factors.iter().any(|&(_, first)| first > 0));
            let codes = (0..factors[0].0.codes.len())
                .map(|row| compute_entry(row).map_or(0, |entry| (entry + first) as u32));
            Block::Factor(Factor {
                codes: Arc::new(codes.collect()),
                level_count: labels.len() + first,
                first_code: first,
                multiplier,
            })
        }
    };
    Ok((block, labels))
}
