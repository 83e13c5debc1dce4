//! Names the code at an address, from the line tables and the symbols of the object that it is in.

use std::ffi::c_void;
use std::sync::Mutex;

use super::debug_info::DebugInfo;
use super::objects::{LoadedObject, loaded_objects, untagged};
use super::preloaded;
use crate::memory::lock;
use crate::record::Frame;

/// By the index of the object, once it has been asked for.
static DEBUG_INFO: Mutex<Vec<Option<DebugInfo>>> = Mutex::new(Vec::new());

/// The functions that the instruction before `address` is in, the innermost inlined one first. Only
/// `with_lines` are line tables read, which is too slow to do while the program runs.
pub(crate) fn frames_at(address: u64, with_lines: bool) -> Vec<Frame> {
    if let Some(function) = preloaded::function_at(address) {
        return vec![Frame { address, function: function.to_owned(), ..Frame::default() }];
    }
    let (mut objects, code) = (loaded_objects(), address.wrapping_sub(1));
    let index = objects.index_of(code).or_else(|| {
        objects.refresh();
        objects.index_of(code)
    });
    let Some(index) = index else { return Vec::new() };
    let (object, mut all) = (&mut objects.all[index], lock(&DEBUG_INFO));
    while all.len() <= index {
        all.push(None);
    }
    // A file that is out of reach now may not be at the next report.
    let debug_info = all[index].take().or_else(|| DebugInfo::of(object));
    let mut frames = match &debug_info {
        Some(debug_info) => debug_info.frames_at(untagged(address), with_lines),
        None if object.is_program() => super::functions_at(&[address]),
        None => vec![Frame::default()],
    };
    all[index] = debug_info;
    let library = object.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    for frame in &mut frames {
        frame.address = address;
        frame.library.clone_from(&library);
    }
    if let [.., outermost] = &mut *frames
        && outermost.function.is_empty()
    {
        name_without_symbol(outermost, object, untagged(code));
    }
    frames
}

fn name_without_symbol(frame: &mut Frame, object: &mut LoadedObject, code: u64) {
    // libc picks a version of each of these for the processor, and exports no name for that.
    let chosen = [
        ("memcpy", libc::memmove as *const c_void),
        ("memcpy", libc::memcpy as *const c_void),
        ("memset", libc::memset as *const c_void),
        ("memcmp", libc::memcmp as *const c_void),
        ("memchr", libc::memchr as *const c_void),
        ("memrchr", libc::memrchr as *const c_void),
        ("strlen", libc::strlen as *const c_void),
    ];
    let start = object.tables().and_then(|tables| tables.function_start(code));
    match chosen.into_iter().find(|chosen| Some(chosen.1.addr() as u64) == start) {
        Some((name, _)) => name.clone_into(&mut frame.function),
        None => frame.offset = start.map(|start| start.wrapping_sub(object.load_bias)),
    }
}
