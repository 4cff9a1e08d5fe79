//! The parser of statements, which end at a line break or `;`.
//!
//! ```text
//! statement = "data" names domain? ("=" formula)? | "const" names domain? ("=" formula)?
//!           | "param" names domain? ("start" formula)?
//!           | ("likelihood" | "loglik" | "prior" | "logprior" | "weight") formula
//!           | "fn" name "(" names ")" "=" formula | name "=" formula | formula "~" formula
//!           | "distribution" name "~" name "(" names ")" "{" clause* "}" | "..."
//! domain    = (("<" | "<=" | ">" | ">=") sum)+ | "in" ("(" | "[") sum "," sum (")" | "]")
//!           | "in" "{" sums ("," "...")? "}"
//! clause    = ("density" | "cdf" | "sf" | "mean" | "variance") formula | "about" text
//!           | ("support" | "where") names domain | ("whole" | "letters") names
//!           | "also"? name "=" formula | "expect" formula "=" formula
//! ```
//!
//! A keyword is recognized by its position: before `=` or `~` it is an ordinary name.

use super::ast::{Ast, AstKind, Declaration, Distribution, Domain, DomainBound, Identifier, Statement};
use super::diagnostic::{Diagnostic, find_closest_name};
use super::expression::{ParseResult, Parser};
use super::token::Token;

const KEYWORDS: [&str; 10] =
    ["data", "param", "const", "fn", "likelihood", "loglik", "prior", "logprior", "weight", "distribution"];
const CLAUSES: &str = "about, letters, also, where, support, whole, density, cdf, sf, mean, variance, expect";

pub fn parse_statements(source: &str) -> ParseResult<Vec<Statement>> {
    let (mut statements, mut previous) = (Vec::new(), 0..0);
    Parser::new(source)?.parse_lines(Token::End, |parser| {
        let start = parser.get_span();
        statements.push(match parser.parse_ellipsis() {
            Some(dots) => Statement::Repetition { previous: previous.clone(), dots: dots.span },
            None => parser.parse_statement()?,
        });
        previous = parser.get_span_from(&start);
        Ok(())
    })?;
    Ok(statements)
}

pub fn parse_formula(source: &str) -> ParseResult<Ast> {
    let mut parser = Parser::new(source)?;
    let formula = parser.parse_expression()?;
    parser.consume_token(Token::LineBreak);
    parser.expect_token(Token::End, "an operator or the end of the formula")?;
    Ok(formula)
}

impl Parser<'_> {
    fn parse_lines(
        &mut self,
        close: Token,
        mut parse_line: impl FnMut(&mut Self) -> ParseResult<()>,
    ) -> ParseResult<()> {
        loop {
            while self.consume_token(Token::LineBreak) || self.consume_token(Token::Semicolon) {}
            if self.consume_token(close) {
                return Ok(());
            }
            parse_line(self)?;
            if ![Token::LineBreak, Token::Semicolon, close].contains(&self.peek_token(0)) {
                return Err(self.create_expected_error("an operator or the end of the statement"));
            }
        }
    }

    fn parse_statement(&mut self) -> ParseResult<Statement> {
        let is_keyword = self.peek_token(0) == Token::Name
            && KEYWORDS.contains(&self.get_text())
            && !self.is_sampling_statement()
            && self.peek_token(1) != Token::Equal;
        if !is_keyword {
            return self.parse_definition_or_sampling();
        }
        let keyword = self.parse_word()?;
        let is_log = keyword.text.starts_with("log");
        Ok(match &*keyword.text {
            "data" => Statement::Data(self.parse_declaration(false)?),
            "const" => Statement::Constant(self.parse_declaration(false)?),
            "param" => Statement::Parameter(self.parse_declaration(true)?),
            "likelihood" | "loglik" => Statement::Likelihood { formula: self.parse_expression()?, is_log },
            "prior" | "logprior" => Statement::Prior { formula: self.parse_expression()?, is_log },
            "weight" => Statement::Weight(self.parse_expression()?),
            "fn" => {
                let (name, arguments) = self.parse_signature()?;
                self.expect_token(Token::Equal, "`=`")?;
                Statement::Function(name, arguments, self.parse_expression()?)
            }
            _ => Statement::Distribution(self.parse_distribution(&keyword)?.into()),
        })
    }

    /// Returns whether the line is `formula ~ …`, as `weight / 1000 ~ Normal(mu, s)` is.
    fn is_sampling_statement(&self) -> bool {
        let ends = [Token::LineBreak, Token::Semicolon, Token::End, Token::Tilde];
        let end = (1..).map(|offset| self.peek_token(offset)).find(|token| ends.contains(token));
        end == Some(Token::Tilde) && !matches!(self.peek_token(1), Token::Name | Token::QuotedName)
    }

    fn parse_definition_or_sampling(&mut self) -> ParseResult<Statement> {
        let (start, first) = (self.get_span(), self.get_text());
        let left = self.parse_expression()?;
        if self.consume_token(Token::Tilde) {
            return Ok(Statement::Sampling(left, self.parse_expression()?));
        }
        match (left.kind, self.consume_token(Token::Equal)) {
            (AstKind::Name(text), true) => {
                Ok(Statement::Definition(Identifier { text, span: left.span }, self.parse_expression()?))
            }
            (AstKind::Call(..), true) => {
                Err(Diagnostic::new(&left.span, "only a name can be defined with `=`")
                    .with_help("begin the line with `fn` to define a function"))
            }
            _ => {
                let diagnostic =
                    Diagnostic::new(&start, format!("no statement begins with `{first}` like this"));
                let suggestion = find_closest_name(first, KEYWORDS)
                    .or(KEYWORDS.into_iter().find(|k| first.starts_with(k)));
                Err(diagnostic.with_help(match suggestion {
                    Some(keyword) => format!("did you mean `{keyword}`?"),
                    None => format!("write `name = …`, `y ~ …`, or one of: {}", KEYWORDS.join(", ")),
                }))
            }
        }
    }

    fn parse_signature(&mut self) -> ParseResult<(Identifier, Vec<Identifier>)> {
        let name = self.parse_word()?;
        self.expect_token(Token::OpenRound, "`(`")?;
        Ok((name, self.parse_until(Token::CloseRound, Self::parse_word)?))
    }

    fn parse_declaration(&mut self, is_parameter: bool) -> ParseResult<Declaration> {
        let start = self.get_span();
        let names = self.parse_separated(|parser| match parser.parse_word()? {
            name if parser.consume_token(Token::OpenSquare) => {
                Ok((name, parser.parse_until(Token::CloseSquare, Self::parse_word)?))
            }
            name => Ok((name, vec![])),
        })?;
        let domain = self.parse_domain()?;
        let has_value = match self.peek_token(0) {
            Token::Equal if is_parameter => {
                let help = "write `start` for a starting value, or `const` for a known number";
                return Err(Diagnostic::new(&self.get_span(), "a parameter has no value").with_help(help));
            }
            Token::Comma => {
                let message = "a domain holds for every name on its line, so it comes last";
                return Err(
                    Diagnostic::new(&self.get_span(), message).with_help("declare the rest on a new line")
                );
            }
            Token::Equal => true,
            Token::Name => is_parameter && self.get_text() == "start",
            _ => false,
        };
        let initializer_start =
            if has_value { self.get_span().start } else { self.get_span_from(&start).end };
        let value = has_value.then(|| {
            self.advance_token();
            self.parse_expression()
        });
        let initializer_span = initializer_start..self.get_span_from(&start).end;
        Ok(Declaration { names, domain, value: value.transpose()?, initializer_span })
    }

    fn parse_domain(&mut self) -> ParseResult<Domain> {
        let mut domain = Domain::default();
        if self.consume_token(Token::In) {
            if self.consume_token(Token::OpenCurly) {
                domain.values = self.parse_separated(|parser| {
                    parser.parse_ellipsis().map_or_else(|| parser.parse_sum(), Ok)
                })?;
                self.expect_token(Token::CloseCurly, "`,` or `}`")?;
                return Ok(domain);
            }
            let open =
                self.parse_interval_bracket([Token::OpenRound, Token::OpenSquare], "`(`, `[` or `{`")?;
            domain.lower = Some(DomainBound { value: self.parse_sum()?, is_open: open });
            self.expect_token(Token::Comma, "`,`")?;
            let value = self.parse_sum()?;
            let open = self.parse_interval_bracket([Token::CloseRound, Token::CloseSquare], "`)` or `]`")?;
            domain.upper = Some(DomainBound { value, is_open: open });
        }
        loop {
            let (end, open) = match self.peek_token(0) {
                Token::Greater => (&mut domain.lower, true),
                Token::GreaterEqual => (&mut domain.lower, false),
                Token::Less => (&mut domain.upper, true),
                Token::LessEqual => (&mut domain.upper, false),
                _ => return Ok(domain),
            };
            if end.is_some() {
                return Err(Diagnostic::new(&self.get_span(), "this end of the domain is already given"));
            }
            self.advance_token();
            *end = Some(DomainBound { value: self.parse_sum()?, is_open: open });
        }
    }

    /// Consumes either bracket, and returns whether it was the round one.
    fn parse_interval_bracket(
        &mut self,
        [round, square]: [Token; 2],
        expectation: &str,
    ) -> ParseResult<bool> {
        if self.consume_token(round) {
            Ok(true)
        } else {
            self.expect_token(square, expectation).map(|()| false)
        }
    }

    fn parse_distribution(&mut self, keyword: &Identifier) -> ParseResult<Distribution> {
        let variable = self.parse_word()?;
        self.expect_token(Token::Tilde, "`~`, as in `distribution y ~ Name(a, b) { … }`")?;
        let (name, arguments) = self.parse_signature()?;
        let mut distribution = Distribution {
            name,
            variable,
            arguments,
            description: None,
            argument_symbols: vec![],
            alternatives: vec![],
            domains: vec![],
            integer_names: vec![],
            locals: vec![],
            density: None,
            cdf: None,
            sf: None,
            mean: None,
            variance: None,
            expectations: vec![],
            span: 0..0,
        };
        self.expect_token(Token::OpenCurly, "`{`")?;
        self.parse_lines(Token::CloseCurly, |parser| parser.parse_clause(&mut distribution))?;
        distribution.span = self.get_span_from(&keyword.span);
        Ok(distribution)
    }

    fn parse_clause(&mut self, distribution: &mut Distribution) -> ParseResult<()> {
        let keyword = self.parse_word()?;
        match &*keyword.text {
            _ if self.consume_token(Token::Equal) => {
                distribution.locals.push((keyword.clone(), self.parse_expression()?))
            }
            "density" => distribution.density = Some(self.parse_expression()?),
            "cdf" => distribution.cdf = Some(self.parse_expression()?),
            "sf" => distribution.sf = Some(self.parse_expression()?),
            "mean" => distribution.mean = Some(self.parse_expression()?),
            "variance" => distribution.variance = Some(self.parse_expression()?),
            "whole" => distribution.integer_names.extend(self.parse_separated(Self::parse_word)?),
            "letters" => distribution.argument_symbols = self.parse_separated(Self::parse_word)?,
            "about" => match self.parse_expression()?.kind {
                AstKind::Text(text) => distribution.description = Some(text),
                _ => return Err(Diagnostic::new(&keyword.span, "`about` takes a sentence in quotes")),
            },
            "support" | "where" => {
                let (names, domain) = (self.parse_separated(Self::parse_word)?, self.parse_domain()?);
                distribution.domains.extend(names.into_iter().map(|name| (name, domain.clone())));
            }
            "also" => {
                let name = self.parse_word()?;
                self.expect_token(Token::Equal, "`=`")?;
                distribution.alternatives.push((name, self.parse_expression()?));
            }
            "expect" => {
                let statistic = self.parse_expression()?;
                self.expect_token(Token::Equal, "`=`")?;
                distribution.expectations.push((statistic, self.parse_expression()?));
            }
            other => {
                let message = format!("a distribution has no `{other}` clause");
                return Err(
                    Diagnostic::new(&keyword.span, message).with_help(format!("use one of: {CLAUSES}"))
                );
            }
        }
        Ok(())
    }
}
