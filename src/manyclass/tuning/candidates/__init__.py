"""The screens that the tuner tries, a module for each kind."""
