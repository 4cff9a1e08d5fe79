//! Prints the definitions of the library's helpers.

use num_traits::ToPrimitive;

use super::code::{Code, CodeWriter, wrap_line, write_python_statement};
use super::identifiers::contains_identifier;
use super::language::Language;
use super::library::{Helper, collect_helpers, reaches_recursion};
use crate::math::Func;
use crate::syntax::{Ast, AstKind};

/// Exempts a Rust item from the naming lint if `code` has an identifier with a capital letter.
pub fn write_case_attribute(code: &str) -> &'static str {
    let mut words = code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    match words.any(|word| word.contains(char::is_uppercase) && !["INFINITY", "NAN", "PI"].contains(&word)) {
        true => "#[allow(non_snake_case)]\n",
        false => "",
    }
}

impl CodeWriter {
    /// The definition of each helper that the code so far calls, in dependency order.
    pub fn write_helpers(&mut self) -> Vec<String> {
        let helpers = collect_helpers(self.called_functions.iter().map(String::as_str), self.language);
        helpers.into_iter().map(|helper| HelperPrinter { writer: self, helper }.write_definition()).collect()
    }
}

struct HelperPrinter<'a> {
    writer: &'a mut CodeWriter,
    helper: &'a Helper,
}

/// The code of a helper's body. Without a loop there is no condition and no update.
struct HelperBody<'a> {
    condition: Option<String>,
    updated_names: Vec<&'a str>,
    updated_values: Vec<String>,
    result: String,
}

impl HelperPrinter<'_> {
    fn write_definition(&mut self) -> String {
        let helper = self.helper;
        let tail_loop = helper.as_loop();
        let updates = tail_loop.as_ref().map_or(&[][..], |tail_loop| &tail_loop.updates);
        let body = HelperBody {
            condition: tail_loop.as_ref().map(|tail_loop| self.write_condition(tail_loop.condition)),
            updated_names: updates.iter().map(|(name, _)| *name).collect(),
            updated_values: updates.iter().map(|(_, value)| self.write_float(value).text).collect(),
            result: self
                .write_float(tail_loop.as_ref().map_or(&helper.body, |tail_loop| tail_loop.result))
                .text,
        };
        match self.writer.language {
            Language::Python => write_python_definition(helper, &body),
            Language::Rust => write_rust_definition(helper, &body),
            Language::C => write_c_definition(helper, &body),
        }
    }

    fn write_float(&mut self, ast: &Ast) -> Code {
        let code = self.write_ast(ast);
        self.writer.convert_to_float(code)
    }

    fn write_condition(&mut self, ast: &Ast) -> String {
        let code = self.write_ast(ast);
        self.writer.convert_to_boolean(code).text
    }

    /// The arithmetic is printed in the order written, without simplification.
    fn write_ast(&mut self, ast: &Ast) -> Code {
        match &ast.kind {
            AstKind::Number(value) => self.writer.write_number(value.to_f64().unwrap_or(f64::NAN)),
            AstKind::Name(name) => match &**name {
                "pi" => self.writer.write_pi(),
                "inf" => self.writer.write_number(f64::INFINITY),
                "nan" => self.writer.write_number(f64::NAN),
                parameter => Code::from_atom(parameter),
            },
            AstKind::Call(name, args) => {
                let args = args.iter().map(|arg| self.write_ast(&arg.value)).collect();
                self.writer.write_call(&name.text, args)
            }
            AstKind::Sum(terms) => {
                let first = self.write_float(&terms[0]);
                terms[1..].iter().fold(first, |sum, term| sum.add_term(&self.write_float(term)))
            }
            AstKind::Product(factors) => {
                let first = self.write_float(&factors[0]);
                factors[1..].iter().fold(first, |product, factor| match &factor.kind {
                    AstKind::Reciprocal(divisor) => product.append_factor('/', &self.write_float(divisor)),
                    _ => product.append_factor('*', &self.write_float(factor)),
                })
            }
            AstKind::Negative(operand) => self.write_float(operand).negate_value(),
            AstKind::Power(base, exponent) => {
                let base = self.write_float(base);
                if let AstKind::Number(value) = &exponent.kind
                    && value.is_integer()
                    && let Some(value) = value.to_i32()
                {
                    return self.writer.write_integer_power(base, value);
                }
                let exponent = self.write_float(exponent);
                self.writer.write_power(base, exponent)
            }
            AstKind::Operator(Func::If, args) if self.needs_lazy_branches(&args[1..]) => {
                self.write_lazy_conditional(args)
            }
            AstKind::Operator(func, args) => {
                let args = args.iter().map(|arg| self.write_ast(arg)).collect();
                self.writer.write_operator(*func, args)
            }
            other => unreachable!("no helper contains {other:?}"),
        }
    }

    /// `np.where` evaluates both branches, which would repeat a loop or recurse without end.
    fn needs_lazy_branches(&self, branches: &[Ast]) -> bool {
        self.writer.language == Language::Python
            && branches.iter().any(|branch| reaches_recursion(branch, Language::Python))
    }

    fn write_lazy_conditional(&mut self, args: &[Ast]) -> Code {
        let condition = self.write_condition(&args[0]);
        let [first, second] = [&args[1], &args[2]].map(|branch| self.write_float(branch).text);
        let is_used = |name: &&str| contains_identifier(&first, name) || contains_identifier(&second, name);
        let names =
            self.helper.parameters.iter().map(String::as_str).filter(is_used).collect::<Vec<_>>().join(", ");
        Code::from_atom(format!(
            "select_branch({condition}, lambda {names}: {first}, lambda {names}: {second}, {names})"
        ))
    }
}

fn write_python_definition(helper: &Helper, body: &HelperBody) -> String {
    let decorator =
        if reaches_recursion(&helper.body, Language::Python) { "@broadcast_arguments\n" } else { "" };
    let parameters: Vec<String> = helper.parameters.iter().map(|name| format!("{name}: Array")).collect();
    let mut text = decorator.to_string()
        + &wrap_line(&format!("def {}({}) -> Array:", helper.name, parameters.join(", ")), 0);
    if let Some(condition) = &body.condition {
        let updates = body.updated_names.iter().zip(&body.updated_values);
        let values: Vec<String> =
            updates.map(|(name, value)| format!("np.where(is_active, {value}, {name})")).collect();
        text += &wrap_line(&format!("while np.any(is_active := {condition}):"), 4);
        text +=
            &write_python_statement(&format!("{} =", body.updated_names.join(", ")), &values.join(", "), 8);
    }
    text + &write_python_statement("return", &body.result, 4)
}

fn write_rust_definition(helper: &Helper, body: &HelperBody) -> String {
    let declare_parameter = |name: &String| {
        format!("{}{name}: f64", if body.updated_names.contains(&&**name) { "mut " } else { "" })
    };
    let parameters: Vec<String> = helper.parameters.iter().map(declare_parameter).collect();
    let mut text = write_case_attribute(&helper.name).to_string();
    text += &wrap_line(&format!("fn {}({}) -> f64 {{", helper.name, parameters.join(", ")), 0);
    if let Some(condition) = &body.condition {
        text += &wrap_line(&format!("while {condition} {{"), 4);
        text += &wrap_line(
            &format!("({}) = ({});", body.updated_names.join(", "), body.updated_values.join(", ")),
            8,
        );
        text += "    }\n";
    }
    text + &wrap_line(&body.result, 4) + "}\n"
}

fn write_c_definition(helper: &Helper, body: &HelperBody) -> String {
    let parameters: Vec<String> = helper.parameters.iter().map(|name| format!("double {name}")).collect();
    let mut text = wrap_line(&format!("static double {}({}) {{", helper.name, parameters.join(", ")), 0);
    if let Some(condition) = &body.condition {
        text += &wrap_line(&format!("while ({condition}) {{"), 4);
        for (name, value) in body.updated_names.iter().zip(&body.updated_values) {
            text += &wrap_line(&format!("const double next_{name} = {value};"), 8);
        }
        text.extend(body.updated_names.iter().map(|name| format!("        {name} = next_{name};\n")));
        text += "    }\n";
    }
    text + &wrap_line(&format!("return {};", body.result), 4) + "}\n"
}
