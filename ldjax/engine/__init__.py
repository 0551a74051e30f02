"""What runs chains on devices."""
