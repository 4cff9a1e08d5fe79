//! Translates the syntax tree of an R expression into the model language.

use num_bigint::BigInt;

use super::variable::{Expression, Variable, VariableType, quote_column_name};
use crate::math::Func;
use crate::syntax::{Argument, Ast, AstKind, Diagnostic, Identifier, ParseResult, Span, TextEdits, Token};
use crate::table::Values;

/// What a formula's meaning depends on besides its text.
#[derive(Clone, Copy)]
pub(super) struct FormulaContext<'c> {
    /// The constants that the model declares.
    pub constant_names: &'c [&'c str],
    /// Returns the values of the named column, or `None` if the data are unavailable.
    pub find_column: &'c dyn Fn(&str) -> Option<&'c Values<'c>>,
}

pub(super) struct Translator<'t> {
    input: &'t str,
    pub context: FormulaContext<'t>,
    /// The edits that print the translated tree with the user's spacing.
    edits: TextEdits,
}

impl<'t> Translator<'t> {
    /// Returns a translator for expressions made of `tokens`, whose spans index `input`.
    pub(super) fn new(
        input: &'t str,
        tokens: &[(Token, Span)],
        context: FormulaContext<'t>,
    ) -> Translator<'t> {
        let mut edits = TextEdits::default();
        for (token, span) in tokens {
            let (before, text, after) = (&input[..span.start], &input[span.clone()], &input[span.end..]);
            let left_padding = if before.ends_with([' ', '(']) { "" } else { " " };
            let right_padding = if after.starts_with(' ') { "" } else { " " };
            let replacement = match (token, text) {
                (Token::And, _) => format!("{left_padding}and{right_padding}"),
                (Token::Or, _) => format!("{left_padding}or{right_padding}"),
                (Token::Not, _) => format!("not{right_padding}"),
                (Token::Name, "TRUE") => "1".into(),
                (Token::Name, "FALSE") => "0".into(),
                (Token::Name, name) if name != "pi" => quote_column_name(name),
                _ => continue,
            };
            edits.replace_span(span.clone(), replacement);
        }
        Translator { input, context, edits }
    }

    /// Translates a term or a response, whose outer `I`, `factor` or `as.numeric` determines its type.
    pub(super) fn translate_variable(&mut self, ast: &Ast) -> ParseResult<Variable> {
        let (argument, variable_type) = match (match_unary_call(ast), self.find_factor_argument(ast)) {
            (Some(("I", argument)), _) => return self.translate_variable(argument),
            (_, Some(argument)) => (argument, VariableType::Factor),
            (Some(("as.numeric" | "as.double" | "as.integer", _)), _) => (ast, VariableType::Numeric),
            _ if self.is_logical(ast) => (ast, VariableType::Logical),
            _ => (ast, VariableType::Inferred),
        };
        let expression = self.translate_expression(argument)?;
        Ok(match &expression.ast.kind {
            AstKind::Name(name) => {
                let column = Variable::from_column(name, &expression.ast.span, self.context.constant_names);
                Variable { variable_type, ..column }
            }
            _ => Variable { expression, variable_type },
        })
    }

    pub(super) fn translate_expression(&mut self, ast: &Ast) -> ParseResult<Expression> {
        let mut ast = ast.clone();
        self.translate_node(&mut ast)?;
        Ok(Expression { text: self.render_node(&ast), ast })
    }

    fn render_node(&self, ast: &Ast) -> String {
        self.edits.render_span(self.input, &ast.span).replace(['\r', '\n'], " ")
    }

    fn translate_node(&mut self, ast: &mut Ast) -> ParseResult<()> {
        if let Some(value) = self.match_boolean_literal(ast) {
            ast.kind = AstKind::Number(BigInt::from(u8::from(value)).into());
            return Ok(());
        }
        let AstKind::Call(name, arguments) = &ast.kind else {
            return ast.get_children_mut().into_iter().try_for_each(|child| self.translate_node(child));
        };
        // The node's span includes any enclosing brackets, which the printed text retains.
        let arguments_end = arguments.last().map_or(name.span.end, |argument| argument.value.span.end);
        let call_end =
            self.input[arguments_end..].find(')').map_or(ast.span.end, |index| arguments_end + index + 1);
        let call_span = name.span.start..call_end;
        let call = self.translate_call(name, arguments)?;
        self.edits.replace_span(call_span, call.text);
        ast.kind = call.ast.kind;
        Ok(())
    }

    fn translate_call(&mut self, name: &Identifier, arguments: &[Argument]) -> ParseResult<Expression> {
        let (function, span) = (&*name.text, &name.span);
        if let Some(help) = find_alternative(function) {
            return Err(
                Diagnostic::new(span, format!("`{function}` is not supported in a formula")).with_help(help)
            );
        }
        let is_log_base = matches!((function, arguments), ("log", [value, base])
            if value.name.is_none() && base.name.as_ref().is_some_and(|name| &*name.text == "base"));
        if !is_log_base {
            reject_named_arguments(arguments)?;
        }
        if let ("as.numeric" | "as.double" | "as.integer", [argument]) = (function, arguments) {
            return self.translate_numeric_cast(name, &argument.value);
        }
        let values = arguments.iter().map(|argument| self.translate_expression(&argument.value));
        let mut values = values.collect::<ParseResult<Vec<Expression>>>()?;
        if let ("log10" | "log2", 1) = (function, values.len()) {
            let base: u8 = if function == "log2" { 2 } else { 10 };
            let ast = Ast { kind: AstKind::Number(BigInt::from(base).into()), span: span.clone() };
            values.push(Expression { ast, text: base.to_string() });
        }
        let argument_count = arguments.len();
        let (mut nodes, texts): (Vec<Ast>, Vec<String>) =
            values.into_iter().map(|value| (value.ast, value.text)).unzip();
        let (kind, text) = match (function, argument_count, &texts[..]) {
            ("I", _, [value]) => (nodes.remove(0).kind, format!("({value})")),
            ("ifelse", _, [condition, if_true, if_false]) => (
                AstKind::Operator(Func::If, nodes),
                format!("(if {condition} then {if_true} else {if_false})"),
            ),
            ("log10" | "log2", 1, [value, base]) | ("log", 2, [value, base]) => {
                let mut take_logarithm = || Ast::new_call("log", vec![nodes.remove(0)], span);
                let numerator = take_logarithm();
                let denominator =
                    Ast { kind: AstKind::Reciprocal(take_logarithm().into()), span: span.clone() };
                (AstKind::Product(vec![numerator, denominator]), format!("(log({value}) / log({base}))"))
            }
            _ => {
                let function = match function {
                    "as.factor" => "factor",
                    "pmin" => "min",
                    "pmax" => "max",
                    other => other,
                };
                (Ast::new_call(function, nodes, span).kind, format!("{function}({})", texts.join(", ")))
            }
        };
        Ok(Expression { ast: Ast { kind, span: span.clone() }, text })
    }

    /// Translates `as.numeric(argument)`, which is the level index of a factor and otherwise the identity.
    fn translate_numeric_cast(&mut self, cast: &Identifier, argument: &Ast) -> ParseResult<Expression> {
        if let Some(column) = self.find_factor_argument(argument) {
            if !matches!(column.kind, AstKind::Name(_)) {
                return Err(Diagnostic::new(
                    &column.span,
                    format!("`{}(factor(…))` requires a column", cast.text),
                ));
            }
            return Ok(self.translate_expression(column)?.wrap_in_call("level_index"));
        }
        let column = match &argument.kind {
            AstKind::Name(name) => (self.context.find_column)(name).map(|values| (name, values)),
            _ => None,
        };
        let is_integer = match column {
            Some((_, Values::Text(text))) if text.is_categorical() => {
                return Ok(self.translate_expression(argument)?.wrap_in_call("level_index"));
            }
            Some((name, Values::Text(text))) if !text.is_true_or_false() => {
                let message = format!("`{}` cannot convert the text column `{name}`", cast.text);
                let help = format!(
                    "for the indices of its levels, write as.numeric(factor({}))",
                    quote_column_name(name)
                );
                return Err(Diagnostic::new(&argument.span, message).with_help(help));
            }
            Some((_, Values::Numbers(numbers))) => numbers.get_summary().is_integer,
            _ => matches!(argument.kind, AstKind::Name(_)) || self.is_logical(argument),
        };
        if &*cast.text == "as.integer" && !is_integer {
            let message = "`as.integer` is supported only for factors, logical values and integer columns";
            return Err(Diagnostic::new(&cast.span, message));
        }
        let Expression { ast, text } = self.translate_expression(argument)?;
        Ok(Expression { ast, text: format!("({text})") })
    }

    /// Returns `x` if `ast` is `factor(x)` or `as.factor(x)`, at any nesting depth.
    fn find_factor_argument<'a>(&self, ast: &'a Ast) -> Option<&'a Ast> {
        match match_unary_call(ast)? {
            ("factor" | "as.factor", argument) => self.find_factor_argument(argument).or(Some(argument)),
            ("I", argument) => self.find_factor_argument(argument),
            _ => None,
        }
    }

    /// Returns whether R evaluates `ast` to a logical vector.
    fn is_logical(&self, ast: &Ast) -> bool {
        match &ast.kind {
            AstKind::Operator(operator, _) => operator.is_test(),
            AstKind::Call(name, arguments) => match (&*name.text, &arguments[..]) {
                ("I", values @ [_]) | ("ifelse", [_, values @ ..]) => {
                    values.iter().all(|argument| self.is_logical(&argument.value))
                }
                _ => false,
            },
            _ => self.match_boolean_literal(ast).is_some(),
        }
    }

    fn match_boolean_literal(&self, ast: &Ast) -> Option<bool> {
        let AstKind::Name(name) = &ast.kind else { return None };
        let is_literal = matches!(&**name, "TRUE" | "FALSE") && !self.input[ast.span.clone()].contains('`');
        is_literal.then(|| &**name == "TRUE")
    }
}

/// Returns the function name and the argument of a call with one positional argument.
pub(super) fn match_unary_call(ast: &Ast) -> Option<(&str, &Ast)> {
    let AstKind::Call(name, arguments) = &ast.kind else { return None };
    match &arguments[..] {
        [Argument { name: None, value }] => Some((&name.text, value)),
        _ => None,
    }
}

pub(super) fn reject_named_arguments(arguments: &[Argument]) -> ParseResult<()> {
    match arguments.iter().find_map(|argument| argument.name.as_ref()) {
        Some(name) => {
            Err(Diagnostic::new(&name.span, format!("the named argument `{}` is not supported", name.text))
                .with_help("pass arguments by position; to compare, write `==`"))
        }
        None => Ok(()),
    }
}

/// Returns the supported alternative to the R function `function`, if it is a known unsupported one.
fn find_alternative(function: &str) -> Option<&'static str> {
    Some(match function {
        "poly" => "write each power, as in x + I(x^2)",
        "scale" | "mean" | "median" | "sd" | "sum" => "write the summary as a number, as in I((x - 50) / 10)",
        "max" | "min" => {
            "in R it reduces all rows to one value; for each row, write pmax(a, b) or pmin(a, b)"
        }
        "relevel" | "C" => {
            "the baseline is the first level; for another, write each indicator, as in I(g == \"b\")"
        }
        "cbind" => "for successes out of trials, write a model with y ~ Binomial(trials, p)",
        _ => return None,
    })
}
