"""`LogMel` is defined in frontends/logmel.py."""

from ..frontends.logmel import LogMel

__all__ = ["LogMel"]
