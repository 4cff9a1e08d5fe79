//! The parser of formulas.
//!
//! ```text
//! formula     = (expression | "Surv(" expression "," expression ")") "~" sum
//! sum         = ["+" | "-"] product {("+" | "-") product}
//! product     = nesting {("*" | "/") nesting}
//! nesting     = interaction {"%in%" interaction}
//! interaction = power {":" power}
//! power       = atom ["^" number]
//! atom        = "0" | "1" | "." | "(" sum ")" | "offset(" expression ")" | variable
//! variable    = name | name "(" expression {"," expression} ")"
//! ```
//!
//! An `expression` has the grammar of the model language, and is parsed by its parser.

use super::lexer::tokenize_formula;
use super::translation::{FormulaContext, Translator, match_unary_call, reject_named_arguments};
use super::variable::{Variable, VariableType};
use crate::syntax::{AstKind, Diagnostic, ParseResult, Parser, Span, Token};

pub(super) struct ParsedFormula {
    /// One variable, or the two of `Surv(time, event)`.
    pub responses: Vec<Variable>,
    pub predictors: TermNode,
}

/// The syntax tree of the right side of a formula.
pub(super) enum TermNode {
    Variable(Variable),
    Offset(Variable),
    /// `1` or `0`.
    Intercept(bool),
    Dot(Span),
    /// The first operand, and then each operator with its right operand.
    Chain(Box<TermNode>, Vec<(Token, TermNode)>),
    Power(Box<TermNode>, usize),
    /// The left operand of a unary plus or minus.
    Empty,
}

/// The binary operators, in increasing order of precedence.
const OPERATORS_BY_PRECEDENCE: [&[Token]; 4] =
    [&[Token::Plus, Token::Minus], &[Token::Times, Token::Divide], &[Token::In], &[Token::Colon]];

/// Parses the formula that starts at `offset` in `input`.
pub(super) fn parse_formula<'t>(
    input: &'t str,
    offset: usize,
    context: FormulaContext<'t>,
) -> ParseResult<ParsedFormula> {
    let tokens = tokenize_formula(input, offset)?;
    let translator = Translator::new(input, &tokens, context);
    let mut parser = FormulaParser { input, cursor: Parser::from_tokens(input, tokens), translator };
    let responses = parser.parse_responses()?;
    parser.expect_token(Token::Tilde, "`~`")?;
    let predictors = parser.parse_chain(0)?;
    parser.expect_token(Token::End, "`+`, `-`, `*`, `:` or the end of the formula")?;
    Ok(ParsedFormula { responses, predictors })
}

struct FormulaParser<'t> {
    input: &'t str,
    cursor: Parser<'t>,
    translator: Translator<'t>,
}

impl FormulaParser<'_> {
    fn create_expected_error(&self, expectation: &str) -> Diagnostic {
        use Token::*;
        let help = match self.cursor.peek_token(0) {
            Or => "random effects are not supported; for a fixed effect of each group write factor(g)",
            EqualEqual | NotEqual | Less | LessEqual | Greater | GreaterEqual | Squared | Cubed | Number => {
                "put arithmetic inside I(…), as in I(age^2) or I(age > 30)"
            }
            Name => "put a column's name in backticks if it has spaces",
            _ => "a formula has the form y ~ a + factor(b) * c",
        };
        Diagnostic::new(&self.cursor.get_span(), format!("expected {expectation}")).with_help(help)
    }

    fn expect_token(&mut self, token: Token, expectation: &str) -> ParseResult<()> {
        self.cursor.consume_token(token).then_some(()).ok_or_else(|| self.create_expected_error(expectation))
    }

    fn parse_responses(&mut self) -> ParseResult<Vec<Variable>> {
        if matches!(self.cursor.peek_token(0), Token::Tilde | Token::End) {
            return Err(self.create_expected_error("the response"));
        }
        let response = self.cursor.parse_expression()?;
        match &response.kind {
            AstKind::Call(name, arguments) if &*name.text == "Surv" && !arguments.is_empty() => {
                reject_named_arguments(arguments)?;
                arguments.iter().map(|argument| self.translator.translate_variable(&argument.value)).collect()
            }
            _ => Ok(vec![self.translator.translate_variable(&response)?]),
        }
    }

    fn parse_chain(&mut self, precedence: usize) -> ParseResult<TermNode> {
        let Some(operators) = OPERATORS_BY_PRECEDENCE.get(precedence) else {
            return self.parse_power();
        };
        let is_unary = precedence == 0 && operators.contains(&self.cursor.peek_token(0));
        let first = if is_unary { TermNode::Empty } else { self.parse_chain(precedence + 1)? };
        let mut operations = vec![];
        while operators.contains(&self.cursor.peek_token(0)) {
            let mut operator = self.cursor.peek_token(0);
            self.cursor.advance_token();
            // A formula that continues on a new line often repeats the `+`.
            while precedence == 0 && self.cursor.consume_token(Token::Plus) {}
            if operator == Token::Plus && self.cursor.consume_token(Token::Minus) {
                operator = Token::Minus;
            }
            operations.push((operator, self.parse_chain(precedence + 1)?));
        }
        Ok(if operations.is_empty() { first } else { TermNode::Chain(first.into(), operations) })
    }

    fn parse_power(&mut self) -> ParseResult<TermNode> {
        let (start, base) = (self.cursor.get_span().start, self.parse_atom()?);
        if !self.cursor.consume_token(Token::Caret) {
            return Ok(base);
        }
        let (span, order) = (start..self.cursor.get_span().end, self.cursor.get_text().parse());
        self.cursor.advance_token();
        match (&base, order) {
            // R reads `x^2` as `x`, which is almost never the intended model.
            (TermNode::Variable(_), _) => {
                Err(Diagnostic::new(&span, "in a formula `^` crosses terms, and does not raise to a power")
                    .with_help(format!("write I({})", &self.input[span.clone()])))
            }
            (_, Ok(order @ 1..)) => Ok(TermNode::Power(base.into(), order)),
            _ => Err(Diagnostic::new(&span, "the interaction order must be a positive integer")),
        }
    }

    fn parse_atom(&mut self) -> ParseResult<TermNode> {
        let span = self.cursor.get_span();
        let node = match (self.cursor.peek_token(0), self.cursor.get_text()) {
            (Token::OpenRound, _) => return self.parse_group(),
            (Token::Name, _) if self.cursor.peek_token(1) == Token::OpenRound => return self.parse_call(),
            (Token::Name | Token::QuotedName, name) => {
                let constant_names = self.translator.context.constant_names;
                TermNode::Variable(Variable::from_column(name.trim_matches('`'), &span, constant_names))
            }
            (Token::Number, digit @ ("0" | "1")) => TermNode::Intercept(digit == "1"),
            (Token::Dots, _) => TermNode::Dot(span),
            _ => return Err(self.create_expected_error("a column, a function of columns, `.`, 0 or 1")),
        };
        self.cursor.advance_token();
        Ok(node)
    }

    fn parse_group(&mut self) -> ParseResult<TermNode> {
        self.cursor.increase_depth()?;
        self.cursor.advance_token();
        let terms = self.parse_chain(0)?;
        self.cursor.decrease_depth();
        self.expect_token(Token::CloseRound, "`)`").map(|()| terms)
    }

    fn parse_call(&mut self) -> ParseResult<TermNode> {
        let call = self.cursor.parse_atom()?;
        let Some(("offset", argument)) = match_unary_call(&call) else {
            return self.translator.translate_variable(&call).map(TermNode::Variable);
        };
        let offset = self.translator.translate_variable(argument)?;
        if offset.variable_type == VariableType::Factor {
            return Err(Diagnostic::new(&argument.span, "an offset must be numeric, but this is a factor"));
        }
        Ok(TermNode::Offset(offset))
    }
}
