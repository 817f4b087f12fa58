"""What a user would write without Kinema, for the cases of `breadth.py` that have no peer."""
