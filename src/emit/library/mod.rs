//! Where each function of the model language comes from in a target: its standard library, or a helper.
//!
//! Helpers are written once, in the `.mle` files here, and are emitted with the code that calls them.

use std::sync::LazyLock;

use super::language::Language;
use crate::algebra::{Map, Set};
use crate::math::Func;
use crate::syntax::{Ast, AstKind, Statement, parse_statements};

/// Each entry is a name in the model language, followed by `:` and the target's name if that differs.
const NUMPY: &str = "exp log log1p expm1 sqrt abs sign floor min:minimum max:maximum sin cos tan asin:arcsin \
    acos:arccos atan:arctan atan2:arctan2 sinh cosh tanh asinh:arcsinh acosh:arccosh atanh:arctanh logaddexp";
const SCIPY: &str = "sigmoid:expit logit gamma lgamma:gammaln zeta erf erfc erfcx Phi:ndtr Phiinv:ndtri logPhi:log_ndtr \
    scipy_digamma:digamma scipy_gammainc:gammainc scipy_gammaincc:gammaincc scipy_betainc:betainc scipy_ive:ive";
const RUST_METHODS: &str = "exp log:ln log1p:ln_1p expm1:exp_m1 sqrt abs floor min max sin cos tan asin acos atan atan2 sinh cosh tanh";
const C_ELEMENTARY: &str = "exp log log1p expm1 sqrt abs:fabs floor min:fmin max:fmax sin cos tan asin acos atan atan2 sinh cosh tanh";
/// Rust's standard library links these, but either omits them or computes them less accurately.
const C_SPECIAL: &str = "gamma:tgamma lgamma erf erfc asinh acosh atanh";

pub enum Implementation {
    NumPy(&'static str),
    SciPy(&'static str),
    RustMethod(&'static str),
    CLibrary(&'static str),
    Helper(&'static Helper),
}

pub struct Helper {
    pub name: String,
    pub parameters: Vec<String>,
    pub body: Ast,
}

/// A helper whose body is a conditional tail call to itself.
pub struct Loop<'a> {
    pub condition: &'a Ast,
    /// Each parameter that changes, with its next value.
    pub updates: Vec<(&'a str, &'a Ast)>,
    pub result: &'a Ast,
}

impl Helper {
    pub fn as_loop(&self) -> Option<Loop<'_>> {
        let AstKind::Operator(Func::If, operands) = &self.body.kind else { return None };
        let [condition, Ast { kind: AstKind::Call(callee, arguments), .. }, result] = &operands[..] else {
            return None;
        };
        let updates = self.parameters.iter().map(String::as_str).zip(arguments.iter().map(|arg| &arg.value));
        let is_changed =
            |(name, value): &(&str, &Ast)| !matches!(&value.kind, AstKind::Name(same) if **same == **name);
        (*callee.text == *self.name).then(|| Loop {
            condition,
            updates: updates.filter(is_changed).collect(),
            result,
        })
    }
}

fn parse_helpers(sources: &[&str]) -> Map<String, Helper> {
    let statements = sources.iter().flat_map(|source| parse_statements(source).expect("the library parses"));
    let convert_statement = |statement| {
        let Statement::Function(name, parameters, body) = statement else { return None };
        let parameters = parameters.iter().map(|parameter| parameter.text.to_string()).collect();
        Some((name.text.to_string(), Helper { name: name.text.to_string(), parameters, body }))
    };
    statements.filter_map(convert_statement).collect()
}

static COMMON_HELPERS: LazyLock<Map<String, Helper>> = LazyLock::new(|| {
    parse_helpers(&[
        include_str!("elementary.mle"),
        include_str!("gamma.mle"),
        include_str!("incomplete.mle"),
        include_str!("bessel.mle"),
    ])
});
static SCIPY_HELPERS: LazyLock<Map<String, Helper>> =
    LazyLock::new(|| parse_helpers(&[include_str!("scipy.mle")]));

/// The helper for the partial derivatives of `func` that have no closed form.
pub fn get_derivative_name(func: Func) -> String {
    format!("differentiate_{}", func.get_name())
}

fn parse_table(table: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    table.split(' ').map(|entry| entry.split_once(':').unwrap_or((entry, entry)))
}

pub fn find_implementation(name: &str, language: Language) -> Option<Implementation> {
    let find_in = |table| parse_table(table).find(|entry| entry.0 == name).map(|entry| entry.1);
    let specific = match language {
        Language::Python => (find_in(NUMPY).map(Implementation::NumPy))
            .or(find_in(SCIPY).map(Implementation::SciPy))
            .or(SCIPY_HELPERS.get(name).map(Implementation::Helper)),
        Language::Rust => find_in(RUST_METHODS)
            .map(Implementation::RustMethod)
            .or(find_in(C_SPECIAL).map(Implementation::CLibrary)),
        Language::C => find_in(C_ELEMENTARY).or(find_in(C_SPECIAL)).map(Implementation::CLibrary),
    };
    specific.or(COMMON_HELPERS.get(name).map(Implementation::Helper))
}

/// The functions that a variable of the same name would shadow.
pub fn list_reserved_names(language: Language) -> impl Iterator<Item = &'static str> {
    let library =
        parse_table(C_ELEMENTARY).filter(move |_| language == Language::C).chain(parse_table(C_SPECIAL));
    COMMON_HELPERS.keys().chain(SCIPY_HELPERS.keys()).map(String::as_str).chain(library.map(|entry| entry.1))
}

fn list_callees(ast: &Ast) -> impl Iterator<Item = &str> {
    ast.collect_nodes().into_iter().filter_map(|node| match &node.kind {
        AstKind::Call(callee, _) => Some(&*callee.text),
        _ => None,
    })
}

/// The helpers that calls to `function_names` reach, each after those that it calls.
pub fn collect_helpers<'a>(
    function_names: impl IntoIterator<Item = &'a str>,
    language: Language,
) -> Vec<&'static Helper> {
    fn visit_function(
        name: &str,
        language: Language,
        visited: &mut Set<&str>,
        order: &mut Vec<&'static Helper>,
    ) {
        if let Some(Implementation::Helper(helper)) = find_implementation(name, language)
            && visited.insert(&helper.name)
        {
            list_callees(&helper.body).for_each(|callee| visit_function(callee, language, visited, order));
            order.push(helper);
        }
    }
    let (mut visited, mut order) = (Set::default(), Vec::new());
    function_names.into_iter().for_each(|name| visit_function(name, language, &mut visited, &mut order));
    order
}

/// Whether evaluating `ast` can reach a loop or a recursion.
pub fn reaches_recursion(ast: &Ast, language: Language) -> bool {
    let is_recursive = |helper: &&Helper| list_callees(&helper.body).any(|callee| callee == helper.name);
    collect_helpers(list_callees(ast), language).iter().any(is_recursive)
}
