"""The commands. Each takes its flags, calls the package that does the work, prints, and sets the exit code."""
