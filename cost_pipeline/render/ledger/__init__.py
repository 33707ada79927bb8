"""What `costs` and `import` print."""
