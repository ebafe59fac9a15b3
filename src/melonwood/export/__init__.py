"""Models that run without Python. A format is a module that writes a `Program`."""
