//! The `mesamask` program. All its work is in the library.

// With the system's allocator, a fifth of a run's CPU goes to allocating.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // Freed memory goes back to the system after this many milliseconds. The usual second adds a third to a run's peak.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 10);
    mesamask::main()
}
