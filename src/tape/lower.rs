//! Lowers expressions to graph nodes.
//!
//! A row-invariant factor is kept separate until an instruction can absorb it at no cost, and related
//! functions share their intermediate nodes. The schedule eliminates dead nodes.

use num_traits::{Signed, ToPrimitive};

use super::error::TapeError;
use super::graph::{Graph, Linear, Node, NodeId, ONE, Stage, ZERO, is_discontinuous};
use crate::algebra::{Expr, Head, Map};
use crate::math::{Extended, Func, Kernel};

/// `constant · scale · row`, in which only `row` varies by row. `row` is `ONE` for a row-invariant value.
#[derive(Clone, Copy)]
struct ScaledNode {
    constant: Extended,
    scale: NodeId,
    row: NodeId,
}

impl ScaledNode {
    fn from_constant(constant: impl Into<Extended>) -> ScaledNode {
        ScaledNode { constant: constant.into(), scale: ONE, row: ONE }
    }
}

/// How quotients and powers are computed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Rounding {
    /// By shared reciprocals and logarithms.
    Fast,
    /// By dividing, so that 49/49 is 1. This applies to terms without parameters and to the arguments
    /// of discontinuous functions, where the last bit may decide the result.
    Exact,
}

/// Above this exponent, repeated multiplication has a larger rounding error than exp(n log x).
const MAX_INTEGER_POWER: f64 = 64.0;

/// The search for an existing product of two factors is quadratic, so it covers only this many.
const MAX_PAIR_SEARCH_COUNT: usize = 6;

pub struct Lowering<'a> {
    pub graph: Graph,
    inputs: Map<&'a Expr, Node>,
    cache: Map<(Expr, Rounding), ScaledNode>,
}

type LoweringResult<T = ScaledNode> = Result<T, TapeError>;

impl<'a> Lowering<'a> {
    pub fn new(columns: &'a [Expr], scalars: &'a [Expr]) -> Lowering<'a> {
        let columns = columns.iter().zip((0..).map(Node::Column));
        let inputs = columns.chain(scalars.iter().zip((0..).map(Node::Scalar))).collect();
        Lowering { graph: Graph::new(), inputs, cache: Map::default() }
    }

    pub fn lower_output(&mut self, expression: &Expr) -> LoweringResult<NodeId> {
        self.lower_to_node(expression, Rounding::Fast)
    }

    pub fn lower_to_node(&mut self, expression: &Expr, rounding: Rounding) -> LoweringResult<NodeId> {
        let value = self.lower_expression(expression, rounding)?;
        Ok(self.materialize_value(value))
    }

    fn lower_expression(&mut self, expression: &Expr, rounding: Rounding) -> LoweringResult {
        if let Some(&input) = self.inputs.get(expression) {
            let id = self.graph.insert_node(input);
            return Ok(self.wrap_node(id));
        } else if let Some(constant) = expression.as_number() {
            return Ok(ScaledNode::from_constant(Extended::from_rational(constant)));
        }
        let rounding = if expression.has_parameter() { rounding } else { Rounding::Exact };
        if let Some(&value) = self.cache.get(&(expression.clone(), rounding)) {
            return Ok(value);
        }
        let value = match expression.parts() {
            (Head::Pi, _) => ScaledNode::from_constant(Extended::PI),
            (Head::Definition(_), args) => self.lower_expression(&args[0], rounding)?,
            (Head::Add, terms)
                if let Some(mills) = terms.iter().find(|&term| {
                    term.as_call(Func::Mills).is_some_and(|x| (expression - term - &x[0]).is_zero())
                }) =>
            {
                let args = self.lower_to_nodes(&[mills.args()[0].clone(), mills.clone()], rounding)?;
                self.apply_kernel(Kernel::MillsExcess, &args)
            }
            (Head::Add, terms) => {
                let terms = self.lower_expressions(terms, rounding)?;
                self.build_sum(terms)
            }
            (Head::Mul, factors) if rounding == Rounding::Exact => self.lower_quotient(factors)?,
            (Head::Mul, factors) => {
                let factors = self.lower_expressions(factors, rounding)?;
                self.build_product(&factors)
            }
            (Head::Pow, [base, exponent]) => {
                let (base, exponent) =
                    (self.lower_expression(base, rounding)?, self.lower_expression(exponent, rounding)?);
                self.build_power(base, exponent, rounding)
            }
            (&Head::Call(func), args) => self.lower_call(func, args, rounding)?,
            (&Head::Partial(func, orders), args) => {
                let args = self.lower_to_nodes(args, rounding)?;
                self.apply_kernel(Kernel::Partial(func, orders), &args)
            }
            _ => {
                return Err(expression.name().cloned().map_or(TapeError::Unexpanded, TapeError::Unbound));
            }
        };
        self.cache.insert((expression.clone(), rounding), value);
        Ok(value)
    }

    fn lower_expressions(
        &mut self,
        expressions: &[Expr],
        rounding: Rounding,
    ) -> LoweringResult<Vec<ScaledNode>> {
        expressions.iter().map(|expression| self.lower_expression(expression, rounding)).collect()
    }

    fn lower_to_nodes(&mut self, expressions: &[Expr], rounding: Rounding) -> LoweringResult<Vec<NodeId>> {
        expressions.iter().map(|expression| self.lower_to_node(expression, rounding)).collect()
    }

    fn wrap_node(&self, id: NodeId) -> ScaledNode {
        match self.graph.get_stage(id) {
            Stage::Row => ScaledNode { row: id, ..ScaledNode::from_constant(1.0) },
            _ => self.graph.as_constant(id).map_or(
                ScaledNode { scale: id, ..ScaledNode::from_constant(1.0) },
                ScaledNode::from_constant,
            ),
        }
    }

    fn apply_kernel(&mut self, kernel: Kernel, args: &[NodeId]) -> ScaledNode {
        let id = self.graph.apply_kernel(kernel, args);
        self.wrap_node(id)
    }

    fn build_coefficient(&mut self, value: ScaledNode) -> NodeId {
        if value.constant == 1.0 {
            return value.scale;
        }
        let constant = self.graph.insert_constant(value.constant);
        self.graph.multiply_nodes(constant, value.scale)
    }

    fn materialize_value(&mut self, value: ScaledNode) -> NodeId {
        match (self.build_coefficient(value), value.row) {
            (ONE, single) | (single, ONE) => single,
            (scale, row) => {
                self.graph.insert_node(Node::Linear(Linear { scale, ..self.graph.as_product(row) }))
            }
        }
    }

    fn build_sum(&mut self, mut terms: Vec<ScaledNode>) -> ScaledNode {
        if let [single] = terms[..] {
            return single;
        }
        terms.sort_by_key(|term| term.row);
        let (mut offset, mut rows) = (ZERO, Vec::with_capacity(terms.len()));
        for like_terms in terms.chunk_by(|a, b| a.row == b.row) {
            let scale = like_terms.iter().fold(ZERO, |sum, &term| {
                let coefficient = self.build_coefficient(term);
                self.graph.add_nodes(sum, coefficient)
            });
            match like_terms[0].row {
                ONE => offset = scale,
                row => rows.push((scale, row)),
            }
        }
        match rows[..] {
            [] => return self.wrap_node(offset),
            [(scale, row)] if offset == ZERO => {
                return ScaledNode { row, ..self.wrap_node(scale) };
            }
            _ => {}
        }
        // Each instruction adds a term or a product to the partial sum, which starts from a term that is no product.
        let simple_term_index = rows.iter().position(|&(_, row)| self.graph.as_product(row).b.is_none());
        let first = simple_term_index.filter(|_| rows.len() > 1).map(|index| rows.remove(index));
        let (mut other_scale, mut other) = first.map_or((ZERO, None), |(scale, row)| (scale, Some(row)));
        let mut sum = ZERO;
        for (scale, row) in rows {
            let linear = Linear { scale, other_scale, other, offset, ..self.graph.as_product(row) };
            sum = self.graph.insert_node(Node::Linear(linear));
            (other_scale, other, offset) = (ONE, Some(sum), ZERO);
        }
        self.wrap_node(sum)
    }

    fn build_product(&mut self, factors: &[ScaledNode]) -> ScaledNode {
        let constant = factors.iter().fold(Extended::ONE, |product, factor| product * factor.constant);
        let scale = factors.iter().fold(ONE, |scale, factor| self.graph.multiply_nodes(scale, factor.scale));
        let mut rows: Vec<NodeId> =
            factors.iter().map(|factor| factor.row).filter(|&row| row != ONE).collect();
        rows.sort_unstable();
        while rows.len() > 2 {
            // Among the leading factors, reuse a pair whose product is already in the graph.
            let mut pairs =
                (1..rows.len().min(MAX_PAIR_SEARCH_COUNT)).flat_map(|j| (0..j).map(move |i| (i, j)));
            let product = |i: NodeId, j: NodeId| Node::Linear(Linear::from_factors(i.min(j), Some(i.max(j))));
            let existing_pair = pairs.find(|&(i, j)| self.graph.contains_node(product(rows[i], rows[j])));
            let (i, j) = existing_pair.unwrap_or((0, 1));
            let other = rows.remove(j);
            rows[i] = self.graph.multiply_nodes(rows[i], other);
        }
        let row = rows.into_iter().fold(ONE, |a, b| self.graph.multiply_nodes(a, b));
        ScaledNode { constant, scale, row }
    }

    /// Lowers a product with a single division.
    fn lower_quotient(&mut self, factors: &[Expr]) -> LoweringResult {
        let (mut numerators, mut denominators) = (Vec::new(), Vec::new());
        for factor in factors {
            match factor.parts() {
                (Head::Number(constant), _)
                    if let (Some(numerator), Some(denominator)) =
                        (constant.numer().to_i32(), constant.denom().to_u32())
                        && !denominator.is_power_of_two() =>
                {
                    numerators.push(ScaledNode::from_constant(f64::from(numerator)));
                    denominators.push(ScaledNode::from_constant(f64::from(denominator)));
                }
                (Head::Pow, [base, exponent])
                    if let Some(exponent) = exponent.as_number()
                        && exponent.is_negative()
                        && !self.inputs.contains_key(factor) =>
                {
                    let base = self.lower_expression(base, Rounding::Exact)?;
                    denominators.push(self.build_power(
                        base,
                        ScaledNode::from_constant(-Extended::from_rational(exponent)),
                        Rounding::Exact,
                    ));
                }
                _ => numerators.push(self.lower_expression(factor, Rounding::Exact)?),
            }
        }
        if denominators.is_empty() {
            return Ok(self.build_product(&numerators));
        }
        let args = [numerators, denominators].map(|factors| {
            let product = self.build_product(&factors);
            self.materialize_value(product)
        });
        Ok(self.apply_kernel(Kernel::Divide, &args))
    }

    fn build_power(&mut self, base: ScaledNode, exponent: ScaledNode, rounding: Rounding) -> ScaledNode {
        let n = exponent.constant.to_f64();
        let is_constant = (exponent.scale, exponent.row) == (ONE, ONE);
        if is_constant && n.abs() <= MAX_INTEGER_POWER && (exponent.constant * 2.0).is_integer() {
            if n.fract() == 0.0 {
                return self.build_integer_power(base, n as i32);
            }
            let base = self.materialize_value(base);
            let root = self.apply_kernel(Kernel::Sqrt, &[base]);
            return self.build_integer_power(root, (2.0 * n) as i32);
        }
        let (a, b) = (self.materialize_value(base), self.materialize_value(exponent));
        if rounding == Rounding::Exact || (base.row, exponent.row) == (ONE, ONE) {
            return self.apply_kernel(Kernel::Power, &[a, b]);
        }
        let log = self.apply_kernel(Kernel::Call(Func::Log), &[a]);
        let product = self.build_product(&[exponent, log]);
        let product = self.materialize_value(product);
        self.apply_kernel(Kernel::PowerByLog, &[a, b, product])
    }

    fn build_integer_power(&mut self, base: ScaledNode, n: i32) -> ScaledNode {
        let [scale, row] = [base.scale, base.row].map(|mut id| {
            if n < 0 {
                id = self.graph.apply_kernel(Kernel::Reciprocal, &[id]);
            }
            let mut power = ONE;
            for bit in (0..u32::BITS - n.unsigned_abs().leading_zeros()).rev() {
                power = self.graph.multiply_nodes(power, power);
                if n.unsigned_abs() >> bit & 1 == 1 {
                    power = self.graph.multiply_nodes(power, id);
                }
            }
            power
        });
        ScaledNode { constant: base.constant.powi(n), scale, row }
    }

    fn lower_call(&mut self, func: Func, args: &[Expr], rounding: Rounding) -> LoweringResult {
        let has_discontinuity = is_discontinuous(Kernel::Call(func));
        let nodes = self.lower_to_nodes(args, if has_discontinuity { Rounding::Exact } else { rounding })?;
        if nodes.iter().all(|&id| self.graph.get_stage(id) == Stage::Prologue) {
            return Ok(self.apply_kernel(Kernel::Call(func), &nodes));
        }
        Ok(match func {
            Func::Sigmoid => {
                let (x, is_negated) = self.normalize_sign(&args[0], rounding)?;
                let decay = self.graph.apply_kernel(Kernel::ExpOfNegativeAbs, &[x]);
                let reciprocal = self.graph.apply_kernel(Kernel::ReciprocalOfOnePlus, &[decay]);
                self.apply_kernel(Kernel::Sigmoid { negated: is_negated }, &[x, decay, reciprocal])
            }
            Func::Softplus => {
                let (x, is_negated) = self.normalize_sign(&args[0], rounding)?;
                let decay = self.graph.apply_kernel(Kernel::ExpOfNegativeAbs, &[x]);
                let larger = self.apply_kernel(Kernel::Ramp { negated: is_negated }, &[x]);
                self.add_log1p(larger, decay)
            }
            Func::LogAddExp => {
                let (difference, _) =
                    self.normalize_sign(&(&args[0] - &args[1]), rounding).or_else(|_| {
                        // The subtraction flattened a sum that is an input.
                        let terms = vec![self.wrap_node(nodes[0]), self.negate_node(nodes[1])];
                        let difference = self.build_sum(terms);
                        Ok((self.materialize_value(difference), false))
                    })?;
                let decay = self.graph.apply_kernel(Kernel::ExpOfNegativeAbs, &[difference]);
                let larger = self.graph.apply_kernel(Kernel::Call(Func::Max), &nodes);
                let decay = self.graph.apply_kernel(Kernel::UnlessInfinite, &[decay, larger]);
                self.add_log1p(self.wrap_node(larger), decay)
            }
            Func::NormalPdf => {
                let (x, _) = self.normalize_sign(&args[0], rounding)?;
                ScaledNode {
                    constant: Extended::FRAC_1_SQRT_TAU,
                    ..self.apply_kernel(Kernel::Gaussian, &[x])
                }
            }
            Func::Phi | Func::LogPhi | Func::Mills => {
                let (x, _) = self.normalize_sign(&args[0], rounding)?;
                let tail = self.graph.apply_kernel(Kernel::ScaledTail, &[x]);
                let gaussian = self.graph.apply_kernel(Kernel::Gaussian, &[x]);
                let kernel = match func {
                    Func::Phi => Kernel::Phi,
                    Func::LogPhi => Kernel::LogPhi,
                    _ => Kernel::Mills,
                };
                self.apply_kernel(kernel, &[nodes[0], tail, gaussian])
            }
            _ => self.apply_kernel(Kernel::Call(func), &nodes),
        })
    }

    fn negate_node(&self, id: NodeId) -> ScaledNode {
        let value = self.wrap_node(id);
        ScaledNode { constant: -value.constant, ..value }
    }

    fn add_log1p(&mut self, value: ScaledNode, argument: NodeId) -> ScaledNode {
        let logarithm = self.apply_kernel(Kernel::Call(Func::Log1p), &[argument]);
        self.build_sum(vec![value, logarithm])
    }

    /// The node that `x` and −`x` share, and whether `x` is its negation.
    fn normalize_sign(&mut self, x: &Expr, rounding: Rounding) -> LoweringResult<(NodeId, bool)> {
        let terms = if self.inputs.contains_key(x) { std::slice::from_ref(x) } else { x.terms() };
        let mut terms = self.lower_expressions(terms, rounding)?;
        let leading = terms.iter().max_by_key(|term| (term.row, term.scale));
        let is_negated = leading.is_some_and(|term| term.constant < 0.0);
        if is_negated {
            terms.iter_mut().for_each(|term| term.constant = -term.constant);
        }
        let sum = self.build_sum(terms);
        Ok((self.materialize_value(sum), is_negated))
    }
}
