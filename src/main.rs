//! The `thetahat` command. It reads arguments, calls the library and prints.

mod cli;

/// A short run spends much of its time in page faults, and this allocator takes far fewer.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
