//! Converts expressions to layout trees: places the brackets, forms the fractions, and selects a symbol for
//! each name and function.

use num_traits::Signed;

use super::node::{Node, Separator};
use crate::algebra::{
    Expr, Head, Map, Name, Quotient, Reduction, ReductionDomain, Role, Set, format_decimal,
};
use crate::derivation::{Math, Sign};
use crate::math::Func;
use crate::syntax::to_greek_symbol;

/// The notation of one derivation, in which no symbol has two meanings.
#[derive(Clone, Debug)]
pub struct Notation {
    row_index: Name,
    /// The number of names that would be displayed as each (base, subscript) pair.
    spellings: Map<(String, String), usize>,
}

/// The row index in scope at a position in a formula.
#[derive(Clone, Copy)]
struct RowScope<'a> {
    index: Option<&'a str>,
    /// The number of enclosing sums over rows.
    depth: usize,
}

/// Splits `name` into a base and a subscript: `mu1` is μ and 1, and `price` has no subscript.
fn split_subscript(name: &str) -> (String, String) {
    let name = to_greek_symbol(name);
    let mut characters = name.chars();
    let (first, rest) = (characters.next().unwrap_or_default(), characters.as_str());
    let subscript = match rest.strip_prefix('_') {
        Some(word) if !word.is_empty() && word.chars().all(char::is_alphanumeric) => to_greek_symbol(word),
        None if rest.chars().all(|c| c.is_ascii_digit()) => rest.into(),
        _ => return (name, String::new()),
    };
    if first.is_alphabetic() { (first.into(), subscript) } else { (name, String::new()) }
}

impl Notation {
    /// Creates the notation for a derivation with `names` and the row index `row_index`.
    pub fn new(row_index: &str, names: impl IntoIterator<Item = Name>) -> Notation {
        let mut spellings = Map::default();
        for name in Set::from_iter(names) {
            *spellings.entry(split_subscript(&name)).or_default() += 1;
        }
        Notation { row_index: row_index.into(), spellings }
    }

    fn is_letter_free(&self, letter: &str) -> bool {
        !self.spellings.keys().any(|(taken, _)| taken == letter)
    }

    /// Returns a rule description, with `sigmoid` in place of σ if the model uses σ.
    pub(super) fn adapt_description(&self, text: &str) -> String {
        match text.contains("σ′(") && !self.is_letter_free("σ") {
            true => text.replace("σ′(", "sigmoid′(").replace("σ(", "sigmoid("),
            false => text.into(),
        }
    }

    pub(super) fn convert_term(&self, expr: &Expr) -> Node {
        self.convert_statement(expr, RowScope { index: Some(&self.row_index), depth: 0 })
    }

    pub(super) fn convert_math(&self, math: &Math) -> Node {
        let convert_all =
            |items: &[Math]| items.iter().map(|item| self.convert_math(item)).collect::<Vec<_>>();
        match math {
            Math::Term(expr) => self.convert_term(expr),
            Math::Column(expr) => self.convert_statement(expr, RowScope { index: None, depth: 0 }),
            Math::Letter(name) if &**name == "ell" => Node::Name("ℓ".into()),
            Math::Letter(name) => self.convert_name(name, false, None, vec![]),
            Math::Word(word) => Node::from_word(word),
            Math::Sign(_) => self.convert_row(std::slice::from_ref(math)),
            Math::Row(parts) => self.convert_row(parts),
            Math::Applied(function, arguments) => {
                self.convert_math(function).with_arguments(convert_all(arguments))
            }
            Math::Fenced(open, items, close) => {
                Node::from_list(convert_all(items)).with_delimiters(*open, *close)
            }
            Math::Fraction(above, below) => {
                self.convert_math(above).with_denominator(self.convert_math(below))
            }
            Math::Transpose(inner) => {
                bracket_base(self.convert_math(inner)).with_superscript(Node::Symbol('⊤'))
            }
            Math::Inverse(inner) => {
                bracket_base(self.convert_math(inner)).with_superscript(prepend_minus(Node::from_number(1)))
            }
            Math::Partial(function, variables) => build_partial_derivative(
                self.convert_math(function),
                variables.iter().map(|variable| self.convert_term(variable)).collect(),
            ),
        }
    }

    fn convert_row(&self, parts: &[Math]) -> Node {
        let is_operand = |index: Option<usize>| {
            index.and_then(|index| parts.get(index)).is_some_and(|part| !matches!(part, Math::Sign(_)))
        };
        let mut row: Vec<Node> = Vec::new();
        for (index, part) in parts.iter().enumerate() {
            let follows_operand = is_operand(index.checked_sub(1));
            let node = match part {
                Math::Sign(Sign::Minus) if !follows_operand => Node::Symbol('−'),
                Math::Sign(sign) => convert_sign(*sign),
                Math::Term(expr) | Math::Column(expr) => {
                    let previous = index.checked_sub(1).map(|previous| &parts[previous]);
                    let is_subtracted = matches!(previous, Some(Math::Sign(Sign::Minus)));
                    let is_added = matches!(previous, Some(Math::Sign(Sign::Plus)));
                    let is_factor = follows_operand || is_subtracted || is_operand(Some(index + 1));
                    let is_signed = expr.has_minus_sign() && (follows_operand || is_subtracted || is_added);
                    if expr.is_sum() && is_factor || is_signed {
                        self.convert_math(part).with_parentheses()
                    } else {
                        self.convert_math(part)
                    }
                }
                _ => self.convert_math(part),
            };
            if follows_operand && is_operand(Some(index)) {
                row.push(match (&parts[index - 1], part) {
                    (Math::Word(word), _) if &**word == "log" => Separator::Apply.into(),
                    (Math::Word(_) | Math::Letter(_), Math::Fenced('[', ..)) => {
                        Separator::Juxtaposition.into()
                    }
                    (Math::Word(_), _) | (_, Math::Word(_)) => Separator::Space.into(),
                    (Math::Transpose(_), _) | (Math::Letter(_), Math::Letter(_)) => {
                        Separator::Juxtaposition.into()
                    }
                    _ => select_separator(&row[row.len() - 1], &node).into(),
                });
            }
            row.push(node);
        }
        Node::from_items(row)
    }

    fn convert_name(&self, name: &str, has_hat: bool, row: Option<&str>, indices: Vec<Node>) -> Node {
        let mut spelling = split_subscript(name);
        if self.spellings.get(&spelling).is_some_and(|count| *count > 1) {
            spelling = (name.into(), String::new());
        }
        let (letter, subscript_text) = spelling;
        let letter = if has_hat { Node::Hat(Node::Name(letter).into()) } else { Node::Name(letter) };
        let mut subscripts: Vec<Node> =
            row.map(|row| Node::Name(row.into())).into_iter().chain(indices).collect();
        match subscript_text.chars().count() {
            0 => {}
            _ if subscript_text.chars().all(|c| c.is_ascii_digit()) => {
                subscripts.insert(usize::from(row.is_some()), Node::Number(subscript_text))
            }
            length => {
                let comma = (!subscripts.is_empty()).then_some(Node::Symbol(','));
                subscripts.splice(
                    ..0,
                    [if length == 1 { Node::Name(subscript_text) } else { Node::Word(subscript_text) }]
                        .into_iter()
                        .chain(comma),
                );
            }
        }
        if subscripts.is_empty() { letter } else { letter.with_subscript(Node::from_items(subscripts)) }
    }

    /// Converts `expr`, showing a comparison as a statement instead of an indicator.
    fn convert_statement(&self, expr: &Expr, row_scope: RowScope) -> Node {
        let (Head::Call(func), args) = expr.parts() else { return self.convert_value(expr, row_scope) };
        let convert_clause = |part: &Expr| match part.head() {
            Head::Call(inner @ (Func::And | Func::Or)) if inner != func => {
                self.convert_statement(part, row_scope).with_parentheses()
            }
            _ => self.convert_condition(part, row_scope),
        };
        let build_relation = |a, sign, b| {
            self.convert_value(a, row_scope)
                .join_with(Separator::Relation(sign), self.convert_value(b, row_scope))
        };
        match (func, args) {
            (Func::Less, [a, b]) if a.as_number().is_some() => build_relation(b, '>', a),
            (Func::LessEqual, [a, b]) if a.as_number().is_some() => build_relation(b, '≥', a),
            (Func::Less, [a, b]) => build_relation(a, '<', b),
            (Func::LessEqual, [a, b]) => build_relation(a, '≤', b),
            (Func::Equal, [a, b]) => build_relation(a, '=', b),
            (Func::NotEqual, [a, b]) => build_relation(a, '≠', b),
            (Func::Not, [a]) => Node::from_word("not").join_with(Separator::Space, convert_clause(a)),
            (Func::And | Func::Or, [a, b]) => Node::from_separated(
                [convert_clause(a), Node::from_word(func.get_name()), convert_clause(b)],
                Separator::Space,
            ),
            _ => self.convert_value(expr, row_scope),
        }
    }

    fn convert_condition(&self, expr: &Expr, row_scope: RowScope) -> Node {
        match expr.is_condition() {
            true => self.convert_statement(expr, row_scope),
            false => {
                self.convert_value(expr, row_scope).join_with(Separator::Relation('≠'), Node::from_number(0))
            }
        }
    }

    fn convert_value(&self, expr: &Expr, row_scope: RowScope) -> Node {
        let convert_all =
            |args: &[Expr]| args.iter().map(|arg| self.convert_value(arg, row_scope)).collect::<Vec<_>>();
        let row = row_scope.index.filter(|_| expr.varies_by_row());
        match expr.parts() {
            (Head::Number(value), _) if value.is_integer() && !value.is_negative() => {
                Node::from_number(value)
            }
            (Head::Number(value), _)
                if let Some(digits) = format_decimal(value).filter(|_| value.is_positive()) =>
            {
                Node::Number(digits)
            }
            (Head::Pi, _) if self.spellings.contains_key(&("π".to_string(), String::new())) => {
                Node::from_word("pi")
            }
            (Head::Pi, _) => Node::Name("π".into()),
            (Head::Symbol(symbol), _) if symbol.role == Role::Text => {
                Node::Word(format!("“{}”", symbol.name))
            }
            (Head::Symbol(symbol), indices) => {
                self.convert_name(&symbol.name, symbol.role == Role::Estimate, row, convert_all(indices))
            }
            (Head::Index(name), _) => Node::Name(name.to_string()),
            (Head::Definition(name), args) => self.convert_name(name, false, row, convert_all(&args[1..])),
            (Head::Add, terms) => Node::from_items(terms.iter().enumerate().map(|(index, term)| {
                let quotient = term.as_quotient();
                match index {
                    0 => self.convert_value(term, row_scope),
                    _ => Node::from_items([
                        Separator::Term(if quotient.is_negative { '−' } else { '+' }).into(),
                        self.convert_magnitude(&quotient, row_scope),
                    ]),
                }
            })),
            (Head::Pow, [base, power]) if *power == Expr::from_ratio(1, 2) => {
                Node::Root(self.convert_value(base, row_scope).into())
            }
            (Head::Pow, [base, power]) if !power.as_number().is_some_and(Signed::is_negative) => {
                bracket_base(self.convert_value(base, row_scope))
                    .with_superscript(self.convert_value(power, row_scope))
            }
            (Head::Number(_) | Head::Mul | Head::Pow, _) => {
                let quotient = expr.as_quotient();
                let magnitude = self.convert_magnitude(&quotient, row_scope);
                if quotient.is_negative { prepend_minus(magnitude) } else { magnitude }
            }
            (Head::Call(_), _) if expr.is_condition() => Node::from_items([
                Node::Symbol('𝟏'),
                self.convert_statement(expr, row_scope).with_delimiters('[', ']'),
            ]),
            (Head::Call(Func::If), _) => self.convert_cases(expr, row_scope),
            (Head::Call(func), args) => self.convert_call(*func, args, convert_all(args)),
            (Head::Partial(func, orders), args) => {
                let nonzero_orders = orders.iter().zip(1..).filter(|(order, _)| **order > 0);
                let signs = nonzero_orders.map(|(order, index)| {
                    raise_to_power(
                        Node::Symbol('∂').with_subscript(Node::from_number(index)),
                        usize::from(*order),
                    )
                });
                Node::from_items(
                    signs.chain([Node::from_word(func.get_name()).with_arguments(convert_all(args))]),
                )
            }
            (Head::Dot, args) => {
                let left =
                    bracket_base(self.convert_value(&args[0], row_scope)).with_superscript(Node::Symbol('⊤'));
                left.join_with(Separator::Juxtaposition, self.convert_factor(&args[1], row_scope))
            }
            (Head::Reduce(reduction, over), body) => {
                self.convert_reduction(*reduction, over, &body[0], row_scope)
            }
            (Head::Diff, _) => {
                let (mut body, mut variables) = (expr, Vec::new());
                while let (Head::Diff, [inner, variable]) = body.parts() {
                    variables.insert(0, self.convert_value(variable, row_scope));
                    body = inner;
                }
                match self.convert_value(body, row_scope) {
                    name if body.name().is_some() => build_partial_derivative(name, variables),
                    other => build_partial_derivative(Node::EMPTY, variables)
                        .join_with(Separator::Apply, bracket_operand(other, true)),
                }
            }
        }
    }

    fn convert_factor(&self, expr: &Expr, row_scope: RowScope) -> Node {
        if expr.is_sum() {
            self.convert_value(expr, row_scope).with_parentheses()
        } else {
            self.convert_value(expr, row_scope)
        }
    }

    /// Converts a product without its sign. Sums over rows and other large factors follow the fraction.
    fn convert_magnitude(
        &self,
        Quotient { numerator: above, denominator: below, .. }: &Quotient,
        row_scope: RowScope,
    ) -> Node {
        let is_operator = |expr: &Expr| matches!(expr.head(), Head::Reduce(..) | Head::Diff);
        let contains_visible =
            |expr: &Expr, test: &dyn Fn(&Expr) -> bool| expr.list_visible_subterms().iter().any(test);
        let is_exp = |expr: &Expr| expr.as_call(Func::Exp).is_some();
        let is_fraction = |expr: &Expr| !expr.as_quotient().denominator.is_empty();
        let is_ratio_of_sums = below.iter().any(|expr| contains_visible(expr, &is_operator));
        let follows_fraction = |expr: &Expr| match expr.head() {
            Head::Diff => true,
            _ if is_ratio_of_sums => false,
            Head::Reduce(..) | Head::Call(Func::If) => true,
            _ if below.is_empty() => false,
            Head::Call(Func::Exp) => !below.iter().any(|expr| contains_visible(expr, &is_exp)),
            Head::Call(Func::Log) => below.iter().all(|expr| expr.as_number().is_some()),
            _ => contains_visible(expr, &is_fraction),
        };
        let (mut trailing, above): (Vec<_>, Vec<_>) = above.iter().cloned().partition(follows_fraction);
        // A case list has no closing brace, so it must be the last factor.
        trailing.sort_by_key(|expr| (expr.as_call(Func::If).is_some(), is_operator(expr)));
        let factors = |factors: &[Expr]| {
            factors.iter().map(|expr| self.convert_factor(expr, row_scope)).collect::<Vec<_>>()
        };
        let convert_side = |factors_of_side: &[Expr]| {
            if let [only] = factors_of_side {
                self.convert_value(only, row_scope)
            } else {
                build_product(factors(factors_of_side))
            }
        };
        let first = if below.is_empty() {
            factors(&above)
        } else {
            vec![convert_side(&above).with_denominator(convert_side(below))]
        };
        build_product([first, factors(&trailing)].concat())
    }

    fn convert_reduction(
        &self,
        reduction: Reduction,
        over: &ReductionDomain,
        body: &Expr,
        row_scope: RowScope,
    ) -> Node {
        let (index, row_scope) = match over {
            ReductionDomain::Entries { index, .. } => (&**index, row_scope),
            ReductionDomain::Rows => {
                let spare_letters = ["r", "s", "t", "u", "v", "m"]
                    .into_iter()
                    .filter(|letter| self.is_letter_free(letter) && !body.has_index(letter));
                let mut letters = std::iter::once(&*self.row_index)
                    .chain(spare_letters.filter(|letter| **letter != *self.row_index));
                let index = letters.nth(row_scope.depth).unwrap_or(&self.row_index);
                (index, RowScope { index: Some(index), depth: row_scope.depth + 1 })
            }
        };
        let sign = match reduction {
            Reduction::Sum => Node::LargeOperator('∑'),
            Reduction::Product => Node::LargeOperator('∏'),
            Reduction::Max => Node::from_word("max"),
            Reduction::Min => Node::from_word("min"),
            Reduction::Median => Node::from_word("median"),
        };
        sign.with_subscript(Node::Name(index.into()))
            .join_with(Separator::Apply, bracket_operand(self.convert_value(body, row_scope), false))
    }

    fn convert_cases(&self, mut expr: &Expr, row_scope: RowScope) -> Node {
        let mut cases = Vec::new();
        while let Some([test, then, otherwise]) = expr.as_call(Func::If) {
            cases.push((
                self.convert_value(then, row_scope),
                Node::from_word("if").join_with(Separator::Space, self.convert_condition(test, row_scope)),
            ));
            expr = otherwise;
        }
        cases.push((self.convert_value(expr, row_scope), Node::from_word("otherwise")));
        Node::Cases(cases)
    }

    fn convert_call(&self, func: Func, args: &[Expr], mut nodes: Vec<Node>) -> Node {
        let get_free_symbol = |get_free_symbol: &str| {
            self.is_letter_free(get_free_symbol).then(|| Node::Name(get_free_symbol.into()))
        };
        let log = |argument: Node| Node::from_word("log").join_with(Separator::Apply, argument);
        let is_atomic = |expr: &Expr| expr.name().is_some() || expr.as_integer().is_some_and(|n| n >= 0);
        let is_single =
            |node: &Node| node.list_separators().count() == 0 && !matches!(node, Node::Fraction(..));
        let first = &args[0];
        match func {
            Func::Abs => nodes.remove(0).with_delimiters('|', '|'),
            Func::Floor => nodes.remove(0).with_delimiters('⌊', '⌋'),
            Func::Choose => Node::Binomial(nodes.remove(0).into(), nodes.remove(0).into()),
            Func::Factorial if is_atomic(first) => Node::from_items([nodes.remove(0), Node::Symbol('!')]),
            Func::Factorial => Node::from_items([nodes.remove(0).with_parentheses(), Node::Symbol('!')]),
            Func::Exp
                if first.factors().len() <= 3
                    && first
                        .factors()
                        .iter()
                        .all(|expr| expr.name().is_some() || expr.as_integer().is_some()) =>
            {
                get_free_symbol("e").map_or(Node::from_word("exp").with_arguments(nodes.clone()), |expr| {
                    expr.with_superscript(nodes.remove(0))
                })
            }
            Func::Log if matches!(first.head(), Head::Reduce(..)) => log(nodes.remove(0)),
            Func::Log if is_single(&nodes[0]) && !first.has_minus_sign() => log(nodes.remove(0)),
            Func::Sigmoid if let Some(sigma) = get_free_symbol("σ") => sigma.with_arguments(nodes),
            Func::Gamma if let Some(gamma) = get_free_symbol("Γ") => gamma.with_arguments(nodes),
            Func::Lgamma if let Some(gamma) = get_free_symbol("Γ") => log(gamma.with_arguments(nodes)),
            Func::Lbeta if let Some(beta) = get_free_symbol("B") => log(beta.with_arguments(nodes)),
            Func::Digamma if let Some(psi) = get_free_symbol("ψ") => psi.with_arguments(nodes),
            Func::Trigamma if let Some(psi) = get_free_symbol("ψ") => {
                Node::from_items([psi, Node::Symbol('′')]).with_arguments(nodes)
            }
            Func::Polygamma if let Some(psi) = get_free_symbol("ψ") => {
                psi.with_superscript(nodes.remove(0).with_parentheses()).with_arguments(nodes)
            }
            Func::Phi if let Some(phi) = get_free_symbol("Φ") => phi.with_arguments(nodes),
            Func::LogPhi if let Some(phi) = get_free_symbol("Φ") => log(phi.with_arguments(nodes)),
            Func::NormalPdf if let Some(phi) = get_free_symbol("φ") => phi.with_arguments(nodes),
            Func::Besseli
                if let Some(i) =
                    get_free_symbol("I").filter(|_| is_atomic(first) && !first.varies_by_row()) =>
            {
                i.with_subscript(nodes.remove(0)).with_arguments(nodes)
            }
            _ => Node::from_word(func.get_name()).with_arguments(nodes),
        }
    }
}

fn convert_sign(sign: Sign) -> Node {
    Node::Separator(match sign {
        Sign::Nabla => return Node::Symbol('∇'),
        Sign::Comma => Separator::Statement,
        Sign::Plus => Separator::Term('+'),
        Sign::Minus => Separator::Term('−'),
        Sign::Equals => Separator::Relation('='),
        Sign::ApproximatelyEquals => Separator::Relation('≈'),
        Sign::Assign => Separator::Relation('←'),
        Sign::DistributedAs => Separator::Relation('∼'),
        Sign::In => Separator::Relation('∈'),
        Sign::Less => Separator::Relation('<'),
        Sign::LessEqual => Separator::Relation('≤'),
        Sign::Greater => Separator::Relation('>'),
        Sign::GreaterEqual => Separator::Relation('≥'),
        Sign::Given => Separator::Relation('∣'),
    })
}

fn prepend_minus(node: Node) -> Node {
    Node::from_items([Node::Symbol('−'), node])
}

fn raise_to_power(node: Node, power: usize) -> Node {
    if power == 1 { node } else { node.with_superscript(Node::from_number(power)) }
}

/// ∂²f/∂a∂b, or ∂²f/∂a² where the variables are the same.
fn build_partial_derivative(function: Node, variables: Vec<Node>) -> Node {
    let above = Node::from_items([raise_to_power(Node::Symbol('∂'), variables.len()), function]);
    let runs = variables.chunk_by(PartialEq::eq);
    above.with_denominator(Node::from_items(
        runs.flat_map(|run| [Node::Symbol('∂'), raise_to_power(run[0].clone(), run.len())]),
    ))
}

/// Parenthesises `node` unless a superscript would unambiguously apply to all of it.
fn bracket_base(node: Node) -> Node {
    match node.get_items() {
        [
            Node::Name(_)
            | Node::Number(_)
            | Node::Hat(_)
            | Node::Fenced(..)
            | Node::Script { upper: None, .. },
        ] => node,
        [Node::Name(_) | Node::Word(_), Node::Fenced('(', ..)] => node,
        _ => node.with_parentheses(),
    }
}

/// Brackets the operand of ∑ or ∂/∂θ if it has several terms or a sign. The brackets are square, except
/// around a simple difference such as y − μ.
fn bracket_operand(node: Node, brackets_products: bool) -> Node {
    let term_count =
        1 + node.list_separators().filter(|separator| matches!(separator, Separator::Term(_))).count();
    let has_sign = node.get_items().first() == Some(&Node::Symbol('−'));
    let is_simple = !node
        .get_items()
        .iter()
        .any(|item| item.is_tall() || matches!(item, Node::Fenced(..) | Node::Word(_)));
    match term_count {
        2 if is_simple => node.with_parentheses(),
        1 if !(has_sign || brackets_products && node.list_separators().any(Separator::is_product)) => node,
        _ => node.with_delimiters('[', ']'),
    }
}

fn build_product(factors: Vec<Node>) -> Node {
    let count = factors.len();
    let mut row: Vec<Node> = Vec::new();
    for (index, factor) in factors.into_iter().enumerate() {
        // Without brackets, `log y x` and `∑ y ∑ x` would each parse as one operator applied to the rest.
        let factor = match factor.get_items() {
            _ if index + 1 == count || !factor.is_open_ended() => factor,
            [
                log @ Node::Word(_),
                Node::Separator(Separator::Apply),
                argument @ (Node::Name(_) | Node::Number(_) | Node::Script { .. }),
            ] => log.clone().with_arguments([argument.clone()]),
            _ => factor.with_parentheses(),
        };
        row.extend(row.last().map(|left| select_separator(left, &factor).into()));
        row.push(factor);
    }
    if row.is_empty() { Node::from_number(1) } else { Node::from_items(row) }
}

/// Returns the base name of `node`, without accents and scripts.
fn get_base_name(node: &Node) -> Option<&str> {
    match node {
        Node::Name(name) => Some(name),
        Node::Hat(base) | Node::Script { base, .. } => get_base_name(base),
        _ => None,
    }
}

/// Selects the separator between two adjacent factors.
fn select_separator(left: &Node, right: &Node) -> Separator {
    let (Some(last), Some(next)) = (left.get_items().last(), right.get_items().first()) else {
        return Separator::Juxtaposition;
    };
    let is_long = |node| get_base_name(node).is_some_and(|name| name.chars().count() > 1);
    let is_number = |node: &Node| matches!(node, Node::Number(_) | Node::Symbol('𝟏'));
    let is_letter = get_base_name(next).is_some() && right.get_items().len() == 1;
    match (last, next) {
        (_, Node::Number(_)) | (Node::Number(_), Node::Fraction(..) | Node::Symbol('𝟏')) => Separator::Dot,
        (_, Node::Script { base, .. }) if is_number(base) => Separator::Dot,
        _ if is_long(last) && (is_letter || matches!(next, Node::Fenced(..))) => Separator::Dot,
        (Node::Name(_) | Node::Script { .. } | Node::Hat(_), _) if is_long(next) => Separator::Dot,
        _ if is_long(next) => Separator::ThinSpace,
        (Node::Number(_), _) if is_letter => Separator::Juxtaposition,
        (Node::Name(name), _)
            if is_letter && !(name.is_ascii() && get_base_name(next).is_some_and(str::is_ascii)) =>
        {
            Separator::Juxtaposition
        }
        (Node::Number(_) | Node::Script { upper: None, .. } | Node::Fenced(..), Node::Fenced('(', ..))
            if left.get_items().len() == 1 =>
        {
            Separator::Juxtaposition
        }
        _ => Separator::ThinSpace,
    }
}
