"""Users' text and files: reading, checking and writing them."""
