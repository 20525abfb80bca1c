"""Front ends and models as graphs that run without this package."""
