"""Our own algorithms. They know nothing of folders, validation, flags or processes."""
