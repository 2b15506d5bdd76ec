"""Each option, declared once. The command makes its flags from these, and Python its keywords."""
