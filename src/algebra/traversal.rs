//! Traversal and substitution. Each traversal visits a shared subexpression once, so its cost is linear in
//! the size of the DAG, not of the inlined tree.

use super::expr::{Expr, Head, Name, ReductionDomain};
use super::{Map, Set};

impl Expr {
    /// Returns the printed arguments: none for a symbol or a definition.
    pub fn visible_args(&self) -> &[Expr] {
        match self.head() {
            Head::Definition(_) | Head::Symbol(_) => &[],
            _ => self.args(),
        }
    }

    /// Returns this expression with `args`. A definition whose body changes is inlined.
    pub fn with_args(&self, mut args: Vec<Expr>) -> Expr {
        match self.head() {
            _ if args == self.args() => self.clone(),
            Head::Definition(_) if args[1..] == self.args()[1..] => args.swap_remove(0),
            head => Expr::from_parts(head.clone(), args),
        }
    }

    /// Applies `mapper` to each visible argument.
    pub fn map_args(&self, mapper: impl FnMut(&Expr) -> Expr) -> Expr {
        match self.visible_args() {
            [] => self.clone(),
            args => self.with_args(args.iter().map(mapper).collect()),
        }
    }

    /// Replaces, top-down, each subexpression for which `mapper` returns a value. Descends into definitions,
    /// but not into a replacement.
    pub fn replace_subterms(&self, mapper: &mut dyn FnMut(&Expr) -> Option<Expr>) -> Expr {
        fn visit_node(
            expr: &Expr,
            mapper: &mut dyn FnMut(&Expr) -> Option<Expr>,
            cache: &mut Map<Expr, Expr>,
        ) -> Expr {
            if let Some(cached) = cache.get(expr) {
                return cached.clone();
            }
            let replacement = mapper(expr).unwrap_or_else(|| {
                expr.with_args(expr.args().iter().map(|arg| visit_node(arg, mapper, cache)).collect())
            });
            cache.insert(expr.clone(), replacement.clone());
            replacement
        }
        visit_node(self, mapper, &mut Map::default())
    }

    /// As `replace_subterms`, but does not descend into definitions.
    pub fn replace_visible(&self, mapper: &mut dyn FnMut(&Expr) -> Option<Expr>) -> Expr {
        self.replace_subterms(&mut |expr| mapper(expr).or_else(|| expr.is_definition().then(|| expr.clone())))
    }

    /// Applies `mapper` to every visible subexpression, bottom-up.
    pub fn transform_bottom_up(&self, mapper: &mut dyn FnMut(Expr) -> Expr) -> Expr {
        fn visit_node(
            expr: &Expr,
            mapper: &mut dyn FnMut(Expr) -> Expr,
            cache: &mut Map<Expr, Expr>,
        ) -> Expr {
            if let Some(cached) = cache.get(expr) {
                return cached.clone();
            }
            let rebuilt = expr.map_args(|arg| visit_node(arg, mapper, cache));
            let replacement = mapper(rebuilt);
            cache.insert(expr.clone(), replacement.clone());
            replacement
        }
        visit_node(self, mapper, &mut Map::default())
    }

    pub fn substitute(&self, target: &Expr, replacement: &Expr) -> Expr {
        self.replace_subterms(&mut |expr| match expr {
            _ if expr == target => Some(replacement.clone()),
            _ => (!expr.may_contain(target)).then(|| expr.clone()),
        })
    }

    /// Substitutes `value` for each free occurrence of `index`.
    pub fn with_index(&self, index: &str, value: &Expr) -> Expr {
        self.replace_subterms(&mut |expr| match expr.head() {
            Head::Index(name) if **name == *index => Some(value.clone()),
            Head::Reduce(_, ReductionDomain::Entries { index: bound, .. }) if **bound == *index => {
                Some(expr.clone())
            }
            _ => (!expr.may_mention(index)).then(|| expr.clone()),
        })
    }

    /// Inlines, recursively, each definition that satisfies `predicate`.
    pub fn inline_matching(&self, predicate: &dyn Fn(&Expr) -> bool) -> Expr {
        fn visit_node(expr: &Expr, predicate: &dyn Fn(&Expr) -> bool, cache: &mut Map<Expr, Expr>) -> Expr {
            if let Some(cached) = cache.get(expr) {
                return cached.clone();
            }
            let replacement = match expr.is_definition() && predicate(expr) {
                true => visit_node(&expr.args()[0], predicate, cache),
                false => expr.map_args(|arg| visit_node(arg, predicate, cache)),
            };
            cache.insert(expr.clone(), replacement.clone());
            replacement
        }
        visit_node(self, predicate, &mut Map::default())
    }

    /// Inlines every definition.
    pub fn inline_definitions(&self) -> Expr {
        self.inline_matching(&|_| true)
    }

    /// Returns the distinct subexpressions in post-order, including those inside definitions.
    pub fn list_subterms(&self) -> Set<Expr> {
        self.collect_subterms(Expr::args)
    }

    /// Returns the distinct visible subexpressions in post-order.
    pub fn list_visible_subterms(&self) -> Set<Expr> {
        self.collect_subterms(Expr::visible_args)
    }

    fn collect_subterms(&self, args: fn(&Expr) -> &[Expr]) -> Set<Expr> {
        fn visit_node(expr: &Expr, args: fn(&Expr) -> &[Expr], visited: &mut Set<Expr>) {
            if !visited.contains(expr) {
                args(expr).iter().for_each(|arg| visit_node(arg, args, visited));
                visited.insert(expr.clone());
            }
        }
        let mut visited = Set::default();
        visit_node(self, args, &mut visited);
        visited
    }

    /// Whether a subexpression satisfies `predicate`. Subtrees that fail `may_match` are skipped.
    fn has_match(&self, may_match: &dyn Fn(&Expr) -> bool, predicate: &dyn Fn(&Expr) -> bool) -> bool {
        let (mut pending, mut visited) = (vec![self], Set::default());
        while let Some(expr) = pending.pop() {
            if !may_match(expr) {
                continue;
            }
            if predicate(expr) {
                return true;
            }
            if !expr.args().is_empty() && visited.insert(expr) {
                pending.extend(expr.args());
            }
        }
        false
    }

    /// Whether any subexpression satisfies `predicate`, also inside definitions.
    pub fn any_subterm(&self, predicate: &dyn Fn(&Expr) -> bool) -> bool {
        self.has_match(&|_| true, predicate)
    }

    /// Whether `subexpr` occurs, inside definitions too.
    pub fn contains(&self, subexpr: &Expr) -> bool {
        self.has_match(&|expr| expr.may_contain(subexpr), &|expr| expr == subexpr)
    }

    /// Whether the symbol of this name occurs, with any indices, inside definitions too.
    pub fn contains_symbol(&self, name: &str) -> bool {
        let is_symbol = |expr: &Expr| expr.as_symbol().is_some_and(|symbol| *symbol.name == *name);
        self.has_match(&|expr| expr.may_mention(name), &is_symbol)
    }

    /// Whether the value may change with `variable`, a symbol or one of its entries.
    pub fn depends_on(&self, variable: &Expr) -> bool {
        variable.name().is_some_and(|name| self.contains_symbol(name))
    }

    /// The indices that no sum or product binds, in order of appearance.
    pub fn free_indices(&self) -> Set<Name> {
        match self.parts() {
            (Head::Index(name), _) => Set::from_iter([name.clone()]),
            (Head::Definition(_), [_, indices @ ..]) => indices.iter().flat_map(Expr::free_indices).collect(),
            (head, args) => {
                let mut free: Set<Name> = args.iter().flat_map(Expr::free_indices).collect();
                if let Head::Reduce(_, ReductionDomain::Entries { index, .. }) = head {
                    free.shift_remove(index);
                }
                free
            }
        }
    }

    pub fn has_index(&self, index: &str) -> bool {
        self.may_mention(index) && self.free_indices().contains(index)
    }

    /// Returns the axis that `index` ranges over, from a symbol that it subscripts.
    pub fn find_axis(&self, index: &str) -> Option<Name> {
        self.list_subterms().iter().find_map(|expr| {
            let position = expr.args().iter().position(|subscript| *subscript == Expr::new_index(index))?;
            expr.as_symbol()?.axes.get(position).cloned()
        })
    }
}
