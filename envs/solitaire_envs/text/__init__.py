"""Positions, lists of deals and saved games as text. docs/files.md describes the forms."""
