//! Keeps the JSON's schema current, and every saved report readable.
//!
//! `.ci/regenerate` rewrites the schema and the `unreleased` reports. The others never change.

use std::fs;
use std::path::{Path, PathBuf};

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::text::{self, Detail};
use crate::{FORMAT, Report};

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn schema() -> Value {
    let generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    generator.into_root_schema_for::<Report>().to_value()
}

const SCHEMA: &str = "report.schema.json";

#[test]
#[ignore = "writes the files that the other tests read"]
fn regenerate() {
    let schema = schema();
    let example = Example { root: &schema, number: 0 }.of("", &schema, 0);
    fs::write(path(SCHEMA), format!("{schema:#}\n")).unwrap();
    fs::write(path("tests/saved/unreleased-every-field.json"), format!("{example}\n")).unwrap();
}

#[test]
fn the_schema_is_that_of_the_types() {
    let committed: Value = serde_json::from_slice(&fs::read(path(SCHEMA)).unwrap()).unwrap();
    assert!(committed == schema(), "{SCHEMA} is out of date. Run .ci/regenerate.");
}

#[test]
fn every_saved_report_is_written_back_whole_and_as_serde_writes_it() {
    let files: Vec<PathBuf> =
        fs::read_dir(path("tests/saved")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(files.len() >= 2);
    for file in files {
        let report: Report = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        let mut written = Vec::new();
        crate::json::write(&report, &mut written).unwrap();
        let [saved, kept]: [Value; 2] =
            [fs::read(&file).unwrap(), written].map(|json| serde_json::from_slice(&json).unwrap());
        assert_holds(&kept, &saved, &file.to_string_lossy());
        assert!(kept == serde_json::to_value(&report).unwrap(), "serde differs on {file:?}");
        text::write(&report, Detail::Full, false, &mut std::io::sink()).unwrap();
    }
}

/// Later versions may add fields, and must lose none.
fn assert_holds(kept: &Value, saved: &Value, place: &str) {
    match (kept, saved) {
        (Value::Object(kept), Value::Object(saved)) => {
            for (name, value) in saved {
                let kept = kept.get(name).unwrap_or_else(|| panic!("{place}.{name} was lost"));
                assert_holds(kept, value, &format!("{place}.{name}"));
            }
        }
        (Value::Array(kept), Value::Array(saved)) if kept.len() == saved.len() => {
            kept.iter().zip(saved).for_each(|(kept, saved)| assert_holds(kept, saved, place));
        }
        _ => assert_eq!(kept, saved, "{place}"),
    }
}

/// Makes what no one run does: a report with every field set, and every name of every enum.
struct Example<'a> {
    root: &'a Value,
    /// No two values are the same, so that none can be read into another's field unnoticed.
    number: u32,
}

impl<'a> Example<'a> {
    /// Looks through references, and through the choice of null.
    fn resolve(&self, schema: &'a Value) -> &'a Value {
        match (schema["$ref"].as_str(), schema["anyOf"].get(0)) {
            (Some(reference), _) => self.resolve(self.root.pointer(&reference[1..]).unwrap()),
            (_, Some(first)) => self.resolve(first),
            _ => schema,
        }
    }

    /// A value for the field `name`, in the `row`th row of its array.
    fn of(&mut self, name: &str, schema: &'a Value, row: usize) -> Value {
        let schema = self.resolve(schema);
        self.number += 1;
        if let Some(variants) = schema["oneOf"].as_array() {
            return variants[row % variants.len()]["const"].clone();
        }
        let fields = |schema: &'a Value| schema["properties"].as_object().into_iter().flatten();
        match (name, schema["type"].get(0).unwrap_or(&schema["type"]).as_str().unwrap()) {
            ("format", _) => json!(FORMAT),
            ("depth" | "frame", _) => json!(row),
            (_, "boolean") => json!(true),
            (_, "integer") => json!(self.number),
            (_, "number") => json!(f64::from(self.number) / 4096.0),
            (_, "string") => json!(format!("{name} {}", self.number)),
            (_, "object") => fields(schema)
                .map(|(name, field)| (name.clone(), self.of(name, field, row)))
                .collect(),
            (_, "array") => {
                let item = self.resolve(&schema["items"]);
                let enums =
                    fields(item).filter_map(|(_, field)| self.resolve(field)["oneOf"].as_array());
                let rows = enums
                    .map(Vec::len)
                    .max()
                    .unwrap_or(schema["minItems"].as_u64().unwrap_or(1) as usize);
                (0..rows).map(|row| self.of(name, item, row)).collect()
            }
            (_, other) => panic!("{name} is a {other}"),
        }
    }
}
