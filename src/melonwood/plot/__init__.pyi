from .ranks import critical_difference as critical_difference
