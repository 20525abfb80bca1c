"""What the pipeline knows of a front end."""

from ..ops.logmel import LogMel as FrontEnd

__all__ = ["FrontEnd"]
