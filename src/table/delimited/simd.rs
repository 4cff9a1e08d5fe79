//! The two SIMD kernels of the reader: finding delimiters, and parsing short decimals.

use bytemuck::cast;
use wide::{i16x8, i32x4, u8x16, u16x8};

/// The number of readable bytes required before the first field and after the last.
pub(super) const PADDING: usize = 64;

/// Writes the offset of every separator and newline in `bytes`, whose length is a multiple of 64,
/// to the front of `offsets`, and returns their count.
pub(super) fn find_delimiters(bytes: &[u8], separator: u8, newline: u8, offsets: &mut Vec<u32>) -> usize {
    let (separator, newline) = (u8x16::splat(separator), u8x16::splat(newline));
    let (blocks, _) = bytes.as_chunks::<64>();
    let mut count = 0;
    for (index, block) in blocks.iter().enumerate() {
        let mut match_mask = 0u64;
        for (vector_index, &lanes) in block.as_chunks::<16>().0.iter().enumerate() {
            let lanes = u8x16::from_array(lanes);
            let matches = lanes.simd_eq(separator) | lanes.simd_eq(newline);
            match_mask |= u64::from(matches.to_bitmask()) << (16 * vector_index);
        }
        if offsets.len() < count + 72 {
            offsets.resize(2 * count + 1024, 0);
        }
        // Writing twelve offsets unconditionally avoids data-dependent branches.
        let mut slot = count;
        count += match_mask.count_ones() as usize;
        while slot < count {
            for end in &mut offsets[slot..slot + 12] {
                *end = 64 * index as u32 + match_mask.trailing_zeros();
                match_mask &= match_mask.wrapping_sub(1);
            }
            slot += 12;
        }
    }
    count
}

/// The 16 bytes at offset `n` are a mask of the last `n` lanes.
const SUFFIX_MASK: [u8; 32] = {
    let mut mask = [0; 32];
    let mut index = 16;
    while index < 32 {
        mask[index] = 0xff;
        index += 1;
    }
    mask
};

/// The divisor of the digits, indexed by sign and by the lane of the decimal mark (16 if there is none).
const SCALES: [[f64; 17]; 2] = {
    let mut table = [[1.0; 17], [-1.0; 17]];
    let mut lane = 15;
    while lane > 0 {
        lane -= 1;
        table[0][lane] = 10.0 * table[0][lane + 1];
        table[1][lane] = -table[0][lane];
    }
    table
};

/// The number of cells in each pipeline stage. A fused loop would stall on each cell's long
/// dependency chain.
const BATCH_SIZE: usize = 64;

/// Parses a column whose cell `i` lies between the bytes at `ends[i * stride]` and the next offset in
/// `offsets`, excluding a trailing `\r` if `is_last_column`.
///
/// A cell is left NaN unless it is an optional minus and then at most 15 characters, all digits but
/// for one optional `mark`. The digits and the power of ten are then both exact as floats, so that
/// the one division rounds correctly.
pub(super) fn parse_short_decimals(
    bytes: &[u8],
    offsets: &[u32],
    stride: usize,
    is_last_column: bool,
    mark: u8,
    output: &mut [f64],
) {
    let (mut digits, mut scales, mut halves) =
        ([u8x16::ZERO; BATCH_SIZE], [0.0; BATCH_SIZE], [[0; 4]; BATCH_SIZE / 2]);
    let (mark, mut index) = (u8x16::splat(mark), 0);
    for output in output.chunks_mut(BATCH_SIZE) {
        for (digits, scale) in digits.iter_mut().zip(&mut scales).take(output.len()) {
            let (end, start) = (offsets[index + 1] as usize, offsets[index] as usize + 1);
            let end = if is_last_column { end - usize::from(bytes[end - 1] == b'\r') } else { end };
            (*digits, *scale) = extract_digits(bytes, start, end, mark);
            index += stride;
        }
        for (halves, pair) in halves.iter_mut().zip(digits.as_chunks::<2>().0).take(output.len().div_ceil(2))
        {
            let groups = i16x8::from_i32x8_saturate(cast(pair.map(combine_digit_groups)));
            *halves = groups.dot(i16x8::from_array([10_000, 1, 10_000, 1, 10_000, 1, 10_000, 1])).to_array();
        }
        for ((output, &[high, low]), scale) in
            output.iter_mut().zip(halves.as_flattened().as_chunks().0).zip(scales)
        {
            *output = (f64::from(high) * 1e8 + f64::from(low)) / scale;
        }
    }
}

#[inline(always)]
fn load_vector(bytes: &[u8], offset: usize) -> u8x16 {
    bytemuck::pod_read_unaligned(&bytes[offset..offset + 16])
}

/// Returns a cell's digits right-aligned in a vector, and their divisor. It is branch-free.
#[inline(always)]
fn extract_digits(bytes: &[u8], start: usize, end: usize, mark: u8x16) -> (u8x16, f64) {
    let sign_length = usize::from(bytes[start] == b'-');
    let length = end.wrapping_sub(start + sign_length).min(16);
    let window = &bytes[end - 17..end];
    let (shifted, field) = (load_vector(window, 0), load_vector(window, 1));
    let marks = (field.simd_eq(mark) & load_vector(&SUFFIX_MASK, length)).to_bitmask();
    let lane = (marks | 1 << 16).trailing_zeros() as usize;
    let count = length.saturating_sub(usize::from(marks != 0));
    // The digits before the mark shift by one lane to overwrite it.
    let fraction_mask = load_vector(&SUFFIX_MASK, 15usize.wrapping_sub(lane).min(16));
    let digits = (((field & fraction_mask) | (shifted & !fraction_mask)) - u8x16::splat(b'0'))
        & load_vector(&SUFFIX_MASK, count);
    let all_digits = digits.min(u8x16::splat(9)).simd_eq(digits).to_bitmask() == 0xffff;
    let is_short = all_digits & (count > 0) & (length < 16);
    (digits, if is_short { SCALES[sign_length][lane] } else { f64::NAN })
}

/// Converts 16 digits to four 4-digit integers.
#[inline(always)]
fn combine_digit_groups(digits: u8x16) -> i32x4 {
    let pairs: u16x8 = (cast::<_, u16x8>(digits) * u16x8::splat(10 * 256 + 1)) >> 8;
    cast::<_, i16x8>(pairs).dot(i16x8::from_array([100, 1, 100, 1, 100, 1, 100, 1]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_decimals_match_the_standard_parser() {
        let mut rng = fastrand::Rng::with_seed(1);
        let alphabet = b"01234567890123456789012345678901234567890123456789..-e /:";
        let mut cell = || -> String {
            let sign = rng.bool().then_some('-');
            sign.into_iter()
                .chain((0..rng.usize(0..18)).map(|_| alphabet[rng.usize(..alphabet.len())] as char))
                .collect()
        };
        let cells: Vec<String> = (0..200_001).map(|_| cell()).collect();
        let text = format!("{},{},", "1.2-".repeat(8), cells.join(","));
        let offsets: Vec<u32> = text.match_indices(',').map(|(index, _)| index as u32).collect();
        let mut values = vec![0.0; cells.len()];
        parse_short_decimals(text.as_bytes(), &offsets, 1, false, b'.', &mut values);
        let parsed: Vec<_> = cells.iter().zip(values).filter(|(_, value)| !value.is_nan()).collect();
        assert!(parsed.len() > 50_000);
        for (cell, value) in parsed {
            assert_eq!(Ok(value.to_bits()), cell.parse().map(f64::to_bits), "{cell}");
        }
    }
}
