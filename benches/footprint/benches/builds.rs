//! What adding pdbg adds to a clean build, off and on.

use std::fs;
use std::path::Path;

use harness::Table;

fn main() {
    let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/../../Cargo.toml");
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("clean-build");
    let cargo = |subcommand: &str| {
        let mut cargo = harness::command(env!("CARGO"));
        cargo.args([subcommand, "--locked", "--manifest-path", manifest]);
        cargo.env("CARGO_TARGET_DIR", &target).env("CARGO_TERM_QUIET", "false");
        cargo
    };
    harness::run(&mut cargo("fetch"));
    let mut table = Table::new(["A clean build", "Crates", "Wall, s", "CPU, s"]);
    for (state, features) in [("Off", ""), ("On", "enabled")] {
        for profile in ["dev", "release"] {
            let options = ["--profile", profile, "--features", features];
            let built = harness::run(cargo("build").args(options));
            fs::remove_dir_all(&target).expect("cargo made it");
            table.row([
                &format!("{state}, {profile}"),
                &built.stderr.matches("Compiling").count().to_string(),
                &format!("{:.0}", built.wall.as_secs_f64()),
                &format!("{:.0}", built.cpu.as_secs_f64()),
            ]);
        }
    }
    print!("{table}");
}
