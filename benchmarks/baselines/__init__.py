"""What hopstack is compared with."""
