//! Vectors in formulas. A vector is read as its general entry, with a placeholder for the index, so
//! that functions and operators act entry by entry until a sum, a product or `dot` binds it.
//! The axis of a written list is named by its length, and is unrolled at once.

use super::resolver::{Context, Lowered, NameResolver, Scope};
use crate::algebra::{AstReader, Expr, Head, Name, Reduction, ReductionDomain, Role, expect_arguments};
use crate::math::Func;
use crate::syntax::{Argument, Ast, AstKind, Diagnostic, Identifier, Span};

const MAX_LIST_LENGTH: usize = 100;

pub fn build_placeholder(axis: &str) -> Expr {
    Expr::new_index(format!("#{axis}"))
}

/// The axes along which `expr` is still a vector.
pub fn get_vector_axes(expr: &Expr) -> Vec<Name> {
    expr.free_indices().iter().filter_map(|index| index.strip_prefix('#')).map(Name::from).collect()
}

/// `expr` with a placeholder for each free index.
pub fn generalize_indices(expr: &Expr) -> Expr {
    expr.free_indices().iter().fold(expr.clone(), |general, index| match expr.find_axis(index) {
        Some(axis) => general.with_index(index, &build_placeholder(&axis)),
        None => general,
    })
}

/// The entry of `expr` at `index` along `axis`.
pub fn get_entry_along(expr: &Expr, axis: &str, index: &Expr) -> Expr {
    expr.with_index(&format!("#{axis}"), index)
}

/// `dot` of a parameter's last axis with a data vector, where `a` and `b` are their general entries.
fn match_dot_product(a: &Expr, b: &Expr) -> Option<Expr> {
    let (left_symbol, right_symbol) = (a.as_symbol()?, b.as_symbol()?);
    let axis = right_symbol.axes.last()?;
    let fits = left_symbol.role == Role::Parameter
        && right_symbol.role == Role::Data
        && left_symbol.axes.last() == Some(axis);
    let whole = |expr: &Expr| {
        Some(Expr::from_parts(
            expr.head().clone(),
            expr.args().strip_suffix(&[build_placeholder(axis)])?.to_vec(),
        ))
    };
    Some(Expr::dot(&whole(a)?, &whole(b)?)).filter(|_| fits)
}

/// `W * x` is a matrix times a vector, not a product entry by entry.
pub fn contract_matrix(product: &Expr) -> Expr {
    let matrices =
        product.factors().iter().filter(|factor| factor.as_symbol().is_some() && factor.args().len() == 2);
    let mut pairs = matrices.flat_map(|matrix| product.factors().iter().map(move |vector| (matrix, vector)));
    let found = pairs
        .find_map(|(matrix, vector)| Some(product / matrix / vector * match_dot_product(matrix, vector)?));
    found.unwrap_or_else(|| product.clone())
}

impl Scope {
    /// `expr` with the usual letter for each placeholder: `j` for entries and `k` for classes.
    pub fn with_letters(&self, expr: &Expr) -> Expr {
        get_vector_axes(expr).iter().fold(expr.clone(), |expr, axis| {
            get_entry_along(
                &expr,
                axis,
                &Expr::new_index(self.indices.entries[usize::from(self.classes.contains(axis))].clone()),
            )
        })
    }

    /// The sum or product of a vector's entries along `axis`.
    pub fn reduce(&self, expr: &Expr, reduction: Reduction, axis: &Name) -> Expr {
        self.reduce_by(expr, reduction, axis, 0)
    }

    fn reduce_by(&self, expr: &Expr, reduction: Reduction, axis: &Name, skip: usize) -> Expr {
        if let Ok(length) = axis.parse::<i64>() {
            let entries =
                (0..length).map(|position| get_entry_along(expr, axis, &Expr::from_integer(position)));
            return if reduction == Reduction::Sum {
                Expr::from_terms(entries)
            } else {
                Expr::from_factors(entries)
            };
        }
        let preferred = if self.classes.contains(axis) {
            &self.indices.classes[skip..]
        } else {
            &self.indices.entries[..]
        };
        let numbered = (1..).map(|number| Name::from(format!("{}{number}", preferred[0])));
        let index = preferred
            .iter()
            .cloned()
            .chain(numbered)
            .find(|index| !expr.contains(&Expr::new_index(index.clone())));
        let index = index.unwrap_or_default();
        get_entry_along(expr, axis, &Expr::new_index(index.clone()))
            .to_reduction(reduction, ReductionDomain::Entries { index, axis: axis.clone() })
    }
}

fn get_single_axis(expr: &Expr, span: &Span) -> Lowered<Name> {
    match &get_vector_axes(expr)[..] {
        [axis] => Ok(axis.clone()),
        [] => Err(Diagnostic::new(span, "this is a single number, where a vector is needed")),
        axes => Err(Diagnostic::new(
            span,
            format!("this runs over `{}` at once; one vector is needed", axes.join("` and `")),
        )),
    }
}

impl NameResolver {
    pub fn expect_scalar(&self, expr: &Expr, ast: &Ast) -> Lowered<()> {
        let Some(index) = expr.free_indices().pop() else { return Ok(()) };
        let message = match index.strip_prefix('#') {
            Some(axis) if axis.parse::<usize>().is_ok() => {
                "this is a list, where one number is needed".into()
            }
            Some(axis) => format!("this has a value for each entry of `{axis}`, where one number is needed"),
            None => format!("nothing sums over the index `{index}` here"),
        };
        Err(Diagnostic::new(&ast.span, message)
            .with_help("combine the entries, as `dot(theta, x)` or `sum(theta^2)` does"))
    }

    /// `dot`, `softmax`, and the sums, products and extremes over entries or rows.
    pub fn read_vector_function(&mut self, name: &Identifier, args: &[Argument]) -> Lowered<Option<Expr>> {
        let reduction = match (&*name.text, args.len()) {
            ("dot", _) => return self.read_dot(name, args).map(Some),
            ("softmax", _) => {
                let scores = self.read_arguments(name, args, 1)?.remove(0).exp();
                let axis = get_single_axis(&scores, &args[0].value.span)?;
                return Ok(Some(&scores / self.scope.reduce_by(&scores, Reduction::Sum, &axis, 1)));
            }
            ("sum", _) => Reduction::Sum,
            ("prod", _) => Reduction::Product,
            ("max", 1) => Reduction::Max,
            ("min", 1) => Reduction::Min,
            ("median" | "mean", 1) => Reduction::Median,
            _ => return Ok(None),
        };
        if let [body, index] = args {
            return self.reduce_by_index(reduction, &body.value, &index.value).map(Some);
        }
        let body = self.read_arguments(name, args, 1)?.remove(0);
        let is_arithmetic = matches!(reduction, Reduction::Sum | Reduction::Product);
        let axes = get_vector_axes(&body);
        let over_rows =
            self.context == Context::Claim && !self.in_library && (body.varies_by_row() || axes.is_empty());
        match &*name.text {
            "mean" if over_rows => Ok(Some(body.sum_over_rows() / &self.scope.rows)),
            _ if over_rows => Ok(Some(body.to_reduction(reduction, ReductionDomain::Rows))),
            _ if is_arithmetic && !axes.is_empty() => {
                Ok(Some(axes.iter().fold(body, |expr, axis| self.scope.reduce(&expr, reduction, axis))))
            }
            text => {
                Err(Diagnostic::new(&name.span, format!("`{text}` cannot run over the rows inside a model"))
                    .with_help("a model describes one row; the product over rows is implied"))
            }
        }
    }

    fn read_dot(&mut self, name: &Identifier, args: &[Argument]) -> Lowered<Expr> {
        expect_arguments(name, args, 2)?;
        let (a, b) = (self.read_expr(&args[0].value)?, self.read_expr(&args[1].value)?);
        if let Some(dot) = match_dot_product(&a, &b).or_else(|| match_dot_product(&b, &a)) {
            return Ok(dot);
        }
        let (left, right) =
            (get_single_axis(&a, &args[0].value.span)?, get_single_axis(&b, &args[1].value.span)?);
        if left != right {
            let message = format!(
                "`dot` needs two vectors with the same entries, but these run over `{left}` and `{right}`"
            );
            return Err(Diagnostic::new(&name.span, message));
        }
        Ok(self.scope.reduce(&(a * b), Reduction::Sum, &left))
    }

    fn reduce_by_index(&mut self, reduction: Reduction, body: &Ast, index: &Ast) -> Lowered<Expr> {
        let AstKind::Name(letter) = &index.kind else {
            return Err(Diagnostic::new(
                &index.span,
                "the second argument names an index, as in `sum(theta[k]^2, k)`",
            ));
        };
        let outer = self.locals.clone();
        self.locals.insert(letter.clone(), Expr::new_index(letter.clone()));
        let expr = self.read_expr(body);
        self.locals = outer;
        let expr = expr?;
        let axis = expr.find_axis(letter).ok_or_else(|| {
            Diagnostic::new(&index.span, format!("no vector here has the index `{letter}`"))
        })?;
        Ok(expr.to_reduction(reduction, ReductionDomain::Entries { index: letter.clone(), axis }))
    }

    pub fn read_entry(&mut self, name: &Identifier, indices: &[Ast]) -> Lowered<Expr> {
        let mut expr = self.value(name)?;
        let axes = get_vector_axes(&expr);
        if indices.is_empty() || indices.len() > axes.len() {
            let message = format!("`{}` has {} indices, not {}", name.text, axes.len(), indices.len());
            return Err(Diagnostic::new(&name.span, message));
        }
        for (axis, ast) in axes.iter().zip(indices) {
            let index = match &ast.kind {
                AstKind::Name(letter) if let Some(index) = self.locals.get(letter) => Some(index.clone()),
                AstKind::Name(letter)
                    if self.context == Context::Claim && !self.scope.values.contains_key(letter) =>
                {
                    Some(Expr::new_index(letter.clone())).filter(|_| letter.chars().count() <= 2)
                }
                _ => None,
            };
            let Some(index) = index.filter(|index| matches!(index.head(), Head::Index(_))) else {
                let help = "sum over it, as in `sum(theta[k]^2, k)`; to single out one entry, declare it as a scalar";
                return Err(
                    Diagnostic::new(&ast.span, "an entry is chosen by an index letter").with_help(help)
                );
            };
            expr = get_entry_along(&expr, axis, &index);
        }
        Ok(expr)
    }

    pub fn read_list(&mut self, ast: &Ast, items: &[Ast]) -> Lowered<Expr> {
        if items.is_empty() || items.len() > MAX_LIST_LENGTH {
            return Err(Diagnostic::new(&ast.span, format!("a list has from 1 to {MAX_LIST_LENGTH} items")));
        }
        let index = build_placeholder(&items.len().to_string());
        let mut values = items.iter().map(|item| self.read_scalar(item)).collect::<Lowered<Vec<_>>>()?;
        let mut list = values.remove(items.len() - 1);
        for (position, value) in values.into_iter().enumerate().rev() {
            let is_here = index.apply_binary(Func::Equal, &Expr::from_integer(position as i64));
            // Equal adjacent items would fold the conditional, and with it the list's length.
            list = Expr::new_conditional(is_here, value, list);
        }
        Ok(list)
    }
}
