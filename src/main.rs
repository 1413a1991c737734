fn main() -> std::process::ExitCode {
    mesamask::main()
}
