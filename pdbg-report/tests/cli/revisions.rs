//! `compare --base-rev`, in a repository that is made for it.

use std::process::Command;

use crate::harness::{Desk, Ended};

fn shell(desk: &Desk, script: &str) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).current_dir(&desk.directory);
    shell.envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_SYSTEM", "/dev/null")]);
    for variable in
        ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"]
    {
        shell.env(variable, "test");
    }
    Ended::of(&mut shell).expect(0, &[]).stdout
}

fn library(desk: &Desk, folder: &str, name: &str) {
    desk.write(
        &format!("{folder}/Cargo.toml"),
        format!("[package]\nname = '{name}'\nedition = '2024'"),
    );
    desk.write(&format!("{folder}/src/lib.rs"), "pub const ONE: u64 = 1;");
}

fn sleep_for(desk: &Desk, millis: u64) {
    let main = format!(
        "fn main() {{
            std::fs::read(std::env::args().nth(1).unwrap()).unwrap();
            std::thread::sleep(std::time::Duration::from_millis({millis} * beside::ONE * within::ONE));
        }}"
    );
    desk.write("my repo/app/src/main.rs", main);
}

#[test]
fn a_revision_is_built_without_touching_the_work_tree() {
    let desk = Desk::new();
    library(&desk, "beside", "beside");
    library(&desk, "my repo/within", "within");
    desk.write(
        "my repo/app/Cargo.toml",
        "[package]\nname = 'app'\nedition = '2024'\n\
         [dependencies]\nbeside.path = '../../beside'\nwithin = { path = \"../within\" }",
    );
    sleep_for(&desk, 0);
    shell(
        &desk,
        "cd 'my repo/within'; git init -q; git add .; git commit -qm library; cd ..
         git init -q; git add .; git commit -qm fast; cd app; \"$CARGO\" generate-lockfile --offline",
    );
    sleep_for(&desk, 100);
    desk.write("my repo/app/untracked input", "");
    let state = "cd 'my repo'; find . -type f -exec cksum {} + | sort";
    shell(&desk, "cd 'my repo'; git add app/src");
    let before = shell(&desk, state);

    let compare = |revision: &str| {
        let mut command = desk.command("compare --release --base-rev");
        command.args([revision, "--", "untracked input"]).current_dir(desk.path("my repo/app"));
        Ended::of(
            command.env("CARGO_TARGET_DIR", desk.path("target")).env("TMPDIR", desk.path("tmp")),
        )
    };
    std::fs::create_dir(desk.path("tmp")).unwrap();
    compare("HEAD").expect(1, &["Slower"]);
    compare("no-such-branch").expect(2, &["no revision `no-such-branch`"]);
    assert_eq!(shell(&desk, state), before);
    assert_eq!(shell(&desk, "ls -A tmp"), "");

    // The first base's build is still there, and must not be taken for this one's.
    shell(&desk, "cd 'my repo'; git commit -qm slow");
    sleep_for(&desk, 10);
    compare("HEAD").expect(0, &["Pass"]);
}
