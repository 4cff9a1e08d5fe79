//! Prints the tape's lowering of an expression, so that emitted code has the semantics of each `Kernel`.

use super::code::{Code, CodeWriter, ValueType};
use super::library::get_derivative_name;
use crate::algebra::{Expr, Head, Map, Role};
use crate::math::{Func, Kernel};
use crate::tape::{Operation, ScalarGraph};

/// Gives the text for a symbol, an array entry or an index.
pub type InputWriter<'a> = &'a mut dyn FnMut(&Expr) -> String;

impl CodeWriter {
    /// The code for `expression`, which must contain no reduction. A comparison has the boolean type.
    pub fn write_expression(&mut self, expression: &Expr, write_input: InputWriter) -> Code {
        let graph = ScalarGraph::new(expression).expect("reductions and dot products have their own steps");
        GraphPrinter { writer: self, graph: &graph, write_input }.write_node(graph.output)
    }

    pub fn write_float_expression(&mut self, expression: &Expr, write_input: InputWriter) -> Code {
        let code = self.write_expression(expression, write_input);
        self.convert_to_float(code)
    }
}

struct GraphPrinter<'a> {
    writer: &'a mut CodeWriter,
    graph: &'a ScalarGraph,
    write_input: InputWriter<'a>,
}

/// A tree of products and quotients, flattened.
struct Factors {
    /// The product of the finite nonzero constants in the numerator, and of those in the denominator.
    constants: [f64; 2],
    /// How many times each other node occurs, keyed by the node and whether it is a divisor.
    multiplicities: Map<(usize, bool), i32>,
}

impl GraphPrinter<'_> {
    fn write_node(&mut self, id: usize) -> Code {
        let (kernel, args) = match self.graph.get_operation(id) {
            Operation::Constant(value) => return self.writer.write_number(value),
            Operation::Input(input) => {
                return Code::from_atom((self.write_input)(input)).with_type(get_input_type(input));
            }
            Operation::Apply(kernel, args) => (kernel, args),
        };
        match kernel {
            Kernel::Add => self.write_sum(args[0], args[1]),
            Kernel::Times | Kernel::Divide | Kernel::Reciprocal => self.write_product(id),
            Kernel::Sqrt => self.write_call("sqrt", vec![], &args[..1]),
            Kernel::MillsExcess => self.write_call("compute_mills_excess", vec![], &args[..1]),
            Kernel::Power => {
                let (base, exponent) = (self.write_float(args[0]), self.write_float(args[1]));
                self.writer.write_power(base, exponent)
            }
            Kernel::Call(func) if func.is_test() || matches!(func, Func::If | Func::IsBelow) => {
                let operands = args[..func.get_arity()].iter().map(|&arg| self.write_node(arg)).collect();
                // In every target, `<` is false for NaN.
                self.writer.write_operator(if func == Func::IsBelow { Func::Less } else { func }, operands)
            }
            Kernel::Call(func) => self.write_call(func.get_name(), vec![], &args[..func.get_arity()]),
            Kernel::Partial(func, orders) => {
                let numbers =
                    (1..).zip(orders).flat_map(|(number, order)| std::iter::repeat_n(number, order.into()));
                let selectors =
                    numbers.chain([0]).take(2).map(|number| self.writer.write_number(number.into()));
                self.write_call(&get_derivative_name(func), selectors.collect(), &args[..func.get_arity()])
            }
            _ => unreachable!("{kernel:?} occurs only in operations on rows"),
        }
    }

    fn write_float(&mut self, id: usize) -> Code {
        let code = self.write_node(id);
        self.writer.convert_to_float(code)
    }

    fn write_call(&mut self, name: &str, mut arguments: Vec<Code>, ids: &[usize]) -> Code {
        arguments.extend(ids.iter().map(|&id| self.write_node(id)));
        self.writer.write_call(name, arguments)
    }

    /// Addition commutes, so the operands are ordered to avoid parentheses and a leading minus sign.
    fn write_sum(&mut self, left: usize, right: usize) -> Code {
        let mut operands = [left, right].map(|id| {
            let is_sum = matches!(self.graph.get_operation(id), Operation::Apply(Kernel::Add, _));
            (is_sum, self.write_float(id))
        });
        operands.sort_by_key(|(is_sum, code)| (!is_sum, code.text.starts_with('-')));
        operands[0].1.add_term(&operands[1].1)
    }

    fn collect_factors(&self, id: usize, is_divisor: bool, factors: &mut Factors) {
        let constant = &mut factors.constants[usize::from(is_divisor)];
        match self.graph.get_operation(id) {
            Operation::Constant(value) if (*constant * value).is_normal() => *constant *= value,
            Operation::Apply(Kernel::Reciprocal, [divisor, ..]) => {
                self.collect_factors(divisor, !is_divisor, factors)
            }
            Operation::Apply(kernel @ (Kernel::Times | Kernel::Divide), [left, right, _]) => {
                self.collect_factors(left, is_divisor, factors);
                self.collect_factors(right, is_divisor != (kernel == Kernel::Divide), factors);
            }
            _ => *factors.multiplicities.entry((id, is_divisor)).or_default() += 1,
        }
    }

    /// A factor of 0 absorbs infinity and NaN, which takes a helper wherever an operand may be either.
    fn write_product(&mut self, id: usize) -> Code {
        let mut factors = Factors { constants: [1.0; 2], multiplicities: Map::default() };
        self.collect_factors(id, false, &mut factors);
        let mut operands = Vec::new();
        for (&(factor, is_divisor), &multiplicity) in &factors.multiplicities {
            let base = self.write_float(factor);
            let power =
                if multiplicity == 1 { base } else { self.writer.write_integer_power(base, multiplicity) };
            operands.push((is_divisor, power));
        }
        operands.sort_by_key(|(is_divisor, code)| (*is_divisor, code.value_type != ValueType::FiniteFloat));
        let [coefficient, constant_divisor] = factors.constants;
        let magnitude = self.writer.write_number(coefficient.abs());
        let mut operands = operands.into_iter();
        let mut product = match operands.next() {
            None => magnitude,
            Some((false, factor)) if coefficient.abs() == 1.0 => factor,
            Some((is_divisor, factor)) => {
                magnitude.append_factor(if is_divisor { '/' } else { '*' }, &factor)
            }
        };
        for (is_divisor, operand) in operands {
            let are_finite =
                [&product, &operand].iter().all(|code| code.value_type == ValueType::FiniteFloat);
            product = match is_divisor {
                false if are_finite => product.append_factor('*', &operand),
                false => self.writer.write_call("multiply", vec![product, operand]),
                true => self.writer.write_call("divide", vec![product, operand]),
            };
        }
        if constant_divisor != 1.0 {
            product = product.append_factor('/', &self.writer.write_number(constant_divisor));
        }
        if coefficient < 0.0 { product.negate_value() } else { product }
    }
}

/// Data can be infinite or missing, and temporaries can overflow.
fn get_input_type(input: &Expr) -> ValueType {
    match input.head() {
        Head::Symbol(symbol) if symbol.role == Role::Parameter => ValueType::FiniteFloat,
        Head::Symbol(symbol) if symbol.role != Role::RowCount => ValueType::Float,
        _ => ValueType::Integer,
    }
}
