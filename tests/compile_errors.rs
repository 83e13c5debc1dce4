//! A misplaced attribute or a bad argument is one error, at the user's line, in either build.

#[test]
fn each_mistake_is_one_error_that_says_what_to_write() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
