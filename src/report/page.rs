//! The report as HTML.

use maud::{Markup, PreEscaped, html};

use super::Report;
use super::class_plots::ConfusionMatrix;
use crate::derivation::Detail;
use crate::fit::Status;
use crate::render::html::render_document;
use crate::summary::FitSummary;

impl Report<'_> {
    /// A page with no external resources and no scripts.
    pub fn render_html(&self, title: &str) -> String {
        let fit = self.fit;
        let summary = FitSummary { fit, dropped: &self.dropped, is_map: self.model.prior.is_some() };
        let estimate = if summary.is_map { "the MAP estimate" } else { "the maximum-likelihood estimate" };
        let status_text = match fit.status {
            Status::Converged => format!("The fit found {estimate}."),
            Status::Boundary => format!("The fit found {estimate}, on the edge of the domain."),
            Status::NoMaximum => "There is no maximum, so the values below are not estimates.".into(),
            Status::NotIdentified => {
                "The data cannot tell the parameters apart, so the values below are not estimates.".into()
            }
            Status::NotConverged => {
                "The fit stopped short of a maximum, so the values below are not estimates.".into()
            }
        };
        let body = html! {
            h1 { (title) }
            div.verdict.failed[!fit.status.is_success()] {
                strong { (status_text) }
                @for note in fit.message.iter().chain(&fit.notes) { p { (render_sentence(note)) } }
            }
            h2 { "Estimates" }
            (render_table(&summary.create_coefficient_table().0))
            dl { @for (label, value) in summary.list_footer_items() { dt { (label) } dd { (value.strip_prefix('-').map_or(value.clone(), |size| format!("−{size}"))) } } }
            @if let Some(confusion) = &self.confusion { (render_confusion_table(confusion)) }
            @if !self.figures.is_empty() { h2 { "Figures" } }
            div.figures {
                @for figure in &self.figures {
                    figure id=(figure.name) {
                        h3 { (figure.title) }
                        div role="img" aria-label=(figure.title) { (PreEscaped(&figure.svg)) }
                        figcaption { (figure.caption) }
                    }
                }
            }
            h2 { "Derivation" }
            pre { (self.model.source.trim()) }
            (self.derivation.render_html_sections(Detail::Normal))
        };
        render_document(title, include_str!("report.css"), body)
    }
}

/// A message as a sentence, with its spans in backticks as code.
fn render_sentence(message: &str) -> Markup {
    let starts_with_word = message
        .split(' ')
        .next()
        .is_some_and(|word| ["the", "a", "an", "other", "no", "there", "some"].contains(&word));
    let message = if starts_with_word { message[..1].to_uppercase() + &message[1..] } else { message.into() };
    html! {
        @for (index, part) in message.trim_end_matches('.').split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
        "."
    }
}

/// The first row and the first column are headings.
fn render_table(rows: &[Vec<String>]) -> Markup {
    html! {
        div.table { table {
            thead { tr { @for cell in &rows[0] { th scope="col" { (cell) } } } }
            tbody {
                @for row in &rows[1..] {
                    tr { th scope="row" { (row[0]) } @for cell in &row[1..] { td { (cell.replace('-', "−")) } } }
                }
            }
        } }
    }
}

fn render_confusion_table(ConfusionMatrix { classes, counts }: &ConfusionMatrix) -> Markup {
    let heading = std::iter::once("observed".into())
        .chain(classes.iter().map(|class| format!("predicted {class}")))
        .collect();
    let row = |(class, counts): (&String, &Vec<f64>)| {
        std::iter::once(class.clone())
            .chain(counts.iter().map(|count| ((count * 100.0).round() / 100.0).to_string()))
            .collect()
    };
    let correct_weight: f64 = counts.iter().enumerate().map(|(class, row)| row[class]).sum();
    html! {
        h3 { "Confusion table" }
        (render_table(&std::iter::once(heading).chain(classes.iter().zip(counts).map(row)).collect::<Vec<Vec<String>>>()))
        p.aside { (format!("The likeliest class is the right one in {:.1}% of the rows that were fitted.", 100.0 * correct_weight / counts.concat().iter().sum::<f64>())) }
    }
}
