"""What happens after a merge: its baseline, its diff, and the items that it opens."""
