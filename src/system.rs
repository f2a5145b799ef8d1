//! The memory that this machine has free.

/// Asking the system how much is free costs more than a small model's whole run.
const SURELY_FREE: usize = 64 << 20;

/// The bytes that are free, if they are fewer than `needed`.
/// A system that overcommits grants any allocation, and kills the process once it uses it.
pub(crate) fn shortfall(needed: usize) -> Option<usize> {
    (needed > SURELY_FREE).then(available_memory).filter(|&available| available < needed)
}

/// Within a container's limit; unlimited where the system does not tell.
pub(crate) fn available_memory() -> usize {
    let Ok(mut system) = sysinfo::System::new() else { return usize::MAX };
    system.refresh_memory();
    let limit = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
    system.available_memory().min(limit).try_into().unwrap_or(usize::MAX)
}
