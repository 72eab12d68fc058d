"""Runs the same programs in real Paddle and in scull, and compares the answers. See README.md."""
