"""The executables. Each converts messages and forwards them to a stage."""
