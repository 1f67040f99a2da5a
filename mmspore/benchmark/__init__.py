"""Timing whole commands, ours and Ultralytics', each in a process of its own."""
