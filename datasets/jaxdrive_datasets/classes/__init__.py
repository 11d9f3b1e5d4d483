"""Sources whose pictures each have a class, and no steering."""
