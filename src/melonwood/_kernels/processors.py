"""The processors that portable code is compiled for."""

# What Intel's processors have had since 2013, and AMD's since 2015.
_X86_64_V3 = {"+avx2", "+bmi", "+bmi2", "+f16c", "+fma", "+lzcnt", "+movbe", "+xsave"}


def portable_names(features: str) -> list[str]:
    """LLVM's names of the common targets that a processor with these features runs, best first."""
    return ["x86-64-v3", "generic"] if set(features.split(",")) >= _X86_64_V3 else ["generic"]
