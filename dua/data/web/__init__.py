"""The web set: photographs from Wikimedia Commons."""
