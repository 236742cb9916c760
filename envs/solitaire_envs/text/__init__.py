"""Positions, lists of deals and saved games as text. docs/reference.md has the forms."""
