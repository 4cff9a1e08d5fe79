//! The layout tree of mathematical notation. Brackets, scripts and symbols are already chosen, so a writer
//! only serialises it.

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    /// A variable, in italics.
    Name(String),
    /// Upright text: a function's name, or words.
    Word(String),
    Number(String),
    /// An unspaced symbol, such as ∂, ! or a unary minus.
    Symbol(char),
    /// ∑ or ∏.
    LargeOperator(char),
    Separator(Separator),
    /// A horizontal sequence. No item is itself a row.
    Row(Vec<Node>),
    Fenced(char, Box<Node>, char),
    /// One bracket of a pair that is split across lines.
    Bracket {
        sign: char,
        opens: bool,
        is_tall: bool,
    },
    Fraction(Box<Node>, Box<Node>),
    Binomial(Box<Node>, Box<Node>),
    Root(Box<Node>),
    Hat(Box<Node>),
    Script {
        base: Box<Node>,
        lower: Option<Box<Node>>,
        upper: Option<Box<Node>>,
    },
    /// The value and the condition of each case.
    Cases(Vec<(Node, Node)>),
}

/// The separator between two items of a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Separator {
    /// A comma and a wide space, between two statements.
    Statement,
    /// A comma or semicolon in a list.
    List(char),
    /// A space beside a word, such as `and`.
    Space,
    Relation(char),
    Term(char),
    /// Juxtaposed factors: 2π.
    Juxtaposition,
    /// Factors with a thin space between.
    ThinSpace,
    /// Factors that need an explicit dot: a·size.
    Dot,
    /// The slash of an inline fraction.
    Slash,
    /// After an operator that takes no brackets, such as log or ∑.
    Apply,
}

impl Separator {
    /// A line is broken at the separator of lowest precedence.
    pub fn get_precedence(self) -> u8 {
        match self {
            Separator::Statement => 0,
            Separator::List(_) => 1,
            Separator::Space => 2,
            Separator::Relation(_) => 3,
            Separator::Term(_) => 4,
            Separator::Slash => 5,
            Separator::Juxtaposition | Separator::ThinSpace | Separator::Dot => 6,
            Separator::Apply => 7,
        }
    }

    pub fn is_product(self) -> bool {
        matches!(self, Separator::Juxtaposition | Separator::ThinSpace | Separator::Dot)
    }
}

impl From<Separator> for Node {
    fn from(separator: Separator) -> Node {
        Node::Separator(separator)
    }
}

impl Node {
    pub const EMPTY: Node = Node::Row(Vec::new());

    pub fn from_items(items: impl IntoIterator<Item = Node>) -> Node {
        let mut flattened = Vec::new();
        for item in items {
            match item {
                Node::Row(inner) => flattened.extend(inner),
                item => flattened.push(item),
            }
        }
        if flattened.len() == 1 { flattened.remove(0) } else { Node::Row(flattened) }
    }

    pub fn from_word(text: &str) -> Node {
        Node::Word(text.into())
    }

    pub fn from_number(value: impl ToString) -> Node {
        Node::Number(value.to_string())
    }

    /// Returns `items` with `separator` between each adjacent pair.
    pub fn from_separated(items: impl IntoIterator<Item = Node>, separator: impl Into<Node>) -> Node {
        let separator = separator.into();
        Node::from_items(items.into_iter().flat_map(|item| [separator.clone(), item]).skip(1))
    }

    pub fn from_list(items: impl IntoIterator<Item = Node>) -> Node {
        Node::from_separated(items, Separator::List(','))
    }

    pub fn join_with(self, separator: Separator, right: Node) -> Node {
        Node::from_items([self, separator.into(), right])
    }

    pub fn with_delimiters(self, open: char, close: char) -> Node {
        Node::Fenced(open, self.into(), close)
    }

    pub fn with_parentheses(self) -> Node {
        self.with_delimiters('(', ')')
    }

    /// `self(a, b)`.
    pub fn with_arguments(self, arguments: impl IntoIterator<Item = Node>) -> Node {
        Node::from_items([self, Node::from_list(arguments).with_parentheses()])
    }

    pub fn with_denominator(self, lower: Node) -> Node {
        Node::Fraction(self.into(), lower.into())
    }

    pub fn with_subscript(self, lower: Node) -> Node {
        Node::Script { base: self.into(), lower: Some(lower.into()), upper: None }
    }

    pub fn with_superscript(self, upper: Node) -> Node {
        let upper = Some(upper.to_inline().into());
        match self {
            Node::Script { base, lower, upper: None } => Node::Script { base, lower, upper },
            Node::Script { .. } => Node::Script { base: self.with_parentheses().into(), lower: None, upper },
            base => Node::Script { base: base.into(), lower: None, upper },
        }
    }

    /// The items of a row; anything else is a row of one.
    pub fn get_items(&self) -> &[Node] {
        match self {
            Node::Row(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// Returns the separators that are not inside brackets.
    pub fn list_separators(&self) -> impl Iterator<Item = Separator> {
        self.get_items()
            .iter()
            .filter_map(|item| if let Node::Separator(separator) = item { Some(*separator) } else { None })
    }

    /// Whether this node needs parentheses before it is multiplied or divided from the right.
    pub fn is_open_ended(&self) -> bool {
        self.list_separators().any(|separator| !separator.is_product())
    }

    /// Whether this node is taller than a line of text, so that enclosing brackets must stretch.
    pub fn is_tall(&self) -> bool {
        match self {
            Node::Row(items) => items.iter().any(Node::is_tall),
            Node::Fenced(_, inner, _) | Node::Root(inner) | Node::Script { base: inner, .. } => {
                inner.is_tall()
            }
            Node::LargeOperator(_) | Node::Fraction(..) | Node::Binomial(..) | Node::Cases(_) => true,
            _ => false,
        }
    }

    /// Returns this node with every stacked construct written inline.
    pub fn to_inline(&self) -> Node {
        match self {
            Node::Row(items) => Node::from_items(
                items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| item.convert_row_item(items.get(index + 1), Node::to_inline)),
            ),
            Node::Fenced(open, inner, close) => inner.to_inline().with_delimiters(*open, *close),
            Node::Root(inner) => Node::Root(inner.to_inline().into()),
            Node::Script { base, lower, upper } => {
                Node::Script { base: base.to_inline().into(), lower: lower.clone(), upper: upper.clone() }
            }
            _ => self.unstack_node(Node::to_inline).unwrap_or_else(|| self.clone()),
        }
    }

    /// Applies `convert` to this item of a row, and parenthesises a fraction if `next` is a product
    /// separator.
    pub fn convert_row_item(&self, next: Option<&Node>, convert: impl Fn(&Node) -> Node) -> Node {
        match (self, next) {
            (Node::Fraction(..), Some(Node::Separator(separator))) if separator.is_product() => {
                convert(self).with_parentheses()
            }
            _ => convert(self),
        }
    }

    /// Returns the inline form of a fraction, binomial or case list, with `convert` applied to its operands.
    pub fn unstack_node(&self, convert: fn(&Node) -> Node) -> Option<Node> {
        Some(match self {
            Node::Fraction(upper, lower) => {
                let (upper, lower) = (convert(upper), convert(lower));
                let upper = if upper.is_open_ended() { upper.with_parentheses() } else { upper };
                let lower =
                    if lower.list_separators().next().is_some() { lower.with_parentheses() } else { lower };
                upper.join_with(Separator::Slash, lower)
            }
            Node::Binomial(upper, lower) => {
                Node::from_word("choose").with_arguments([convert(upper), convert(lower)])
            }
            Node::Cases(cases) => {
                let cases = cases
                    .iter()
                    .map(|(value, condition)| convert(value).join_with(Separator::Space, convert(condition)));
                Node::from_separated(cases, Separator::List(';')).with_delimiters('{', '}')
            }
            _ => return None,
        })
    }
}
