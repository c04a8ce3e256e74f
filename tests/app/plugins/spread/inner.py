NAME = "bundled portion"
