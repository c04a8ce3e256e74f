fn main() {
    packager::embed("app.toml");
}
