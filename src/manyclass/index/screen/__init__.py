"""The stages that narrow the classes before any is scored exactly."""
