//! The first pass over a model: every name that it declares.

use super::columns::Columns;
use super::resolver::{Context, Lowered, NameResolver, Scope};
use super::vectors::build_placeholder;
use super::{Constant, Data, DataSource, MAX_NAME_COUNT, Parameter};
use crate::algebra::{Expr, Name, Role, Set};
use crate::syntax::{Declaration, Diagnostic, Identifier, Statement};

pub struct Declared {
    pub resolver: NameResolver,
    pub data: Vec<Data>,
    pub parameters: Vec<Parameter>,
    pub constants: Vec<Constant>,
}

fn get_declared_names(statement: &Statement) -> Vec<&Identifier> {
    match statement {
        Statement::Data(d) | Statement::Parameter(d) | Statement::Constant(d) => {
            d.names.iter().map(|(name, _)| name).collect()
        }
        Statement::Definition(name, _) => vec![name],
        _ => vec![],
    }
}

pub fn declare(source: &str, statements: &[Statement]) -> Lowered<Declared> {
    let mut names: Set<&str> = Set::default();
    for word in statements.iter().flat_map(get_declared_names) {
        if !names.insert(&word.text) {
            return Err(Diagnostic::new(&word.span, format!("`{}` is declared twice", word.text))
                .with_help("give one of them another name"));
        }
        if names.len() > MAX_NAME_COUNT {
            let message = format!("the model has more than {MAX_NAME_COUNT} names, which is the limit");
            return Err(
                Diagnostic::new(&word.span, message).with_help("a vector, `param theta[x]`, counts as one")
            );
        }
    }
    let resolver = NameResolver::new(Scope::new(names.into_iter()), Context::Row);
    let mut declared = Declared { resolver, data: vec![], parameters: vec![], constants: vec![] };
    for statement in statements {
        declared.declare_formula_or_constant(statement)?;
    }
    for statement in statements {
        if let Statement::Data(declaration) = statement {
            declared.declare_data(source, declaration)?;
        }
    }
    for statement in statements {
        if let Statement::Parameter(declaration) = statement {
            declared.declare_parameters(declaration)?;
        }
    }
    Ok(declared)
}

fn reject_axes(declaration: &Declaration, help: &str) -> Lowered<()> {
    match declaration.names.iter().find_map(|(_, axes)| axes.first()) {
        Some(axis) => {
            Err(Diagnostic::new(&axis.span, "only a parameter is declared with an index").with_help(help))
        }
        None => Ok(()),
    }
}

impl Declared {
    fn declare_symbol(&mut self, name: &Identifier, role: Role, axes: Vec<Name>) -> Expr {
        let symbol = Expr::new_array(name.text.clone(), role, axes.clone());
        let entry =
            axes.iter().fold(symbol.clone(), |entry, axis| entry.with_subscript(&build_placeholder(axis)));
        self.resolver.scope.values.insert(name.text.clone(), entry);
        symbol
    }

    fn declare_formula_or_constant(&mut self, statement: &Statement) -> Lowered<()> {
        let scope = &mut self.resolver.scope;
        let twice =
            |name: &Identifier| Err(Diagnostic::new(&name.span, format!("`{}` is defined twice", name.text)));
        match statement {
            Statement::Definition(name, ast) => {
                drop(self.resolver.pending.insert(name.text.clone(), ast.clone()))
            }
            Statement::Function(name, arguments, body) => {
                let function = (arguments.clone(), body.clone()).into();
                if scope.functions.insert(name.text.clone(), function).is_some() {
                    return twice(name);
                }
            }
            Statement::Distribution(d) => {
                let earlier = scope.distributions.insert(d.name.text.clone(), d.clone());
                if earlier.is_some() {
                    return twice(&d.name);
                }
            }
            Statement::Constant(declaration) => {
                reject_axes(declaration, "a constant is one number")?;
                for (name, _) in &declaration.names {
                    let symbol = self.declare_symbol(name, Role::Constant, vec![]);
                    self.constants.push(Constant {
                        name: name.text.clone(),
                        symbol,
                        value: None,
                        span: name.span.clone(),
                    });
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn declare_data(&mut self, source: &str, declaration: &Declaration) -> Lowered<()> {
        reject_axes(declaration, "list a vector's entries, as in `data x = [1, age, weight]`")?;
        if let (Some(value), [_, _, ..]) = (&declaration.value, &declaration.names[..]) {
            return Err(Diagnostic::new(&value.span, "a formula defines one name")
                .with_help("declare the others on a new line"));
        }
        for (name, _) in &declaration.names {
            let functions = &self.resolver.scope.functions;
            let mut columns = Columns {
                source,
                constants: &self.constants,
                functions,
                locals: Default::default(),
                step_count: 0,
                roots: Default::default(),
            };
            let source = match &declaration.value {
                Some(ast) => columns.read_data_source(ast)?,
                None => DataSource::Scalar(Expr::new_scalar(name.text.clone(), Role::Column)),
            };
            if matches!(source, DataSource::Class(_)) {
                self.resolver.scope.classes.insert(name.text.clone());
            }
            let axes = if matches!(source, DataSource::Scalar(_)) { vec![] } else { vec![name.text.clone()] };
            let symbol = self.declare_symbol(name, Role::Data, axes);
            self.data.push(Data { name: name.text.clone(), symbol, source, span: name.span.clone() });
        }
        Ok(())
    }

    fn declare_parameters(&mut self, declaration: &Declaration) -> Lowered<()> {
        if let Some(value) = declaration.domain.values.first() {
            return Err(Diagnostic::new(
                &value.span,
                "a parameter ranges over an interval, not a list of values",
            ));
        }
        for (name, axes) in &declaration.names {
            for (index, axis) in axes.iter().enumerate() {
                let help = match (self.data.iter().find(|data| data.name == axis.text).map(|data| &data.source), axes.len() - index) {
                    (Some(DataSource::Vector(_)), 1) if index < 2 => continue,
                    (Some(DataSource::Class(_)), 1 | 2) if index == 0 => continue,
                    (_, 1) => format!("declare a vector first, as in `data {} = [1, ..]`", axis.text),
                    _ => "a matrix runs over a class and a vector, as in `data y = factor(species)` and `param W[y, x]`".into(),
                };
                return Err(Diagnostic::new(
                    &axis.span,
                    format!("`{}` cannot run over `{}`", name.text, axis.text),
                )
                .with_help(help));
            }
            let symbol = self.declare_symbol(
                name,
                Role::Parameter,
                axes.iter().map(|axis| axis.text.clone()).collect(),
            );
            self.parameters.push(Parameter {
                name: name.text.clone(),
                symbol,
                lower: None,
                upper: None,
                start: None,
                span: name.span.clone(),
            });
        }
        Ok(())
    }
}
