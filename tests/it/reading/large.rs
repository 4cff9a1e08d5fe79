//! Files of many segments, which are parsed on several threads.

use std::fmt::Write;

use thetahat::table::{ColumnSelection, ReadOptions, Values};

use super::read_bytes;

const ROW_COUNT: usize = 60_000;

/// Returns a file, and each row's number, word and line. Some rows are followed by a blank line, and some
/// have a cell of several lines.
fn generate_csv(seed: u64, irregular_fraction: f64) -> (String, Vec<(f64, String, usize)>) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let (mut text, mut rows, mut line) = ("number,word,remark\n".to_owned(), vec![], 2);
    for _ in 0..ROW_COUNT {
        let number = (rng.f64() - 0.5) * 10f64.powi(rng.i32(-8..12));
        let number = if rng.bool() { format!("{number:.*}", rng.usize(0..9)) } else { number.to_string() };
        let word = format!("w{}", rng.u32(..300));
        let remark = if rng.f64() < irregular_fraction { "\"one,\n2,w3,\"\"four\"\"\n\"" } else { "plain" };
        let end = if rng.f64() < irregular_fraction { "\r\n\n" } else { "\n" };
        write!(text, "{number},{word},{remark}{end}").unwrap();
        rows.push((number.parse().unwrap(), word, line));
        line += remark.matches('\n').count() + end.matches('\n').count();
    }
    (text, rows)
}

#[test]
fn every_row_keeps_its_values_and_its_line() {
    for (seed, irregular_fraction) in [(1, 0.0), (2, 0.0001), (3, 0.5)] {
        let (text, rows) = generate_csv(seed, irregular_fraction);
        let table =
            read_bytes(text.trim_end(), ColumnSelection::select_all(), &ReadOptions::default()).unwrap();
        let (Values::Numbers(numbers), Values::Text(words)) =
            (&table.get_columns()[0].values, &table.get_columns()[1].values)
        else {
            panic!("the columns have unexpected types");
        };
        assert_eq!(table.rows(), ROW_COUNT);
        for (row, (number, word, line)) in rows.iter().enumerate() {
            assert_eq!(
                (numbers[row], words.get_text(row), table.get_lines().get_line_number(row)),
                (*number, Some(&**word), *line)
            );
        }
        assert_eq!(numbers.get_summary().max, rows.iter().map(|row| row.0).fold(f64::MIN, f64::max));
    }
}

#[test]
fn cells_beyond_the_sample_affect_inference() {
    let read = |last: &[u8]| {
        let bytes = [b"a;b\n", "1;x\n".repeat(4 * ROW_COUNT).as_bytes(), last].concat();
        read_bytes(bytes, ColumnSelection::select_all(), &ReadOptions::default())
    };
    let table = read(b"2,5;Cr\xe9teil \xe0 c\xf4t\xe9\n").unwrap();
    assert!(matches!(&table.get_columns()[0].values, Values::Numbers(a) if a[4 * ROW_COUNT] == 2.5));
    assert!(
        matches!(&table.get_columns()[1].values, Values::Text(b) if b.get_text(4 * ROW_COUNT) == Some("Créteil à côté"))
    );
    for last in ["tall;x\n", "1\n", "1;\"x\n"] {
        let message = read(last.as_bytes()).err().unwrap();
        assert!(message.contains(&format!("line {}", 4 * ROW_COUNT + 2)), "{message}");
    }
}
