//! One table in every format. `tables/generate.py` wrote the binary files.

use std::{fs, path::Path};

use anyhow::Result;
use shiftbench_config::{SampleAxis, TableLayout};
use shiftbench_core::Digest;
use shiftbench_data::{FeatureTable, read_table};

const VALUES: [f64; 12] = [1.0, 0.0, 2.0, 0.0, 3.0, 0.0, 4.0, 5.0, 0.0, 0.0, 0.0, 6.0];
const NUMBERS: [&str; 4] = ["7", "-1", "7", "2"];
const NAMES: [&str; 4] = ["cat", "zebra", "cat", "émeu"];
const ARCHIVES: [&str; 4] = ["plain.mat", "compressed.mat", "hdf5.mat", "arrays.npz"];

fn create_layout(features: &str, labels: &str) -> TableLayout {
    TableLayout {
        features: Vec::from_iter((!features.is_empty()).then(|| features.into())),
        labels: (!labels.is_empty()).then(|| labels.into()),
        ..TableLayout::default()
    }
}

fn read_fixture(name: &str, features: &str, labels: &str) -> Result<FeatureTable> {
    read_table(&Path::new("tests/tables").join(name), &create_layout(features, labels))
}

fn write_and_read(
    name: &str,
    bytes: impl AsRef<[u8]>,
    layout: &TableLayout,
) -> Result<FeatureTable> {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join(name), bytes).unwrap();
    read_table(&directory.path().join(name), layout)
}

fn read_csv_text(text: &str) -> Result<FeatureTable> {
    write_and_read("table.CSV", text, &create_layout("", "y"))
}

#[track_caller]
fn assert_table(table: Result<FeatureTable>, labels: [&str; 4], case: &str) {
    let table = table.unwrap_or_else(|error| panic!("{case}: {error:#}"));
    assert_eq!(
        (&table.values[..], table.feature_dim, table.labels),
        (&VALUES[..], 3, labels.map(String::from).into()),
        "{case}"
    );
}

#[track_caller]
fn assert_rejected(table: Result<FeatureTable>, expected_message: &str) {
    let message = format!("{:#}", table.unwrap_err());
    assert!(message.contains(expected_message), "{message}");
}

fn hash_table(table: FeatureTable) -> Digest {
    table.compute_digest(&table.hash_rows())
}

#[test]
fn every_numeric_type_and_orientation_gives_the_same_table() {
    let types = [
        "x", "columns", "float32", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64",
        "uint64",
    ];
    for name in ARCHIVES {
        let (features, texts): (&[&str], &[&str]) = if name.ends_with("npz") {
            (&["half", "swapped"], &["chars"])
        } else {
            (&["sparse"], &["chars", "cells"])
        };
        for features in types.iter().chain(features) {
            assert_table(read_fixture(name, features, "y"), NUMBERS, &format!("{name} {features}"));
        }
        for labels in texts {
            assert_table(read_fixture(name, "x", labels), NAMES, &format!("{name} {labels}"));
        }
        assert_table(read_fixture(name, "x", "y_double"), NUMBERS, name);
        assert_table(
            read_fixture(name, "x", "y_large"),
            ["9007199254740992", "9007199254740993", "0", "0"],
            name,
        );
    }
    for (name, dtype) in
        ARCHIVES[..2].iter().flat_map(|name| types[2..].iter().map(move |dtype| (name, dtype)))
    {
        assert_table(read_fixture(name, &format!("sparse_{dtype}"), "y"), NUMBERS, dtype);
    }
    assert_table(read_fixture("x.npy", "", "y.npy"), NUMBERS, "npy");
    assert_table(read_fixture("columns.parquet", "", "y"), NUMBERS, "parquet with an index");
    assert_table(read_fixture("lists.parquet", "x", "name"), NAMES, "parquet with lists");
}

#[test]
fn rejects_invalid_arrays_with_file_and_row() {
    for name in ARCHIVES {
        assert_rejected(
            read_fixture(name, "holed", "y"),
            &format!("{name}: row 3, feature 2: NaN"),
        );
        assert_rejected(read_fixture(name, "colums", "y"), "did you mean `columns`");
        assert_rejected(read_fixture(name, "", "y"), "name the variable");
        assert_rejected(read_fixture(name, "complex", "y"), "variable `complex`");
        assert_rejected(read_fixture(name, "x", "int8"), "one label per sample");
        assert_rejected(read_fixture(name, "square", "y"), "samples = ");
        let read_third_value = |sample_axis| {
            read_table(
                &Path::new("tests/tables").join(name),
                &TableLayout { sample_axis: Some(sample_axis), ..create_layout("square", "y") },
            )
            .unwrap()
            .values[2]
        };
        assert_eq!([SampleAxis::Rows, SampleAxis::Columns].map(read_third_value), [2.0, 4.0]);
    }
    assert_rejected(read_fixture("arrays.npz", "x", "pickled"), "astype(str)");
    assert_rejected(read_fixture("lists.parquet", "", "name"), "row 1, column `file`");
    assert_rejected(read_fixture("faulty.parquet", "ragged", "y"), "row 2 has 2 features");
    assert_rejected(
        read_fixture("faulty.parquet", "holed", "y"),
        "row 2, column `holed`: the value is missing",
    );
}

#[test]
fn rejects_oversized_array_from_its_header() {
    let mut bytes = fs::read("tests/tables/x.npy").unwrap();
    let offset = bytes.windows(6).position(|text| text == b"(4, 3)").unwrap();
    let shape = b"(4000000, 3000000), }";
    bytes[offset..offset + shape.len()].copy_from_slice(shape);
    let labels = fs::canonicalize("tests/tables/y.npy").unwrap();
    assert_rejected(
        write_and_read("x.npy", bytes, &create_layout("", labels.to_str().unwrap())),
        "past the limit",
    );
    // The first variable's shape follows the file's header, its own tag and its flags.
    let mut bytes = fs::read("tests/tables/plain.mat").unwrap();
    bytes[160..168].copy_from_slice([70_000u32.to_le_bytes(); 2].as_flattened());
    assert_rejected(write_and_read("x.mat", bytes, &create_layout("x", "y")), "past the limit");
}

#[test]
fn truncated_file_is_rejected_or_read_correctly() {
    for (name, features) in
        ARCHIVES.map(|name| (name, "x")).into_iter().chain([("columns.parquet", "")])
    {
        let bytes = fs::read(Path::new("tests/tables").join(name)).unwrap();
        let tables: Vec<_> = (0..40)
            .filter_map(|part| {
                write_and_read(
                    name,
                    &bytes[..bytes.len() * part / 40],
                    &create_layout(features, "y"),
                )
                .ok()
            })
            .collect();
        assert!(tables.len() < 20, "{name}");
        for table in tables.into_iter() {
            assert_table(Ok(table), NUMBERS, name);
        }
    }
}

#[test]
fn text_variants_give_the_same_table() {
    let clean = "a,b,c,y\n1,0,2,7\n0,3,0,-1\n4,5,0,7\n0,0,6,2\n";
    for contents in [
        clean.replace(',', "\t"),
        clean.replace(',', "|").replace('\n', "\r"),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        format!("Field samples, 2026\n\n{clean}\n,,,\n"),
        format!(
            "sep=;\n{}",
            clean.replace(',', ";").replace("4;5", "4,0;5,00").replace(";7", ";7,0")
        ),
        clean
            .replace("a,b,c,y", " A ,\"b\", \"c\",Y")
            .replace(",3,", ", 3.0e0 ,")
            .replace("-1", "-1.0"),
        clean.replace('\n', ",,\n"),
        ",y,a,b,c\n0,7,1,0,2\n1,-1,0,3,-0\n2,7,4,5,0\n3,2,0,0,6".into(),
    ] {
        assert_table(read_csv_text(&contents), NUMBERS, &contents);
        // Without a known column, the header is found by its width.
        let unlabeled = write_and_read("table.csv", &contents, &create_layout("", "")).unwrap();
        assert_eq!((unlabeled.sample_count(), unlabeled.feature_dim), (4, 4), "{contents}");
        assert_eq!(
            hash_table(read_csv_text(&contents).unwrap()),
            hash_table(read_fixture("plain.mat", "sparse", "y").unwrap())
        );
    }
    let mut shuffled = read_csv_text("c,y,a,b\n2,7,1,0\n0,-1,0,3\n0,7,4,5\n6,2,0,0\n").unwrap();
    shuffled.reorder_columns(&read_csv_text(clean).unwrap().columns.unwrap());
    assert_eq!(shuffled, read_csv_text(clean).unwrap());
}

#[test]
fn rejects_invalid_or_ambiguous_text_with_its_row() {
    for (contents, expected_message) in [
        ("a,b,y\n1,2,p\n1,q\n", "table.CSV: row 3 has 2 cells"),
        ("a,b,y\n1,2,p\n\n1,2,q,4\n", "row 4 has 4 cells"),
        ("a,b,y\r\n1,2,p\r\n1,NaN,q\r\n", "row 3, column `b`: NaN is not a finite"),
        ("a,b,y\n1,,p\n", "row 2, column `b`: the cell is empty"),
        ("a,b,y\n1,2,\n", "row 2, column `y`: the label is missing"),
        ("id,b,y\nx1,2,p\n", "list it in `ignore`"),
        ("a;b;y\n1,234;2;p\n", "decimals or thousands"),
        ("a;b;y\n1,5;2;p\n1.234;2;q\n", "one decimal mark"),
        ("a,A,y\n1,2,p\n", "two columns are called `a`"),
        ("a,,y\n1,2,p\n", "a column without a name"),
        ("a,b,yy\n1,2,p\n", "did you mean `yy`"),
        ("a,b,y\n", "no samples"),
    ] {
        assert_rejected(read_csv_text(contents), expected_message);
    }
    assert_rejected(
        write_and_read("table.csv", b"a,y\n1,\xe9\n", &create_layout("", "y")),
        "UTF-8",
    );
    assert_rejected(
        write_and_read("table.csv", "1,5\n2,7\n", &create_layout("", "")),
        "add a header",
    );
    let by_site = TableLayout { domain: Some("site".into()), ..create_layout("", "y") };
    let parts = write_and_read("table.csv", "site,a,y\nlab,1,p\nnew,2,\nlab,3,q\n", &by_site)
        .unwrap()
        .split_by_domain();
    assert_eq!(
        (&parts["lab"].values[..], parts["lab"].labels.len(), parts["new"].labels.len()),
        (&[1.0, 3.0][..], 2, 0)
    );
    assert_rejected(
        write_and_read("table.csv", "site,a,y\nlab,1,p\nlab,2,\n", &by_site),
        "row 3, column `y`",
    );
    assert_rejected(write_and_read("table.xlsx", "", &create_layout("", "y")), "expected a .mat");
}
