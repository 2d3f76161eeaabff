"""Makes tools and steps from what users already have, as pure functions."""
