//! Renders notation as TeX mathematics.

use super::node::{Node, Separator};
use super::outline::Phrase;
use super::signs;

#[derive(Clone, Copy, PartialEq)]
pub enum TexDialect {
    /// For pdflatex with amsmath, and no other package or font.
    Latex,
    /// For MathJax inside Markdown. GitHub parses the Markdown first, so the output has no backslash before
    /// punctuation and nothing that could open emphasis or a tag.
    Markdown,
}

/// Whether the default text font of pdflatex contains this non-ASCII character.
pub fn is_in_text_font(character: char) -> bool {
    matches!(character, 'À'..='ÿ' if !"ÐðÞþ×÷".contains(character))
        || "“”‘’–—ĆćČčĎďĚěĞğİıŁłŃńŇňŐőŒœŘřŚśŞşŠšŤťŮůŰűŹźŻżŽž".contains(character)
}

/// Appends `suffix`, with a space if a command would otherwise be followed by a letter.
fn append_tex(tex: &mut String, suffix: &str) {
    let ends_in_command =
        tex.trim_end_matches(|character: char| character.is_ascii_alphabetic()).ends_with('\\')
            && !tex.ends_with('\\');
    if ends_in_command && suffix.starts_with(char::is_alphabetic) {
        tex.push(' ');
    }
    tex.push_str(suffix);
}

fn concatenate_tex(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().fold(String::new(), |mut tex, part| {
        append_tex(&mut tex, &part);
        tex
    })
}

impl TexDialect {
    fn select_dialect(self, latex: &'static str, markdown: &'static str) -> &'static str {
        if self == TexDialect::Latex { latex } else { markdown }
    }

    pub fn get_row_separator(self) -> &'static str {
        self.select_dialect(r"\\", r"\cr")
    }

    fn format_symbol(self, sign: char) -> String {
        match sign {
            '{' => r"\lbrace".into(),
            '}' => r"\rbrace".into(),
            '^' => r"{}^{\wedge}".into(),
            '<' => self.select_dialect("<", r"\lt").into(),
            '>' => self.select_dialect(">", r"\gt").into(),
            _ => signs::to_tex(sign).unwrap_or(sign.into()),
        }
    }

    pub fn format_math(self, node: &Node) -> String {
        let join_rows = |rows: Vec<String>| {
            let has_tall_row = rows.iter().any(|row| row.contains(r"\displaystyle"));
            rows.join(self.select_dialect(if has_tall_row { r" \\[2.5ex] " } else { r" \\ {}" }, r" \cr "))
        };
        let format_displayed = |node: &Node| {
            format!("{}{}", if node.is_tall() { r"\displaystyle " } else { "" }, self.format_math(node))
        };
        match node {
            Node::Name(name) => match name.chars().collect::<Vec<_>>()[..] {
                [letter] if letter.is_ascii_alphabetic() || signs::to_tex(letter).is_some() => {
                    self.format_symbol(letter)
                }
                _ if name.chars().all(|character| character.is_ascii_alphanumeric()) => {
                    format!(r"\mathit{{{name}}}")
                }
                _ => format!(r"\textit{{{}}}", self.escape_text(name)),
            },
            Node::Word(word) => match word.as_str() {
                "log" | "exp" | "max" | "min" | "sin" | "cos" | "tan" | "sinh" | "cosh" | "tanh" => {
                    format!("\\{word}")
                }
                _ if word.chars().all(|character| character.is_ascii_alphanumeric()) => {
                    format!(r"\mathrm{{{word}}}")
                }
                _ => format!(r"\text{{{}}}", self.escape_text(word)),
            },
            Node::Number(digits) => digits.clone(),
            Node::Symbol('′') => "'".into(),
            Node::Symbol(sign) | Node::LargeOperator(sign) => self.format_symbol(*sign),
            Node::Separator(separator) => match separator {
                Separator::Statement => r",\quad ".into(),
                Separator::List(sign) => format!("{sign} "),
                Separator::Space => self.select_dialect(r"\ ", r"\space ").into(),
                Separator::Relation(sign) | Separator::Term(sign) => {
                    format!(" {} ", self.format_symbol(*sign))
                }
                Separator::Juxtaposition => String::new(),
                Separator::ThinSpace => self.select_dialect(r"\,", r"\thinspace ").into(),
                Separator::Apply => " ".into(),
                Separator::Dot => r" \cdot ".into(),
                Separator::Slash => "/".into(),
            },
            Node::Row(items) => {
                concatenate_tex(items.iter().enumerate().map(|(index, item)| {
                    match (item, items.get(index + 1)) {
                        // TeX spaces an operator and a fraction by itself.
                        (Node::Separator(Separator::ThinSpace), Some(Node::Word(word)))
                            if word == "log" || word == "exp" =>
                        {
                            " ".into()
                        }
                        (Node::Separator(Separator::ThinSpace), Some(Node::Script { base, .. }))
                            if matches!(**base, Node::LargeOperator(_)) =>
                        {
                            " ".into()
                        }
                        _ => self.format_math(item),
                    }
                }))
            }
            Node::Fenced(open, inner, close) => {
                let (left, right) =
                    if inner.is_tall() || *open == '|' { (r"\left", r"\right") } else { ("", "") };
                concatenate_tex([
                    left.into(),
                    self.format_symbol(*open),
                    self.format_math(inner),
                    right.into(),
                    self.format_symbol(*close),
                ])
            }
            Node::Bracket { sign, is_tall: false, .. } => self.format_symbol(*sign),
            Node::Bracket { sign, opens, .. } => {
                format!(r"\bigg{}{}", if *opens { 'l' } else { 'r' }, self.format_symbol(*sign))
            }
            Node::Fraction(upper, lower) => {
                format!(r"\frac{{{}}}{{{}}}", self.format_math(upper), self.format_math(lower))
            }
            Node::Binomial(upper, lower) => {
                format!(r"\binom{{{}}}{{{}}}", self.format_math(upper), self.format_math(lower))
            }
            Node::Root(inner) => format!(r"\sqrt{{{}}}", self.format_math(inner)),
            Node::Hat(inner) => {
                let is_letter = matches!(&**inner, Node::Name(name) if name.chars().count() == 1);
                format!(r"\{}hat{{{}}}", if is_letter { "" } else { "wide" }, self.format_math(inner))
            }
            Node::Script { base, lower, upper } => {
                let mut tex = self.format_math(base);
                if let Some(lower) = lower {
                    let could_open_emphasis =
                        self == TexDialect::Markdown && !tex.ends_with(char::is_alphanumeric);
                    tex += &format!(
                        "_{}{{{}}}",
                        if could_open_emphasis { " " } else { "" },
                        self.format_math(lower)
                    );
                }
                upper.iter().fold(tex, |tex, upper| format!("{tex}^{{{}}}", self.format_math(upper)))
            }
            Node::Cases(cases) => {
                let cases = cases.iter().map(|(value, condition)| {
                    format!("{} & {}", format_displayed(value), self.format_math(condition))
                });
                format!(r"\begin{{cases}} {} \end{{cases}}", join_rows(cases.collect()))
            }
        }
    }

    /// Escapes `text` for use inside `\text{…}`.
    pub fn escape_text(self, text: &str) -> String {
        let escape_character = |character: char| match (self, character) {
            (_, _) if character.is_control() => "?".into(),
            // No escape survives both Markdown and MathJax, so these take their full-width forms.
            (
                TexDialect::Markdown,
                '\\' | '{' | '}' | '$' | '&' | '#' | '%' | '_' | '^' | '~' | '*' | '`' | '<' | '>',
            ) => char::from_u32(u32::from(character) + 0xFEE0).unwrap_or('?').to_string(),
            (TexDialect::Markdown, _) => character.into(),
            (_, '#' | '$' | '%' | '&' | '_') => format!("\\{character}"),
            (_, '^' | '~') => format!("\\{character}{{}}"),
            (_, '\\') => r"\ensuremath{\backslash}".into(),
            (_, '{' | '}' | '<' | '>' | '|') => format!(r"\ensuremath{{{}}}", self.format_symbol(character)),
            (_, '"') => "''".into(),
            _ if character.is_ascii() || is_in_text_font(character) => character.into(),
            _ if let Some(command) = signs::to_tex(character) => format!(r"\ensuremath{{{command}}}"),
            _ => format!("[U+{:04X}]", u32::from(character)),
        };
        text.chars().map(escape_character).collect()
    }

    /// Formats `sentence` in LaTeX's text mode.
    pub fn format_sentence(self, sentence: &[Phrase]) -> String {
        let phrase = |phrase: &Phrase| match phrase {
            Phrase::Math(node) => format!("${}$", self.format_math(node)),
            Phrase::Words(words) => {
                words.split(' ').map(|word| self.format_word(word)).collect::<Vec<_>>().join(" ")
            }
        };
        sentence.iter().map(phrase).collect::<String>().replace("$$", "$ $")
    }

    /// Formats one word. A small formula in a rule description is set in math mode.
    fn format_word(self, word: &str) -> String {
        let is_sign = |character: char| signs::to_tex(character).is_some() || "=+/|<>".contains(character);
        let is_safe = |character: char| {
            is_sign(character) || character.is_ascii_alphanumeric() || "(),.;!".contains(character)
        };
        let stem = word.trim_end_matches([',', '.', ';']);
        let is_variable = stem.len() == 1
            && stem.starts_with(|character: char| character.is_ascii_lowercase() && character != 'a');
        if !(is_variable || stem.contains(is_sign) && stem.chars().all(is_safe)) {
            return self.escape_text(word);
        }
        let characters: Vec<char> = stem.chars().collect();
        let runs = characters.chunk_by(|a, b| a.is_ascii_alphabetic() && b.is_ascii_alphabetic());
        let formula = concatenate_tex(runs.map(|run| match run {
            [single] => self.format_symbol(*single),
            _ => self.format_math(&Node::Word(run.iter().collect())),
        }));
        format!("${formula}${}", &word[stem.len()..])
    }
}
