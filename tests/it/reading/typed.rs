//! Workbooks, Parquet files and chunks keep the stored type of each value.

use std::path::Path;

use thetahat::table::{
    Bitmap, Chunk, ChunkValues, ColumnSelection, DataFile, DecimalMark, LevelOrder, ReadOptions, Table,
    Values,
};

use super::{format_columns, select_labels, select_values};
use crate::support::{
    TemporaryDirectory, assert_close, get_estimates, parse_csv_column, run_command, run_with_input,
};

const ORDERED_FILE: &str = "tests/data/typed/ordered.parquet";

fn read_fixture(name: &str, selection: ColumnSelection, options: &ReadOptions) -> Vec<String> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/typed").join(name);
    format_columns(&DataFile::open(&path, selection, options).unwrap().read_table().unwrap())
}

#[test]
fn parquet_numbers_ignore_the_decimal_mark_and_match_codes_in_their_own_precision() {
    let options = ReadOptions {
        decimal: Some(DecimalMark::Comma),
        missing: vec!["-99.9".into()],
        ..ReadOptions::default()
    };
    assert_eq!(
        read_fixture("types.parquet", select_values(&["decimal", "float32", "float16"]), &options),
        ["decimal: 1.125|NaN|-2.375", "float32: 0.5|NaN|0.10000000149011612", "float16: 0.5|NaN|2"]
    );
    assert_eq!(
        read_fixture("types.parquet", select_labels(&["float32"]), &options),
        ["float32: 0.5|NaN|0.1"]
    );
}

#[test]
fn parquet_strings_and_identifiers_stay_distinct() {
    let options = ReadOptions::default();
    assert_eq!(
        read_fixture("types.parquet", select_values(&["code", "country"]), &options),
        ["code: '250.10'|'250.1'|'007'", "country: 'NA'|''|'DE'"]
    );
    let columns = read_fixture("types.parquet", select_labels(&["identifier", "uuid"]), &options);
    assert_eq!(columns[0], "identifier: '9223372036854775809'|'9223372036854775810'|''");
    assert!(columns[1].contains("-000000000100'|'00000000-0000-0000-0000-000000000020'"), "{}", columns[1]);
}

#[test]
fn only_declared_categories_set_the_baseline() {
    let fit = run_command(&["fit", "linear", ORDERED_FILE, "-f", "y ~ grade", "--json"])
        .assert_stderr_contains(&["baseline of `grade` is low"]);
    // The group means of low, medium and high are 4, 3.5 and 6.5.
    for (actual, expected) in get_estimates(&fit.parse_json()).into_iter().zip([4.0, -0.5, 2.5]) {
        assert_close(actual, expected, 1e-9);
    }
    run_command(&["fit", "linear", "tests/data/typed/types.parquet", "-f", "float32 ~ compressed"])
        .assert_stderr_contains(&["baseline of `compressed` is a"]);
}

#[test]
fn ordered_categorical_is_an_ordinal_response() {
    let coded_rows = "grade,y\n3,9\n1,1\n2,5\n3,4\n1,7\n2,2\n";
    let expected =
        run_with_input(&["fit", "ordered-logit", "-", "-f", "grade ~ y", "--json"], coded_rows).parse_json();
    let actual = run_command(&["fit", "ordered-logit", ORDERED_FILE, "-f", "grade ~ y", "--json"])
        .assert_stderr_contains(&["3 for high"])
        .parse_json();
    assert_eq!(get_estimates(&actual), get_estimates(&expected));
    run_command(&["fit", "linear", ORDERED_FILE, "-f", "grade ~ y"]).assert_usage_error(&["`grade`", "text"]);
}

#[test]
fn prediction_converts_durations_to_the_unit_of_the_fit() {
    let scratch = TemporaryDirectory::new();
    let saved_path = scratch.get_path("fit.json");
    let fit = run_command(&[
        "fit",
        "linear",
        "tests/data/typed/types.parquet",
        "-f",
        "float32 ~ duration",
        "--json",
        "--save",
        &saved_path,
    ]);
    let coefficients = get_estimates(&fit.assert_stderr_contains(&["in milliseconds"]).parse_json());
    let predictions =
        run_command(&["predict", &saved_path, "tests/data/typed/seconds.parquet"]).assert_success().stdout;
    assert_close(
        parse_csv_column(&predictions, "mean")[0],
        coefficients[0] + 6000.0 * coefficients[1],
        1e-12,
    );
}

#[test]
fn directory_is_one_table_with_its_partition_keys() {
    assert_eq!(
        read_fixture("dataset", ColumnSelection::select_all(), &ReadOptions::default()),
        ["y: 2|1|3", "year: 2020|2020|2021", "site: ''|'a b'|'a b'"]
    );
    let scratch = TemporaryDirectory::new();
    run_command(&["fit", "normal", &scratch.get_path("")]).assert_usage_error(&["no Parquet file"]);
    scratch.write_file("notes.txt", "not a Parquet file");
    run_command(&["fit", "normal", &scratch.get_path("")])
        .assert_usage_error(&["notes.txt", "cannot be read"]);
}

#[test]
fn workbook_cells_keep_their_types_and_merged_ranges_are_filled() {
    let selection = select_values(&["group", "amount", "code", "status", "time"]);
    assert_eq!(
        read_fixture("cells.xlsx", selection, &ReadOptions::default()),
        [
            "group: 'a'|'a'|'b'|'b'",
            "amount: 1.125|0.5|NaN|3",
            "code: '01'|'1'|'02'|'01'",
            "status: 'ok'|''|'bad'|'ok'",
            "time: 0.25|1.5|NaN|0.5",
        ]
    );
}

#[test]
fn single_float64_chunk_is_borrowed_and_other_chunks_are_concatenated() {
    let floats = [1.5, 2.5];
    let float_chunk = Chunk { values: ChunkValues::Float64(&floats), validity: None };
    let borrowed = Values::from_chunks(&[float_chunk], LevelOrder::Sorted);
    assert!(matches!(borrowed, Values::Numbers(numbers) if numbers.as_ptr() == floats.as_ptr()));

    let validity = Some(Bitmap { bytes: &[0b1000_0000, 0b10], bit_offset: 7 });
    let numbers = Values::from_chunks(
        &[float_chunk, Chunk { values: ChunkValues::Int64(&[3, 4, 5]), validity }],
        LevelOrder::Sorted,
    );
    let dictionary = ChunkValues::Dictionary { codes: &[2, 0, 0], dictionary: &["low", "medium", "high"] };
    let strings = Chunk { values: ChunkValues::Strings(&["high", "low"]), validity: None };
    let categories =
        Values::from_chunks(&[Chunk { values: dictionary, validity }, strings], LevelOrder::Ordinal);
    assert!(matches!(&categories, Values::Text(text) if *text.levels == ["low", "high"]));
    assert_eq!(
        format_columns(&Table::new().with_column("x", numbers).with_column("g", categories)),
        ["x: 1.5|2.5|3|NaN|5", "g: 'high'|''|'low'|'high'|'low'"]
    );
}
