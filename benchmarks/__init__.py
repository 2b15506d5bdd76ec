"""What hopstack is measured on, beside what, and by which scripts. README.md is the index."""
