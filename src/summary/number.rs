//! Formats numbers for tables.

/// `value` to `digits` significant digits, with an exponent only if it is very large or small.
pub fn format_significant(value: f64, digits: usize) -> String {
    if value == 0.0 || !value.is_finite() {
        return (value + 0.0).to_string();
    }
    let scientific = format!("{value:.*e}", digits.saturating_sub(1));
    let exponent = scientific.rsplit('e').next().and_then(|exponent| exponent.parse::<i32>().ok());
    match exponent {
        Some(exponent @ -4..=11) => {
            format!("{value:.*}", (digits as i32 - 1 - exponent).max(0) as usize)
        }
        _ => scientific,
    }
}

/// A p-value to four decimals, or to two digits below 10⁻⁴.
pub fn format_p_value(p: f64) -> String {
    match p {
        _ if p < 1e-16 => "<1e-16".into(),
        _ if p < 1e-4 => format!("{p:.1e}"),
        _ => format!("{p:.4}"),
    }
}

/// An estimate to six digits, or as many more as it takes to show two of its standard error.
pub(super) fn format_estimate(value: f64, se: Option<f64>) -> String {
    let digit_count = se.map_or(0.0, |se| (value / se).abs().log10().ceil() + 2.0);
    format_significant(value, (digit_count as usize).clamp(6, 12))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_up_does_not_add_a_digit() {
        assert_eq!(format_significant(9.9999996, 6), "10.0000");
        assert_eq!(format_significant(-0.00123456789, 4), "-0.001235");
        assert_eq!(format_significant(1234567.8, 6), "1234568");
        assert_eq!(format_significant(2.5e-7, 3), "2.50e-7");
    }

    #[test]
    fn a_precise_estimate_keeps_the_digits_that_its_error_resolves() {
        assert_eq!(format_estimate(100.001234567, Some(0.00003)), "100.001235");
        assert_eq!(format_estimate(548.0, Some(80.0)), "548.000");
    }
}
