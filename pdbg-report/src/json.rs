//! The report as JSON.
//!
//! This is not left to serde_json, which would then be linked into every enabled program. Its
//! `PartialEq` impls for numbers leave types ambiguous in code that compiles without it, such as
//! `assert_eq!(counts, [])`.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Write as _};
use std::io::{self, Write};

use serde::ser::{self, Impossible, Serialize};

use crate::Report;

/// Writes `report` as one line of JSON.
pub fn write(report: &Report, mut out: impl Write) -> io::Result<()> {
    let mut json = Json(String::new(), None);
    report.serialize(&mut json).map_err(io::Error::other)?;
    json.0.push('\n');
    out.write_all(json.0.as_bytes())
}

/// JSON that says each text and each field's name once, as `{"value":…,"texts":[…],"shapes":{…}}`.
/// In the value, a text is its index as a string, and a struct is `{"Name":[its fields]}`.
pub(crate) fn packed(value: &impl Serialize) -> io::Result<String> {
    let mut json = Json(r#"{"value":"#.to_owned(), Some(Packing::default()));
    value.serialize(&mut json).map_err(io::Error::other)?;
    let Packing { texts, shapes, .. } = json.1.unwrap_or_default();
    let mut in_order = vec![String::new(); texts.len()];
    texts.into_iter().for_each(|(text, index)| in_order[index] = Quoted(&text).to_string());
    let shapes: Vec<_> =
        shapes.iter().map(|(name, fields)| format!("{name:?}:{fields:?}")).collect();
    Ok(format!(
        r#"{},"texts":[{}],"shapes":{{{}}}}}"#,
        json.0,
        in_order.join(","),
        shapes.join(",")
    ))
}

#[derive(Default)]
struct Packing {
    texts: HashMap<String, usize>,
    shapes: BTreeMap<&'static str, Vec<&'static str>>,
    /// The structs that are being written, each with the number of its fields so far.
    open: Vec<(&'static str, usize)>,
}

/// Shows a text as a string of JSON.
pub(crate) struct Quoted<'a>(pub(crate) &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        let mut rest = self.0;
        let is_special =
            |character: char| matches!(character, '"' | '\\') || character.is_control();
        while let Some((at, special)) = rest.char_indices().find(|found| is_special(found.1)) {
            f.write_str(&rest[..at])?;
            match special {
                '"' | '\\' => write!(f, "\\{special}")?,
                _ => write!(f, "\\u{:04x}", u32::from(special))?,
            }
            rest = &rest[at + special.len_utf8()..];
        }
        f.write_str(rest)?;
        f.write_char('"')
    }
}

/// Writes the shapes that a report is made of, and refuses the rest.
struct Json(String, Option<Packing>);

impl Json {
    fn open(&mut self, bracket: char) -> Result<&mut Self, fmt::Error> {
        self.0.push(bracket);
        Ok(self)
    }

    fn separate(&mut self) {
        if !self.0.ends_with(['[', '{']) {
            self.0.push(',');
        }
    }
}

macro_rules! as_displayed {
    ($($method:ident($type:ty))*) => {$(
        fn $method(self, value: $type) -> fmt::Result {
            write!(self.0, "{value}")
        }
    )*};
}

macro_rules! refused {
    ($($method:ident $(<$generic:ident>)? ($($argument:ty),*) -> $result:ty;)*) => {$(
        fn $method$(<$generic: ?Sized + Serialize>)?(self, $(_: $argument),*) -> Result<$result, fmt::Error> {
            Err(fmt::Error)
        }
    )*};
}

type Never = Impossible<(), fmt::Error>;

impl ser::Serializer for &mut Json {
    type Ok = ();
    type Error = fmt::Error;
    type SerializeSeq = Self;
    type SerializeStruct = Self;
    type SerializeMap = Never;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeStructVariant = Never;

    as_displayed! {
        serialize_bool(bool)
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
    }

    refused! {
        serialize_f32(f32) -> ();
        serialize_char(char) -> ();
        serialize_bytes(&[u8]) -> ();
        serialize_unit() -> ();
        serialize_unit_struct(&'static str) -> ();
        serialize_newtype_struct<T>(&'static str, &T) -> ();
        serialize_newtype_variant<T>(&'static str, u32, &'static str, &T) -> ();
        serialize_map(Option<usize>) -> Never;
        serialize_tuple_struct(&'static str, usize) -> Never;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> Never;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> Never;
    }

    fn serialize_f64(self, value: f64) -> fmt::Result {
        if value.is_finite() { write!(self.0, "{value:?}") } else { self.serialize_none() }
    }

    fn serialize_str(self, text: &str) -> fmt::Result {
        let Some(Packing { texts, .. }) = &mut self.1 else {
            return write!(self.0, "{}", Quoted(text));
        };
        let index = texts.get(text).copied().unwrap_or(texts.len());
        if index == texts.len() {
            texts.insert(text.to_owned(), index);
        }
        write!(self.0, "\"{index}\"")
    }

    fn serialize_none(self) -> fmt::Result {
        self.0.write_str("null")
    }

    fn serialize_some<T: ?Sized + Serialize>(self, value: &T) -> fmt::Result {
        value.serialize(self)
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, name: &'static str) -> fmt::Result {
        self.serialize_str(name)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Self, fmt::Error> {
        self.open('[')
    }

    fn serialize_tuple(self, _: usize) -> Result<Self, fmt::Error> {
        self.open('[')
    }

    fn serialize_struct(self, name: &'static str, _: usize) -> Result<Self, fmt::Error> {
        let Some(packing) = &mut self.1 else { return self.open('{') };
        packing.open.push((name, 0));
        write!(self.0, "{{\"{name}\":")?;
        self.open('[')
    }
}

impl ser::SerializeTuple for &mut Json {
    type Ok = ();
    type Error = fmt::Error;

    fn serialize_element<T: ?Sized + Serialize>(&mut self, value: &T) -> fmt::Result {
        ser::SerializeSeq::serialize_element(self, value)
    }

    fn end(self) -> fmt::Result {
        self.0.write_char(']')
    }
}

impl ser::SerializeSeq for &mut Json {
    type Ok = ();
    type Error = fmt::Error;

    fn serialize_element<T: ?Sized + Serialize>(&mut self, value: &T) -> fmt::Result {
        self.separate();
        value.serialize(&mut **self)
    }

    fn end(self) -> fmt::Result {
        self.0.write_char(']')
    }
}

impl ser::SerializeStruct for &mut Json {
    type Ok = ();
    type Error = fmt::Error;

    fn serialize_field<T: ?Sized + Serialize>(
        &mut self,
        name: &'static str,
        value: &T,
    ) -> fmt::Result {
        self.separate();
        match &mut self.1 {
            Some(Packing { shapes, open, .. }) => {
                let (shape, written) = open.last_mut().ok_or(fmt::Error)?;
                let fields = shapes.entry(shape).or_default();
                fields.extend((fields.len() == *written).then_some(name));
                *written += 1;
            }
            None => write!(self.0, "\"{name}\":")?,
        }
        value.serialize(&mut **self)
    }

    fn end(self) -> fmt::Result {
        self.0.extend(self.1.as_mut().and_then(|packing| packing.open.pop()).map(|_| ']'));
        self.0.write_char('}')
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::{Efficiency, Note, NoteKind};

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
