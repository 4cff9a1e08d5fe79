//! A file in any common dialect gives the expected columns, or an error that names the cause.

mod dialects;
mod exports;
mod large;
mod typed;

use thetahat::table::{ColumnSelection, DataFile, DecimalMark, ReadOptions, Table, Values};

use crate::support::{get_estimates, run_command};

fn read_bytes(
    bytes: impl AsRef<[u8]>,
    selection: ColumnSelection,
    options: &ReadOptions,
) -> Result<Table<'static>, String> {
    let table =
        DataFile::from_reader(bytes.as_ref(), selection, options).and_then(|mut file| file.read_table());
    table.map_err(|error| error.to_string())
}

fn select_values(names: &[&str]) -> ColumnSelection {
    ColumnSelection { values: names.iter().map(|&name| name.into()).collect(), ..ColumnSelection::default() }
}

fn select_labels(names: &[&str]) -> ColumnSelection {
    ColumnSelection { labels: select_values(names).values, ..ColumnSelection::default() }
}

/// Formats each column as `name: cell|cell`.
fn format_columns(table: &Table) -> Vec<String> {
    let cell = |values: &Values, row: usize| match values {
        Values::Numbers(numbers) => numbers[row].to_string(),
        Values::Text(text) => format!("'{}'", text.get_text(row).unwrap_or("")),
    };
    let cells = |values| (0..table.rows()).map(|row| cell(values, row)).collect::<Vec<_>>().join("|");
    table.get_columns().iter().map(|column| format!("{}: {}", column.name, cells(&column.values))).collect()
}

#[track_caller]
fn assert_columns(text: &str, expected: &[&str]) {
    assert_eq!(
        format_columns(&read_bytes(text, ColumnSelection::select_all(), &ReadOptions::default()).unwrap()),
        expected
    );
}

#[track_caller]
fn assert_read_error(bytes: impl AsRef<[u8]>, fragments: &[&str]) {
    let message = read_bytes(bytes, ColumnSelection::select_all(), &ReadOptions::default())
        .map(|table| format_columns(&table))
        .unwrap_err();
    assert!(fragments.iter().all(|fragment| message.contains(fragment)), "{message}");
}

#[test]
fn rows_that_end_in_an_extra_comma_do_not_shift() {
    assert_columns("a,b\n1,5,\n2,6,\n3,7,\n", &["a: 1|2|3", "b: 5|6|7"]);
    assert_columns("a,b\n1,5,\n2,6\n3,7,,\n", &["a: 1|2|3", "b: 5|6|7"]);
}

#[test]
fn row_names_are_not_a_column() {
    assert_columns("\"a\" \"b\"\n\"1\" 4 \"x y\"\n\"2\" 5 \"z\"\n", &["a: 4|5", "b: 'x y'|'z'"]);
    assert_columns("\"\",\"a\"\n\"1\",4\n\"2\",5\n", &["a: 4|5"]);
    assert_columns("a\tb\nfirst\t1\t2\nsecond\t3\t4\n", &["a: 1|3", "b: 2|4"]);
}

#[test]
fn quoted_fields_contain_separators_and_newlines() {
    assert_columns(
        "a,b\n1,\"x,\ny\"\n2,\"say \"\"no\"\"\"\n3,5\" pipe\n",
        &["a: 1|2|3", "b: 'x,\ny'|'say \"no\"'|'5\" pipe'"],
    );
    assert_columns("a, b\n1, \"x, y\"\n2, z\n", &["a: 1|2", "b: 'x, y'|'z'"]);
}

#[test]
fn localized_numbers_are_parsed() {
    assert_columns("a\n1,5\n2\n-0,25\n", &["a: 1.5|2|-0.25"]);
    assert_columns("a;b\n1.234,5;1,500\n2;2,250\n", &["a: 1234.5|2", "b: 1.5|2.25"]);
    assert_columns("a,b\n\"1,234\",$5.50\n7,(2)\n8,\"$1,000\"\n", &["a: 1234|7|8", "b: 5.5|-2|1000"]);
    assert_columns("a,b\n−1,12%\n1e3,0.5%\n", &["a: -1|1000", "b: 12|0.5"]);
    assert_columns("# a b\n1.0e+00  2\n  3 nan\n", &["a: 1|3", "b: 2|NaN"]);
}

#[test]
fn ambiguous_decimal_mark_requires_an_option() {
    assert_read_error("a,b\n3.624,\"2,1\"\n6.315,\"1,5\"\n", &["line 2", "3.624", "thousands separator"]);
    let text = "a;b\n12;x\n1,234;y\n";
    assert_read_error(text, &["line 3", "1,234", "thousands separator"]);
    for (mark, column) in [(DecimalMark::Comma, "a: 12|1.234"), (DecimalMark::Point, "a: 12|1234")] {
        let options = ReadOptions { decimal: Some(mark), ..ReadOptions::default() };
        assert_eq!(format_columns(&read_bytes(text, select_values(&["a"]), &options).unwrap()), [column]);
    }
}

#[test]
fn text_among_numbers_is_an_error_unless_the_column_is_a_factor() {
    let text = "a,b\n1,1\n\n2,2\n3+,3\n";
    assert_read_error(text, &["line 5", "`a`", "3+"]);
    let selection = ColumnSelection { labels: vec!["a".into()], ..ColumnSelection::default() };
    assert_eq!(
        format_columns(&read_bytes(text, selection, &ReadOptions::default()).unwrap()),
        ["a: '1'|'2'|'3+'"]
    );
    assert_eq!(
        format_columns(&read_bytes(text, select_values(&["b"]), &ReadOptions::default()).unwrap()),
        ["b: 1|2|3"]
    );
    assert_read_error(
        (0..20).fold("w\n".to_owned(), |text, n| format!("{text}{n} kg\n")),
        &["line 2", "units"],
    );
}

#[test]
fn similar_levels_are_rejected() {
    assert_read_error("g\nSouth\nNorth\nSOUTH\nSouth\n", &["line 4", "`SOUTH`", "`South`", "factor(g)"]);
    assert_columns("g,h\nAa,South\nAA,Ｓｏｕｔｈ\n", &["g: 'Aa'|'AA'", "h: 'South'|'South'"]);
}

#[test]
fn missing_markers_are_configurable() {
    let text = "region,a\nNA,NA\nEU,-99\n?,3\n";
    assert_columns(text, &["region: ''|'EU'|'?'", "a: NaN|-99|3"]);
    let options = ReadOptions { missing: vec!["?".into(), "-99".into()], ..ReadOptions::default() };
    assert_eq!(
        format_columns(&read_bytes(text, ColumnSelection::select_all(), &options).unwrap()),
        ["region: 'NA'|'EU'|''", "a: NaN|NaN|3"]
    );
}

#[test]
fn long_identifiers_stay_distinct() {
    let selection = ColumnSelection { labels: vec!["id".into()], ..ColumnSelection::default() };
    let table = read_bytes("id\n9007199254740993\n9007199254740992\n", selection, &ReadOptions::default());
    assert_eq!(format_columns(&table.unwrap()), ["id: '9007199254740993'|'9007199254740992'"]);
}

#[test]
fn totals_row_is_skipped_only_if_it_equals_a_column_sum() {
    assert_columns("k,a\nx,1\ny,2\nTotal,3\n", &["k: 'x'|'y'", "a: 1|2"]);
    assert_columns("k,a\nx,1\ny,2\nTotal,1.5\n", &["k: 'x'|'y'|'Total'", "a: 1|2|1.5"]);
}

#[test]
fn errors_name_their_line() {
    assert_read_error("a,b\n1,2\n3\n4,5\n", &["line 3", "1 field", "has 2"]);
    assert_read_error("a,b\n1,2\n3,4\n5,6,7\n", &["line 4", "3 fields"]);
    assert_read_error("a,b\n1,2\n3,\"4\n5,6\n", &["line 3", "never closed"]);
    assert_read_error("a,a\n1,2\n", &["more than one column"]);
    assert_read_error("\n \n", &["empty"]);
    assert_read_error(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01", &["not text"]);
    assert_read_error(b"PK\x03\x04 cut short", &["workbook"]);
    assert_read_error(b"PAR1\x15\0 cut short", &["Parquet"]);
}

#[test]
fn workbooks_and_parquet_give_the_fit_that_csv_gives() {
    let fit = |file: &str, extra_args: &[&str]| {
        run_command(
            &[&["fit", "linear", file, "-f", "bwt ~ age + lwt + group + smoke", "--json"], extra_args]
                .concat(),
        )
    };
    let expected = get_estimates(&fit("tests/data/births.csv", &[]).parse_json());
    assert_eq!(
        get_estimates(
            &fit("tests/data/births.xlsx", &[])
                .assert_stderr_contains(&["sheet `Births`", "row 3"])
                .parse_json()
        ),
        expected
    );
    assert_eq!(
        get_estimates(
            &fit("tests/data/births.parquet", &[]).assert_stderr_contains(&["1 for true"]).parse_json()
        ),
        expected
    );
    assert_eq!(fit("tests/data/births.xlsx", &["--sheet", "first 100"]).parse_json()["rows"], 100);
    fit("tests/data/births.xlsx", &["--sheet", "Deaths"])
        .assert_usage_error(&["Deaths", "Notes, Births, First 100"]);
    let parquet =
        |formula| run_command(&["fit", "linear", "tests/data/births.parquet", "-f", formula, "--json"]);
    assert_eq!(parquet("bwt ~ gaps").parse_json()["missing"]["gaps"], 19);
    parquet("bwt ~ tags").assert_usage_error(&["`tags`", "lists"]);
}
