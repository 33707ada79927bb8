"""A folder of exports that stands in for a live platform."""
