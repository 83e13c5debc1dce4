//! Reads who holds one of glibc's locks, from the layout that is part of its ABI.

/// The thread that holds the lock of glibc's at `address`, for which another has called `function`.
/// Only a mutex and a lock for writing say that.
pub(crate) fn owner_of_lock(function: &str, address: u64) -> Option<i32> {
    const MUTEX_OWNER_OFFSET: u64 = 8;
    const RWLOCK_WRITER_OFFSET: u64 = 24;
    let offset = match function {
        "pthread_mutex_lock" => MUTEX_OWNER_OFFSET,
        "pthread_rwlock_rdlock" | "pthread_rwlock_wrlock" => RWLOCK_WRITER_OFFSET,
        _ => return None,
    };
    let mut owner = [0; size_of::<i32>()];
    super::own_memory::read(address + offset, &mut owner);
    Some(i32::from_ne_bytes(owner)).filter(|&owner| owner != 0)
}
