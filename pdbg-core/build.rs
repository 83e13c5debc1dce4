//! Chooses the back end, so that no other file has to spell out the conditions.

use std::env;
use std::process::Command;

fn main() {
    let target = |key: &str| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    let linux = target("OS") == "linux"
        && target("POINTER_WIDTH") == "64"
        && env::var_os("CARGO_FEATURE_PORTABLE").is_none();
    // A sanitiser has overrides of its own, which ours would take the place of.
    let forbids = |key: &str| env::var_os(format!("CARGO_CFG_{key}")).is_some();
    let may_override = linux && !forbids("PDBG_NO_OVERRIDES") && !forbids("SANITIZE");
    // A static program has no second definition of a libc function for an override to call.
    let libc_overrides =
        may_override && !target("FEATURE").contains("crt-static") && !is_static_by_default();
    // The rest needs a few lines of assembly, and can do without the loader.
    let known_processor = matches!(target("ARCH").as_str(), "x86_64" | "aarch64");
    let intercepts = may_override && known_processor;

    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=PDBG_PROFILE={}", env::var("PROFILE").unwrap_or_default());
    for (name, is_set) in [
        ("linux_backend", linux),
        ("libc_overrides", libc_overrides),
        ("known_processor", known_processor),
        ("intercepts", intercepts),
        ("own_heap", intercepts && libc_overrides && target("ENV") == "gnu"),
        ("loom", false),
    ] {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if is_set {
            println!("cargo::rustc-cfg={name}");
        }
    }
}

/// Asks the compiler. Cargo leaves `crt-static` out of a target's features where it is the default,
/// as it is for musl.
fn is_static_by_default() -> bool {
    let variable = |name| env::var(name).unwrap_or_default();
    let flags = variable("CARGO_ENCODED_RUSTFLAGS");
    let output = Command::new(variable("RUSTC"))
        .args(["--print=cfg", "--target", &variable("TARGET")])
        .args(flags.split('\x1f').filter(|flag| !flag.is_empty()))
        .output();
    output.is_ok_and(|output| String::from_utf8_lossy(&output.stdout).contains("\"crt-static\""))
}
