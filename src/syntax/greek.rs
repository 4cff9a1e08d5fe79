//! Greek letters by their names.

const LETTERS: &str = "alpha α beta β gamma γ delta δ epsilon ε zeta ζ eta η theta θ iota ι kappa κ lambda λ mu μ nu ν \
    xi ξ pi π rho ρ sigma σ tau τ upsilon υ phi φ chi χ psi ψ omega ω \
    Gamma Γ Delta Δ Theta Θ Lambda Λ Xi Ξ Pi Π Sigma Σ Upsilon Υ Phi Φ Psi Ψ Omega Ω";

/// Returns the name and the character of each Greek letter that differs from a Latin letter.
pub fn list_greek_letters() -> impl Iterator<Item = (&'static str, &'static str)> {
    LETTERS.split(' ').step_by(2).zip(LETTERS.split(' ').skip(1).step_by(2))
}

/// Replaces a leading Greek letter name in `name` by its character: `mu2` becomes `μ2`, and `mum` is unchanged.
pub fn to_greek_symbol(name: &str) -> String {
    let (prefix, suffix) =
        name.split_at(name.find(|character: char| !character.is_ascii_alphabetic()).unwrap_or(name.len()));
    let letter =
        (prefix.len() > 1).then(|| list_greek_letters().find(|(known, _)| *known == prefix)).flatten();
    letter.map_or(name.to_string(), |(_, letter)| format!("{letter}{suffix}"))
}
