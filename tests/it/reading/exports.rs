//! Text files as R, Stata, SAS, databases and spreadsheets export them.

use thetahat::table::{ColumnSelection, ReadOptions};

use super::{assert_columns, assert_read_error, format_columns, read_bytes, select_values};
use crate::support::{TemporaryDirectory, assert_close, parse_csv_column, run_with_input};

#[test]
fn write_table_row_names_do_not_shift_the_columns() {
    for text in [
        "\"y\"\t\"x\"\t\"note\"\n\"1\"\t10\t3\t\n\"2\"\t20\t1\t\n",
        "\"y\" \"x\" \"note\"\n\"1\" 10 3 \n\"2\" 20 1 \n",
        "\"y\" \"note\" \"x\"\n\"7\" 10  3\n\"2\" 20  1\n",
        "\"y\" \"note\" \"x\"\n\"1\" 10 \"\" 3\n\"2\" 20 \"a b\" 1\n",
        "\"\" \"y\" \"x\"\n\"1\" 10 3\n\"2\" 20 1\n",
        "\"y\"\t\"x\"\t\"note\"\n\"Fiat 128\"\t10\t3\t\n\"Volvo\"\t20\t1\t\n",
        "y\tx\n9\t10\t3\n4\t20\t1\n",
        "y x\n1\t10  3\n3 \t20 1\n",
    ] {
        let table = read_bytes(text, select_values(&["y", "x"]), &ReadOptions::default()).unwrap();
        assert_eq!(format_columns(&table), ["y: 10|20", "x: 3|1"], "{text}");
    }
}

#[test]
fn row_names_are_ambiguous_until_some_row_fills_the_last_column() {
    let text = (1..=150).fold("y\tnote\n".to_owned(), |text, row| format!("{text}{row}\t5\t\n"));
    assert_read_error(&text, &["row name", "extra separator"]);
    let table = read_bytes(text + "151\t5\tlate\n", select_values(&["y"]), &ReadOptions::default()).unwrap();
    assert_eq!(format_columns(&table), [format!("y: {}", ["5"; 151].join("|"))]);
}

#[test]
fn backslash_escapes_a_quote_only_if_the_field_then_ends() {
    assert_columns(
        "\"a\" \"b\"\n1 \"5\\\" disk\"\n2 \"say \\\"no\\\"\"\n",
        &["a: 1|2", "b: '5\" disk'|'say \"no\"'"],
    );
    assert_columns(
        "a,b\n\"C:\\data\\\",\"x\"\n\"p\\\"\"q\",\"y\"\n",
        &["a: 'C:\\data\\'|'p\\\"q'", "b: 'x'|'y'"],
    );
}

#[test]
fn exported_missing_markers_are_never_levels() {
    for marker in [".", "NULL", "#N/A", "\\N"] {
        let text = format!("x,g\n1.5,a\n{marker},{marker}\n{marker},b\n");
        assert_columns(&text, &["x: 1.5|NaN|NaN", "g: 'a'|''|'b'"]);
        run_with_input(&["fit", "normal", "-", "-f", "x ~ 1"], text + "2,a\n")
            .assert_stderr_contains(&[&format!("`{marker}` in `x`")]);
    }
    assert_columns("x\n.5\n.a\n", &["x: 0.5|NaN"]);
    let options = ReadOptions { missing: vec![String::new()], ..ReadOptions::default() };
    assert_eq!(
        format_columns(&read_bytes("g\nNULL\na\n", ColumnSelection::select_all(), &options).unwrap()),
        ["g: 'NULL'|'a'"]
    );
}

#[test]
fn marker_that_is_a_level_of_a_saved_fit_stays_a_level_in_predictions() {
    let scratch = TemporaryDirectory::new();
    let saved_path = scratch.get_path("fit.json");
    let arguments = ["fit", "linear", "-", "-f", "y ~ g", "--na", "", "--save", &saved_path];
    run_with_input(&arguments, "y,g\n1,a\n2,a\n6,NULL\n8,NULL\n").assert_success();
    let predictions = run_with_input(&["predict", &saved_path, "-"], "g\nNULL\n").assert_success().stdout;
    assert_close(parse_csv_column(&predictions, "mean")[0], 7.0, 1e-12);
}

#[test]
fn unknown_marker_in_most_rows_of_a_numeric_column_is_an_error() {
    assert_read_error("x\nn/a\n1\nn/a\nn/a\n", &["line 2", "`n/a`"]);
    run_with_input(&["fit", "normal", "-", "-f", "x ~ 1"], "x\n1\n<LOD\n<LOD\n<LOD\n2\n")
        .assert_usage_error(&["--na '<LOD'"]);
}

#[test]
fn ambiguous_thousands_separator_is_found_beyond_the_sample() {
    let text = format!("a;b\n{}", "1;800\n".repeat(150));
    run_with_input(&["fit", "normal", "-", "-f", "b ~ 1"], format!("{text}2;1.000\n"))
        .assert_usage_error(&["line 152", "--decimal"]);
    let table = read_bytes(text + "2;1.5\n", select_values(&["b"]), &ReadOptions::default()).unwrap();
    assert!(format_columns(&table)[0].ends_with("|800|1.5"));
}

#[test]
fn byte_a3_is_a_pound_sign_unless_it_is_in_a_word() {
    let read_columns = |bytes: &[u8]| {
        format_columns(&read_bytes(bytes, ColumnSelection::select_all(), &ReadOptions::default()).unwrap())
    };
    assert_eq!(read_columns(b"x\n\xa35\n\xa312\n"), ["x: 5|12"]);
    assert_eq!(
        read_columns(&encoding_rs::WINDOWS_1250.encode("g\nŁódź\nGdańsk\n").0),
        ["g: 'Łódź'|'Gdańsk'"]
    );
}
