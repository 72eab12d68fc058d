"""The stand-in for `paddle`. names.py says what it has, and modules.py puts that where imports find it."""
