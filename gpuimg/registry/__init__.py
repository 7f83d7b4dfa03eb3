"""The only code that talks to an image registry."""
