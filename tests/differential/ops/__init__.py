"""The generators, one file a family. Every file here is found by itself."""
