//! `compare --base-rev` in a shallow clone, whose submodules lack the base's commits.

use crate::harness::{Desk, Ended};
use crate::repository::{COMMIT, app, constant, shell, sides};

/// `origin` has the submodule `library`, which has the submodule `nested`. All are at "old".
fn origin() -> Desk {
    let desk = Desk::new();
    desk.write("nested/name", "old");
    constant(&desk, "library", "library", "", "include_str!(\"../nested/name\")");
    app(&desk, "origin", "library.path = 'library'", "library::NAME");
    let add = |name| format!("git init -q; git submodule add -q ../{name}; {COMMIT}");
    shell(
        &desk,
        &format!(
            "cd nested; {COMMIT}; cd ../library; {}; cd ../origin; {}",
            add("nested"),
            add("library")
        ),
    );
    desk
}

fn clone(desk: &Desk) {
    shell(
        desk,
        "git clone -q --depth 2 --recurse-submodules --shallow-submodules file://$PWD/origin clone",
    );
}

fn against_the_parent(desk: &Desk) -> std::process::Command {
    desk.compare_with("HEAD^", "clone", "")
}

#[test]
fn a_commit_that_a_shallow_submodule_lacks_is_fetched_elsewhere() {
    let desk = origin();
    desk.write("nested/name", "new");
    let update = format!("git submodule update -q --remote; {COMMIT}");
    shell(&desk, &format!("cd nested; {COMMIT}; cd ../library; {update}; cd ../origin; {update}"));
    clone(&desk);
    let state = "find clone/.git -type f -exec cksum {} + | sort";
    let before = shell(&desk, state);
    assert_eq!(sides(&desk, &mut against_the_parent(&desk)), ["old", "new"]);
    assert_eq!(shell(&desk, state), before);

    // The first protocol gives out only the commits that have a name.
    let mut old_server = against_the_parent(&desk);
    old_server.env("GIT_CONFIG_PARAMETERS", "'protocol.version=0'");
    assert_eq!(sides(&desk, &mut old_server), ["old", "new"]);

    shell(&desk, "rm -rf library");
    Ended::of(&mut against_the_parent(&desk)).expect(2, &["clone/library", "could not be fetched"]);
}

#[test]
fn a_submodule_that_the_change_removes_is_still_the_base_s() {
    let desk = origin();
    app(&desk, "origin", "", "\"new\"");
    shell(&desk, &format!("cd origin; git rm -q library; {COMMIT}"));
    clone(&desk);
    assert_eq!(sides(&desk, &mut against_the_parent(&desk)), ["old", "new"]);
    assert_eq!(sides(&desk, &mut desk.compare_with("HEAD^", "origin", "")), ["old", "new"]);
}
