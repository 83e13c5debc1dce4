//! Links a program many times, each with its functions in another order.
//!
//! Where code happens to lie can change a program's speed by more than pdbg does. So one build
//! against another says little, however often they run.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const LAYOUTS: usize = 12;

/// One build of a program, in each layout.
pub type Layouts = [PathBuf; LAYOUTS];

/// Links `bin` with `feature`, in the layouts whose seeds follow `first_seed`. The linker must be LLD,
/// as it is by default on x86-64 Linux.
pub fn link(bin: &str, feature: &str, first_seed: usize, scratch: &Path) -> Layouts {
    let target = scratch.parent().expect("it lies in the target directory");
    std::array::from_fn(|number| {
        let seed = first_seed + number + 1;
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args([
            "rustc",
            "--quiet",
            "--release",
            "--manifest-path",
            env!("CARGO_MANIFEST_PATH"),
        ]);
        cargo.args(["--bin", bin, "--features", feature, "--target-dir"]).arg(target);
        cargo.args(["--", &format!("-Clink-arg=-Wl,--shuffle-sections=.text.*={seed}")]);
        assert!(cargo.status().is_ok_and(|status| status.success()), "{cargo:?} failed");
        // Names of one length, since a program's path is on its stack.
        let copy = scratch.join(format!("layout-{seed:03}"));
        fs::copy(target.join("release").join(bin), &copy).expect("the program cannot be copied");
        copy
    })
}
