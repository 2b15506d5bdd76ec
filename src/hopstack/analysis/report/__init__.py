"""report.html: one self-contained page, without scripts, that says what to trust."""
