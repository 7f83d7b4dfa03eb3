"""From archs and pins to the versions that an image will have."""
