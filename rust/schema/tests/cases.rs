//! The package's corpus of labelled values, judged by the terms alone.

mod common;

use std::fs;
use std::path::Path;

use serde_json::Value;
use tokensieve_schema::{ReadOptions, Schema};

fn mislabelled(case: &Value) -> Vec<String> {
    let resources = case["resources"].as_object().into_iter().flatten();
    let resources = resources.map(|(uri, schema)| (uri.clone(), schema.to_string())).collect();
    let options = ReadOptions { resources, ..ReadOptions::default() };
    let schema = match Schema::read(&case["schema"].to_string(), &options) {
        Ok(schema) => schema,
        Err(error) => return vec![format!("{}: {error}", case["name"])],
    };
    let mut faults = Vec::new();
    for label in ["valid", "invalid"] {
        for value in case[label].as_array().unwrap() {
            if common::holds(&schema.terms, schema.root, value) != (label == "valid") {
                faults.push(format!("{}: {value} is {label}", case["name"]));
            }
        }
    }
    faults
}

#[test]
fn terms_agree_with_every_label() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/constraints/json/cases");
    let mut cases: Vec<Value> = Vec::new();
    for file in fs::read_dir(folder).unwrap() {
        let text = fs::read_to_string(file.unwrap().path()).unwrap();
        cases.extend(serde_json::from_str::<Vec<Value>>(&text).unwrap());
    }
    assert!(!cases.is_empty());
    assert_eq!(cases.iter().flat_map(mislabelled).collect::<Vec<_>>(), [""; 0]);
}
