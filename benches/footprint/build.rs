//! Writes out the many probed functions of the program `sites`.

use std::path::Path;
use std::{env, fs};

const SITES: usize = 10_000;
/// Functions go in modules of this many, which the compiler can work on apart.
const PER_MODULE: usize = 100;

fn main() {
    let mut source = String::new();
    let mut calls = String::new();
    for module in 0..SITES / PER_MODULE {
        source += &format!("#[pdbg::probe]\nmod m{module} {{\n");
        let mut names = String::new();
        for function in 0..PER_MODULE {
            source += &format!("    fn f{function}() {{}}\n");
            names += &format!("f{function}, ");
        }
        source += &format!("    pub static ALL: &[fn()] = &[{names}];\n}}\n");
        calls += &format!("m{module}::ALL, ");
    }
    source += &format!("static MODULES: &[&[fn()]] = &[{calls}];\n");

    let directory = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&directory).join("sites.rs"), source).expect("sites.rs cannot be written");
    println!("cargo::rustc-env=SITES={SITES}");
    println!("cargo::rerun-if-changed=build.rs");
}
