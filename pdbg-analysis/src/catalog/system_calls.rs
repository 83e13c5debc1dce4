//! What is known of system calls by their names.

/// The calls that take a descriptor, and return a number of bytes.
pub const TRANSFERS: [&str; 8] =
    ["read", "write", "pread64", "pwrite64", "readv", "writev", "recvfrom", "sendto"];

/// The calls in which a thread can be cancelled, whose functions have their names. musl, and glibc from
/// 2.41 on, make them all from one place, where on x86-64 no sample shows the number.
const CANCELLABLE: &str = "read write pread64 pwrite64 readv writev preadv pwritev recvfrom sendto \
    recvmsg sendmsg recvmmsg sendmmsg openat close accept accept4 connect poll ppoll select epoll_wait \
    epoll_pwait fsync fdatasync fallocate nanosleep clock_nanosleep wait4 waitid getrandom splice \
    copy_file_range fcntl msync";

/// The call that a `function` of libc's makes, if it is one of those.
pub fn made_by(function: &str) -> Option<&'static str> {
    let name = function.trim_start_matches("__GI_").trim_start_matches('_');
    match name.trim_start_matches("libc_").trim_end_matches("64") {
        "recv" => Some("recvfrom"),
        "send" => Some("sendto"),
        "open" => Some("openat"),
        "waitpid" => Some("wait4"),
        name if name.contains("futex") || name.contains("timedwait_cp") => Some("futex"),
        name if name.starts_with("pthread_cond_") => Some("futex"),
        name => CANCELLABLE.split(' ').find(|call| call.trim_end_matches("64") == name),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_function_has_many_names() {
        for (function, call) in [
            ("write", Some("write")),
            ("__GI___libc_read", Some("read")),
            ("pwrite", Some("pwrite64")),
            ("__open64", Some("openat")),
            ("recv", Some("recvfrom")),
            ("__futex_abstimed_wait_common", Some("futex")),
            ("__syscall_cancel_arch", None),
            ("app::write", None),
        ] {
            assert_eq!(super::made_by(function), call, "{function}");
        }
    }
}
