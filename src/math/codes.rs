//! Products with the indicator columns of a factor, which is held as one code for each row.

/// Adds each row's effect to its predictor: `predictor[row] += effects[codes[row]]`.
pub fn gather_effects(codes: &[u32], effects: &[f64], predictor: &mut [f64]) {
    for (predictor, &code) in predictor.iter_mut().zip(codes) {
        *predictor += effects[code as usize];
    }
}

/// Adds each row's value to the total of its level: `totals[codes[row]] += values[row]`.
pub fn scatter_values(codes: &[u32], values: &[f64], totals: &mut [f64]) {
    for (&value, &code) in values.iter().zip(codes) {
        totals[code as usize] += value;
    }
}

/// Adds each row's value to a two-way table: `totals[a[row] * stride + b[row]] += values[row]`.
pub fn scatter_pairs(a: &[u32], b: &[u32], values: &[f64], totals: &mut [f64], stride: usize) {
    for ((&value, &a), &b) in values.iter().zip(a).zip(b) {
        totals[a as usize * stride + b as usize] += value;
    }
}
