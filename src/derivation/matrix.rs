//! Matrix notation for sums over rows whose factors include the entries of a data vector.

use super::context::{DerivationContext, join_list, replace_by_estimates};
use super::document::{prose, row};
use super::sign::infer_range;
use super::sums::has_row_sum;
use super::{Line, Math, RichText, Sign};
use crate::algebra::{
    Expr, Head, Name, Role, compute_derivative, distribute_sums, extract_row_term, normalize_display_order,
};
use crate::math::Func;

/// `scale · ∑ weight · x[j] …`, plus the terms outside the sum.
pub struct DesignSum {
    pub scale: Expr,
    pub weight: Expr,
    pub vector: Name,
    pub outside: Expr,
}

fn is_data_entry(expr: &Expr) -> bool {
    expr.as_symbol().is_some() && expr.varies_by_row() && expr.args().len() == 1
}

/// Returns `matrix` multiplied by the scalar `scale`.
pub fn scale_matrix(scale: &Expr, matrix: Math) -> Math {
    let magnitude = if scale.has_minus_sign() { -scale } else { scale.clone() };
    let sign = scale.has_minus_sign().then_some(Math::Sign(Sign::Minus));
    Math::Row(
        sign.into_iter()
            .chain((!magnitude.is_one()).then(|| Math::Column(normalize_display_order(&magnitude))))
            .chain([matrix])
            .collect(),
    )
}

/// Returns `statement` followed by `definitions`, separated by commas.
pub fn append_definitions(statement: Math, definitions: impl IntoIterator<Item = Math>) -> Math {
    definitions.into_iter().fold(statement, |statement, definition| row![statement, Sign::Comma, definition])
}

fn add_scaled(first: Math, scale: &Expr, second: Math) -> Math {
    match scale {
        _ if scale.is_zero() => first,
        _ if scale.has_minus_sign() => row![first, Sign::Minus, scale_matrix(&-scale, second)],
        _ => row![first, Sign::Plus, scale_matrix(scale, second)],
    }
}

impl DerivationContext<'_> {
    /// Matches `expr` as one sum over rows whose factors include `count` entries of one data vector.
    pub fn match_design_sum(&self, expr: &Expr, count: usize) -> Option<DesignSum> {
        let (sum, outside) = distribute_sums(expr, &has_row_sum, 1).split_terms(has_row_sum);
        let (sum, scale) = sum.split_factors(has_row_sum);
        let (entries, weight) = sum.as_row_sum()?.split_factors(|factor| self.is_design_entry(factor));
        let vector = entries.factors()[0].name()?.clone();
        let is_single_vector = entries.factors().len() == count
            && entries.factors().iter().all(|entry| entry.name() == Some(&vector));
        let has_index =
            entries.free_indices().iter().any(|index| weight.has_index(index) || scale.has_index(index));
        let weight = self.model.weight.iter().fold(weight, |weight, row_weight| row_weight * weight);
        (is_single_vector && !has_index).then_some(DesignSum { scale, weight, vector, outside })
    }

    fn get_design_symbol(&mut self, vector: &str) -> Math {
        let vectors = self
            .model
            .data
            .iter()
            .filter(|data| data.symbol.as_symbol().is_some_and(|symbol| !symbol.axes.is_empty()));
        let index = vectors
            .filter(|data| !self.assumptions.is_class(&data.name))
            .position(|data| *data.name == *vector);
        self.get_symbol(["X D A", "Z B E", "U V M"][index.unwrap_or(0).min(2)])
    }

    /// States that the design matrix of `vector` has full rank, on the rows of nonzero weight if a weight may be 0.
    pub fn describe_full_rank(&self, vector: &Name, is_weight_nonzero: bool) -> RichText {
        let symbol = self
            .model
            .data
            .iter()
            .filter(|data| data.name == *vector)
            .map(|data| Math::Column(data.symbol.clone()));
        let rows = if is_weight_nonzero { "" } else { " on the rows of nonzero weight" };
        prose!["the columns of ", join_list(symbol), " are linearly independent", rows]
    }

    /// Returns the column of the values of `expr` in all rows, and a definition `η = Xβ` for each inner product
    /// in it. There is no such notation if `expr` uses single entries of a data vector.
    fn build_column(&mut self, expr: &Expr) -> Option<(Math, Vec<Math>)> {
        let (mut expr, mut definitions) = (expr.clone(), Vec::new());
        for product in expr
            .list_visible_subterms()
            .iter()
            .filter(|subexpr| *subexpr.head() == Head::Dot && subexpr.varies_by_row())
        {
            let [coefficients, vector] = product.args() else { return None };
            let design = self.get_design_symbol(vector.name().filter(|_| !coefficients.varies_by_row())?);
            if !self.predictor_symbols.contains_key(product) {
                let name = self.allocate_name("eta zeta xi nu");
                self.predictor_symbols.insert(product.clone(), Expr::new_scalar(name, Role::Data));
            }
            let predictor = &self.predictor_symbols[product];
            definitions.push(row![Math::Column(predictor.clone()), Sign::Equals, design, coefficients]);
            expr = expr.replace_visible(&mut |subexpr| (subexpr == product).then(|| predictor.clone()));
        }
        if expr.list_visible_subterms().iter().any(|subexpr| self.is_design_entry(subexpr)) {
            return None;
        }
        let column = Math::Column(normalize_display_order(&expr));
        let is_self_delimited = expr.is_sum() || expr.name().is_some();
        Some((if is_self_delimited { column } else { Math::Fenced('(', vec![column], ')') }, definitions))
    }

    fn is_design_entry(&self, expr: &Expr) -> bool {
        is_data_entry(expr) && !expr.name().is_some_and(|name| self.assumptions.is_class(name))
    }

    /// Returns `XᵀWX`, and the definition of `W` unless it is the identity.
    fn build_gram_matrix(&mut self, form: &DesignSum) -> (Math, Option<Math>) {
        let design = self.get_design_symbol(&form.vector);
        let transposed = Math::Transpose(design.clone().into());
        if form.weight.is_one() {
            return (row![transposed, design], None);
        }
        let weights = self.get_symbol("W V D");
        let diagonal = Math::Applied(
            Math::Word("diag".into()).into(),
            vec![Math::Term(normalize_display_order(&form.weight))],
        );
        (row![transposed, &weights, design], Some(row![weights, Sign::Equals, diagonal]))
    }

    /// The gradient of a vector as `Xᵀr`, and the definitions of the linear predictors in `r`.
    pub fn build_score_vector(&mut self, variable: &Expr, score: &Expr) -> Option<(Math, Vec<Math>)> {
        let form = self.match_design_sum(score, 1)?;
        let vector_symbol =
            Expr::from_parts(variable.head().clone(), variable.args().split_last()?.1.to_vec());
        let (column, definitions) = self.build_column(&form.weight)?;
        let product = scale_matrix(
            &form.scale,
            row![Math::Transpose(self.get_design_symbol(&form.vector).into()), column],
        );
        let outside =
            form.outside.replace_visible(&mut |expr| (expr == variable).then(|| vector_symbol.clone()));
        let sign = if outside.has_minus_sign() { Sign::Minus } else { Sign::Plus };
        let score = match outside {
            _ if outside.is_zero() => Some(product),
            _ if outside.is_sum() || outside.free_indices().len() >= variable.args().len() => None,
            _ => Some(row![
                product,
                sign,
                normalize_display_order(&if sign == Sign::Minus { -outside } else { outside })
            ]),
        };
        Some((score?, definitions))
    }

    pub fn build_matrix_gradient_line(&mut self, variable: &Expr, score: &Expr) -> Option<Line> {
        let (vector, definitions) = self.build_score_vector(variable, score)?;
        let vector_symbol =
            Expr::from_parts(variable.head().clone(), variable.args().split_last()?.1.to_vec());
        let left = match self.model.parameters.len() == 1 && variable.args().len() == 1 {
            true => row![Sign::Nabla, self.get_objective_symbol()],
            false => Math::Partial(self.get_objective_symbol().into(), vec![vector_symbol]),
        };
        let form = self.match_design_sum(score, 1)?;
        let rows = Math::Term(self.model.data.iter().find(|data| data.name == form.vector)?.symbol.clone());
        Some(Line::new(
            append_definitions(row![left, Sign::Equals, vector], definitions),
            prose![self.get_design_symbol(&form.vector), " has a row for each ", rows],
        ))
    }

    /// Returns a block of second derivatives as `XᵀWX` times a factor with the given `sign`, and the
    /// definition of `W`.
    pub fn build_curvature_matrix(&mut self, entry: &Expr, sign: i64) -> Option<(Math, Option<Math>)> {
        let form = self.match_design_sum(entry, 2).filter(|form| form.weight.free_indices().is_empty())?;
        let (delta, ridge) = form.outside.split_factors(|factor| factor.as_call(Func::Equal).is_some());
        if !form.outside.is_zero() && (delta.is_one() || !ridge.free_indices().is_empty()) {
            return None;
        }
        let form = match form.scale.has_minus_sign() == (sign < 0) {
            true => form,
            false => DesignSum {
                scale: -&form.scale,
                weight: crate::algebra::normalize_signs(&-&form.weight, &self.assumptions),
                ..form
            },
        };
        let (gram, weights) = self.build_gram_matrix(&form);
        let identity = if form.outside.is_zero() { Math::Row(vec![]) } else { self.get_symbol("I E") };
        Some((add_scaled(scale_matrix(&form.scale, gram), &ridge, identity), weights))
    }

    pub fn build_matrix_hessian_line(&mut self, entry: &Expr) -> Option<Line> {
        let (matrix, weights) = self.build_curvature_matrix(entry, -1)?;
        let statement = row![self.get_symbol("H G"), Sign::Equals, matrix];
        Some(Line::new(append_definitions(statement, weights), ""))
    }

    /// The normal equations, where the score of a vector is linear in it.
    pub fn derive_normal_equations(&mut self, variable: &Expr, score: &Expr) -> Option<Vec<Line>> {
        let vector_symbol = Expr::from_parts(variable.head().clone(), vec![]);
        let form = self.match_design_sum(score, 1).filter(|_| variable.args().len() == 1)?;
        let inlined = form.weight.inline_matching(&|named| named.depends_on(variable));
        let dot = inlined
            .list_subterms()
            .into_iter()
            .find(|expr| *expr.head() == Head::Dot && expr.args()[0] == vector_symbol)?;
        let predictor = Expr::new_scalar("", Role::Predictor);
        let residual = inlined.substitute(&dot, &predictor);
        let weight = self.simplify_expr(&-compute_derivative(&residual, &predictor));
        let ridge = self.simplify_expr(&(-compute_derivative(&form.outside, variable) / &form.scale));
        if residual.depends_on(variable)
            || weight.depends_on(&predictor)
            || ridge.depends_on(variable)
            || weight.is_zero()
        {
            return None;
        }
        let target = self.simplify_expr(&(residual.substitute(&predictor, &Expr::zero()) / &weight));
        let prior_offset =
            self.simplify_expr(&(form.outside.substitute(variable, &Expr::zero()) / &form.scale));
        let has_step = |expr: &Expr| {
            expr.any_subterm(&|subexpr| {
                (subexpr.is_condition() || subexpr.as_call(Func::Sign).is_some())
                    && subexpr.depends_on(variable)
            })
        };
        // With a weight of the other sign, or of mixed signs, the solution is a minimum or a saddle point.
        let is_maximum = infer_range(&(&form.scale * &weight), &self.assumptions).is_nonnegative();
        if has_step(score)
            || !is_maximum
            || !prior_offset.free_indices().is_empty()
            || prior_offset.depends_on(variable)
            || form.scale.depends_on(variable)
            || dot.args()[1].name() != Some(&form.vector)
            || extract_row_term(score, &self.assumptions).is_none()
        {
            return None;
        }
        let penalty_range = infer_range(&(&form.scale * &ridge), &self.assumptions);
        let condition = match self.describe_full_rank(&form.vector, self.assumptions.is_nonzero(&weight)) {
            _ if penalty_range.is_positive() => RichText::default(),
            full_rank if penalty_range.is_nonnegative() => prose!["Where ", full_rank],
            _ => "A maximum only where this matrix is positive definite".into(),
        };
        let (target_column, definitions) = self.build_column(&target)?;
        let (gram, weights) = self.build_gram_matrix(&DesignSum { weight: weight.clone(), ..form });
        let transposed = Math::Transpose(self.get_design_symbol(dot.args()[1].name()?).into());
        let left = if ridge.is_zero() { gram } else { add_scaled(gram, &ridge, self.get_symbol("I E")) };
        let mut right = Math::Row(
            [Some(transposed), weights.as_ref().map(|_| self.get_symbol("W V D")), Some(target_column)]
                .into_iter()
                .flatten()
                .collect(),
        );
        if !prior_offset.is_zero() {
            right = Math::Fenced('(', vec![add_scaled(right, &prior_offset, Math::Word("1".into()))], ')');
        }
        let grouped = Math::Fenced('(', vec![left.clone()], ')');
        let kind = match (weights.is_some(), ridge.is_zero()) {
            (_, false) => "The normal equations of ridge regression",
            (true, _) => "The normal equations of weighted least squares",
            _ => "The normal equations",
        };
        let equations =
            row![if ridge.is_zero() { &left } else { &grouped }, &vector_symbol, Sign::Equals, &right];
        let estimate = row![
            replace_by_estimates(&vector_symbol, std::slice::from_ref(variable)),
            Sign::Equals,
            Math::Inverse(grouped.into()),
            right
        ];
        let mut lines =
            vec![Line::new(append_definitions(equations, weights.into_iter().chain(definitions)), kind)];
        let is_singular = self.unidentified_parameters == [vector_symbol];
        lines.extend((!is_singular).then(|| Line::new(estimate, condition)));
        Some(lines)
    }
}
