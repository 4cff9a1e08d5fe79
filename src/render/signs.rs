//! The mathematical symbols that a derivation may contain, with their ASCII and TeX forms.

use crate::syntax::list_greek_letters;

const SIGNS: &[(char, &str, &str)] = &[
    ('−', "-", "-"),
    ('·', "*", r"\cdot"),
    ('×', "*", r"\times"),
    ('±', "+/-", r"\pm"),
    ('≤', "<=", r"\le"),
    ('≥', ">=", r"\ge"),
    ('≠', "!=", r"\ne"),
    ('≈', "~=", r"\approx"),
    ('∼', "~", r"\sim"),
    ('∝', "~", r"\propto"),
    ('←', "<-", r"\leftarrow"),
    ('→', "->", r"\to"),
    ('⇒', "=>", r"\Rightarrow"),
    ('∈', "in", r"\in"),
    ('∣', "|", r"\mid"),
    ('∞', "inf", r"\infty"),
    ('∂', "d", r"\partial"),
    ('∇', "grad ", r"\nabla"),
    ('∑', "sum", r"\sum"),
    ('∏', "prod", r"\prod"),
    ('∫', "integral", r"\int"),
    ('√', "sqrt", r"\surd"),
    ('ℓ', "ell", r"\ell"),
    ('ϕ', "phi", r"\phi"),
    ('µ', "mu", r"\mu"),
    ('⊤', "T", r"\top"),
    ('𝟏', "1", r"\mathbf{1}"),
    ('′', "'", "{}'"),
    ('″', "''", "{}''"),
    ('½', "1/2", r"\tfrac12"),
    ('…', "...", r"\ldots"),
    ('⌊', "floor(", r"\lfloor"),
    ('⌋', ")", r"\rfloor"),
];

/// Pairs of a character and its superscript form.
const SUPERSCRIPTS: &str = "0⁰1¹2²3³4⁴5⁵6⁶7⁷8⁸9⁹−⁻(⁽)⁾⊤ᵀnⁿkᵏuᵘxˣzᶻaᵃbᵇ";
const SUBSCRIPTS: &str = "0₀1₁2₂3₃4₄5₅6₆7₇8₈9₉aₐeₑhₕiᵢjⱼkₖlₗmₘnₙoₒpₚrᵣsₛtₜuᵤvᵥxₓ";

fn list_pairs(table: &str) -> impl Iterator<Item = (char, char)> {
    table.chars().step_by(2).zip(table.chars().skip(1).step_by(2))
}

fn convert_script(table: &str, text: &str) -> Option<String> {
    text.chars()
        .map(|character| {
            list_pairs(table).find(|(base, _)| *base == character).map(|(_, script_form)| script_form)
        })
        .collect()
}

/// Converts `text` to Unicode superscripts, unless it contains a letter, which would be illegible.
pub fn to_superscript(text: &str) -> Option<String> {
    convert_script(SUPERSCRIPTS, text).filter(|_| !text.contains(char::is_alphabetic))
}

/// Converts `text` to Unicode subscripts, if every character has one.
pub fn to_subscript(text: &str) -> Option<String> {
    convert_script(SUBSCRIPTS, text)
}

/// Returns `^` or `_` and the base form of a superscript or subscript character.
fn decompose_script(character: char) -> Option<(char, char)> {
    let find = |table, mark| {
        list_pairs(table).find(|(_, script_form)| *script_form == character).map(|(base, _)| (mark, base))
    };
    find(SUPERSCRIPTS, '^').or_else(|| find(SUBSCRIPTS, '_'))
}

fn find_greek_name(character: char) -> Option<&'static str> {
    list_greek_letters().find(|(_, letter)| letter.starts_with(character)).map(|(name, _)| name)
}

/// Transliterates `text` to ASCII. A character with no transliteration is written as its code point.
pub fn to_ascii(text: &str) -> String {
    let mut output = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            _ if character.is_ascii() => output.push(character),
            '“' | '”' => output.push('"'),
            '‘' | '’' => output.push('\''),
            '–' | '—' => output.push('-'),
            _ if let Some((_, transliteration, _)) = SIGNS.iter().find(|(sign, ..)| *sign == character) => {
                output += transliteration
            }
            _ if let Some(name) = find_greek_name(character) => output += name,
            _ if let Some((mark, base)) = decompose_script(character) => {
                output += &format!("{mark}{}", to_ascii(&base.to_string()))
            }
            _ => output += &format!("<U+{:04X}>", u32::from(character)),
        }
    }
    output
}

/// Returns the TeX math-mode command for a non-ASCII symbol or Greek letter.
pub fn to_tex(character: char) -> Option<String> {
    match character {
        _ if character.is_ascii() => None,
        'ε' => Some(r"\varepsilon".into()),
        _ if let Some((.., command)) = SIGNS.iter().find(|(sign, ..)| *sign == character) => {
            Some(command.to_string())
        }
        _ if let Some(name) = find_greek_name(character) => Some(format!("\\{name}")),
        _ => decompose_script(character)
            .map(|(mark, base)| format!("{{}}{mark}{{{}}}", to_tex(base).unwrap_or(base.into()))),
    }
}
