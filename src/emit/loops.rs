//! A program as Rust or C, with one pass over the rows in each function.

use super::code::{Code, CodeWriter, wrap_line};
use super::comments::{Comments, format_comment};
use super::helpers::write_case_attribute;
use super::identifiers::{Identifiers, contains_identifier};
use super::indices::{
    FreeIndexCache, create_index_length, create_length_symbol, generate_name, get_axes, get_entry_indices,
};
use super::language::Language;
use super::library::{Implementation, find_implementation};
use super::program::Program;
use super::routine::{Routine, RoutineKind, Slot, Step, create_sample_size_symbol};
use crate::algebra::{Expr, Head, Name, Reduction, ReductionDomain};

pub fn write_module(program: &Program, language: Language) -> String {
    let is_rust = language == Language::Rust;
    let comments = Comments::new(program);
    let mut writer = CodeWriter::new(language);
    // The fields of the data type are named before any function's local variables.
    let mut identifiers = Identifiers::new(program.model, language);
    let data_type = write_data_type(program, &mut identifiers, is_rust);
    let write_function = |routine: &Routine| {
        let scope = Scope { identifiers: identifiers.clone(), loop_indices: vec![] };
        let body = FunctionPrinter { program, is_rust, scope, writer: &mut writer, lines: vec![] }
            .write_body(routine);
        format!(
            "{}{}{} {{\n{}{body}}}\n",
            format_comment(&[comments.write_summary(routine.kind)], if is_rust { "///" } else { "//" }),
            if is_rust { write_case_attribute(&body) } else { "" },
            write_signature(routine.kind, is_rust),
            format_comment(&comments.write_formulas(routine.kind), "    //").replace("//     ", "// "),
        )
    };
    let functions: Vec<String> = program.routines.iter().map(write_function).collect();
    let helpers = writer.write_helpers();
    let header = format_comment(&comments.write_header(), "//");
    [vec![header], write_preamble(&writer), vec![data_type], helpers, functions].concat().join("\n")
}

fn write_preamble(writer: &CodeWriter) -> Vec<String> {
    if writer.language == Language::C {
        let pi = writer.uses_pi.then(|| "static const double PI = 3.14159265358979323846;\n".into());
        return std::iter::once("#include <math.h>\n#include <stddef.h>\n".into()).chain(pi).collect();
    }
    let declare_function = |name: &String| match find_implementation(name, Language::Rust)? {
        Implementation::CLibrary(function) => Some(format!("    safe fn {function}(x: f64) -> f64;\n")),
        _ => None,
    };
    let declarations: String = writer.called_functions.iter().filter_map(declare_function).collect();
    let extern_block = (!declarations.is_empty()).then(|| {
        format!("// From the C maths library, which `std` links.\nunsafe extern \"C\" {{\n{declarations}}}\n")
    });
    writer.uses_pi.then(|| "use std::f64::consts::PI;\n".into()).into_iter().chain(extern_block).collect()
}

fn write_signature(kind: RoutineKind, is_rust: bool) -> String {
    let name = kind.get_name();
    match (kind.returns_scalar(), is_rust) {
        (true, true) => format!("pub fn {name}(params: &[f64], data: &Data) -> f64"),
        (false, true) => format!("pub fn {name}(params: &[f64], data: &Data) -> Vec<f64>"),
        (true, false) => format!("double {name}(const double *params, const struct data *data)"),
        (false, false) => format!("void {name}(const double *params, const struct data *data, double *out)"),
    }
}

fn write_data_type(program: &Program, identifiers: &mut Identifiers, is_rust: bool) -> String {
    let write_field = |name: String, rust_type: &str, c_type: &str| match is_rust {
        true => format!("    pub {name}: {rust_type},\n"),
        false => format!("    {c_type}{name};\n"),
    };
    let mut fields = write_field("n".into(), "usize", "size_t ");
    for axis in program.list_axes() {
        fields += &write_field(identifiers.write_integer(&create_length_symbol(axis)), "usize", "size_t ");
    }
    for data in &program.model.data {
        fields += &write_field(identifiers.resolve_name(&data.name), "&'a [f64]", "const double *");
    }
    for constant in program.model.constants.iter().filter(|constant| constant.value.is_none()) {
        fields += &write_field(identifiers.resolve_name(&constant.name), "f64", "double ");
    }
    let lifetime = if program.model.data.is_empty() { "" } else { "<'a>" };
    let summary = "The `n` rows. A matrix is stored row by row, and `n_` before its name is its width.";
    match is_rust {
        true => {
            format!(
                "/// {summary}\n{}pub struct Data{lifetime} {{\n{fields}}}\n",
                write_case_attribute(&fields)
            )
        }
        false => format!("// {summary}\nstruct data {{\n{fields}}};\n"),
    }
}

/// The identifiers of a function, and the index of each open loop over entries.
struct Scope {
    identifiers: Identifiers,
    loop_indices: Vec<Name>,
}

impl Scope {
    /// The counter of the innermost loop over `index`.
    fn find_counter(&mut self, index: &Name) -> String {
        let depth = self.loop_indices.iter().rposition(|open_index| open_index == index).unwrap_or_default();
        self.identifiers.resolve_counter(1 + depth)
    }

    /// The offset of an entry in a row-major array. `skips_baseline` omits the first value of the first index.
    fn write_flat_index(&mut self, indices: &[Name], skips_baseline: bool) -> String {
        indices.iter().fold(String::new(), |outer, index| {
            let (counter, width) =
                (self.find_counter(index), self.identifiers.write_integer(&create_index_length(index)));
            match outer {
                _ if outer.is_empty() && skips_baseline => format!("{counter} - 1"),
                _ if outer.is_empty() => counter,
                _ if outer.contains(' ') => format!("({outer}) * {width} + {counter}"),
                _ => format!("{outer} * {width} + {counter}"),
            }
        })
    }

    fn write_input(&mut self, input: &Expr) -> String {
        match (input.head(), &get_entry_indices(input)[..]) {
            (Head::Index(index), _) => self.find_counter(index),
            (_, []) => self.identifiers.resolve_symbol(input),
            (_, indices) => format!(
                "{}[{}]",
                self.identifiers.resolve_symbol(input),
                self.write_flat_index(indices, false)
            ),
        }
    }

    /// The number of entries of an array with these `axes`.
    fn write_array_size(&mut self, axes: &[Name]) -> String {
        self.identifiers
            .write_integer(&Expr::from_factors(axes.iter().map(|axis| create_length_symbol(axis))))
    }
}

struct FunctionPrinter<'a> {
    program: &'a Program<'a>,
    is_rust: bool,
    scope: Scope,
    writer: &'a mut CodeWriter,
    /// A line that ends in `{` opens a block.
    lines: Vec<String>,
}

impl FunctionPrinter<'_> {
    fn write_body(mut self, routine: &Routine) -> String {
        self.declare_parameters(routine);
        self.declare_constants(routine);
        match routine.kind {
            RoutineKind::Gradient => self.declare_output("count", routine),
            RoutineKind::Hessian => self.declare_output("count * count", routine),
            _ => self.declare_accumulator("out", "0.0"),
        }
        for step in &routine.steps {
            if let Step::Assign { entry, .. } = step {
                self.declare_array(entry);
            }
        }
        routine.steps.iter().filter(|step| !step.is_per_row()).for_each(|step| self.push_step(step));
        if routine.steps.iter().any(Step::is_per_row) {
            self.push_row_loop(routine);
        }
        if routine.kind == RoutineKind::Hessian {
            let [j, k] = [1, 2].map(|depth| self.scope.identifiers.resolve_counter(depth));
            self.open_loop(&j, "0", "count");
            self.open_loop(&k, "0", &j);
            self.lines.extend([
                format!("out[{j} * count + {k}] = out[{k} * count + {j}];"),
                "}".into(),
                "}".into(),
            ]);
        }
        if self.is_rust || routine.kind.returns_scalar() {
            self.push_line("out".into(), "return out;".into());
        }
        self.prepend_sizes();
        let mut depth = 1;
        let indent_line = |line: &String| {
            depth -= usize::from(line == "}");
            let text = wrap_line(line, 4 * depth);
            depth += usize::from(line.ends_with('{'));
            text
        };
        self.lines.iter().map(indent_line).collect()
    }

    fn select_syntax(&self, rust: String, c: String) -> String {
        if self.is_rust { rust } else { c }
    }

    fn push_line(&mut self, rust: String, c: String) {
        self.lines.push(self.select_syntax(rust, c));
    }

    fn write_field(&self, name: &str) -> String {
        self.select_syntax(format!("data.{name}"), format!("data->{name}"))
    }

    fn write_offset(&mut self, parameter_index: usize) -> String {
        self.scope.identifiers.write_integer(&self.program.compute_offset(parameter_index))
    }

    fn write_float(&mut self, expression: &Expr) -> Code {
        self.writer.write_float_expression(expression, &mut |input| self.scope.write_input(input))
    }

    fn declare_scalar(&mut self, name: &str, value: &str) {
        self.push_line(format!("let {name}: f64 = {value};"), format!("const double {name} = {value};"));
    }

    fn declare_accumulator(&mut self, name: &str, initial_value: &str) {
        self.push_line(
            format!("let mut {name}: f64 = {initial_value};"),
            format!("double {name} = {initial_value};"),
        );
    }

    fn open_loop(&mut self, counter: &str, start: &str, end: &str) {
        self.push_line(
            format!("for {counter} in {start}..{end} {{"),
            format!("for (size_t {counter} = {start}; {counter} < {end}; {counter}++) {{"),
        );
    }

    fn declare_output(&mut self, size: &str, routine: &Routine) {
        if self.is_rust {
            let is_constant = routine.kind == RoutineKind::Gradient && routine.steps.is_empty();
            let keyword = if is_constant { "let" } else { "let mut" };
            return self.lines.push(format!("{keyword} out = vec![0.0; {size}];"));
        }
        let counter = self.scope.identifiers.resolve_counter(1);
        self.open_loop(&counter, "0", size);
        self.lines.extend([format!("out[{counter}] = 0.0;"), "}".into()]);
    }

    /// Inserts the declarations of the lengths that the existing lines use.
    fn prepend_sizes(&mut self) {
        let mut lines = std::mem::take(&mut self.lines);
        if self.is_rust {
            lines.insert(0, "assert_eq!(params.len(), count, \"wrong number of parameters\");".into());
        }
        let mut sizes = vec![("count".to_string(), self.write_offset(self.program.model.parameters.len()))];
        for axis in self.program.list_axes() {
            let name = self.scope.identifiers.write_integer(&create_length_symbol(axis));
            sizes.insert(1, (name.clone(), self.write_field(&name)));
        }
        for (name, value) in sizes {
            if lines.iter().any(|line| contains_identifier(line, &name)) {
                lines.insert(
                    0,
                    self.select_syntax(
                        format!("let {name} = {value};"),
                        format!("const size_t {name} = {value};"),
                    ),
                );
            }
        }
        for argument in ["params", "data"] {
            if !lines.iter().any(|line| contains_identifier(line, argument)) {
                self.push_line(format!("let _ = {argument};"), format!("(void){argument};"));
            }
        }
        self.lines.append(&mut lines);
    }

    fn declare_parameters(&mut self, routine: &Routine) {
        for (index, parameter) in self.program.model.parameters.iter().enumerate() {
            if !routine.reads_symbol(&parameter.symbol) {
                continue;
            }
            let (name, axes) =
                (self.scope.identifiers.resolve_name(&parameter.name), get_axes(&parameter.symbol));
            let (start, end) = (self.write_offset(index), self.write_offset(index + 1));
            if axes.is_empty() {
                self.declare_scalar(&name, &format!("params[{start}]"));
            } else if !self.program.has_baseline(index) {
                self.push_line(
                    format!("let {name} = &params[{start}..{end}];"),
                    format!("const double *{name} = &params[{start}];"),
                );
            } else {
                let [size, baseline_size] = [axes, &axes[1..]].map(|axes| self.scope.write_array_size(axes));
                self.push_line(
                    format!("let {name} = [&vec![0.0; {baseline_size}], &params[{start}..{end}]].concat();"),
                    format!("double {name}[{size}];"),
                );
                if !self.is_rust {
                    let j = self.scope.identifiers.resolve_counter(1);
                    let source = if start == "0" { j.clone() } else { format!("{start} + {j}") };
                    self.open_loop(&j, "0", &size);
                    self.lines.push(format!(
                        "{name}[{j}] = {j} < {baseline_size} ? 0.0 : params[{source} - {baseline_size}];"
                    ));
                    self.lines.push("}".into());
                }
            }
        }
    }

    fn declare_constants(&mut self, routine: &Routine) {
        let model = self.program.model;
        for constant in model.constants.iter().filter(|constant| constant.value.is_none()) {
            if routine.reads_symbol(&constant.symbol) {
                let name = self.scope.identifiers.resolve_name(&constant.name);
                self.declare_scalar(&name, &self.write_field(&name));
            }
        }
        if routine.reads_symbol(&create_sample_size_symbol()) {
            let value = match model.weight {
                Some(_) => "compute_total_weight(params, data)".into(),
                None => self.select_syntax("data.n as f64".into(), "(double)data->n".into()),
            };
            let name = self.scope.identifiers.resolve_symbol(&create_sample_size_symbol());
            self.declare_scalar(&name, &value);
        }
    }

    fn push_row_loop(&mut self, routine: &Routine) {
        let used_data: Vec<_> =
            self.program.model.data.iter().filter(|data| routine.reads_symbol(&data.symbol)).collect();
        let row = if used_data.is_empty() && self.is_rust {
            "_".into()
        } else {
            self.scope.identifiers.resolve_counter(0)
        };
        self.open_loop(&row, "0", &self.write_field("n"));
        for data in used_data {
            let (name, axes) = (self.scope.identifiers.resolve_name(&data.name), get_axes(&data.symbol));
            let (field, width) = (self.write_field(&name), self.scope.write_array_size(axes));
            match axes.is_empty() {
                true => self.declare_scalar(&name, &format!("{field}[{row}]")),
                false => self.push_line(
                    format!("let {name} = &{field}[{row} * {width}..][..{width}];"),
                    format!("const double *{name} = &{field}[{row} * {width}];"),
                ),
            }
        }
        routine.steps.iter().filter(|step| step.is_per_row()).for_each(|step| self.push_step(step));
        self.lines.push("}".into());
    }

    /// Allocates a temporary that has indices, once for all rows.
    fn declare_array(&mut self, entry: &Expr) {
        if !get_axes(entry).is_empty() {
            let (name, size) =
                (self.scope.identifiers.resolve_symbol(entry), self.scope.write_array_size(get_axes(entry)));
            self.push_line(
                format!("let mut {name} = vec![0.0_f64; {size}];"),
                format!("double {name}[{size}];"),
            );
        }
    }

    /// Calls `push_body` inside a loop over each index, from the first value paired with it.
    fn push_loops(
        &mut self,
        ranges: impl IntoIterator<Item = (Name, usize)>,
        push_body: impl FnOnce(&mut Self),
    ) {
        let outer_depth = self.scope.loop_indices.len();
        for (index, start) in ranges {
            let end = self.scope.identifiers.write_integer(&create_index_length(&index));
            self.scope.loop_indices.push(index.clone());
            let counter = self.scope.find_counter(&index);
            self.open_loop(&counter, &start.to_string(), &end);
        }
        push_body(self);
        self.lines.extend(self.scope.loop_indices.drain(outer_depth..).map(|_| "}".into()));
    }

    fn push_step(&mut self, step: &Step) {
        let start_at_zero = |indices: Vec<Name>| indices.into_iter().map(|index| (index, 0));
        match step {
            Step::Assign { entry, value } => {
                self.push_loops(start_at_zero(get_entry_indices(entry)), |printer| {
                    printer.push_assignment(entry, value)
                });
            }
            Step::CheckDomain(violation) => {
                let indices = FreeIndexCache::default().get_indices(violation);
                self.push_loops(start_at_zero(indices), |printer| printer.push_domain_check(violation));
            }
            Step::Accumulate { value, slots, .. } => {
                let program = self.program;
                let ranges = slots.iter().flat_map(|slot| {
                    let first_start = usize::from(program.has_baseline(slot.parameter_index));
                    slot.indices.iter().cloned().zip(std::iter::once(first_start).chain(std::iter::repeat(0)))
                });
                self.push_loops(ranges, |printer| printer.push_accumulation(value, slots));
            }
        }
    }

    fn push_domain_check(&mut self, violation: &Expr) {
        let code = self.writer.write_expression(violation, &mut |input| self.scope.write_input(input));
        let condition = self.writer.convert_to_boolean(code).text;
        self.push_line(format!("if {condition} {{"), format!("if ({condition}) {{"));
        self.lines
            .extend([format!("return {};", self.writer.write_number(f64::NEG_INFINITY).text), "}".into()]);
    }

    fn push_assignment(&mut self, entry: &Expr, value: &Expr) {
        let (target, is_scalar) = (self.scope.write_input(entry), entry.args().is_empty());
        let (index, reduction) = match value.parts() {
            (Head::Reduce(reduction, ReductionDomain::Entries { index, .. }), _) => {
                (index.clone(), *reduction)
            }
            (Head::Dot, [_, vector]) => (generate_name(&get_axes(vector)[0], "′dot"), Reduction::Sum),
            _ => {
                let value = self.write_float(value).text;
                return if is_scalar {
                    self.declare_scalar(&target, &value)
                } else {
                    self.lines.push(format!("{target} = {value};"))
                };
            }
        };
        let (identity, function) = match reduction {
            Reduction::Product => (1.0, Some("multiply")),
            Reduction::Max => (f64::NEG_INFINITY, Some("max")),
            Reduction::Min => (f64::INFINITY, Some("min")),
            _ => (0.0, None),
        };
        let identity = self.writer.write_number(identity).text;
        if is_scalar {
            self.declare_accumulator(&target, &identity)
        } else {
            self.lines.push(format!("{target} = {identity};"))
        }
        self.push_loops([(index.clone(), 0)], |printer| {
            let term = match value.args() {
                [coefficients, vector] => {
                    let [left, right] = [coefficients, vector].map(|array| {
                        printer.write_float(&array.with_subscript(&Expr::new_index(index.clone())))
                    });
                    left.append_factor('*', &right)
                }
                args => printer.write_float(&args[0]),
            };
            let line = match function {
                Some(name) => format!(
                    "{target} = {};",
                    printer.writer.write_call(name, vec![Code::from_atom(&target), term]).text
                ),
                None => format!("{target} += {};", term.text),
            };
            printer.lines.push(line);
        });
    }

    fn push_accumulation(&mut self, value: &Expr, slots: &[Slot]) {
        let mut increment = self.write_float(value);
        for design_entry in slots.iter().filter_map(|slot| slot.design_entry.as_ref()) {
            increment = increment.append_factor('*', &self.write_float(design_entry));
        }
        let positions: Vec<String> = slots.iter().map(|slot| self.write_slot_position(slot)).collect();
        let target = match &positions[..] {
            [] => "out".into(),
            [position] => format!("out[{position}]"),
            [row, column, ..] if row == "0" => format!("out[{column}]"),
            [row, column, ..] if row == "1" => format!("out[count + {column}]"),
            [row, column, ..] if row.contains(' ') => format!("out[({row}) * count + {column}]"),
            [row, column, ..] => format!("out[{row} * count + {column}]"),
        };
        self.lines.push(format!("{target} += {};", increment.text));
    }

    /// The index of a slot's current entry in the flat vector.
    fn write_slot_position(&mut self, slot: &Slot) -> String {
        let offset = self.write_offset(slot.parameter_index);
        match self.scope.write_flat_index(&slot.indices, self.program.has_baseline(slot.parameter_index)) {
            flat_index if flat_index.is_empty() => offset,
            flat_index if offset == "0" => flat_index,
            flat_index => format!("{offset} + {flat_index}"),
        }
    }
}
