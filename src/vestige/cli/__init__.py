"""The `vestige` command: parsing, printing and exit status."""
