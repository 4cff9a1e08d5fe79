//! The columns of a case, and the operations on them that leave a fit unchanged.

use std::path::Path;

use thetahat::Table;

pub const RESPONSE: usize = 0;
/// The upper end of an interval, or the point of truncation.
pub const LIMIT: usize = 1;
/// 1 where the response is observed, and 0 where it is censored.
pub const EVENT: usize = 2;
pub const TIME: usize = 3;
/// The predictor of the dispersion.
pub const DISPERSION: usize = 4;
pub const WEIGHT: usize = 5;
pub const FIRST_PREDICTOR: usize = 6;
/// The index of each row's level. It is the last column, so its coefficients are the last of `theta`.
pub const GROUP: usize = 12;
pub const COLUMN_COUNT: usize = 13;

const COLUMN_NAMES: [&str; COLUMN_COUNT] =
    ["y", "limit", "event", "t", "v", "count", "x1", "x2", "x3", "x4", "x5", "x6", "group"];
const LEVEL_NAMES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

/// Maps a value to `scale * value + offset`.
#[derive(Clone, Copy)]
pub struct AffineMap {
    pub scale: f64,
    pub offset: f64,
}

pub type ColumnMaps = [AffineMap; COLUMN_COUNT];

pub const IDENTITY_MAPS: ColumnMaps = [AffineMap { scale: 1.0, offset: 0.0 }; COLUMN_COUNT];

#[derive(Clone, Default)]
pub struct Dataset {
    /// A column that the model does not use is empty.
    pub columns: [Vec<f64>; COLUMN_COUNT],
}

impl Dataset {
    pub fn count_rows(&self) -> usize {
        self.columns[RESPONSE].len()
    }

    pub fn apply_maps(&self, maps: &ColumnMaps) -> Dataset {
        let map_column = |index: usize| {
            let AffineMap { scale, offset } = maps[index];
            self.columns[index].iter().map(|value| scale * value + offset).collect()
        };
        Dataset { columns: std::array::from_fn(map_column) }
    }

    pub fn select_rows(&self, row_indices: &[usize]) -> Dataset {
        let select_values =
            |column: &Vec<f64>| row_indices.iter().filter_map(|&index| column.get(index).copied()).collect();
        Dataset { columns: self.columns.each_ref().map(select_values) }
    }

    fn iterate_used_columns(&self) -> impl Iterator<Item = (usize, &Vec<f64>)> {
        self.columns.iter().enumerate().filter(|(_, values)| !values.is_empty())
    }

    pub fn build_table(&self) -> Table<'_> {
        self.iterate_used_columns().fold(Table::new(), |table, (index, values)| {
            if index != GROUP {
                return table.numbers(COLUMN_NAMES[index], values);
            }
            let level_names: Vec<&str> = values.iter().map(|&level| LEVEL_NAMES[level as usize]).collect();
            table.text(COLUMN_NAMES[index], &level_names)
        })
    }

    pub fn write_csv(&self, path: &Path) -> std::io::Result<()> {
        let mut writer = csv::Writer::from_path(path)?;
        writer.write_record(self.iterate_used_columns().map(|(index, _)| COLUMN_NAMES[index]))?;
        for row_index in 0..self.count_rows() {
            writer.write_record(self.iterate_used_columns().map(|(index, values)| match index {
                GROUP => LEVEL_NAMES[values[row_index] as usize].to_string(),
                _ => format!("{:?}", values[row_index]),
            }))?;
        }
        writer.flush()
    }
}
