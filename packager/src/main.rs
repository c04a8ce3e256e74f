fn main() -> std::process::ExitCode {
    packager::run_command_line()
}
