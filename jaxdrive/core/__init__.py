"""Types, conventions and device plumbing that every other package shares."""
