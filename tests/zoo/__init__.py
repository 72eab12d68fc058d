"""Runs whole models, as Paddle exports them, in Paddle and in scull. See docs/compatibility.md."""
