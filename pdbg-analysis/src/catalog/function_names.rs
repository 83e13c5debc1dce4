//! Makes one name for a function out of those that symbols and line tables give its frames.

use pdbg_core::record::Frame;

use super::origins::is_system_crate;

/// A name without the generic arguments of the function itself, so that its instances share it.
pub fn without_arguments(name: &str) -> String {
    let (mut plain, mut depth, mut skip_from) = (String::new(), 0, None);
    for (index, character) in name.char_indices() {
        let (before, rest) = name.split_at(index);
        if character == '<'
            && depth == 0
            && index > 0
            && !rest.starts_with("<impl ")
            && !before.ends_with(' ')
        {
            plain.truncate(plain.trim_end_matches("::").len());
            skip_from = Some(depth);
        }
        depth += usize::from(character == '<');
        if skip_from.is_none() {
            plain.push(character);
        }
        if character == '>' && !before.ends_with('-') {
            depth = depth.saturating_sub(1);
            skip_from.take_if(|from| *from == depth);
        }
    }
    plain
}

/// The last segment of a function's path, leaving out closures.
pub fn last_segment(name: &str) -> &str {
    super::frames::function_name(name).rsplit("::").next().unwrap_or_default()
}

/// The path of a closure that line tables call only `{closure#0}`. The frames that it was inlined
/// into, the innermost first, have its type among their generic arguments, or else one of them is
/// the function that it is written in.
pub fn closure_path(closure: &Frame, callers: &[Frame]) -> Option<String> {
    let own = without_arguments(&closure.function);
    let its_type = format!("::{}", own.replacen('#', "_env#", 1));
    for (index, caller) in callers.iter().enumerate() {
        for (end, _) in caller.function.match_indices(&its_type) {
            let is_in_path = |it: char| it.is_alphanumeric() || "_:{}#".contains(it);
            let path = caller.function[..end].rsplit(|it| !is_in_path(it)).next()?;
            if !is_system_crate(path) {
                let segments = path.split("::").filter(|segment| !segment.starts_with("{impl"));
                return Some(segments.fold(String::new(), |path, it| path + it + "::") + &own);
            }
        }
        if caller.file == closure.file && own.starts_with("{closure") {
            let outer = match caller.function.starts_with('{') {
                true => closure_path(caller, &callers[index + 1..])?,
                false => without_arguments(&caller.function),
            };
            return Some(format!("{outer}::{own}"));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generic_arguments_go_and_qualified_types_stay() {
        for (name, plain) in [
            ("fold<u64, fn(u8) -> u8>", "fold"),
            ("app::sum::<f64>::{closure#0}", "app::sum::{closure#0}"),
            ("alloc::vec::Vec<T,A>::push", "alloc::vec::Vec::push"),
            ("<app::Grid<T> as core::fmt::Debug>::fmt", "<app::Grid<T> as core::fmt::Debug>::fmt"),
            ("core::slice::<impl [T]>::sort", "core::slice::<impl [T]>::sort"),
        ] {
            assert_eq!(without_arguments(name), plain);
        }
    }

    #[test]
    fn a_closure_is_named_by_its_type_or_by_the_function_around_it() {
        let frame = |function: &str, file: &str| Frame {
            function: function.to_owned(),
            file: file.to_owned(),
            ..Frame::default()
        };
        let path = |callers: &[Frame]| closure_path(&frame("{closure#1}<u8>", "a.rs"), callers);
        let fold = "fold<core::map::{closure_env#1}<app::f::{closure_env#0}, app::{impl#2}::draw::{closure_env#1}>>";
        assert_eq!(path(&[frame(fold, "iter.rs")]).unwrap(), "app::draw::{closure#1}");
        let around = [frame("next<u8>", "iter.rs"), frame("app::load", "a.rs")];
        assert_eq!(path(&around).unwrap(), "app::load::{closure#1}");
        assert_eq!(path(&around[..1]), None);
    }
}
