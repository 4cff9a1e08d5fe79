//! Searches for the cheapest equivalent expression on an e-graph.
//!
//! Each round generates rewrites for the subexpressions of the best terms so far, from the rules and from
//! elementary rearrangements. The e-graph keeps them all, so an improvement in one subexpression propagates
//! to every term that contains it, and each e-class records its cheapest term. The work is bounded by counts
//! and never by time, so the result is deterministic.

use std::cell::RefCell;

use egg::{Analysis, DidMerge, EGraph, Id, Language};

use super::rearrange::absorb_sign;
use super::{
    Assumptions, CostFunction, Expr, Head, Map, Phase, Rule, Set, collect_common_factors, combine_fractions,
    distribute_sums, expand_products, rewrite_with_rules,
};

const MAX_ROUND_COUNT: usize = 5;
const MAX_NODE_COUNT: usize = 1_500;
/// A larger expression is not searched, and a subexpression larger than `MAX_REARRANGED_SIZE` is not
/// rearranged.
const MAX_EXPR_SIZE: usize = 600;
const MAX_REARRANGED_SIZE: usize = 160;
/// Squares are expanded only in a sum of at most this size.
const MAX_EXPANDED_SIZE: usize = 45;

/// Returns the equivalent expression of least display cost that the search finds.
pub fn minimize_display_cost(expr: &Expr, assumptions: &Assumptions) -> Expr {
    Search {
        assumptions,
        cost_function: CostFunction::Display,
        definitions: &[],
        cache: &RewriteCache::default(),
    }
    .find_best(expr, &[])
}

/// Returns the equivalent expression of least evaluation cost that the search finds.
pub fn minimize_evaluation_cost(expr: &Expr, assumptions: &Assumptions) -> Expr {
    Search {
        assumptions,
        cost_function: CostFunction::Evaluation,
        definitions: &[],
        cache: &RewriteCache::default(),
    }
    .find_best(expr, &[])
}

#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub assumptions: &'a Assumptions,
    pub cost_function: CostFunction,
    /// Definitions whose names may replace their bodies.
    pub definitions: &'a [Expr],
    pub cache: &'a RewriteCache,
}

/// The memoised rewrites of each subexpression. Searches with the same assumptions and definitions can share
/// it.
#[derive(Default)]
pub struct RewriteCache(RefCell<Map<Expr, Vec<Expr>>>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Node {
    operator: Operator,
    children: Vec<Id>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Operator {
    /// An index into `CostAnalysis::leaves`.
    Leaf(usize),
    Apply(Head),
}

impl Language for Node {
    type Discriminant = Operator;

    fn discriminant(&self) -> Operator {
        self.operator.clone()
    }

    fn matches(&self, other: &Node) -> bool {
        self.operator == other.operator && self.children.len() == other.children.len()
    }

    fn children(&self) -> &[Id] {
        &self.children
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.children
    }
}

/// The e-class analysis that records the cheapest term.
struct CostAnalysis {
    cost_function: CostFunction,
    leaves: Set<Expr>,
    created_count: usize,
}

#[derive(Debug)]
struct Candidate {
    /// The cost, then the creation order, which breaks ties in favour of the earlier term.
    rank: (usize, usize),
    term: Expr,
}

impl Analysis<Node> for CostAnalysis {
    type Data = Candidate;

    fn make(graph: &mut EGraph<Node, CostAnalysis>, node: &Node, _: Id) -> Candidate {
        let term = match &node.operator {
            Operator::Leaf(index) => graph.analysis.leaves[*index].clone(),
            Operator::Apply(head) => Expr::from_parts(
                head.clone(),
                node.children.iter().map(|id| graph[*id].data.term.clone()).collect(),
            ),
        };
        graph.analysis.created_count += 1;
        Candidate {
            rank: (graph.analysis.cost_function.compute_cost(&term), graph.analysis.created_count),
            term,
        }
    }

    fn merge(&mut self, current: &mut Candidate, candidate: Candidate) -> DidMerge {
        let differ = current.term != candidate.term;
        let is_cheaper = candidate.rank < current.rank;
        if is_cheaper {
            *current = candidate;
        }
        DidMerge(is_cheaper && differ, !is_cheaper && differ)
    }
}

struct ExprGraph {
    graph: EGraph<Node, CostAnalysis>,
    classes: Map<Expr, Id>,
}

impl ExprGraph {
    fn add_expr(&mut self, expr: &Expr) -> Id {
        if let Some(id) = self.classes.get(expr) {
            return *id;
        }
        let node = match expr.visible_args() {
            args if args.is_empty() || matches!(expr.head(), Head::Diff | Head::Dot) => Node {
                operator: Operator::Leaf(self.graph.analysis.leaves.insert_full(expr.clone()).0),
                children: vec![],
            },
            args => Node {
                operator: Operator::Apply(expr.head().clone()),
                children: args.iter().map(|arg| self.add_expr(arg)).collect(),
            },
        };
        let id = self.graph.add(node);
        self.classes.insert(expr.clone(), id);
        id
    }

    /// egg times each rebuild with a clock whose calibration takes longer than most derivations. A mock clock
    /// needs no calibration.
    fn rebuild_graph(&mut self) {
        quanta::with_clock(&quanta::Clock::mock().0, || self.graph.rebuild());
    }

    fn merge_classes(&mut self, left: &Expr, right: &Expr) {
        let (left, right) = (self.add_expr(left), self.add_expr(right));
        self.graph.union(left, right);
    }
}

impl Search<'_> {
    /// Returns the cheapest form of `expr`. `alternatives` are known equivalent forms.
    pub fn find_best(&self, expr: &Expr, alternatives: &[Expr]) -> Expr {
        if expr.node_count() > MAX_EXPR_SIZE || (expr.visible_args().is_empty() && alternatives.is_empty()) {
            return expr.clone();
        }
        let analysis =
            CostAnalysis { cost_function: self.cost_function, leaves: Set::default(), created_count: 0 };
        let mut graph = ExprGraph { graph: EGraph::new(analysis), classes: Map::default() };
        let root = graph.add_expr(expr);
        let mut starts: Vec<Expr> =
            alternatives.iter().filter(|start| start.node_count() <= MAX_EXPR_SIZE).cloned().collect();
        let rules: Vec<&Rule> =
            Phase::Simplify.list_rules().iter().filter(|rule| self.may_use(rule)).collect();
        starts.push(rewrite_with_rules(expr, &rules, self.assumptions).expr);
        starts.iter().for_each(|start| graph.merge_classes(expr, start));
        starts.insert(0, expr.clone());
        let mut visited = Set::default();
        for _ in 0..MAX_ROUND_COUNT {
            let parts: Vec<Expr> = starts.iter().flat_map(Expr::list_visible_subterms).collect();
            for subexpr in parts.iter().filter(|subexpr| !subexpr.visible_args().is_empty()) {
                if graph.graph.total_size() < MAX_NODE_COUNT && visited.insert(subexpr.clone()) {
                    let mut cache = self.cache.0.borrow_mut();
                    let rewrites =
                        cache.entry(subexpr.clone()).or_insert_with(|| self.generate_rewrites(subexpr));
                    rewrites.iter().for_each(|rewrite| graph.merge_classes(subexpr, rewrite));
                }
            }
            graph.rebuild_graph();
            let best = graph.graph[root].data.term.clone();
            if visited.contains(&best) {
                break;
            }
            graph.merge_classes(expr, &best);
            starts = vec![best];
        }
        graph.rebuild_graph();
        let best = &graph.graph[root].data;
        if best.rank.0 < self.cost_function.compute_cost(expr) { best.term.clone() } else { expr.clone() }
    }

    /// A printed conditional is not converted to a weighted sum, since its other branch may be undefined.
    fn may_use(&self, rule: &Rule) -> bool {
        self.cost_function == CostFunction::Evaluation || rule.name != "cases-as-weights"
    }

    /// Returns expressions equivalent to `expr`.
    fn generate_rewrites(&self, expr: &Expr) -> Vec<Expr> {
        let phases: &[Phase] = match self.cost_function {
            CostFunction::Display => &[Phase::Simplify, Phase::Recognise],
            CostFunction::Evaluation => &[Phase::Simplify],
        };
        let rules = phases.iter().flat_map(|phase| phase.list_rules()).filter(|rule| self.may_use(rule));
        let mut rewrites: Vec<Expr> =
            rules.filter_map(|rule| Some(rule.try_rewrite(expr, self.assumptions)?.0)).collect();
        rewrites.extend(self.definitions.iter().flat_map(|definition| fold_definition(expr, definition)));
        if self.cost_function == CostFunction::Display && expr.as_row_sum().is_some() {
            rewrites.push(
                rewrite_with_rules(expr, &[Phase::Sums.get_rule("constant-factor")], self.assumptions).expr,
            );
        }
        let has_sum = expr
            .factors()
            .iter()
            .any(|factor| factor.is_sum() || factor.args().first().is_some_and(Expr::is_sum));
        if has_sum && matches!(expr.head(), Head::Add | Head::Mul) && expr.node_count() <= MAX_REARRANGED_SIZE
        {
            self.add_rearrangements(expr, &mut rewrites);
        }
        // A much larger rewrite rarely leads to a smaller one, and adds e-nodes.
        let limit = std::cell::LazyCell::new(|| self.cost_function.compute_cost(expr) * 9 / 8 + 4);
        let distinct: Set<Expr> = rewrites.into_iter().filter(|rewrite| rewrite != expr).collect();
        distinct.into_iter().filter(|rewrite| self.cost_function.compute_cost(rewrite) <= *limit).collect()
    }

    fn add_rearrangements(&self, expr: &Expr, rewrites: &mut Vec<Expr>) {
        rewrites.push(absorb_sign(expr));
        let (has_nested_sum, powered_sums, has_denominator) = inspect_sums(expr);
        // Factors that share no atom with an adjacent sum cannot cancel, and that sum is rearranged
        // separately.
        if !expr.is_sum() && !has_shared_atoms(expr) {
            return;
        }
        let flat = distribute_sums(expr, &|sum| !powered_sums.contains(sum), 1);
        let mut sums = Set::from_iter([expr.clone(), flat.clone()]);
        if has_nested_sum {
            sums.insert(distribute_sums(expr, &|sum| sum.args().iter().any(|term| term.node_count() > 3), 1));
        }
        for sum in sums.iter().filter(|sum| sum.is_sum()) {
            rewrites.push(sum.clone());
            rewrites.extend(
                (0..if sum.args().len() > 2 { 3 } else { 1 })
                    .map(|skip_count| collect_common_factors(sum, self.cost_function, skip_count)),
            );
        }
        rewrites.push(flat.clone());
        if has_nested_sum || has_denominator {
            rewrites.extend(combine_fractions(expr, &powered_sums, self.assumptions));
        }
        if !powered_sums.is_empty()
            && self.cost_function == CostFunction::Display
            && expr.is_sum()
            && expr.node_count() <= MAX_EXPANDED_SIZE
        {
            rewrites.extend(combine_fractions(expr, &[], self.assumptions));
            rewrites.push(collect_common_factors(&expand_products(expr), self.cost_function, 0));
        }
        if has_denominator {
            let sums = sums.iter().filter(|sum| (3..=8).contains(&sum.terms().len()));
            rewrites.extend(sums.map(|sum| self.merge_fractions(sum, &powered_sums)));
        }
    }

    /// Combines pairs of terms over a common denominator wherever that reduces the cost.
    fn merge_fractions(&self, sum: &Expr, opaque_sums: &[Expr]) -> Expr {
        let get_function_factors =
            |term: &Expr| term.split_factors(|factor| matches!(factor.head(), Head::Call(_))).0;
        let mut merged: Vec<Expr> = Vec::new();
        for term in sum.terms() {
            let combined = merged
                .iter()
                .enumerate()
                .filter(|(_, other)| get_function_factors(other) == get_function_factors(term))
                .find_map(|(index, other)| {
                    let pair = other + term;
                    let combined = inspect_sums(&pair)
                        .2
                        .then(|| combine_fractions(&pair, opaque_sums, self.assumptions))??;
                    (self.cost_function.compute_cost(&combined) < self.cost_function.compute_cost(&pair))
                        .then_some((index, combined))
                });
            match combined {
                Some((index, combined)) => merged[index] = combined,
                None => merged.push(term.clone()),
            }
        }
        Expr::from_terms(merged)
    }
}

/// Inspects the sums, products and powers at the root of `expr`. Returns whether a sum is nested in a
/// product, the sums that are raised to a power, and whether there is a denominator.
fn inspect_sums(expr: &Expr) -> (bool, Vec<Expr>, bool) {
    let (mut has_nested_sum, mut powered_sums, mut has_denominator) = (false, Vec::new(), false);
    let mut pending = vec![expr];
    while let Some(subexpr) = pending.pop() {
        match subexpr.parts() {
            (Head::Add | Head::Mul, args) => {
                has_nested_sum |= subexpr.is_sum() && subexpr != expr;
                pending.extend(args);
            }
            (Head::Pow, [base, power])
                if base.is_sum() && power.as_integer().is_some_and(|power| power > 1) =>
            {
                let is_new = !powered_sums.contains(base) && !powered_sums.contains(&-base);
                powered_sums.extend(is_new.then(|| base.clone()));
            }
            (Head::Pow, [base, power]) => {
                has_denominator |= power.has_minus_sign();
                pending.extend(power.as_number().map(|_| base));
            }
            _ => {}
        }
    }
    (has_nested_sum, powered_sums, has_denominator)
}

/// Whether two factors of `product` share an atom, so that they may cancel.
fn has_shared_atoms(product: &Expr) -> bool {
    let mut visited: Set<Expr> = Set::default();
    let mut shares_part = |factor: &Expr| {
        let mut atoms = Set::default();
        let mut pending = vec![factor];
        while let Some(subexpr) = pending.pop() {
            match subexpr.parts() {
                (Head::Add | Head::Mul, args) => pending.extend(args),
                (Head::Pow, [base, _]) => pending.push(base),
                (Head::Number(_), _) => {}
                _ => drop(atoms.insert(subexpr.clone())),
            }
        }
        let is_shared = !visited.is_disjoint(&atoms);
        visited.extend(atoms);
        is_shared
    };
    let is_scaled = product.factors().len() == 2 && product.factors()[0].as_number().is_some();
    let has_exps = product
        .factors()
        .iter()
        .filter(|factor| factor.any_subterm(&|expr| expr.as_call(crate::math::Func::Exp).is_some()))
        .count()
        > 1;
    is_scaled || has_exps || product.factors().iter().any(&mut shares_part)
}

/// Returns the forms of `expr` in which `definition` replaces its body.
fn fold_definition(expr: &Expr, definition: &Expr) -> Vec<Expr> {
    let Some(index) = definition.args().get(1).and_then(Expr::name) else {
        return fold_instance(expr, definition);
    };
    let instances =
        expr.free_indices().into_iter().map(|free| definition.with_index(index, &Expr::new_index(free)));
    instances.flat_map(|instance| fold_instance(expr, &instance)).collect()
}

fn fold_instance(expr: &Expr, definition: &Expr) -> Vec<Expr> {
    let body = &definition.args()[0];
    if expr == body {
        return vec![definition.clone()];
    }
    if body.terms().len() == 2 && body.terms().iter().any(|term| term.as_number().is_some()) {
        let (number, rest) = body.split_terms(|term| term.as_number().is_some());
        if rest == *expr || -&rest == *expr {
            return vec![if rest == *expr { definition - number } else { number - definition }];
        }
    }
    if !body.args().iter().all(|subexpr| expr.may_contain(subexpr.args().first().unwrap_or(subexpr))) {
        return vec![];
    }
    match (expr.head(), body.head()) {
        (Head::Add, Head::Add) => vec![expr - body + definition, expr + body - definition],
        (Head::Mul, Head::Mul | Head::Pow) => [1, -1, 2, -2]
            .iter()
            .map(|power| expr * body.powi(-power) * definition.powi(*power))
            .filter(|factor| factor.node_count() < expr.node_count())
            .collect(),
        _ => vec![],
    }
}
