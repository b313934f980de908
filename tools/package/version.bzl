"""Sluice's version. Until 1.0, each minor version may change the library's binary interface."""

VERSION = "0.1.0"
