//! The lexer, which also matches brackets and removes the line breaks that continue a statement.

use logos::Logos;

use super::diagnostic::{Diagnostic, Span};
use super::limits::MAX_SOURCE_BYTES;

/// Typographic operators and quotes are accepted as well as their ASCII forms.
#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\u{A0}\u{2002}-\u{200B}\u{202F}\u{FEFF}]+")]
pub enum Token {
    #[regex(r"#[^\r\n]*", allow_greedy = true)]
    Comment,
    #[regex(r"\r\n?|\n")]
    LineBreak,
    #[token(";")]
    Semicolon,
    #[regex(r"([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+−]?[0-9]+)?")]
    Number,
    #[regex(r"[\p{XID_Start}_][[\p{XID_Continue}₀-₉]--·]*(\.[\p{XID_Continue}--·]+)*")]
    Name,
    #[regex(r"`[^`\r\n]+`")]
    QuotedName,
    #[regex(r#""[^"\r\n]*"|'[^'\r\n]*'|[“„][^“”\r\n]*[”“]|‘[^’\r\n]*’"#)]
    Text,
    #[token("+")]
    Plus,
    #[regex("[-−–]")]
    Minus,
    #[regex("[*×·⋅∗]")]
    Times,
    #[regex("[/÷]")]
    Divide,
    #[regex(r"\^|\*\*")]
    Caret,
    #[token("²")]
    Squared,
    #[token("³")]
    Cubed,
    #[token("<")]
    Less,
    #[regex("<=|≤")]
    LessEqual,
    #[token(">")]
    Greater,
    #[regex(">=|≥")]
    GreaterEqual,
    #[token("==")]
    EqualEqual,
    #[regex("!=|≠")]
    NotEqual,
    #[token("=")]
    Equal,
    #[regex("[~∼]")]
    Tilde,
    #[token(",")]
    Comma,
    #[token(":")]
    Colon,
    #[regex(r"\.\.\.?|…")]
    Dots,
    #[token("(")]
    OpenRound,
    #[token(")")]
    CloseRound,
    #[token("[")]
    OpenSquare,
    #[token("]")]
    CloseSquare,
    #[token("{")]
    OpenCurly,
    #[token("}")]
    CloseCurly,
    #[token("if")]
    If,
    #[token("then")]
    Then,
    #[token("else")]
    Else,
    #[token("and")]
    And,
    #[token("or")]
    Or,
    #[token("not")]
    Not,
    #[regex("in|∈", priority = 10)]
    In,
    End,
}

/// Returns whether `name` can be written without backticks.
pub fn is_plain_name(name: &str) -> bool {
    let mut lexer = Token::lexer(name);
    lexer.next() == Some(Ok(Token::Name))
        && lexer.span() == (0..name.len())
        && !name.contains(|character| ('₀'..='₉').contains(&character))
}

/// Maps a subscript digit to its ASCII digit, so that `β₀` is `β0`.
pub fn normalize_subscript(character: char) -> char {
    char::from_digit(u32::from(character).wrapping_sub('₀'.into()), 10).unwrap_or(character)
}

pub fn tokenize(source: &str) -> Result<Vec<(Token, Span)>, Diagnostic> {
    use Token::*;
    if source.len() > MAX_SOURCE_BYTES {
        let message = format!("the model is {} bytes long; the limit is {MAX_SOURCE_BYTES}", source.len());
        return Err(Diagnostic::new(&(0..0), message));
    }
    let mut tokens: Vec<(Token, Span)> = Vec::new();
    let mut open_brackets: Vec<(Token, Span)> = Vec::new();
    for (token, span) in Token::lexer(source).spanned() {
        let token = token.map_err(|()| create_invalid_character_error(source, span.start))?;
        let last = tokens.last().map(|(token, _)| *token);
        match token {
            Comment => continue,
            LineBreak if open_brackets.last().is_some_and(|(bracket, _)| *bracket != OpenCurly) => continue,
            LineBreak if last.is_none_or(continues_statement) => continue,
            Then | Else if last == Some(LineBreak) => drop(tokens.pop()),
            OpenRound | OpenSquare | OpenCurly => open_brackets.push((token, span.clone())),
            // Any closing bracket matches any opening bracket here, since `(0, 1]` is an interval.
            CloseRound | CloseSquare | CloseCurly if open_brackets.pop().is_none() => {
                let message = format!("this `{}` closes nothing", &source[span.clone()]);
                return Err(
                    Diagnostic::new(&span, message).with_help("remove it, or add its opening bracket")
                );
            }
            _ => {}
        }
        tokens.push((token, span));
    }
    if let Some((bracket, span)) = open_brackets.pop() {
        let closing = match bracket {
            OpenRound => ')',
            OpenSquare => ']',
            _ => '}',
        };
        let message = format!("this `{}` is never closed", &source[span.clone()]);
        return Err(Diagnostic::new(&span, message).with_help(format!("add the missing `{closing}`")));
    }
    let end = tokens.last().map_or(0..0, |(_, span)| span.clone());
    tokens.push((End, end));
    Ok(tokens)
}

fn continues_statement(last: Token) -> bool {
    use Token::*;
    matches!(last, LineBreak | Plus | Minus | Times | Divide | Comma | Then | Else | And | Or)
}

fn create_invalid_character_error(source: &str, start: usize) -> Diagnostic {
    let character = source[start..].chars().next().unwrap_or(' ');
    let span = start..start + character.len_utf8();
    let message = format!("`{}` (U+{:04X}) has no meaning here", character.escape_debug(), character as u32);
    let help = match character {
        '"' | '\'' | '“' | '‘' | '`' => {
            return Diagnostic::new(&span, "this quote is not closed on its line");
        }
        '!' => "write `factorial(y)` for y!, and `not` for negation",
        '&' => "write `and`",
        '|' => "write `or`, or `abs(x)` for |x|",
        '√' => "write `sqrt(x)`",
        '∑' | '∏' => "a model describes one row; the sum or product over rows is implied",
        _ => "put a column's name in backticks if it has special characters",
    };
    Diagnostic::new(&span, message).with_help(help)
}
