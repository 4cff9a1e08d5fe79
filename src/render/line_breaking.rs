//! Breaks a formula into lines: at its outermost + and − first, and inside brackets only if necessary.

use super::node::{Node, Separator};

/// The layout constraints of a formula, in the unit of `measure`.
pub struct LineLayout<'a> {
    pub measure: &'a dyn Fn(&Node) -> f32,
    pub width: f32,
    /// The indentation of continuation lines.
    pub indent: f32,
    /// A wider fraction is written inline, so that it can be broken.
    pub max_stacked_width: f32,
    /// Whether the lines may be reflowed onto one line, in which case no separator may be changed or dropped.
    pub is_reflowable: bool,
}

struct LineBreaker<'a> {
    layout: &'a LineLayout<'a>,
    lines: Vec<Vec<Node>>,
    line: Vec<Node>,
    used_width: f32,
}

impl LineLayout<'_> {
    /// Returns at least one line. A broken product continues with `Separator::Dot`.
    pub fn break_lines(&self, node: &Node) -> Vec<Node> {
        let mut breaker = LineBreaker { layout: self, lines: vec![], line: vec![], used_width: 0.0 };
        breaker.lay_out_items(node.get_items(), 0.0);
        breaker.lines.into_iter().chain([breaker.line]).map(Node::from_items).collect()
    }
}

impl LineBreaker<'_> {
    fn measure_items(&self, items: &[Node]) -> f32 {
        items.iter().map(self.layout.measure).sum()
    }

    fn append_items(&mut self, items: &[Node]) {
        self.used_width += self.measure_items(items);
        self.line.extend_from_slice(items);
    }

    fn start_line(&mut self) {
        self.lines.push(std::mem::take(&mut self.line));
        self.used_width = self.layout.indent;
    }

    /// Lays out `items`, reserving the width `reserve` for the closing brackets after them.
    fn lay_out_items(&mut self, items: &[Node], reserve: f32) {
        if self.used_width + self.measure_items(items) + reserve <= self.layout.width {
            return self.append_items(items);
        }
        let get_precedence = |item: &Node| {
            if let Node::Separator(separator) = item { Some(separator.get_precedence()) } else { None }
        };
        let Some(min_precedence) = items.iter().skip(1).filter_map(get_precedence).min() else {
            return self.break_inside_items(items, reserve);
        };
        let groups: Vec<&[Node]> =
            items.chunk_by(|_, next| get_precedence(next) != Some(min_precedence)).collect();
        for (index, group) in groups.iter().enumerate() {
            let reserve = match groups.get(index + 1) {
                None => reserve,
                Some([comma @ Node::Separator(Separator::List(_) | Separator::Statement), ..]) => {
                    (self.layout.measure)(comma)
                }
                Some(_) => 0.0,
            };
            match (group, groups.get(index + 1)) {
                ([Node::Separator(separator), rest @ ..], _)
                    if index > 0 && self.should_break(*separator, group, reserve) =>
                {
                    if matches!(separator, Separator::List(_) | Separator::Statement) {
                        self.append_items(&group[..1]);
                    }
                    self.start_line();
                    let leading_separator = match separator {
                        Separator::List(_) | Separator::Statement => None,
                        _ if self.layout.is_reflowable => Some(Node::Separator(*separator)),
                        Separator::Space | Separator::Apply => None,
                        _ => Some(Node::Separator(if separator.is_product() {
                            Separator::Dot
                        } else {
                            *separator
                        })),
                    };
                    self.append_items(leading_separator.as_slice());
                    self.lay_out_items(rest, reserve);
                }
                _ => self.lay_out_items(group, reserve),
            }
        }
    }

    fn should_break(&self, separator: Separator, group: &[Node], reserve: f32) -> bool {
        let LineLayout { width, indent, .. } = *self.layout;
        let required_width = self.measure_items(group) + reserve;
        // A group that must be broken internally anyway starts on the current line if enough width remains.
        let has_space_to_start =
            self.used_width < width * if matches!(separator, Separator::Term(_)) { 0.15 } else { 0.4 };
        let should_start_here =
            has_space_to_start && (indent + required_width > width || group.iter().any(is_bracketed_sum));
        self.used_width + required_width > width && self.used_width > indent && !should_start_here
    }

    /// Lays out items that have no separator between them, by breaking inside them.
    fn break_inside_items(&mut self, items: &[Node], reserve: f32) {
        for (index, item) in items.iter().enumerate() {
            let reserve = reserve + self.measure_items(&items[index + 1..]).min(self.layout.width / 8.0);
            let width = (self.layout.measure)(item);
            if self.used_width + width + reserve <= self.layout.width
                || matches!(item, Node::Separator(_) | Node::Symbol(_))
            {
                self.append_items(std::slice::from_ref(item));
            } else {
                self.break_inside_item(item, width, reserve);
            }
        }
    }

    fn break_inside_item(&mut self, item: &Node, width: f32, reserve: f32) {
        let is_too_wide = self.layout.indent + width + reserve > self.layout.max_stacked_width;
        match item {
            Node::Fenced(open, inner, close) if inner.list_separators().next().is_some() || is_too_wide => {
                self.lay_out_bracketed(*open, inner, *close, reserve, |bracket| bracket);
            }
            Node::Script { base, lower: None, upper: Some(upper) } if is_too_wide => match &**base {
                Node::Fenced(open, inner, close)
                    if (self.layout.measure)(upper) < self.layout.width / 4.0 =>
                {
                    self.lay_out_bracketed(*open, inner, *close, reserve, |bracket| {
                        bracket.with_superscript((**upper).clone())
                    });
                }
                _ => self.lay_out_power(base, upper, reserve),
            },
            Node::Script { base, lower: Some(lower), upper: Some(upper) } if is_too_wide => {
                self.lay_out_power(&(**base).clone().with_subscript((**lower).clone()), upper, reserve);
            }
            Node::Root(inner) if is_too_wide => {
                let half = Node::from_number(1).with_denominator(Node::from_number(2));
                self.lay_out_bracketed('(', inner, ')', reserve, |bracket| {
                    bracket.with_superscript(half.clone())
                });
            }
            _ if let Some(inline_item) = item.unstack_node(Node::clone).filter(|_| is_too_wide) => {
                self.lay_out_items(inline_item.get_items(), reserve)
            }
            _ => {
                if self.used_width > self.layout.indent + self.layout.width / 16.0 {
                    self.start_line();
                }
                self.append_items(std::slice::from_ref(item));
            }
        }
    }

    /// Lays out a power whose exponent is too wide for a superscript.
    fn lay_out_power(&mut self, base: &Node, exponent: &Node, reserve: f32) {
        self.lay_out_items(base.get_items(), self.layout.width / 8.0);
        self.append_items(&[Node::Symbol('^')]);
        self.lay_out_bracketed('(', exponent, ')', reserve, |bracket| bracket);
    }

    fn lay_out_bracketed(
        &mut self,
        open: char,
        inner: &Node,
        close: char,
        reserve: f32,
        decorate_bracket: impl Fn(Node) -> Node,
    ) {
        let is_tall = inner.is_tall();
        let close = decorate_bracket(Node::Bracket { sign: close, opens: false, is_tall });
        let closing_width = (self.layout.measure)(&close);
        if self.used_width > self.layout.width * 0.8 {
            self.start_line();
        }
        self.append_items(&[Node::Bracket { sign: open, opens: true, is_tall }]);
        // Any number of consecutive closing brackets may move to their own line.
        self.lay_out_items(inner.get_items(), (reserve + closing_width).min(self.layout.width / 4.0));
        if self.used_width + closing_width > self.layout.width {
            self.start_line();
        }
        self.append_items(&[close]);
    }
}

/// Whether `item` is a bracketed sum, which has good break points.
fn is_bracketed_sum(item: &Node) -> bool {
    matches!(item, Node::Fenced('[', inner, _) if inner.list_separators().any(|separator| matches!(separator, Separator::Term(_))))
}
