//! Substitutes a formula's responses, terms and offsets into the syntax tree of a model.

use num_bigint::BigInt;

use super::terms::Terms;
use super::variable::{Expression, Variable};
use crate::model::{Data, DataSource, Entries, Model};
use crate::syntax::{Ast, AstKind, Declaration, Diagnostic, Domain, Identifier, Program, Statement};

/// Returns `program`, the syntax tree of `model`, with `responses` and `terms` as its data.
pub(super) fn substitute_formula(
    mut program: Program,
    model: &Model,
    responses: &[Variable],
    mut terms: Terms,
    is_text_column: &dyn Fn(&str) -> bool,
) -> Result<Program, Diagnostic> {
    let response_data = model.find_formula_responses();
    if let Some(extra) = responses.get(response_data.len()) {
        return Err(Diagnostic::new(
            &extra.expression.ast.span,
            "the formula has more responses than the model",
        ));
    }
    for (data, response) in response_data.into_iter().zip(responses) {
        let (value, is_class) =
            (response.to_labelled_expression(), matches!(data.source, DataSource::Class(_)));
        set_data_value(
            &mut program,
            &data.name,
            if is_class { value.wrap_in_call("factor") } else { value },
            None,
        )?;
    }
    // As in R, a response that is repeated as a main effect is dropped.
    let Terms { terms: term_list, variables, .. } = &mut terms;
    term_list.retain(|term| !matches!(term[..], [index] if responses.contains(&variables[index])));
    let mut items = terms.create_vector_items(is_text_column);
    let formula_span = program.model_length..program.input.len();
    let Some((vector, entries)) = find_predictor_vector(model) else {
        if items.is_empty() && terms.has_intercept && terms.offsets.is_empty() {
            return Ok(program);
        }
        let message = "this model has no vector of predictors, so the formula must end in `~ 1`";
        return Err(Diagnostic::new(&formula_span, message));
    };
    // A model whose vector has no intercept has an equivalent elsewhere, such as cut points.
    if terms.has_intercept
        && entries.iter().any(|item| matches!(item, Entries::Product(parts) if parts.is_empty()))
    {
        let ast = Ast { kind: AstKind::Number(BigInt::from(1).into()), span: formula_span.clone() };
        items.insert(0, Expression { ast, text: "1".into() });
    }
    if items.is_empty() {
        return Err(Diagnostic::new(&formula_span, "this model needs at least one predictor"));
    }
    let mut list = Expression::join_parts(items, ", ", AstKind::List);
    list.text = format!("[{}]", list.text);
    let offset = match sum_offsets(&terms) {
        Some(value) => Some((add_offset_to_predictor(&mut program, model, &vector.name, &value)?, value)),
        None => None,
    };
    set_data_value(&mut program, &vector.name, list, offset)?;
    Ok(program)
}

fn find_predictor_vector(model: &Model) -> Option<(&Data, &[Entries])> {
    model.data.iter().find_map(|data| match &data.source {
        DataSource::Vector(entries) => Some((data, &entries[..])),
        _ => None,
    })
}

/// Sets the value of the `data` statement for `name`, and inserts a statement for `offset` after it.
fn set_data_value(
    program: &mut Program,
    name: &str,
    value: Expression,
    offset: Option<(Identifier, Expression)>,
) -> Result<(), Diagnostic> {
    let found = program.statements.iter_mut().enumerate().find_map(|(index, statement)| match statement {
        Statement::Data(declaration) if matches!(&declaration.names[..], [(word, _)] if *word.text == *name) => {
            Some((index, declaration))
        }
        _ => None,
    });
    let (index, declaration) = found.ok_or_else(|| {
        Diagnostic::new(&(0..0), format!("the model must declare `{name}` in a separate statement"))
    })?;
    let span = declaration.initializer_span.clone();
    let mut text = format!("{}= {}", if span.is_empty() { " " } else { "" }, value.text);
    declaration.value = Some(value.ast);
    if let Some((offset_name, offset)) = offset {
        text += &format!("\ndata {} = {}", offset_name.text, offset.text);
        let declaration = Declaration {
            initializer_span: offset_name.span.clone(),
            names: vec![(offset_name, vec![])],
            domain: Domain::default(),
            value: Some(offset.ast),
        };
        program.statements.insert(index + 1, Statement::Data(declaration));
    }
    program.edits.replace_span(span, text);
    Ok(())
}

fn sum_offsets(terms: &Terms) -> Option<Expression> {
    let mut offsets: Vec<Expression> = terms.offsets.iter().map(|offset| offset.expression.clone()).collect();
    if offsets.len() < 2 {
        return offsets.pop();
    }
    for offset in
        offsets.iter_mut().filter(|offset| !matches!(offset.ast.kind, AstKind::Column(_) | AstKind::Call(..)))
    {
        offset.text = format!("({})", offset.text);
    }
    Some(Expression::join_parts(offsets, " + ", AstKind::Sum))
}

/// Adds a new data name to each occurrence of the first dot product with `vector_name`, and returns it.
fn add_offset_to_predictor(
    program: &mut Program,
    model: &Model,
    vector_name: &str,
    offset: &Expression,
) -> Result<Identifier, Diagnostic> {
    let is_vector = |ast: &Ast| matches!(&ast.kind, AstKind::Name(name) if **name == *vector_name);
    let is_product = |ast: &&Ast| {
        matches!(&ast.kind, AstKind::Call(name, arguments)
            if &*name.text == "dot" && arguments.iter().any(|argument| is_vector(&argument.value)))
    };
    let products = program
        .statements
        .iter()
        .filter_map(Statement::get_formula)
        .flat_map(Ast::collect_nodes)
        .filter(is_product);
    let Some(product) = products.min_by_key(|ast| ast.span.start).cloned() else {
        let message = format!("an offset needs a linear predictor of the form dot(theta, {vector_name})");
        return Err(Diagnostic::new(&offset.ast.span, message));
    };
    let mut name = String::from("offset");
    while model.uses_name(&name) {
        name.push('_');
    }
    let mut pending: Vec<&mut Ast> =
        program.statements.iter_mut().filter_map(Statement::get_formula_mut).collect();
    while let Some(ast) = pending.pop() {
        if !is_same_product(ast, &product) {
            pending.extend(ast.get_children_mut());
            continue;
        }
        let span = ast.span.clone();
        program.edits.replace_span(span.clone(), format!("({} + {name})", &program.input[span.clone()]));
        ast.kind = AstKind::Sum(vec![ast.clone(), Ast { kind: AstKind::Name(name.as_str().into()), span }]);
    }
    Ok(Identifier { text: name.into(), span: offset.ast.span.clone() })
}

/// Returns whether `ast` is the call `product`, with its arguments in either order.
fn is_same_product(ast: &Ast, product: &Ast) -> bool {
    matches!((&ast.kind, &product.kind), (AstKind::Call(name, arguments), AstKind::Call(product_name, product_arguments))
        if name == product_name && (arguments == product_arguments || arguments.iter().rev().eq(product_arguments)))
}
