//! The entries of vector parameters, which are named only after the data are coded.

use super::frame::Coding;
use crate::algebra::{Expr, Name};
use crate::model::{DataSource, Labelled, Model, ModelError, Parameter};
use crate::syntax::apply_text_edits;

impl Coding {
    /// Returns the levels of the class variable `axis`, or the entry labels of the data vector `axis`.
    pub(crate) fn get_labels(&self, model: &Model, axis: &str) -> &[String] {
        let labels = match find_class(model, axis) {
            Some(class) => self.levels.get(&class.label),
            None => self.entries.get(axis),
        };
        labels.map_or(&[], Vec::as_slice)
    }

    /// Returns the index range of `parameter` along each axis. The baseline class has no entry.
    pub(crate) fn get_index_ranges(
        &self,
        model: &Model,
        parameter: &Parameter,
    ) -> Vec<std::ops::Range<usize>> {
        let axes = parameter.symbol.as_symbol().map_or(&[][..], |symbol| &symbol.axes);
        axes.iter()
            .map(|axis| usize::from(find_class(model, axis).is_some())..self.get_labels(model, axis).len())
            .collect()
    }

    /// Returns the index tuple of each entry of `parameter`, in reporting order.
    pub(crate) fn list_entry_indices(&self, model: &Model, parameter: &Parameter) -> Vec<Vec<usize>> {
        self.get_index_ranges(model, parameter).into_iter().fold(vec![vec![]], |prefixes, entries| {
            let extend_prefix =
                |indices: Vec<usize>| entries.clone().map(move |entry| [&indices[..], &[entry]].concat());
            prefixes.into_iter().flat_map(extend_prefix).collect()
        })
    }

    /// As [`Model::parse_formula`], where an entry may also be referred to by its reported name, such as
    /// `theta[age]`.
    pub fn parse_formula(&self, model: &Model, text: &str) -> Result<Expr, ModelError> {
        let (mut quoted, mut entries) = (text.to_owned(), vec![]);
        for parameter in
            model.parameters.iter().filter(|parameter| text.contains(&format!("{}[", parameter.name)))
        {
            let axes = parameter.symbol.as_symbol().map_or(&[][..], |symbol| &symbol.axes);
            for indices in self.list_entry_indices(model, parameter) {
                let format_label = |(axis, &entry): (&Name, &usize)| {
                    let class =
                        find_class(model, axis).map_or(String::new(), |class| format!("{}=", class.label));
                    class + &self.get_labels(model, axis)[entry]
                };
                let name = format!(
                    "{}[{}]",
                    parameter.name,
                    axes.iter().zip(&indices).map(format_label).collect::<Vec<_>>().join(", ")
                );
                let is_at_word_boundary = |&(offset, _): &(usize, &str)| {
                    !quoted[..offset]
                        .ends_with(|character: char| character.is_alphanumeric() || "_`".contains(character))
                };
                let edits: Vec<_> = quoted
                    .match_indices(&name)
                    .filter(is_at_word_boundary)
                    .map(|(offset, _)| (offset..offset + name.len(), format!("`{name}`")))
                    .collect();
                if !edits.is_empty() {
                    quoted = apply_text_edits(&quoted, edits);
                    let entry = indices.iter().fold(parameter.symbol.clone(), |array, &index| {
                        array.with_subscript(&Expr::from_integer(index as i64))
                    });
                    entries.push(entry.to_definition(name));
                }
            }
        }
        model.parse_formula_with_definitions(&quoted, &entries)
    }
}

fn find_class<'m>(model: &'m Model, axis: &str) -> Option<&'m Labelled> {
    model.data.iter().find_map(|data| match &data.source {
        DataSource::Class(class) if *data.name == *axis => Some(class),
        _ => None,
    })
}
