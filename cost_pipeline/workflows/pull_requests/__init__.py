"""Check a pull request and publish the verdict, the same way from a sensor and from CI."""
