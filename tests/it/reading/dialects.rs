//! One table in every common dialect and encoding.

use std::io::Write;

use thetahat::table::ReadOptions;

use super::{format_columns, read_bytes, select_values};
use crate::support::{TemporaryDirectory, get_estimates, run_command, run_with_input};

const REFERENCE_CSV: &str = "\
body_mass,town,age
61.5,Besançon,30
1070.25,Orléans,41
-3,Créteil,52
80,Besançon,63
";

fn map_lines(transform: impl Fn(usize, &str) -> String) -> String {
    REFERENCE_CSV.lines().enumerate().map(|(line_index, line)| transform(line_index, line) + "\n").collect()
}

fn encode_utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
}

fn compress_gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(vec![], flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_common_dialect_gives_the_same_columns() {
    let european = REFERENCE_CSV.replace(',', ";").replace('.', ",");
    let texts = [
        REFERENCE_CSV.replace(',', ";"),
        REFERENCE_CSV.replace(',', "\t"),
        REFERENCE_CSV.replace(',', "|"),
        REFERENCE_CSV.replace(',', "   "),
        REFERENCE_CSV.replace(',', ", "),
        REFERENCE_CSV.replace('\n', "\r\n"),
        REFERENCE_CSV.replace('\n', "\r"),
        REFERENCE_CSV.replace('\n', "\n\n"),
        REFERENCE_CSV.replace('\n', ",\n"),
        REFERENCE_CSV.replacen("30\n", "30\r\n  \n,,\n", 1),
        REFERENCE_CSV.trim_end().into(),
        REFERENCE_CSV.replace("1070", "\"1,070").replace(".25", ".25\""),
        REFERENCE_CSV.replacen('ç', "c\u{327}", 1),
        REFERENCE_CSV.replace("body_mass,town", " Body Mass ,TOWN"),
        european.replace("1070", "1.070"),
        european.replace("1070", "1\u{a0}070"),
        format!("sep=;\n{european}"),
        format!("\u{feff}{REFERENCE_CSV}"),
        format!("Age,,\n,,\n{REFERENCE_CSV},,\n,,\n"),
        format!("A survey; 1986, second wave\n# Source: the town hall\n{REFERENCE_CSV}# end\n"),
        format!("Details,,Values\n{REFERENCE_CSV}"),
        map_lines(|_, line| format!("\"{}\"\r", line.replace(',', "\",\""))),
        map_lines(
            |line_index, line| {
                if line_index == 0 { format!(",{line}") } else { format!("{line_index},{line}") }
            },
        ),
        map_lines(
            |line_index, line| if line_index == 0 { line.into() } else { format!("\"{line_index}\",{line}") },
        ),
        map_lines(|line_index, line| format!("{line},\"remark\n{line_index}\"")),
    ];
    let encoded = [
        encode_utf16(&REFERENCE_CSV.replace(',', "\t"), u16::to_le_bytes),
        encode_utf16(REFERENCE_CSV, u16::to_be_bytes),
        encoding_rs::WINDOWS_1252.encode(&european).0.into_owned(),
        compress_gzip(REFERENCE_CSV.as_bytes()),
        [compress_gzip(&REFERENCE_CSV.as_bytes()[..25]), compress_gzip(&REFERENCE_CSV.as_bytes()[25..])]
            .concat(),
    ];
    let cells = |bytes: &[u8]| {
        let table = read_bytes(bytes, select_values(&["body_mass", "town", "age"]), &ReadOptions::default())?;
        Ok::<Vec<_>, String>(
            format_columns(&table)
                .iter()
                .map(|column| column.split_once(": ").unwrap().1.to_owned())
                .collect(),
        )
    };
    let expected =
        ["61.5|1070.25|-3|80", "'Besançon'|'Orléans'|'Créteil'|'Besançon'", "30|41|52|63"].map(String::from);
    for bytes in texts.into_iter().map(String::into_bytes).chain(encoded) {
        assert_eq!(cells(&bytes), Ok(expected.to_vec()), "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn model_with_windows_encoding_or_typographic_operators_gives_the_same_fit() {
    let plain = "# Größe\ndata age\ndata d = town == \"Besançon\"\nparam a, b\nloglik -(age - a - b * d)^2\n";
    let typographic =
        plain.replace('-', "−").replace('*', "×").replace("^2", "²").replacen('"', "“", 1).replace('"', "”");
    let windows = plain.replace('\n', "\r\n");
    let scratch = TemporaryDirectory::new();
    let data = scratch.write_file("data.csv", REFERENCE_CSV);
    let expected =
        get_estimates(&run_with_input(&["fit", "-e", plain, "-", "--json"], REFERENCE_CSV).parse_json());
    for bytes in [
        format!("\u{feff}{windows}").into_bytes(),
        encode_utf16(&windows, u16::to_le_bytes),
        encoding_rs::WINDOWS_1252.encode(&windows).0.into_owned(),
        typographic.into_bytes(),
    ] {
        assert_eq!(
            get_estimates(
                &run_command(&["fit", &scratch.write_file("model.mle", bytes), &data, "--json"]).parse_json()
            ),
            expected
        );
    }
}
