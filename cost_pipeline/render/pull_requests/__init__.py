"""What appears on the forge: the comment, the status, annotations and issues."""
