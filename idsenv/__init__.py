"""A laboratory for deep Q-learning on network intrusion datasets."""

__version__ = "0.2.0"
