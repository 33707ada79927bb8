"""What a change does to the next production run. No I/O."""
