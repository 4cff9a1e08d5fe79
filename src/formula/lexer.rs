//! Tokenizes a formula by R's lexical rules, into the tokens of the model language.

use logos::Logos;

use crate::syntax::{Diagnostic, MAX_SOURCE_BYTES, ParseResult, Span, Token};

/// The lexemes of R, each mapped to the token with the same meaning.
#[derive(Logos)]
#[logos(skip r"[ \t\r\n\u{A0}]+")]
enum Lexeme {
    #[regex(r"([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?", |_| Token::Number)]
    #[regex(r"[\p{XID_Start}_][\p{XID_Continue}.]*", |_| Token::Name)]
    #[regex(r"`[^`\r\n]+`", |_| Token::QuotedName)]
    #[regex(r#""[^"\r\n]*"|'[^'\r\n]*'|“[^”\r\n]*”|‘[^’\r\n]*’"#, |_| Token::Text)]
    #[token(".", |_| Token::Dots)]
    #[regex("[~∼]", |_| Token::Tilde)]
    #[token("+", |_| Token::Plus)]
    #[regex("[-−–]", |_| Token::Minus)]
    #[regex("[*×]", |_| Token::Times)]
    #[token("/", |_| Token::Divide)]
    #[token(":", |_| Token::Colon)]
    #[regex(r"\^|\*\*", |_| Token::Caret)]
    #[token("%in%", |_| Token::In)]
    #[token("==", |_| Token::EqualEqual)]
    #[regex("!=|≠", |_| Token::NotEqual)]
    #[token("<", |_| Token::Less)]
    #[regex("<=|≤", |_| Token::LessEqual)]
    #[token(">", |_| Token::Greater)]
    #[regex(">=|≥", |_| Token::GreaterEqual)]
    #[token("²", |_| Token::Squared)]
    #[token("³", |_| Token::Cubed)]
    #[regex("&&?", |_| Token::And)]
    #[regex(r"\|\|?", |_| Token::Or)]
    #[token("!", |_| Token::Not)]
    #[token("=", |_| Token::Equal)]
    #[token(",", |_| Token::Comma)]
    #[token("(", |_| Token::OpenRound)]
    #[token(")", |_| Token::CloseRound)]
    Token(Token),
}

/// Returns the tokens of the formula that starts at `offset` in `input`, with spans that index `input`.
pub(super) fn tokenize_formula(input: &str, offset: usize) -> ParseResult<Vec<(Token, Span)>> {
    if input.len() - offset > MAX_SOURCE_BYTES {
        let message = format!("the formula is longer than the limit of {MAX_SOURCE_BYTES} bytes");
        return Err(Diagnostic::new(&(0..0), message));
    }
    let (mut tokens, mut open_brackets) = (vec![], vec![]);
    for (lexeme, span) in Lexeme::lexer(&input[offset..]).spanned() {
        let span = offset + span.start..offset + span.end;
        let Lexeme::Token(token) = lexeme.map_err(|()| create_invalid_character_error(input, span.start))?;
        match token {
            Token::OpenRound => open_brackets.push(span.clone()),
            Token::CloseRound => drop(open_brackets.pop()),
            _ => {}
        }
        tokens.push((token, span));
    }
    if let Some(span) = open_brackets.pop() {
        return Err(Diagnostic::new(&span, "this `(` is never closed"));
    }
    tokens.push((Token::End, tokens.last().map_or(offset..offset, |(_, span)| span.clone())));
    Ok(tokens)
}

fn create_invalid_character_error(input: &str, start: usize) -> Diagnostic {
    let character = input[start..].chars().next().unwrap_or(' ');
    let message = format!("`{}` has no meaning in a formula", character.escape_debug());
    Diagnostic::new(&(start..start + character.len_utf8()), message)
        .with_help("put a column's name in backticks if it has special characters")
}
