//! A program as NumPy code, in which each step acts on all rows at once.

use super::code::{Code, CodeWriter, write_python_statement};
use super::comments::{Comments, format_comment};
use super::identifiers::{Identifiers, contains_identifier};
use super::indices::{
    FreeIndexCache, create_index_length, create_length_symbol, get_axes, get_entry_indices,
};
use super::language::Language;
use super::program::Program;
use super::routine::{Routine, RoutineKind, Slot, Step, create_sample_size_symbol};
use crate::algebra::{Expr, Head, Name, Precedence, Reduction, ReductionDomain};
use crate::model::DataSource;

/// The index of an array's row dimension.
const ROW_INDEX: &str = "`row";

/// Support functions by name. Each is emitted if the module uses it.
const SUPPORT_FUNCTIONS: [(&str, &str); 4] = [
    (
        "broadcast_arguments",
        r#"def broadcast_arguments(function):
    """Converts the arguments of `function` to float arrays of one shape."""
    return lambda *args: function(*np.broadcast_arrays(*(np.asarray(arg, float) for arg in args)))
"#,
    ),
    (
        "select_branch",
        r#"def select_branch(condition, consequent, alternative, *args: Array) -> Array:
    """Like `np.where`, but evaluates each branch only on the elements that take it."""
    result = np.empty(np.shape(condition))
    for mask, branch in (condition, consequent), (~condition, alternative):
        if mask.all() and mask.size:
            result[...] = branch(*args)
        elif mask.any():
            result[mask] = branch(*(arg[mask] for arg in args))
    return result
"#,
    ),
    (
        "multiply_entries",
        r#"def multiply_entries(factors: Array, axis: int = -1) -> Array:
    """The product along `axis`, in which a factor of 0 absorbs infinity and NaN."""
    return np.where(np.any(factors == 0.0, axis=axis), 0.0, np.prod(factors, axis=axis))
"#,
    ),
    (
        "indicators",
        r#"def indicators(classes: ArrayLike) -> Array:
    """Rows by classes, from that or from a label for each row. Classes are in sorted order."""
    array = np.asarray(classes)
    return (array if array.ndim == 2 else array[:, None] == np.unique(array)).astype(float)
"#,
    ),
];

const MAXIMISE_TEMPLATE: &str = r#"def maximise(SIGNATURE) -> optimize.OptimizeResult:
    """Maximises from `start`, which must lie inside the domain. The estimates are the result's `x`."""
    return optimize.minimize(
        lambda params: -OBJECTIVE,
        start,
        jac=lambda params: -gradient(params, **data),
        hess=lambda params: -hessian(params, **data),
        method="trust-ncg",
    )
"#;

pub fn write_module(program: &Program) -> String {
    let comments = Comments::new(program);
    let mut writer = CodeWriter::new(Language::Python);
    let mut blocks: Vec<String> = program
        .routines
        .iter()
        .map(|routine| write_function(program, routine, &comments, &mut writer))
        .collect();
    blocks.splice(0..0, writer.write_helpers());
    let code = blocks.concat();
    let is_used = |name: &str| code.contains(&format!("{name}(")) || code.contains(&format!("@{name}"));
    let support = SUPPORT_FUNCTIONS.iter().filter(|(name, _)| is_used(name));
    blocks.splice(0..0, support.map(|(_, definition)| definition.to_string()));
    let objective = match program.model.prior {
        Some(_) => "(loglik(params, **data) + log_prior(params, **data))",
        None => "loglik(params, **data)",
    };
    blocks.push(
        MAXIMISE_TEMPLATE
            .replace("OBJECTIVE", objective)
            .replace("SIGNATURE", &write_signature(program, "start")),
    );
    format!(
        "{}\nimport numpy as np\nfrom numpy.typing import ArrayLike, NDArray\nfrom scipy import optimize{}\n\nArray = NDArray[np.float64]\n\n\n{}",
        format_comment(&comments.write_header(), "#"),
        if code.contains("special.") { ", special" } else { "" },
        blocks.join("\n\n"),
    )
}

/// The first parameter is positional-only where a key of `data` has its name.
fn write_signature(program: &Program, first_parameter: &str) -> String {
    let model = program.model;
    let mut keys =
        model.data.iter().map(|data| &data.name).chain(model.constants.iter().map(|constant| &constant.name));
    let marker = if keys.any(|key| **key == *first_parameter) { " /," } else { "" };
    format!("{first_parameter}: ArrayLike,{marker} **data: ArrayLike")
}

fn write_function(
    program: &Program,
    routine: &Routine,
    comments: &Comments,
    writer: &mut CodeWriter,
) -> String {
    let identifiers = Identifiers::new(program.model, Language::Python);
    let mut printer =
        FunctionPrinter { program, identifiers, writer, free_indices: FreeIndexCache::default() };
    let (prologue, epilogue) = match routine.kind {
        RoutineKind::Gradient => ("    out = np.zeros(count)\n", "    return out\n"),
        RoutineKind::Hessian => {
            ("    out = np.zeros((count, count))\n", "    return np.triu(out) + np.triu(out, 1).T\n")
        }
        _ => ("", ""),
    };
    let mut body = prologue.to_string();
    if routine.reads_symbol(&create_sample_size_symbol()) {
        let value = if program.model.weight.is_some() { "compute_total_weight(params, **data)" } else { "n" };
        body += &format!(
            "    {} = np.float64({value})\n",
            printer.identifiers.resolve_symbol(&create_sample_size_symbol())
        );
    }
    body.extend(routine.steps.iter().map(|step| printer.write_step(step)));
    // `np.where` evaluates both branches, and the one not taken may be undefined.
    format!(
        "@np.errstate(all=\"ignore\")\ndef {}({}) -> {}:\n    \"\"\"{}\"\"\"\n{}{}\n{body}{epilogue}",
        routine.kind.get_name(),
        write_signature(program, "params"),
        if routine.kind.returns_scalar() { "float" } else { "Array" },
        comments.write_summary(routine.kind),
        format_comment(&comments.write_formulas(routine.kind), "    #").replace("#     ", "# "),
        printer.write_unpacking(routine, &body),
    )
}

fn quote_key(name: &str) -> String {
    serde_json::Value::from(name).to_string()
}

/// The subscripts of `np.einsum` for arrays with these indices, the last of which is its result.
fn write_subscripts(arrays: &[Vec<Name>]) -> String {
    let mut seen_indices: Vec<Name> = vec![ROW_INDEX.into()];
    let mut assign_letter = |index: &Name| {
        seen_indices.extend((!seen_indices.contains(index)).then(|| index.clone()));
        seen_indices.iter().zip('i'..='z').find(|(seen, _)| *seen == index).map_or('z', |(_, letter)| letter)
    };
    let mut subscripts: Vec<String> =
        arrays.iter().map(|indices| indices.iter().map(&mut assign_letter).collect()).collect();
    let result = subscripts.pop().unwrap_or_default();
    format!("\"{}->{result}\"", subscripts.join(","))
}

/// An `array` with `indices`, transposed and expanded to broadcast over `target_indices`.
fn align_array(array: String, indices: &[Name], target_indices: &[Name]) -> String {
    let ordered: Vec<Name> = target_indices.iter().filter(|index| indices.contains(index)).cloned().collect();
    let array = match indices {
        _ if ordered == indices => array,
        [_, _] if ordered.len() == 2 => format!("{array}.T"),
        _ => format!("np.einsum({}, {array})", write_subscripts(&[indices.to_vec(), ordered])),
    };
    let slices = target_indices.iter().map(|index| if indices.contains(index) { ":" } else { "None" });
    let slices: Vec<&str> = slices.skip_while(|slice| *slice == "None").collect();
    if slices.contains(&"None") { format!("{array}[{}]", slices.join(", ")) } else { array }
}

/// The row index, if `is_per_row`, followed by `indices`.
fn list_dimensions(is_per_row: bool, indices: Vec<Name>) -> Vec<Name> {
    is_per_row.then(|| Name::from(ROW_INDEX)).into_iter().chain(indices).collect()
}

fn list_entry_dimensions(entry: &Expr) -> Vec<Name> {
    list_dimensions(entry.varies_by_row(), get_entry_indices(entry))
}

fn write_extent(identifiers: &mut Identifiers, index: &str) -> String {
    if index == ROW_INDEX { "n".into() } else { identifiers.write_integer(&create_index_length(index)) }
}

/// A symbol, an entry or an index as an array that broadcasts over `dimensions`.
fn write_input(input: &Expr, dimensions: &[Name], identifiers: &mut Identifiers) -> String {
    match input.head() {
        Head::Index(index) => {
            let range = format!("np.arange({})", write_extent(identifiers, index));
            align_array(range, std::slice::from_ref(index), dimensions)
        }
        _ => align_array(identifiers.resolve_symbol(input), &list_entry_dimensions(input), dimensions),
    }
}

struct FunctionPrinter<'a> {
    program: &'a Program<'a>,
    identifiers: Identifiers,
    writer: &'a mut CodeWriter,
    free_indices: FreeIndexCache,
}

impl FunctionPrinter<'_> {
    /// Extracts from `params` and `data` the values that `body` reads.
    fn write_unpacking(&mut self, routine: &Routine, body: &str) -> String {
        let (program, model) = (self.program, self.program.model);
        let count = self.identifiers.write_integer(&program.compute_offset(model.parameters.len()));
        let mut parameters = format!(
            "    count = {count}\n    params = np.asarray(params, dtype=float)\n    if params.shape != (count,):\n        \
             raise ValueError(f\"params has shape {{params.shape}}, but the model has {{count}} parameters\")\n"
        );
        for (index, parameter) in model.parameters.iter().enumerate() {
            if !routine.reads_symbol(&parameter.symbol) {
                continue;
            }
            let mut value = format!("params[{}]", self.write_parameter_slice(index));
            if let [_, column_count] = &program.compute_shape(index)[..] {
                value = format!("{value}.reshape(-1, {})", self.identifiers.write_integer(column_count));
            }
            if program.has_baseline(index) {
                value = format!("np.insert({value}, 0, 0.0, axis=0)");
            }
            parameters += &write_python_statement(
                &format!("{} =", self.identifiers.resolve_name(&parameter.name)),
                &value,
                4,
            );
        }
        let (mut arrays, mut sizes) = (String::new(), String::new());
        for (index, data) in model.data.iter().enumerate() {
            let (name, key) = (self.identifiers.resolve_name(&data.name), quote_key(&data.name));
            if index == 0 && contains_identifier(body, "n") {
                sizes += &format!("    n = len({name})\n");
            }
            let length = get_axes(&data.symbol)
                .first()
                .map(|axis| self.identifiers.write_integer(&create_length_symbol(axis)));
            if let Some(length) = length.filter(|length| {
                contains_identifier(body, length) || contains_identifier(&parameters, length)
            }) {
                sizes += &format!("    {length} = {name}.shape[1]\n");
            }
            if routine.reads_symbol(&data.symbol) || contains_identifier(&sizes, &name) {
                arrays += &match data.source {
                    DataSource::Class(_) => format!("    {name} = indicators(data[{key}])\n"),
                    _ => format!("    {name} = np.asarray(data[{key}], dtype=float)\n"),
                };
            }
        }
        for constant in &model.constants {
            if constant.value.is_none() && routine.reads_symbol(&constant.symbol) {
                let name = self.identifiers.resolve_name(&constant.name);
                arrays += &format!("    {name} = np.float64(data[{}])\n", quote_key(&constant.name));
            }
        }
        arrays + &sizes + &parameters
    }

    /// The subscript of a parameter's entries in the flat vector.
    fn write_parameter_slice(&mut self, parameter_index: usize) -> String {
        let [start, end] = [parameter_index, parameter_index + 1]
            .map(|index| self.identifiers.write_integer(&self.program.compute_offset(index)));
        match &*start {
            _ if self.program.compute_shape(parameter_index).is_empty() => start,
            "0" => format!(":{end}"),
            _ => format!("{start} : {end}"),
        }
    }

    /// The code for `expression`, which broadcasts over `dimensions`.
    fn write_array(&mut self, expression: &Expr, dimensions: &[Name]) -> Code {
        self.writer.write_float_expression(expression, &mut |input| {
            write_input(input, dimensions, &mut self.identifiers)
        })
    }

    fn write_step(&mut self, step: &Step) -> String {
        match step {
            Step::Assign { entry, value } => {
                let mut code = self.write_assigned_value(value, list_entry_dimensions(entry));
                if let Some(constant) =
                    self.program.model.constants.iter().find(|constant| constant.symbol == *entry)
                {
                    code = format!("np.float64(data.get({}, {code}))", quote_key(&constant.name));
                }
                write_python_statement(&format!("{} =", self.identifiers.resolve_symbol(entry)), &code, 4)
            }
            Step::CheckDomain(violation) => {
                let dimensions =
                    list_dimensions(violation.varies_by_row(), self.free_indices.get_indices(violation));
                let code = self.writer.write_expression(violation, &mut |input| {
                    write_input(input, &dimensions, &mut self.identifiers)
                });
                let condition =
                    if dimensions.is_empty() { code.text } else { format!("np.any({})", code.text) };
                format!("    if {condition}:\n        return -np.inf\n")
            }
            Step::Accumulate { value, slots, sums_over_rows } => {
                let total = self.write_contraction(value, slots, *sums_over_rows);
                match slots.is_empty() {
                    true => write_python_statement("return", &format!("float({total})"), 4),
                    false => self.write_accumulation(total, slots),
                }
            }
        }
    }

    /// Adds `total` to its block of `out`, without the entries of a baseline class.
    fn write_accumulation(&mut self, mut total: String, slots: &[Slot]) -> String {
        let slices = slots.iter().flat_map(|slot| {
            let has_baseline = self.program.has_baseline(slot.parameter_index);
            (0..slot.indices.len())
                .map(move |position| if position == 0 && has_baseline { "1:" } else { ":" })
        });
        let slices: Vec<&str> = slices.collect();
        if slices.contains(&"1:") {
            total = format!("{total}[{}]", slices.join(", "));
        }
        let array_slots: Vec<&Slot> = slots.iter().filter(|slot| !slot.indices.is_empty()).collect();
        if array_slots.iter().any(|slot| slot.indices.len() > 1) {
            let sizes = array_slots.iter().map(|slot| {
                self.identifiers
                    .write_integer(&Expr::from_factors(self.program.compute_shape(slot.parameter_index)))
            });
            total = format!("{total}.reshape({})", sizes.collect::<Vec<_>>().join(", "));
        }
        let ranges: Vec<String> =
            slots.iter().map(|slot| self.write_parameter_slice(slot.parameter_index)).collect();
        write_python_statement(&format!("out[{}] +=", ranges.join(", ")), &total, 4)
    }

    fn write_assigned_value(&mut self, value: &Expr, mut dimensions: Vec<Name>) -> String {
        match value.parts() {
            (Head::Dot, [coefficients, vector]) => {
                let transpose = if coefficients.args().is_empty() { "" } else { ".T" };
                let [vector, coefficients] =
                    [vector, coefficients].map(|symbol| self.identifiers.resolve_symbol(symbol));
                format!("{vector} @ {coefficients}{transpose}")
            }
            (Head::Reduce(reduction, ReductionDomain::Entries { index, .. }), [body]) => {
                let function = match reduction {
                    Reduction::Sum => "np.sum",
                    Reduction::Product => "multiply_entries",
                    Reduction::Max => "np.max",
                    Reduction::Min => "np.min",
                    Reduction::Median => "np.median",
                };
                let axis = if dimensions.is_empty() { "" } else { ", axis=-1" };
                dimensions.push(index.clone());
                format!("{function}({}{axis})", self.write_array(body, &dimensions).text)
            }
            _ => self.write_array(value, &dimensions).text,
        }
    }

    /// A derivative times its data vectors, summed over any rows, with an axis for each index of the slots.
    /// The result is an atom wherever a slot has an index that no data vector supplies.
    fn write_contraction(&mut self, value: &Expr, slots: &[Slot], sums_over_rows: bool) -> String {
        let value_indices = slots
            .iter()
            .flat_map(|slot| &slot.indices[..slot.indices.len() - usize::from(slot.design_entry.is_some())]);
        let value_indices: Vec<Name> = value_indices.cloned().collect();
        let design_entries: Vec<&Expr> = slots.iter().filter_map(|slot| slot.design_entry.as_ref()).collect();
        let vectors: Vec<String> =
            design_entries.iter().map(|entry| self.identifiers.resolve_symbol(entry)).collect();
        let dimensions = list_dimensions(sums_over_rows, value_indices.clone());
        let code = self.write_array(value, &dimensions);
        let (factor, atom) =
            (code.format_operand(Precedence::Product), code.format_operand(Precedence::Atom));
        match (&value_indices[..], &vectors[..], value.varies_by_row()) {
            ([], _, _) if !sums_over_rows => return code.text,
            ([], [], true) => return format!("np.sum({})", code.text),
            ([], [], false) => return format!("{factor} * n"),
            ([], [x], true) => return format!("{x}.T @ {atom}"),
            ([], [x], false) => return format!("{factor} * np.sum({x}, axis=0)"),
            ([], [x, z], true) => return format!("({x}.T * {atom}) @ {z}"),
            ([], [x, z], false) => return format!("{factor} * ({x}.T @ {z})"),
            _ => {}
        }
        let has_full_shape = list_dimensions(value.varies_by_row(), self.free_indices.get_indices(value))
            .len()
            == dimensions.len();
        let shape: Vec<String> =
            dimensions.iter().map(|index| write_extent(&mut self.identifiers, index)).collect();
        let array = if has_full_shape {
            atom
        } else {
            format!("np.broadcast_to({}, [{}])", code.text, shape.join(", "))
        };
        if !sums_over_rows {
            return array;
        }
        let mut subscripts = vec![dimensions];
        subscripts.extend(design_entries.iter().map(|entry| list_entry_dimensions(entry)));
        subscripts.push(slots.iter().flat_map(|slot| slot.indices.iter().cloned()).collect());
        format!(
            "np.einsum({}, {})",
            write_subscripts(&subscripts),
            [vec![array], vectors].concat().join(", ")
        )
    }
}
