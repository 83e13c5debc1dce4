//! Chooses the back end, so that no other file has to spell out the conditions.

use std::env;

fn main() {
    let target = |key: &str| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    let linux = target("OS") == "linux"
        && target("POINTER_WIDTH") == "64"
        && env::var_os("CARGO_FEATURE_PORTABLE").is_none();
    // A static program has no second definition of a libc function for an override to call.
    let dynamic = !target("FEATURE").split(',').any(|f| f == "crt-static");

    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(linux_backend, libc_overrides, wait_hooks, loom)");
    println!("cargo::rustc-env=PDBG_PROFILE={}", env::var("PROFILE").unwrap_or_default());
    if linux {
        println!("cargo::rustc-cfg=linux_backend");
    }
    if linux && dynamic && env::var_os("CARGO_CFG_PDBG_NO_OVERRIDES").is_none() {
        println!("cargo::rustc-cfg=libc_overrides");
        if target("ARCH") == "x86_64" {
            println!("cargo::rustc-cfg=wait_hooks");
        }
    }
}
