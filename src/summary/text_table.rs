//! Renders rows of cells as aligned text, CSV, Markdown or LaTeX.

use unicode_width::UnicodeWidthStr;

use crate::table::{escape_control_characters, write_cell};

/// The output format of a table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Text,
    /// With every digit, for a pipeline.
    Csv,
    Markdown,
    /// A `tabular` that needs no package.
    Latex,
}

/// A heading row and the rows below it. The first column holds names and the others numbers.
pub(crate) struct TextTable(pub Vec<Vec<String>>);

impl TextTable {
    /// Removes the columns whose cells are all empty.
    pub(super) fn without_empty_columns(mut self) -> TextTable {
        for index in (1..self.0[0].len()).rev() {
            if self.0[1..].iter().all(|row| row[index].is_empty()) {
                self.0.iter_mut().for_each(|row| drop(row.remove(index)));
            }
        }
        self
    }

    pub(super) fn render(&self, format: Format) -> String {
        let columns = self.0[0].len();
        match format {
            Format::Text => self.align_rows(escape_control_characters, ["", "  ", ""]).concat(),
            Format::Csv => self.render_csv(),
            Format::Markdown => {
                let mut lines = self.align_rows(escape_markdown, ["| ", " | ", " |"]);
                lines.insert(1, format!("|:--{}|\n", "|--:".repeat(columns - 1)));
                lines.concat()
            }
            Format::Latex => {
                let mut lines = self.align_rows(escape_latex, ["", " & ", r" \\"]);
                lines.insert(1, "\\hline\n".into());
                let (numbers, rows) = ("r".repeat(columns - 1), lines.concat());
                format!("\\begin{{tabular}}{{l{numbers}}}\n\\hline\n{rows}\\hline\n\\end{{tabular}}\n")
            }
        }
    }

    fn align_rows(&self, escape: fn(&str) -> String, [open, between, close]: [&str; 3]) -> Vec<String> {
        let rows: Vec<Vec<String>> =
            self.0.iter().map(|row| row.iter().map(|cell| escape(cell)).collect()).collect();
        let compute_width = |index: usize| rows.iter().map(|row| row[index].width()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..rows[0].len()).map(compute_width).collect();
        let pad_cell = |(index, cell): (usize, &String)| {
            let padding = " ".repeat(widths[index] - cell.width());
            if index == 0 { format!("{cell}{padding}") } else { format!("{padding}{cell}") }
        };
        let line = |row: &Vec<String>| {
            let cells: Vec<String> = row.iter().enumerate().map(pad_cell).collect();
            format!("{open}{}{close}", cells.join(between)).trim_end().to_owned() + "\n"
        };
        rows.iter().map(line).collect()
    }

    fn render_csv(&self) -> String {
        let mut text = vec![];
        for row in &self.0 {
            for (index, cell) in row.iter().enumerate() {
                write_cell(cell.as_bytes(), &mut text);
                text.push(if index + 1 < row.len() { b',' } else { b'\n' });
            }
        }
        String::from_utf8_lossy(&text).into_owned()
    }
}

fn escape_markdown(cell: &str) -> String {
    let escape = |c: char| r"\`*_[]<>|&$~".contains(c).then_some('\\').into_iter().chain([c]);
    escape_control_characters(cell).chars().flat_map(escape).collect()
}

fn escape_latex(cell: &str) -> String {
    let number = cell.strip_prefix('<').unwrap_or(cell);
    if number.parse::<f64>().is_ok_and(f64::is_finite) {
        return match cell.split_once('e') {
            Some((digits, exponent)) => format!(r"${digits} \times 10^{{{exponent}}}$"),
            None => format!("${cell}$"),
        };
    }
    // After the `\\` that ends a row, these would be read as its options.
    let guard = if cell.starts_with(['[', '*']) { "{}" } else { "" };
    format!("{guard}{}", crate::render::escape_latex(cell))
}

#[cfg(test)]
mod tests {
    #[test]
    fn latex_writes_an_exponent_as_a_power_of_ten() {
        assert_eq!(super::escape_latex("1.2e-6"), r"$1.2 \times 10^{-6}$");
    }
}
