//! The rules in `list_rules/`, one file for each phase.
//!
//! ```text
//! [name] The description that is printed
//! left => right   where condition, condition
//! ```
//!
//! A rule may have several forms, which are tried in order. Every name in a form is a variable.
//! `c` and `d` may be absent: 1 in a product or an exponent, and 0 in a sum.

use std::sync::OnceLock;

use super::{AstReader, Expr, Reduction, ReductionDomain, Role};
use crate::syntax::{Ast, AstKind, Diagnostic, parse_formula};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Phase {
    Recognise,
    Logs,
    Sums,
    Derivatives,
    Simplify,
    Stable,
    Cheap,
    Definitions,
}

/// A named identity.
#[derive(Debug)]
pub struct Rule {
    pub name: &'static str,
    pub reason: &'static str,
    pub phase: Phase,
    pub forms: Vec<Form>,
}

#[derive(Debug)]
pub struct Form {
    pub left: Expr,
    pub right: Expr,
    pub conditions: Vec<Condition>,
    /// The line of the rule file.
    pub text: &'static str,
}

#[derive(Debug)]
pub enum Condition {
    /// A comparison that the assumptions must prove.
    Holds(Expr),
    Is(Predicate, Expr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Predicate {
    Number,
    Even,
    /// A number that is not even.
    Uneven,
    /// Always 0 or 1.
    Binary,
    /// A comparison.
    Test,
    Symbol,
    /// Contains a symbol.
    Varies,
    /// Contains a parameter, so it takes non-integer values.
    Fitted,
    /// The same in every term of the sum that was matched.
    Fixed,
    /// Written with a minus sign.
    Minus,
    /// Contains no `log(0)`.
    Finite,
    /// May underflow or overflow where its log would not.
    Extreme,
}

impl Phase {
    pub const ALL: [Phase; 8] = [
        Phase::Recognise,
        Phase::Logs,
        Phase::Sums,
        Phase::Derivatives,
        Phase::Simplify,
        Phase::Stable,
        Phase::Cheap,
        Phase::Definitions,
    ];

    fn get_source(self) -> &'static str {
        match self {
            Phase::Recognise => include_str!("../../rules/recognise.rules"),
            Phase::Logs => include_str!("../../rules/logs.rules"),
            Phase::Sums => include_str!("../../rules/sums.rules"),
            Phase::Derivatives => include_str!("../../rules/derivatives.rules"),
            Phase::Simplify => include_str!("../../rules/simplify.rules"),
            Phase::Stable => include_str!("../../rules/stable.rules"),
            Phase::Cheap => include_str!("../../rules/cheap.rules"),
            Phase::Definitions => include_str!("../../rules/definitions.rules"),
        }
    }

    /// Returns the header comment of the rule file.
    pub fn get_description(self) -> String {
        self.get_source().lines().map_while(|line| line.strip_prefix("# ")).collect::<Vec<_>>().join(" ")
    }

    pub fn list_rules(self) -> &'static [Rule] {
        static PARSED_RULES: [OnceLock<Vec<Rule>>; Phase::ALL.len()] =
            [const { OnceLock::new() }; Phase::ALL.len()];
        PARSED_RULES[self as usize].get_or_init(|| {
            Rule::parse_all(self, self.get_source())
                .unwrap_or_else(|error| panic!("a built-in rule is malformed: {error}"))
        })
    }

    /// Returns the rule called `name`. Panics if there is none.
    pub fn get_rule(self, name: &str) -> &'static Rule {
        let found = self.list_rules().iter().find(|rule| rule.name == name);
        found.unwrap_or_else(|| panic!("there is no built-in rule `{name}`"))
    }
}

impl Rule {
    /// Parses the text of a rule file.
    pub fn parse_all(phase: Phase, text: &'static str) -> Result<Vec<Rule>, String> {
        let mut rules: Vec<Rule> = Vec::new();
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            if let Some((name, reason)) = line.strip_prefix('[').and_then(|line| line.split_once("] ")) {
                rules.push(Rule { name, reason, phase, forms: vec![] });
                continue;
            }
            let form = Form::parse(line).map_err(|error| format!("{line}: {}", error.message))?;
            rules.last_mut().ok_or(format!("{line}: no [name] comes before it"))?.forms.push(form);
        }
        Ok(rules)
    }
}

impl Form {
    fn parse(text: &'static str) -> Result<Form, Diagnostic> {
        let (sides, conditions) = text.split_once(" where ").unwrap_or((text, ""));
        let (left, right) = sides.split_once("=>").ok_or(Diagnostic::new(&(0..0), "`=>` is missing"))?;
        let conditions = conditions.split(", ").filter(|condition| !condition.is_empty());
        Ok(Form {
            left: PatternReader.read_expr(&parse_formula(left)?)?,
            right: PatternReader.read_expr(&parse_formula(right)?)?,
            conditions: conditions
                .map(|text| PatternReader.read_condition(&parse_formula(text)?))
                .collect::<Result<_, _>>()?,
            text,
        })
    }
}

struct PatternReader;

impl PatternReader {
    fn read_condition(&mut self, ast: &Ast) -> Result<Condition, Diagnostic> {
        let AstKind::Call(name, args) = &ast.kind else { return Ok(Condition::Holds(self.read_expr(ast)?)) };
        let predicate = match &*name.text {
            "number" => Predicate::Number,
            "even" => Predicate::Even,
            "uneven" => Predicate::Uneven,
            "binary" => Predicate::Binary,
            "test" => Predicate::Test,
            "symbol" => Predicate::Symbol,
            "varies" => Predicate::Varies,
            "fitted" => Predicate::Fitted,
            "fixed" => Predicate::Fixed,
            "minus" => Predicate::Minus,
            "finite" => Predicate::Finite,
            "extreme" => Predicate::Extreme,
            other => return Err(Diagnostic::new(&name.span, format!("`{other}` is not a condition"))),
        };
        Ok(Condition::Is(predicate, self.read_arguments(name, args, 1)?.remove(0)))
    }
}

impl AstReader for PatternReader {
    fn read_other(&mut self, ast: &Ast) -> Result<Expr, Diagnostic> {
        let build_unsupported_error = || Diagnostic::new(&ast.span, "this syntax is not supported in a rule");
        match &ast.kind {
            AstKind::Name(name) if &**name == "pi" => Ok(Expr::pi()),
            AstKind::Name(name) => Ok(Expr::new_scalar(name.clone(), Role::Pattern)),
            AstKind::Call(name, args) => match &*name.text {
                "sum" => Ok(self.read_arguments(name, args, 1)?[0].sum_over_rows()),
                "prod" => Ok(self.read_arguments(name, args, 1)?[0]
                    .to_reduction(Reduction::Product, ReductionDomain::Rows)),
                "diff" => self.read_arguments(name, args, 2).map(|args| args[0].to_derivative(&args[1])),
                _ => self.read_function(name, args)?.ok_or_else(build_unsupported_error),
            },
            _ => Err(build_unsupported_error()),
        }
    }
}
