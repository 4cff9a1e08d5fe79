//! Fragments of target code with their precedence and type, and the syntax of each operation.

use super::language::Language;
use super::library::{Implementation, find_implementation};
use crate::algebra::{Precedence, Set};
use crate::math::Func;

/// The maximum length of a line before it is wrapped.
pub const MAX_LINE_WIDTH: usize = 100;

/// A wrapped line keeps at least this many characters.
const MIN_LINE_WIDTH: usize = 12;

#[derive(Clone, Copy, PartialEq)]
pub enum ValueType {
    Float,
    /// A float that is neither infinite nor NaN.
    FiniteFloat,
    Integer,
    Boolean,
}

#[derive(Clone)]
pub struct Code {
    pub text: String,
    precedence: Precedence,
    pub value_type: ValueType,
}

impl Code {
    pub fn from_atom(text: impl Into<String>) -> Code {
        Code::new(text.into(), Precedence::Atom)
    }

    fn new(text: String, precedence: Precedence) -> Code {
        Code { text, precedence, value_type: ValueType::Float }
    }

    pub fn with_type(self, value_type: ValueType) -> Code {
        Code { value_type, ..self }
    }

    /// The text, in parentheses if its precedence is below `min_precedence`.
    pub fn format_operand(&self, min_precedence: Precedence) -> String {
        if self.precedence < min_precedence { format!("({})", self.text) } else { self.text.clone() }
    }

    pub fn negate_value(&self) -> Code {
        let is_bare = self.precedence >= Precedence::Product && !self.text.starts_with('-');
        Code::new(
            if is_bare { format!("-{}", self.text) } else { format!("-({})", self.text) },
            Precedence::Product,
        )
    }

    pub fn add_term(&self, term: &Code) -> Code {
        let (left, right) = (self.format_operand(Precedence::Sum), term.format_operand(Precedence::Product));
        let text =
            right.strip_prefix('-').map_or(format!("{left} + {right}"), |rest| format!("{left} - {rest}"));
        Code::new(text, Precedence::Sum)
    }

    /// `self * factor` or `self / factor`, according to `operator`.
    pub fn append_factor(&self, operator: char, factor: &Code) -> Code {
        let (left, right) =
            (self.format_operand(Precedence::Product), factor.format_operand(Precedence::Power));
        Code::new(format!("{left} {operator} {right}"), Precedence::Product)
    }
}

/// Writes operations in one language, and records what the module must define for them.
pub struct CodeWriter {
    pub language: Language,
    /// By their names in the model language or the helper library.
    pub called_functions: Set<String>,
    pub uses_pi: bool,
}

impl CodeWriter {
    pub fn new(language: Language) -> CodeWriter {
        CodeWriter { language, called_functions: Set::default(), uses_pi: false }
    }

    pub fn write_pi(&mut self) -> Code {
        self.uses_pi = true;
        Code::from_atom(if self.language == Language::Python { "np.pi" } else { "PI" })
    }

    pub fn write_number(&self, value: f64) -> Code {
        let [infinity, nan] = match self.language {
            Language::Python => ["np.inf", "np.nan"],
            Language::Rust => ["f64::INFINITY", "f64::NAN"],
            Language::C => ["INFINITY", "NAN"],
        };
        match value {
            _ if value < 0.0 => self.write_number(-value).negate_value(),
            _ if value.is_finite() => {
                Code::from_atom(format!("{:?}", value.abs())).with_type(ValueType::FiniteFloat)
            }
            _ => Code::from_atom(if value.is_nan() { nan } else { infinity }),
        }
    }

    pub fn convert_to_float(&self, code: Code) -> Code {
        let converted = match (self.language, code.value_type) {
            (_, ValueType::Float | ValueType::FiniteFloat) => return code,
            (Language::Python, _) => Code::from_atom(format!("np.asarray({}, float)", code.text)),
            (Language::Rust, ValueType::Boolean) => Code::from_atom(format!("f64::from({})", code.text)),
            // A cast before `<` does not parse, so its precedence is set below that of a comparison.
            (Language::Rust, _) => Code::new(format!("{} as f64", code.text), Precedence::Logic),
            (Language::C, _) => {
                Code::new(format!("(double){}", code.format_operand(Precedence::Atom)), Precedence::Power)
            }
        };
        converted.with_type(ValueType::FiniteFloat)
    }

    pub fn convert_to_boolean(&self, code: Code) -> Code {
        match code.value_type {
            ValueType::Boolean => code,
            _ => self.write_operator(Func::NotEqual, vec![code, self.write_number(0.0)]),
        }
    }

    pub fn write_integer_power(&self, base: Code, exponent: i32) -> Code {
        self.write_power(base, Code::from_atom(exponent.to_string()).with_type(ValueType::Integer))
    }

    pub fn write_power(&self, base: Code, exponent: Code) -> Code {
        match self.language {
            Language::Python => {
                let [base, exponent] = [base, exponent].map(|code| code.format_operand(Precedence::Atom));
                let space = if base.contains([' ', '(']) || exponent.contains([' ', '(']) { " " } else { "" };
                Code::new(format!("{base}{space}**{space}{exponent}"), Precedence::Power)
            }
            Language::Rust if exponent.value_type == ValueType::Integer => {
                write_method("powi", &[base, exponent])
            }
            Language::Rust => write_method("powf", &[base, exponent]),
            Language::C => Code::from_atom(format!("pow({})", join_arguments(&[base, exponent]))),
        }
    }

    pub fn write_call(&mut self, name: &str, args: Vec<Code>) -> Code {
        self.called_functions.insert(name.into());
        let args: Vec<Code> = args.into_iter().map(|arg| self.convert_to_float(arg)).collect();
        let callee =
            match find_implementation(name, self.language).expect("`Program::new` refuses other functions") {
                Implementation::NumPy(function) => format!("np.{function}"),
                Implementation::SciPy(function) => format!("special.{function}"),
                Implementation::RustMethod(method) => return write_method(method, &args),
                Implementation::CLibrary(function) => function.into(),
                Implementation::Helper(_) => name.into(),
            };
        Code::from_atom(format!("{callee}({})", join_arguments(&args)))
    }

    /// A comparison, a logical operator or `if`.
    pub fn write_operator(&self, func: Func, args: Vec<Code>) -> Code {
        let is_logical = matches!(func, Func::And | Func::Or | Func::Not);
        let compares_integers =
            func != Func::If && args.iter().all(|arg| arg.value_type == ValueType::Integer);
        let convert_argument = |(position, arg)| match func {
            _ if is_logical || (func == Func::If && position == 0) => self.convert_to_boolean(arg),
            _ if compares_integers => arg,
            _ => self.convert_to_float(arg),
        };
        let args: Vec<Code> = args.into_iter().enumerate().map(convert_argument).collect();
        let write_infix = |[left, right]: [usize; 2], operator: &str, min_precedence, precedence| {
            let [left, right] = [left, right].map(|index| args[index].format_operand(min_precedence));
            Code::new(format!("{left} {operator} {right}"), precedence)
        };
        let code = match (func, self.language == Language::Python) {
            (Func::If, _) => return self.write_conditional(&args[0], &args[1], &args[2]),
            (Func::Not, true) => Code::from_atom(format!("np.logical_not({})", args[0].text)),
            (Func::Not, false) => {
                Code::new(format!("!{}", args[0].format_operand(Precedence::Atom)), Precedence::Power)
            }
            (Func::And, true) => write_infix([0, 1], "&", Precedence::Atom, Precedence::Logic),
            (Func::Or, true) => write_infix([0, 1], "|", Precedence::Atom, Precedence::Logic),
            (Func::And, false) => write_infix([0, 1], "&&", Precedence::Comparison, Precedence::Logic),
            (Func::Or, false) => write_infix([0, 1], "||", Precedence::Comparison, Precedence::Logic),
            (Func::Less | Func::LessEqual, _) if args[0].text.parse::<f64>().is_ok() => write_infix(
                [1, 0],
                &func.get_name().replace('<', ">"),
                Precedence::Sum,
                Precedence::Comparison,
            ),
            _ => write_infix([0, 1], func.get_name(), Precedence::Sum, Precedence::Comparison),
        };
        code.with_type(ValueType::Boolean)
    }

    fn write_conditional(&self, condition: &Code, consequent: &Code, alternative: &Code) -> Code {
        let (test, first, second) = (&condition.text, &consequent.text, &alternative.text);
        let text = match self.language {
            Language::Python => return Code::from_atom(format!("np.where({test}, {first}, {second})")),
            Language::Rust if alternative.precedence == Precedence::Conditional => {
                format!("if {test} {{ {first} }} else {second}")
            }
            Language::Rust => format!("if {test} {{ {first} }} else {{ {second} }}"),
            Language::C => format!("{test} ? {} : {second}", consequent.format_operand(Precedence::Logic)),
        };
        Code::new(text, Precedence::Conditional)
    }
}

fn join_arguments(args: &[Code]) -> String {
    args.iter().map(|arg| arg.text.as_str()).collect::<Vec<_>>().join(", ")
}

/// A method of `f64`. Rust cannot call one on a literal, whose type is not yet inferred.
fn write_method(method: &str, args: &[Code]) -> Code {
    Code::from_atom(match args {
        [receiver, rest @ ..]
            if receiver.precedence == Precedence::Atom && receiver.text.starts_with(char::is_alphabetic) =>
        {
            format!("{}.{method}({})", receiver.text, join_arguments(rest))
        }
        _ => format!("f64::{method}({})", join_arguments(args)),
    })
}

/// `line` at this `indent`, wrapped before its outermost operators and after its outermost commas.
pub fn wrap_line(line: &str, indent: usize) -> String {
    const OPERATOR_PENALTIES: [(&str, i32); 7] =
        [("else ", 0), (": ", 0), ("? ", 1), ("+ ", 2), ("- ", 2), ("* ", 3), ("/ ", 3)];
    let (mut depth, mut breakpoints) = (0, Vec::new());
    for (offset, character) in line.char_indices() {
        // A subscript is the least preferred location for a line break.
        depth += match character {
            '(' | '{' => 1,
            ')' | '}' => -1,
            '[' => 4,
            ']' => -4,
            _ => 0,
        };
        if character == ' ' {
            let operator =
                OPERATOR_PENALTIES.iter().find(|(operator, _)| line[offset + 1..].starts_with(operator));
            let penalty =
                operator.map(|(_, penalty)| *penalty).or(line[..offset].ends_with(',').then_some(0));
            breakpoints.extend(penalty.map(|penalty| (offset, 4 * depth + penalty)));
        }
    }
    let (mut start, mut margin, mut text) = (0, indent, String::new());
    while margin + line.len() - start > MAX_LINE_WIDTH {
        let remaining = &breakpoints[breakpoints.partition_point(|(offset, _)| *offset <= start)..];
        let candidates = remaining.iter().take_while(|(offset, _)| margin + offset - start <= MAX_LINE_WIDTH);
        let best = candidates
            .filter(|(offset, _)| *offset > start + MIN_LINE_WIDTH)
            .max_by_key(|(offset, penalty)| (-penalty, *offset));
        let Some((offset, _)) = best.or(remaining.first()) else { break };
        text += &format!("{:margin$}{}\n", "", &line[start..*offset]);
        (start, margin) = (offset + 1, indent + 4);
    }
    text + &format!("{:margin$}{}\n", "", &line[start..])
}

/// The Python statement `prefix value`, with `value` in parentheses if it takes several lines.
pub fn write_python_statement(prefix: &str, value: &str, indent: usize) -> String {
    let margin = " ".repeat(indent);
    match format!("{margin}{prefix} {value}\n") {
        line if line.len() <= MAX_LINE_WIDTH => line,
        _ => {
            format!("{margin}{prefix} (\n{}{margin})\n", wrap_line(value, indent + 4).replace("\n    ", "\n"))
        }
    }
}
