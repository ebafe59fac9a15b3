"""The compiled loops. They trust their arguments: callers check indices and fix dtypes."""

from melonwood._kernels import interrupts

interrupts.hold_while_compiling()
