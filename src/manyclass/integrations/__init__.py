"""Fast heads inside other libraries. These modules need the `[torch]` extra."""
