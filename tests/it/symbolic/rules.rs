//! Tests every rule at random points: wherever its left side is finite and its conditions hold, its right
//! side must be defined and have the same value.

use std::collections::BTreeMap;

use thetahat::algebra::{
    Condition, Expr, Form, Head, Phase, Predicate, Role, Rule, Symbol, ValueProvider, evaluate_in_row,
};

use super::is_close;

const ROW_COUNT: usize = 3;

struct Point(BTreeMap<String, [f64; ROW_COUNT]>);

impl ValueProvider for Point {
    fn get_value(&self, symbol: &Symbol, row: usize, _: &[usize]) -> f64 {
        if &*symbol.name == "n" { ROW_COUNT as f64 } else { self.0[&*symbol.name][row] }
    }

    fn get_row_count(&self) -> usize {
        ROW_COUNT
    }
}

/// Replaces derivatives by central differences. In a rule about `diff(…, v)`, `a` and `b` are functions of
/// `v`.
fn replace_derivatives(expr: &Expr, left: &Expr) -> Expr {
    let [a, b, v] = ["a", "b", "v"].map(|name| Expr::new_scalar(name, Role::Pattern));
    let expr = match left.contains(&v) {
        true => expr.substitute(&a, &(&a * v.exp())).substitute(&b, &(&b * (v.powi(2) + Expr::one()))),
        false => expr.clone(),
    };
    let step = Expr::from_ratio(1, 1_000_000);
    expr.transform_bottom_up(&mut |part| match part.parts() {
        (Head::Diff, [f, x]) => {
            (f.substitute(x, &(x + &step)) - f.substitute(x, &(x - &step))) / (Expr::from_integer(2) * &step)
        }
        _ => part,
    })
}

fn satisfies_condition(condition: &Condition, point: &Point) -> bool {
    let (Condition::Holds(expr) | Condition::Is(_, expr)) = condition;
    let values: [f64; ROW_COUNT] = std::array::from_fn(|row| evaluate_in_row(expr, point, row, &[]));
    values.iter().all(|value| match condition {
        Condition::Holds(_) => *value == 1.0,
        Condition::Is(Predicate::Even, _) => value % 2.0 == 0.0,
        Condition::Is(Predicate::Uneven, _) => value % 2.0 != 0.0,
        Condition::Is(Predicate::Binary | Predicate::Test, _) => [0.0, 1.0].contains(value),
        Condition::Is(Predicate::Fitted, _) => value.fract() != 0.0,
        Condition::Is(Predicate::Fixed, _) => *value == values[0],
        // The other predicates only select when a rule is applied, so it must be valid without them.
        Condition::Is(..) => true,
    })
}

fn find_failure(form: &Form) -> Option<String> {
    let (left, right) =
        (replace_derivatives(&form.left, &form.left), replace_derivatives(&form.right, &form.left));
    let is_derivative = *form.left.head() == Head::Diff;
    let symbols =
        form.left.list_subterms().into_iter().filter(|expr| expr.as_symbol().is_some()).collect::<Vec<_>>();
    let mut random = fastrand::Rng::with_seed(7);
    let mut point_count = 0;
    for _ in 0..1500 {
        let mut draw = |symbol: &Expr| {
            // An integer may be a kink, where no derivative exists.
            let kind = random.u8(if is_derivative && form.left.args()[1] == *symbol { 2..4 } else { 0..4 });
            let mut draw_value = || {
                [
                    f64::from(random.u8(0..2)),
                    f64::from(random.i8(-3..5)),
                    random.f64(),
                    6.0 * random.f64() - 3.0,
                ][usize::from(kind)]
            };
            let values = [draw_value(), draw_value(), draw_value()];
            (symbol.to_string(), if random.bool() { values } else { [values[0]; ROW_COUNT] })
        };
        let point = Point(symbols.iter().map(&mut draw).collect());
        let (a, b) = (evaluate_in_row(&left, &point, 0, &[]), evaluate_in_row(&right, &point, 0, &[]));
        // A difference quotient is inaccurate near a pole.
        if a.abs() < (if is_derivative { 30.0 } else { 1e3 })
            && form.conditions.iter().all(|condition| satisfies_condition(condition, &point))
        {
            point_count += 1;
            if !is_close(a, b, if is_derivative { 1e-5 } else { 1e-9 }) {
                return Some(format!("{}: {a} against {b} at {:?}", form.text, point.0));
            }
        }
    }
    (point_count < 20).then(|| format!("{}: only {point_count} points meet its conditions", form.text))
}

#[test]
fn every_rule_preserves_value_and_domain() {
    let forms = Phase::ALL.iter().flat_map(|phase| phase.list_rules()).flat_map(|rule| &rule.forms);
    assert_eq!(forms.filter_map(find_failure).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn invalid_rules_are_detected() {
    let invalid_rules = "[wrong] Each of these is false somewhere
sqrt(u^2) => u
log(a * b) => log(a) + log(b)
log(a + b) => log(a) + log(b)   where a > 0, b > 0
sum(a * u) => a * sum(u)
diff(sigmoid(z), z) => sigmoid(z) * (sigmoid(z) - 1)
diff(a * b, v) => diff(a, v) * diff(b, v)";
    for form in &Rule::parse_all(Phase::Simplify, invalid_rules).unwrap()[0].forms {
        assert!(find_failure(form).is_some_and(|failure| failure.contains("against")), "{}", form.text);
    }
}
