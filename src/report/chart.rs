//! A chart as data, and its rendering as SVG.

use std::error::Error;

use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

/// Plotters rounds to whole pixels, so a chart is drawn at about three times the size it is shown.
const CANVAS_SIZE: (u32, u32) = (1320, 960);
const FONT: (&str, u32) = ("sans-serif", 48);
/// About the width of a character in that font.
const CHARACTER_WIDTH: i32 = 22;

/// `report.css` maps these to the colours of a dark page.
const BACKGROUND: RGBColor = RGBColor(0xFF, 0xFF, 0xFF);
const GRID_COLOR: RGBColor = RGBColor(0xE3, 0xE7, 0xEB);
pub const FOREGROUND: RGBColor = RGBColor(0x1C, 0x21, 0x28);
pub const GRAY: RGBColor = RGBColor(0x85, 0x8F, 0x9B);
/// After Okabe and Ito, whose colours stay distinct to the colour-blind.
pub const SERIES_COLORS: [RGBColor; 6] = [
    RGBColor(0x00, 0x72, 0xB2),
    RGBColor(0xE0, 0x70, 0x10),
    RGBColor(0x00, 0x9E, 0x73),
    RGBColor(0xCC, 0x79, 0xA7),
    RGBColor(0x56, 0xB4, 0xE9),
    RGBColor(0xB0, 0x98, 0x00),
];

pub struct Figure {
    /// Usable as a file name, and unique within a report.
    pub name: String,
    pub title: String,
    pub caption: String,
    pub svg: String,
}

pub type Point = (f64, f64);

#[derive(Clone, Copy, PartialEq)]
pub enum SeriesStyle {
    Scatter,
    /// Large opaque points.
    Markers,
    /// It has a gap wherever a point is not finite.
    Line,
    ThinLine,
    /// A filled outline.
    Area,
    /// A bar of this width from 0 to each point.
    Bars(f64),
}

struct Series {
    style: SeriesStyle,
    color: RGBColor,
    points: Vec<Point>,
    /// The legend entry. Empty for none.
    label: String,
}

pub struct Chart {
    x: Axis,
    y: Axis,
    series: Vec<Series>,
}

#[derive(Clone)]
pub struct Axis {
    label: String,
    pub low: f64,
    pub high: f64,
    /// Whether only integers have ticks.
    has_integer_ticks: bool,
}

impl Axis {
    /// The axis from the minimum to the maximum of the finite `values`.
    pub fn from_values(label: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Axis {
        // Beyond this size, the width of an axis would overflow.
        let finite = values.into_iter().filter(|value| value.abs() < 1e300);
        let (low, high) = finite
            .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| (low.min(value), high.max(value)));
        let (low, high) = if low <= high { (low, high) } else { (0.0, 1.0) };
        let min_width = if low == high { 0.5_f64.max(0.1 * low.abs()) } else { 1e-11 * low.abs() + 1e-300 };
        let margin = if high - low < min_width { min_width } else { 0.0 };
        Axis { label: label.into(), low: low - margin, high: high + margin, has_integer_ticks: false }
    }

    /// Adds a margin of 4% at each end.
    pub fn with_padding(self) -> Axis {
        let margin = 0.04 * (self.high - self.low);
        Axis { low: self.low - margin, high: self.high + margin, ..self }
    }

    /// Widens this axis to the scale of the vertical axis `other`, unless that nearly doubles its width.
    pub fn with_scale_of(self, other: &Axis) -> Axis {
        const ASPECT_RATIO: f64 = 1.49;
        let (width, target_width) = (self.high - self.low, ASPECT_RATIO * (other.high - other.low));
        let margin =
            if (width..1.9 * width).contains(&target_width) { (target_width - width) / 2.0 } else { 0.0 };
        Axis { low: self.low - margin, high: self.high + margin, ..self }
    }

    pub fn with_integer_ticks(self) -> Axis {
        Axis { has_integer_ticks: true, ..self }
    }

    /// Evenly spaced values from one end to the other.
    pub fn create_grid(&self, count: usize) -> Vec<f64> {
        (0..count)
            .map(|step| (self.low + (self.high - self.low) * step as f64 / (count - 1) as f64).min(self.high))
            .collect()
    }

    fn contains_value(&self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    /// Round values with their labels, as many as fit in `max_character_count`.
    fn compute_ticks(&self, max_character_count: usize) -> Vec<(f64, String)> {
        let compute_ticks = |max_count: usize| {
            let mut values = RangedCoordf64::from(self.low..self.high).key_points(max_count);
            values.retain(|value| {
                self.contains_value(*value)
                    && (!self.has_integer_ticks || (value - value.round()).abs() < 1e-9)
            });
            let step = if let [first, second, ..] = values[..] {
                second - first
            } else {
                (self.high - self.low) / 10.0
            };
            let (step_exponent, max_exponent) =
                ((step * 1.001).log10().floor(), self.low.abs().max(self.high.abs()).log10().floor());
            let label = |value: f64| match value {
                _ if value.abs() < 1e-6 * step => "0".into(),
                _ if max_exponent >= 6.0 && step_exponent >= 3.0 || max_exponent < -3.0 => {
                    format!("{value:.*e}", (value.abs().log10().floor() - step_exponent).max(0.0) as usize)
                }
                _ => format!("{value:.*}", (-step_exponent).max(0.0) as usize),
            };
            values.into_iter().map(|value| (value, label(value).replace('-', "−"))).collect::<Vec<_>>()
        };
        let is_within_width = |ticks: &Vec<(f64, String)>| {
            ticks.iter().map(|(_, label)| label.chars().count() + 3).sum::<usize>() <= max_character_count
        };
        (3..=8).rev().map(compute_ticks).find(is_within_width).unwrap_or_else(|| compute_ticks(2))
    }
}

/// An axis whose ticks are already chosen.
struct TickedRange(RangedCoordf64, Vec<f64>);

impl Ranged for TickedRange {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, limit: (i32, i32)) -> i32 {
        self.0.map(value, limit)
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() { vec![] } else { self.1.clone() }
    }

    fn range(&self) -> std::ops::Range<f64> {
        self.0.range()
    }
}

/// `text` without control characters, truncated to `max_count` characters.
fn truncate_text(text: &str, max_count: usize) -> String {
    let text = text.replace(char::is_control, " ");
    if text.chars().count() <= max_count {
        text
    } else {
        text.chars().take(max_count - 1).chain(['…']).collect()
    }
}

impl Chart {
    pub fn new(x: Axis, y: Axis) -> Chart {
        Chart { x, y, series: vec![] }
    }

    /// Adds a series above the earlier ones. An empty `label` omits it from the legend.
    pub fn add_series(
        &mut self,
        style: SeriesStyle,
        color: RGBColor,
        label: &str,
        points: impl IntoIterator<Item = Point>,
    ) {
        self.series.push(Series { style, color, points: points.into_iter().collect(), label: label.into() });
    }

    /// Adds the curve on which `grid_values` equal `level`. They are given row by row on a square grid
    /// that spans the chart.
    pub fn add_contour(
        &mut self,
        style: SeriesStyle,
        color: RGBColor,
        mut label: &str,
        grid_values: &[f64],
        level: f64,
    ) {
        let side_length = grid_values.len().isqrt();
        let grid_values: Vec<f64> = grid_values
            .iter()
            .map(|value| if value.is_nan() { 1e100 } else { value.clamp(-1e100, 1e100) })
            .collect();
        // A ring is closed half a cell outside the grid, which is off the chart.
        let to_coordinate = |axis: &Axis, cell: f64| {
            axis.low + (axis.high - axis.low) * (cell - 0.5) / (side_length - 1) as f64
        };
        for line in contour::ContourBuilder::new(side_length, side_length, true)
            .lines(&grid_values, &[level])
            .unwrap_or_default()
        {
            for ring in line.geometry() {
                let points: Vec<Point> = ring
                    .coords()
                    .map(|point| (to_coordinate(&self.x, point.x), to_coordinate(&self.y, point.y)))
                    .collect();
                if points.iter().any(|(x, y)| self.x.contains_value(*x) && self.y.contains_value(*y)) {
                    self.add_series(style, color, std::mem::take(&mut label), points);
                }
            }
        }
    }

    pub fn render_figure(
        &self,
        name: impl Into<String>,
        title: impl Into<String>,
        caption: impl Into<String>,
    ) -> Figure {
        let mut svg = String::new();
        self.draw_svg(&mut svg).expect("drawing into a string cannot fail");
        let (width, height) = CANVAS_SIZE;
        let svg = svg.replacen(
            &format!(r#"width="{width}" height="{height}""#),
            &format!(r#"width="{}" height="{}""#, width * 2 / 5, height * 2 / 5),
            1,
        );
        Figure { name: name.into(), title: title.into(), caption: caption.into(), svg }
    }

    fn draw_svg(&self, svg: &mut String) -> Result<(), Box<dyn Error>> {
        let root = SVGBackend::with_string(svg, CANVAS_SIZE).into_drawing_area();
        root.fill(&BACKGROUND)?;
        let legend_height = self.draw_legend(&root)?;
        let (x_ticks, y_ticks) = (self.x.compute_ticks(44), self.y.compute_ticks(usize::MAX));
        let label_width = y_ticks.iter().map(|(_, label)| label.chars().count()).max().unwrap_or(1) as i32;
        let scale = |axis: &Axis, ticks: &[(f64, String)]| {
            TickedRange((axis.low..axis.high).into(), ticks.iter().map(|tick| tick.0).collect())
        };
        let mut chart = ChartBuilder::on(&root)
            .margin(10)
            .margin_top(legend_height)
            .margin_right(60)
            .x_label_area_size(125)
            .y_label_area_size(85 + label_width * (CHARACTER_WIDTH + 3))
            .build_cartesian_2d(scale(&self.x, &x_ticks), scale(&self.y, &y_ticks))?;
        let label = |ticks: &[(f64, String)], value: f64| {
            ticks.iter().find(|tick| tick.0 == value).map_or(String::new(), |tick| tick.1.clone())
        };
        chart
            .configure_mesh()
            .bold_line_style(GRID_COLOR.stroke_width(2))
            .axis_style(GRAY.stroke_width(2))
            .set_all_tick_mark_size(8)
            .label_style(FONT.into_font().color(&FOREGROUND))
            .x_desc(truncate_text(&self.x.label, 48))
            .y_desc(truncate_text(&self.y.label, 36))
            .x_label_formatter(&|value| label(&x_ticks, *value))
            .y_label_formatter(&|value| label(&y_ticks, *value))
            .draw()?;
        let is_inside = |(x, y): &Point| self.x.contains_value(*x) && self.y.contains_value(*y);
        let point_count: usize = self
            .series
            .iter()
            .filter(|series| series.style == SeriesStyle::Scatter)
            .map(|series| series.points.len())
            .sum();
        let (radius, opacity) = if point_count > 400 {
            (7, 0.5)
        } else if point_count > 40 {
            (9, 0.7)
        } else {
            (13, 0.85)
        };
        for Series { style, color, points, .. } in &self.series {
            let inside = points.iter().copied().filter(is_inside);
            match *style {
                SeriesStyle::Scatter => chart.draw_series(
                    inside.map(|point| Circle::new(point, radius, color.mix(opacity).filled())),
                )?,
                SeriesStyle::Markers => {
                    chart.draw_series(inside.map(|point| Circle::new(point, 13, color.filled())))?
                }
                SeriesStyle::Line | SeriesStyle::ThinLine => {
                    let stroke = color.stroke_width(if *style == SeriesStyle::Line { 7 } else { 3 });
                    chart.draw_series(
                        self.clip_polyline(points)
                            .into_iter()
                            .map(|segment| PathElement::new(segment, stroke)),
                    )?
                }
                SeriesStyle::Area => {
                    let outline = points.iter().filter(|(x, y)| x.is_finite() && y.is_finite());
                    let outline = outline
                        .map(|(x, y)| (x.clamp(self.x.low, self.x.high), y.clamp(self.y.low, self.y.high)));
                    chart.draw_series([Polygon::new(outline.collect::<Vec<_>>(), color.mix(0.2))])?
                }
                SeriesStyle::Bars(width) => {
                    let bar = |(x, y): Point| {
                        Rectangle::new(
                            [(x - 0.48 * width, 0.0), (x + 0.48 * width, y)],
                            color.mix(0.4).filled(),
                        )
                    };
                    chart.draw_series(inside.filter(|(_, y)| *y > 0.0).map(bar))?
                }
            };
        }
        Ok(root.present()?)
    }

    /// Clips a polyline to the axes. Plotters would clamp the outside points to the border.
    fn clip_polyline(&self, points: &[Point]) -> Vec<Vec<Point>> {
        let mut segments: Vec<Vec<Point>> = Vec::new();
        for pair in points.windows(2).filter(|pair| pair.iter().all(|(x, y)| x.is_finite() && y.is_finite()))
        {
            let (from, to) = (pair[0], pair[1]);
            // The fractions of the segment at which it enters and exits the range of an axis.
            let clip_axis = |axis: &Axis, from: f64, to: f64| match [axis.low, axis.high]
                .map(|bound| (bound - from) / (to - from))
            {
                _ if from == to => {
                    if axis.contains_value(from) {
                        (0.0, 1.0)
                    } else {
                        (1.0, 0.0)
                    }
                }
                [a, b] => (a.min(b).max(0.0), a.max(b).min(1.0)),
            };
            let (x_range, y_range) = (clip_axis(&self.x, from.0, to.0), clip_axis(&self.y, from.1, to.1));
            let (entry_fraction, exit_fraction) = (x_range.0.max(y_range.0), x_range.1.min(y_range.1));
            let interpolate = |fraction: f64| {
                if fraction == 1.0 {
                    to
                } else {
                    (from.0 + fraction * (to.0 - from.0), from.1 + fraction * (to.1 - from.1))
                }
            };
            match segments.last_mut() {
                _ if entry_fraction >= exit_fraction => {}
                Some(segment) if segment.last() == Some(&from) && entry_fraction == 0.0 => {
                    segment.push(interpolate(exit_fraction))
                }
                _ => segments.push(vec![interpolate(entry_fraction), interpolate(exit_fraction)]),
            }
        }
        segments
    }

    /// Draws the legend above the chart, where it hides no data, and returns its height.
    fn draw_legend(
        &self,
        root: &DrawingArea<SVGBackend, plotters::coord::Shift>,
    ) -> Result<i32, Box<dyn Error>> {
        const LEFT_MARGIN: i32 = 150;
        let (mut x, mut y) = (LEFT_MARGIN, 36);
        for Series { style, color, label, .. } in self.series.iter().filter(|series| !series.label.is_empty())
        {
            let label = truncate_text(label, 30);
            let width = 100 + CHARACTER_WIDTH * label.chars().count() as i32;
            if x + width > CANVAS_SIZE.0 as i32 {
                (x, y) = (LEFT_MARGIN, y + 54);
            }
            match style {
                SeriesStyle::Scatter | SeriesStyle::Markers => {
                    root.draw(&Circle::new((x + 28, y), 12, color.filled()))?
                }
                SeriesStyle::Line | SeriesStyle::ThinLine => {
                    root.draw(&PathElement::new([(x, y), (x + 44, y)], color.stroke_width(7)))?
                }
                SeriesStyle::Area | SeriesStyle::Bars(_) => {
                    root.draw(&Rectangle::new([(x + 8, y - 15), (x + 44, y + 15)], color.mix(0.35).filled()))?
                }
            }
            root.draw(&Text::new(
                label,
                (x + 56, y),
                FONT.into_font().color(&FOREGROUND).pos(Pos::new(HPos::Left, VPos::Center)),
            ))?;
            x += width;
        }
        Ok(y + 48)
    }
}
