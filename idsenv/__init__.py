"""A laboratory for deep Q-learning on network intrusion datasets."""

__version__ = "0.1.0"
