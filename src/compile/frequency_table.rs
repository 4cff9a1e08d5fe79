//! Weighted frequency tables of integer columns.

use super::pass::add_in_order;
use super::rows::{Input, Rows};
use crate::table::Summary;

const MAX_TABLE_LENGTH: usize = 1 << 14;
const ROWS_PER_CHUNK: usize = 1 << 17;

/// For rows whose columns are a count and the weight: the distinct counts, and each one's total
/// weight. `None` if the column is not integer-valued or its range exceeds `MAX_TABLE_LENGTH`.
pub(super) fn count_frequencies<'a>(rows: &Rows, summary: Summary) -> Option<(usize, [Input<'a>; 2])> {
    let span = summary.max - summary.min + 1.0;
    let [Input::Values(counts), weights] = &rows.columns[..] else { return None };
    if !summary.is_integer || span > MAX_TABLE_LENGTH.min(rows.row_count) as f64 {
        return None;
    }
    let span = span as usize;
    // Adding 2⁵² puts the integer in the low mantissa bits, which is faster than a cast.
    let get_bin_index = |count: f64| (count - summary.min + 2f64.powi(52)).to_bits() as u32 as usize;
    let count_chunk = |blocks: &[std::ops::Range<usize>]| {
        // Four tables avoid a store-to-load dependency between consecutive equal counts.
        let mut tables = vec![[0u32; 4]; span];
        let mut totals = vec![0.0; span];
        for block in blocks {
            if !matches!(weights, Input::Ones) {
                block.clone().for_each(|row| totals[get_bin_index(counts[row])] += weights.get_value(row));
                continue;
            }
            let (groups, remainder) = counts[block.clone()].as_chunks::<4>();
            groups.iter().for_each(|group| (0..4).for_each(|k| tables[get_bin_index(group[k])][k] += 1));
            remainder.iter().for_each(|&count| tables[get_bin_index(count)][0] += 1);
        }
        totals.iter_mut().zip(tables).for_each(|(total, bins)| *total += f64::from(bins.iter().sum::<u32>()));
        totals
    };
    let blocks: Vec<_> = rows.iter_blocks().collect();
    let totals = match ROWS_PER_CHUNK / crate::math::BLOCK {
        blocks_per_chunk if blocks.len() <= blocks_per_chunk => count_chunk(&blocks),
        blocks_per_chunk => add_in_order(crate::math::map_parallel(
            blocks.chunks(blocks_per_chunk / 2).collect(),
            count_chunk,
        )),
    };
    let present = totals.into_iter().enumerate().filter(|&(_, total)| total > 0.0);
    let (values, totals): (Vec<f64>, Vec<f64>) =
        present.map(|(offset, total)| (summary.min + offset as f64, total)).unzip();
    Some((values.len(), [Input::Values(values.into()), Input::Values(totals.into())]))
}
