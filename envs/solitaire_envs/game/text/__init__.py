"""A position as text that a person can write by hand. docs/files.md describes the form."""
