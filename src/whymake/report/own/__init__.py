"""The user's own notebooks: running one on a kernel, and making a chapter of it."""
