//! Indices that carry their axis in their name, so that every subexpression determines its own shape.

use std::fmt::Display;

use crate::algebra::{Expr, Head, Map, Name, ReductionDomain, Role};

/// Separates a generated name's stem from its tag. It quotes names in a model, so no declared name has it.
const TAG_SEPARATOR: char = '`';

/// A name that differs from every declared name. The stem of an index is its axis.
pub fn generate_name(stem: &str, tag: impl Display) -> Name {
    format!("{stem}{TAG_SEPARATOR}{tag}").into()
}

/// The stem of a generated name, or a declared name unchanged.
pub fn get_stem(name: &str) -> &str {
    name.split_once(TAG_SEPARATOR).map_or(name, |(stem, _)| stem)
}

/// The number of entries along `axis`.
pub fn create_length_symbol(axis: &str) -> Expr {
    Expr::new_scalar(generate_name(&format!("n_{axis}"), "length"), Role::RowCount)
}

/// The number of values that `index` takes.
pub fn create_index_length(index: &str) -> Expr {
    create_length_symbol(get_stem(index))
}

pub fn get_axes(symbol: &Expr) -> &[Name] {
    symbol.as_symbol().map_or(&[], |symbol| &symbol.axes)
}

/// `expression` with every index renamed after its axis.
pub fn tag_indices(expression: &Expr) -> Expr {
    let rename_index = |body: &Expr, index: &str, axis: &str| {
        body.with_index(index, &Expr::new_index(generate_name(axis, index)))
    };
    let tagged = expression.transform_bottom_up(&mut |term| match term.parts() {
        (Head::Reduce(reduction, ReductionDomain::Entries { index, axis }), [body]) => {
            rename_index(body, index, axis).to_reduction(
                *reduction,
                ReductionDomain::Entries { index: generate_name(axis, index), axis: axis.clone() },
            )
        }
        _ => term,
    });
    FreeIndexCache::default().get_indices(&tagged).iter().fold(tagged, |result, index| {
        result.find_axis(index).map_or(result.clone(), |axis| rename_index(&result, index, &axis))
    })
}

pub fn create_entry(symbol: &Expr, indices: &[Name]) -> Expr {
    indices.iter().fold(symbol.clone(), |entry, index| entry.with_subscript(&Expr::new_index(index.clone())))
}

pub fn get_entry_indices(entry: &Expr) -> Vec<Name> {
    entry.args().iter().filter_map(Expr::name).cloned().collect()
}

/// The free indices of expressions, memoized so that a shared subexpression is visited once.
#[derive(Default)]
pub struct FreeIndexCache(Map<Expr, Vec<Name>>);

impl FreeIndexCache {
    pub fn get_indices(&mut self, expression: &Expr) -> Vec<Name> {
        if let Some(cached) = self.0.get(expression) {
            return cached.clone();
        }
        let mut free_indices = Vec::new();
        for name in expression.args().iter().flat_map(|arg| self.get_indices(arg)) {
            let is_bound = matches!(expression.head(), Head::Reduce(_, ReductionDomain::Entries { index, .. }) if *index == name);
            if !is_bound && !free_indices.contains(&name) {
                free_indices.push(name);
            }
        }
        if let Head::Index(name) = expression.head() {
            free_indices.push(name.clone());
        }
        self.0.insert(expression.clone(), free_indices.clone());
        free_indices
    }
}
