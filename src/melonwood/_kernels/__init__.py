"""The compiled loops. They trust their arguments: callers check indices and fix dtypes."""
