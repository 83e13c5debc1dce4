//! Writes JSON, plain or packed, without serde.
//!
//! serde would add seconds to every enabled build. serde_json must not be linked into a host at all:
//! its `PartialEq` impls for numbers leave types ambiguous in code that compiles without it, such as
//! `assert_eq!(counts, [])`.

use std::fmt::{self, Write as _};
use std::io::{self, Write};

use crate::interner::Interner;

/// Writes `value`, such as a report, as one line of JSON.
pub fn write(value: &impl ToJson, out: &mut dyn Write) -> io::Result<()> {
    let mut writer = Writer::default();
    value.write_json(&mut writer);
    writer.finish_line(out)
}

/// JSON that has each string and each field's name once, as `{"value":…,"texts":[…],"shapes":{…}}`.
/// In the value, a string is its index in `texts`, quoted, and a struct is `{"Name":[its fields]}`.
pub(crate) fn packed(value: &dyn ToJson) -> String {
    let mut writer = Writer { is_packed: true, ..Writer::default() };
    writer.push(r#"{"value":"#);
    value.write_json(&mut writer);
    let Writer { mut json, strings, struct_names, struct_keys, .. } = writer;
    append!(json, r#","texts":["#);
    for string in strings.strings() {
        let comma = separator(&json);
        append!(json, "{comma}{}", Quoted(string));
    }
    append!(json, r#"],"shapes":{{"#);
    for &number in struct_names.sorted() {
        let (name, keys) = (&struct_names.strings()[number], struct_keys[number]);
        let comma = separator(&json);
        append!(json, "{comma}{name:?}:{keys:?}");
    }
    append!(json, "}}}}");
    json
}

/// A value that can be written as JSON.
pub trait ToJson {
    /// Appends it to `out`.
    fn write_json(&self, out: &mut Writer);
}

/// Writes an object to a [`Writer`]: `json_object!(out, "Name" { key: value, key as "other": value })`.
#[macro_export]
macro_rules! json_object {
    ($out:ident, $name:tt { $($field:ident $(as $key:literal)?: $value:expr),* $(,)? }) => {{
        $out.begin_object($name, &[$($crate::json_object!(@key $($key)? $field)),*]);
        $($crate::json::ToJson::write_json(&$value, $out.key($crate::json_object!(@key $($key)? $field)));)*
        $out.end_object();
    }};
    (@key $key:literal $field:ident) => { $key };
    (@key $field:ident) => { stringify!($field) };
}

/// Implements [`ToJson`] for a struct. It does not compile unless every field is listed.
#[macro_export]
macro_rules! impl_to_json {
    ($name:ident $(<$lifetime:lifetime>)? { $($field:ident $(as $key:literal)?),* $(,)? }) => {
        impl $crate::json::ToJson for $name $(<$lifetime>)? {
            #[inline(never)]
            fn write_json(&self, out: &mut $crate::json::Writer) {
                const NAME: &str = stringify!($name);
                let Self { $($field),* } = self;
                $crate::json_object!(out, NAME { $($field $(as $key)?: *$field),* });
            }
        }
    };
}

/// The JSON written so far. Its methods are called for every field of every type, so none is inlined.
#[derive(Default)]
pub struct Writer {
    json: String,
    is_packed: bool,
    /// When packed: the strings, the structs' names, and the keys of each of those structs.
    strings: Interner,
    struct_names: Interner,
    struct_keys: Vec<&'static [&'static str]>,
}

impl Writer {
    /// Opens the object of the struct `name`, whose fields are `keys`.
    #[inline(never)]
    pub fn begin_object(&mut self, name: &str, keys: &'static [&'static str]) {
        self.push("{");
        if self.is_packed {
            if self.struct_names.intern(name) == self.struct_keys.len() {
                self.struct_keys.push(keys);
            }
            append!(self.json, "\"{name}\":[");
        }
    }

    /// Begins a field. Its value comes next.
    #[inline(never)]
    pub fn key(&mut self, key: &str) -> &mut Self {
        self.item();
        if !self.is_packed {
            append!(self.json, "\"{key}\":");
        }
        self
    }

    /// Closes the innermost object.
    #[inline(never)]
    pub fn end_object(&mut self) {
        self.push(if self.is_packed { "]}" } else { "}" });
    }

    /// Begins an array's item. Its value comes next.
    #[inline(never)]
    pub(crate) fn item(&mut self) -> &mut Self {
        self.push(separator(&self.json));
        self
    }

    #[inline(never)]
    pub(crate) fn push(&mut self, json: &str) {
        self.json.push_str(json);
    }

    #[inline(never)]
    fn finish_line(mut self, out: &mut dyn Write) -> io::Result<()> {
        self.push("\n");
        out.write_all(self.json.as_bytes())
    }
}

/// What goes between `json` and the next item or field.
fn separator(json: &str) -> &'static str {
    if matches!(json.as_bytes().last(), Some(b'[' | b'{')) { "" } else { "," }
}

macro_rules! impl_to_json_by_display {
    ($($type:ty),*) => {$(
        impl ToJson for $type {
            #[inline(never)]
            fn write_json(&self, out: &mut Writer) {
                append!(out.json, "{self}");
            }
        }
    )*};
}

impl_to_json_by_display!(bool, u32, u64, usize, i64);

impl ToJson for f64 {
    #[inline(never)]
    fn write_json(&self, out: &mut Writer) {
        if self.is_finite() { append!(out.json, "{self:?}") } else { out.push("null") }
    }
}

impl ToJson for str {
    #[inline(never)]
    fn write_json(&self, out: &mut Writer) {
        if out.is_packed {
            append!(out.json, "\"{}\"", out.strings.intern(self));
        } else {
            append!(out.json, "{}", Quoted(self));
        }
    }
}

impl ToJson for String {
    #[inline(never)]
    fn write_json(&self, out: &mut Writer) {
        self.as_str().write_json(out);
    }
}

impl<T: ToJson + ?Sized> ToJson for &T {
    fn write_json(&self, out: &mut Writer) {
        T::write_json(self, out);
    }
}

impl<T: ToJson> ToJson for Option<T> {
    #[inline(never)]
    fn write_json(&self, out: &mut Writer) {
        match self {
            Some(value) => value.write_json(out),
            None => out.push("null"),
        }
    }
}

impl<T: ToJson> ToJson for [T] {
    #[inline(never)]
    fn write_json(&self, out: &mut Writer) {
        out.push("[");
        let mut rest = self;
        while let [item, after @ ..] = rest {
            item.write_json(out.item());
            rest = after;
        }
        out.push("]");
    }
}

impl<T: ToJson> ToJson for Vec<T> {
    #[inline]
    fn write_json(&self, out: &mut Writer) {
        self.as_slice().write_json(out);
    }
}

impl<T: ToJson> ToJson for [T; 2] {
    fn write_json(&self, out: &mut Writer) {
        self[..].write_json(out);
    }
}

impl<A: ToJson, B: ToJson> ToJson for (A, B) {
    fn write_json(&self, out: &mut Writer) {
        out.push("[");
        self.0.write_json(out);
        self.1.write_json(out.item());
        out.push("]");
    }
}

/// Displays a text as a JSON string.
pub(crate) struct Quoted<'a>(pub(crate) &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for character in self.0.chars() {
            match character {
                '"' | '\\' => write!(f, "\\{character}")?,
                _ if character.is_control() => write!(f, "\\u{:04x}", u32::from(character))?,
                _ => f.write_char(character)?,
            }
        }
        f.write_char('"')
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::{Efficiency, Note, NoteKind, Report};

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn another_reader_gets_any_text_and_number_back(text in r#"(?s)(.|[\x00-\x20"\\\[{,]){0,12}"#, wall_ns: u64, eighths in 0..9_u8) {
            let note = Note { kind: NoteKind::Unseen, message: text.clone() };
            let share = f64::from(eighths) / 8.0;
            let efficiency = Some(Efficiency { load_balance: share, serialisation: 1e-9, parallel: 1e20 });
            let report = Report { program: text, wall_ns, notes: vec![note; 2], efficiency, ..Report::default() };
            let mut json = Vec::new();
            write(&report, &mut json).unwrap();
            prop_assert_eq!(json.iter().position(|&byte| byte < b' '), Some(json.len() - 1));
            prop_assert_eq!(serde_json::from_slice::<Report>(&json).unwrap(), report);
        }
    }
}
