"""One plain function per use case, shared by every entry point."""
