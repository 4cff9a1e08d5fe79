//! Parsers for option values.

fn parse_number(text: &str) -> Result<f64, String> {
    let value = text.trim().replace('−', "-").parse::<f64>().ok().filter(|value| value.is_finite());
    value.ok_or_else(|| format!("`{text}` is not a finite number"))
}

/// `a=1` or `theta=0.1,0.2`. The name may hold an `=` of its own, as `theta[race=2]` does.
pub fn parse_named_numbers(text: &str) -> Result<(String, Vec<f64>), String> {
    let (name, values) = text.rsplit_once('=').ok_or("expected NAME=VALUE, such as a=1 or theta=0.1,0.2")?;
    let values = values.trim().trim_start_matches('[').trim_end_matches(']');
    Ok((name.trim().into(), values.split(',').map(parse_number).collect::<Result<_, _>>()?))
}

/// Parses `NAME=VALUE`, such as `tau=2`.
pub fn parse_named_number(text: &str) -> Result<(String, f64), String> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE, such as tau=2")?;
    Ok((name.trim().into(), parse_number(value)?))
}

/// `odds=exp(a)`, or a bare formula, which is then its own name.
pub fn parse_named_formula(text: &str) -> Result<(String, String), String> {
    let is_named =
        |(name, rest): &(&str, &str)| !name.contains(['[', '(', '<', '>', '!']) && !rest.starts_with('=');
    let (name, formula) = text.split_once('=').filter(is_named).unwrap_or((text, text));
    Ok((name.trim().into(), formula.into()))
}

/// Parses a confidence level strictly between 0 and 1.
pub fn parse_confidence_level(text: &str) -> Result<f64, String> {
    let level = parse_number(text).ok().filter(|&level| 0.0 < level && level < 1.0);
    level.ok_or_else(|| "expected a number between 0 and 1, such as 0.9".into())
}

/// Parses a field separator: one character, `tab` or `space`.
pub fn parse_separator(text: &str) -> Result<u8, String> {
    match text.as_bytes() {
        b"tab" | br"\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        &[byte] if !byte.is_ascii_alphanumeric() && !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("expected one punctuation mark, `tab` or `space`".into()),
    }
}
