//! The parser of expressions.
//!
//! ```text
//! formula    = conjunction ("or" conjunction)*
//! conjunction = negation ("and" negation)*
//! negation   = "not" negation | comparison
//! comparison = sum (("<" | "<=" | ">" | ">=" | "==" | "!=") sum)*
//! sum        = product (("+" | "-") product)*
//! product    = signed (("*" | "/") signed)*
//! signed     = ("-" | "+") signed | atom ("²" | "³")? ("^" signed)?
//! atom       = number | text | name | name "(" arguments ")" | name "[" formulas "]"
//!            | "(" formula ")" | "[" items "]" | "if" formula "then" formula "else" formula
//! item       = ".." | formula (":" formula)*
//! ```

use num_bigint::BigInt;
use num_rational::BigRational;

use super::ast::{Argument, Ast, AstKind, Identifier};
use super::diagnostic::{Diagnostic, Span};
use super::limits::{MAX_LITERAL_DIGITS, MAX_NESTING_DEPTH};
use super::token::{Token, normalize_subscript, tokenize};
use crate::math::Func;

pub type ParseResult<T> = Result<T, Diagnostic>;

pub struct Parser<'a> {
    source: &'a str,
    tokens: Vec<(Token, Span)>,
    next_index: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    pub fn new(source: &'a str) -> ParseResult<Parser<'a>> {
        Ok(Parser::from_tokens(source, tokenize(source)?))
    }

    /// Returns a parser of `tokens`, whose spans index `source` and whose last is [`Token::End`].
    pub fn from_tokens(source: &'a str, tokens: Vec<(Token, Span)>) -> Parser<'a> {
        Parser { source, tokens, next_index: 0, depth: 0 }
    }

    /// Returns the token `offset` positions after the current one.
    pub fn peek_token(&self, offset: usize) -> Token {
        self.tokens.get(self.next_index + offset).map_or(Token::End, |(token, _)| *token)
    }

    pub fn get_span(&self) -> Span {
        self.tokens[self.next_index].1.clone()
    }

    pub fn get_text(&self) -> &'a str {
        &self.source[self.get_span()]
    }

    /// Returns the span from `start` to the end of the last consumed token.
    pub fn get_span_from(&self, start: &Span) -> Span {
        start.start..self.tokens[self.next_index.saturating_sub(1)].1.end.max(start.start)
    }

    pub fn advance_token(&mut self) {
        self.next_index = (self.next_index + 1).min(self.tokens.len() - 1);
    }

    pub fn consume_token(&mut self, token: Token) -> bool {
        let is_match = self.peek_token(0) == token;
        if is_match {
            self.advance_token();
        }
        is_match
    }

    pub fn expect_token(&mut self, token: Token, expectation: &str) -> ParseResult<()> {
        if self.consume_token(token) { Ok(()) } else { Err(self.create_expected_error(expectation)) }
    }

    pub fn create_expected_error(&self, expectation: &str) -> Diagnostic {
        let actual = match self.peek_token(0) {
            Token::End | Token::LineBreak => {
                let last = &self.tokens[self.next_index.saturating_sub(1)].1;
                return Diagnostic::new(last, format!("expected {expectation} after this"));
            }
            _ => self.get_text(),
        };
        let diagnostic =
            Diagnostic::new(&self.get_span(), format!("expected {expectation}, but found `{actual}`"));
        let previous_token = self.tokens[self.next_index.saturating_sub(1)].0;
        match (previous_token, self.peek_token(0)) {
            (Token::Number | Token::CloseRound, Token::Name | Token::OpenRound) => {
                diagnostic.with_help("write `*` between factors")
            }
            (_, Token::Equal) => diagnostic.with_help("write `==` to compare two values"),
            _ => diagnostic,
        }
    }

    pub fn parse_word(&mut self) -> ParseResult<Identifier> {
        let text = match self.peek_token(0) {
            Token::Name => self.get_text().chars().map(normalize_subscript).collect(),
            Token::QuotedName => self.get_text().trim_matches('`').to_string(),
            _ => return Err(self.create_expected_error("a name")),
        };
        let word = Identifier { text: text.into(), span: self.get_span() };
        self.advance_token();
        Ok(word)
    }

    /// Parses one or more comma-separated items.
    pub fn parse_separated<T>(
        &mut self,
        parse_item: impl Fn(&mut Self) -> ParseResult<T>,
    ) -> ParseResult<Vec<T>> {
        let mut items = vec![parse_item(self)?];
        while self.consume_token(Token::Comma) {
            items.push(parse_item(self)?);
        }
        Ok(items)
    }

    /// Parses comma-separated items up to `close`, whose opening bracket is already consumed.
    pub fn parse_until<T>(
        &mut self,
        close: Token,
        parse_item: impl Fn(&mut Self) -> ParseResult<T>,
    ) -> ParseResult<Vec<T>> {
        let mut items = Vec::new();
        while !self.consume_token(close) {
            items.push(parse_item(self)?);
            if !self.consume_token(Token::Comma) && self.peek_token(0) != close {
                return Err(self.create_expected_error(match close {
                    Token::CloseRound => "`,` or `)`",
                    Token::CloseSquare => "`,` or `]`",
                    _ => "`,` or `}`",
                }));
            }
        }
        Ok(items)
    }

    fn create_node(&self, start: &Span, kind: AstKind) -> Ast {
        Ast { kind, span: self.get_span_from(start) }
    }

    /// Enters one more nesting level, or returns an error if that exceeds the limit.
    pub fn increase_depth(&mut self) -> ParseResult<()> {
        if self.depth >= MAX_NESTING_DEPTH {
            let message = format!("this is nested more than {MAX_NESTING_DEPTH} deep, which is the limit");
            return Err(Diagnostic::new(&self.get_span(), message));
        }
        self.depth += 1;
        Ok(())
    }

    pub fn decrease_depth(&mut self) {
        self.depth -= 1;
    }

    fn parse_nested(&mut self, parse: impl FnOnce(&mut Self) -> ParseResult<Ast>) -> ParseResult<Ast> {
        self.increase_depth()?;
        let result = parse(self);
        self.decrease_depth();
        result
    }

    pub fn parse_expression(&mut self) -> ParseResult<Ast> {
        self.parse_logical_chain(Token::Or, Func::Or, |parser| {
            parser.parse_logical_chain(Token::And, Func::And, Self::parse_negation)
        })
    }

    fn parse_logical_chain(
        &mut self,
        separator: Token,
        func: Func,
        parse_operand: fn(&mut Self) -> ParseResult<Ast>,
    ) -> ParseResult<Ast> {
        let (start, left) = (self.get_span(), parse_operand(self)?);
        if !self.consume_token(separator) {
            return Ok(left);
        }
        let right = self.parse_nested(|parser| parser.parse_logical_chain(separator, func, parse_operand))?;
        Ok(self.create_node(&start, AstKind::Operator(func, vec![left, right])))
    }

    fn parse_negation(&mut self) -> ParseResult<Ast> {
        let start = self.get_span();
        if self.consume_token(Token::Not) {
            let inner = self.parse_nested(Self::parse_negation)?;
            return Ok(self.create_node(&start, AstKind::Operator(Func::Not, vec![inner])));
        }
        let left = self.parse_sum()?;
        Ok(self.parse_comparison(&left)?.unwrap_or(left))
    }

    /// `a < b < c` means `a < b and b < c`.
    fn parse_comparison(&mut self, left: &Ast) -> ParseResult<Option<Ast>> {
        let (func, is_reversed) = match self.peek_token(0) {
            Token::Less => (Func::Less, false),
            Token::LessEqual => (Func::LessEqual, false),
            Token::Greater => (Func::Less, true),
            Token::GreaterEqual => (Func::LessEqual, true),
            Token::EqualEqual => (Func::Equal, false),
            Token::NotEqual => (Func::NotEqual, false),
            _ => return Ok(None),
        };
        self.advance_token();
        self.parse_nested(|parser| {
            let right = parser.parse_sum()?;
            let mut operands = vec![left.clone(), right.clone()];
            operands.rotate_left(is_reversed.into());
            let test = parser.create_node(&left.span, AstKind::Operator(func, operands));
            let Some(continuation) = parser.parse_comparison(&right)? else { return Ok(test) };
            // The middle term is copied, so chains inside chains would double at each level.
            if right.collect_nodes().iter().any(|node| matches!(node.kind, AstKind::Operator(Func::And, _))) {
                return Err(Diagnostic::new(&right.span, "give this part of the comparison a name"));
            }
            Ok(parser.create_node(&left.span, AstKind::Operator(Func::And, vec![test, continuation])))
        })
        .map(Some)
    }

    pub fn parse_sum(&mut self) -> ParseResult<Ast> {
        self.parse_arithmetic_chain([Token::Plus, Token::Minus], AstKind::Negative, AstKind::Sum, |parser| {
            parser.parse_arithmetic_chain(
                [Token::Times, Token::Divide],
                AstKind::Reciprocal,
                AstKind::Product,
                Self::parse_unary,
            )
        })
    }

    fn parse_arithmetic_chain(
        &mut self,
        [direct, inverse]: [Token; 2],
        invert: fn(Box<Ast>) -> AstKind,
        join: fn(Vec<Ast>) -> AstKind,
        parse_operand: fn(&mut Self) -> ParseResult<Ast>,
    ) -> ParseResult<Ast> {
        let start = self.get_span();
        let mut parts = vec![parse_operand(self)?];
        loop {
            if self.consume_token(direct) {
                parts.push(parse_operand(self)?);
            } else if self.consume_token(inverse) {
                let inner = parse_operand(self)?;
                parts.push(Ast { span: inner.span.clone(), kind: invert(inner.into()) });
            } else if parts.len() == 1 {
                return Ok(parts.remove(0));
            } else {
                return Ok(self.create_node(&start, join(parts)));
            }
        }
    }

    fn parse_unary(&mut self) -> ParseResult<Ast> {
        self.parse_nested(|parser| {
            let start = parser.get_span();
            if parser.consume_token(Token::Minus) {
                let inner = parser.parse_unary()?;
                return Ok(parser.create_node(&start, AstKind::Negative(inner.into())));
            }
            if parser.consume_token(Token::Plus) {
                return parser.parse_unary();
            }
            let mut base = parser.parse_atom()?;
            for (token, power) in [(Token::Squared, 2), (Token::Cubed, 3)] {
                if parser.consume_token(token) {
                    let power = parser.create_node(&start, AstKind::Number(BigInt::from(power).into()));
                    base = parser.create_node(&start, AstKind::Power(base.into(), power.into()));
                }
            }
            if !parser.consume_token(Token::Caret) {
                return Ok(base);
            }
            let exponent = parser.parse_unary()?;
            Ok(parser.create_node(&start, AstKind::Power(base.into(), exponent.into())))
        })
    }

    pub fn parse_atom(&mut self) -> ParseResult<Ast> {
        let (start, token, text) = (self.get_span(), self.peek_token(0), self.get_text());
        let kind = match token {
            Token::Name | Token::QuotedName => match self.parse_word()? {
                name if self.consume_token(Token::OpenRound) => {
                    AstKind::Call(name, self.parse_until(Token::CloseRound, Self::parse_argument)?)
                }
                name if self.consume_token(Token::OpenSquare) => {
                    AstKind::Entry(name, self.parse_until(Token::CloseSquare, Self::parse_expression)?)
                }
                name => AstKind::Name(name.text),
            },
            _ if self.consume_token(Token::Number) => AstKind::Number(parse_exact_number(text, &start)?),
            _ if self.consume_token(Token::Text) => {
                let mut characters = text.chars();
                characters.next();
                characters.next_back();
                AstKind::Text(characters.as_str().into())
            }
            _ if self.consume_token(Token::OpenRound) => {
                let inner = self.parse_expression()?;
                self.expect_token(Token::CloseRound, "`)`")?;
                inner.kind
            }
            _ if self.consume_token(Token::OpenSquare) => {
                AstKind::List(self.parse_until(Token::CloseSquare, Self::parse_list_item)?)
            }
            _ if self.consume_token(Token::If) => {
                let test = self.parse_expression()?;
                self.expect_token(Token::Then, "`then`")?;
                let then = self.parse_expression()?;
                self.expect_token(Token::Else, "`else`")?;
                AstKind::Operator(Func::If, vec![test, then, self.parse_expression()?])
            }
            _ => return Err(self.create_expected_error("a number, a name or `(`")),
        };
        Ok(self.create_node(&start, kind))
    }

    fn parse_argument(&mut self) -> ParseResult<Argument> {
        let mut name = None;
        if self.peek_token(0) == Token::Name && self.peek_token(1) == Token::Equal {
            name = Some(self.parse_word()?);
            self.advance_token();
        }
        Ok(Argument { name, value: self.parse_expression()? })
    }

    pub fn parse_ellipsis(&mut self) -> Option<Ast> {
        let start = self.get_span();
        self.consume_token(Token::Dots).then(|| self.create_node(&start, AstKind::Ellipsis))
    }

    fn parse_list_item(&mut self) -> ParseResult<Ast> {
        let start = self.get_span();
        if let Some(dots) = self.parse_ellipsis() {
            return Ok(dots);
        }
        let mut parts = vec![self.parse_expression()?];
        while self.consume_token(Token::Colon) {
            parts.push(self.parse_expression()?);
        }
        Ok(if parts.len() == 1 {
            parts.remove(0)
        } else {
            self.create_node(&start, AstKind::Interaction(parts))
        })
    }
}

fn parse_exact_number(text: &str, span: &Span) -> ParseResult<BigRational> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (integer_part, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let exponent = exponent.replace('−', "-").parse::<i32>().ok();
    let is_within_limits = |exponent: &i32| {
        exponent.unsigned_abs() as usize <= MAX_LITERAL_DIGITS && mantissa.len() <= MAX_LITERAL_DIGITS
    };
    let value = exponent.filter(is_within_limits).and_then(|exponent| {
        let digits = BigRational::from(format!("{integer_part}{fraction}").parse::<BigInt>().ok()?);
        Some(match exponent - fraction.len() as i32 {
            0 => digits,
            shift => digits * BigRational::from(BigInt::from(10)).pow(shift),
        })
    });
    value.ok_or_else(|| {
        let limit =
            format!("the limit is {MAX_LITERAL_DIGITS} digits and an exponent of ±{MAX_LITERAL_DIGITS}");
        Diagnostic::new(span, format!("this numeric literal is too long or too large; {limit}"))
    })
}
