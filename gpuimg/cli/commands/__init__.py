"""One module for each command, which parses, calls and prints."""
