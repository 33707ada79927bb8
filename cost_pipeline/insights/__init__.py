"""What moved the bill and what to do about it, from plain values. No I/O."""
