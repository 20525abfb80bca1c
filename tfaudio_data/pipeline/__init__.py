"""The Pipeline: its settings, and the other layers put together."""
