//! Holds the machine code of annotated functions to that of their unannotated twins.
//!
//! Each twin comes from a compilation of its own, so the compiler cannot merge the two.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

#[path = "codegen/assembly.rs"]
mod assembly;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use assembly::Assembly;

static PLAIN: LazyLock<Assembly> = LazyLock::new(|| build("plain", ""));
static DISABLED: LazyLock<Assembly> = LazyLock::new(|| build("disabled", "annotated"));
static ENABLED: LazyLock<Assembly> = LazyLock::new(|| build("enabled", "enabled"));

fn build(name: &str, features: &str) -> Assembly {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("codegen");
    let file = target.join(name).with_extension("s");
    let output = Command::new(env!("CARGO"))
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/codegen/fixture"))
        .args(["rustc", "--release", "--lib", "--no-default-features", "--features", features])
        .arg("--target-dir")
        .arg(&target)
        .args(["--", "--emit"])
        .arg(format!("asm={}", file.display()))
        // Flags for coverage or for another CPU would change the code under test.
        .env("CARGO_ENCODED_RUSTFLAGS", "")
        .output()
        .expect("cargo cannot be run");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Assembly::parse(&fs::read_to_string(file).expect("rustc wrote no assembly"))
}

fn assert_same_when_disabled(function: &str) {
    assert_alike_when_disabled(function, |listing| listing);
}

/// For code whose panic paths the compiler lays out in another order once they pass a wrapper.
fn assert_same_blocks_when_disabled(function: &str) {
    assert_alike_when_disabled(function, assembly::sorted_blocks);
}

/// For code in which the compiler merges std's tests for poison differently behind a wrapper.
fn assert_same_effects_when_disabled(function: &str) {
    assert_alike_when_disabled(function, assembly::effects);
}

fn assert_alike_when_disabled(function: &str, view: fn(Vec<String>) -> Vec<String>) {
    let [plain, disabled, enabled] =
        [&PLAIN, &DISABLED, &ENABLED].map(|assembly| view(assembly.listing(function)));
    assert!(plain == disabled, "`{function}` differs\n{}", side_by_side(&plain, &disabled));
    // Otherwise the annotations were lost on the way, or the listing leaves out what matters.
    assert!(plain != enabled, "`{function}` is the same even when enabled");
}

fn side_by_side(plain: &[String], disabled: &[String]) -> String {
    let mut text = format!("  {:60} disabled\n", "unannotated");
    for number in 0..plain.len().max(disabled.len()) {
        let [left, right] = [plain, disabled].map(|side| side.get(number).map_or("", |line| line));
        text += &format!("{} {left:60} {right}\n", if left == right { ' ' } else { '!' });
    }
    text
}

/// `packed` is the instruction that does the loop's arithmetic. Moves would prove nothing, since
/// scalar code uses packed ones too.
fn assert_vectorised(function: &str, packed: &str) {
    for (build, assembly) in [("unannotated", &*PLAIN), ("enabled", &*ENABLED)] {
        assert!(
            assembly.mnemonics(function).any(|mnemonic| mnemonic == packed),
            "`{function}` has no `{packed}` when {build}\n{}",
            assembly.listing(function).join("\n"),
        );
    }
    assert_same_when_disabled(function);
}

/// A test for each named function of the fixture.
macro_rules! check_each {
    ($check:ident: $($function:ident $(($argument:expr))?),* $(,)?) => {$(
        #[test]
        fn $function() {
            super::$check(stringify!($function) $(, $argument)?);
        }
    )*};
}

mod a_disabled_probe_changes_no_instruction {
    check_each! { assert_same_when_disabled:
        function,
        tail_call,
        loops,
        blocks_and_statements,
        scopes,
        async_function,
        transactions,
    }
}

mod a_disabled_wrapper_adds_nothing {
    check_each! { assert_same_when_disabled:
        mutex_new,
        mutex_lock,
        mutex_lock_poisoned,
        rwlock_read,
        rwlock_write,
        condvar_notify,
        barrier_wait,
    }
    check_each! { assert_same_blocks_when_disabled:
        condvar_wait,
        condvar_wait_while,
        condvar_wait_timeout,
    }
    check_each! { assert_same_effects_when_disabled:
        mutex_try_lock,
    }
}

mod a_probed_loop_still_vectorises {
    check_each! { assert_vectorised:
        floats_in_a_slice("mulps"),
        integers_in_a_slice("psubd"),
        floats_by_index("mulpd"),
        integers_by_index("pmullw"),
        floats_in_a_while("addpd"),
        integers_in_a_while("paddusb"),
        float_reduction("addps"),
        integer_reduction("paddd"),
        nested_loops("subps"),
        closure_in_a_chain("psubd"),
        closure_that_may_run_elsewhere("psubd"),
    }
}
