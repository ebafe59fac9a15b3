"""The binary grower on sparse columns."""
