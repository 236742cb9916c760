"""Every stored format, each with one reader and one writer, and the means to write safely."""
