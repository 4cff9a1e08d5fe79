//! An identifier for each name: in ASCII, unique, and distinct from the target's reserved words.

use super::indices::{generate_name, get_stem};
use super::language::Language;
use super::library::list_reserved_names;
use crate::algebra::{Expr, Head, Map, Name, Set};
use crate::model::Model;
use crate::render::signs::to_ascii;

/// The identifiers that emitted code uses in every language.
const COMMON_RESERVED: &str =
    "params data out loglik log_prior gradient hessian maximise count n compute_total_weight";
const PYTHON_RESERVED: &str = "False None True and as assert async await break class continue def del elif else except \
    finally for from global if import in is lambda nonlocal not or pass raise return try while with yield \
    np special optimize float int len slice ValueError Array ArrayLike NDArray I O l \
    indicators multiply_entries select_branch broadcast_arguments";
const RUST_RESERVED: &str = "as async await break const continue crate dyn else enum extern false fn for gen if impl in \
    let loop match mod move mut pub ref return self Self static struct super trait true type unsafe use where while \
    abstract become box do final macro override priv try typeof unsized virtual yield Some None Ok Err Data PI f64 usize std";
const C_RESERVED: &str = "auto break case char const continue default do double else enum extern float for goto if inline \
    int long register restrict return short signed sizeof static struct switch typedef union unsigned void volatile while \
    alignas alignof asm bool constexpr false nullptr static_assert thread_local true typeof typeof_unqual size_t \
    linux unix i386 math_errhandling INFINITY NAN NULL PI HUGE MAXFLOAT pow errno stdin stdout stderr EOF BUFSIZ \
    SNAN SNANF SNANL DOMAIN SING OVERFLOW UNDERFLOW TLOSS PLOSS";

#[derive(Clone)]
pub struct Identifiers {
    language: Language,
    used_identifiers: Set<String>,
    assignments: Map<Name, String>,
}

impl Identifiers {
    /// The model's declared names are assigned first, so that they change only where they are reserved.
    pub fn new(model: &Model, language: Language) -> Identifiers {
        let keywords = match language {
            Language::Python => PYTHON_RESERVED,
            Language::Rust => RUST_RESERVED,
            Language::C => C_RESERVED,
        };
        let reserved =
            COMMON_RESERVED.split(' ').chain(keywords.split(' ')).chain(list_reserved_names(language));
        let used_identifiers = reserved.map(String::from).collect();
        let mut identifiers = Identifiers { language, used_identifiers, assignments: Map::default() };
        let declared_names = (model.data.iter().map(|data| &data.name))
            .chain(model.parameters.iter().map(|parameter| &parameter.name))
            .chain(model.constants.iter().map(|constant| &constant.name));
        for name in declared_names {
            identifiers.resolve_name(name);
        }
        identifiers
    }

    /// The identifier for `name`, which is assigned on first use.
    pub fn resolve_name(&mut self, name: &str) -> String {
        if let Some(identifier) = self.assignments.get(name) {
            return identifier.clone();
        }
        let transliterated = to_ascii(get_stem(name));
        let words =
            transliterated.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut stem = words.collect::<Vec<_>>().join("_");
        let could_be_macro =
            self.language == Language::C && stem.contains('_') && stem.starts_with(char::is_uppercase);
        if !stem.starts_with(char::is_alphabetic) || could_be_macro {
            stem.insert(0, 'v');
        }
        let is_generated = get_stem(name) != name;
        let preferred = match (is_generated, &*stem) {
            (true, "t") => vec![format!("{stem}1")],
            (true, _) => vec![stem.clone()],
            (false, _) => vec![stem.clone(), format!("{stem}_")],
        };
        let separator = if stem.ends_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
        let mut candidates =
            preferred.into_iter().chain((2..).map(|number| format!("{stem}{separator}{number}")));
        let identifier =
            candidates.find(|candidate| self.used_identifiers.insert(candidate.clone())).unwrap_or_default();
        self.assignments.insert(name.into(), identifier.clone());
        identifier
    }

    /// The identifier for a symbol, or for the array of an entry.
    pub fn resolve_symbol(&mut self, symbol: &Expr) -> String {
        self.resolve_name(symbol.name().map_or("", |name| name))
    }

    /// The counter of the loop at `depth`, where 0 is the loop over rows.
    pub fn resolve_counter(&mut self, depth: usize) -> String {
        let stem =
            ["i", "j", "k", "l", "m"].get(depth).map_or(format!("j{depth}"), |letter| letter.to_string());
        self.resolve_name(&generate_name(&stem, "counter"))
    }

    /// A count of entries or an offset in the flat vector, made of sums and products of lengths.
    pub fn write_integer(&mut self, expression: &Expr) -> String {
        let mut write_operand = |operand: &Expr| match operand.is_sum() {
            true => format!("({})", self.write_integer(operand)),
            false => self.write_integer(operand),
        };
        match expression.parts() {
            (Head::Mul, factors) => factors.iter().map(write_operand).collect::<Vec<_>>().join(" * "),
            (Head::Pow, [base, exponent]) => {
                vec![write_operand(base); exponent.as_integer().unwrap_or(1) as usize].join(" * ")
            }
            (Head::Add, terms) => {
                terms.iter().map(write_operand).collect::<Vec<_>>().join(" + ").replace("+ -", "- ")
            }
            (Head::Symbol(symbol), _) => self.resolve_name(&symbol.name),
            _ => expression.to_string(),
        }
    }
}

pub fn contains_identifier(code: &str, identifier: &str) -> bool {
    code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| word == identifier)
}
